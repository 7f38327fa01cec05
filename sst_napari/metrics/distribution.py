"""Scores of a distribution over segmentations against the annotators'."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from sst_napari.arrays import Array
from sst_napari.metrics.glossary import SCORES
from sst_napari.metrics.overlap import Overlap
from sst_napari.metrics.segmentations import mean_scores, mostly_background, score_segmentation
from sst_napari.numbering import renumber
from sst_napari.tree.tree import Tree
from sst_napari.tree.truths import TruthSums, check_truths

SAMPLES = 100


def hellinger(tree: Tree, truths: Sequence[ArrayLike] | Array) -> float:
    """The paper's squared Hellinger distance (3.2), exactly, over all pairs of distinct pixels."""
    return hellinger_from_sums(tree, TruthSums(tree.superpixels, truths))


def hellinger_from_sums(tree: Tree, sums: TruthSums) -> float:
    """The same, for truths that are already counted over the tree's superpixels."""
    errors, pairs = node_errors(tree, sums)
    return float(max(errors.sum(), 0) / max(pairs.sum(), 1))


def node_errors(tree: Tree, sums: TruthSums) -> tuple[Array, Array]:
    """For every node, the summed distance of the pixel pairs that it decides, and their number."""
    together, apart, pairs = np.c_[sums.inside_sums(), sums.counted_node_sums(tree.children)]
    return pairs - together * np.sqrt(tree.marginals) - apart * np.sqrt(1 - tree.marginals), pairs


def segmentation_hellinger(labels: Array, truths: Sequence[Array]) -> float:
    """The distance of a single segmentation, whose marginals are all 0 or 1."""
    segments = renumber(labels)[1]
    hidden = [np.where(labels < 0, -1, truth) for truth in truths] if labels.min() < 0 else truths
    inside = TruthSums(segments, hidden).inside_sums().sum(axis=1)
    whole = TruthSums(np.zeros_like(segments), hidden).inside_sums()[:, 0]
    return float(1 - (inside[0] + whole[1] - inside[1]) / whole[2]) if whole[2] else 0.0


def rand_indices(samples: Array, sums: TruthSums) -> Array:
    """(samples, truths): the Rand index of each row of leaf labels with each truth."""
    cells = sums.counts.tocoo()
    columns = []
    for labels in sums.labels.T:
        known = labels[cells.col] >= 0
        table = Overlap.tally(cells.row[known], labels[cells.col[known]], cells.data[known])
        overlaps = (Overlap.tally(row[table.found], table.true, table.counts) for row in samples)
        columns.append([overlap.rand() for overlap in overlaps])
    return np.array(columns).T


def match_samples(indices: Array) -> Array:
    """Each truth's sample in the best matching. Samples are shared only if there are too few."""
    if len(indices) < indices.shape[1]:
        return np.asarray(indices.argmax(axis=0))
    return np.asarray(linear_sum_assignment(indices.T, maximize=True)[1])


def matching_rand_index(indices: Array) -> float:
    """The paper's MRI (4.3), from `rand_indices`."""
    return float(indices[match_samples(indices), np.arange(indices.shape[1])].mean())


def _spread(truths: Sequence[Array]) -> float:
    """The expected 1 - Rand between two truths that are drawn independently."""
    apart = sum(1 - Overlap.of(one, other).rand() for one, other in combinations(truths, 2))
    return 2 * apart / len(truths) ** 2


def score_tree(
    tree: Tree,
    truths: Sequence[ArrayLike] | Array,
    *,
    samples: int = SAMPLES,
    seed: int = 0,
    objects: bool | None = None,
) -> dict[str, float]:
    """Every score, the leading ones first. By default `objects` is `mostly_background`."""
    arrays = check_truths(truths, tree.superpixels.shape)
    sums = TruthSums(tree.superpixels, arrays)
    drawn = tree.sample_leaves(samples, seed=seed)
    indices = rand_indices(drawn, sums)
    neighbours = zip(drawn, np.roll(drawn, 1, axis=0), strict=True)
    variety = np.mean([1 - Overlap.tally(*pair, tree.regions.areas).rand() for pair in neighbours])
    objects = mostly_background(arrays) if objects is None else objects
    return _in_order(
        {
            **score_segmentation(tree.segmentation(), arrays, objects),
            "hellinger": hellinger_from_sums(tree, sums),
            "mri": matching_rand_index(indices),
            "ged": max(0.0, float(2 * (1 - indices.mean()) - variety - _spread(arrays))),
            "segments": float(drawn.max(axis=1).mean()),
        }
    )


def score_annotators(truths: Sequence[Array], objects: bool | None = None) -> dict[str, float]:
    """The same scores for each annotator against the others, averaged. One has only a count."""
    objects = mostly_background(truths) if objects is None else objects
    rows = []
    for index, own in enumerate(truths):
        row = {"segments": float(np.sum(renumber(own)[0] > 0))}
        if others := [*truths[:index], *truths[index + 1 :]]:
            row |= score_segmentation(own, others, objects)
            row["hellinger"] = segmentation_hellinger(own, others)
            row["mri"] = max(Overlap.of(own, other).rand() for other in others)
            row["ged"] = 2 * (1 - row["pri"]) - _spread(others)
        rows.append(row)
    return _in_order(mean_scores(rows))


def _in_order(scores: dict[str, float]) -> dict[str, float]:
    return {name: scores[name] for name in SCORES if name in scores}
