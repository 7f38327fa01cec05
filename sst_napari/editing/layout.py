"""Where the cells of a patch lie: distances between them, and sets of them that hang together.

Lengths are in grid steps, weighted by the spacing.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.distance import cdist

from sst_napari.arrays import Array, compiled, kernel_helper
from sst_napari.editing.patch import Patch, Point

PROBES = 160
"""A set's innermost point is sought among the centres of about this many of its cells."""
TOLL = 300
"""Crossing a certain border counts as this many steps."""
TARGETS = 400
"""A distance to a border is measured to about this many points on it."""


class Layout:
    """The geometry of a patch's cells. No distance is more than `far`."""

    def __init__(self, patch: Patch, far: float) -> None:
        self.patch, self.far, cells = patch, far, patch.cells
        self.one, self.other = cells.edges.T
        self.centres = cells.centres * cells.scale
        self.strengths = cells.edge_sums(patch.boundary) / cells.edge_lengths
        """The mean of the boundary map along each edge."""
        sides = (np.unravel_index(side, cells.labels.shape) for side in cells.cracks)
        counts = 2 * np.bincount(cells.crack_edges, minlength=len(self.one))
        sums = [np.bincount(cells.crack_edges, a + b) for a, b in zip(*sides, strict=True)]
        self.middles = np.column_stack(sums) / counts[:, None] * cells.scale
        """A point on each edge."""
        shape = patch.tree.superpixels.shape
        self.frame = self.place(np.array([np.full(len(shape), -1), shape]))
        """The two corners just outside the image."""

    def place(self, pixels: Point | Array) -> Array:
        """Find where pixels of the image lie."""
        steps = np.subtract(pixels, self.patch.origin) / self.patch.steps
        return np.asarray(steps * self.patch.cells.scale)

    def rim(self, cells: Array) -> Array:
        """Tell whether each edge leads out of a set of cells."""
        return np.asarray(cells[self.one] != cells[self.other])

    def along(self, values: Array | bool) -> Array:
        """Sum values of the edges round each cell, by their lengths."""
        cells = self.patch.cells
        weighted = (cells.edge_lengths * values).repeat(2)
        return np.bincount(cells.edges.ravel(), weighted, cells.count)

    def mean_along(self, values: Array, edges: Array | bool) -> Array:
        """Average values over some of the edges round each cell. A cell with none gets 0."""
        return np.asarray(self.along(values * edges) / (self.along(edges) + 1e-6))

    def to_nearest(self, places: Array, targets: Array) -> Array:
        """Measure the straight distance from each place to the nearest target."""
        squares = cdist(targets[:: len(targets) // TARGETS + 1], places, "sqeuclidean")
        return np.asarray(np.sqrt(squares.min(axis=0, initial=self.far**2)))

    def to_frame(self, places: Array) -> Array:
        """Measure the distance from each place to the image's edge."""
        return np.asarray(np.abs(places[:, None] - self.frame).min(axis=(1, 2), initial=self.far))

    def walks(self, starts: list[Array], toll: float) -> Array:
        """Measure the shortest ways through the segment from sets of cells, as (sets, cells)."""
        inside, count = self.patch.in_source, len(self.centres)
        lengths = np.linalg.norm(self.centres[self.one] - self.centres[self.other], axis=1)
        costs = lengths * (inside[self.one] & inside[self.other]) + 0.5 + toll * self.strengths
        tails, heads = np.r_[self.one, self.other], np.r_[self.other, self.one]
        kept = inside[heads]  # A way never leads out of the segment, where it could cut a corner.
        entries = np.tile(costs, 2)[kept], (tails[kept], heads[kept])
        graph = sparse.csr_array(entries, (count, count))
        found = np.full((len(starts), count), self.far)
        for row, cells in zip(found, starts, strict=True):
            if cells.any():
                ways = dijkstra(graph, indices=np.flatnonzero(cells), min_only=True)
                np.minimum(row, ways, out=row)
        return found

    def parts(self, mask: Array) -> Array:
        """Label the connected parts of a set of cells, and of what it leaves out."""
        ends = self.patch.cells.edges[~self.rim(mask)].T
        graph = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), (len(mask),) * 2)
        return np.asarray(connected_components(graph, directed=False)[1])

    def reached(self, masks: Array, start: int) -> Array:
        """Keep what is connected to a cell in each of (K, cells) masks, which hold it and grow."""
        first = len(masks) - masks.sum(axis=0)
        levels = np.full_like(first, len(masks))
        levels[start] = 0
        _flood(self.patch.cells.edges, first, levels)
        return np.asarray(levels <= np.arange(len(masks))[:, None])

    def centrality(self, masks: Array, point: Point) -> Array:
        """Measure a pixel's depth in K sets, their greatest depths, and how far off those lie."""
        found, edges = np.zeros((len(masks), 3)), self.patch.cells.edges
        places = np.vstack([self.centres, self.place(point)])
        probed = np.cumsum(masks, axis=1) % (masks.sum(axis=1, keepdims=True) // PROBES + 1) == 0
        rim, limits = np.empty_like(self.middles), self.to_frame(places) ** 2
        _depths(masks, masks & probed, edges, places, limits, self.middles, rim, found)
        found[:, 2] = np.sum((places[found[:, 2].astype(int)] - places[-1]) ** 2, axis=1)
        return np.asarray(np.sqrt(found.T))


@compiled
def _flood(edges: Array, heights: Array, levels: Array) -> None:
    """Lower each cell's level to that of the lowest way to it from a cell of level 0."""
    is_settled = False
    while not is_settled:
        is_settled = True
        for turn in range(-len(edges), len(edges)):  # Backwards, and then forwards.
            edge = turn if turn >= 0 else -turn - 1
            for side in range(2):
                cell = edges[edge, side]
                level = max(levels[edges[edge, 1 - side]], heights[cell])
                if level < levels[cell]:
                    levels[cell], is_settled = level, False


@compiled
def _depths(
    masks: Array,
    probes: Array,
    edges: Array,
    places: Array,
    limits: Array,
    middles: Array,
    rim: Array,
    found: Array,
) -> None:
    """Fill each row of `found` with the last place's squared depth, the greatest, and its place."""
    last = len(places) - 1
    for row in range(len(masks)):
        count = 0
        for edge in range(len(edges)):
            if masks[row, edges[edge, 0]] != masks[row, edges[edge, 1]]:
                for axis in range(rim.shape[1]):
                    rim[count, axis] = middles[edge, axis]
                count += 1
        found[row, 0] = found[row, 1] = _depth(places, last, rim, count, limits[last], 0.0)
        found[row, 2] = last
        for cell in range(last):
            if probes[row, cell]:
                depth = _depth(places, cell, rim, count, limits[cell], found[row, 1])
                if depth > found[row, 1]:
                    found[row, 1], found[row, 2] = depth, cell


@kernel_helper
def _depth(places: Array, at: int, rim: Array, count: int, least: float, floor: float) -> float:
    """Measure a place's squared distance to the rim, up to `least`. Stop once below `floor`."""
    for other in range(count):
        square = 0.0
        for axis in range(rim.shape[1]):
            square += (rim[other, axis] - places[at, axis]) ** 2
        if square < least:
            least = square
        if least < floor:
            break
    return least
