"""Driving a real window with real mouse and key events."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent, QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QOpenGLWidget

from sst_napari_plugin.bridge import bridge_for

LEFT, NO_BUTTON, PLAIN = (
    Qt.MouseButton.LeftButton,
    Qt.MouseButton.NoButton,
    Qt.KeyboardModifier.NoModifier,
)


def send_mouse(widget, kind, point):
    button = NO_BUTTON if kind in ("move", "hover") else LEFT
    held = LEFT if kind in ("press", "move") else NO_BUTTON
    types = {"press": QEvent.Type.MouseButtonPress, "release": QEvent.Type.MouseButtonRelease}
    event = QMouseEvent(
        types.get(kind, QEvent.Type.MouseMove),
        point,
        widget.mapToGlobal(point),
        button,
        held,
        PLAIN,
    )
    QApplication.sendEvent(widget, event)
    QTest.qWait(15)  # vispy drops a move that comes within 10 ms of the last.


class User:
    def __init__(self, viewer, panel="Explore"):
        self.viewer = viewer
        self.dock, self.bench = viewer.window.add_plugin_dock_widget("sst-napari", panel)
        self.bridge = bridge_for(viewer)
        self.workspace, self.session = self.bridge.workspace, self.bridge.session
        self.window = self.bench.window()
        self.window.resize(1366, 745)
        self.canvas = self.window.findChild(QOpenGLWidget)
        self.settle()

    def settle(self):
        """Wait until every job is done and drawn."""
        deadline, idle_turns = time.monotonic() + 240, 0
        while idle_turns < 3:
            QTest.qWait(1 if idle_turns else 10)
            idle_turns = idle_turns + 1 if self.bridge.idle else 0
            assert time.monotonic() < deadline

    def tab(self, name):
        tabs = self.bench.tabs.tabBar()
        index = [tabs.tabText(index) for index in range(tabs.count())].index(name)
        QTest.mouseClick(tabs, LEFT, pos=tabs.tabRect(index).center())
        self.settle()
        return self.bench.panel(name)

    def press(self, button, settle=True):
        assert button.isVisible() and button.isEnabled(), (button.toolTip(), self.workspace.message)
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        if settle:
            self.settle()

    def click_row(self, table, row):
        QTest.mouseClick(
            table.viewport(), LEFT, pos=table.visualRect(table.model().index(row, 0)).center()
        )
        self.settle()

    def key(self, key, modifiers=PLAIN):
        QTest.keyClick(self.canvas, key, modifiers)
        self.settle()

    def on_screen(self, pixel):
        camera = self.viewer.scene.camera
        dims, axes = self.viewer.dims, self.session.axes
        world = dict(zip(axes, self.session.placement @ [*pixel, 1], strict=False))
        shown = [world[axis - dims.ndim] for axis in dims.displayed]
        y, x = (np.array(shown) - camera.center[-2:]) * camera.zoom
        return QPointF(round(x + self.canvas.width() / 2), round(y + self.canvas.height() / 2))

    def mouse(self, kind, pixel):
        send_mouse(self.canvas, kind, self.on_screen(pixel))

    def drag(self, start, stop=None, release=True):
        self.mouse("press", start)
        for pixel in [] if stop is None else np.linspace(start, stop, 5)[1:]:
            self.mouse("move", pixel)
        if release:
            self.mouse("release", start if stop is None else stop)
        self.settle()

    def wheel(self, pixel, notches):
        point, turn = self.on_screen(pixel), QPoint(0, 120 * notches)
        event = QWheelEvent(
            point,
            self.canvas.mapToGlobal(point),
            QPoint(),
            turn,
            LEFT,
            PLAIN,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(self.canvas, event)
        self.settle()

    def at_node(self, node, *kinds):
        view = self.bench.tree_view
        point = view.view.getViewBox().mapViewToScene(QPointF(*self.session.places[node]))
        for kind in kinds:
            send_mouse(view.view.viewport(), kind, QPointF(view.view.mapFromScene(point)))
        self.settle()

    def layer(self, key):
        return self.bridge.canvas.layers.get(key)

    def drawn(self, colour):
        """Where the outlines have a colour."""
        return (self.layer("outlines").data[..., :3] == colour).all(axis=-1)

    def segment(self):
        self.settle()
        self.press(self.bench.panel("Explore").segment)

    def choose(self, box, title):
        box.setCurrentIndex(index := box.findText(title, Qt.MatchFlag.MatchStartsWith))
        assert index >= 0
        box.activated.emit(index)
        self.settle()

    def click(self, title):
        """Press the one visible button with this title."""
        (button,) = [
            b
            for b in self.bench.findChildren(QAbstractButton)
            if b.isVisible() and (b.text() or b.toolTip()).startswith(title)
        ]
        self.press(button)

    def type(self, field, words):
        field.clear()
        QTest.keyClicks(field, words)
        QTest.keyClick(field, Qt.Key.Key_Return)
        self.settle()

    def annotate(self, folder, name):
        panel = self.tab("Annotate")
        self.workspace.annotating.open_study(folder)
        self.settle()
        self.type(panel.name, name)
        return panel
