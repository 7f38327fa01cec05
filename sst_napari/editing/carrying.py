"""Carrying a border that was painted in a few planes through the planes between them."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.editing.history import History
from sst_napari.editing.patch import bounds
from sst_napari.errors import InputError

HINT = "Nothing can be carried yet; paint one object in two planes that are not neighbours."


def carry_between(history: History, strokes: list[Array], scale: Array) -> None:
    """Interpolate the strokes on the object that was painted last, in `history.labels`.

    Where the object was there before, the strokes' change to its border is interpolated, so that
    it keeps its own shape in each plane. Where it was not, its outline is.
    """
    labels = history.labels
    if labels.ndim != 3 or not strokes:
        raise InputError(HINT)
    last = strokes[-1]
    painted = last[:, 4] if last[:, 4].any() else last[:, 3]
    values, ranks = np.unique(painted, return_inverse=True)
    label = int(values[np.bincount(ranks, last[:, 2] - last[:, 1]).argmax()])
    strokes = [runs for runs in strokes if np.any(runs[:, 3:] == label)]
    extents = [_extent(runs, labels.shape[1]) for runs in strokes]
    axis = int(np.argmin(np.diff(extents[-1]).ravel()))
    planes = sorted({int(x[axis, 0]) for x in extents if x[axis, 1] - x[axis, 0] == 1})
    if np.all(np.diff(planes) < 2) or not np.any(labels == label):
        raise InputError(HINT)

    boxes = np.array([bounds(labels, label), *extents])
    margin = np.ptp(boxes, axis=(0, 2)) // 2 + 2
    margin[axis] = labels.shape[axis]
    spans = zip(boxes[..., 0].min(axis=0) - margin, boxes[..., 1].max(axis=0) + margin, strict=True)
    window = tuple(slice(max(start, 0), stop) for start, stop in spans)
    now, before = (np.moveaxis(x[window], axis, 0) for x in (labels, history.before(strokes)))
    sides = np.delete(scale, axis)
    for first, second in pairwise(planes):
        ends = now[[first, second]]
        was_there = (before[first : second + 1] == label).any(axis=(1, 2)).all()
        depths = [_depth(plane == label, sides) for plane in ends]
        changes = np.subtract(depths, [_depth(before[k] == label, sides) for k in (first, second)])
        for index in range(first + 1, second):
            share, plane = (index - first) / (second - first), now[index]
            if was_there:
                depth = _depth(before[index] == label, sides)
                inside = depth + (1 - share) * changes[0] + share * changes[1] > 0
            else:
                inside = _between(depths, share) > 0
            near, far = ends if share < 0.5 else ends[::-1]
            heirs = np.where(near != label, near, np.where(far != label, far, 0))
            plane[:] = np.where(inside, label, np.where(plane == label, heirs, plane))


def _extent(runs: Array, height: int) -> Array:
    """Find the first and the exclusive last index of a stroke along each axis."""
    planes, rows = np.divmod(runs[:, 0], height)
    columns = np.concatenate([runs[:, 1], runs[:, 2] - 1])
    return np.array([[along.min(), along.max() + 1] for along in (planes, rows, columns)])


def _depth(mask: Array, sides: Array) -> Array:
    """Measure the signed distance to a mask's border, positive inside."""
    if mask.all() or not mask.any():
        return np.where(mask, 1.0, -1.0) * float(np.hypot(*mask.shape * sides)) / 8
    inside, outside = (ndimage.distance_transform_edt(x, sides) for x in (mask, ~mask))
    return np.asarray(np.where(mask, inside - sides.min() / 2, sides.min() / 2 - outside))


def _between(depths: list[Array], share: float) -> Array:
    """Blend two outlines about a centre that moves from one to the other."""
    travel = np.zeros(2)
    if all((depth > 0).any() for depth in depths):
        travel = np.subtract(*(ndimage.center_of_mass(depth > 0) for depth in depths[::-1]))
    one = ndimage.shift(depths[0], share * travel, order=1, mode="nearest")
    other = ndimage.shift(depths[1], (share - 1) * travel, order=1, mode="nearest")
    return np.asarray((1 - share) * one + share * other)
