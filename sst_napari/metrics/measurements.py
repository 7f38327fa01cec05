"""The size, position, shape and intensity of labelled objects, in any number of dimensions."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import SphericalVoronoi
from skimage import measure, morphology

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.numbering import renumber_from_background, whole_numbers

Columns = dict[str, Array]
"""A table, as columns with one entry per object."""

Box = tuple[slice, ...]

PIXEL_AXES = ("slice", "row", "column")
PHYSICAL_AXES = "zyx"


def measure_objects(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    spacing: Sequence[float] | None = None,
    unit: str = "",
    channels: Sequence[str] = (),
    lowest: int = 1,
    origin: Sequence[int] | None = None,
    whole_shape: Sequence[int] | None = None,
) -> Columns:
    """Measure every object of a label image, as scikit-image's `regionprops` does.

    Parameters
    ----------
    labels : array of int
        Whole numbers, of shape (H, W), (Z, H, W) or more. Each label above 0 is one object.
    image : array, optional
        The raw intensities: the labels' shape, and then channels if there are several. Pixels
        that are not finite are left out of the intensities.
    spacing : sequence of float, optional
        The size of a pixel along each axis.
    unit : str, optional
        The spacing's. Without one, lengths are in pixels.
    channels : sequence of str, optional
        The channels' names. By default they are `channel_0`, `channel_1` and so on.
    lowest : int, optional
        The lowest label that is an object: 0 where there is no background.
    origin, whole_shape : sequence of int, optional
        If the labels cover only a box of their image: where it starts, and the image's shape.

    Returns
    -------
    dict of arrays
        Columns with one entry per object, in the order of `label`. `area` (or `volume`), `row`
        and `column` are in pixels; a column in another unit ends in it, as `area_um2` does. The
        manual's page on measuring defines each.

    Raises
    ------
    InputError
        If the image, the spacing or the channels' names do not fit the labels.

    Examples
    --------
    >>> measure_objects([[0, 7, 7], [0, 7, 7]], spacing=(0.5, 0.5), unit="µm")["area_um2"]
    array([1.])
    """
    array = whole_numbers(labels, "labels")
    steps = np.ones(array.ndim) if spacing is None else np.array(spacing, float)
    if array.ndim < 2 or steps.shape != (array.ndim,) or not np.all(steps > 0):
        raise InputError(
            f"Labels of shape {array.shape} cannot be measured with spacing {spacing}; pass a "
            "plane or a volume, and a positive size for each axis."
        )
    values, ranks = renumber_from_background(
        np.maximum(array, 0) if lowest == 1 else np.maximum(array.astype(np.int64) + 1 - lowest, 0)
    )
    boxes, start = ndimage.find_objects(ranks), np.array(origin or [0] * array.ndim)
    starts, stops = (
        np.array([[getattr(s, end) for s in box] for box in boxes], int).reshape(-1, array.ndim)
        + start
        for end in ("start", "stop")
    )

    def objects() -> Iterator[tuple[Box, Array]]:
        return ((box, ranks[box] == rank) for rank, box in enumerate(boxes, 1))

    suffix = unit.replace("µ", "u").replace("μ", "u") or "px"
    columns: Columns = {"label": values[1:].astype(np.int64) + (lowest - 1)}
    is_scaled = bool(unit) or bool(np.any(steps != 1))
    columns |= _geometry(objects(), starts, steps, suffix, is_scaled=is_scaled)
    if image is not None:
        pixels = _with_channels(np.asarray(image), array.shape)
        columns |= _intensities(objects(), len(boxes), pixels, channels)
    columns["touches_edge"] = np.any((starts == 0) | (stops == (whole_shape or array.shape)), 1)
    return columns


def classes_of(labels: Array, class_map: Array, classes: Sequence[str]) -> dict[int, str]:
    """Find each label's commonest class, if a class map marks any of its pixels."""
    marked = (class_map > 0) & (labels >= 0)
    pairs = labels[marked].astype(np.int64) * (len(classes) + 1) + class_map[marked]
    pairs, counts = np.unique(pairs, return_counts=True)
    owners, numbers = np.divmod(pairs[np.argsort(counts, kind="stable")], len(classes) + 1)
    return {int(owner): classes[number - 1] for owner, number in zip(owners, numbers, strict=True)}


def rows_of(
    columns: Columns, leading: Mapping[str, object] | None = None
) -> Iterator[dict[str, object]]:
    """Turn columns into rows, each after the `leading` cells. An undefined value is None."""
    for cells in zip(*(column.tolist() for column in columns.values()), strict=True):
        defined = (None if isinstance(x, float) and math.isnan(x) else x for x in cells)
        yield {**(leading or {}), **dict(zip(columns, defined, strict=True))}


