"""A dendrogram's lines, and their colours."""

import numpy as np

from sst_napari.arrays import Array
from sst_napari.pictures import PALETTE, heat
from sst_napari.tree.structure import leaf_spans
from sst_napari.tree.tree import Tree
from sst_napari.workflow.findings import Findings
from sst_napari.workflow.sampling import Sample

HEAT_STEPS = 12


def branches(tree: Tree, places: Array, nodes: Array) -> Array:
    """Return (N, 4, 2): the corners of the ∏ from each node's one child to its other."""
    left, right = places[tree.children[nodes - tree.leaf_count]].transpose(1, 0, 2)
    top = places[nodes, 1]
    return np.stack([left, np.c_[left[:, 0], top], np.c_[right[:, 0], top], right], axis=1)


def stems(tree: Tree, places: Array, nodes: list[int]) -> Array:
    """Return (N, 3, 2): the line from each node up and across to its parent."""
    below = np.array([node for node in nodes if tree.parents[node] >= 0], int)
    start, stop = places[below], places[tree.parents[below]]
    return np.stack([start, np.c_[start[:, 0], stop[:, 1]], stop], axis=1)


def inner_nodes_under(tree: Tree, node: int) -> Array:
    """List a node and all below it, without the leaves."""
    spans = leaf_spans(tree.children)
    nodes = np.flatnonzero((spans[:, 0] >= spans[node, 0]) & (spans[:, 1] <= spans[node, 1]))
    return nodes[nodes >= tree.leaf_count]


def segment_shades(sample: Sample) -> tuple[Array, Array]:
    """Shade each node that lies in one segment by that segment's colour, and the others by 0.

    Returns each node's shade, and each shade's RGB.
    """
    spans = leaf_spans(sample.tree.children)
    labels = sample.leaf_colours[np.argsort(spans[: sample.tree.leaf_count, 0])]
    runs, first = np.cumsum(np.r_[0, labels[1:] != labels[:-1]]), labels[spans[:, 0]]
    is_whole = (runs[spans[:, 0]] == runs[spans[:, 1] - 1]) & (first > 0)
    shades = np.where(is_whole, (first - 1) % len(PALETTE) + 1, 0)
    return shades, np.r_[[[0, 0, 0]], PALETTE * 230].astype(int)


def error_shades(findings: Findings) -> tuple[Array, Array]:
    """Shade each node by its error, in the same form as `segment_shades`."""
    errors = np.maximum(findings.diagnosis.node_errors, 0)
    shares = errors / errors[findings.tree.leaf_count :].max(initial=1e-12)
    shades = np.round(np.sqrt(np.minimum(shares, 1)) * HEAT_STEPS).astype(int)
    return shades, heat(0.3 + 0.55 * np.linspace(0, 1, HEAT_STEPS + 1))
