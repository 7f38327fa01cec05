"""What a training run will do: its options, its split of the images, and the model's settings."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from sst_napari.arrays import fingerprint
from sst_napari.errors import InputError
from sst_napari.model.config import VERSION, FieldSettings, Kind, ModelConfig
from sst_napari.model.field.zooming import least_zoom_for, zoom_for
from sst_napari.model.imaging import Imaging
from sst_napari.model.model import Model
from sst_napari.model.scale import MAX_ZOOM, OBJECT_DIAMETER
from sst_napari.model.training.kinds import Survey
from sst_napari.model.training.partial import unmarked_as_unknown, with_rims, with_truths
from sst_napari.progress import Progress, tracked
from sst_napari.study.bsds import bsds_examples, find_bsds
from sst_napari.study.data import chosen_channels, read_examples
from sst_napari.study.examples import Example

MIN_IMAGES_TO_VALIDATE = 5
HELD_OUT_SHARE, MAX_HELD_OUT = 0.2, 30
FIELD_RATIO = 6
"""An image whose shorter side is this many objects long is a field."""
MEASURED_IMAGES = 60
MEMBERS = 4
VOLUME_LEVELS = 3
"""A network for volumes has only the first levels of one for planes."""
LEVELS = {"objects": 0.45, "dense": 0.0}
"""Where objects end, unless that is at even odds."""
FIELD_THRESHOLD = 0.3
"""For when too few images are held out to choose one. A scene's threshold splits objects."""


class Options(BaseModel):
    """The choices for one run. The defaults suit most data."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    seed: NonNegativeInt = 0
    """On one machine, the same seed gives the same model."""
    kind: Kind | None = None
    """What the data is; by default this is told from the annotations."""
    partial: bool = False
    """Whether only some objects are marked, so that label 0 is not known to be background."""
    backbone: Literal["pretrained", "compact"] | None = None
    """For pair networks: the frozen pretrained backbones, or a compact one with no download."""
    network: Literal["pairs", "paper"] | None = None
    """What scores the merges: pair networks, or the first paper's three layers."""
    imaging: Imaging = Imaging()
    """The channels, percentiles and object size; by default the parent's, or measured."""
    annotators: list[str] | None = None
    """Whose annotations to learn from; by default everyone's."""
    channel_axis: int | Literal["none"] | None = None
    """The axis that holds channels, where the files do not say."""
    held_out: NonNegativeInt | None = None
    """How many images validate; by default a fifth and at most 30, or all of BSDS500's val."""
    effort: Annotated[float, Field(gt=0, le=100)] = 1.0
    """Scales the number of augmented views and of steps."""


@dataclass(frozen=True)
class Plan:
    """The images, settings and budget of one run."""

    training: list[Example]
    held_out: list[Example]
    config: ModelConfig
    views: int
    """Per training image."""
    border_steps: int
    merge_steps: int
    key: str
    """Equal for two runs if one can resume the other."""
    is_partial: bool = False
    """Whether much of the images is unlabelled."""


