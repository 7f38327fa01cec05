"""What a training run will do: its options, its split of the images, and the model's settings."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt
from scipy import ndimage

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError
from sst_napari.metrics.segmentations import as_objects
from sst_napari.model.config import ModelConfig
from sst_napari.model.imaging import Imaging
from sst_napari.model.model import Model
from sst_napari.model.scale import MAX_ZOOM, OBJECT_DIAMETER
from sst_napari.numbering import renumber
from sst_napari.progress import Progress, tracked
from sst_napari.study.bsds import bsds_examples, find_bsds
from sst_napari.study.data import read_examples
from sst_napari.study.examples import Example

MIN_IMAGES_TO_VALIDATE = 5
HELD_OUT_SHARE, MAX_HELD_OUT = 0.2, 30
BACKGROUND_SHARE = 0.25
"""Truths with more label 0 than this teach a background."""
FIELD_RATIO = 6
"""An image whose shorter side is this many objects long is a field."""
MEASURED_IMAGES = 60
MEMBERS = 4
FIELD_THRESHOLD = 0.3
"""For when too few images are held out to choose one. A scene's threshold splits objects."""


class Options(BaseModel):
    """The choices for one run. The defaults suit most data."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    seed: NonNegativeInt = 0
    backbone: Literal["pretrained", "compact"] | None = None
    network: Literal["pairs", "paper"] | None = None
    imaging: Imaging = Imaging()
    annotators: list[str] | None = None
    channel_axis: int | Literal["none"] | None = None
    held_out: NonNegativeInt | None = None
    """How many images validate; by default a fifth and at most 30, or all of BSDS500's val."""
    effort: Annotated[float, Field(gt=0, le=100)] = 1.0
    """Scales the number of augmented views and of steps."""


@dataclass(frozen=True)
class Plan:
    training: list[Example]
    held_out: list[Example]
    config: ModelConfig
    views: int
    """Per training image."""
    border_steps: int
    merge_steps: int
    key: str
    """Equal for two runs if one can resume the other."""


def make_plan(data: Path, parent: Model | None, options: Options, progress: Progress) -> Plan:
    """Read the data once, and decide."""
    examples = read_examples(data, "train", options.annotators, options.channel_axis)
    preferred = bsds_examples(data, "val") if find_bsds(data) else []
    prints, contents, shares, sizes = {}, [], [], []
    step = -(-len(examples) // MEASURED_IMAGES)
    for index, example in enumerate(tracked(examples + preferred, "Reading images", progress)):
        truths = example.labels()
        prints[example] = fingerprint(example.image())
        contents.append(fingerprint(prints[example], *truths))
        shares += [(np.count_nonzero(t == 0), np.count_nonzero(t >= 0)) for t in truths]
        if index % step == 0 and (size := _object_size(truths[0])):
            sizes.append((size, min(truths[0].shape) / size))
    zeros, labelled = np.sum(shares, axis=0)
    if not labelled:
        raise InputError(f"Every pixel in {data} is unlabelled; annotate some first.")

    base = _base_config(parent, options)
    background = base.background or zeros > BACKGROUND_SHARE * labelled
    imaging = options.imaging.over(base.imaging)
    if options.imaging.object_size is None and background and sizes:
        size, ratio = np.median(sizes, axis=0)
        learned = max(round(float(size), 1), OBJECT_DIAMETER / MAX_ZOOM)
        imaging = imaging.model_copy(
            update={"object_size": learned if ratio >= FIELD_RATIO else None}
        )
    is_new_field = imaging.object_size is not None and not base.is_for_fields
    training, held_out = _split(examples, preferred, prints, base, options)
    config = base.model_copy(
        update={
            "imaging": imaging,
            "threshold": FIELD_THRESHOLD if is_new_field else base.threshold,
            "members": 1 if imaging.object_size else base.members,
            "background": bool(background),
            "data": data.resolve().name,
            "ancestors": (parent.name, *base.ancestors) if parent else (),
            "trained_on": tuple(sorted({*base.trained_on, *(prints[e] for e in training)})),
            "held_out": tuple(sorted({*base.held_out, *(prints[e] for e in held_out)})),
            "validation": {},
        }
    )
    key = fingerprint(config.model_dump_json(), options.model_dump_json(), *contents)
    return Plan(training, held_out, config, *_budget(len(training), config, options.effort), key)


def _base_config(parent: Model | None, options: Options) -> ModelConfig:
    chosen = options.model_dump(include={"backbone", "network"}, exclude_none=True)
    if parent is None:
        config = ModelConfig(**chosen)
        is_full = (config.backbone, config.network) == ("pretrained", "pairs")
        return config.model_copy(update={"members": MEMBERS if is_full else 1})
    if any(getattr(parent.config, name) != value for name, value in chosen.items()):
        raise InputError(
            f"A model tuned from '{parent.name}' keeps its backbone and network; "
            "leave those options out, or train from scratch."
        )
    return parent.config


def _budget(images: int, config: ModelConfig, effort: float) -> tuple[int, int, int]:
    """Views per image, and steps for the borders and for the merges."""
    if config.is_for_fields:
        views, borders, merges = np.clip(
            [8 * images, 25 * images, 12 * images], [280, 1800, 800], 6000
        )
    else:
        views, borders, merges = np.clip(
            [6 * images, 25 * images, 13 * images], [60, 400, 200], 8000
        )
    if config.backbone == "compact":
        borders *= 1.5
    return (
        max(1, round(views * effort / images)),
        int(borders * effort),
        int(merges * effort) * config.members,
    )


def _split(
    examples: list[Example],
    preferred: list[Example],
    prints: dict[Example, str],
    base: ModelConfig,
    options: Options,
) -> tuple[list[Example], list[Example]]:
    """By file, so that a stack's planes stay together, and so do copies of one image.

    What an ancestor held out stays held out, and what it trained on never validates.
    """
    files: dict[Path, set[str]] = defaultdict(set)
    for example in examples + preferred:
        files[example.path].add(prints[example])
    earlier, used = set(base.held_out), set(base.trained_on)
    held = [path for path, planes in files.items() if planes & earlier]
    wanted = options.held_out
    if wanted is None:
        enough = len(files) >= MIN_IMAGES_TO_VALIDATE
        wanted = len(preferred) or enough * min(round(HELD_OUT_SHARE * len(files)), MAX_HELD_OUT)
    pool = {example.path for example in preferred or examples} - set(held)
    fresh = sorted(
        (path for path in pool if not files[path] & used),
        key=lambda path: (fingerprint(str(options.seed), *sorted(files[path])), path),
    )
    held += fresh[: max(wanted - len(held), 0)]
    hidden = {plane for path in held for plane in files[path]}
    training = [example for example in examples + preferred if not files[example.path] & hidden]
    if not training:
        raise InputError(
            "Every image is held out for validation; annotate more, or hold out fewer."
        )
    return training, [e for e in examples + preferred if e.path in held and prints[e] not in used]


def _object_size(truth: Array) -> float | None:
    """The median diameter of the objects, or about twice their thickness where that is less."""
    inside = truth > 0
    if not inside.any() or not np.any(truth == 0):
        return None
    ranks = renumber(as_objects(truth)[inside])[1]
    deepest = np.zeros(ranks.max() + 1)
    np.maximum.at(deepest, ranks, ndimage.distance_transform_edt(inside)[inside])
    return float(np.median(np.minimum(2 * np.sqrt(np.bincount(ranks) / np.pi), 4 * deepest)))
