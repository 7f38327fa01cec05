"""Small widgets that the panels share. All of them show users' text as plain text."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import numpy as np
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QAction, QIcon, QImage, QPixmap  # type: ignore[attr-defined]
from qtpy.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QSlider,
    QSpinBox,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from sst_napari.arrays import Array

Control = TypeVar("Control", bound=QWidget)


def with_tip(control: Control, tip: str) -> Control:
    """Give a control its tooltip, and leave the keys with the canvas when it is clicked."""
    control.setProperty("tip", tip)
    control.setToolTip(tip)
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return control


def text(content: str = "", *, wrap: bool = True, tip: str = "") -> QLabel:
    label = QLabel()
    label.setToolTip(tip)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    label.setText(content)
    if wrap:  # So that a long path cannot widen the panel.
        label.setMinimumWidth(40)
    return label


def show_text(label: QLabel, content: str) -> None:
    """Set a label's text, and hide it while there is none."""
    label.setText(content)
    label.setVisible(bool(content))


@cache
def icon(name: str, colour: str) -> QIcon:
    """Draw one of the icons that the browser uses."""
    sprite = files("sst_napari").joinpath("web/static/vendor/lucide.svg").read_text("utf-8")
    shapes = re.findall(f'<symbol id="{name}"[^>]*>(.*?)</symbol>', sprite, re.DOTALL)[0]
    style = f'fill="none" stroke="{colour}" stroke-width="1.8" stroke-linecap="round"'
    svg = f'<svg viewBox="0 0 24 24" width="80" height="80"><g {style}>{shapes}</g></svg>'
    return QIcon(QPixmap.fromImage(QImage.fromData(svg.encode(), "SVG")))


def add_menu(widget: QWidget, actions: dict[str, Callable[[], object]]) -> None:
    """Give a widget a menu for the right button."""
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
    for title, run in actions.items():
        widget.addAction(action := QAction(title, widget))
        action.triggered.connect(lambda _=False, run=run: run())


def row(*widgets: QWidget, stretch: Sequence[int] = ()) -> QWidget:
    return _box(QHBoxLayout(), widgets, stretch or [1] * len(widgets))


def column(*widgets: QWidget) -> QWidget:
    return _box(QVBoxLayout(), widgets, [0] * len(widgets))


def _box(layout: QBoxLayout, widgets: Sequence[QWidget], stretch: Sequence[int]) -> QWidget:
    holder = QWidget()
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget, share in zip(widgets, stretch, strict=True):
        layout.addWidget(widget, share)
    return holder


def form(rows: dict[str, QWidget]) -> QWidget:
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, widget in rows.items():
        layout.addRow(title, widget)
    return holder


class Fold(QWidget):
    """Options that are folded away."""

    def __init__(self, title: str, *widgets: QWidget) -> None:
        super().__init__()
        self._title, self._widgets, self._toggle = title, widgets, QPushButton()
        self._toggle.setStyleSheet("text-align: left; background: none; padding: 2px;")
        self._toggle.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._toggle.clicked.connect(lambda: self.set_open(not self.is_open))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self._toggle, *widgets):
            layout.addWidget(widget)
        self.set_open(False)

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        self._toggle.setText(f"{'▾' if is_open else '▸'} {self._title}")
        for widget in self._widgets:
            widget.setVisible(is_open)


def tabs(pages: dict[str, QWidget]) -> QTabWidget:
    holder = with_tip(QTabWidget(), "")
    holder.setStyleSheet("QTabBar::tab { padding: 4px 2px; margin: 0; min-width: 0; }")
    holder.setDocumentMode(True)
    holder.setUsesScrollButtons(False)
    if (bar := holder.tabBar()) is not None:
        bar.setExpanding(True)
        bar.setDrawBase(False)
    for title, page in pages.items():
        holder.addTab(page, title)
    return holder


def spin(
    highest: int, tip: str, changed: Any, special: str = "", lowest: int = 0, prefix: str = ""
) -> QSpinBox:
    box = with_tip(QSpinBox(), tip)
    box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    box.setRange(lowest, highest)
    box.setPrefix(prefix)
    box.setSpecialValueText(special)
    box.setKeyboardTracking(False)
    box.setMinimumWidth(70)
    box.valueChanged.connect(changed)
    return box


def slider(tip: str, changed: Any, lowest: int = 0, highest: int = 0) -> QSlider:
    bar = with_tip(QSlider(Qt.Orientation.Horizontal), tip)
    bar.setRange(lowest, highest)
    bar.valueChanged.connect(changed)
    return bar


def quietly(widget: Any, value: Any, highest: int | None = None) -> None:
    """Show a value in a spin box, slider or check box without it answering."""
    with QSignalBlocker(widget):
        if highest is not None:
            widget.setMaximum(highest)
        (widget.setChecked if isinstance(value, bool) else widget.setValue)(value)


def pixmap(picture: Array) -> QPixmap:
    pixels = np.ascontiguousarray(picture)
    height, width = pixels.shape[:2]
    return QPixmap.fromImage(
        QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888)
    )


class Choice(QComboBox):
    """Picks one of some values. Only the user's choice calls `chosen`; `opening` may offer more."""

    def __init__(
        self,
        chosen: Callable[[Any], object],
        options: dict[str, Any] | None = None,
        opening: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__()
        self._opening = opening
        with_tip(self, "")
        self.values: list[Any] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(4)
        self.activated.connect(lambda index: chosen(self.values[index]))
        if options:
            self.offer(options, next(iter(options.values())))

    def showPopup(self) -> None:
        self._opening()
        super().showPopup()

    def offer(self, options: dict[str, Any], current: Any) -> None:
        self.values = list(options.values())
        if list(options) != [self.itemText(index) for index in range(self.count())]:
            self.clear()
            self.addItems(list(options))
        self.setCurrentIndex(self.values.index(current) if current in self.values else -1)

    @property
    def value(self) -> Any:
        return self.values[self.currentIndex()] if self.currentIndex() >= 0 else None


class Ticks(QListWidget):
    """Picks any of some values."""

    def __init__(self, chosen: Callable[[list[Any]], object]) -> None:
        super().__init__()
        self.values: list[Any] = []
        self.itemChanged.connect(lambda item: chosen(self.ticked()))

    def offer(self, options: dict[str, Any], ticked: list[Any]) -> None:
        self.values = list(options.values())
        with QSignalBlocker(self):
            self.clear()
            for title, value in options.items():
                QListWidgetItem(title, self).setCheckState(Qt.CheckState(2 * (value in ticked)))
        self.setFixedHeight(min(max(len(options), 1), 4) * max(self.sizeHintForRow(0), 16) + 6)

    def ticked(self) -> list[Any]:
        items = enumerate(map(self.item, range(self.count())))
        return [self.values[k] for k, x in items if x and x.checkState() == Qt.CheckState.Checked]
