"""The bias slider's range, and the preparation that lets it move at once."""

import numpy as np

from sst_napari.colouring import piece_colours
from sst_napari.tree.overlays import dendrogram_layout
from sst_napari.tree.regions import paint
from sst_napari.tree.tree import Tree

BIAS_RANGE = 8.0
"""A slider runs from minus this to this."""


def warm_tree(tree: Tree) -> Tree:
    """Compile and cache what the first drag of the bias slider would otherwise wait for."""
    for bias in (-BIAS_RANGE, BIAS_RANGE):
        tree.with_bias(bias)
    piece_colours(tree, tree.regions, tree.stable_labels(tree.sample_nodes(1, seed=0)[0]))
    for kind in (np.uint8, np.uint16, np.int32):
        paint(tree.superpixels[:1], tree.label_leaves(tree.cut_nodes()).astype(kind))
    dendrogram_layout(tree)
    _ = tree.parents, tree.edge_nodes
    return tree
