"""The dock with all the panels as tabs, the progress bar and the message."""

from html import escape
from importlib import import_module
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QSignalBlocker, QSize, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QLabel, QMainWindow, QProgressBar, QScrollArea

from sst_napari.errors import DownloadError
from sst_napari.pictures import heat
from sst_napari_plugin.bridge import bridge_for
from sst_napari_plugin.state.workspace import TREE_PANELS
from sst_napari_plugin.widgets.dendrogram import TreeView
from sst_napari_plugin.widgets.object_table import ObjectCount
from sst_napari_plugin.widgets.panel import Panel
from sst_napari_plugin.widgets.parts import row, tabs, text

PANELS = ("Explore", "Refine", "Compare", "Annotate", "Review", "Train", "Classes")
ANNOTATOR_PANELS = ("Explore", "Annotate", "Train", "Classes")
TREE_DOCK = "Tree"
WIDTH = 390


class Workbench(Panel):
    """Each menu entry opens it at its own tab, in place of the one that was open."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(bridge_for(napari_viewer))
        self.column.setContentsMargins(0, 0, 0, 2)
        self._pages = {name: QScrollArea() for name in PANELS}
        self.tabs = tabs({**self._pages})
        self.tabs.currentChanged.connect(
            self.safely(lambda index: self.workspace.show_panel(PANELS[index]))
        )
        self.step, self.bar, self.message = text(), QProgressBar(), text()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.bar.setTextVisible(False)
        self.cancel = self.button("Cancel", "Stop this job.", self._cancel)
        tip = "It is less accurate, and needs no download."
        self.offline = self.button("Use the offline model", tip, self.workspace.use_offline)
        dismiss = self.button("×", "Hide this message.", lambda: self.workspace.tell(""))
        self._progress = row(self.step, self.bar, self.cancel, stretch=(3, 2, 0))
        self._notice = row(self.message, dismiss, stretch=(1, 0))
        self.column.addWidget(self.tabs, 1)
        self._key = [text(wrap=False) for _ in range(4)]
        stops = enumerate(heat(np.linspace(0.25, 1, 5)).tolist())
        ramp = ", ".join(f"stop:{k / 4} rgb{tuple(colour)}" for k, colour in stops)
        self._key[2].setStyleSheet(f"background: qlineargradient(x1:0, x2:1, {ramp});")
        self.legend = row(*self._key, stretch=(0, 0, 1, 0))
        self.objects = ObjectCount(self.bridge)
        self.add(self.legend, self.objects, self._notice, self.offline, self._progress)
        self.setSizePolicy(self.tabs.sizePolicy())
        self.tree_view = TreeView(self.bridge)
        self._tree_dock: Any = None
        self._shown_panel = ""
        self.workspace.jobs.progressed.connect(self._show_progress)
        self.bridge.take_input()
        self.workspace.show_panel(type(self).__name__)
        QTimer.singleShot(0, self._settle_in)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 600)

    def changeEvent(self, event: Any) -> None:
        """Give back the keys and close the tree's dock, once napari has closed this one."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            window = self.bridge.viewer.window
            if self.tree_view in window.dock_widgets.values():
                window.remove_dock_widget(self.tree_view)
            self.objects.close_table()
            self.session.configure(playing=False)
            self.bridge.bindings.release()
        super().changeEvent(event)

    def panel(self, name: str) -> Any:
        """A tab's panel, built when it is first needed."""
        if (page := self._pages[name]).widget() is None:
            module = import_module(f"sst_napari_plugin.widgets.{name.lower()}")
            page.setWidgetResizable(True)
            page.setFrameShape(QScrollArea.Shape.NoFrame)
            page.setWidget(getattr(module, f"{name}Panel")(self.bridge))
        return page.widget()

    def _settle_in(self) -> None:
        """Once docked: take the place of an earlier workbench, and dock the tree."""
        window = self.bridge.viewer.window
        if self not in window.dock_widgets.values():
            return
        for widget in list(window.dock_widgets.values()):
            if isinstance(widget, Workbench) and widget is not self:
                window.remove_dock_widget(widget)
        self.bridge.take_input()
        if isinstance(main := self.window(), QMainWindow):
            self.bridge.attach(main)
            # The tree goes under the canvas alone, so that the side panels keep their height.
            main.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
            main.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        self._tree_dock = window.add_dock_widget(self.tree_view, name=TREE_DOCK, area="bottom")
        self._shown_panel = ""
        self.outdate()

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
            self.step.setText(
                job.step + ("" if left is None else f", {left // 60:.0f}:{int(left % 60):02} left")
            )
            self.bar.setRange(0, 1000 if job.share else 0)
            self.bar.setValue(int(1000 * job.share))

    def refresh(self) -> None:
        workspace, name = self.workspace, self.workspace.panel
        if name != self._shown_panel:
            self._shown_panel = name
            self.panel(name)
            if isinstance(dock := self.parent(), QDockWidget) and (bar := dock.titleBarWidget()):
                for label in bar.findChildren(QLabel):
                    label.setText(f"{name} (sst-napari)")
            with QSignalBlocker(self.tabs):
                self.tabs.setCurrentIndex(PANELS.index(name))
            if self._tree_dock is not None:
                if self.tree_view not in self.bridge.viewer.window.dock_widgets.values():
                    self._tree_dock = self.bridge.viewer.window.add_dock_widget(
                        self.tree_view, name=TREE_DOCK, area="bottom"
                    )
                self._tree_dock.setVisible(name in TREE_PANELS)
        for index, title in enumerate(PANELS):
            is_needed = title in ANNOTATOR_PANELS or not workspace.annotating.is_blind
            with QSignalBlocker(self.tabs):
                self.tabs.setTabVisible(index, is_needed or title == name)
        self.legend.setVisible((legend := workspace.legend) is not None)
        for label, words in zip(
            self._key, (legend.title, legend.low, "", legend.high) if legend else (), strict=False
        ):
            label.setText(words)
        self._show_progress()
        self._notice.setVisible(bool(workspace.message))
        self.offline.setVisible(isinstance(workspace.error, DownloadError))
        lines = workspace.message.splitlines()
        self.message.setText(
            "\n".join(lines if len(lines) < 8 else [*lines[:6], "… (point here for all)"])
        )
        self.message.setToolTip(f"<p style='white-space: pre-wrap'>{escape(workspace.message)}</p>")
        edge = self.bridge.colour("error" if workspace.error else "current")
        if edge not in self.message.styleSheet():
            self.message.setStyleSheet(f"border-left: 3px solid {edge}; padding: 2px 4px;")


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
