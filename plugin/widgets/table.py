"""A table of plain text."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QTableView

ROW_HEIGHT = 20
ROOT = QModelIndex()


class _Cells(QAbstractTableModel):
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    tips: Sequence[str] = ()

    def rowCount(self, parent: Any = ROOT) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = ROOT) -> int:
        return len(self.header)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.header[section] if is_title and section < len(self.header) else None

    def data(self, index: Any, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole and self.tips:
            return f"<p>{escape(self.tips[index.row()])}</p>"
        if role == Qt.ItemDataRole.TextAlignmentRole and index.column():
            return Qt.AlignmentFlag.AlignCenter
        return (
            self.rows[index.row()][index.column()] if role == Qt.ItemDataRole.DisplayRole else None
        )


class Table(QTableView):
    """Rows of text. With `lines`, it is as tall as its rows, up to that many.

    Unless it `fits`, its columns are as wide as their text and it scrolls sideways.
    """

    def __init__(
        self,
        clicked: Callable[[int], object] = lambda row: None,
        lines: int | None = None,
        fits: bool = True,
    ) -> None:
        super().__init__()
        self.cells, self._lines = _Cells(self), lines
        self.setModel(self.cells)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self._titles, numbers = (
            QHeaderView(Qt.Orientation.Horizontal),
            QHeaderView(Qt.Orientation.Vertical),
        )
        self.setHorizontalHeader(self._titles)
        self.setVerticalHeader(numbers)
        self._titles.setResizeContentsPrecision(20)
        modes = QHeaderView.ResizeMode
        self._titles.setSectionResizeMode(modes.Stretch if fits else modes.ResizeToContents)
        numbers.setMinimumSectionSize(ROW_HEIGHT)
        numbers.setDefaultSectionSize(ROW_HEIGHT)
        numbers.hide()
        self.clicked.connect(lambda index: clicked(index.row()))

    def fill(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], tips: Sequence[str] = ()
    ) -> None:
        if (header, rows) == (self.cells.header, self.cells.rows):
            return
        same_shape = header == self.cells.header and len(rows) == len(self.cells.rows)
        if not same_shape:
            self.cells.beginResetModel()
        self.cells.header, self.cells.rows, self.cells.tips = header, rows, tips
        if same_shape:
            self.cells.dataChanged.emit(
                self.cells.index(0, 0), self.cells.index(len(rows) - 1, len(header) - 1)
            )
        else:
            self.cells.endResetModel()
        if self._lines is not None:
            self.setFixedHeight(
                self._titles.sizeHint().height() + min(len(rows), self._lines) * ROW_HEIGHT + 6
            )
