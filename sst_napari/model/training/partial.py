"""Learning from annotations in which only some objects are marked."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.io.masks import as_objects
from sst_napari.metrics.overlap import Overlap
from sst_napari.numbering import renumber_from_background
from sst_napari.study.examples import Example

RIM = 2
"""The pixels round a whole object that are taken for background."""


def with_truths(example: Example, change: Callable[[Array], Array]) -> Example:
    """Return the example with each of its truths changed as it is read."""
    return replace(example, truths=partial(_changed, example.truths, change))


def _changed(
    read: Callable[[], dict[str, Array]], change: Callable[[Array], Array]
) -> dict[str, Array]:
    return {name: change(truth) for name, truth in read().items()}


def unmarked_as_unknown(truth: Array) -> Array:
    """Take label 0 for unlabelled."""
    return np.where(truth == 0, np.int32(-1), truth)


def with_rims(truth: Array) -> Array:
    """Add a rim of background round objects that were marked one by one, and so are whole."""
    objects = as_objects(truth)
    if _is_region(objects):
        return objects
    is_begun = (objects >= 0).any(axis=(-2, -1), keepdims=True)  # Other planes tell nothing.
    rims = (objects < 0) & is_begun & ndimage.maximum_filter(objects > 0, 2 * RIM + 1)
    return np.where(rims, 0, objects)


def _is_region(objects: Array) -> bool:
    """Tell whether objects lie in a finished region, whose edge may cut them.

    Most of their outlines then have something known on the other side. Only the outlines within
    planes count, since a volume may be annotated in a few.
    """
    outlines = unknown = 0
    for axis in (-2, -1):
        lines = objects.swapaxes(axis, 0)
        differs = lines[:-1] != lines[1:]
        low, high = np.sort([lines[:-1][differs], lines[1:][differs]], axis=0)
        outlines += int(np.count_nonzero(high > 0))
        unknown += int(np.count_nonzero((high > 0) & (low < 0)))
    return 2 * unknown <= outlines


def without_scraps(truth: Array) -> Array:
    """Unlabel the small parts of objects that a finished region's edge cuts, which have no size."""
    if truth.min() >= 0 or truth.max() <= 0 or not _is_region(objects := as_objects(truth)):
        return truth
    ranks = renumber_from_background(np.maximum(objects, 0))[1]
    areas = np.bincount(ranks.ravel())
    is_small = areas < 0.6 * np.median(areas[ranks[ranks > 0]])
    return np.where((is_small & _are_cut(ranks, truth >= 0))[ranks], -1, truth)


def _are_cut(objects: Array, known: Array) -> Array:
    """Tell for each label from 0 whether it is an object that touches what is unknown."""
    is_cut = np.zeros(objects.max() + 1, bool)
    is_cut[objects[ndimage.binary_dilation(~known)]] = True
    is_cut[0] = False
    return is_cut


def marked_overlap(found: Array, truth: Array) -> Overlap:
    """Compare found objects with a partial truth that has its rims.

    A found object is judged if most of it lies where the truth is known, or if it holds most of a
    marked object. If that one is whole, all of the found one counts, so a fused pair is no match.
    """
    objects = renumber_from_background(np.maximum(as_objects(truth), 0))[1]
    known, found = truth >= 0, renumber_from_background(found)[1]
    overlap = Overlap.of(found, objects)
    is_judged = 2 * np.bincount(found[known], minlength=found.max() + 1) > overlap.found_areas
    holds = (overlap.true > 0) & (2 * overlap.counts > overlap.true_areas[overlap.true])
    is_judged[overlap.found[holds]] = True
    is_cut = _are_cut(objects, known)[overlap.true]
    counts_whole = np.isin(found, overlap.found[holds & ~is_cut & (overlap.found > 0)])
    return Overlap.of(found * is_judged[found], np.where(known | counts_whole, objects, -1))


def count_found(found: Array, truth: Array) -> tuple[int, int, int]:
    """Count the marked objects, those of them that were found, and like ones on the background."""
    overlap = Overlap.of(found, as_objects(truth))
    marked = overlap.true_areas[1:][overlap.true_areas[1:] > 0]
    if not len(marked):
        return 0, 0, 0
    matches = (overlap.ious > 0.5) & (overlap.found > 0) & (overlap.true > 0)
    areas = overlap.found_areas[overlap.found]
    apart = (overlap.true == 0) & (overlap.found > 0) & (overlap.counts > 0.9 * areas)
    alike = np.abs(np.log(areas / np.median(marked))) < np.log(2.5)
    return len(marked), int(matches.sum()), int(np.sum(apart & alike))
