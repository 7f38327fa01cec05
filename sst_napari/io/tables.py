"""CSV that spreadsheets open safely."""

import csv
import io
from collections.abc import Mapping, Sequence

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_csv(rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> str:
    """All the rows' columns. Text that a spreadsheet would run as a formula gets a leading '."""
    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    buffer = io.StringIO()
    lines: list[Sequence[object]] = [
        names,
        *([row.get(name, "") for name in names] for row in rows),
    ]
    csv.writer(buffer, lineterminator="\n").writerows(map(_cell, line) for line in lines)
    return buffer.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"
    return f"{value:.8g}" if isinstance(value, float) else value
