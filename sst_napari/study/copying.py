"""Copying image files into a study."""

import filecmp
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from sst_napari.errors import InputError
from sst_napari.files import replacing
from sst_napari.io.images import open_image
from sst_napari.io.listing import list_images
from sst_napari.io.pairing import name_key
from sst_napari.progress import Progress, silent, tracked


def copy_image(source: Path, destination: Path) -> None:
    """Copy an image, which appears only once it is whole."""
    with source.open("rb") as original, replacing(destination) as copy:
        shutil.copyfileobj(original, copy)


def add_images(
    folder: Path, sources: Sequence[Path], progress: Progress = silent
) -> tuple[list[Path], list[str]]:
    """Copy images beside those in a folder, whose names and ids stay as they are.

    Returns the new files, and a sentence for each source that was renamed or passed over.
    """
    present = {name_key(path.stem): path for path in list_images(folder)}
    added, notes = [], []
    for source in tracked(sources, "Copying images", progress):
        try:
            open_image(source, "none")
        except InputError as error:
            notes.append(str(error).replace(str(source), source.name))
            continue
        for number in count(1):
            stem = source.stem if number == 1 else f"{source.stem} ({number})"
            other = present.get(name_key(stem))
            if other is None or filecmp.cmp(source, other, shallow=False):
                break
        if other is not None:
            notes.append(f"{source.name} is in the study already.")
            continue
        copy_image(source, path := folder / f"{stem}{source.suffix}")
        present[name_key(stem)] = path
        added.append(path)
        if number > 1:
            notes.append(f"{source.name} is stored as {path.name}: another image has its name.")
    return added, notes
