"""The count and the measurements of the objects in view, which follow every edit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.masks import distinct
from sst_napari.io.summary import counted
from sst_napari.io.tables import write_csv
from sst_napari.metrics.measurements import Columns, classes_of, measure_objects, rows_of
from sst_napari.metrics.object_table import LEADING, place_of
from sst_napari_plugin.state.classing import Classing
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.session import Source

IN_PIXELS = ("area", "volume", "slice", "row", "column")
"""The columns that are shown only where there is no pixel size. They are always saved."""


@dataclass(frozen=True)
class Measured:
    """One state of the labels, with their table."""

    source: Source
    pixels: Array
    labels: Array
    columns: Columns
    lowest: int
    """The lowest label that is an object."""
    leading: dict[str, object]
    header: list[str] = field(default_factory=list)
    rows: list[tuple[Any, ...]] = field(default_factory=list)


class Measuring:
    """Counts the objects that `follow` was given and, while `wants_table`, measures them."""

    changed = Signal()

    def __init__(self, classing: Classing, jobs: Jobs) -> None:
        self.classing, self.annotating, self.session = (
            classing,
            classing.annotating,
            classing.session,
        )
        self.jobs, self.lane = jobs, jobs.lane()
        self.wants_table = False
        self.count: int | None = None
        self.measured: Measured | None = None

    def follow(self, read: Callable[[], Array] | None) -> None:
        """Take the labels as they are now. `read` is called off the GUI thread."""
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
            measured = _measure(source, labels, lowest, earlier, annotator)
            named = {}
            if marks is not None and marks.labels.shape == labels.shape:
                class_map = marks.history.snapshot()
                named = classes_of(labels, class_map * (class_map <= len(classes)), classes)
            _lay_out(measured, named)
            return len(measured.rows), measured

        self.lane.start(run, self._take)

    def mask_of(self, row: int) -> Array:
        """Return the pixels of the object in a row."""
        measured = self._need_table()
        return np.asarray(measured.labels == measured.columns["label"][row])

    def save(self, path: Path, order: Sequence[int] | None = None) -> None:
        """Write every column as CSV, with the rows in some order."""
        measured = self._need_table()
        chosen = slice(None) if order is None else list(order)
        columns = {name: column[chosen] for name, column in measured.columns.items()}
        names = list(dict.fromkeys([*LEADING, *measured.leading, *columns]))
        self.jobs.save(
            lambda: write_csv(path, lambda: rows_of(columns, measured.leading), names),
            lambda _: self.jobs.told.emit(
                f"Wrote {counted(len(measured.rows), 'object')} to {path}."
            ),
        )

    def _need_table(self) -> Measured:
        if self.measured is None:
            raise InputError("There are no objects to measure; segment an image first.")
        return self.measured

    def _take(self, result: tuple[int | None, Measured | None]) -> None:
        self.count, self.measured = result
        self.changed.emit()


def _measure(
    source: Source, labels: Array, lowest: int, earlier: Measured | None, annotator: str
) -> Measured:
    """Measure again only the objects that have gained or lost a pixel."""
    if earlier is None or earlier.labels.shape != labels.shape or earlier.lowest != lowest:
        pixels = source.plane
        leading: dict[str, object] = {"file": source.name}
        if item := source.item:
            image = item.open()
            leading = place_of(image, item.plane, is_volume=item.is_volume)
            if image.stored.colour_space == "inverted":
                stored = image.as_stored()
                pixels = (stored.read_volume if item.is_volume else stored.read)(item.plane)
        columns = _columns(source, pixels, labels, lowest)
        return Measured(source, pixels, labels, columns, lowest, leading | {"annotator": annotator})
    differs = labels != earlier.labels
    touched = np.union1d(labels[differs], earlier.labels[differs])
    part = np.where(np.isin(labels, touched), labels, -1)
    fresh = _columns(source, earlier.pixels, part, lowest)
    kept = ~np.isin(earlier.columns["label"], touched)
    order = np.argsort(np.r_[earlier.columns["label"][kept], fresh["label"]])
    columns = {name: np.r_[earlier.columns[name][kept], new][order] for name, new in fresh.items()}
    return Measured(source, earlier.pixels, labels, columns, lowest, earlier.leading)


def _columns(source: Source, pixels: Array, labels: Array, lowest: int) -> Columns:
    spacing, unit = source.pixel_size
    return measure_objects(
        labels,
        pixels,
        spacing=spacing if unit else None,
        unit=unit,
        channels=source.channel_names if len(source.channel_names) == pixels.shape[-1] else (),
        lowest=lowest,
    )


def _lay_out(measured: Measured, classes: dict[int, str]) -> None:
    """Fill in the classes, and the rows as they are shown: size and intensities before the rest."""
    columns = measured.columns
    columns["class"] = np.array([classes.get(k, "") for k in columns["label"].tolist()], object)
    is_scaled = any(name.startswith("x_") for name in columns)
    hidden = {*(IN_PIXELS if is_scaled else ()), *(() if classes else ["class"])}
    first = ["label", "class", "area", "volume", "mean", "diameter", "touches"]
    places = {name: [*first, word].index(word) for name in columns for word in name.split("_")[:1]}
    measured.header.extend(sorted((x for x in columns if x not in hidden), key=places.__getitem__))
    worded = columns | {"touches_edge": np.where(columns["touches_edge"], "yes", "no")}
    shown = rows_of({name: worded[name] for name in measured.header})
    measured.rows.extend(tuple(row.values()) for row in shown)
