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
        """The node at which each of `leaves` joins `leaf`."""
        return meetings(self.tree.children, leaf, leaves)

    def to_leaf(self, leaf: int) -> Array:
        """(M,): the model's affinity where it has one, and else the tree's marginal."""
        row = self.tree.marginals[self.meetings(leaf, np.arange(self.tree.leaf_count))]
        span = slice(*self.table.indptr[leaf : leaf + 2])
        row[self.table.indices[span]] = self.table.data[span]
        return row

    def to_sets(self, leaves: Array, areas: Array) -> Array:
        """Each of `leaves`' mean affinity to sets, given as (M, sets) areas."""
        own = areas[leaves]
        means: Array = (self.table[leaves] @ areas + own) / (
            self.known[leaves] @ areas + own + 1e-6
        )
        return means


def meetings(children: Array, leaf: int, leaves: Array) -> Array:
    """The node of a hierarchy at which each of `leaves` joins `leaf`."""
    return common_ancestors(children, np.full(len(leaves), leaf), leaves.astype(np.int64))
