"""The editor's tools, for the Annotate and Review panels."""

from functools import partial

from sst_napari_plugin.actions import ACTIONS
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import quietly, row, text

GESTURES = ("merge", "move", "split", "add", "remove")
NAPARI_MODES = {"paint": "Brush (P)", "fill": "Fill (F)", "polygon": "Polygon (3)"}


class Tools(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(3)
        self.gestures = {name: self.action(name, checkable=True) for name in GESTURES}
        self.modes = {
            mode: self.button(
                title,
                "napari's own tool. L picks a label, and M makes one.",
                partial(bridge.edit_layers.use_mode, mode),
                checkable=True,
            )
            for mode, title in NAPARI_MODES.items()
        }
        self.others = {
            name: self.action(name) for name in ("smaller", "larger", "finer", "coarser", "doubt")
        }
        self.undo, self.redo = (
            self.action("undo", show_key=False),
            self.action("redo", show_key=False),
        )
        self.hint = text()
        gestures, others = list(self.gestures.values()), self.others
        self.add(
            row(*gestures[:3]),
            row(*gestures[3:], others["doubt"]),
            row(*self.modes.values()),
            row(others["smaller"], others["larger"], self.undo),
            row(others["finer"], others["coarser"], self.redo),
            self.hint,
        )
        self.watch(self.workspace.editing.changed)

    def refresh(self) -> None:
        editing, layer = self.workspace.editing, self.bridge.edit_layers.layer
        if editing.editor is None:
            return
        mode = getattr(layer, "mode", "")
        for name, button in self.gestures.items():
            quietly(button, mode == "pan_zoom" and name == editing.tool)
        for name, button in self.modes.items():
            quietly(button, mode == name)
        waiting("" if editing.editor.history.can_undo else "There is nothing to undo.", self.undo)
        waiting("" if editing.editor.history.can_redo else "There is nothing to redo.", self.redo)
        hint = (
            f"{ACTIONS[editing.tool].help} Hold Space to pan."
            if mode == "pan_zoom"
            else "Q, W or G returns to gestures."
        )
        if editing.doubt is not None:
            verdict = "should not be there" if editing.doubt.is_drawn else "is missing"
            hint = f"{editing.doubt.chance_wrong:.0%} likely that the marked border {verdict}."
        elif editing.proposal is not None and len(editing.proposal.pieces) > 1:
            count = len(editing.proposal.pieces)
            hint = f"Piece {editing.choice + 1} of {count}; the wheel changes its size."
        self.hint.setText(hint)
        self.hint.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 2)
