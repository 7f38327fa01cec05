"""Scores of a distribution over segmentations against the annotators'."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from sst_napari.arrays import Array
from sst_napari.metrics.glossary import SCORES
from sst_napari.metrics.masks import are_masks, as_cells, as_marks, score_masks, score_readers
from sst_napari.metrics.overlap import Overlap
from sst_napari.metrics.segmentations import mean_scores, mostly_background, score_segmentation
from sst_napari.numbering import renumber
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.tree import Tree
from sst_napari.tree.truths import TruthSums, check_truths

SAMPLES = 100
PIXEL_PAIRS = 300_000


def hellinger(tree: Tree | Mixture, truths: Sequence[ArrayLike] | Array) -> float:
    """Measure how far a distribution over segmentations is from the annotators'.

    For two pixels, let p be the chance that a sample puts them in one segment, and q the share of
    the truths that do. The result is the mean of 1 - √(pq) - √((1 - p)(1 - q)) over all pairs of
    distinct pixels: the squared Hellinger distance of section 3.2 in the paper. For a tree it
    is exact. For a mixture over more than 775 pixels, it is estimated from 300,000 random pairs,
    always the same, to about 0.0002.

    Parameters
    ----------
    tree : Tree or Mixture
        It is scored at its bias.
    truths : sequence of arrays of int, each shaped like `tree.superpixels`
        0 is a segment like any other. A negative label is unlabelled: a pair counts only in the
        truths that label both its pixels, and not at all if none does.

    Returns
    -------
    float
        From 0, for the annotators' own distribution, to 1.

    Raises
    ------
    InputError
        If a truth has another shape or holds fractions, or there are none or more than 100.

    References
    ----------
    J. Snell and R. S. Zemel, "Stochastic Segmentation Trees for Multiple Ground Truths",
    Uncertainty in Artificial Intelligence, 2017.

    Examples
    --------
    >>> tree = Tree([[0, 1]], [[0, 1]], [0.5])
    >>> round(hellinger(tree, [[[1, 1]], [[1, 2]]]), 6)
    0.0
    """
    if isinstance(tree, Tree):
        return hellinger_from_sums(tree, TruthSums(tree.superpixels, truths))
    arrays = check_truths(truths, tree.trees[0].superpixels.shape)
    labelled = np.flatnonzero(np.any([truth >= 0 for truth in arrays], axis=0))
    if math.comb(len(labelled), 2) <= PIXEL_PAIRS:
        pairs = labelled[np.array(np.triu_indices(len(labelled), 1))]
    else:
        pairs = np.random.default_rng(0).choice(labelled, (2, PIXEL_PAIRS))
    seen, joined = np.zeros((2, pairs.shape[1]))
    for one, other in (truth.ravel()[pairs] for truth in arrays):
        seen += (one >= 0) & (other >= 0)
        joined += (one >= 0) & (one == other)
    shares, chances = joined[seen > 0] / seen[seen > 0], tree.pair_marginals(*pairs[:, seen > 0])
    overlap = np.sqrt(chances * shares) + np.sqrt((1 - chances) * (1 - shares))
    return float(max(1 - overlap.mean(), 0)) if len(overlap) else 0.0


def hellinger_from_sums(tree: Tree, sums: TruthSums) -> float:
    """Compute `hellinger` for truths that are already counted over the tree's superpixels."""
    errors, pairs = node_errors(tree, sums)
    return float(max(errors.sum(), 0) / max(pairs.sum(), 1))


def node_errors(tree: Tree, sums: TruthSums) -> tuple[Array, Array]:
    """Sum, for every node, the distance of the pixel pairs that it decides, and count them."""
    together, apart, pairs = np.c_[sums.inside_sums(), sums.counted_node_sums(tree.children)]
    return pairs - together * np.sqrt(tree.marginals) - apart * np.sqrt(1 - tree.marginals), pairs


def segmentation_hellinger(labels: Array, truths: Sequence[Array]) -> float:
    """Compute the distance of a single segmentation, whose marginals are all 0 or 1."""
    segments = renumber(labels)[1]
    hidden = [np.where(labels < 0, -1, truth) for truth in truths] if labels.min() < 0 else truths
    inside = TruthSums(segments, hidden).inside_sums().sum(axis=1)
    whole = TruthSums(np.zeros_like(segments), hidden).inside_sums()[:, 0]
    return float(1 - (inside[0] + whole[1] - inside[1]) / whole[2]) if whole[2] else 0.0


def rand_indices(samples: Array, sums: TruthSums) -> Array:
    """Compute the Rand index of each row of leaf labels with each truth, as (samples, truths)."""
    cells = sums.counts.tocoo()
    columns = []
    for labels in sums.labels.T:
        known = labels[cells.col] >= 0
        table = Overlap.tally(cells.row[known], labels[cells.col[known]], cells.data[known])
        overlaps = (Overlap.tally(row[table.found], table.true, table.counts) for row in samples)
        columns.append([overlap.rand() for overlap in overlaps])
    return np.array(columns).T


