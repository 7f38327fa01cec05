"""Making a study from a folder of images, with any masks that come with them."""

from __future__ import annotations

import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sst_napari.errors import InputError, validating
from sst_napari.files import building, make_folder
from sst_napari.io.datasets import Dataset, find_dataset
from sst_napari.io.layout import IMAGES, SETTINGS_FILE
from sst_napari.io.pairing import NO_IMAGE, NO_MASK
from sst_napari.io.summary import Summary, counted
from sst_napari.progress import Progress, tracked
from sst_napari.study.copying import copy_image
from sst_napari.study.items import Item
from sst_napari.study.settings import Settings, update_settings
from sst_napari.study.supplied import match_masks

if TYPE_CHECKING:
    from sst_napari.study.study import Study


def fill_study(
    open_study: Callable[[Path], Study],
    folder: Path,
    source: Path,
    settings: Mapping[str, Any],
    store: Callable[[Study, Mapping[Item, Path], Summary, Progress], str] | None,
    ending: str,
    progress: Progress,
) -> Summary:
    """Do the work of `Study.create`. `store` imports the masks, and says how many."""
    dataset, summary = find_dataset(source, ending), Summary()
    with validating("The settings", Settings.model_fields):
        Settings.model_validate(settings)
    with building_study(folder) as unfinished:
        for image in tracked(dataset.images, "Copying images", progress):
            copy_image(image, unfinished / IMAGES / image.name)
        update_settings(unfinished, **settings)
        study = open_study(unfinished)
        masks = match_masks(dataset.others, study.items, summary, ending)
        summary.headline = f"Made the study {folder} of {counted(len(dataset.images), 'image')}."
        if masks and store:
            summary.headline += " " + store(study, masks, summary, progress)
        elif masks:
            summary.passed_over |= dict.fromkeys(masks.values(), "masks were not asked for")
    _tell_from_source(summary, dataset, unfinished / IMAGES)
    return summary


def check_no_study(folder: Path) -> None:
    """Refuse a folder for a new study if it holds one."""
    if (folder / IMAGES).is_dir() and any((folder / IMAGES).iterdir()):
        raise InputError(f"{folder} is a study already; open it, or choose a new folder.")


@contextmanager
def building_study(folder: Path) -> Iterator[Path]:
    """Give a hidden folder to fill. `folder` opens as a study only once all has moved there."""
    check_no_study(folder)
    if not folder.exists():
        with building(folder) as unfinished:
            yield unfinished
        return
    with building(folder / IMAGES) as images:
        make_folder(unfinished := images / ".study")
        if (folder / SETTINGS_FILE).is_file():
            shutil.copyfile(folder / SETTINGS_FILE, unfinished / SETTINGS_FILE)
        yield unfinished
        for path in list((unfinished / IMAGES).iterdir()):
            path.rename(images / path.name)
        for path in [path for path in unfinished.rglob("*") if path.is_file()]:
            place = folder / path.relative_to(unfinished)
            if path.name == SETTINGS_FILE or not place.exists():
                make_folder(place.parent)
                path.replace(place)
        shutil.rmtree(unfinished)


def warn_of_failures(summary: Summary) -> None:
    """Warn of each mask that could not be imported."""
    for failure in summary.failed:
        warnings.warn(failure, stacklevel=3)


def _tell_from_source(summary: Summary, dataset: Dataset, copies: Path) -> None:
    """Name the images where the user has them, and give the best reason for each other file."""
    source = str(dataset.images[0].parent)
    summary.failed = [text.replace(str(copies), source) for text in summary.failed]
    for path, reason in dataset.reasons.items():
        if summary.passed_over.get(path) in (NO_IMAGE, NO_MASK):
            summary.passed_over[path] = reason
