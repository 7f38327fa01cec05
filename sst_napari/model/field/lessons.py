"""Annotated pictures at the working zoom, with guesses where nothing is marked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sst_napari.arrays import Array
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.config import FieldSettings, Kind
from sst_napari.model.field.crops import Lesson
from sst_napari.model.field.decoding import decode
from sst_napari.model.field.fitting import Draw
from sst_napari.model.field.predicting import Zoom, as_batch, predict_maps, rescale
from sst_napari.model.field.unet import UNet
from sst_napari.numbering import renumber_from_background

BLIND_TRUST, GUESS_TRUST = 0.05, 0.2
"""The weight of an unmarked pixel: as background, and as what the network takes it for."""
FIT_TO_GUESS = 0.7
"""A network guesses once it has this Dice on what is marked."""


def make_lesson(picture: Array, truths: Sequence[Array], zoom: Zoom, z_step: float = 1.0) -> Lesson:
    """A lesson at this zoom, with each truth's objects numbered from 1."""
    zooms = np.broadcast_to(zoom, truths[0].ndim)
    if np.any(zooms != 1):
        zoomed = rescale(as_batch(picture), zooms)[0].movedim(0, -1)
        picture = (zoomed * 255).round().byte().contiguous().numpy()
    centres = [(np.arange(size) + 0.5) / by for size, by in zip(picture.shape, zooms, strict=False)]
    nearest = np.ix_(
        *(np.minimum(c.astype(int), n - 1) for c, n in zip(centres, truths[0].shape, strict=True))
    )
    masks = [truth[nearest] for truth in truths]
    ranks = [np.where(m < 0, -1, renumber_from_background(np.maximum(m, 0))[1]) for m in masks]
    return Lesson(picture, np.array(ranks, np.int32), z_step=z_step * zooms[-1] / zooms[0])


def drawing_from(lessons: Sequence[Lesson], spread: float = 0.15) -> Draw:
    """Any lesson, at its own size or near it."""

    def draw(rng: np.random.Generator) -> tuple[Lesson, float]:
        lesson = lessons[rng.integers(len(lessons))]
        return lesson, 1.0 if rng.random() < 0.3 else float(np.exp(rng.normal(0, spread)))

    return draw


def with_guesses(
    lessons: Sequence[Lesson], network: UNet, settings: FieldSettings, kind: Kind | None
) -> list[Lesson]:
    """Fill what is unlabelled, with little trust.

    Until the network finds the marked objects, all of it is taken for background: what looks like
    a marked object is still found, as those weigh more. Later the network's own objects fill it.
    """
    ready, plain = network.for_prediction(), settings.model_copy(update={"mirrored": False})
    filled = []
    for lesson in lessons:
        found = decode(predict_maps(ready, plain, lesson.picture), plain, kind).segmentation()
        if Overlap.of(found, lesson.masks[0]).dice() >= FIT_TO_GUESS:
            filled.append(filled_with(lesson, found, GUESS_TRUST))
        else:
            filled.append(filled_with(lesson, np.zeros_like(found), BLIND_TRUST))
    return filled


def filled_with(lesson: Lesson, guess: Array, trust: float) -> Lesson:
    """The lesson with a guess at the pixels that no annotator labelled."""
    unknown = (lesson.masks < 0).all(axis=0)
    guess = np.where(guess > 0, guess + max(lesson.masks.max(), 0), 0)
    masks = np.where(unknown, guess, lesson.masks).astype(np.int32)
    return replace(lesson, masks=masks, trust=np.where(unknown, np.float32(trust), np.float32(1)))


def turned(lesson: Lesson) -> list[Lesson]:
    """A volume with each of its axes as the depth, if they are alike; any other lesson alone."""
    if lesson.masks.ndim < 4 or not 0.8 < lesson.z_step < 1.25:
        return [lesson]
    return [
        Lesson(lesson.picture.swapaxes(0, a), lesson.masks.swapaxes(1, a + 1)) for a in range(3)
    ]
