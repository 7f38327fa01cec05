"""One plane of napari's layers, read lazily: only that plane, level and region are loaded."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError, check_pixels
from sst_napari.io.planes import MAX_GUESSED_CHANNELS, as_plane

LEVEL_PIXELS = 4096 * 4096
"""Of a multiscale image, the finest level is taken that has no more than this in the region."""


@dataclass(frozen=True)
class Cut:
    """Where a plane lies in an image layer."""

    level: int
    leading: tuple[int | None, ...]
    """The index on each axis before the rows; None for the channels."""
    window: tuple[tuple[int, int], tuple[int, int]]
    full_shape: tuple[int, ...]
    """The level's shape, without an RGB axis."""

    def key(self) -> tuple[int | slice, ...]:
        leading = (slice(None) if index is None else index for index in self.leading)
        return (*leading, *(slice(*span) for span in self.window))


def levels_of(layer: Any) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def cut_of(
    layer: Any, point: tuple[float, ...], channel_axis: int | None, visible_only: bool
) -> Cut:
    """The plane at the viewer's sliders. Planes always span a layer's last two axes."""
    shapes = np.array([level.shape[: layer.ndim] for level in levels_of(layer)])
    if layer.ndim > 2 and shapes[0, -1] <= MAX_GUESSED_CHANNELS < shapes[0, -3]:
        raise InputError(
            f"'{layer.name}' has its channels last, where napari takes them for columns; open it "
            "with the Open button, or with channel_axis=-1."
        )
    if channel_axis is not None and (layer.rgb or channel_axis >= layer.ndim - 2):
        raise InputError(
            f"'{layer.name}' has no axis {channel_axis} for channels; set that to none."
        )
    shares = np.array([[0.0, 1.0], [0.0, 1.0]])
    if visible_only:
        corners = layer.corner_pixels[:, -2:].T + np.array([0, 1])
        shares = np.clip(corners / shapes[layer.data_level, -2:, None], 0, 1)
    sizes = (shapes[:, -2:] * np.diff(shares).T).prod(axis=1)
    level = next((k for k, size in enumerate(sizes) if size <= LEVEL_PIXELS), len(sizes) - 1)
    rows, columns = np.round(shares * shapes[level, -2:, None]).astype(int).tolist()
    place = np.round(np.asarray(layer.world_to_data(point)) * shapes[level] / shapes[0])
    indices = np.clip(place, 0, shapes[level] - 1).astype(int).tolist()[:-2]
    leading = tuple(None if axis == channel_axis else index for axis, index in enumerate(indices))
    return Cut(level, leading, (tuple(rows), tuple(columns)), tuple(shapes[level].tolist()))


def placement_of(layer: Any, cut: Cut) -> Array:
    """From the cut's pixels to the world, whatever the layer's scale, shift and rotation."""
    zoom = np.array(levels_of(layer)[0].shape[: layer.ndim]) / cut.full_shape
    corner = np.array([*(index or 0 for index in cut.leading), *(span[0] for span in cut.window)])
    steps = np.r_[np.eye(layer.ndim)[-2:], np.zeros((1, layer.ndim))]
    down, across, origin = (
        np.array(layer.data_to_world((corner + step + 0.5) * zoom - 0.5))[-2:] for step in steps
    )
    return np.vstack([np.round(np.c_[down - origin, across - origin, origin], 12), [0, 0, 1]])


def read_plane(layers: list[Any], cut: Cut) -> Array:
    """The first layer's plane, with the other layers as further channels."""
    check_pixels(f"'{layers[0].name}'", *(stop - start for start, stop in cut.window))
    planes = []
    for layer in layers:
        levels = levels_of(layer)
        if len(levels) <= cut.level or levels[cut.level].shape[: layer.ndim] != cut.full_shape:
            raise InputError(f"'{layer.name}' and '{layers[0].name}' differ in shape; untick one.")
        data = np.asarray(levels[cut.level][cut.key()])
        if None in cut.leading:
            planes.append(np.moveaxis(data, 0, -1))
        else:
            planes.append(as_plane(data, -1 if layer.rgb else None))
    return np.concatenate(planes, axis=-1)


def read_labels_layer(layer: Any, cut: Cut | None, shape: tuple[int, ...] | None) -> Array:
    """The labels over a cut or, for a plane that came from no layer, labels of its `shape`."""
    levels = levels_of(layer)
    if cut is None:
        if shape is None or levels[0].shape == shape[:2]:
            return np.array(levels[0])
    else:
        planes = [
            (i, n) for i, n in zip(cut.leading, cut.full_shape, strict=False) if i is not None
        ]
        size, window = cut.full_shape[-2:], cut.key()[-2:]
        for level in levels:
            if level.shape == size:
                return np.array(level[window])
            if level.shape == (*(n for _, n in planes), *size):
                return np.array(level[(*(i for i, _ in planes), *window)])
            if level.shape == cut.full_shape:
                return np.array(level[(*(i or 0 for i in cut.leading), *window)])
        shape = size
    raise InputError(
        f"'{layer.name}' has shape {levels[0].shape} and the image {shape[:2]}; "
        "labels are never resized, so choose labels of this image."
    )
