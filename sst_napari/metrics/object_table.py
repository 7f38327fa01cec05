"""The measurements of many images' objects as one table."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.calibration import Calibration
from sst_napari.io.images import LazyImage
from sst_napari.io.tables import write_csv
from sst_napari.metrics.intervals import Intervals
from sst_napari.metrics.measurements import Columns, measure_objects, rows_of

LEADING = ("file", "scene", "plane", "annotator", "label", "class")


class ObjectTable:
    """Collects a row for each object. All lengths are in the unit of the first image with one.

    Parameters
    ----------
    numbered_channels : also give a named channel's mean under its number, as `mean_channel_0`
    pixel_size : in micrometres, for images that declare none
    """

    def __init__(self, *, numbered_channels: bool = False, pixel_size: float | None = None) -> None:
        self._numbered, self._pixel_size, self._unit = numbered_channels, pixel_size, ""
        self._parts: list[tuple[dict[str, object], Columns]] = []
        self.planes = self.volumes = 0
        self.counts: dict[tuple[object, ...], dict[str, object]] = {}
        """A row for each plane or volume that came with intervals, even if it has no object."""
        self.in_pixels: dict[Path, None] = {}
        """The files that were measured without a pixel size."""

    def __len__(self) -> int:
        return sum(len(columns["label"]) for _, columns in self._parts)

    def add(
        self,
        image: LazyImage,
        index: Sequence[int],
        labels: Array,
        *,
        annotator: str = "",
        classes: Mapping[int, str] | None = None,
        lowest: int = 1,
        box: tuple[slice, ...] | None = None,
        intervals: Intervals | None = None,
    ) -> Columns:
        """Measure the labels of one of an image's `planes`, or of one of its `volumes`.

        Objects have the labels from `lowest` on. With `box`, the labels cover only that part, which
        must hold its objects whole. `intervals` are those of these objects. Returns the objects'
        columns.
        """
        stored, depth = image.as_stored(), image.depth_axis if labels.ndim == 3 else None
        whole = image.shape if depth is None else (image.stack_shape[depth], *image.shape)
        box = box or (slice(None),) * len(whole)
        region = box[-2], box[-1]
        if depth is None:
            pixels = stored.read(index, region)
        else:
            pixels = stored.read_volume(index, region, box[0])
        calibration = self._calibration(image)
        space = calibration.of("YX" if depth is None else "ZYX")
        unit = space.unit if all(space.units) else ""
        if not unit:
            self.in_pixels[image.path] = None
        columns = measure_objects(
            labels,
            pixels,
            spacing=space.spacing if unit else None,
            unit=unit,
            channels=image.channel_names,
            lowest=lowest,
            origin=[span.start or 0 for span in box],
            whole_shape=whole,
        )
        named = [(classes or {}).get(label, "") for label in columns["label"].tolist()]
        columns["class"] = np.array(named, object)
        if self._numbered:
            means = [column for name, column in columns.items() if name.startswith("mean_")]
            columns |= {f"mean_channel_{number}": mean for number, mean in enumerate(means)}
        leading = place_of(image, index, is_volume=depth is not None, calibration=calibration)
        leading["annotator"] = annotator
        if depth is None:
            self.planes += 1
        else:
            self.volumes += 1
        if intervals is not None:
            columns |= intervals.columns(columns)
            self.counts[image.path, *leading.values()] = leading | intervals.counts()
        self._parts.append((leading, columns))
        return columns

    def rows(self) -> Iterator[dict[str, object]]:
        """Yield a row for each object, in the order in which they were added."""
        for leading, columns in self._parts:
            yield from rows_of(columns, leading)

    def write(self, path: Path, first: Sequence[str] = LEADING) -> None:
        """Write a CSV file, with some columns first."""
        places = [name for leading, _ in self._parts for name in leading]
        measured = dict.fromkeys(name for _, columns in self._parts for name in columns)
        last = {"mean": 1, "total": 2, "touches": 3}
        names = places + sorted(measured, key=lambda name: last.get(name.partition("_")[0], 0))
        write_csv(path, self.rows, list(dict.fromkeys([*first, *names])))

    def write_counts(self, path: Path) -> None:
        """Write `counts` as a CSV file."""
        names = dict.fromkeys(name for row in self.counts.values() for name in row)
        write_csv(path, self.counts.values, list(names))

    def _calibration(self, image: LazyImage) -> Calibration:
        own = image.calibration
        if not own.unit and self._pixel_size:
            steps = {axis: own.step(axis) for axis in own.axes}
            given = dict.fromkeys("YX", (self._pixel_size, "µm"))
            own = Calibration.declared(own.axes, steps | given)
        self._unit = self._unit or own.unit
        return own.in_unit(self._unit) if own.unit else own


def place_of(
    image: LazyImage,
    index: Sequence[int],
    *,
    is_volume: bool,
    calibration: Calibration | None = None,
) -> dict[str, object]:
    """Give the cells that say where a plane or a volume is.

    Time and depth are given apart too, since a spreadsheet takes a `plane` like 1-2 for a date.
    """
    cells: dict[str, object] = {"file": image.path.name, "scene": image.scene}
    cells["plane"] = "-".join(map(str, index))
    if image.scene_name:
        cells["scene_name"] = image.scene_name
    depth = image.depth_axis if is_volume else None
    axes = [axis for at, axis in enumerate(image.axes[:-2]) if at != depth]
    for axis, at in zip(axes, index, strict=True):
        step, unit = (calibration or image.calibration).step(axis)
        if axis in "TZ":
            cells[f"{axis.lower()}_index"] = at
        if unit:
            cells[f"{axis.lower()}_{unit.replace('µ', 'u')}"] = at * step
    return cells
