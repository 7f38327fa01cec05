"""What every panel is built on."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyqtgraph as pg
from psygnal import SignalInstance
from qtpy.compat import isalive
from qtpy.QtCore import QBuffer, QPoint, QRectF, Qt
from qtpy.QtGui import QImage, QKeySequence, QPainter
from qtpy.QtSvg import QSvgGenerator
from qtpy.QtWidgets import QCheckBox, QPushButton, QVBoxLayout, QWidget

from sst_napari.files import write_whole
from sst_napari_plugin.actions import ACTIONS
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.edit_layers import MODES
from sst_napari_plugin.timing import debounced
from sst_napari_plugin.widgets.dialogs import ask_new_file
from sst_napari_plugin.widgets.parts import add_menu

CURVE = "#3d8bf2"
"""A blue that reads in both themes."""
PRIMARY = "QPushButton:enabled { background: #2f6fe0; color: white; font-weight: bold; }"


def key_text(key: str) -> str:
    """A shortcut as this platform writes it."""
    sequence = QKeySequence(key.replace("Control", "Ctrl").replace("-", "+"))
    return sequence.toString(QKeySequence.SequenceFormat.NativeText)


class Panel(QWidget):
    """Renders the workspace in `refresh`, which runs soon after a watched signal, while shown."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.bridge, self.workspace, self.session = bridge, bridge.workspace, bridge.session
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(4, 4, 4, 4)
        self.column.setSpacing(5)
        self._plots: list[Any] = []
        self._refresh_soon = debounced(self._refresh_if_shown)
        self.watch(bridge.theme_changed)

    @property
    def is_shown(self) -> bool:
        return bool(isalive(self)) and self.isVisible()

    def refresh(self) -> None:
        raise NotImplementedError

    def watch(self, *signals: SignalInstance) -> None:
        for signal in signals:
            signal.connect(self.outdate)

    def outdate(self) -> None:
        self._refresh_soon()

    def _refresh_if_shown(self) -> None:
        if self.is_shown:
            for plot in self._plots:
                plot.setBackground(self.bridge.colour("background"))
                for side in ("left", "bottom"):
                    plot.getAxis(side).setPen(self.bridge.colour("secondary"))
                    plot.getAxis(side).setTextPen(self.bridge.colour("text"))
            self.refresh()

    def showEvent(self, event: Any) -> None:
        self._refresh_if_shown()

    def add(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self.column.addWidget(widget)

    def safely(self, action: Callable[..., object]) -> Callable[..., None]:
        """`action` for a widget's signal: bad input becomes the workspace's message."""

        def run(*values: Any) -> None:
            self.workspace.attempt(partial(action, *values))
            self.outdate()

        return run

    def button(
        self,
        title: str,
        tip: str,
        action: Callable[[], object],
        *,
        checkable: bool = False,
        primary: bool = False,
    ) -> QPushButton:
        button = QPushButton(title)
        button.setProperty("tip", tip)
        button.setToolTip(tip)
        button.setCheckable(checkable)
        if primary:
            button.setStyleSheet(PRIMARY)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Keys stay with the canvas.
        button.clicked.connect(lambda: self.safely(action)())
        return button

    def action(self, name: str, title: str | None = None, **style: bool) -> QPushButton:
        """Make a button for one of `ACTIONS`. Its tooltip has the key, unless another holds it."""
        action = ACTIONS[name]
        has_key = self.bridge.bindings.holds(action.key) or name in (*MODES, "undo", "redo")
        tip = f"{action.title} ({key_text(action.key)})" if has_key else action.title
        title = action.title if title is None else title
        return self.button(title, f"{tip}: {action.help}", partial(self.bridge.run, name), **style)

    def offer_figure(self, widget: QWidget) -> None:
        """Let the user save a view as PNG or SVG, from the right button's menu."""

        def ask(name: str) -> None:
            ask_new_file(self, "Save the figure", name, partial(save_figure, widget))

        names = {"Save as PNG…": "figure.png", "Save as SVG…": "figure.svg"}
        add_menu(widget, {title: self.safely(partial(ask, x)) for title, x in names.items()})

    def tick(self, title: str, tip: str, action: Callable[[bool], object]) -> QCheckBox:
        box = QCheckBox(title)
        box.setToolTip(tip)
        box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        box.clicked.connect(lambda: self.safely(action)(box.isChecked()))
        return box

    def plot(self, height: int | None = None) -> Any:
        """A plot in napari's colours."""
        plot = pg.PlotWidget()
        plot.setMenuEnabled(False)
        plot.hideButtons()
        plot.setMouseEnabled(False, False)
        plot.setMinimumWidth(60)
        if height is not None:
            plot.setFixedHeight(height)
        self._plots.append(plot)
        self.offer_figure(plot)
        return plot


def save_figure(widget: Any, path: Path) -> None:
    """Write what a widget shows as SVG or, at three times its size, as PNG."""
    buffer, is_svg = QBuffer(), path.suffix.lower() == ".svg"
    page: Any = (
        QSvgGenerator() if is_svg else QImage(3 * widget.size(), QImage.Format.Format_ARGB32)
    )
    if is_svg:
        page.setOutputDevice(buffer)
        page.setViewBox(widget.rect())
    else:
        page.setDevicePixelRatio(3)
    with QPainter(page) as painter:
        if isinstance(widget, pg.PlotWidget):
            widget.render(painter, QRectF(widget.rect()))
        else:
            widget.render(painter, QPoint())
    if not is_svg:
        page.save(buffer, "PNG")
    write_whole(path, buffer.data().data())


def waiting(reason: str, *buttons: QWidget) -> None:
    """Disable buttons and say what they wait for or, with no reason, enable them."""
    for button in buttons:
        button.setEnabled(not reason)
        button.setToolTip(reason or button.property("tip") or "")
