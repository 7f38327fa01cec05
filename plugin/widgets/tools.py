"""The editor's strip of tools, for the Annotate and Review panels."""

from qtpy.QtCore import QSize
from qtpy.QtWidgets import QGridLayout

from sst_napari.workflow.hints import tool_hint
from sst_napari.workflow.tools import TOOLS
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import icon, quietly, text

COLUMNS = 9


class Tools(Panel):
    """The tools that are taken up, and under them those that act at once."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.column.setContentsMargins(0, 0, 0, 0)
        grid = QGridLayout()
        grid.setSpacing(3)
        self.buttons = {}
        for kinds in (("drag", "click"), ("paint",), ("edit",)):
            top = grid.rowCount()
            for place, tool in enumerate(x for x in TOOLS.values() if x.kind in kinds):
                button = self.buttons[tool.name] = self.action(tool.name, title="")
                button.setCheckable(tool.kind != "edit")
                button.setIconSize(QSize(20, 20))
                button.setStyleSheet("min-width: 0; padding: 6px 0;")
                grid.addWidget(button, top + place // COLUMNS, place % COLUMNS)
        self.hint = text()
        self.hint.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 4)
        self.column.addLayout(grid)
        self.add(self.hint)

    def refresh(self) -> None:
        editing, editor = self.workspace.editing, self.workspace.editing.editor
        if editor is None:
            return
        for name, button in self.buttons.items():
            button.setIcon(icon(TOOLS[name].icon, self.bridge.colour("text")))
            button.setVisible(editor.labels.ndim > 2 or not TOOLS[name].needs_volume)
            quietly(button, name == editing.tool)
        waiting("" if editor.history.can_undo else "Nothing to undo.", self.buttons["undo"])
        waiting("" if editor.history.can_redo else "Nothing to redo.", self.buttons["redo"])
        self.hint.setText(tool_hint(editing))
