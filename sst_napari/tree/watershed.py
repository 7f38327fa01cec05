"""Superpixels from a boundary map: watershed basins, merged down to a count."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array, compiled
from sst_napari.tree.linkage import link_regions
from sst_napari.tree.regions import Regions, connected_pieces, find_root, paint
from sst_napari.tree.structure import cut_into

SIZE_STRENGTH = 0.6
BOUNDARY_FLOOR = 0.01
TEXTURE_WEIGHT = 0.015


def basins(boundary: Array) -> Regions:
    """The watershed's catchment basins: pixels that drain to one minimum."""
    return Regions(connected_pieces(drain(np.ascontiguousarray(boundary, np.float32))))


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
    boundary: Array, count: int, object_area: float | None = None, picture: Array | None = None
) -> Regions:
    """At most `count` connected superpixels. Weak borders and small regions go first.

    Where the boundary map is flat, basins follow the `picture`'s gradient and so are not blocky.
    """
    fine = basins(boundary if picture is None else boundary + _texture(picture))
    if fine.count < count:
        # Too few basins: a grid cuts them further.
        side = max(1, int(np.sqrt(boundary.size / count)))
        rows, columns = np.ogrid[: boundary.shape[0], : boundary.shape[1]]
        cells = rows // side % 2 * 2 + columns // side % 2
        fine = Regions(connected_pieces((fine.labels * 4 + cells).astype(np.int32)))
    small_area = float(object_area or boundary.size)
    children, _ = boundary_hierarchy(fine, boundary, small_area, SIZE_STRENGTH)
    return Regions(paint(fine.labels, cut_into(children, count).astype(np.int32)))


def _texture(picture: Array) -> Array:
    channels = np.moveaxis(picture, -1, 0).astype(np.float32, order="C")
    slopes = ndimage.gaussian_gradient_magnitude(channels, 1.0, axes=(1, 2), truncate=3)
    return np.asarray(TEXTURE_WEIGHT * np.sqrt(slopes.mean(axis=0)))


@compiled
def drain(heights: Array) -> Array:
    """For each pixel, the flat index of the minimum that steepest descent takes it to."""
    rows, width = heights.shape
    flat = heights.ravel()
    links = np.arange(flat.size).astype(np.int32)
    for row in range(rows):
        for column in range(width):
            here = lowest = row * width + column
            # A tie drains up or left, so that a plateau does not fall into single pixels.
            if row and flat[here - width] <= flat[lowest]:
                lowest = here - width
            if column and flat[here - 1] <= flat[lowest]:
                lowest = here - 1
            if column + 1 < width and flat[here + 1] < flat[lowest]:
                lowest = here + 1
            if row + 1 < rows and flat[here + width] < flat[lowest]:
                lowest = here + width
            links[here] = lowest
    for here in range(flat.size):
        links[here] = find_root(links, here)
    return links.reshape(rows, width)
