"""CSV that spreadsheets open safely."""

import codecs
import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from sst_napari.files import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
Row = Mapping[str, object]


def to_csv(rows: Sequence[Row], columns: Sequence[str] = ()) -> str:
    """Write rows as CSV. Text that a spreadsheet would run as a formula gets a leading '."""
    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    _write(buffer := io.StringIO(), rows, names)
    return buffer.getvalue()


def encode_csv(text: str) -> bytes:
    """Encode CSV for a file, as `write_csv` does."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def write_csv(path: Path, rows: Callable[[], Iterable[Row]], columns: Sequence[str]) -> None:
    """Write as `to_csv` does, row by row. Text beyond ASCII is marked as UTF-8, for Excel."""
    cells = (cell for row in rows() for cell in row.values() if isinstance(cell, str))
    with replacing(path) as file:
        if not (all(map(str.isascii, columns)) and all(map(str.isascii, cells))):
            file.write(codecs.BOM_UTF8)
        text = io.TextIOWrapper(file, "utf-8", newline="")
        _write(text, rows(), columns)
        text.detach()


def _write(file: TextIO, rows: Iterable[Row], names: Sequence[str]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name, "")) for name in names] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"
    return f"{value:.8g}" if isinstance(value, float) else value
