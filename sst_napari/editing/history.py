"""One undo history for every change to a label image, whoever made it."""

from threading import Lock
from typing import Any

import numpy as np

from sst_napari.arrays import Array, compiled
from sst_napari.tree.regions import as_rows


class History:
    """Finds changes by comparing `labels` with a copy, so a brush needs no hooks.

    A change is held as runs along rows: (row, start, stop, old label, new label). In a volume,
    rows are counted on through the planes.
    """

    def __init__(self, labels: Array) -> None:
        self.labels = labels
        self._committed = labels.copy()
        self._done: list[Array] = []
        self._undone: list[Array] = []
        self._lock = Lock()

    def snapshot(self) -> Array:
        """A copy of the labels after a whole step. Any thread may ask."""
        with self._lock:
            return self._committed.copy()

    def steps(self) -> list[Array]:
        """The steps that are in force, oldest first."""
        return list(self._done)

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def commit(self, rows: slice = slice(None)) -> Array | None:
        """Make what has changed in a span of the first axis one step, and return its runs."""
        old, new = as_rows(self._committed)[0], as_rows(self.labels)[0]
        start, stop, _ = rows.indices(len(self.labels))
        each = len(new) // len(self.labels)
        runs = _changed_runs(old, new, start * each, stop * each)
        if not len(runs):
            return None
        with self._lock:
            _fill(old, runs, 4)
        self._done.append(runs)
        self._undone.clear()
        return runs

    def undo(self) -> Array | None:
        return self._replay(self._done, self._undone, 3)

    def redo(self) -> Array | None:
        return self._replay(self._undone, self._done, 4)

    def before(self, steps: list[Array]) -> Array:
        """A copy of the labels with these steps taken back."""
        labels = self.snapshot()
        for runs in reversed(steps):
            _fill(as_rows(labels)[0], runs, 3)
        return labels

    def _replay(self, source: list[Array], destination: list[Array], column: int) -> Array | None:
        if not source:
            return None
        destination.append(source.pop())
        with self._lock:
            for image in (self.labels, self._committed):
                _fill(as_rows(image)[0], destination[-1], column)
        return destination[-1]


@compiled
def _changed_runs(old: Array, new: Array, top: int, bottom: int) -> Array:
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
def _fill(labels: Array, runs: Array, column: int) -> None:
    for run in runs:
        labels[run[0], run[1] : run[2]] = run[column]
