"""What every panel is built on."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyqtgraph as pg
from psygnal import SignalInstance
from qtpy.compat import isalive
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QCheckBox, QPushButton, QVBoxLayout, QWidget

from sst_napari_plugin.actions import ACTIONS
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.timing import debounced

CURVE = "#3d8bf2"
"""A blue that reads in both themes."""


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
        self, title: str, tip: str, action: Callable[[], object], *, checkable: bool = False
    ) -> QPushButton:
        button = QPushButton(title)
        button.setProperty("tip", tip)
        button.setToolTip(tip)
        button.setCheckable(checkable)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Keys stay with the canvas.
        button.clicked.connect(lambda: self.safely(action)())
        return button

    def action(self, name: str, *, checkable: bool = False, show_key: bool = True) -> QPushButton:
        """A button for one of `ACTIONS`, with its key."""
        action = ACTIONS[name]
        show_key &= self.bridge.bindings.holds(action.key)
        short = key_text(action.key).replace("Shift+", "⇧")
        title = f"{action.title} ({short})" if show_key else action.title
        tip = f"{action.help} ({key_text(action.key)})"
        return self.button(title, tip, partial(self.bridge.run, name), checkable=checkable)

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
        return plot


def waiting(reason: str, *buttons: QWidget) -> None:
    """Disable buttons and say what they wait for or, with no reason, enable them."""
    for button in buttons:
        button.setEnabled(not reason)
        button.setToolTip(reason or button.property("tip") or "")
