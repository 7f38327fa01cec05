"""The size, position, shape and intensity of labelled objects, in any number of dimensions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from skimage import measure

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.numbering import renumber_from_background, whole_numbers

Columns = dict[str, Array]
"""A table, as columns with one entry per object."""

PIXEL_AXES = ("slice", "row", "column")
PHYSICAL_AXES = "zyx"


def measure_objects(
    labels: ArrayLike,
    image: ArrayLike | None = None,
    *,
    spacing: Sequence[float] | None = None,
    unit: str = "",
    channels: Sequence[str] = (),
) -> Columns:
    """Measure every object of a label image, with scikit-image's `regionprops`.

    Parameters
    ----------
    labels
        Whole numbers, of shape (H, W), (Z, H, W) or more. Each label above 0 is one object.
    image
        The raw intensities: the labels' shape, and then channels if there are several. Pixels
        that are not finite are left out of the intensities.
    spacing, unit
        The size of a pixel along each axis, and its unit. Without a unit, lengths are in pixels.
    channels
        The channels' names. By default they are `channel_0`, `channel_1` and so on.

    Returns
    -------
    Columns with one entry per object, in the order of `label`. `area` (or `volume`), `row` and
    `column` are in pixels; a column in another unit ends in it, as `area_um2` does. The manual's
    page on measuring defines each.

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
    values, ranks = renumber_from_background(np.maximum(array, 0))
    regions = measure.regionprops(ranks)
    suffix = unit.replace("µ", "u").replace("μ", "u") or "px"
    columns = {"label": values[1:].astype(np.int64)}
    columns |= _geometry(regions, steps, suffix, scaled=bool(unit) or bool(np.any(steps != 1)))
    if image is not None:
        columns |= _intensities(regions, _with_channels(np.asarray(image), array.shape), channels)
    columns["touches_edge"] = np.array([_touches_edge(r.slice, array.shape) for r in regions], bool)
    return columns


def classes_of(labels: Array, class_map: Array, classes: Sequence[str]) -> dict[int, str]:
    """Each label's commonest class, if a class map marks any of its pixels."""
    marked = (class_map > 0) & (labels >= 0)
    pairs = labels[marked].astype(np.int64) * (len(classes) + 1) + class_map[marked]
    pairs, counts = np.unique(pairs, return_counts=True)
    owners, numbers = np.divmod(pairs[np.argsort(counts, kind="stable")], len(classes) + 1)
    return {int(owner): classes[number - 1] for owner, number in zip(owners, numbers, strict=True)}


def rows_of(columns: Columns, leading: Mapping[str, object] = {}) -> Iterator[dict[str, object]]:
    """The table by rows, each after the `leading` cells. A value that is undefined is None."""
    for cells in zip(*(column.tolist() for column in columns.values()), strict=True):
        defined = (cell if cell == cell else None for cell in cells)
        yield {**leading, **dict(zip(columns, defined, strict=True))}


def _geometry(regions: list[Any], steps: Array, unit: str, *, scaled: bool) -> Columns:
    ndim = len(steps)
    size = "area" if ndim == 2 else "volume"
    counts = np.zeros(len(regions), np.int64)
    centres, spreads = np.zeros((len(regions), ndim)), np.zeros((len(regions), ndim, ndim))
    for index, region in enumerate(regions):
        pixels = np.array(np.nonzero(region.image), float)
        counts[index], middle = pixels.shape[1], pixels.mean(axis=1)
        pixels -= middle[:, None]
        centres[index] = middle + region.bbox[:ndim]
        spreads[index] = pixels @ pixels.T / counts[index]
    spreads *= np.outer(steps, steps)
    sizes = counts * steps.prod()
    columns = {size: counts} | dict(zip(_axis_names(PIXEL_AXES, ndim), centres.T, strict=True))
    if scaled:
        columns[f"{size}_{unit}{ndim}"] = sizes
        places = zip(_axis_names(PHYSICAL_AXES, ndim), (centres * steps).T, strict=True)
        columns |= {f"{axis}_{unit}": place for axis, place in reversed(list(places))}
    # The axes of the solid ellipsoid that has the object's second moments.
    lengths = 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(spreads).clip(0))
    columns[f"diameter_{unit}"] = 2 * (sizes / _unit_ball(ndim)) ** (1 / ndim)
    columns[f"major_axis_{unit}"], columns[f"minor_axis_{unit}"] = lengths[:, -1], lengths[:, 0]
    with np.errstate(invalid="ignore", divide="ignore"):
        if ndim == 2:
            borders = np.array([_perimeter(region, steps) for region in regions], float)
            columns[f"perimeter_{unit}"] = borders
            columns["circularity"] = np.minimum(4 * np.pi * sizes / borders**2, 1)
            columns["eccentricity"] = np.nan_to_num(1 - (lengths[:, 0] / lengths[:, 1]) ** 2) ** 0.5
            columns["solidity"] = np.array([region.solidity for region in regions], float)
        if ndim == 3:
            borders = np.array([_surface(region, steps) for region in regions], float)
            columns[f"surface_{unit}2"] = borders
            columns["sphericity"] = np.minimum((36 * np.pi * sizes**2) ** (1 / 3) / borders, 1)
    return columns


def _axis_names(names: Sequence[str], ndim: int) -> list[str]:
    return [f"axis_{axis}" for axis in range(ndim - len(names))] + list(names[-ndim:])


def _unit_ball(ndim: int) -> float:
    return (1.0, 2.0)[ndim] if ndim < 2 else _unit_ball(ndim - 2) * 2 * np.pi / ndim


def _perimeter(region: Any, steps: Array) -> float:
    if np.isclose(*steps, rtol=1e-3):
        return float(region.perimeter * steps.mean())
    # regionprops needs square pixels. A level just under 1 runs through the same outer pixels.
    contours = measure.find_contours(np.pad(region.image, 1), 1 - 1e-9, fully_connected="high")
    return float(sum(np.hypot(*(np.diff(line, axis=0) * steps).T).sum() for line in contours))


def _surface(region: Any, steps: Array) -> float:
    corners, faces, *_ = measure.marching_cubes(np.pad(region.image, 1), 0.5, spacing=tuple(steps))
    return float(measure.mesh_surface_area(corners, faces))


def _with_channels(image: Array, shape: tuple[int, ...]) -> Array:
    if shape not in (image.shape, image.shape[:-1]):
        raise InputError(
            f"The labels have shape {shape} and the image {image.shape}; pass an image of the "
            "labels' shape, with its channels last."
        )
    return image[..., None] if image.shape == shape else image


def _intensities(regions: list[Any], image: Array, channels: Sequence[str]) -> Columns:
    count = image.shape[-1]
    names = [
        f"channel_{name}" if str(name).isdecimal() else name for name in channels or range(count)
    ]
    if len(set(names)) != count:
        raise InputError(f"The image has {count} channels; pass a distinct name for each.")
    is_whole = image.dtype.kind in "bui" and image.dtype.itemsize < 8
    totals = np.zeros((len(regions), count), np.int64 if is_whole else np.float64)
    known = np.zeros((len(regions), count))
    for index, region in enumerate(regions):
        values = image[region.slice][region.image]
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


def _touches_edge(box: tuple[slice, ...], shape: tuple[int, ...]) -> bool:
    return any(s.start == 0 or s.stop == length for s, length in zip(box, shape, strict=True))
