"""Small widgets that the panels share. All of them show users' text as plain text."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from napari.utils.theme import get_theme
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QAction, QIcon, QImage, QPixmap  # type: ignore[attr-defined]
from qtpy.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QProgressBar,
    QPushButton,
    QSlider,
    QSpinBox,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from sst_napari.arrays import Array
from sst_napari.pictures import map_colours

ROLES, ACCENT = ("background", "text"), np.array([104, 100, 234])


def with_tip[Control: QWidget](control: Control, tip: str, look: str = "") -> Control:
    """Give a control its tooltip and its look in style.qss. A click leaves the canvas its keys."""
    control.setProperty("tip", tip)
    control.setProperty("look", look)
    control.setToolTip(tip)
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return control


@cache
def style_sheet(theme: str) -> str:
    """Fill in style.qss for one of napari's themes."""
    stops = enumerate(map_colours(5).tolist())
    ramp = ", ".join(f"stop:{k / 4} rgb{tuple(colour)}" for k, colour in stops)
    size = int(get_theme(theme).font_size.removesuffix("pt"))
    sheet = Template(files(__package__).joinpath("style.qss").read_text("utf-8"))
    return sheet.substitute(colours_in(theme), ramp=ramp, small=size - 1, base=size, large=size + 3)


@cache
def colours_in(theme: str) -> dict[str, str]:
    """Name the panels' colours: mixtures of a theme's background, its text and the accent."""
    back, front = (np.array(getattr(get_theme(theme), x).as_rgb_tuple()[:3]) for x in ROLES)
    greys = {"background": 0, "faint": 0.03, "control": 0.08, "hover": 0.17, "line": 0.35}
    greys |= {"muted": 0.66, "text": 1}
    mixed = {name: back + share * (front - back) for name, share in greys.items()}
    mixed |= {"accent": ACCENT, "soft": 0.72 * back + 0.28 * ACCENT, "link": (front + ACCENT) / 2}
    return {name: f"#{rgb.astype(np.uint8).tobytes().hex()}" for name, rgb in mixed.items()}


def text(content: str = "", *, wrap: bool = True, tip: str = "", look: str = "") -> QLabel:
    label = with_tip(QLabel(), tip, look)
    label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    label.setIndent(0)
    label.setText(content)
    if wrap:  # So that a long path cannot widen the panel.
        label.setMinimumWidth(40)
    return label


def heading(title: str) -> QLabel:
    return text(title.upper(), look="heading")


def entry(placeholder: str, tip: str = "") -> QLineEdit:
    field = QLineEdit()
    field.setPlaceholderText(placeholder)
    field.setToolTip(tip)
    return field


def show_text(label: QLabel, content: str) -> None:
    """Set a label's text, and hide it while there is none."""
    label.setText(content)
    label.setVisible(bool(content))


@cache
def icon(name: str, colour: str, width: int = 24) -> QIcon:
    """Draw one of the browser's icons, which are 24 wide. A greater width leaves a gap after it."""
    sprite = files("sst_napari").joinpath("web/static/vendor/lucide.svg").read_text("utf-8")
    shapes, made = re.findall(f'<symbol id="{name}"[^>]*>(.*?)</symbol>', sprite, re.S), QIcon()
    style = f'fill="none" stroke="{colour}" stroke-width="1.8" stroke-linecap="round"'
    for mode, opacity in {QIcon.Mode.Normal: 1, QIcon.Mode.Disabled: 0.3}.items():
        box = f'viewBox="0 0 {width} 24" width="{4 * width}" height="96"'
        svg = f'<svg {box}><g {style} stroke-opacity="{opacity}">{shapes[0]}</g></svg>'
        made.addPixmap(QPixmap.fromImage(QImage.fromData(svg.encode(), "SVG")), mode)
    return made


def add_menu(widget: QWidget, actions: dict[str, Callable[[], object]]) -> None:
    """Give a widget a menu for the right button."""
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
    for title, run in actions.items():
        widget.addAction(action := QAction(title, widget))
        action.triggered.connect(lambda _=False, run=run: run())


