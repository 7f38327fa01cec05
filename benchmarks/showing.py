"""Results as Markdown tables, ready for docs/benchmarks.md."""

import sys
from collections.abc import Sequence
from typing import Any

STALL = ": longest stall"
"""Ends the name of a job's second figure."""


def show(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], decimals: int = 4
) -> None:
    def cell(value: object) -> str:
        return f"{value:.{decimals}f}" if isinstance(value, float) else str(value)

    print(f"\n{title}\n")
    for line in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(cell, line)) + " |", flush=True)


def megabytes(usage: Any) -> float:
    """Read a process's peak memory, which macOS counts in bytes and Linux in kilobytes."""
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
