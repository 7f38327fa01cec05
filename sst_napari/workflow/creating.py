"""Making a study whose model suits its images."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sst_napari.io.datasets import find_dataset
from sst_napari.io.images import LazyImage, open_images
from sst_napari.io.summary import Summary
from sst_napari.model.choosing import choose_model
from sst_napari.progress import Progress, silent
from sst_napari.study.study import Study


class Preview(NamedTuple):
    """What decides the questions to ask about a folder of images."""

    folder: Path
    images: int
    channels: tuple[str, ...]
    """The first image's, unless it is a colour picture."""
    has_depth: bool
    may_have_masks: bool


def preview(folder: Path) -> Preview:
    """Look at a folder's listing, and at the header of its first image."""
    dataset = find_dataset(folder)
    image = _first_scene(dataset.images[0])
    channels, has_depth = () if image.is_rgb else image.channel_names, image.depth_axis is not None
    return Preview(folder, len(dataset.images), channels, has_depth, bool(dataset.others))


def create_study(
    folder: Path, images: Path, progress: Progress = silent, **settings: Any
) -> tuple[Study, str]:
    """Call `Study.create`, by default with the shipped model that suits the images.

    Returns the study, and some lines that say which model it has and what was read.
    """
    told: list[Summary | str] = []
    if not settings.get("model"):
        paths = find_dataset(images).images
        choice = choose_model({path.name: partial(_first_scene, path) for path in paths}, progress)
        settings["model"] = choice.model
        told.append(choice.summary())
        if settings.get("volumes") and choice.model == "photo":
            settings["model"], told = "nuclei", ["Using the model 'nuclei', which runs in 3D."]
    study = Study.create(folder, images, progress, report=told.append, **settings)
    return study, "\n".join(map(str, told))


def _first_scene(path: Path) -> LazyImage:
    return open_images(path)[0]
