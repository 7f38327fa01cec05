"""What every panel is built on."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyqtgraph as pg
from qtpy.compat import isalive
from qtpy.QtCore import QBuffer, QPoint, QRectF, QSize
from qtpy.QtGui import QImage, QKeySequence, QPainter
from qtpy.QtSvg import QSvgGenerator
from qtpy.QtWidgets import QCheckBox, QPushButton, QVBoxLayout, QWidget

from sst_napari.files import write_whole
from sst_napari_plugin.actions import ACTIONS
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.edit_layers import MODES
from sst_napari_plugin.timing import debounced
from sst_napari_plugin.widgets.dialogs import new_figure
from sst_napari_plugin.widgets.parts import add_menu, colours_in, icon, style_sheet, with_tip

CURVE = "#7a76f0"
"""The accent, as it reads on a plot in both themes."""


def key_text(key: str) -> str:
    """Spell a shortcut as this platform writes it."""
    sequence = QKeySequence(key.replace("Control", "Ctrl").replace("-", "+"))
    return sequence.toString(QKeySequence.SequenceFormat.NativeText)


class Panel(QWidget):
    """Renders the workspace in `refresh`, which runs soon after any change, while shown."""

    margins = 8, 8, 8, 4
    is_docked = False
    """Whether it is a dock's own widget, which gives all within it their style."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.bridge, self.workspace, self.session = bridge, bridge.workspace, bridge.session
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(*self.margins)
        self.column.setSpacing(6)
        self._plots: list[Any] = []
        self._icons: dict[QPushButton, str] = {}
        self._theme = ""
        self.setStyleSheet(style_sheet(bridge.viewer.theme) if self.is_docked else "")
        self._refresh_soon = debounced(self._refresh_if_shown)
        for signal in (self.workspace.changed, bridge.inputs.changed, bridge.theme_changed):
            signal.connect(self.outdate)

    @property
    def is_shown(self) -> bool:
        return bool(isalive(self)) and self.isVisible()

    def refresh(self) -> None:
        raise NotImplementedError

    def outdate(self, *_: object) -> None:
        self._refresh_soon()

    def colour(self, role: str) -> str:
        """Return one of `colours_in` the viewer's theme."""
        return colours_in(self.bridge.viewer.theme)[role]

    def _refresh_if_shown(self) -> None:
        if self.is_shown:
            if self._theme != self.bridge.viewer.theme:
                self._follow_theme()
            self.refresh()

    def _follow_theme(self) -> None:
        self._theme = self.bridge.viewer.theme
        if self.is_docked and self.styleSheet() != style_sheet(self._theme):
            self.setStyleSheet(style_sheet(self._theme))
        for button, name in self._icons.items():
            colour = "white" if button.property("look") == "primary" else self.colour("text")
            button.setIcon(icon(name, colour, 30 if button.text() else 24))
        for plot in self._plots:
            plot.setBackground(self.colour("background"))
            for side in ("left", "bottom"):
                plot.getAxis(side).setPen(self.colour("line"))
                plot.getAxis(side).setTextPen(self.colour("muted"))

    def showEvent(self, event: Any) -> None:
        self._refresh_if_shown()

    def is_in_window(self, widget: QWidget | None) -> bool:
        """Tell whether a widget has a dock in the viewer's window."""
        return widget in self.bridge.viewer.window.dock_widgets.values()

    def undock(self, widget: QWidget | None) -> None:
        if self.is_in_window(widget):
            self.bridge.viewer.window.remove_dock_widget(widget)

    def add(
        self, *widgets: QWidget, grows: QWidget | None = None, below: tuple[QWidget, ...] = ()
    ) -> None:
        """Add widgets, then one that takes the height that is left, then the last ones."""
        for widget in (*widgets, *([] if grows is None else [grows]), *below):
            self.column.addWidget(widget, 100 if widget is grows else 0)
        if grows is not None:
            self.column.addStretch(1)

    def safely(self, action: Callable[..., object]) -> Callable[..., None]:
        """Wrap an action for a widget's signal: bad input becomes the workspace's message."""

        def run(*values: Any) -> None:
            self.workspace.attempt(partial(action, *values))
            self.outdate()

        return run

    def button(
        self, title: str, tip: str, action: Callable[[], object], look: str = "", symbol: str = ""
    ) -> QPushButton:
        """Make a button with one of the looks in style.qss, and one of the browser's icons."""
        button = with_tip(QPushButton(title), tip, look)
        if symbol:
            self._icons[button] = symbol
            button.setIconSize(QSize(20, 20 if look == "tool" else 16))
        button.clicked.connect(lambda: self.safely(action)())
        return button

    def toggle(
        self, title: str, tip: str, action: Callable[[bool], object], *style: str
    ) -> QPushButton:
        button: QPushButton = self.button(title, tip, lambda: action(button.isChecked()), *style)
        button.setCheckable(True)
        return button

    def action(self, name: str, *style: str, bare: bool = False) -> QPushButton:
        """Make a button for one of `ACTIONS`. Its tooltip has the key, unless another holds it."""
        action = ACTIONS[name]
        has_key = self.bridge.bindings.holds(action.key) or name in (*MODES, "undo", "redo")
        tip = f"{action.title} ({key_text(action.key)})" if has_key else action.title
        run = partial(self.bridge.run, name)
        return self.button("" if bare else action.title, f"{tip}: {action.help}", run, *style)

    def offer_figure(self, widget: QWidget) -> None:
        """Let the user save a view as PNG or SVG, from the right button's menu."""
        ask = new_figure("figure", partial(save_figure, widget))
        add_menu(widget, {"Save as a figure…": self.safely(ask)})

    def tick(self, title: str, tip: str, action: Callable[[bool], object]) -> QCheckBox:
        box = with_tip(QCheckBox(title), tip)
        box.clicked.connect(lambda: self.safely(action)(box.isChecked()))
        return box

    def plot(self, height: int | None = None) -> Any:
        """Make a plot in napari's colours."""
        plot = pg.PlotWidget()
        plot.setMenuEnabled(False)
        plot.hideButtons()
        plot.getAxis("left").enableAutoSIPrefix(False)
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
    if is_svg:
        page: Any = QSvgGenerator()
        page.setOutputDevice(buffer)
        page.setViewBox(widget.rect())
    else:
        page = QImage(3 * widget.size(), QImage.Format.Format_ARGB32)
        page.setDevicePixelRatio(3)
    with QPainter(page) as painter:
        is_plot = isinstance(widget, pg.PlotWidget)
        widget.render(painter, QRectF(widget.rect()) if is_plot else QPoint())
    if not is_svg:
        page.save(buffer, "PNG")
    write_whole(path, buffer.data().data())


def waiting(reason: str, *buttons: QWidget) -> None:
    """Disable buttons and say what they wait for or, with no reason, enable them."""
    for button in buttons:
        button.setEnabled(not reason)
        button.setToolTip(reason or button.property("tip") or "")
