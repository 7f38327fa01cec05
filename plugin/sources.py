"""A plane or a volume of napari's layers. Only its own level and region are loaded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import MAX_PIXELS, InputError, check_voxels
from sst_napari.io.cuts import Cut
from sst_napari.io.planes import MAX_GUESSED_CHANNELS
from sst_napari.io.samples import inverted
from sst_napari_plugin.file_layers import origin_of

LEVEL_PIXELS = 4096 * 4096
"""Of a multiscale image, the finest level is taken that has no more than this in the region."""


def levels_of(layer: Any) -> list[Any]:
    """Return a layer's arrays, finest first."""
    return list(layer.data) if layer.multiscale else [layer.data]


def shape_of(layer: Any) -> tuple[int, ...]:
    """Return the shape of a layer's finest level, without an RGB axis."""
    return tuple(levels_of(layer)[0].shape[: layer.ndim])


def depth_axis_of(layer: Any, channel_axis: int | None) -> int | None:
    """Find the axis that a volume would run along: the one named Z, or else the last unnamed."""
    free = [k for k in range(layer.ndim - 2) if k != channel_axis and shape_of(layer)[k] > 1]
    names = {axis: layer.axis_labels[axis].lower() for axis in free}
    named = [axis for axis in free if names[axis] == "z"]
    others = [axis for axis in free if names[axis] not in ("t", "time")]
    others = [axis for axis in others if not (1 * layer.units[axis]).check("[time]")]
    return max(named or others, default=None)


def plane_axes_of(layer: Any, dims: Any, channel_axis: int | None) -> list[int]:
    """Find the layer's two axes that are on screen, or its last two if the view is across it."""
    shown = sorted(axis - dims.ndim + layer.ndim for axis in dims.displayed[-2:])
    is_plane = shown[0] >= 0 and channel_axis not in shown
    return shown if is_plane else [layer.ndim - 2, layer.ndim - 1]


def cut_of(
    layer: Any,
    viewer: Any,
    axes: Sequence[int],
    channel_axis: int | None = None,
    level: int | None = None,
    *,
    visible_only: bool = False,
) -> Cut:
    """Find the part of a layer that spans `axes` and lies at the viewer's sliders."""
    shapes = np.array([one.shape[: layer.ndim] for one in levels_of(layer)])
    is_foreign = origin_of(layer) is None
    if is_foreign and layer.ndim > 2 and shapes[0, -1] <= MAX_GUESSED_CHANNELS < shapes[0, -3]:
        raise InputError(
            f"'{layer.name}' has its channels last, where napari takes them for columns; open it "
            "with the Open button, or with channel_axis=-1."
        )
    if channel_axis is not None and (layer.rgb or channel_axis >= layer.ndim - 2):
        raise InputError(
            f"'{layer.name}' has no axis {channel_axis} for channels; set that to none."
        )
    shares = np.tile([0.0, 1.0], (layer.ndim, 1))
    if visible_only:
        shown = plane_axes_of(layer, viewer.dims, channel_axis)
        corners = layer.corner_pixels.T + np.array([0, 1])
        shares[shown] = np.clip(corners / shapes[layer.data_level, :, None], 0, 1)[shown]
    if level is None:
        sizes = (shapes * np.diff(shares).T)[:, axes].prod(axis=1)
        level = next((k for k, size in enumerate(sizes) if size <= LEVEL_PIXELS), len(sizes) - 1)
    shape = shapes[level]
    point = np.array(viewer.dims.point[-layer.ndim :]) / _to_world_units(layer, viewer)
    place = np.round(np.asarray(layer.world_to_data(point)) * shape / shapes[0])
    key: list[int | slice] = np.clip(place, 0, shape - 1).astype(int).tolist()
    for axis in [*axes, *([] if channel_axis is None else [channel_axis])]:
        start, stop = np.round(shares[axis] * shape[axis]).astype(int).tolist()
        key[axis] = slice(min(start, stop - 1), stop)
    return Cut(level, tuple(key), channel_axis, tuple(shape.tolist()))


def world_units(layer: Any, viewer: Any) -> tuple[Any, ...]:
    """Return the world's unit along each of a layer's axes. napari takes the smallest in use."""
    return tuple((viewer.layers.units or layer.units)[-layer.ndim :])


def placement_of(layer: Any, viewer: Any, cut: Cut) -> Array:
    """Map the cut's pixels to the world, whatever the layer's scale, shift and rotation."""
    zoom = np.array(shape_of(layer)) / cut.full_shape
    corner = np.array([index.start if isinstance(index, slice) else index for index in cut.key])
    steps = np.r_[np.eye(layer.ndim)[cut.axes], np.zeros((1, layer.ndim))]
    points = np.array([layer.data_to_world((corner + step + 0.5) * zoom - 0.5) for step in steps])
    points = (points * _to_world_units(layer, viewer))[:, cut.axes]
    placement = np.eye(len(steps))
    placement[:-1] = np.round(np.c_[(points[:-1] - points[-1]).T, points[-1]], 12)
    return placement


def channel_names_of(layers: Sequence[Any], cut: Cut) -> tuple[str, ...]:
    """Name the channels that `read_cut` gives: as their file does, or else by their layers."""
    names: list[str] = []
    for layer in layers:
        origin, count = origin_of(layer), 3 if layer.rgb else 1
        count = count if cut.channel_axis is None else cut.full_shape[cut.channel_axis]
        if origin and len(origin.channel_names) == count:
            names += origin.channel_names
        elif count == 1 and layers[1:]:
            names.append(layer.name)
        else:
            names += ("red", "green", "blue") if layer.rgb else map(str, range(count))
    return tuple(f"{x} ({k})" if names.count(x) > 1 else x for k, x in enumerate(names))


def read_cut(layers: Sequence[Any], cut: Cut) -> Array:
    """Read the same part of each layer, as channels on the last axis."""
    first, size = layers[0].name, "×".join(map(str, cut.shape))
    if len(cut.shape) > 2:
        check_voxels(f"'{first}'", cut.shape)
    elif np.prod(cut.shape) > MAX_PIXELS:
        raise InputError(
            f"'{first}' has {size} pixels, past the limit of {MAX_PIXELS // 10**6} megapixels; "
            "under More, choose a coarser level, or zoom in and tick 'Visible region only'."
        )
    parts = []
    for layer in layers:
        levels, origin = levels_of(layer), origin_of(layer)
        if len(levels) <= cut.level or levels[cut.level].shape[: layer.ndim] != cut.full_shape:
            raise InputError(f"'{layer.name}' and '{first}' differ in shape; untick one.")
        data = np.asarray(levels[cut.level][cut.key])
        if cut.channel_axis is not None:
            data = np.moveaxis(data, sum(axis < cut.channel_axis for axis in cut.axes), -1)
        if data.dtype.kind not in "buif":
            raise InputError(f"'{layer.name}' holds {data.dtype} values; choose real numbers.")
        data = data.reshape(*cut.shape, -1).astype(data.dtype.newbyteorder("="), copy=False)
        if origin is not None and origin.image.stored.colour_space == "inverted":
            data = inverted(data)
        parts.append(data[..., :3] if layer.rgb else data)
    return np.concatenate(parts, axis=-1)


def _to_world_units(layer: Any, viewer: Any) -> Array:
    pairs = zip(layer.units, world_units(layer, viewer), strict=True)
    return np.array([1 if own == unit else (1 * own).to(unit).magnitude for own, unit in pairs])
