"""Learning from annotations in which only some objects are marked."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.io.masks import as_objects
from sst_napari.metrics.overlap import Overlap
from sst_napari.study.examples import Example

RIM = 2
"""Pixels."""


def with_truths(example: Example, change: Callable[[Array], Array]) -> Example:
    """The example, with each of its truths changed as it is read."""
    return replace(example, truths=partial(_changed, example.truths, change))


def _changed(
    read: Callable[[], dict[str, Array]], change: Callable[[Array], Array]
) -> dict[str, Array]:
    return {name: change(truth) for name, truth in read().items()}


def unmarked_as_unknown(truth: Array) -> Array:
    """Label 0 as unlabelled."""
    return np.where(truth == 0, np.int32(-1), truth)


def with_rims(truth: Array) -> Array:
    """Add a rim of background round objects that were marked one by one, and so are whole.

    If few objects touch what is unlabelled, they lie in a finished region, whose edge may cut them.
    """
    objects = as_objects(truth)
    inside, unknown = objects > 0, objects < 0
    touching = np.unique(objects[inside & ndimage.binary_dilation(unknown)])
    if 2 * len(touching) <= len(np.unique(objects[inside])):
        return objects
    return np.where(unknown & ndimage.maximum_filter(inside, 2 * RIM + 1), 0, objects)


def count_found(found: Array, truth: Array) -> tuple[int, int, int]:
    """The marked objects, those of them that were found, and the like ones on the background."""
    overlap = Overlap.of(found, as_objects(truth))
    marked = overlap.true_areas[1:][overlap.true_areas[1:] > 0]
    if not len(marked):
        return 0, 0, 0
    matches = (overlap.ious > 0.5) & (overlap.found > 0) & (overlap.true > 0)
    areas = overlap.found_areas[overlap.found]
    apart = (overlap.true == 0) & (overlap.found > 0) & (overlap.counts > 0.9 * areas)
    alike = np.abs(np.log(areas / np.median(marked))) < np.log(2.5)
    return len(marked), int(matches.sum()), int(np.sum(apart & alike))
