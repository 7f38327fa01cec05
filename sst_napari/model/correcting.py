"""Learning within seconds from a few corrected objects, for a better suggestion of the others."""

import time
from dataclasses import dataclass

import numpy as np

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.config import VERSION
from sst_napari.model.field.zooming import least_zoom_for, zoom_for
from sst_napari.model.model import Model
from sst_napari.model.preloading import preload_torch
from sst_napari.model.training.kinds import measure_objects
from sst_napari.model.training.partial import with_rims
from sst_napari.numbering import renumber_from_background
from sst_napari.pictures import resize_labels
from sst_napari.progress import Progress, silent
from sst_napari.tree.tree import Tree

RATE = 0.002
STEPS, FEWEST_STEPS, PIXELS_A_STEP = 150, 60, 300
"""A small picture gets fewer steps, or the network learns by heart which objects were corrected."""
SECONDS = 11.0
"""A machine that would take longer also takes fewer steps, down to the fewest."""
CLASH = 0.3
"""A new object with more than this share in what was corrected is dropped."""


@dataclass(frozen=True)
class Improvement:
    """What was learned from corrections."""

    model: Model
    """In memory only, until it is saved."""
    tree: Tree
    labels: Array
    """The new suggestion, with the corrections as they were."""
    kept: Array
    """The corrected pixels, which the next call takes."""


def can_learn(model: Model) -> bool:
    """Tell whether `learn_from_corrections` works with this model."""
    config = model.config
    is_flat = config.field is not None and len(config.field.folds) == 2
    return is_flat and config.kind in ("objects", "thin")


def learn_from_corrections(
    model: Model,
    plane: Array,
    suggested: Array,
    corrected: Array,
    kept: Array | None = None,
    progress: Progress = silent,
) -> Improvement:
    """Tune a model for fields on what a user changed in one image, and segment the image again.

    Parameters
    ----------
    model : Model
        One that `can_learn`.
    plane : (height, width, channels) array
    suggested, corrected : (height, width) array of int
        The labels before and after the user's edits. An object that was added, reshaped, split or
        merged is taken as right, and one that was removed as background.
    kept : (height, width) array of bool, optional
        From the `Improvement` before, if `suggested` is its labels.
    progress : callable, optional
        Called with each step. It may raise `Cancelled`.

    Returns
    -------
    Improvement

    Raises
    ------
    InputError
        If the model is for scenes, or nothing was corrected.
    """
    settings = model.config.field
    if settings is None or not can_learn(model):
        raise InputError(
            f"'{model.name}' cannot learn from a few corrections; choose nuclei or tissue."
        )
    if corrected.ndim != 2:
        raise InputError("Learning from corrections takes one plane; train on a volume instead.")
    kept = corrected_pixels(suggested, corrected, kept)
    if not kept.any():
        raise InputError("Nothing is corrected yet; add, remove or mend a few objects first.")
    progress("Learning from the corrections", 0)
    preload_torch()
    from sst_napari.model.field.fitting import Fitting, Recipe
    from sst_napari.model.field.lessons import drawing_from, filled_with, make_lesson
    from sst_napari.model.networks import build_unet, to_bytes

    deadline, labels = time.monotonic() + SECONDS, np.maximum(corrected, 0).astype(np.int32)
    truth = with_rims(np.where(kept, labels, -1))
    truth = np.where(kept | (labels == 0), truth, -1)
    measured = truth if truth.max() > 0 else np.maximum(suggested, 0)
    size = model.config.imaging.object_size
    if model.config.kind != "thin" and measured.max() > 0:
        size = round(measure_objects(measured)[0], 1)
    least_zoom = least_zoom_for(size, min(truth.shape)) if size else None
    zoom = zoom_for(size, least_zoom) if size else 1
    lesson = make_lesson(model.config.imaging.picture_of(plane), [truth], zoom)
    rest = renumber_from_background(resize_labels(labels, lesson.picture.shape))[1]
    network = build_unet(settings, model.weights)
    draw = drawing_from([filled_with(lesson, rest)])
    steps = min(STEPS, max(rest.size // PIXELS_A_STEP, FEWEST_STEPS))
    fitting, step = Fitting(network, draw, Recipe(steps, (96, 96), rate=RATE)), 0
    while step < steps:
        progress("Learning from the corrections", step / steps)
        fitting.step(step)
        due = steps * (1 - (deadline - time.monotonic()) / SECONDS)
        step = max(step + 1, min(int(due), step + steps // FEWEST_STEPS))

    changes = {
        "ancestors": (model.name, *model.config.ancestors),
        "trained_on": tuple(sorted({*model.config.trained_on, fingerprint(plane)})),
        "validation": {},
        "version": VERSION,
        "field": settings.model_copy(update={"least_zoom": least_zoom, "least_size": None}),
    }
    config = model.with_options(object_size=size).config.model_copy(update=changes)
    tuned = Model(model.name.removesuffix("-corrected") + "-corrected", config, to_bytes(network))
    tree = tuned.predict(plane, channel_axis=-1, progress=progress)
    return Improvement(tuned, tree, with_corrections(tree.segmentation(), corrected, kept), kept)


def corrected_pixels(suggested: Array, corrected: Array, earlier: Array | None = None) -> Array:
    """Mark the objects that differ from the suggested ones, whole, and what was made background."""
    before, after = (renumber_from_background(np.maximum(x, 0))[1] for x in (suggested, corrected))
    overlap = Overlap.of(before, after)
    is_changed = np.ones(after.max() + 1, bool)
    is_changed[overlap.true[(overlap.ious == 1) & (overlap.found > 0)]] = False
    removed = (before > 0) & (after == 0)
    if earlier is not None:
        is_changed[after[earlier]] = True
        removed |= earlier
    is_changed[0] = False
    return np.asarray(is_changed[after] | removed)


def with_corrections(found: Array, corrected: Array, kept: Array) -> Array:
    """Keep the corrected pixels' labels, and put new objects, numbered past those, around them."""
    areas = np.bincount(found.ravel())
    stays = np.bincount(found[kept], minlength=len(areas)) <= CLASH * areas
    stays[0] = False
    table = (np.cumsum(stays) + max(int(corrected[kept].max()), 0)) * stays
    return np.where(kept | (corrected < 0), corrected, table[found]).astype(np.int32)
