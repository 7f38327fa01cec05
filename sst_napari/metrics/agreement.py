"""How annotators of one image agree, where they differ, and their consensus."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from sst_napari.arrays import Array, compiled
from sst_napari.errors import InputError
from sst_napari.metrics.masks import as_marks
from sst_napari.metrics.overlap import Overlap
from sst_napari.metrics.segmentations import score_segmentation
from sst_napari.metrics.staple import estimate_staple
from sst_napari.numbering import combinations_of, common_runs, renumber
from sst_napari.tree.truths import check_truths

Method = Literal["majority", "staple"]
RESAMPLES = 2000
SLIVER_SHARE = 0.25
"""Pixels that make up less of the segments they lie in start no consensus segment."""


def pair_agreement(one: Array, other: Array, objects: bool) -> dict[str, float]:
    """Score two annotations, with scores that are the same both ways round.

    Two that share no labelled pixel, or that are both empty there, get no score at all: they
    would seem to agree perfectly.
    """
    overlap = Overlap.of(one, other)
    if not overlap.has_objects:
        return {}
    covering = (overlap.covering() + overlap.flipped().covering()) / 2
    return score_segmentation(one, [other], objects) | {
        "ari": overlap.adjusted_rand(),
        "covering": covering,
    }


def bootstrap(values: Sequence[float]) -> tuple[float, float] | None:
    """Estimate the 95% interval of the mean, from one value per image; None for one image."""
    if len(values) < 2:
        return None
    random = np.random.default_rng(0)
    array = np.array(values)
    means = [random.choice(array, (RESAMPLES // 20, len(array))).mean(axis=1) for _ in range(20)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def _kinds(truths: Sequence[Array]) -> tuple[Callable[[Array], Array], Array, Array]:
    """Sort pixels into kinds. Returns a painter of a value per kind, their labels and their areas.

    Labels are renumbered, but 0 and -1 are kept.
    """
    starts, lengths = common_runs(*truths)
    runs = [truth.ravel()[starts].astype(np.int64) for truth in truths]
    ranks = [np.where(run > 0, renumber(run)[1] + 1, np.maximum(run, -1)) for run in runs]
    kinds, members = combinations_of(ranks)
    return (
        lambda values: values[kinds].repeat(lengths).reshape(truths[0].shape),
        np.column_stack(ranks)[members].astype(np.int64),
        np.bincount(kinds, lengths),
    )


def _sizes(labels: Array, areas: Array) -> Array:
    """Sum, for each kind, the area of all kinds with its label."""
    ranks = renumber(labels)[1]
    return np.bincount(ranks, areas)[ranks]


def disagreement_map(truths: Sequence[Array]) -> Array:
    """Map one minus the Dice overlap of each pixel's segments, as a mean over pairs of truths."""
    painted, labels, areas = _kinds(truths)
    total, pairs = np.zeros(len(areas)), np.zeros(len(areas))
    for one, other in combinations(labels.T, 2):
        known = (one >= 0) & (other >= 0)
        both, *each = (
            _sizes(x, areas * known) for x in (one * (other.max() + 2) + other, one, other)
        )
        total += known * (1 - 2 * both / np.maximum(sum(each), 1))
        pairs += known
    return painted((total / np.maximum(pairs, 1)).astype(np.float32))


def marked_chances(truths: Sequence[Array], method: Method = "majority") -> Array:
    """Compute each pixel's chance of lying in an object: its share of votes, or STAPLE's estimate.

    The result is float32, and NaN where no annotator labelled.
    """
    painted, labels, areas = _kinds([as_marks(truth) for truth in truths])
    chances = np.where((labels >= 0).any(axis=1), _chances(labels, areas, method), np.nan)
    return painted(chances.astype(np.float32))


def _chances(labels: Array, areas: Array, method: Method) -> Array:
    if method not in get_args(Method):
        raise InputError(f"'{method}' is no consensus; choose 'majority' or 'staple'.")
    if method == "staple":
        return estimate_staple(labels.T, areas).chances
    return np.asarray((labels > 0).sum(axis=1) / np.maximum((labels >= 0).sum(axis=1), 1))


def consensus(truths: Sequence[ArrayLike], method: Method = "majority") -> Array:
    """Make the one segmentation that the annotators agree on most.

    The largest sets of pixels on which everyone agrees start the segments, unless at least half
    the annotators join them to a larger one. Every other pixel goes where most annotators put it.

    Parameters
    ----------
    truths : sequence of arrays of int
        0 is background, and a negative label is unlabelled.
    method : "majority" or "staple", optional
        Which pixels are in any segment: those whose `marked_chances` are at least a half.

    Returns
    -------
    array of int
        Labels start at 1, and 0 is background.

    Raises
    ------
    InputError
        If the truths differ in shape or hold fractions, or there is no such method.

    Examples
    --------
    >>> consensus([[[1, 1, 0]], [[1, 1, 1]], [[1, 0, 0]]])
    array([[1, 1, 0]], dtype=int32)
    """
    shape = np.shape(truths[0]) if len(truths) else ()
    painted, labels, areas = _kinds(check_truths(truths, shape))
    objects = np.flatnonzero(_chances(labels, areas, method) >= 0.5)
    objects = objects[np.argsort(-areas[objects], kind="stable")]
    typical = np.min([np.where(c > 0, _sizes(c, areas), np.inf) for c in labels.T], axis=0)
    segments = np.zeros(len(areas), np.int32)
    segments[objects] = _gather(labels[objects], (areas >= SLIVER_SHARE * typical)[objects])
    return painted(segments)


@compiled
def _gather(labels: Array, may_start: Array) -> Array:
    starters, segments = np.empty(len(labels), np.int64), np.zeros(len(labels), np.int32)
    count = 0
    for settling in (False, True):
        for kind in range(len(labels)):
            best, best_share = 0, 0.0
            for segment in range(count):
                same = seen = 0
                for truth in range(labels.shape[1]):
                    one, other = labels[kind, truth], labels[starters[segment], truth]
                    seen += one >= 0 and other >= 0
                    same += one > 0 and one == other
                if same > best_share * seen:
                    best, best_share = segment, same / seen
            if best_share == 0 or (not settling and best_share < 0.5 and may_start[kind]):
                best, starters[count] = count, kind
                count += 1
            segments[kind] = best + 1
    return segments
