"""How likely superpixels are to share a segment, for pairs that the model scored or not."""

import numpy as np
from scipy import sparse

from sst_napari.arrays import Array
from sst_napari.tree.structure import common_ancestors
from sst_napari.tree.tree import Tree


class Likeness:
    """How likely superpixels are to share a segment."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree.with_bias(0)
        pairs, shape = tree.affinities.pairs, (tree.leaf_count,) * 2
        ends = np.r_[pairs, pairs[:, ::-1]].T
        values = np.tile(tree.affinities.values, 2)
        self.known = sparse.csr_array((np.ones(len(values), np.float32), tuple(ends)), shape)
        self.table = sparse.csr_array((values.astype(np.float32), tuple(ends)), shape)

    def meetings(self, leaf: int, leaves: Array) -> Array:
        """Find the node at which each of `leaves` joins `leaf`."""
        return meetings(self.tree.children, leaf, leaves)

    def to_leaf(self, leaf: int) -> Array:
        """Give each superpixel's affinity to one: the model's, or else the tree's marginal."""
        row = self.tree.marginals[self.meetings(leaf, np.arange(self.tree.leaf_count))]
        span = slice(*self.table.indptr[leaf : leaf + 2])
        row[self.table.indices[span]] = self.table.data[span]
        return row


class Kinship:
    """The affinities of a few superpixels, which are all that one gesture needs.

    `leaves` may repeat. `present` has each of them once, and `ranks` their places in it.
    """

    def __init__(self, likeness: Likeness, leaves: Array) -> None:
        self.present, self.ranks = np.unique(leaves, return_inverse=True)
        self._table, self._known = likeness.table[self.present], likeness.known[self.present]

    def to_sets(self, areas: Array) -> Array:
        """Average each given superpixel's affinity to sets, which are (M, sets) areas."""
        own = areas[self.present]
        means = (self._table @ areas + own) / (self._known @ areas + own + 1e-6)
        return np.asarray(means[self.ranks])

    def closest(self, leaves: Array, count: int) -> tuple[Array, Array, Array]:
        """Pair each of some present superpixels with up to `count` of them that are most like it.

        Returns both ends of each pair, as indices into `leaves`, and its affinity.
        """
        among = self._table[np.searchsorted(self.present, leaves)][:, leaves]
        rows = np.repeat(np.arange(len(leaves)), np.diff(among.indptr))
        order = np.argsort(2.0 * rows - among.data)
        kept = order[np.arange(len(rows)) - among.indptr[rows] < count]
        return rows[kept], among.indices[kept], among.data[kept]


def meetings(children: Array, leaf: int, leaves: Array) -> Array:
    """Find the node of a hierarchy at which each of `leaves` joins `leaf`."""
    return common_ancestors(children, np.full(len(leaves), leaf), leaves.astype(np.int64))
