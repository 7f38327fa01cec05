"""Following a thin structure between two points."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.editing.contrast import contrast
from sst_napari.editing.patch import Point
from sst_napari.errors import InputError

WIDTH = 14
"""The widest structure that counts as thin, in pixels."""
MAX_PIXELS = 2_000_000
"""In the surroundings of one trace."""


def trace_between(
    image: Array, ends: tuple[Point, Point], scale: Array
) -> tuple[tuple[slice, ...], Array]:
    """Find the path of highest contrast, and widen it to half that contrast.

    Returns a window of the image, and the structure's mask in it.
    """
    from skimage.graph import MCP_Geometric

    corners, sides = np.array(ends), scale / scale.min()
    margin = (2 * WIDTH + 0.3 * np.linalg.norm(np.diff(corners, axis=0) * sides)) / sides
    low = np.maximum(corners.min(axis=0) - margin, 0).astype(int)
    window = tuple(
        map(slice, low.tolist(), (corners.max(axis=0) + margin + 1).astype(int).tolist())
    )
    if image[window][..., 0].size > MAX_PIXELS:
        raise InputError("Those points are too far apart; trace it in shorter stretches.")
    start, stop = (tuple(point.tolist()) for point in corners - low)
    strength = contrast(image[window], [start, stop], WIDTH, scale)

    # Against its own surroundings, a faint stretch is as good a way as a bright one beside it.
    local = ndimage.gaussian_filter(np.square(strength), 0.7 * WIDTH / sides)
    ease = strength / np.sqrt(4 * local + np.mean(local) + 1e-12)
    routes = MCP_Geometric((np.clip(ease, 0, 1.5) + 0.1) ** -2.0, sampling=tuple(sides))
    routes.find_costs([start], [stop])
    path = tuple(np.transpose(routes.traceback(stop)))
    off_path, peak = np.ones(strength.shape, bool), np.zeros_like(strength)
    off_path[path], peak[path] = False, ndimage.uniform_filter1d(strength[path], 9)
    distance, nearest = ndimage.distance_transform_edt(off_path, sides, return_indices=True)
    is_strong = (strength > 0.4 * peak[tuple(nearest)]) & (distance <= WIDTH / 2)
    # Branches and blots beside the path are wider than it usually is, and are left out.
    rings = np.round(distance[distance <= WIDTH / 2]).astype(int)
    filled = np.bincount(rings, is_strong[distance <= WIDTH / 2]) / np.maximum(
        np.bincount(rings), 1
    )
    is_strong &= distance <= np.argmax(np.r_[filled, 0] < 0.4) + 1
    joined = ndimage.binary_propagation(~off_path, mask=is_strong | ~off_path)
    return window, joined