def match_samples(indices: Array) -> Array:
    """Match each truth with a sample. Samples are shared only if there are too few."""
    if len(indices) < indices.shape[1]:
        return np.asarray(indices.argmax(axis=0))
    return np.asarray(linear_sum_assignment(indices.T, maximize=True)[1])


def matching_rand_index(indices: Array) -> float:
    """Compute the paper's MRI (4.3), from `rand_indices`."""
    return float(indices[match_samples(indices), np.arange(indices.shape[1])].mean())


def _rand_spread(truths: Sequence[Array]) -> float:
    """Compute the expected 1 - Rand between two truths that are drawn independently."""
    overlaps = (Overlap.of(one, other) for one, other in combinations(truths, 2))
    apart = [1 - overlap.rand() for overlap in overlaps if overlap.has_pixels]
    return float(np.mean(apart)) * (1 - 1 / len(truths)) if apart else 0.0


def score_tree(
    tree: Tree | Mixture,
    truths: Sequence[ArrayLike] | Array,
    *,
    samples: int = SAMPLES,
    seed: int = 0,
    objects: bool | None = None,
) -> dict[str, float]:
    """Score a tree's samples and its best segmentation against the annotators.

    Parameters
    ----------
    tree : Tree or Mixture
    truths : sequence of arrays of int, each shaped like `tree.superpixels`
        0 is background, and a negative label is unlabelled.
    samples, seed : int, optional
        For the scores that are estimated from samples.
    objects : bool, optional
        Whether the scores of objects are given too; by default, if the truths are mostly
        background.

    Returns
    -------
    dict
        By the names in `SCORES`, the leading ones first. A score that the truths cannot inform is
        left out. If the truths are several readers' masks, those of `score_masks` lead.

    Raises
    ------
    InputError
        If a truth has another shape or holds fractions, or there are none or more than 100.

    Examples
    --------
    >>> tree = Tree([[0, 1, 2]], [[0, 1], [2, 3]], [0.9, 0.2])
    >>> score_tree(tree, [[[1, 1, 2]]])["covering"]
    1.0
    """
    arrays = [truth for truth in check_truths(truths, tree.superpixels.shape) if truth.max() >= 0]
    if not arrays:
        return {}
    sums = TruthSums(tree.superpixels, arrays)
    drawn = tree.sample_leaves(samples, seed=seed)
    indices = rand_indices(drawn, sums)
    areas = sums.counts.sum(axis=1)
    neighbours = [Overlap.tally(row, drawn[k - 1], areas) for k, row in enumerate(drawn)]
    variety = np.mean([1 - overlap.rand() for overlap in neighbours])
    objects = mostly_background(arrays) if objects is None else objects
    scores = {
        **score_segmentation(tree.segmentation(), arrays, objects, tree.spacing),
        "hellinger": hellinger_from_sums(tree, sums)
        if isinstance(tree, Tree)
        else hellinger(tree, arrays),
        "mri": matching_rand_index(indices),
        "ged": max(0.0, float(2 * (1 - indices.mean()) - variety - _rand_spread(arrays))),
        "spread": float(np.mean([overlap.voi() for overlap in neighbours])),
        "segments": float(drawn.max(axis=1).mean()),
    }
    if objects and are_masks(arrays):
        (leaves, *readers), areas = as_cells(tree.superpixels, *map(as_marks, arrays))
        scores |= score_masks(as_marks(drawn)[:, leaves], np.array(readers), areas)
    return _in_order(scores)


def score_annotators(truths: Sequence[Array], objects: bool | None = None) -> dict[str, float]:
    """Score each annotator against the others as `score_tree` would, and average.

    A lone annotator gets only a count of segments.
    """
    objects = mostly_background(truths) if objects is None else objects
    rows = []
    for index, own in enumerate(truths):
        row = {"segments": float(np.sum(renumber(own)[0] > 0))}
        rest = [*truths[:index], *truths[index + 1 :]]
        if others := [other for other in rest if Overlap.of(own, other).has_pixels]:
            row |= score_segmentation(own, others, objects)
            row["hellinger"] = segmentation_hellinger(own, others)
            row["mri"] = max(Overlap.of(own, other).rand() for other in others)
            row["ged"] = 2 * (1 - row["pri"]) - _rand_spread(others)
            row["spread"] = row["voi"]
        rows.append(row)
    if objects and are_masks(truths):
        rows = [row | own for row, own in zip(rows, score_readers(truths)[0], strict=True)]
    return _in_order(mean_scores(rows))


def _in_order(scores: dict[str, float]) -> dict[str, float]:
    return {name: scores[name] for name in SCORES if name in scores}
