"""Annotated pictures at the working zoom, with guesses where nothing is marked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sst_napari.arrays import Array
from sst_napari.model.field.crops import Lesson
from sst_napari.model.field.fitting import Draw
from sst_napari.model.field.predicting import Zoom, as_batch, rescale
from sst_napari.numbering import renumber_from_background

TRUST = 0.012
"""The weight of an unmarked pixel. What looks like a marked object outweighs it, and is found."""


def make_lesson(picture: Array, truths: Sequence[Array], zoom: Zoom, z_step: float = 1.0) -> Lesson:
    """Make a lesson at this zoom, with each truth's objects numbered from 1."""
    zooms = np.broadcast_to(zoom, truths[0].ndim)
    if np.any(zooms != 1):
        zoomed = rescale(as_batch(picture), zooms, sharp=True)[0].movedim(0, -1).clamp(0, 1)
        picture = (zoomed * 255).round().byte().contiguous().numpy()
    centres = [(np.arange(size) + 0.5) / by for size, by in zip(picture.shape, zooms, strict=False)]
    nearest = np.ix_(
        *(np.minimum(c.astype(int), n - 1) for c, n in zip(centres, truths[0].shape, strict=True))
    )
    masks = [truth[nearest] for truth in truths]
    ranks = [np.where(m < 0, -1, renumber_from_background(np.maximum(m, 0))[1]) for m in masks]
    return Lesson(picture, np.array(ranks, np.int32), z_step=z_step * zooms[-1] / zooms[0])


def drawing_from(lessons: Sequence[Lesson], spread: float = 0.15) -> Draw:
    """Draw any lesson, at its own size or near it."""

    def draw(rng: np.random.Generator) -> tuple[Lesson, float]:
        lesson = lessons[int(rng.integers(len(lessons)))]
        return lesson, 1.0 if rng.random() < 0.3 else float(np.exp(rng.normal(0, spread)))

    return draw


def filled_with(lesson: Lesson, guess: Array) -> Lesson:
    """Put a guess at the pixels that nobody labelled.

    A negative guess is taught as background too, but gives an object beside it no border there.
    """
    unknown = (lesson.masks < 0).all(axis=0)
    guess = np.where(guess > 0, guess + max(lesson.masks.max(), 0), guess)
    masks = np.where(unknown, guess, lesson.masks).astype(np.int32)
    return replace(lesson, masks=masks, trust=np.where(unknown, np.float32(TRUST), np.float32(1)))


def turned(lesson: Lesson) -> list[Lesson]:
    """List a volume with each axis as its depth, if they are alike, and any other lesson alone."""
    if lesson.masks.ndim < 4 or not 0.8 < lesson.z_step < 1.25:
        return [lesson]
    return [
        Lesson(lesson.picture.swapaxes(0, a), lesson.masks.swapaxes(1, a + 1)) for a in range(3)
    ]
