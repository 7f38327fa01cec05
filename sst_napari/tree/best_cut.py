"""The cut of a tree that agrees best with several segmentations."""

from collections.abc import Sequence

import numpy as np

from sst_napari.arrays import Array, compiled
from sst_napari.numbering import renumber
from sst_napari.tree.structure import segment_roots, subtree_sums

NEGLIGIBLE = 0.002


def best_cut(
    children: Array, areas: Array, voters: Sequence[Array], weights: Array
) -> tuple[float, Array]:
    """Find the cut whose pixels' segments have the highest mean IoU with those of the voters.

    That merit is a sum over the cut's segments, so one pass up the tree finds its maximum.

    Parameters
    ----------
    children : (M - 1, 2) array of int
    areas : (M,) array of float
    voters : sequence of (M,) arrays of int
        Each is a segmentation, as a label for every leaf.
    weights : array of float, one for each voter

    Returns
    -------
    merit : float
    nodes : (M,) array of int
        The node whose region is each leaf's segment.
    """
    merits, node_areas = np.zeros(2 * len(areas) - 1), subtree_sums(children, areas)
    for labels, weight in zip(voters, weights, strict=True):
        ranks = renumber(labels)[1]
        sizes, own = np.bincount(ranks, areas), np.zeros_like(merits)
        starts = np.arange(len(merits) + 1)
        _add_merits(children, node_areas, ranks, sizes, starts, np.zeros_like(sizes), own)
        merits += weight * own
    whole = np.ones(len(merits), bool)
    _choose(children, merits, whole)
    return float(merits[-1]), segment_roots(children, whole[None, len(areas) :])[0]


@compiled
def _add_merits(
    children: Array,
    node_areas: Array,
    labels: Array,
    sizes: Array,
    starts: Array,
    tally: Array,
    merits: Array,
) -> None:
    """Sum, over each node's pixels, its IoU with the voter's segment at that pixel."""
    leaves = len(labels)
    # Node n lists the segments that it meets, and its area in each, from starts[n] on. Those under
    # `NEGLIGIBLE` of a child are not carried up, which keeps the lists short.
    segments, shared = [np.int64(label) for label in labels], list(node_areas[:leaves])
    for node in range(2 * leaves - 1):
        if node >= leaves:
            for child in children[node - leaves]:
                for at in range(starts[child], starts[child + 1]):
                    if sizes[segments[at]] < NEGLIGIBLE * node_areas[child]:
                        continue
                    if tally[segments[at]] == 0:
                        segments.append(segments[at])
                    tally[segments[at]] += shared[at]
            for at in range(starts[node], len(segments)):
                shared.append(tally[segments[at]])
                tally[segments[at]] = 0
            starts[node + 1] = len(segments)
        for at in range(starts[node], starts[node + 1]):
            merits[node] += shared[at] ** 2 / (node_areas[node] + sizes[segments[at]] - shared[at])


@compiled
def _choose(children: Array, merits: Array, whole: Array) -> None:
    """Raise each node's merit to that of its best cut, and mark the nodes that stay whole."""
    leaves = len(children) + 1
    for row in range(leaves - 1):
        parted = merits[children[row, 0]] + merits[children[row, 1]]
        whole[leaves + row] = merits[leaves + row] >= parted
        merits[leaves + row] = max(merits[leaves + row], parted)
    for row in range(leaves - 2, -1, -1):
        whole[children[row, 0]] |= whole[leaves + row]
        whole[children[row, 1]] |= whole[leaves + row]
