"""A table of objects that is kept up to date while they are edited."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.samples import inverted
from sst_napari.io.summary import counted
from sst_napari.io.tables import write_csv
from sst_napari.metrics.intervals import Intervals
from sst_napari.metrics.measurements import Columns, classes_of, measure_objects, rows_of
from sst_napari.metrics.object_table import LEADING, place_of
from sst_napari.tree.mixture import Mixture
from sst_napari.workflow.source import Source

UNIT = re.compile(r"_(px|[pnumck]?m|inch|Å)([23]?)(?=(_low|_high)?$)")
IN_PIXELS = ("area", "volume", "slice", "row", "column")
"""The columns that are shown only where there is no pixel size. They are always saved."""
COUNTS = ("count", "count_low", "count_high")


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


def measure_again(
    source: Source, labels: Array, lowest: int, earlier: Measured | None, annotator: str
) -> Measured:
    """Measure again only the objects that have gained or lost a pixel."""
    if earlier is None or earlier.labels.shape != labels.shape or earlier.lowest != lowest:
        pixels = inverted(source.plane) if source.is_inverted else source.plane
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


def column_title(name: str) -> str:
    """Spell a column's name for people: area_um2 is "area (µm²)"."""
    if name.startswith(("mean_", "total_")):
        return name.replace("_", " ", 1).replace("channel_", "channel ")
    powers = str.maketrans("u23", "µ²³")
    return UNIT.sub(lambda unit: f" ({unit[0][1:].translate(powers)})", name).replace("_", " ")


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


def summary(measured: Measured) -> str:
    """Count the objects, with the interval of their number if it is known."""
    columns = measured.columns
    words = (
        f"{counted(len(measured.rows), 'object')}, {columns['touches_edge'].sum():,} at the edge"
    )
    if "count_low" in columns and measured.rows:
        words += f"; 90% interval {columns['count_low'][0]:,} to {columns['count_high'][0]:,}"
    return words


def write_table(measured: Measured, path: Path, order: Sequence[int] | None = None) -> str:
    """Write every column as CSV, with the rows in some order, and say so."""
    chosen = slice(None) if order is None else list(order)
    columns = {name: column[chosen] for name, column in measured.columns.items()}
    names = list(dict.fromkeys([*LEADING, *measured.leading, *columns]))
    write_csv(path, lambda: rows_of(columns, measured.leading), names)
    return f"Wrote {counted(len(measured.rows), 'object')} to {path}."


def lay_out(
    measured: Measured, marks: Array | None, names: tuple[str, ...], mixture: Mixture | None
) -> None:
    """Fill in the classes that `marks` give, a mixture's intervals, and the rows as shown."""
    columns, classes = measured.columns, {}
    if marks is not None and marks.shape == measured.labels.shape:
        classes = classes_of(measured.labels, marks * (marks <= len(names)), names)
    if mixture is not None and measured.lowest:
        columns |= Intervals.from_mixture(measured.labels, mixture).columns(columns)
    columns["class"] = np.array([classes.get(k, "") for k in columns["label"].tolist()], object)
    is_scaled = any(name.startswith("x_") for name in columns)
    unscaled = [name + end for name in IN_PIXELS for end in ("", "_low", "_high")]
    hidden = {*COUNTS, *(unscaled if is_scaled else ()), *(() if classes else ["class"])}
    first = ["label", "class", "area", "volume", "whole", "mean", "diameter", "touches"]
    places = {name: [*first, word].index(word) for name in columns for word in name.split("_")[:1]}
    measured.header.extend(sorted((x for x in columns if x not in hidden), key=places.__getitem__))
    worded = columns | {"touches_edge": np.where(columns["touches_edge"], "yes", "no")}
    shown = rows_of({name: worded[name] for name in measured.header})
    measured.rows.extend(tuple(row.values()) for row in shown)
