"""Exact sums over all pixel pairs, against several ground truths.

Pixels with the same labels in every truth are interchangeable. Each such kind of pixel is counted
per superpixel, and a sum over pixel pairs becomes a sum over pairs of kinds.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sst_napari.arrays import Array, compiled, kernel_helper
from sst_napari.errors import MAX_ANNOTATORS, InputError
from sst_napari.numbering import combinations_of, common_runs, renumber
from sst_napari.tree.pairs import PairSums
from sst_napari.tree.structure import leaf_spans
from sst_napari.tree.subsets import sums_by_subsets

UNLABELLED = -1
KINDS_PER_SUBSET = 150
"""With more kinds of pixel than this for each subset of the truths, subsets are the quicker way."""


def check_truths(truths: Sequence[ArrayLike] | Array, shape: tuple[int, ...]) -> list[Array]:
    """Return the truths as integer arrays of the image's shape. Negative labels are unlabelled."""
    if not 1 <= len(truths) <= MAX_ANNOTATORS:
        raise InputError(f"Got {len(truths)} ground truths; pass between 1 and {MAX_ANNOTATORS}.")
    arrays = [np.asarray(truth) for truth in truths]
    for array in arrays:
        if array.shape != shape:
            raise InputError(
                f"A ground truth has shape {array.shape} and the image {shape}; "
                "pass a list of label images of the image's size."
            )
        if array.dtype.kind not in "biu" and not np.array_equal(array, np.round(array)):
            raise InputError("A ground truth holds fractions; pass whole-number labels.")
    return [array if array.dtype.kind in "iu" else array.astype(np.int64) for array in arrays]


class TruthSums:
    """A scorer for which q is the share of truths that put two pixels together.

    A pair counts only in the truths that label both its pixels, and not at all if none does.
    """

    def __init__(self, superpixels: Array, truths: Sequence[ArrayLike] | Array) -> None:
        arrays = check_truths(truths, superpixels.shape)
        # Pixels come in runs that agree everywhere, and the runs are far fewer.
        starts, lengths = common_runs(superpixels, *arrays)
        kinds, members = combinations_of([array.ravel()[starts] for array in arrays])
        columns = [array.ravel()[starts[members]] for array in arrays]
        self.labels: Array = np.column_stack(
            [np.where(column < 0, UNLABELLED, renumber(column)[1]) for column in columns]
        ).astype(np.int32)
        """(kinds, truths): each kind's segment in each truth, numbered from 0."""
        self.counts = sparse.csr_array((lengths * 1.0, (superpixels.ravel()[starts], kinds)))
        """(superpixels, kinds): pixels."""

    def pair_sums(self, pairs: Array) -> Array:
        """Sum a, b and the number of pixel pairs between pairs of superpixels, as (3, P)."""
        return _between(self.counts, self.labels, pairs)

    def inside_sums(self) -> Array:
        """Sum the same over the pairs of distinct pixels inside each superpixel, as (3, M)."""
        each = np.arange(self.counts.shape[0])
        labelled = self.counts @ (self.labels >= 0).any(axis=1)
        inside: Array = (self.pair_sums(np.c_[each, each]) - np.outer([1, 0, 1], labelled)) / 2
        return inside

    def counted_node_sums(self, children: Array) -> Array:
        """Sum the same over the pairs that each internal node merges, as (3, M - 1)."""
        known = self.labels >= 0
        full = np.flatnonzero(known.all(axis=1))
        is_quicker = len(full) > KINDS_PER_SUBSET * 2 ** known.shape[1]
        if is_quicker and len(full) == np.count_nonzero(known.any(axis=1)):
            return sums_by_subsets(self.counts[:, full], self.labels[full], children)
        return _at_nodes(self.counts, self.labels, children)

    def node_sums(self, children: Array) -> Array:
        """Sum a and b over the pairs that each internal node merges."""
        return self.counted_node_sums(children)[:2]

    def group_counts(self, groups: Array) -> sparse.csr_array:
        """Add up `counts` over groups of superpixels."""
        pooling = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
        return pooling @ self.counts

    def group_sums(self, groups: Array) -> Array:
        """Sum a and b over the pairs between groups of superpixels."""
        pooled = self.group_counts(groups)
        pairs = np.column_stack(np.triu_indices(pooled.shape[0], 1))
        sums = _between(pooled, self.labels, pairs)
        return PairSums(pairs, sums[:2]).group_sums(np.arange(pooled.shape[0]))


