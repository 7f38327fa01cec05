"""Whether the labels of a stack's planes name the same objects, and making them do so."""

from itertools import pairwise

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.masks import distinct
from sst_napari.numbering import common_runs, renumber

LINK_OVERLAP = 0.25
"""The intersection over union from which sections in neighbouring planes are one object."""


def are_linked(volume: Array) -> bool:
    """Tell whether an object keeps its label from plane to plane, where the planes show that."""
    matched = kept = reused = shared = apart = 0
    for upper, lower in pairwise(plane for plane in volume if plane.max() >= 0):
        one, other, overlap = _overlaps(upper, lower)
        alike = overlap > 0.5
        # Numbered plane by plane, an object's label goes to another that lies elsewhere.
        moved = np.setdiff1d(below := distinct(lower), one[one == other])
        matched += int(alike.sum())
        kept += int(np.sum(alike & (one == other)))
        reused += int(np.isin(one[alike], moved).sum())
        above = distinct(upper)
        shared += int(np.isin(above[above > 0], below).sum())
        apart += int(np.isin(above[above > 0], moved).sum())
    return bool(2 * kept >= matched and 50 * reused <= matched and 4 * apart <= shared)


def linked(volume: Array) -> Array:
    """Give one label to the sections of each object, in planes that were labelled apart.

    Labels that agree already are kept. Nothing is linked across an unlabelled plane.
    """
    if are_linked(volume):
        return volume
    result, count = np.zeros(volume.shape, np.int32), 0
    for depth, plane in enumerate(volume):
        values, ranks = renumber(plane)
        numbers = np.minimum(values, 0)
        if depth:
            above, own, overlap = _overlaps(result[depth - 1], plane)
            taken = set()
            for pair in np.argsort(-overlap)[: np.sum(overlap >= LINK_OVERLAP)]:
                at = np.searchsorted(values, own[pair])
                if not numbers[at] and above[pair] not in taken:
                    numbers[at] = above[pair]
                    taken.add(above[pair])
        new = np.flatnonzero((values > 0) & (numbers == 0))
        numbers[new], count = count + 1 + np.arange(len(new)), count + len(new)
        result[depth] = numbers[ranks]
    return result


def _overlaps(upper: Array, lower: Array) -> tuple[Array, Array, Array]:
    """List each pair of objects that overlap, with their intersection over union."""
    starts, lengths = common_runs(upper, lower)
    (ones, one), (others, other) = (renumber(plane.ravel()[starts]) for plane in (upper, lower))
    pairs, ranks = np.unique(one.astype(np.int64) * len(others) + other, return_inverse=True)
    shared, (first, second) = np.bincount(ranks, lengths), np.divmod(pairs, len(others))
    union = np.bincount(one, lengths)[first] + np.bincount(other, lengths)[second] - shared
    are_objects = (ones[first] > 0) & (others[second] > 0)
    return ones[first][are_objects], others[second][are_objects], (shared / union)[are_objects]
