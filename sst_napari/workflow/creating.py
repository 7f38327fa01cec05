"""Making a study whose model suits its images, and bringing masks into it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sst_napari.errors import InputError
from sst_napari.io.datasets import find_dataset
from sst_napari.io.images import LazyImage, open_images
from sst_napari.io.masks import MaskOptions, unlabelled_value
from sst_napari.io.summary import Summary
from sst_napari.model.choosing import Choice, choose_model
from sst_napari.progress import Progress, silent
from sst_napari.study.study import Study

MASK_OPTIONS = {
    "background": "Its value: 255 for dark objects on white",
    "unlabelled": "The value of void pixels, such as 255; or none",
    "threshold": "A smoothed mask is white from this value up",
    "ending": "Of the masks' names, such as _1stHO",
}


class Preview(NamedTuple):
    """What decides the questions to ask about a folder of images."""

    folder: Path
    images: int
    channels: tuple[str, ...]
    """The first image's, unless it is a colour picture."""
    has_depth: bool
    may_have_masks: bool
    model: str
    """The shipped model that suits the images."""


def preview(folder: Path, progress: Progress = silent) -> Preview:
    """Look at a folder's listing, at the header of its first image, and at some pictures."""
    dataset = find_dataset(folder)
    image = _first_scene(dataset.images[0])
    channels, has_depth = () if image.is_rgb else image.channel_names, image.depth_axis is not None
    model = _suited(dataset.images, progress).model
    return Preview(folder, len(dataset.images), channels, has_depth, bool(dataset.others), model)


def create_study(
    folder: Path, images: Path, progress: Progress = silent, **settings: Any
) -> tuple[Study, str]:
    """Call `Study.create`, by default with the shipped model that suits the images.

    Returns the study, and some lines that say which model it has and what was read.
    """
    told: list[Summary | str] = []
    if not settings.get("model"):
        paths = find_dataset(images).images
        choice = _suited(paths, progress, volumes=bool(settings.get("volumes")))
        settings["model"] = choice.model
        told.append(choice.summary())
    study = Study.create(folder, images, progress, report=told.append, **settings)
    return study, "\n".join(map(str, told))


def choose_for_study(study: Study, progress: Progress = silent) -> Choice:
    """Find the shipped model that suits a study's images, as planes or as volumes."""
    pictures = {item.id: item.open for item in study.items}
    return choose_model(pictures, progress, volumes=study.settings.volumes)


def mask_options(background: str, unlabelled: str, threshold: str, ending: str) -> dict[str, Any]:
    """Turn what was typed for `MASK_OPTIONS` into the arguments of `import_masks`."""
    try:
        numbers = int(background) if background else None, float(threshold) if threshold else None
    except ValueError:
        raise InputError("The background and the threshold are numbers, such as 255.") from None
    options = MaskOptions(numbers[0], unlabelled_value(unlabelled or None), numbers[1])
    return {"options": options, "ending": ending}


def _suited(paths: Sequence[Path], progress: Progress, *, volumes: bool = False) -> Choice:
    pictures = {path.name: partial(_first_scene, path) for path in paths}
    return choose_model(pictures, progress, volumes=volumes)


def _first_scene(path: Path) -> LazyImage:
    return open_images(path)[0]
