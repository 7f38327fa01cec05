"""What the network is taught to predict, from masks in any number of dimensions."""

import math

import numpy as np

from sst_napari.arrays import Array, compiled

MAPS = INSIDE, BOUNDARY, DEPTH = range(3)
"""A pixel's chance of being in an object and on its border, and how deep in it the pixel lies."""
DEEPEST = 64.0
"""Distances to a border are measured up to this many pixels."""


def border_distances(labels: Array, z_step: float = 1.0) -> Array:
    """Measure each object pixel's Euclidean distance to another label.

    Neither the array's edge nor an unknown pixel is a border: the object may go on there.
    In a volume, the planes are `z_step` pixels apart.
    """
    squares = np.where(labels > 0, np.float32(DEEPEST**2), np.float32(0))
    for axis, size in enumerate(labels.shape):
        lines = (math.prod(labels.shape[:axis]), size, -1)
        side = float(z_step) if axis < labels.ndim - 2 else 1.0
        before, squares = squares.reshape(lines), np.empty(labels.size, np.float32)
        _nearest_along(labels.reshape(lines), before, side, squares.reshape(lines))
    distances: Array = np.sqrt(squares).reshape(labels.shape)
    return distances


def make_targets(labels: Array, z_step: float = 1.0, widen: bool = True) -> tuple[Array, Array]:
    """Make the three maps (3, *shape) of one mask, and the radius of the object at each pixel.

    Label 0 is background. Depth runs from 0 at an object's border to 1 in its middle, so it does
    not depend on the object's size.
    """
    labels = np.ascontiguousarray(labels, np.int32)
    distances = border_distances(labels, min(z_step, 2))
    objects = np.maximum(labels, 0)
    radii = highest_in(objects.ravel(), distances.ravel(), objects.max() + 1)[objects]
    inside = labels > 0
    # The band widens with the object, as the doubt about where its border lies does.
    boundary = inside * np.clip(2 + widen * radii / 12 - distances * 1.1, 0, 1)
    depth = distances / np.maximum(radii, 1)
    return np.stack([inside, boundary, depth], dtype=np.float32), radii


@compiled
def _nearest_along(labels: Array, squares: Array, side: float, found: Array) -> None:
    """Make one pass of the separable distance transform, along the middle axis."""
    size = labels.shape[1]
    for i, j, k in np.ndindex(labels.shape):
        best, step = float(squares[i, j, k]), 1
        while (step * side) ** 2 < best and step < size:
            for other in (j - step, j + step):
                if 0 <= other < size and labels[i, other, k] >= 0:
                    same = labels[i, other, k] == labels[i, j, k]
                    beyond = float(squares[i, other, k]) if same else 0.0
                    best = min(best, (step * side) ** 2 + beyond)
            step += 1
        found[i, j, k] = best


def highest_in(groups: Array, values: Array, count: int) -> Array:
    """Find each group's highest value, or 0, as `np.maximum.at` would but with no copies."""
    highest = np.zeros(count, np.float32)
    _raise_to(highest, np.asarray(groups, np.int32), np.asarray(values, np.float32))
    return highest


@compiled
def _raise_to(highest: Array, groups: Array, values: Array) -> None:
    for index in range(len(groups)):
        if values[index] > highest[groups[index]]:
            highest[groups[index]] = values[index]
