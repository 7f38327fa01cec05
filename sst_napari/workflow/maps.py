"""The maps that can be laid over an image while its tree is explored, and their legends."""

from typing import NamedTuple

import numpy as np

from sst_napari.arrays import Array
from sst_napari.metrics.classes import oracle_labelling
from sst_napari.metrics.segmentations import differences
from sst_napari.tree import overlays
from sst_napari.tree.regions import paint
from sst_napari.tree.tree import Tree
from sst_napari.workflow.findings import Findings
from sst_napari.workflow.sampling import Sample


class MapLegend(NamedTuple):
    """What a map shows, and what the two ends of its colours mean."""

    title: str
    low: str
    high: str
    is_of_lines: bool = False
    """Whether it runs from a thin line to a bold one, and not through colours."""


LEGENDS = {
    "tree": MapLegend("Marginal across a border", "1", "0", is_of_lines=True),
    "borders": MapLegend("Chance of a border", "0", "1"),
    "uncertainty": MapLegend("Segment varies", "0", "50%+"),
    "error": MapLegend("Error", "none", "worst 2%"),
    "differences": MapLegend("Against the truth", "same", "differs"),
    "pinned": MapLegend("Against the pinned", "same", "50%+"),
    "pairs": MapLegend("In one segment", "never", "always"),
    "disagreement": MapLegend("Annotators", "agree", "differ"),
    "probability": MapLegend("Probability", "0", "1"),
    "class uncertainty": MapLegend("Over samples", "sure", "unsure"),
    "changed": MapLegend("Context", "kept", "changed"),
}


def draw_map(
    name: str,
    sample: Sample,
    findings: Findings | None = None,
    chosen: int = 0,
    pinned: Tree | None = None,
) -> Array | None:
    """Draw a map from 0 to 255 or, for "oracle", labels. Return None if it cannot be drawn yet.

    `name` is "uncertainty", "pinned", "error", "differences" or "oracle". `chosen` is
    the ground truth that the last two are about.
    """
    tree, superpixels = sample.tree, sample.tree.superpixels
    if name == "uncertainty":
        return paint(superpixels, as_bytes(overlays.uncertainty(tree) * 2))
    if name == "pinned" and pinned is not None and pinned.superpixels.shape == superpixels.shape:
        return paint(superpixels, as_bytes(overlays.tree_difference(tree, pinned) * 2))
    if findings is None or findings.tree.regions is not tree.regions:
        return None
    errors, match = findings.diagnosis.leaf_errors, findings.matches[chosen]
    if name == "error":
        return paint(superpixels, as_bytes(errors / max(np.quantile(errors, 0.98), 0.05)))
    if name == "differences":
        return as_bytes(differences(paint(superpixels, match.leaves), match.truth))
    if name == "oracle":
        return match.truth_colours.shown(oracle_labelling(sample.labels(), match.truth))
    return None


def as_bytes(values: Array) -> Array:
    """Scale values from 0 to 1 to 8 bits."""
    return np.asarray(np.clip(values * np.float32(255) + 0.5, 0, 255), np.uint8)
