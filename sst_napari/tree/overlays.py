"""A tree as pictures: border probabilities, uncertainty and the layout of its dendrogram."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from sst_napari.arrays import Array
from sst_napari.tree.structure import common_ancestors, leaf_spans, subtree_sums
from sst_napari.tree.tree import Tree

SURE, AXIS_SPAN = 0.99, (0.22, 0.9)
"""The marginal at which a dendrogram's axis begins, and the heights that the axis spans."""


def border_probabilities(tree: Tree) -> Array:
    """For each of the regions' edges, the chance that a sample has a border there."""
    chances = 1 - tree.marginals[tree.edge_nodes]
    if tree.evidence.background is not None:
        chances = chances * ~tree.is_background[tree.regions.edges].all(axis=1)
    return np.asarray(chances)


def tree_difference(tree: Tree, other: Tree) -> Array:
    """Per superpixel of `tree`, one minus the overlap of its expected segments in the two trees."""
    pairs, weights = tree.affinities.pairs, tree.affinities.weights
    theirs = other.superpixels.ravel()[tree.regions.inner_pixels][pairs].astype(np.int64)
    own, foreign = (
        t.marginals[common_ancestors(t.children, *p.T)] for t, p in ((tree, pairs), (other, theirs))
    )
    gap, union = (
        np.bincount(pairs.ravel(), (weights * values).repeat(2), tree.leaf_count)
        for values in (np.abs(own - foreign), np.maximum(own, foreign))
    )
    return np.asarray(gap / (union + tree.regions.areas**2))


def uncertainty(tree: Tree) -> Array:
    """Per superpixel, how much its segment varies between samples, from 0 to 1.

    It is one minus the Dice overlap to expect between its segments in two samples, taken as a
    ratio of expectations.
    """
    shared, size = tree.areas * 0, tree.areas * 0
    marginals, areas = tree.marginals.tolist(), tree.areas.tolist()
    for node, pair in reversed(list(enumerate(tree.children.tolist(), tree.leaf_count))):
        for child, sibling in (pair, pair[::-1]):
            size[child] = size[node] + marginals[node] * areas[sibling]
            shared[child] = shared[node] + marginals[node] ** 2 * areas[sibling]
    doubt: Array = 1 - (shared + tree.areas) / (size + tree.areas)
    return doubt[: tree.leaf_count]


def image_uncertainty(tree: Tree) -> float:
    """Average `uncertainty` over the pixels that are not background."""
    weights = tree.regions.areas * ~tree.is_background[: tree.leaf_count]
    return float(uncertainty(tree) @ weights / max(weights.sum(), 1))


def node_centres(tree: Tree) -> Array:
    """Find each node's centre of mass, as an index along every axis."""
    moments = subtree_sums(tree.children, tree.regions.centres * tree.regions.areas[:, None])
    centres: Array = moments / tree.areas[:, None]
    return centres


def height_of(marginals: ArrayLike) -> Array:
    """Give marginals their heights in a dendrogram, whose axis is linear in the log-odds."""
    return np.asarray(np.interp(-logit(marginals), -logit([SURE, 1 - SURE]), AXIS_SPAN))


def dendrogram_layout(tree: Tree) -> Array:
    """Place each node at (x, y). Leaves are one apart, and y is the marginal's `height_of`.

    Beyond the axis's ends y follows the number of leaves, so that sure merges and cuts stay apart.
    """
    places = leaf_spans(tree.children)[:, 0].astype(float)
    for node, (left, right) in enumerate(tree.children.tolist(), tree.leaf_count):
        places[node] = (places[left] + places[right]) / 2
    counts = subtree_sums(tree.children, np.ones(tree.leaf_count))
    growth = np.log(counts) / np.log(max(tree.leaf_count, 2))
    marginals, (low, high) = tree.with_bias(0).marginals, AXIS_SPAN
    heights = np.where(marginals > SURE, low * growth, height_of(marginals))
    heights = np.where(marginals < 1 - SURE, high + (1 - high) * growth, heights)
    return np.column_stack([places, heights])


def axis_marks() -> list[tuple[float, str]]:
    """List the heights and the texts of the marks on a dendrogram's axis, from the lowest."""
    return [(float(height_of(mark)), f"{mark:g}") for mark in (SURE, 0.9, 0.5, 0.1, 1 - SURE)]
