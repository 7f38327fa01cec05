"""The dock with all the panels as tabs, the progress bar and the message."""

from functools import partial
from html import escape
from importlib import import_module
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QSignalBlocker, QSize, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QLabel, QMainWindow, QMenu, QScrollArea

from sst_napari.errors import DownloadError
from sst_napari.workflow.figures import TITLES
from sst_napari_plugin.bridge import bridge_for
from sst_napari_plugin.state.workspace import TREE_PANELS
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.dendrogram import TreeView
from sst_napari_plugin.widgets.legend import Legend
from sst_napari_plugin.widgets.object_table import ObjectCount
from sst_napari_plugin.widgets.panel import Panel
from sst_napari_plugin.widgets.parts import add_menu, column, progress_bar, quietly, row, tabs, text

PANELS = ("Explore", "Refine", "Compare", "Annotate", "Review", "Train", "Classes")
TREE_DOCK = "Tree"
LAYER_DOCKS = ("layer controls", "layer list")
FIGURES: dict[Any, str] = {"view": "The image as it is shown"} | TITLES
WIDTH = 400


class Workbench(Panel):
    """Each menu entry opens it at its own tab, in place of the one that was open."""

    margins, is_docked = (0, 0, 0, 4), True

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(bridge_for(napari_viewer))
        self._pages = {name: QScrollArea() for name in PANELS}
        self.tabs = tabs({**self._pages})
        show = self.safely(self.workspace.show_panel)
        self.tabs.currentChanged.connect(lambda index: show(PANELS[index]))
        self._add_footer()
        self.setSizePolicy(self.tabs.sizePolicy())
        self.tree_view = TreeView(self.bridge)
        self._tree_dock: Any = None
        self._layer_docks: list[QDockWidget] = []
        self._hides_layers = False
        self._shown_panel = ""
        self.workspace.jobs.progressed.connect(self._show_progress)
        self.bridge.take_input()
        self.workspace.show_panel(type(self).__name__)
        QTimer.singleShot(0, self._settle_in)

    def _add_footer(self) -> None:
        self.step, self.message = text(look="muted"), text()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.bar = progress_bar()
        self.cancel = self.button("Cancel", "Stop this job.", self._cancel, "quiet")
        tip = "It is less accurate, and needs no download."
        self.offline = self.button("Use the offline model", tip, self.workspace.use_offline)
        dismiss = self.button("", "Hide this.", lambda: self.workspace.tell(""), "quiet", "x")
        self._progress = row(self.step, self.bar, self.cancel, stretch=(3, 2, 0))
        self._notice = row(self.message, dismiss, stretch=(1, 0))
        self.legend = Legend()
        self.objects = ObjectCount(self.bridge)
        self.figure = self.button("Figure", "Save a PNG or an SVG.", bool, "quiet", "download")
        self.figure.setMenu(menu := QMenu(self))
        asks = {x: dialogs.new_figure(x, partial(self._save_figure, x)) for x in FIGURES}
        add_menu(menu, {f"{FIGURES[name]}…": self.safely(ask) for name, ask in asks.items()})
        self._figures = dict(zip(FIGURES, menu.actions(), strict=True))
        tip = "Show napari's layer list and controls, or leave their room to the picture."
        self.layers = self.toggle("Layers", tip, self.show_layers, "quiet", "layers")
        tools = row(self.objects, self.figure, self.layers, stretch=(1, 0, 0))
        footer = column(self.legend, self._notice, self.offline, self._progress, tools)
        footer.setContentsMargins(8, 0, 8, 0)
        self.column.addWidget(self.tabs, 1)
        self.add(footer)

    def _save_figure(self, name: Any, path: Path) -> None:
        view = self.bridge.viewer.screenshot(flash=False)[..., :3] if name == "view" else None
        self.workspace.save_figure(name, path, view)

    def show_layers(self, shown: bool) -> None:
        """Show or hide napari's own docks. They come back when this one is closed."""
        self._hides_layers = not shown
        for dock in self._layer_docks:
            dock.setVisible(shown)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 600)

    def changeEvent(self, event: Any) -> None:
        """Give back the keys and close the tree's dock, once napari has closed this one."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.undock(self.tree_view)
            self.objects.close_table()
            if self._hides_layers:
                self.show_layers(True)
            self.session.configure(playing=False)
            self.bridge.bindings.release()
        super().changeEvent(event)

    def panel(self, name: str) -> Any:
        """Return a tab's panel, which is built when it is first needed."""
        if (page := self._pages[name]).widget() is None:
            module = import_module(f"sst_napari_plugin.widgets.{name.lower()}")
            page.setWidgetResizable(True)
            page.setFrameShape(QScrollArea.Shape.NoFrame)
            page.setWidget(getattr(module, f"{name}Panel")(self.bridge))
        return page.widget()

    def _settle_in(self) -> None:
        """Once docked: take the place of an earlier workbench, and dock the tree."""
        if not self.is_in_window(self):
            return
        for widget in list(self.bridge.viewer.window.dock_widgets.values()):
            if isinstance(widget, Workbench) and widget is not self:
                self.undock(widget)
        self.bridge.take_input()
        if isinstance(main := self.window(), QMainWindow):
            self.bridge.attach(main)
            docks = main.findChildren(QDockWidget)
            self._layer_docks = [dock for dock in docks if dock.objectName() in LAYER_DOCKS]
            # The tree goes under the canvas alone, so that the side panels keep their height.
            main.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
            main.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        self._dock_tree()
        self._shown_panel = ""
        self.outdate()

    def _dock_tree(self) -> None:
        if not self.is_in_window(self.tree_view):
            add = self.bridge.viewer.window.add_dock_widget
            self._tree_dock = add(self.tree_view, name=TREE_DOCK, area="bottom")

    def _cancel(self) -> None:
        if job := self.workspace.jobs.shown:
            job.lane.cancel()

    def _show_progress(self) -> None:
        if not self.is_shown:
            return
        job = self.workspace.jobs.shown
        self._progress.setVisible(job is not None)
        if job is not None:
            left = job.seconds_left
            wait = "" if left is None else f", {left // 60:.0f}:{int(left % 60):02} left"
            self.step.setText(job.step + wait)
            self.bar.setRange(0, 1000 if job.share else 0)
            self.bar.setValue(int(1000 * job.share))

    def refresh(self) -> None:
        workspace, name = self.workspace, self.workspace.panel
        with QSignalBlocker(self.tabs):
            for index, title in enumerate(PANELS):
                self.tabs.setTabVisible(index, title == name or workspace.offers(title))
            self.tabs.setCurrentIndex(PANELS.index(name))
        if name != self._shown_panel:
            self._shown_panel = name
            self.panel(name)
            if isinstance(dock := self.parent(), QDockWidget) and (bar := dock.titleBarWidget()):
                for label in bar.findChildren(QLabel):
                    label.setText(f"{name} (sst-napari)")
            if self._tree_dock is not None:
                self._dock_tree()
                self._tree_dock.setVisible(name in TREE_PANELS)
        quietly(self.layers, any(dock.isVisible() for dock in self._layer_docks))
        self.figure.setVisible(self.session.shape is not None)
        for figure, action in self._figures.items():
            action.setEnabled(workspace.can_draw(figure))
        self.legend.explain(workspace.legend)
        self._show_progress()
        self._notice.setVisible(bool(workspace.message))
        self.offline.setVisible(isinstance(workspace.error, DownloadError))
        lines = workspace.message.splitlines()
        shown = lines if len(lines) < 8 else [*lines[:6], "… (point here for all)"]
        self.message.setText("\n".join(shown))
        self.message.setToolTip(f"<p style='white-space: pre-wrap'>{escape(workspace.message)}</p>")
        if (look := "error" if workspace.error else "notice") != self._notice.property("look"):
            self._notice.setProperty("look", look)
            self._notice.setStyleSheet("/* Styles it again. */")


class Explore(Workbench):
    """Live samples of an image's tree."""


class Refine(Workbench):
    """Swaps."""


class Compare(Workbench):
    """The tree against ground truths."""


class Annotate(Workbench):
    """A study's queue, and the editor."""


class Review(Workbench):
    """Agreement between annotators."""


class Train(Workbench):
    """Fine-tuning on a study."""


class Classes(Workbench):
    """Classes from scribbles."""
