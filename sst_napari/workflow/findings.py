"""How a tree compares with ground truths."""

from dataclasses import dataclass

import numpy as np

from sst_napari.arrays import Array
from sst_napari.colouring import Colours, colours_like_tree
from sst_napari.metrics.diagnosis import Diagnosis, diagnose
from sst_napari.metrics.distribution import (
    SAMPLES,
    match_samples,
    rand_indices,
    score_annotators,
    score_tree,
)
from sst_napari.metrics.glossary import SAW_TRUTHS
from sst_napari.metrics.segmentations import mostly_background
from sst_napari.progress import Progress, silent
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.tree import Tree
from sst_napari.tree.truths import TruthSums, check_truths

ANNOTATORS = "Annotators"
"""The title of the ground truths' scores against each other."""


@dataclass(frozen=True, eq=False)
class Match:
    """A ground truth, and the sample that is matched with it."""

    name: str
    truth: Array
    leaves: Array
    rand: float
    truth_colours: Colours


@dataclass(frozen=True, eq=False)
class Findings:
    """How a tree compares with ground truths."""

    tree: Tree
    scores: dict[str, dict[str, float]]
    """By column title: this tree, the pinned one, and the annotators."""
    diagnosis: Diagnosis
    matches: list[Match]


def compare(
    tree: Tree,
    named: dict[str, Array],
    pinned: Tree | None = None,
    annotators: dict[str, float] | None = None,
    progress: Progress = silent,
    mixture: Mixture | None = None,
) -> Findings:
    """Score a tree, the mixture at the tree's bias, and a pinned tree against ground truths.

    `annotators` saves time: it is `scores[ANNOTATORS]` of earlier findings for the same truths.
    """
    truths = check_truths(list(named.values()), tree.superpixels.shape)
    objects = mostly_background(truths)
    scores = {_column_title("This tree", tree): score_tree(tree, truths, objects=objects)}
    progress("", 0)
    if mixture is not None and len(mixture.trees) > 1:
        scores["Mixture"] = score_tree(mixture.with_bias(tree.bias), truths, objects=objects)
    if pinned is not None:
        scores[_column_title("Pinned", pinned)] = score_tree(pinned, truths, objects=objects)
    scores[ANNOTATORS] = annotators or score_annotators(truths, objects)
    progress("", 0)
    drawn = np.array([tree.stable_labels(row) for row in tree.sample_nodes(SAMPLES, seed=0)])
    indices = rand_indices(drawn, TruthSums(tree.superpixels, truths))
    matches = [
        Match(name, truth, drawn[row], float(rands[row]), colours_like_tree(tree, truth))
        for name, truth, row, rands in zip(
            named, truths, match_samples(indices), indices.T, strict=True
        )
    ]
    return Findings(tree, scores, diagnose(tree, truths), matches)


def _column_title(title: str, tree: Tree) -> str:
    """Give a tree's title as it stands beside its scores, which says if it saw the truths."""
    return f"{title}\n({SAW_TRUTHS})" if tree.saw_truths else title
