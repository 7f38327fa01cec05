"""Superpixels from a boundary map: watershed basins, merged down to a count."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array, compiled
from sst_napari.tree.linkage import link_regions
from sst_napari.tree.regions import (
    Regions,
    Spacing,
    as_rows,
    connected_pieces,
    find_root,
    paint,
    pixel_sides,
    row_place,
)
from sst_napari.tree.structure import cut_into

SIZE_STRENGTH = 0.6
BOUNDARY_FLOOR = 0.01
TEXTURE_WEIGHT = 0.015


def basins(boundary: Array, spacing: Spacing = None) -> Regions:
    """Find the watershed's catchment basins: pixels that drain to one minimum."""
    return Regions(connected_pieces(drain(boundary, spacing)), spacing)


def boundary_hierarchy(
    regions: Regions, boundary: Array, small_area: float = 1.0, strength: float = 0.0
) -> tuple[Array, Array]:
    """Merge by mean boundary strength. Returns the children and the log strength of each merge."""
    lengths = regions.edge_lengths
    against = regions.edge_sums(boundary) + BOUNDARY_FLOOR * lengths
    adjacent = np.ones(len(lengths), bool)
    return link_regions(
        regions.areas, regions.edges, adjacent, against, lengths, small_area, strength
    )


def make_superpixels(
    boundary: Array,
    count: int,
    object_area: float | None = None,
    picture: Array | None = None,
    spacing: Spacing = None,
) -> Regions:
    """Make at most `count` connected superpixels. Weak borders and small regions go first.

    Where the boundary map is flat, basins follow the gradient of `picture`, whose channels come
    last, and so are not blocky.
    """
    fine = basins(boundary if picture is None else boundary + _texture(picture), spacing)
    if fine.count < count:
        # Too few basins: a grid cuts them further.
        sides = np.maximum((boundary.size / count) ** (1 / boundary.ndim) // fine.scale, 1)
        cells = fine.labels.astype(np.int64)
        for index, side in zip(np.ix_(*map(np.arange, boundary.shape)), sides, strict=True):
            cells = cells * 2 + index // int(side) % 2
        fine = Regions(connected_pieces(cells), spacing)
    small_area = float(object_area or boundary.size)
    children, _ = boundary_hierarchy(fine, boundary, small_area, SIZE_STRENGTH)
    return Regions(paint(fine.labels, cut_into(children, count).astype(np.int32)), spacing)


def _texture(picture: Array) -> Array:
    channels = np.moveaxis(picture, -1, 0).astype(np.float32, order="C")
    axes = tuple(range(1, channels.ndim))
    slopes = ndimage.gaussian_gradient_magnitude(channels, 1.0, axes=axes, truncate=3)
    return np.asarray(TEXTURE_WEIGHT * np.sqrt(slopes.mean(axis=0)))


def drain(heights: Array, spacing: Spacing = None, starts: Array | None = None) -> Array:
    """Find, for each pixel, the flat index of the minimum that steepest descent takes it to.

    With `starts`, which are flat indices, only those pixels are followed and returned.
    """
    rows, lengths = as_rows(np.ascontiguousarray(heights, np.float32))
    links, nearness = np.arange(rows.size, dtype=np.int32), 1 / pixel_sides(spacing, heights.ndim)
    _link_downhill(rows.ravel(), lengths, nearness, links, np.empty(rows.shape[1]))
    ends = links if starts is None else starts.astype(np.int32)
    _follow(links, ends)
    return ends.reshape(heights.shape) if starts is None else ends


@compiled
def _link_downhill(
    flat: Array, lengths: Array, nearness: Array, links: Array, steepest: Array
) -> None:
    width, last = len(steepest), len(lengths)
    for row in range(len(flat) // width):
        steepest[:] = 0
        for turn in range(2 * last + 2):
            # A tie drains backwards, so that a plateau does not fall into single pixels.
            backwards = turn <= last
            axis = turn if backwards else 2 * last + 1 - turn
            first, stop, step = int(backwards), width - int(not backwards), 1
            if axis < last:
                index, step = row_place(row, lengths, axis)
                at_edge = index == (0 if backwards else lengths[axis] - 1)
                first, stop, step = 0, 0 if at_edge else width, step * width
            start, shift = row * width + first, -step if backwards else step
            own, others = flat[start:], flat[start + shift :]
            slopes, chosen, near = steepest[first:stop], links[start:], nearness[axis]
            for at in range(len(slopes)):
                slope = (np.float64(own[at]) - others[at]) * near
                better = (slope > slopes[at]) | (backwards & (slope == slopes[at]))
                slopes[at] = max(slope, slopes[at])
                chosen[at] = start + shift + at if better else chosen[at]


@compiled
def _follow(links: Array, pixels: Array) -> None:
    for at in range(len(pixels)):
        pixels[at] = find_root(links, pixels[at])
