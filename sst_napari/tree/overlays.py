"""A tree as pictures: border probabilities, uncertainty and the layout of its dendrogram."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.tree.regions import Regions
from sst_napari.tree.structure import common_ancestors, leaf_spans, subtree_sums
from sst_napari.tree.tree import Tree


def border_probabilities(tree: Tree) -> Array:
    """For each of the regions' edges, the chance that a sample has a border there."""
    chances = 1 - tree.marginals[tree.edge_nodes]
    if tree.evidence.background is not None:
        chances = chances * ~tree.is_background[tree.regions.edges].all(axis=1)
    return np.asarray(chances)


def draw_edges(regions: Regions, values: Array) -> Array:
    """An image that has each edge's value on both sides of its border, and 0 elsewhere."""
    drawn = np.zeros(regions.labels.size, values.dtype)
    for side in regions.cracks:
        np.maximum.at(drawn, side, values[regions.crack_edges])
    return _thickened(drawn.reshape(regions.labels.shape), regions)


def outlines(regions: Regions) -> Array:
    """255 along every border and 0 elsewhere. Lines are thicker in a large image."""
    drawn = np.zeros(regions.labels.size, np.uint8)
    drawn[regions.cracks[0]] = 255
    return _thickened(drawn.reshape(regions.labels.shape), regions)


def _thickened(lines: Array, regions: Regions) -> Array:
    """Lines wide enough to be seen on a view that shows about a thousand regions."""
    width = int((lines.size / max(regions.count, 200)) ** (1 / lines.ndim) / 50)
    return np.asarray(ndimage.maximum_filter(lines, width)) if width > 1 else lines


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
    """The mean of `uncertainty` over the pixels that are not background."""
    weights = tree.regions.areas * ~tree.is_background[: tree.leaf_count]
    return float(uncertainty(tree) @ weights / max(weights.sum(), 1))


def node_centres(tree: Tree) -> Array:
    """Each node's centre of mass, as an index along every axis."""
    moments = subtree_sums(tree.children, tree.regions.centres * tree.regions.areas[:, None])
    centres: Array = moments / tree.areas[:, None]
    return centres


def dendrogram_layout(tree: Tree) -> Array:
    """Each node's (x, y). Leaves are one apart; y is from 0 to 1 and grows as marginals fall.

    A part of y is the number of leaves, so that merges that are equally sure stay apart.
    """
    places = leaf_spans(tree.children)[:, 0].astype(float)
    for node, (left, right) in enumerate(tree.children.tolist(), tree.leaf_count):
        places[node] = (places[left] + places[right]) / 2
    counts = subtree_sums(tree.children, np.ones(tree.leaf_count))
    growth = np.log(counts) / np.log(max(tree.leaf_count, 2))
    return np.column_stack([places, 0.6 * (1 - tree.with_bias(0).marginals) + 0.4 * growth])
