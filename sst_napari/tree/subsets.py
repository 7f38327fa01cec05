"""The exact sums at a tree's nodes, for truths with thousands of objects.

Comparing all kinds of pixel takes quadratic time. But any function of the number of truths that
join a pair is a weighted sum, over subsets of the truths, of whether all of the subset join it
(Newton's forward differences). And the pairs that one segmentation joins are quick to count.
"""

from itertools import combinations

import numpy as np
from scipy import sparse

from sst_napari.arrays import Array, compiled
from sst_napari.numbering import combinations_of
from sst_napari.tree.structure import subtree_sums


def sums_by_subsets(counts: sparse.csr_array, labels: Array, children: Array) -> Array:
    """Compute `TruthSums.counted_node_sums` for kinds of pixel that every truth labels."""
    truths = labels.shape[1]
    shares = np.arange(truths + 1) / truths
    roots = np.sqrt([shares, 1 - shares])
    pairs = subtree_sums(children, counts.sum(axis=1))[children].prod(axis=1)
    sums = np.outer(roots[:, 0], pairs)
    for size in range(1, truths + 1):
        for subset in combinations(labels.T, size):
            segments = combinations_of(subset)[0][counts.indices]
            joined = _joined(counts.indptr.astype(np.int64), segments, counts.data, children)
            sums += np.outer(np.diff(roots, size)[:, 0], joined)
    # Rounding must not leave a trace where all truths agree.
    return np.vstack([np.where(sums > 1e-12 * pairs, sums, 0), pairs])


@compiled
def _joined(starts: Array, segments: Array, counts: Array, children: Array) -> Array:
    """Count each node's pixel pairs within one segment. The smaller tally joins the larger."""
    tallies = [{-1: 0.0} for _ in range(len(children) + 1)]
    for leaf, tally in enumerate(tallies):
        for cell in range(starts[leaf], starts[leaf + 1]):
            tally[segments[cell]] = tally.get(segments[cell], 0.0) + counts[cell]
    joined = np.zeros(len(children))
    for row in range(len(children)):
        small, large = tallies[children[row, 0]], tallies[children[row, 1]]
        if len(small) > len(large):
            small, large = large, small
        for segment, count in small.items():
            joined[row] += count * large.get(segment, 0.0)
            large[segment] = large.get(segment, 0.0) + count
        tallies.append(large)
    return joined
