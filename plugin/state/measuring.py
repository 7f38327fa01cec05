"""The count and the measurements of the objects in view, which follow every edit."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.masks import distinct
from sst_napari.tree.mixture import Mixture
from sst_napari.workflow.live_table import Measured, lay_out, measure_again, write_table
from sst_napari_plugin.state.classing import Classing
from sst_napari_plugin.state.jobs import Job, Jobs


class Measuring:
    """Counts the objects that `follow` was given and, while `wants_table`, measures them."""

    changed = Signal()

    def __init__(self, classing: Classing, jobs: Jobs) -> None:
        self.classing, self.annotating = classing, classing.annotating
        self.session = classing.session
        self.jobs, self.lane = jobs, jobs.lane()
        self.wants_table = False
        self.count: int | None = None
        self.measured: Measured | None = None

    def follow(self, read: Callable[[], Array] | None, mixture: Mixture | None = None) -> None:
        """Take the labels as they are now. `read` runs in a worker; `mixture` gives intervals."""
        source, earlier, is_measured = self.session.source, self.measured, self.wants_table
        if read is None or source is None:
            self.lane.cancel()
            self._take((None, None))
            return
        if earlier is not None and earlier.source is not source:
            self._take((None, earlier := None))
        study, work, marks = self.annotating.study, self.annotating.work, self.classing.editor
        lowest = 0 if study and source.item and study.settings.zero == "segment" else 1
        annotator, classes = work.record.annotator if work else "", self.classing.legend.names

        def run(job: Job) -> tuple[int, Measured | None]:
            labels = read()
            if not is_measured:
                return int(np.sum(distinct(labels) >= lowest)), None
            measured = measure_again(source, labels, lowest, earlier, annotator)
            lay_out(measured, marks.history.snapshot() if marks else None, classes, mixture)
            return len(measured.rows), measured

        self.lane.start(run, self._take)

    def mask_of(self, row: int) -> Array:
        """Return the pixels of the object in a row."""
        measured = self._need_table()
        return np.asarray(measured.labels == measured.columns["label"][row])

    def save(self, path: Path, order: Sequence[int] | None = None) -> None:
        """Write every column as CSV, with the rows in some order."""
        self.jobs.save(partial(write_table, self._need_table(), path, order), self.jobs.told.emit)

    def _need_table(self) -> Measured:
        if self.measured is None:
            raise InputError("There are no objects to measure; segment an image first.")
        return self.measured

    def _take(self, result: tuple[int | None, Measured | None]) -> None:
        self.count, self.measured = result
        self.changed.emit()
