"""A table of plain text and numbers, which sorts, copies and saves."""

import math
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from statistics import median
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtWidgets import QAbstractItemView, QApplication, QHeaderView, QSizePolicy, QTableView

from sst_napari.io.tables import write_csv
from sst_napari.workflow.tables import as_text, sort_key
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.parts import add_menu

ROW_HEIGHT, BAR = 22, 10
"""In pixels: a row's height, and the room for a scroll bar."""
ROOT = QModelIndex()


class _Cells(QAbstractTableModel):
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    tips: Sequence[str] = ()
    order: Sequence[int] = ()
    """The rows as they are sorted."""
    decimals: Sequence[int] = ()
    """For each column's fractions."""
    sorting = -1, Qt.SortOrder.AscendingOrder
    is_cramped = False
    """Whether titles are broken into two lines, to spare the table a scroll bar."""

    def rowCount(self, parent: Any = ROOT) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = ROOT) -> int:
        return len(self.header)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _alignment(section)
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        if not is_title or section >= len(self.header):
            return None
        title = self.header[section]
        return "\n".join(title.rsplit(" ", int(self.is_cramped and "\n" not in title)))

    def data(self, index: Any, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole and self.tips:
            return f"<p>{escape(self.tips[self.order[index.row()]])}</p>"
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _alignment(index.column())
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        cell = self.rows[self.order[index.row()]][index.column()]
        if isinstance(cell, float):
            return f"{cell:,.{self.decimals[index.column()]}f}"
        return "–" if cell is None else str(cell)

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.sorting, self.order = (column, order), range(len(self.rows))
        if 0 <= column < len(self.header):
            keys = [sort_key(row[column]) for row in self.rows]
            falling = order == Qt.SortOrder.DescendingOrder
            self.order = sorted(self.order, key=keys.__getitem__, reverse=falling)
        if self.rows:
            last = self.index(len(self.rows) - 1, len(self.header) - 1)
            self.dataChanged.emit(self.index(0, 0), last)


def _decimals(column: Sequence[object]) -> int:
    """Choose so many decimals that a typical fraction of a column has three digits."""
    sizes = [abs(x) for x in column if isinstance(x, float) and x and math.isfinite(x)]
    return max(2 - math.floor(math.log10(median(sizes or [1]))), 0)


def _alignment(column: int) -> Any:
    side = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter


class Table(QTableView):
    """A click on a heading sorts, and `clicked` gets the cells of a row.

    One that `is_short` is as high as its rows, and any other takes the height that is left.
    """

    def __init__(
        self,
        guard: Callable[..., Callable[..., None]],
        clicked: Callable[[Any], object] = lambda row: None,
        save: Callable[[Path, Sequence[int]], object] | None = None,
        is_short: bool = False,
    ) -> None:
        super().__init__()
        self.cells, self._is_short = _Cells(self), is_short
        self.setModel(self.cells)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setMinimumHeight(110)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self._titles = QHeaderView(Qt.Orientation.Horizontal)
        self._titles.setSectionsClickable(True)
        self.setHorizontalHeader(self._titles)
        self._titles.setMinimumSectionSize(52)
        self._titles.setResizeContentsPrecision(20)
        self._titles.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self._titles.setSortIndicatorShown(False)
        self.setVerticalHeader(numbers := QHeaderView(Qt.Orientation.Vertical))
        numbers.setMinimumSectionSize(ROW_HEIGHT)
        numbers.setDefaultSectionSize(ROW_HEIGHT)
        numbers.hide()
        self.clicked.connect(
            lambda index: guard(clicked)(self.cells.rows[self.cells.order[index.row()]])
        )
        write = save or self._write
        self.ask_to_save = dialogs.new_file(
            "Save the table", "table.csv", lambda x: write(x, self.cells.order)
        )
        add_menu(self, {"Copy the table": self.copy, "Save as CSV…": guard(self.ask_to_save)})

    def fill(
        self, header: Sequence[str], rows: Sequence[Sequence[Any]], tips: Sequence[str] = ()
    ) -> None:
        cells = self.cells
        if (header, rows) == (cells.header, cells.rows):
            return
        is_reshaped = header != cells.header or len(rows) != len(cells.rows)
        if is_reshaped:
            cells.beginResetModel()
        cells.header, cells.rows, cells.tips, cells.order = header, rows, tips, range(len(rows))
        cells.decimals = [_decimals(x) for x in zip(*rows[:: len(rows) // 100 + 1], strict=True)]
        if is_reshaped:
            cells.endResetModel()
            self._fit_columns()
        if self._is_short:
            self.setFixedHeight(self._titles.sizeHint().height() + ROW_HEIGHT * len(rows) + BAR)
        cells.sort(*cells.sorting)

    def show_row(self, row: int) -> None:
        """Select a row, given as it was filled in."""
        self.selectRow(self.cells.order.index(row))

    def sizeHint(self) -> QSize:
        return QSize(300, self.minimumHeight())

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _fit_columns(self) -> None:
        """Give each column the width of its text, and an equal share of what is left."""
        count, spare = len(self.cells.header), self.maximumViewportSize().width() - BAR
        for is_cramped in (False, True):
            self.cells.is_cramped = is_cramped
            self._titles.headerDataChanged(Qt.Orientation.Horizontal, 0, count - 1)
            self.resizeColumnsToContents()
            if self._titles.length() <= spare:
                break
        extra = max(spare - self._titles.length(), 0) // max(count, 1)
        for column in range(count):
            self.setColumnWidth(column, self.columnWidth(column) + extra)

    def _sorted_rows(self) -> list[Sequence[Any]]:
        return [self.cells.rows[row] for row in self.cells.order]

    def copy(self) -> None:
        if (clipboard := QApplication.clipboard()) is not None:
            clipboard.setText(as_text([self.cells.header, *self._sorted_rows()]))

    def _write(self, path: Path, order: Sequence[int]) -> None:
        header, rows = self.cells.header, self._sorted_rows()
        write_csv(path, lambda: (dict(zip(header, row, strict=True)) for row in rows), header)
