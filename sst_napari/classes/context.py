"""Context features: class probabilities averaged over each superpixel's surroundings."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np
from scipy import sparse

from sst_napari.arrays import Array, compiled
from sst_napari.pictures import fitted, resize_labels
from sst_napari.tree.structure import subtree_sums
from sst_napari.tree.tree import Tree

Context = Literal[
    "layer_above",
    "layer_below",
    "window_above",
    "window_below",
    "neighbours",
    "ancestors",
    "similar",
]
Averaging = Callable[[Array], Array]
"""From (M, classes) probabilities to context of the same shape."""

WINDOW = range(5, 11)
"""The paper's window is 5 to 10 pixels deep; the context is the mean over those depths."""
REFERENCE_SIDE = 320
"""Pixels are those of the paper's images, whose longer side is this."""
SIMILAR, SIMILAR_SHARPNESS, SIMILAR_POOL = 12, 10.0, 1000


def averagings(tree: Tree, reduced: Array, kinds: Sequence[Context]) -> list[Averaging]:
    """Make one function for each kind of context. `reduced` are the superpixels' features."""
    makers: dict[Context, Callable[[], Averaging]] = {
        "layer_above": lambda: _vertical(tree, [1], -1),
        "layer_below": lambda: _vertical(tree, [1], 1),
        "window_above": lambda: _vertical(tree, WINDOW, -1),
        "window_below": lambda: _vertical(tree, WINDOW, 1),
        "neighbours": lambda: _neighbours(tree),
        "ancestors": lambda: partial(_ancestors, tree),
        "similar": lambda: _similar(tree, reduced),
    }
    return [makers[kind]() for kind in kinds]


def _weighted(rows: Array, columns: Array, weights: Array, count: int) -> Averaging:
    table = sparse.csr_array((weights, (rows, columns)), (count, count))
    totals = np.maximum(table.sum(axis=1), 1e-12)[:, None]
    return lambda probabilities: table @ probabilities / totals


def _vertical(tree: Tree, depths: Sequence[int], direction: int) -> Averaging:
    """Average over the pixels straight above or below a superpixel's rim, within the image."""
    labels = tree.superpixels
    if tree.evidence.object_area is None:
        labels = resize_labels(labels, fitted(labels.shape, REFERENCE_SIDE))
    labels = labels[::direction]
    rows, columns = np.nonzero(labels[:-1] != labels[1:])
    steps = np.arange(1, max(depths) + 1)
    shares = [sum(1 / depth for depth in depths if step <= depth) for step in steps]
    places = rows[:, None] + steps
    seen = labels[np.minimum(places, len(labels) - 1), columns[:, None]]
    own = np.broadcast_to(labels[rows, columns][:, None], seen.shape)
    weights = (places < len(labels)) * (seen != own) * np.array(shares)
    return _weighted(own.ravel(), seen.ravel(), weights.ravel(), tree.leaf_count)


def _neighbours(tree: Tree) -> Averaging:
    """Average over the neighbours, by the length of the shared border."""
    edges, lengths = tree.regions.edges, tree.regions.edge_lengths
    return _weighted(edges.ravel(), edges[:, ::-1].ravel(), lengths.repeat(2), tree.leaf_count)


def _ancestors(tree: Tree, probabilities: Array) -> Array:
    """Average over the rest of a superpixel's expected segment, by its ancestors' marginals."""
    masses = np.c_[probabilities, np.ones(tree.leaf_count)] * tree.regions.areas[:, None]
    sums = subtree_sums(tree.children, masses)
    gathered = np.zeros_like(sums)
    _gather_siblings(tree.children, tree.marginals, sums, gathered)
    leaves = gathered[: tree.leaf_count]
    return np.asarray(leaves[:, :-1] / (leaves[:, -1:] + 0.2 * tree.regions.areas[:, None]))


@compiled
def _gather_siblings(children: Array, marginals: Array, sums: Array, gathered: Array) -> None:
    for row in range(len(children) - 1, -1, -1):
        node, left, right = len(children) + 1 + row, children[row, 0], children[row, 1]
        for column in range(sums.shape[1]):
            above = gathered[node, column]
            gathered[left, column] = above + marginals[node] * sums[right, column]
            gathered[right, column] = above + marginals[node] * sums[left, column]


def _similar(tree: Tree, reduced: Array) -> Averaging:
    """Average over the superpixels that look most alike, among the largest thousand."""
    pool = np.argsort(-tree.regions.areas, kind="stable")[:SIMILAR_POOL]
    centred = (reduced - reduced.mean(axis=0)).astype(np.float32)
    units = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)
    cosines = units @ units[pool].T
    cosines[pool, np.arange(len(pool))] = -np.inf
    count = min(SIMILAR, len(pool))
    best = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
    weights = np.exp(SIMILAR_SHARPNESS * np.take_along_axis(cosines, best, 1))
    rows = np.arange(tree.leaf_count).repeat(count)
    return _weighted(rows, pool[best].ravel(), weights.ravel(), tree.leaf_count)
