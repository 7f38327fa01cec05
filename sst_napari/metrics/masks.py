"""The scores of medical imaging, for masks that readers differ on. Only foregrounds count.

Masks are rows over cells of pixels that no mask tells apart: 1 is marked, 0 is background, and -1
is unlabelled. `areas` has the pixels in each cell.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sst_napari.arrays import Array
from sst_napari.metrics.segmentations import mostly_background
from sst_napari.numbering import combinations_of, common_runs

BINS = 10
MASK_SCORES = ("iou_ged", "matched_iou", "dice", "calibration", "iou_spread")


def are_masks(truths: Sequence[Array]) -> bool:
    """Tell whether truths are readers' masks: mostly background, with no objects that touch."""
    if len(truths) < 2 or not mostly_background(truths):
        return False
    views = (np.moveaxis(truth, axis, 0) for truth in truths for axis in range(truth.ndim))
    return not any(np.any((v[1:] != v[:-1]) & (v[1:] > 0) & (v[:-1] > 0)) for v in views)


def as_marks(labels: Array) -> Array:
    """Reduce labels to 1 for any object, 0 for background and -1 for unlabelled."""
    return np.asarray((labels > 0).astype(np.int8) - (labels < 0))


def as_cells(*images: Array) -> tuple[list[Array], Array]:
    """Gather the pixels that agree in every image. Returns each image's values, and the areas."""
    starts, lengths = common_runs(*images)
    runs = [image.ravel()[starts] for image in images]
    cells, members = combinations_of(runs)
    return [run[members] for run in runs], np.bincount(cells, lengths)


def ious(one: Array, other: Array, areas: Array) -> Array:
    """Compute the IoU of each row with each other row, over the cells that both label.

    Two empty masks have an IoU of 1. Two that label no cell in common have NaN.
    """
    marked, known = (one > 0) * areas, (one >= 0) * areas
    shared = marked @ (other > 0).T
    union: Array = marked @ (other >= 0).T + known @ (other > 0).T - shared
    overlap = np.divide(shared, union, out=np.ones_like(shared), where=union > 0)
    return np.where(known @ (other >= 0).T > 0, overlap, np.nan)


def score_masks(samples: Array, readers: Array, areas: Array) -> dict[str, float]:
    """Score sampled masks against the readers'.

    Parameters
    ----------
    samples : (samples, cells) array of int
    readers : (readers, cells) array of int
        Each must label a cell that the samples do.
    areas : (cells,) array of float

    Returns
    -------
    dict
        `iou_ged` is the squared generalised energy distance on 1 - IoU, in which a mask is also
        paired with itself. `matched_iou` is the mean IoU when every reader gets an equal share
        of the samples, in the best way. See also `calibration_bins` and `mask_spread`.

    References
    ----------
    S. Kohl et al., "A Probabilistic U-Net for Segmentation of Ambiguous Images", 2018.
    S. Kohl et al., "A Hierarchical Probabilistic U-Net for Modeling Multi-Scale
    Ambiguities", 2019.
    """
    across, among = ious(samples, readers, areas), ious(samples, samples, areas)
    repeated = np.tile(across, -(-len(samples) // len(readers)))
    if len(samples) < len(readers):
        repeated = np.tile(across.T, -(-len(readers) // len(samples)))
    distance = among.mean() + np.nanmean(ious(readers, readers, areas)) - 2 * across.mean()
    scores = {
        "iou_ged": max(float(distance), 0.0),
        "matched_iou": float(repeated[linear_sum_assignment(repeated, maximize=True)].mean()),
    }
    bins = calibration_bins((samples > 0).mean(axis=0), readers, areas)
    return scores | calibration_error(bins) | mask_spread(among)


def mask_spread(overlaps: Array) -> dict[str, float]:
    """Average 1 - IoU over pairs of different masks, from their table; nothing if there is none."""
    pairs = overlaps[np.triu_indices(len(overlaps), 1)]
    return {"iou_spread": float(1 - np.nanmean(pairs))} if np.isfinite(pairs).any() else {}


def calibration_bins(chances: Array, readers: Array, areas: Array) -> Array:
    """Sort the cells into tenths by their chance of being marked.

    Cells that have no chance and that no reader marks are left out, since the background would
    swamp the rest.

    Returns
    -------
    (3, 10) array of float
        Each bin's pixels, their summed chance, and their summed share of the readers' votes. The
        bins of several images add up.
    """
    votes, seen = (readers > 0).sum(axis=0), (readers >= 0).sum(axis=0)
    weights = areas * (seen > 0) * ((chances > 0) | (votes > 0))
    bins = np.minimum(chances * BINS + 1e-6, BINS - 1).astype(int)
    parts = 1, chances, votes / np.maximum(seen, 1)
    return np.array([np.bincount(bins, weights * part, BINS) for part in parts])


def calibration_error(bins: Array) -> dict[str, float]:
    """Compute the expected calibration error of `calibration_bins`; nothing if they are empty."""
    pixels = bins[0].sum()
    return {"calibration": float(np.abs(bins[1] - bins[2]).sum() / pixels)} if pixels else {}


def score_readers(truths: Sequence[Array]) -> tuple[list[dict[str, float]], list[Array]]:
    """Score the other readers as if they were a model's samples for each one.

    Returns each reader's scores and calibration bins, which are empty if no other shares a pixel.
    """
    rows, areas = as_cells(*map(as_marks, truths))
    masks = np.array(rows)
    table, scores, bins = ious(masks, masks, areas), [], []
    for index, own in enumerate(masks):
        others = np.isfinite(table[index]) & (np.arange(len(masks)) != index)
        seen = (masks[others] >= 0).sum(axis=0)
        chances = (masks[others] > 0).sum(axis=0) / np.maximum(seen, 1)
        bins.append(calibration_bins(chances, own[None], areas * (seen > 0)))
        row = calibration_error(bins[-1])
        if others.any():
            mean = float(table[index, others].mean())
            among = float(np.nanmean(table[np.ix_(others, others)]))
            row |= {"iou_ged": among + 1 - 2 * mean, "matched_iou": mean, "iou_spread": 1 - mean}
        scores.append(row)
    return scores, bins
