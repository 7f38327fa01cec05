"""How each overlay of a tree is drawn. Recipes run in a worker."""

from collections.abc import Callable

import numpy as np

from sst_napari.arrays import Array
from sst_napari.metrics.classes import oracle_labelling
from sst_napari.metrics.segmentations import differences
from sst_napari.pictures import drawn_lines, fitted
from sst_napari.tree import overlays
from sst_napari.tree.regions import paint
from sst_napari.tree.tree import Tree
from sst_napari_plugin.state.comparison import Comparison

DRAWN_NODES = 100
"""The tree on the image stops at this many of the largest nodes."""
LINES_SIDE = 800
Recipe = tuple[tuple[object, ...], Callable[[], Array]]
"""What a drawing depends on, and how to make it."""


def recipes_for(tree: Tree, nodes: Array, comparison: Comparison) -> dict[str, Recipe]:
    """One for each overlay that can be drawn now."""
    regions = tree.regions
    findings, pinned = comparison.findings, comparison.pinned

    def leaves(values: Array) -> Array:
        return paint(regions.labels, _bytes(values))

    def sample() -> Array:
        return paint(regions.labels, sample_colours(tree, nodes))

    recipes: dict[str, Recipe] = {
        "sample": ((nodes,), sample),
        "superpixels": ((regions,), lambda: overlays.outlines(regions)),
        "borders": (
            (tree.marginals,),
            lambda: overlays.draw_edges(regions, _bytes(overlays.border_probabilities(tree))),
        ),
        "uncertainty": ((tree.marginals,), lambda: leaves(overlays.uncertainty(tree) * 2)),
        "tree": ((tree.children,), lambda: branches(tree)),
    }
    if findings is not None and findings.tree.regions is regions:
        errors, match = findings.diagnosis.leaf_errors, findings.matches[comparison.chosen]
        recipes["error"] = (
            (findings,),
            lambda: leaves(errors / max(np.quantile(errors, 0.98), 0.05)),
        )
        recipes["differences"] = (
            (match,),
            lambda: _bytes(differences(paint(regions.labels, match.leaves), match.truth)),
        )
        recipes["oracle"] = (match, nodes), lambda: oracle_labelling(sample(), match.truth)
    if pinned is not None and pinned.superpixels.shape == regions.labels.shape:
        recipes["pinned"] = (
            (pinned, tree.marginals),
            lambda: leaves(overlays.tree_difference(tree, pinned) * 2),
        )
    return recipes


def _bytes(values: Array) -> Array:
    return np.asarray(np.clip(values * 255 + 0.5, 0, 255), np.uint8)


def sample_colours(tree: Tree, nodes: Array) -> Array:
    """In the narrowest type, which napari can show without converting it."""
    return tree.stable_labels(nodes).astype(np.min_scalar_type(tree.leaf_count))


def branches(tree: Tree, path: Array | None = None) -> Array:
    """Lines from each node's centre to its parent's: along a path, or below the largest nodes."""
    largest = np.argsort(-tree.areas[tree.leaf_count :])[:DRAWN_NODES]
    nodes = tree.children[largest].ravel() if path is None else path
    strengths = 1 / (1 + np.arange(len(nodes)) / 12 * (path is None)) ** 1.3
    shape = tree.superpixels.shape
    centres = (overlays.node_centres(tree) + 0.5) * LINES_SIDE / max(shape) - 0.5
    lines = centres[np.c_[nodes, tree.parents[nodes]]]
    return drawn_lines(lines, strengths, fitted(shape, LINES_SIDE), 2 if path is None else 3)