def make_plan(data: Path, parent: Model | None, options: Options, progress: Progress) -> Plan:
    """Read the data once, and decide what to train on which images."""
    examples = read_examples(data, "train", options.annotators, options.channel_axis)
    preferred = bsds_examples(data, "val") if find_bsds(data) else []
    if options.imaging.channels is None:
        imaging = options.imaging.model_copy(update={"channels": chosen_channels(data)})
        options = options.model_copy(update={"imaging": imaging})
    if options.partial:
        examples = [with_truths(example, unmarked_as_unknown) for example in examples]
    prints, contents, survey = {}, [], Survey()
    step = -(-len(examples) // MEASURED_IMAGES)
    for index, example in enumerate(tracked(examples + preferred, "Reading images", progress)):
        truths = example.labels()
        prints[example.name] = fingerprint(example.image())
        contents.append(fingerprint(prints[example.name], *truths))
        survey.add(truths, index % step == 0, example.spacing[0] / example.spacing[-1])
    if not survey.labelled:
        raise InputError(f"Every pixel in {data} is unlabelled; annotate some first.")

    knows_objects = parent is not None and parent.config.background
    kind = options.kind or survey.kind(knows_objects or options.partial)
    base = _base_config(parent, options, kind)
    # Tuned briefly, thin structures are found better by their own recipe than as lesions.
    shows_doubt = survey.shows_doubt and not (parent and kind == "thin")
    if (
        base.field
        and not (options.kind or survey.aspects)
        and (shows_doubt or base.kind == "lesions")
    ):
        kind = "lesions"
    _check_lesions(base, kind)
    if survey.aspects and (base.field is None or base.field.frame):
        raise InputError("That model takes no volumes; train from scratch, or from 'nuclei'.")
    if 0 < len(survey.aspects) < len(examples):
        raise InputError(f"{data} has both volumes and single planes; train on one kind.")
    is_partial = base.field is not None and survey.is_partial
    if is_partial:
        examples = [with_truths(example, with_rims) for example in examples]
    if base.field:
        settings = _field_settings(base, kind, survey, options)
    else:
        settings = _pair_settings(base, kind, survey, options)
    training, held_out = _split(examples, preferred, prints, base, options)
    config = base.model_copy(
        update={
            **settings,
            "version": VERSION,
            "kind": kind,
            "data": data.resolve().name,
            "ancestors": (parent.name, *base.ancestors) if parent else (),
            "trained_on": tuple(sorted({*base.trained_on, *(prints[e.name] for e in training)})),
            "held_out": tuple(sorted({*base.held_out, *(prints[e.name] for e in held_out)})),
            "validation": {},
        }
    )
    key = fingerprint(config.model_dump_json(), options.model_dump_json(), *contents)
    budget = _budget(len(training), config, options.effort)
    return Plan(training, held_out, config, *budget, key, is_partial)


def _check_lesions(base: ModelConfig, kind: Kind) -> None:
    if kind == "lesions" and base.field is None:
        raise InputError("A model for scenes cannot learn lesions; train from scratch.")
    if kind != "lesions" and base.kind == "lesions":
        raise InputError(f"A model for lesions cannot learn {kind}; train from scratch.")


def _field_settings(
    base: ModelConfig, kind: Kind, survey: Survey, options: Options
) -> dict[str, object]:
    """Choose a U-Net's settings. An object size that varies is left to be found in each image."""
    if kind == "scenes":
        raise InputError("A model for fields cannot learn scenes; tune 'photo' or 'offline'.")
    if not survey.sizes:
        raise InputError("No object is marked in the annotations; mark some first.")
    size = options.imaging.object_size or survey.steady_size(kind)
    background = kind != "dense"
    network = base.field.model_dump(include={"folds", "widths", "frame"}) if base.field else {}
    if survey.aspects:
        aspect, zoom = round(float(np.median(survey.aspects)), 2), zoom_for(size or 20)
        if len(network.get("folds", ())) < 3:
            network = {
                "folds": (1 if aspect * zoom > 1.5 else 2, 2, 2),
                "widths": network["widths"][:VOLUME_LEVELS],
            }
        network["aspect"] = aspect
    elif len(network.get("folds", ())) == 3:
        raise InputError("A model for volumes cannot learn from planes; tune 'nuclei' instead.")
    elif kind == "lesions" and not base.weights:
        network["frame"] = survey.frame
    if size and not survey.aspects:
        side = float(np.median([min(shape) for shape in survey.shapes.elements()]))
        network["least_zoom"] = least_zoom_for(size, side)
        if kind == "objects":
            network["least_size"] = round(survey.least_diameter() / size, 4) or None
    return {
        "imaging": options.imaging.over(base.imaging).model_copy(update={"object_size": size}),
        "background": background,
        "field": FieldSettings(**network, level=LEVELS.get(kind, 0.5), mirrored=True),
    }


def _pair_settings(
    base: ModelConfig, kind: Kind, survey: Survey, options: Options
) -> dict[str, object]:
    """Choose the settings of pair networks, which see a field at one object size."""
    background = kind != "scenes" and (base.background or survey.zeros > 0)
    imaging = options.imaging.over(base.imaging)
    if options.imaging.object_size is None and background and survey.sizes:
        learned = max(round(float(np.median(survey.sizes)), 1), OBJECT_DIAMETER / MAX_ZOOM)
        is_field = np.median(survey.ratios) >= FIELD_RATIO
        imaging = imaging.model_copy(update={"object_size": learned if is_field else None})
    is_new_field = imaging.object_size is not None and not base.is_for_fields
    return {
        "imaging": imaging,
        "threshold": FIELD_THRESHOLD if is_new_field else base.threshold,
        "members": 1 if imaging.object_size else base.members,
        "background": background,
    }


def _base_config(parent: Model | None, options: Options, kind: Kind) -> ModelConfig:
    chosen = options.model_dump(include={"backbone", "network"}, exclude_none=True)
    if parent is None and not chosen and kind != "scenes":
        return ModelConfig(field=FieldSettings(), imaging=Imaging(scaling=2))
    if parent is None:
        config = ModelConfig(**chosen, imaging=Imaging(scaling=2))
        is_full = (config.backbone, config.network) == ("pretrained", "pairs")
        return config.model_copy(update={"members": MEMBERS if is_full else 1})
    if any(parent.config.field or getattr(parent.config, k) != v for k, v in chosen.items()):
        raise InputError(
            f"A model tuned from '{parent.name}' keeps its backbone and network; "
            "leave those options out, or train from scratch."
        )
    return parent.config


def _budget(images: int, config: ModelConfig, effort: float) -> tuple[int, int, int]:
    """Choose the views per image, and the steps for the borders and for the merges."""
    if config.is_for_fields:
        views, borders, merges = np.clip(
            [8 * images, 25 * images, 12 * images], [280, 1800, 800], 6000
        )
    else:
        views, borders, merges = np.clip(
            [6 * images, 25 * images, 14 * images], [60, 400, 200], 8000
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
    prints: dict[str, str],
    base: ModelConfig,
    options: Options,
) -> tuple[list[Example], list[Example]]:
    """Hold out images by file, so that a stack's planes stay together, as do copies of one.

    What an ancestor held out stays held out, and what it trained on never validates.
    """
    files: dict[Path, set[str]] = defaultdict(set)
    for example in examples + preferred:
        files[example.path].add(prints[example.name])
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
    return training, [
        e for e in examples + preferred if e.path in held and prints[e.name] not in used
    ]
