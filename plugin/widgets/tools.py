"""The editor's strip of tools, for the Annotate and Review panels."""

from sst_napari.workflow.hints import tool_hint
from sst_napari.workflow.tools import TOOLS
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import heading, icon, quietly, row, slider, text

GROUPS = {"Gestures": ("drag", "click"), "Paint": ("paint",), "Adjust": ("edit",)}


class Tools(Panel):
    """The tools that are taken up, and under them those that act at once."""

    margins = 0, 0, 0, 0

    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.column.setSpacing(2)
        self.buttons = {
            name: self.action(name, "tool", tool.icon, bare=True)
            for name, tool in TOOLS.items()
            if tool.kind != "queue"
        }
        for name, button in self.buttons.items():
            button.setCheckable(TOOLS[name].kind != "edit")
        self.brush = slider("Brush size ([ and ])", self._resize_brush, 1, 100)
        for title, kinds in GROUPS.items():
            own = [button for name, button in self.buttons.items() if TOOLS[name].kind in kinds]
            sizer = [self.brush] if title == "Paint" else []
            self.add(heading(title), row(*own, *sizer, stretch=[1] * len(own) + [5] * len(sizer)))
        self.hint = text(look="muted")
        self.hint.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 12)
        self.add(self.hint)

    def _resize_brush(self, size: int) -> None:
        if (layer := self.bridge.edit_layers.layer) is not None:
            layer.brush_size = size

    def refresh(self) -> None:
        editing, editor = self.workspace.editing, self.workspace.editing.editor
        if editor is None:
            return
        for name, button in self.buttons.items():
            colour = "white" if name == editing.tool else self.colour("text")
            button.setIcon(icon(TOOLS[name].icon, colour))
            button.setVisible(editor.labels.ndim > 2 or not TOOLS[name].needs_volume)
            quietly(button, name == editing.tool)
        if (layer := self.bridge.edit_layers.layer) is not None:
            quietly(self.brush, int(layer.brush_size))
        waiting("" if editing.tool in ("brush", "eraser") else "For the brush.", self.brush)
        waiting("" if editor.history.can_undo else "Nothing to undo.", self.buttons["undo"])
        waiting("" if editor.history.can_redo else "Nothing to redo.", self.buttons["redo"])
        self.hint.setText(tool_hint(editing))
