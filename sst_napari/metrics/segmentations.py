"""Scores of one segmentation against ground truths."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage.segmentation import find_boundaries

from sst_napari.arrays import Array
from sst_napari.io.masks import as_objects
from sst_napari.metrics.overlap import Overlap
from sst_napari.numbering import renumber
from sst_napari.tree.regions import Spacing, pixel_sides

BOUNDARY_TOLERANCE = 2
"""Pixels."""


def mostly_background(truths: Sequence[Array]) -> bool:
    """Tell whether most pixels are background, so that a blank mask gets most pairs right."""
    return bool(sum(np.sum(t == 0) for t in truths) > sum(np.sum(t >= 0) for t in truths) / 2)


def boundary_f(found: Array, true: Array, spacing: Spacing = None) -> float:
    """Score the border pixels that lie within the tolerance of a border in the other, as an F."""
    known = ndimage.binary_erosion((found >= 0) & (true >= 0), border_value=1)
    borders = [find_boundaries(labels) & known for labels in (found, true)]
    if not (borders[0].any() and borders[1].any()):
        return float(borders[0].any() == borders[1].any())
    sides = pixel_sides(spacing, found.ndim)
    offsets = np.indices((2 * BOUNDARY_TOLERANCE + 1,) * found.ndim).T - BOUNDARY_TOLERANCE
    near = np.linalg.norm(offsets * sides / sides.min(), axis=-1).T <= BOUNDARY_TOLERANCE + 1e-9
    precision, recall = (
        ndimage.binary_dilation(other, near, mask=one)[one].mean()
        for one, other in (borders, borders[::-1])
    )
    return float(2 * precision * recall / (precision + recall or 1))


def object_f1(found: Array, true: Array) -> float:
    """Compute the F1 of objects that match at an IoU above 0.5. A binary mask is its pieces."""
    return Overlap.of(as_objects(found), as_objects(true)).object_f1()


def score_segmentation(
    labels: Array, truths: Sequence[Array], objects: bool = False, spacing: Spacing = None
) -> dict[str, float]:
    """Score one segmentation, as means over the truths that can inform each score.

    Parameters
    ----------
    labels : array of int
        0 is background, and a negative label is unlabelled.
    truths : sequence of such arrays
        One that shares no labelled pixel with `labels` informs no score. One that is empty where
        `labels` is empty too informs none of the object scores, which would be 0 / 0.
    objects : bool, optional
        Whether Dice, object F1 and boundary F are given too, and come first.
    spacing : sequence of float, optional
        For boundary F, whose tolerance is in pixels of the finest axis.

    Returns
    -------
    dict
        By the names in `SCORES`. A score that no truth informs is left out.
    """
    rows = []
    for truth in truths:
        overlap = Overlap.of(labels, truth)
        if not overlap.has_pixels:
            continue
        row = {"pri": overlap.rand(), "covering": overlap.covering(), "voi": overlap.voi()}
        if objects and overlap.has_objects:
            leading = overlap.dice(), object_f1(labels, truth), boundary_f(labels, truth, spacing)
            row = dict(zip(("dice", "object_f1", "boundary_f"), leading, strict=True)) | row
        rows.append(row)
    return mean_scores(rows)


def mean_scores(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """Average each score over the rows that have it."""
    names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    return {name: float(np.mean([row[name] for row in rows if name in row])) for name in names}


def differences(found: Array, true: Array) -> Array:
    """Mark the pixels outside the overlap of each true segment and its best match."""
    ranks = [renumber(labels)[1] + 1 for labels in (found, true)]
    overlap = Overlap.of(*ranks)
    partner, taken = np.zeros(len(overlap.true_areas), int), set()
    for cell in np.argsort(-overlap.counts):
        if not partner[overlap.true[cell]] and overlap.found[cell] not in taken:
            partner[overlap.true[cell]] = overlap.found[cell]
            taken.add(overlap.found[cell])
    wrong: Array = (partner[ranks[1]] != ranks[0]) & (true >= 0) & (found >= 0)
    return wrong
