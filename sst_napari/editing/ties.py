"""How each cell of a segment is tied to a gesture's points, and so its chance of being meant."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.special import expit

from sst_napari.arrays import Array
from sst_napari.editing import ranker
from sst_napari.editing.likeness import Likeness, meetings
from sst_napari.editing.patch import Patch, Point
from sst_napari.tree.structure import subtree_sums
from sst_napari.tree.watershed import boundary_hierarchy

ALSO_AT_POINT = (
    *("affinity to anchor", "affinity to segment", "affinity to joined", "affinity to pins"),
    *("depth", "distance to joined", "boundary"),
)
"""The cues whose value at the point every cell is given too."""


class Ties:
    """Measures every cell of a patch against the gesture. See `find_candidates` for the rest."""

    def __init__(
        self,
        patch: Patch,
        likeness: Likeness,
        anchor: Point | None,
        joined: int | None,
        pinned: Array,
    ) -> None:
        self.patch, self.likeness, self.anchor, self.joined = patch, likeness, anchor, joined
        cells, leaves, superpixels = patch.cells, patch.cell_leaves, patch.tree.superpixels
        self.start, self.areas = patch.cell_at(patch.point), cells.areas * patch.in_source
        self.to_point = likeness.to_leaf(superpixels[patch.point])[leaves]
        self.to_anchor = (
            0 * self.to_point if anchor is None else likeness.to_leaf(superpixels[anchor])[leaves]
        )
        self.by_tree = likeness.meetings(superpixels[patch.point], leaves)
        """The node of the tree at which each cell joins the point."""
        # With everything off the segment raised, cells merge inside it first.
        walled = np.where(patch.labels == patch.source, patch.boundary, np.float32(1e3))
        self._hierarchy, self._levels = boundary_hierarchy(cells, walled)
        self.by_border = meetings(self._hierarchy, self.start, np.arange(cells.count))
        """The same in a hierarchy of the cells, by the strength of their borders."""
        self.pins = np.zeros(cells.count)
        self.pins[[patch.cell_at(tuple(pixel)) for pixel in pinned.tolist()]] = 1

    def chances(self) -> Array:
        """Each cell's chance of belonging with the point; 0 off the segment."""
        chances, inside = np.zeros(self.patch.cells.count), self.patch.in_source
        chances[inside] = expit(ranker.score_cells(self.cues()))
        return chances

    def cues(self) -> Array:
        """A row for each cell of the segment."""
        patch, cells, tree, start = self.patch, self.patch.cells, self.likeness.tree, self.start
        whole = tree.superpixels.size / np.prod(patch.steps)
        side, leaves = whole ** (1 / len(patch.point)), patch.cell_leaves
        is_joined = patch.cell_labels == (-1 if self.joined is None else self.joined)
        sets = np.column_stack([self.areas, cells.areas * is_joined, self.pins])
        pooled = np.column_stack([np.bincount(leaves, x, tree.leaf_count) for x in sets.T])
        present, rows = np.unique(leaves, return_inverse=True)
        to_sets = self.likeness.to_sets(present, pooled)[rows]

        lengths, rough = self._graphs()
        depth, to_joined = (self._reach(lengths, x, side) for x in (~patch.in_source, is_joined))
        here = np.arange(cells.count) == start
        away, climb = (self._reach(graph, here, side) for graph in (lengths, rough))
        in_tree = subtree_sums(tree.children, pooled[:, 0])[self.by_tree]
        in_hierarchy = subtree_sums(self._hierarchy, self.areas)
        levels = np.r_[np.full(cells.count, -4.6), np.minimum(self._levels, 0)]
        own = {
            "affinity to point": _angle(self.to_point),
            "affinity to anchor": _angle(self.to_anchor),
            "marginal with point": _angle(tree.marginals[self.by_tree]),
            "affinity to segment": _angle(to_sets[:, 0]),
            "affinity to joined": _angle(to_sets[:, 1]),
            "affinity to pins": _angle(to_sets[:, 2]),
            "same superpixel": leaves == leaves[start],
            "area in tree": np.log((in_tree + 1) / whole) / 2 + 2,
            "area in hierarchy": np.log((in_hierarchy[self.by_border] + 1) / whole) / 2 + 2,
            "border to point": levels[self.by_border] / 2 + 1.5,
            "distance": np.log(away / side + 0.004) + 2,
            "distance with tolls": np.log(climb / side + 0.004) + 2,
            "depth": np.log(depth / side + 0.004) + 2,
            "distance to joined": np.log(to_joined / side + 0.004) + 2,
            "tolls": np.log((climb + 1) / (away + 1)),
            "boundary": np.sqrt(cells.means(patch.boundary)) * 3,
        }
        rivals = [0 * away] * 4  # For a split: how the anchor's claim compares with the point's.
        if patch.avoid is not None:
            there = np.arange(cells.count) == patch.cell_at(patch.avoid)
            joins = meetings(self._hierarchy, int(there.argmax()), np.arange(cells.count))
            rivals = [
                np.log((self._reach(lengths, there, side) + 2) / (away + 2)),
                np.log((self._reach(rough, there, side) + 2) / (climb + 2)),
                np.sign(joins - self.by_border),
                levels[joins] / 2 + 1.5,
            ]
        shared: list[float] = [
            *(own[name][start] for name in ALSO_AT_POINT),
            rivals[-1][start],
            np.log(self.areas.sum() / whole) / 2 + 1,
            self.joined is None,
            self.anchor is None,
            bool(self.pins.any()),
        ]
        table = np.column_stack([*own.values(), *rivals])[patch.in_source]
        return np.hstack([table, np.tile(shared, (len(table), 1))]).astype(np.float32)

    def _graphs(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Distances between neighbouring cells, and the same with a toll at each border."""
        cells, (one, other) = self.patch.cells, self.patch.cells.edges.T
        inside = self.patch.in_source
        lengths = np.linalg.norm((cells.centres[one] - cells.centres[other]) * cells.scale, axis=1)
        lengths = np.where(inside[one] & inside[other], lengths, 0) + 0.5
        tolls = 300 * cells.edge_sums(self.patch.boundary) / cells.edge_lengths
        ends, shape = (np.r_[one, other], np.r_[other, one]), (cells.count, cells.count)
        # A way never leads out of the segment, where it could cut a corner.
        closed = np.where(inside[ends[1]], 0, 1e6)
        plain, rough = (
            sparse.csr_array((np.tile(x, 2) + closed, ends), shape)
            for x in (lengths, lengths + tolls)
        )
        return plain, rough

    @staticmethod
    def _reach(graph: sparse.csr_array, sources: Array, side: float) -> Array:
        """Each cell's distance from the nearest source, and at most a few image widths."""
        found = (
            dijkstra(graph, indices=np.flatnonzero(sources), min_only=True)
            if sources.any()
            else np.full(len(sources), np.inf)
        )
        return np.asarray(np.minimum(found, 3 * side))


def _angle(chances: Array) -> Array:
    return np.asarray(np.arcsin(np.sqrt(np.clip(chances, 0, 1))) * 2 - 1.5)
