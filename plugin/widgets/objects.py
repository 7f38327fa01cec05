"""A live count and table of the objects that are edited, or of the current sample's."""

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.summary import counted
from sst_napari.metrics.measurements import measure_objects, rows_of
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.state.jobs import Job
from sst_napari_plugin.timing import debounced
from sst_napari_plugin.widgets.panel import Panel
from sst_napari_plugin.widgets.parts import Fold
from sst_napari_plugin.widgets.table import Table


class Objects(Panel):
    """Counts all the time, and measures only while its table is open."""

    def __init__(self, bridge: Bridge, *, edited: bool) -> None:
        super().__init__(bridge)
        self.column.setContentsMargins(0, 0, 0, 0)
        self._is_edited, self._lane = edited, self.workspace.jobs.lane()
        self.table = Table(self.safely, self._show_object, lines=8)
        self.save = self.button("Save as CSV…", "Write this table.", self.table.ask_to_save)
        self.fold = Fold("Objects", self.table, self.save)
        self.fold.toggled.connect(self.outdate)
        self.add(self.fold)
        self.refresh = debounced(self._measure, 200)  # type: ignore[method-assign]
        editing = self.workspace.editing
        self.watch(
            *[editing.opened, editing.labels_changed] if edited else [self.session.sample_changed]
        )

    def _labels(self) -> Array | None:
        if self._is_edited:
            return editor.labels if (editor := self.workspace.editing.editor) else None
        return self.session.labels() if self.session.tree else None

    def _measure(self) -> None:
        source, editor, is_open = (
            self.session.source,
            self.workspace.editing.editor,
            self.fold.is_open,
        )
        if not self.is_shown or not (editor if self._is_edited else self.session.tree):
            self._lane.cancel()
            return

        def work(job: Job) -> tuple[int, list[dict[str, object]]]:
            labels = (
                editor.history.snapshot() if editor and self._is_edited else self.session.labels()
            )
            if not is_open:
                starts = labels.ravel()[np.r_[True, np.diff(labels.ravel()) != 0]]
                return np.count_nonzero(np.unique(starts)), []
            if source is None:
                columns = measure_objects(labels)
            else:
                spacing, unit = source.pixel_size
                columns = measure_objects(
                    labels, source.plane, spacing=spacing, unit=unit, channels=source.channel_names
                )
            return len(columns["label"]), list(rows_of(columns))

        def done(measured: tuple[int, list[dict[str, object]]]) -> None:
            count, rows = measured
            if self.is_shown:
                self.fold.set_title(counted(count, "object"))
                self.table.fill([*rows[0]] if rows else [], [[*row.values()] for row in rows])

        self._lane.start(work, done)

    def _show_object(self, row: int) -> None:
        if (labels := self._labels()) is not None:
            self.bridge.canvas.point_out(labels == self.table.cells.rows[row][0])
