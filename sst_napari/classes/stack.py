"""Stacked prediction: each level also sees the context that all earlier levels predicted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from sst_napari.arrays import Array
from sst_napari.classes.context import Averaging, Context, averagings
from sst_napari.classes.features import Features, Scene
from sst_napari.classes.linear import Calibration, Level, Reduction, fit_level, fit_reduction
from sst_napari.errors import InputError
from sst_napari.progress import Progress, silent, tracked

FOLDS = 4
MAX_ROWS = 60_000
"""More labelled superpixels than this are thinned out."""


class StackOptions(BaseModel):
    """The choices for `train_classifier`. The defaults are those that validated best."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    features: Features = "backbone"
    """The model's own features, or "simple" for colour and texture."""
    contexts: tuple[Context, ...] = ("neighbours", "ancestors", "similar")
    """The surroundings whose classes the next level sees."""
    stacks: Annotated[int, Field(ge=0)] = 1
    """Levels above the first."""
    trained_on: Literal["predictions", "truth"] = "predictions"
    """Whether training's context is out-of-fold predictions, or the truth as in the paper."""
    calibration: Calibration = "softmax"
    temperature: PositiveFloat = 0.3
    """The paper's k, for the softmax."""
    penalty: PositiveFloat = 0.02
    """The SVM's C."""
    balance: Annotated[float, Field(ge=0, le=1)] = 0.5
    """0 weighs pixels alike, and 1 classes."""
    components: Annotated[int, Field(ge=1)] = 256


@dataclass(frozen=True)
class Stack:
    """Fitted levels, each of which sees the features and the earlier levels' context."""

    options: StackOptions
    reduction: Reduction
    levels: list[Level]

    def predict(self, scene: Scene) -> Array:
        """Predict (levels, M, classes) probabilities. The last level is the result."""
        features = self.reduction(scene.features)
        contexts = averagings(
            scene.tree, features, self.options.contexts if self.levels[1:] else ()
        )
        found: list[Array] = []
        for level in self.levels:
            if found:
                features = _with_context(features, contexts, found[-1])
            found.append(
                level.probabilities(features, self.options.calibration, self.options.temperature)
            )
        return np.array(found)


def fit_stack(
    scenes: Sequence[Scene],
    counts: Sequence[Array],
    options: StackOptions,
    progress: Progress = silent,
    reduction: Reduction | None = None,
) -> Stack:
    """Fit the levels to some scenes, given the (M, classes) labelled pixels of each."""
    pixels = np.concatenate(counts)
    rows = np.flatnonzero(pixels.any(axis=1))
    if not len(rows):
        raise InputError("No pixel has a class; mark some first.")
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MAX_ROWS])
    targets, classes = pixels[rows].argmax(axis=1), pixels.shape[1]
    weights = np.sqrt(pixels[rows].max(axis=1))
    weights /= np.bincount(targets, weights)[targets] ** options.balance
    # A handful of scribbles must pull as hard as thousands of superpixels, or nothing is learned.
    weights *= max(len(rows), 5000) / weights.sum()

    step = len(pixels) // 8000 + 1
    reduction = reduction or fit_reduction(
        np.concatenate([s.features[::step] for s in scenes]), options.components
    )
    tables = [reduction(scene.features) for scene in scenes]
    kinds = options.contexts if options.stacks else ()
    contexts = [averagings(s.tree, table, kinds) for s, table in zip(scenes, tables, strict=True)]
    sizes = [len(table) for table in tables]
    folds = _folds(sizes, rows, targets)

    def fit(features: Array, used: Array) -> Level:
        chosen = features[rows[used]], targets[used], weights[used]
        return fit_level(*chosen, classes, options.penalty, options.calibration)

    levels = []
    for depth in tracked(range(options.stacks + 1), "Fitting the stack", progress):
        features = np.concatenate(tables)
        levels.append(fit(features, np.ones(len(rows), bool)))
        if depth == options.stacks:
            break
        guesses = levels[-1].probabilities(features, options.calibration, options.temperature)
        if options.trained_on == "truth":
            guesses[rows] = pixels[rows] / pixels[rows].sum(axis=1, keepdims=True)
        else:
            for fold in range(FOLDS):
                if (held := folds == fold).any() and (used := ~held[rows]).any():
                    level = fit(features, used)
                    guesses[held] = level.probabilities(
                        features[held], options.calibration, options.temperature
                    )
        parts = zip(tables, contexts, np.split(guesses, np.cumsum(sizes)[:-1]), strict=True)
        tables = [_with_context(*part) for part in parts]
    return Stack(options, reduction, levels)


def _with_context(features: Array, contexts: list[Averaging], probabilities: Array) -> Array:
    """Append the context, scaled so that all of it weighs about as much as the features."""
    scale = 1 / np.sqrt(max(len(contexts), 1))
    return np.concatenate(
        [features, *(average(probabilities) * scale for average in contexts)], 1, dtype=np.float32
    )


def _folds(sizes: list[int], rows: Array, targets: Array) -> Array:
    """Deal superpixels into folds: by image if there are enough, or else within each class."""
    if len(sizes) >= 2 * FOLDS:
        return np.repeat(np.arange(len(sizes)) % FOLDS, sizes)
    folds = np.full(sum(sizes), -1)
    dealt = np.argsort(targets, kind="stable")
    folds[rows[dealt]] = np.arange(len(rows)) % FOLDS
    folds[rows[np.bincount(targets)[targets] == 1]] = -1
    return folds