def _roots(truths: int) -> Array:
    """Tabulate √q, √(1 - q) and 1, by the number of truths that label a pair and that join it."""
    seen, same = np.indices((truths + 1, truths + 1))
    shares = np.minimum(same / np.maximum(seen, 1), 1)
    roots = np.dstack([np.sqrt(shares), np.sqrt(1 - shares), np.ones_like(shares)])
    roots[0] = 0
    return roots


def _between(table: sparse.csr_array, labels: Array, pairs: Array) -> Array:
    starts = table.indptr.astype(np.int64)
    spans = np.column_stack([starts[:-1], starts[1:]])
    sums = np.empty((3, len(pairs)))
    lists = spans, table.indices.astype(np.int64), table.data
    _sum_between(lists, labels, _roots(labels.shape[1]), np.array(pairs, np.int64, order="C"), sums)
    return sums


def _at_nodes(table: sparse.csr_array, labels: Array, children: Array) -> Array:
    """Lay the leaves' lists of kinds out in the tree's order, so that siblings' are adjacent."""
    places = leaf_spans(children)
    table = table[np.argsort(places[: len(children) + 1, 0])]
    lists = table.indptr.astype(np.int64)[places], table.indices.astype(np.int64), table.data
    sums, found_at = np.empty((3, len(children))), np.full(len(labels), -1)
    _sum_at_nodes(lists, labels, _roots(labels.shape[1]), children, found_at, sums)
    return sums


type Lists = tuple[Array, Array, Array]
"""Each region's start and stop in the next two arrays, its kinds of pixel, and their counts."""


@kernel_helper
def _cross(
    lists: Lists, labels: Array, roots: Array, one: int, other: int
) -> tuple[float, float, float]:
    spans, kinds, counts = lists
    together = apart = total = 0.0
    for i in range(spans[one, 0], spans[one, 1]):
        for j in range(spans[other, 0], spans[other, 1]):
            seen = same = 0
            for truth in range(labels.shape[1]):
                first, second = labels[kinds[i], truth], labels[kinds[j], truth]
                both = (first >= 0) & (second >= 0)
                seen += both
                same += both & (first == second)
            pairs = counts[i] * counts[j]
            together += pairs * roots[seen, same, 0]
            apart += pairs * roots[seen, same, 1]
            total += pairs * roots[seen, same, 2]
    return together, apart, total


@compiled
def _sum_between(lists: Lists, labels: Array, roots: Array, pairs: Array, sums: Array) -> None:
    for row in range(len(pairs)):
        found = _cross(lists, labels, roots, pairs[row, 0], pairs[row, 1])
        sums[0, row], sums[1, row], sums[2, row] = found


@compiled
def _sum_at_nodes(
    lists: Lists, labels: Array, roots: Array, children: Array, found_at: Array, sums: Array
) -> None:
    """Cross each node's children, and then add the right one's list to the left one's."""
    spans, kinds, counts = lists
    for row in range(len(children)):
        node, left, right = len(children) + 1 + row, children[row, 0], children[row, 1]
        sums[0, row], sums[1, row], sums[2, row] = _cross(lists, labels, roots, left, right)
        start, stop = spans[left, 0], spans[left, 1]
        for at in range(start, stop):
            found_at[kinds[at]] = at
        for at in range(spans[right, 0], spans[right, 1]):
            earlier = found_at[kinds[at]]
            if start <= earlier < stop and kinds[earlier] == kinds[at]:
                counts[earlier] += counts[at]
            else:
                kinds[stop], counts[stop] = kinds[at], counts[at]
                stop += 1
        spans[node, 1] = stop
