"""One undo history for every change to a label image, whoever made it."""

from collections.abc import Iterable
from threading import Lock

from sst_napari.arrays import Array
from sst_napari.editing.runs import NEW, OLD, changed_runs, write_runs
from sst_napari.tree.regions import as_rows


class History:
    """Finds changes by comparing `labels` with a copy, so a brush needs no hooks.

    A step is held as its `changed_runs`. In a volume, rows are counted on through the planes.
    """

    def __init__(self, labels: Array) -> None:
        self.labels = labels
        self._committed = labels.copy()
        self._done: list[Array] = []
        self._undone: list[Array] = []
        self._lock = Lock()

    def snapshot(self) -> Array:
        """Copy the labels as they are after a whole step. Any thread may ask."""
        with self._lock:
            return self._committed.copy()

    def steps(self) -> list[Array]:
        """List the steps that are in force, oldest first."""
        return list(self._done)

    def in_force[Note](self, notes: Iterable[tuple[Array, Note]]) -> list[Note]:
        """Keep those notes, each paired with one of `steps`, whose steps have not been undone."""
        done = set(map(id, self.steps()))
        return [note for step, note in notes if id(step) in done]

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
        runs = changed_runs(old, new, start * each, stop * each)
        if not len(runs):
            return None
        with self._lock:
            write_runs(old, runs, NEW)
        self._done.append(runs)
        self._undone.clear()
        return runs

    def undo(self) -> Array | None:
        return self._replay(self._done, self._undone, OLD)

    def redo(self) -> Array | None:
        return self._replay(self._undone, self._done, NEW)

    def before(self, steps: list[Array]) -> Array:
        """Copy the labels with these steps taken back."""
        labels = self.snapshot()
        for runs in reversed(steps):
            write_runs(as_rows(labels)[0], runs, OLD)
        return labels

    def _replay(self, source: list[Array], destination: list[Array], column: int) -> Array | None:
        if not source:
            return None
        destination.append(source.pop())
        with self._lock:
            for image in (self.labels, self._committed):
                write_runs(as_rows(image)[0], destination[-1], column)
        return destination[-1]
