"""Exact sums over all pixel pairs, against several ground truths.

Pixels with the same labels in every truth are interchangeable. Each such kind of pixel is counted
per superpixel, and a sum over pixel pairs becomes a sum over pairs of kinds.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sst_napari.arrays import Array, compiled
from sst_napari.errors import MAX_ANNOTATORS, InputError
from sst_napari.numbering import combinations_of, common_runs, renumber
from sst_napari.tree.pairs import PairSums
from sst_napari.tree.subsets import sums_by_subsets

UNLABELLED = -1
KINDS_PER_SUBSET = 150
"""With more kinds of pixel than this for each subset of the truths, subsets are the quicker way."""


def check_truths(truths: Sequence[ArrayLike] | Array, shape: tuple[int, ...]) -> list[Array]:
    """The truths as integer arrays of the image's shape. Negative labels are unlabelled."""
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
        """Of shape (3, P): a, b and the number of pixel pairs, between pairs of superpixels."""
        return _between(*_rows(self.counts), self.labels, pairs)

    def inside_sums(self) -> Array:
        """Of shape (3, M): the same over the pairs of distinct pixels inside each superpixel."""
        each = np.arange(self.counts.shape[0])
        labelled = self.counts @ (self.labels >= 0).any(axis=1)
        inside: Array = (self.pair_sums(np.c_[each, each]) - np.outer([1, 0, 1], labelled)) / 2
        return inside

    def counted_node_sums(self, children: Array) -> Array:
        """Of shape (3, M - 1): the same over the pairs that each internal node merges."""
        known = self.labels >= 0
        full = np.flatnonzero(known.all(axis=1))
        is_quicker = len(full) > KINDS_PER_SUBSET * 2 ** known.shape[1]
        if is_quicker and len(full) == np.count_nonzero(known.any(axis=1)):
            return sums_by_subsets(self.counts[:, full], self.labels[full], children)
        return _at_nodes(*_rows(self.counts), self.labels, children)

    def node_sums(self, children: Array) -> Array:
        return self.counted_node_sums(children)[:2]

    def group_counts(self, groups: Array) -> sparse.csr_array:
        """`counts` for groups of superpixels."""
        pooling = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
        return pooling @ self.counts

    def group_sums(self, groups: Array) -> Array:
        pooled = self.group_counts(groups)
        pairs = np.column_stack(np.triu_indices(pooled.shape[0], 1))
        sums = _between(*_rows(pooled), self.labels, pairs)
        return PairSums(pairs, sums[:2]).group_sums(np.arange(pooled.shape[0]))


def _rows(counts: sparse.csr_array) -> tuple[Array, Array, Array]:
    return counts.indptr.astype(np.int64), counts.indices.astype(np.int64), counts.data


@compiled
def _roots(truths: int) -> Array:
    """By the number of truths that label a pair and that join it: √q, √(1 - q) and 1."""
    table = np.zeros((truths + 1, truths + 1, 3))
    for seen in range(1, truths + 1):
        for same in range(seen + 1):
            table[seen, same] = np.sqrt(same / seen), np.sqrt(1 - same / seen), 1.0
    return table


@compiled
def _cross(
    kinds: Array,
    counts: Array,
    other_kinds: Array,
    other_counts: Array,
    labels: Array,
    roots: Array,
) -> tuple[float, float, float]:
    together = apart = total = 0.0
    for i in range(len(kinds)):
        for j in range(len(other_kinds)):
            seen = same = 0
            for truth in range(labels.shape[1]):
                one, other = labels[kinds[i], truth], labels[other_kinds[j], truth]
                both = (one >= 0) & (other >= 0)
                seen += both
                same += both & (one == other)
            pairs = counts[i] * other_counts[j]
            together += pairs * roots[seen, same, 0]
            apart += pairs * roots[seen, same, 1]
            total += pairs * roots[seen, same, 2]
    return together, apart, total


@compiled
def _between(starts: Array, kinds: Array, counts: Array, labels: Array, pairs: Array) -> Array:
    roots = _roots(labels.shape[1])
    sums = np.empty((3, len(pairs)))
    for row in range(len(pairs)):
        one = slice(starts[pairs[row, 0]], starts[pairs[row, 0] + 1])
        other = slice(starts[pairs[row, 1]], starts[pairs[row, 1] + 1])
        sums[:, row] = _cross(kinds[one], counts[one], kinds[other], counts[other], labels, roots)
    return sums


@compiled
def _at_nodes(starts: Array, kinds: Array, counts: Array, labels: Array, children: Array) -> Array:
    roots = _roots(labels.shape[1])
    leaves = range(len(children) + 1)
    node_kinds = [kinds[starts[leaf] : starts[leaf + 1]] for leaf in leaves]
    node_counts = [counts[starts[leaf] : starts[leaf + 1]] for leaf in leaves]
    sums = np.empty((3, len(children)))
    tally, present = np.zeros(len(labels)), np.empty(len(labels), np.int64)
    for row in range(len(children)):
        left, right = children[row]
        sums[:, row] = _cross(
            node_kinds[left],
            node_counts[left],
            node_kinds[right],
            node_counts[right],
            labels,
            roots,
        )
        found = 0
        for child in (left, right):
            for kind, count in zip(node_kinds[child], node_counts[child]):  # noqa: B905
                if tally[kind] == 0:
                    present[found] = kind
                    found += 1
                tally[kind] += count
            node_kinds[child], node_counts[child] = kinds[:0], counts[:0]
        node_kinds.append(present[:found].copy())
        node_counts.append(tally[present[:found]])
        tally[present[:found]] = 0
    return sums