def row(*widgets: QWidget, stretch: Sequence[int] = ()) -> QWidget:
    return _box(QHBoxLayout(), widgets, stretch or [1] * len(widgets))


def column(*widgets: QWidget, spare: bool = False) -> QWidget:
    """Stack widgets. With `spare`, the height that they do not need is left below them."""
    holder = _box(layout := QVBoxLayout(), widgets, [0] * len(widgets))
    if spare:
        layout.addStretch(1)
    return holder


def _box(layout: QBoxLayout, widgets: Sequence[QWidget], stretch: Sequence[int]) -> QWidget:
    holder = QWidget()
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(5)
    for widget, share in zip(widgets, stretch, strict=True):
        layout.addWidget(widget, share)
    return holder


def form(rows: dict[str, QWidget]) -> QWidget:
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(5)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, widget in rows.items():
        layout.addRow(text(title, wrap=False, look="label"), widget)
    return holder


class Fold(QWidget):
    """Options that are folded away."""

    def __init__(self, title: str, *widgets: QWidget) -> None:
        super().__init__()
        self._title, self._widgets, self._toggle = (
            title,
            widgets,
            with_tip(QPushButton(), "", "fold"),
        )
        self._toggle.clicked.connect(lambda: self.set_open(not self.is_open))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self._toggle, *widgets):
            layout.addWidget(widget)
        self.set_open(False)

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        self._toggle.setText(f"{'▾' if is_open else '▸'} {self._title.upper()}")
        for widget in self._widgets:
            widget.setVisible(is_open)


def tabs(pages: dict[str, QWidget]) -> QTabWidget:
    holder = with_tip(QTabWidget(), "")
    holder.setDocumentMode(True)
    holder.setUsesScrollButtons(False)
    if (bar := holder.tabBar()) is not None:
        bar.setExpanding(True)
        bar.setDrawBase(False)
    for title, page in pages.items():
        holder.addTab(page, title)
    return holder


def spin(
    highest: int,
    tip: str,
    changed: Any = None,
    special: str = "",
    lowest: int = 0,
    prefix: str = "",
) -> QSpinBox:
    box = with_tip(QSpinBox(), tip)
    box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    box.setRange(lowest, highest)
    box.setPrefix(prefix)
    box.setSpecialValueText(special)
    box.setKeyboardTracking(False)
    box.setAlignment(Qt.AlignmentFlag.AlignCenter)
    if changed is not None:
        box.valueChanged.connect(changed)
    return box


def slider(tip: str, changed: Any, lowest: int = 0, highest: int = 0) -> QSlider:
    bar = with_tip(QSlider(Qt.Orientation.Horizontal), tip)
    bar.setRange(lowest, highest)
    bar.valueChanged.connect(changed)
    return bar


def progress_bar() -> QProgressBar:
    (bar := QProgressBar()).setTextVisible(False)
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
        chosen: Callable[[Any], object] = lambda value: None,
        options: dict[str, Any] | None = None,
        opening: Callable[[], object] = lambda: None,
        tip: str = "",
    ) -> None:
        super().__init__()
        self._opening = opening
        with_tip(self, tip)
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

    def __init__(self, chosen: Callable[[list[Any]], object] = len, tip: str = "") -> None:
        super().__init__()
        with_tip(self, tip)
        self.values: list[Any] = []
        self.itemChanged.connect(lambda item: chosen(self.ticked()))

    def offer(self, options: dict[str, Any], ticked: list[Any]) -> None:
        self.values = list(options.values())
        with QSignalBlocker(self):
            self.clear()
            for title, value in options.items():
                QListWidgetItem(title, self).setCheckState(Qt.CheckState(2 * (value in ticked)))
        self.setFixedHeight(min(max(len(options), 1), 4) * max(self.sizeHintForRow(0), 16) + 8)

    def ticked(self) -> list[Any]:
        items = enumerate(map(self.item, range(self.count())))
        return [self.values[k] for k, x in items if x and x.checkState() == Qt.CheckState.Checked]
