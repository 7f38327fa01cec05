"""Training or fine-tuning the U-Net on a plan's images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from skimage.segmentation import expand_labels
from torch.optim import Optimizer

from sst_napari.arrays import Array
from sst_napari.io.masks import as_objects
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.config import FieldSettings, Kind, ModelConfig
from sst_napari.model.field.crops import Lesson
from sst_napari.model.field.decoding import decode
from sst_napari.model.field.fitting import Fitting, Recipe
from sst_napari.model.field.lessons import drawing_from, filled_with, make_lesson, turned
from sst_napari.model.field.place import with_place
from sst_napari.model.field.predicting import predict_maps
from sst_napari.model.field.unet import UNet
from sst_napari.model.field.votes import VoteFitting, votes_recipe
from sst_napari.model.field.zooming import zoom_for, zooms_in_depth
from sst_napari.model.model import Model
from sst_napari.model.networks import build_unet, to_bytes
from sst_napari.model.training.kinds import measure_objects
from sst_napari.model.training.loop import ROUNDS, Phase
from sst_napari.model.training.partial import marked_overlap, with_rims
from sst_napari.model.training.plan import Options, Plan
from sst_napari.progress import Progress, tracked
from sst_napari.study.examples import Example

RECIPES: dict[Kind | None, Recipe] = {
    "objects": Recipe(1200),
    "dense": Recipe(1200, map_weights=(0.0, 4.0, 1.0), favour_small=False, wide_borders=False),
    "thin": Recipe(1200, map_weights=(3.0, 0.5, 0.0), favour_small=False),
}
"""For fine-tuning, which has two minutes on two cores."""
FROM_SCRATCH = {2: 4, 3: 2.5}
"""By the number of axes: a new network takes this many times the steps."""
FEW_OBJECTS = 60
VALIDATION_BATCHES = 6
CALIBRATION_PIXELS = 1_000_000
TRIALS = {
    "merging": (-1.5, 1.5, -3.0, 3.0),
    "presence": (-1.5, 1.5, 3.0),
    "level": (0.35, 0.42, 0.58),
}
CLEARLY = 0.003
"""The settings that are tried after training, and the gain in score for which one is taken."""


def fit_field(
    plan: Plan,
    parent: Model | None,
    options: Options,
    folder: Path,
    progress: Progress,
    on_round: Callable[[Phase], None],
) -> tuple[ModelConfig, bytes]:
    """Train the plan's U-Net, with a checkpoint in `folder`. Returns its settings and weights."""
    config, settings = plan.config, plan.config.field or FieldSettings()
    network = _first_network(config, parent)
    training, held_out = (
        [lesson_of(example, config) for example in tracked(part, "Preparing images", progress)]
        for part in (plan.training, plan.held_out)
    )
    is_lesions = config.kind == "lesions"
    if is_lesions:
        size = config.imaging.object_size or 1
        recipe = votes_recipe(len(training), size * zoom_for(size, settings.least_zoom))
    else:
        recipe = RECIPES[config.kind]
    if len(settings.folds) == 3:
        recipe = replace(recipe, crop=(12 * settings.folds[0], 48, 48), batch=2)
    steps = recipe.steps * options.effort
    steps *= 1 if parent or is_lesions else FROM_SCRATCH[len(settings.folds)]
    recipe = replace(recipe, steps=max(int(steps) // ROUNDS, 1) * ROUNDS, seed=options.seed)
    lessons = [lesson for one in training for lesson in turned(one)]
    if plan.is_partial and config.background:
        marked = sum(lesson.masks.max() for lesson in training)
        recipe = replace(recipe, fade_guesses=bool(marked < FEW_OBJECTS))
        # The zoom may have thinned the rims away.
        lessons = [filled_with(one, with_rims(one.masks.max(axis=0))) for one in lessons]
    fitting = (VoteFitting if is_lesions else Fitting)(network, drawing_from(lessons), recipe)

    def validate() -> float:
        random, draw = np.random.default_rng(0), drawing_from(held_out)
        return float(
            np.mean([fitting.loss(random, draw).item() for _ in range(VALIDATION_BATCHES)])
        )

    phase = _FieldPhase(
        "Learning objects",
        network,
        fitting.loss,
        validate if held_out else None,
        recipe.steps,
        recipe.rate,
        fitting=fitting,
    )
    phase.fit(options.seed, folder / "network.npz", progress, on_round)
    if config.kind == "objects" or (config.kind == "thin" and not plan.is_partial):
        progress("Choosing thresholds", 0)
        settings = _calibrated(network, plan, held_out + training)
    return config.model_copy(update={"field": settings}), to_bytes(network)


@dataclass(kw_only=True)
class _FieldPhase(Phase):
    fitting: Fitting

    def optimisers(self) -> Sequence[Optimizer]:
        return self.fitting.optimizers

    def take_step(
        self, optimisers: Sequence[Optimizer], step: int, share: float, random: np.random.Generator
    ) -> float:
        return self.fitting.step(step)

    def _best(self) -> int:
        """Take the last round: the loss on a few crops is too noisy to prefer an unsettled one."""
        return len(self.curve)


def lesson_of(example: Example, config: ModelConfig) -> Lesson:
    """Prepare an annotated image as a model with these settings sees it."""
    truths = [as_objects(truth) for truth in example.labels()]
    size = config.imaging.object_size
    if size is None and truths[0].max() > 0:
        size = measure_objects(truths[0])[0]
    picture = config.imaging.picture_of(example.image(), example.open().channel_names)
    settings, aspect = config.field or FieldSettings(), example.spacing[0] / example.spacing[-1]
    picture = with_place(picture, settings.frame)
    zoom = zoom_for(size, settings.least_zoom) if size else 1
    if config.kind == "dense":
        truths = [_closed(truth) for truth in truths]
    if settings.aspect:
        return make_lesson(picture, truths, zooms_in_depth(zoom, aspect, settings.aspect), aspect)
    lesson = make_lesson(picture, truths, zoom)
    if config.kind == "lesions":  # Thousands of images fit in memory, as only presence matters.
        return Lesson(lesson.picture, np.sign(lesson.masks).astype(np.int8))
    return lesson


def _closed(truth: Array) -> Array:
    """Close the unlabelled lines that often lie between objects, which would hide their borders."""
    is_marked = (truth >= 0).any(axis=(-2, -1), keepdims=True)
    grown = expand_labels(np.maximum(truth, 0), 2)
    return np.where(is_marked & (grown > 0), grown, -1)


def _first_network(config: ModelConfig, parent: Model | None) -> UNet:
    """Build the parent's network, one for volumes that starts as the parent's, or a new one."""
    settings, known = config.field or FieldSettings(), parent.config.field if parent else None
    if parent and known and known.folds == settings.folds:
        return build_unet(known, parent.weights)
    network = UNet(settings.folds, settings.widths, settings.inputs)
    if parent and known:
        network.start_from(build_unet(known, parent.weights))
    if config.kind == "lesions" and network.head.bias is not None:
        torch.nn.init.constant_(network.head.bias, -4)  # Little of a picture is marked.
    return network


@torch.no_grad()
def _calibrated(network: UNet, plan: Plan, lessons: list[Lesson]) -> FieldSettings:
    """Find the settings under which the lessons are segmented best, if that is clearly better."""
    kind, settings = plan.config.kind, plan.config.field or FieldSettings()
    pixels = np.cumsum([lesson.masks[0].size for lesson in lessons])
    lessons, ready = (
        lessons[: pixels.searchsorted(CALIBRATION_PIXELS) + 1],
        network.for_prediction(),
    )
    maps = [predict_maps(ready, settings, lesson.picture) for lesson in lessons]
    size = plan.config.imaging.object_size
    working_size = size and size * zoom_for(size, settings.least_zoom)
    score = Overlap.dice if kind == "thin" else Overlap.object_f1

    def overlaps(trial: FieldSettings) -> Iterator[Overlap]:
        for each, lesson in zip(maps, lessons, strict=True):
            found = decode(each, trial, kind, object_size=working_size).segmentation()
            for mask in lesson.masks:
                if plan.is_partial:
                    yield marked_overlap(found, with_rims(mask))
                else:
                    yield Overlap.of(found, mask)

    def merit(trial: FieldSettings) -> float:
        return float(np.mean(list(map(score, overlaps(trial)))))

    # False objects lie where a partial annotation cannot see them, so it cannot choose `presence`.
    names = ["merging"] if plan.is_partial else ["merging", "presence"]
    for name in ["level"] if kind == "thin" else names:
        others = [settings.model_copy(update={name: value}) for value in TRIALS[name]]
        merits = [merit(settings) + CLEARLY, *map(merit, others)]
        settings = [settings, *others][np.argmax(merits)]
    return settings