def _geometry(
    objects: Iterable[tuple[Box, Array]], starts: Array, steps: Array, unit: str, *, is_scaled: bool
) -> Columns:
    count, ndim = starts.shape
    size = "area" if ndim == 2 else "volume"
    counts, centres = np.zeros(count, np.int64), starts.astype(float)
    spreads, borders, hulls = np.zeros((count, ndim, ndim)), np.zeros(count), np.zeros(count)
    for index, (_, mask) in enumerate(objects):
        pixels = np.array(np.nonzero(mask), float)
        counts[index], middle = pixels.shape[1], pixels.mean(axis=1)
        pixels -= middle[:, None]
        centres[index] += middle
        spreads[index] = pixels @ pixels.T / counts[index]
        if ndim == 2:
            borders[index] = _perimeter(mask, steps)
            hulls[index] = morphology.convex_hull_image(mask).sum()
        elif ndim == 3:
            borders[index] = _surface(mask, steps)
    spreads *= np.outer(steps, steps)
    sizes = counts * steps.prod()
    columns = {size: counts} | dict(zip(_axis_names(PIXEL_AXES, ndim), centres.T, strict=True))
    if is_scaled:
        columns[f"{size}_{unit}{ndim}"] = sizes
        places = zip(_axis_names(PHYSICAL_AXES, ndim), (centres * steps).T, strict=True)
        columns |= {f"{axis}_{unit}": place for axis, place in reversed(list(places))}
    # The axes of the solid ellipsoid that has the object's second moments.
    lengths = 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(spreads).clip(0))
    columns[f"diameter_{unit}"] = 2 * (sizes / _unit_ball(ndim)) ** (1 / ndim)
    columns[f"major_axis_{unit}"], columns[f"minor_axis_{unit}"] = lengths[:, -1], lengths[:, 0]
    with np.errstate(invalid="ignore", divide="ignore"):
        if ndim == 2:
            columns[f"perimeter_{unit}"] = borders
            columns["circularity"] = np.minimum(4 * np.pi * sizes / borders**2, 1)
            columns["eccentricity"] = np.nan_to_num(1 - (lengths[:, 0] / lengths[:, 1]) ** 2) ** 0.5
            columns["solidity"] = counts / hulls
        if ndim == 3:
            columns[f"surface_{unit}2"] = borders
            columns["sphericity"] = np.minimum((36 * np.pi * sizes**2) ** (1 / 3) / borders, 1)
    return columns


def _axis_names(names: Sequence[str], ndim: int) -> list[str]:
    return [f"axis_{axis}" for axis in range(ndim - len(names))] + list(names[-ndim:])


def _unit_ball(ndim: int) -> float:
    return (1.0, 2.0)[ndim] if ndim < 2 else _unit_ball(ndim - 2) * 2 * np.pi / ndim


def _perimeter(mask: Array, steps: Array) -> float:
    if abs(steps[0] - steps[1]) < steps[0] / 1000:
        return float(measure.perimeter(mask) * steps.mean())
    # That needs square pixels. A level just under 1 runs through the same outer pixels.
    contours = measure.find_contours(np.pad(mask, 1), 1 - 1e-9, fully_connected="high")
    return float(sum(np.hypot(*(np.diff(line, axis=0) * steps).T).sum() for line in contours))


def _surface(mask: Array, steps: Array) -> float:
    """Measure a surface by Crofton's formula, since a mesh of voxels would overstate it."""
    padded = np.pad(mask, 1)
    return sum(
        weight * np.count_nonzero(padded != np.roll(padded, offset, (0, 1, 2)))
        for offset, weight in _crofton_weights(tuple(steps))
    )


@lru_cache(maxsize=8)
def _crofton_weights(steps: tuple[float, ...]) -> list[tuple[tuple[int, ...], float]]:
    """List the 13 directions between neighbouring voxels, each with the area of a crossing."""
    offsets = [offset for offset in product((-1, 0, 1), repeat=3) if offset > (0, 0, 0)]
    vectors = np.multiply(offsets, steps)
    lengths = np.linalg.norm(vectors, axis=1)
    directions = vectors / lengths[:, None]
    shares = SphericalVoronoi(np.r_[directions, -directions]).calculate_areas()[:13] / (2 * np.pi)
    return list(zip(offsets, (2 * shares * np.prod(steps) / lengths).tolist(), strict=True))


def _with_channels(image: Array, shape: tuple[int, ...]) -> Array:
    if shape not in (image.shape, image.shape[:-1]):
        raise InputError(
            f"The labels have shape {shape} and the image {image.shape}; pass an image of the "
            "labels' shape, with its channels last."
        )
    return image[..., None] if image.shape == shape else image


def _intensities(
    objects: Iterable[tuple[Box, Array]], rows: int, image: Array, channels: Sequence[str]
) -> Columns:
    count = image.shape[-1]
    names = [
        f"channel_{name}" if str(name).isdecimal() else name for name in channels or range(count)
    ]
    if len(set(names)) != count:
        raise InputError(f"The image has {count} channels; pass a distinct name for each.")
    is_whole = image.dtype.kind in "bui" and image.dtype.itemsize < 8
    totals = np.zeros((rows, count), np.int64 if is_whole else np.float64)
    known = np.zeros((rows, count))
    for index, (box, mask) in enumerate(objects):
        values = image[box][mask]
        finite = np.isfinite(values)
        totals[index], known[index] = values.sum(0, totals.dtype, where=finite), finite.sum(axis=0)
    with np.errstate(invalid="ignore"):
        means = totals / known
    if not known.all():
        totals = np.where(known > 0, totals, np.nan)
    return {
        f"{kind}_{name}": column
        for kind, table in (("mean", means), ("total", totals))
        for name, column in zip(names, table.T, strict=True)
    }
