"""What has a key. Buttons and keys run the same actions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sst_napari.workflow.tools import TOOLS, Tool
from sst_napari_plugin.state.workspace import EDITING_PANELS, TREE_PANELS

if TYPE_CHECKING:
    from sst_napari_plugin.bridge import Bridge

BIAS_KEY_STEP = 0.25


@dataclass(frozen=True)
class Action:
    title: str
    key: str
    help: str
    run: Callable[[Bridge], object]
    panels: tuple[str, ...] = TREE_PANELS


def _use(tool: Tool, bridge: Bridge) -> None:
    if tool.kind == "queue":
        getattr(bridge.workspace.annotating, tool.name)()
    elif tool.kind == "edit":
        bridge.workspace.editing.run(tool.name)
    else:
        bridge.edit_layers.use_tool(tool.name)


def _nudge(by: float, bridge: Bridge) -> None:
    bridge.session.set_bias(bridge.session.bias + by)


def _play(bridge: Bridge) -> None:
    bridge.session.configure(playing=not bridge.session.settings.playing)


ACTIONS = {
    "resample": Action("New", "N", "Draw another sample.", lambda b: b.session.resample()),
    "play": Action("Play", "Shift-N", "Draw samples in a loop.", _play),
    "keep": Action("Keep", "K", "Add it as a Labels layer.", lambda b: b.tree_layers.keep_sample()),
    "less": Action("Less bias", ",", "More segments.", partial(_nudge, -BIAS_KEY_STEP)),
    "more": Action("More bias", ".", "Fewer segments.", partial(_nudge, BIAS_KEY_STEP)),
} | {
    name: Action(tool.title, tool.key, tool.help, partial(_use, tool), EDITING_PANELS)
    for name, tool in TOOLS.items()
}
