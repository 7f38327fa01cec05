"""Where a tree disagrees with the ground truths, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sst_napari.arrays import Array
from sst_napari.metrics.distribution import node_errors
from sst_napari.tree.structure import common_ancestors, cut_into, leaf_spans
from sst_napari.tree.tree import Tree
from sst_napari.tree.truths import TruthSums

ALL_PAIRS_UP_TO = 1500
MATRIX_SIDE = 200
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Diagnosis:
    """The Hellinger distance, taken apart."""

    node_errors: Array
    """Each node's part of the distance."""
    best_marginals: Array
    """The marginal that would suit each node's pixel pairs best."""
    leaf_errors: Array
    """Each superpixel's mean distance to all other pixels."""
    split: dict[str, float]
    """The parts that are due to the superpixels, the tree's structure and its marginals."""
    predicted_matrix: Array
    annotated_matrix: Array
    """The chance of sharing a segment, between up to 200 regions in the dendrogram's order."""
    calibration: Array
    """Rows of (mean marginal, annotators' mean share, share of all pixel pairs)."""


def diagnose(tree: Tree, truths: Sequence[Array]) -> Diagnosis:
    """Take a tree's Hellinger distance apart.

    Past 1,500 superpixels, the error map and the superpixels' part use the sparse pairs.
    """
    sums = TruthSums(tree.superpixels, truths)
    errors, counts = node_errors(tree, sums)
    total, leaves = max(counts.sum(), 1), tree.leaf_count
    at_nodes = sums.counted_node_sums(tree.children)
    free = np.hypot(at_nodes[0], at_nodes[1])
    best = np.divide(at_nodes[0], free, out=np.zeros_like(free), where=free > 0) ** 2

    pairs, weights = _pairs(tree)
    together, apart, number = sums.pair_sums(pairs)
    marginals = tree.marginals[common_ancestors(tree.children, pairs[:, 0], pairs[:, 1])]
    wrong = number - together * np.sqrt(marginals) - apart * np.sqrt(1 - marginals)
    around = np.bincount(pairs.ravel(), (wrong * weights).repeat(2), leaves) + 2 * errors[:leaves]

    pair_floor = errors[:leaves].sum() + np.sum(number - np.hypot(together, apart))
    tree_floor = errors[:leaves].sum() + np.sum(at_nodes[2] - free)
    parts = np.maximum(np.diff([0, pair_floor, tree_floor, errors.sum()]), 0) / total
    predicted, annotated, areas = _matrices(tree, sums)
    return Diagnosis(
        errors / total,
        np.r_[np.ones(leaves), best],
        around / tree.regions.areas / tree.superpixels.size,
        dict(zip(("superpixels", "structure", "marginals"), parts.tolist(), strict=True)),
        predicted,
        annotated,
        _calibration(predicted, annotated, areas),
    )


def _pairs(tree: Tree) -> tuple[Array, Array]:
    """Choose pairs of superpixels, and how many like it each stands for."""
    if tree.leaf_count <= ALL_PAIRS_UP_TO:
        pairs = np.column_stack(np.triu_indices(tree.leaf_count, 1))
        return pairs, np.ones(len(pairs))
    pairs = tree.affinities.pairs
    return pairs, np.maximum(tree.affinities.weights / tree.areas[pairs].prod(axis=1), 1)


def _matrices(tree: Tree, sums: TruthSums) -> tuple[Array, Array, Array]:
    groups = cut_into(tree.children, MATRIX_SIDE)
    members = np.unique(groups, return_index=True)[1]
    order = np.argsort(leaf_spans(tree.children)[members, 0])
    first, second = np.triu_indices(len(order), 1)
    predicted = np.eye(len(order))
    nodes = common_ancestors(tree.children, members[order[first]], members[order[second]])
    predicted[first, second] = predicted[second, first] = tree.marginals[nodes]
    counts = sums.group_counts(groups)[order]
    joined, seen = np.zeros_like(predicted), np.zeros_like(predicted)
    for labels in sums.labels.T:
        kinds = np.flatnonzero(labels >= 0)
        shape = len(labels), labels.max() + 2
        table = counts @ sparse.csr_array((np.ones(len(kinds)), (kinds, labels[kinds])), shape)
        joined += (table @ table.T).toarray()
        seen += np.outer(table.sum(axis=1), table.sum(axis=1))
    return predicted, joined / np.maximum(seen, 1), np.triu(seen, 1)


def _calibration(predicted: Array, annotated: Array, weights: Array) -> Array:
    bins = np.minimum(predicted * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int).ravel()
    mass, *sums = (np.bincount(bins, (weights * x).ravel()) for x in (1, predicted, annotated))
    used = mass > 0
    return np.column_stack([*(part[used] / mass[used] for part in sums), mass[used] / mass.sum()])
