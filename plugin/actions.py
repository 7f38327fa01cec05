"""What has a key. Buttons and keys run the same actions, and no key is one of napari's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sst_napari_plugin.state.editing import Tool
from sst_napari_plugin.state.workspace import EDITING_PANELS, TREE_PANELS

if TYPE_CHECKING:
    from sst_napari_plugin.bridge import Bridge

BIAS_KEY_STEP = 0.25


@dataclass(frozen=True)
class Action:
    title: str
    key: str
    help: str
    panels: tuple[str, ...]
    run: Callable[["Bridge"], object]


def _tree(title: str, key: str, text: str, run: Callable[["Bridge"], object]) -> Action:
    return Action(title, key, text, TREE_PANELS, run)


def _edit(title: str, key: str, text: str, run: Callable[["Bridge"], object]) -> Action:
    return Action(title, key, text, EDITING_PANELS, run)


def _tool(tool: Tool, key: str, text: str) -> Action:
    def choose(bridge: "Bridge") -> None:
        bridge.edit_layers.use_mode("pan_zoom")
        bridge.workspace.editing.choose_tool(tool)

    return _edit(tool.capitalize(), key, text, choose)


def _nudge(bridge: "Bridge", by: float) -> None:
    bridge.session.set_bias(bridge.session.bias + by)


ACTIONS = {
    "resample": _tree("New", "N", "Draw another sample.", lambda b: b.session.resample()),
    "play": _tree(
        "Play",
        "Shift-N",
        "Draw samples in a loop.",
        lambda b: b.session.configure(playing=not b.session.settings.playing),
    ),
    "keep": _tree(
        "Keep",
        "K",
        "Add this sample as an ordinary Labels layer.",
        lambda b: b.tree_layers.keep_sample(),
    ),
    "less": _tree("Less bias", ",", "More segments.", lambda b: _nudge(b, -BIAS_KEY_STEP)),
    "more": _tree("More bias", ".", "Fewer segments.", lambda b: _nudge(b, BIAS_KEY_STEP)),
    "merge": _tool("merge", "Q", "Drag from a segment onto another, which joins it whole."),
    "move": _tool("move", "W", "Drag from a segment onto a piece that belongs to it."),
    "split": _tool(
        "split", "G", "Drag from the part that stays onto the piece that becomes a new segment."
    ),
    "add": _tool("add", "Shift-W", "Click an object that was missed."),
    "remove": _tool("remove", "Shift-Q", "Click a false object, to send it to the background."),
    "smaller": _edit(
        "Smaller",
        "H",
        "A smaller piece, during or after a drag; or use the wheel.",
        lambda b: b.workspace.editing.step(-1),
    ),
    "larger": _edit(
        "Larger",
        "J",
        "A larger piece, during or after a drag; or use the wheel.",
        lambda b: b.workspace.editing.step(1),
    ),
    "finer": _edit(
        "Finer",
        "Shift-H",
        "Part the segment under the pointer along the tree.",
        lambda b: b.workspace.editing.regrain(True),
    ),
    "coarser": _edit(
        "Coarser",
        "Shift-J",
        "Grow the segment under the pointer along the tree.",
        lambda b: b.workspace.editing.regrain(False),
    ),
    "doubt": _edit(
        "Doubt",
        "U",
        "Go to the most doubtful border not yet looked at.",
        lambda b: b.workspace.editing.next_doubt(),
    ),
    "undo": _edit(
        "Undo",
        "Control-Z",
        "Undo a gesture or a stroke.",
        lambda b: b.workspace.editing.need_editor().undo(),
    ),
    "redo": _edit(
        "Redo", "Control-Shift-Z", "Redo it.", lambda b: b.workspace.editing.need_editor().redo()
    ),
    "finish": _edit(
        "Finish",
        "Shift-Enter",
        "Store this as finished, and go on.",
        lambda b: b.workspace.annotating.finish(),
    ),
    "skip": _edit(
        "Skip", "Shift-Right", "Leave this image for last.", lambda b: b.workspace.annotating.skip()
    ),
    "back": _edit(
        "Back", "Shift-Left", "Return to the image before.", lambda b: b.workspace.annotating.back()
    ),
}
"""Undo and redo have napari's own keys, and do for the edited layer what napari's do."""
