"""Changes to labels, as runs along rows: (row, start, stop, old label, new label)."""

from typing import Any

import numpy as np

from sst_napari.arrays import Array, compiled

OLD, NEW = 3, 4
"""The columns of a run's labels."""


@compiled
def changed_runs(old: Array, new: Array, top: int, bottom: int) -> Array:
    """List the runs in which two tables of rows differ, from row `top` to before `bottom`."""
    runs: list[Any] = [0]
    width = old.shape[1]
    for row in range(top, bottom):
        different = False
        for column in range(width):  # Without a branch, this loop is vectorised.
            different |= old[row, column] != new[row, column]
        start = 0
        for stop in range(1, width + 1 if different else 0):
            before, after = old[row, start], new[row, start]
            if stop == width or old[row, stop] != before or new[row, stop] != after:
                if before != after:
                    runs.extend((row, start, stop, np.int64(before), np.int64(after)))
                start = stop
    return np.array(runs[1:], np.int64).reshape(-1, 5)


@compiled
def write_runs(labels: Array, runs: Array, column: int) -> None:
    """Write the labels in one column of some runs into a table of rows."""
    for run in runs:
        labels[run[0], run[1] : run[2]] = run[column]
