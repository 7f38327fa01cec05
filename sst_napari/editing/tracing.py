"""Following a thin structure between two points."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from sst_napari.arrays import Array
from sst_napari.editing.contrast import finite
from sst_napari.editing.patch import Point
from sst_napari.errors import InputError

WIDTH = 20
"""The widest structure that counts as thin, in pixels."""
MAX_PIXELS = 2_000_000
"""In the surroundings of one trace."""
BLURS = (1.2, 3.0)
"""The scales at which a ridge is sought, in pixels."""
FLOOR, POWER = 0.3, 2.0
"""A step costs (ridge + FLOOR) ** -POWER, where a clear ridge is about 1."""
STRETCH = 5.0
"""A structure's middle and width are averaged along it, over about this many pixels either way."""
EDGE, CORE = 0.5, 4
"""A structure ends at this share of the highest contrast within so many pixels of its middle."""


def trace_between(
    image: Array, ends: tuple[Point, Point], scale: Array
) -> tuple[tuple[slice, ...], Array]:
    """Find the best ridge or valley between two points, and widen it to a tube.

    Returns a window of the image, and the structure's mask in it.
    """
    corners, sides = np.array(ends), scale / scale.min()
    margin = (WIDTH + 0.3 * np.linalg.norm(np.diff(corners, axis=0) * sides)) / sides
    low = np.maximum(corners.min(axis=0) - margin, 0).astype(int)
    window = tuple(
        map(
            slice,
            low.tolist(),
            (corners.max(axis=0) + margin + 1).astype(int).tolist(),
            strict=True,
        )
    )
    if image[window][..., 0].size > MAX_PIXELS:
        raise InputError("Those points are too far apart; trace it in shorter stretches.")
    corners -= low
    grey = _grey(finite(image[window]), corners, sides)
    _, path, strength = max((_route(x, corners, sides) for x in (grey, -grey)), key=lambda x: x[0])
    mask = _tube(strength, path, sides)
    mask[tuple(corners.T)] = True
    return window, mask


def _grey(values: Array, corners: Array, sides: Array) -> Array:
    """Mix the channels, each by how far the two points stand out in it, over its noise."""
    axes, reach = tuple(range(len(sides))), np.ceil(WIDTH / 2 / sides).astype(int)
    fine = ndimage.gaussian_filter(values, BLURS[0] / sides, axes=axes)
    shown = np.array(
        [
            fine[tuple(at)]
            - np.median(
                fine[tuple(map(slice, np.maximum(at - reach, 0), at + reach + 1, strict=True))],
                axes,
            )
            for at in corners
        ]
    )
    shown[1] *= np.copysign(1, shown[0] @ shown[1])
    noise = np.mean(np.square(values - fine), axis=axes) + 1e-12
    weights = shown.sum(axis=0) / noise
    return np.asarray(values @ (weights / (np.abs(weights).max() + 1e-30)))


def _route(grey: Array, corners: Array, sides: Array) -> tuple[float, Array, Array]:
    """Follow what is light and thin. Returns the path's merit, its pixels and the contrast map."""
    from skimage.graph import MCP_Geometric

    # A top hat is blind to steps, such as the rim of a field of view.
    size = tuple(np.maximum((WIDTH + 1) / sides, 3).astype(int))
    fine = ndimage.gaussian_filter(grey, BLURS[0] / sides)
    strength = ndimage.white_tophat(fine, size)
    strength -= np.median(strength)
    ridge = np.max(
        [
            ndimage.gaussian_filter(strength, (blur**2 - BLURS[0] ** 2) ** 0.5 / sides)
            - ndimage.gaussian_filter(strength, 3 * blur / sides, truncate=2.5)
            for blur in BLURS
        ],
        axis=0,
    )
    # Against its own surroundings, a faint stretch is as good a way as a bright one beside it.
    local = ndimage.gaussian_filter(np.square(ridge), WIDTH / 2 / sides, truncate=2)
    ease = ridge / np.sqrt(4 * local + np.median(local) + 1e-12)
    routes = MCP_Geometric((np.clip(ease, 0, 1.5) + FLOOR) ** -POWER, sampling=tuple(sides))
    start, stop = map(tuple, corners.tolist())
    cost = routes.find_costs([start], [stop])[0][stop]
    path = np.array(routes.traceback(stop))
    at_ends = np.maximum(strength[tuple(corners.T)], 0).mean() + strength.std()
    return float(at_ends / (cost + 1e-9)), path, strength


def _tube(strength: Array, path: Array, sides: Array) -> Array:
    """Centre a path on its structure, and give it the width at which the contrast fades."""
    mask = np.zeros(strength.shape, bool)
    mask[tuple(path.T)] = True
    pixels = np.argwhere(ndimage.distance_transform_edt(~mask, sides) <= 0.75 * WIDTH)
    places, values, line = pixels * sides, strength[tuple(pixels.T)], path * sides
    for _ in range(3):
        line = ndimage.gaussian_filter1d(line, 1.5, axis=0, mode="nearest")
        distances, stations = KDTree(line).query(places)
        peaks, radii = _cross_sections(values, stations, distances, len(line))
        pulls = np.clip(values / peaks[stations], 0, 1) * (distances <= radii[stations] + 2)
        offsets = (places - line[stations]).T
        line += np.hstack([_along(x, pulls, stations, (len(line), 1)) for x in offsets])
    mask[:] = False
    mask[tuple(pixels[distances <= radii[stations]].T)] = True
    return mask


def _cross_sections(
    values: Array, stations: Array, distances: Array, length: int
) -> tuple[Array, Array]:
    """Find the contrast and the radius at each station of a line, from the pixels nearest to it."""
    rings = np.arange(WIDTH // 2 + 2)
    bins = stations * len(rings) + np.minimum(np.round(distances), rings[-1]).astype(int)
    profiles = _along(values, np.ones(len(values)), bins, (length, len(rings)))[:, :-1]
    # A vessel may have a pale core, so its contrast peaks a little off its middle.
    core = profiles[:, :CORE]
    peaks = np.maximum(core.max(axis=1), 1e-12)
    is_inside = (profiles > EDGE * peaks[:, None]) | (rings[:-1] < core.argmax(axis=1)[:, None])
    radii = np.maximum(np.logical_and.accumulate(is_inside, axis=1).sum(axis=1) - 0.5, 1.5)
    return peaks, ndimage.gaussian_filter1d(radii, STRETCH)


def _along(values: Array, weights: Array, bins: Array, shape: tuple[int, int]) -> Array:
    """Average values in a table with a row for each station, and over neighbouring rows."""
    sums = [np.bincount(bins, x, shape[0] * shape[1]) for x in (values * weights, weights)]
    total, weight = ndimage.gaussian_filter1d(np.reshape(sums, (2, *shape)), STRETCH, axis=1)
    return np.asarray(total / (weight + 1e-9))
