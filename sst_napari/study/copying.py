"""Copying image files into a study."""

import filecmp
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from sst_napari.errors import InputError
from sst_napari.files import building, replacing
from sst_napari.io.images import open_images
from sst_napari.io.listing import files_of, list_images, stem_of
from sst_napari.io.pairing import name_key
from sst_napari.progress import Progress, silent, tracked


def copy_image(source: Path, destination: Path) -> None:
    """Copy an image with all its files. It appears only once it is whole."""
    if source.is_dir():
        with building(destination) as unfinished:
            for path in files_of(source):
                _copy(path, unfinished / path.relative_to(source))
        return
    for other in files_of(source)[1:]:
        if not (beside := destination.with_name(other.name)).exists():
            _copy(other, beside)
    _copy(source, destination)


def _copy(source: Path, destination: Path) -> None:
    with source.open("rb") as original, replacing(destination) as copy:
        shutil.copyfileobj(original, copy)


def _is_same(one: Path, other: Path) -> bool:
    if one.is_dir() != other.is_dir():
        return False
    files = [files_of(path) if path.is_dir() else [path] for path in (one, other)]
    pairs = zip(*files, strict=False)
    return len(files[0]) == len(files[1]) and all(
        filecmp.cmp(a, b, shallow=False) for a, b in pairs
    )


def add_images(
    folder: Path, sources: Sequence[Path], progress: Progress = silent
) -> tuple[list[Path], list[str]]:
    """Copy images beside those in a folder, whose names and ids stay as they are.

    Returns the new files, and a sentence for each source that was renamed or passed over.
    """
    present = {name_key(stem_of(path)): path for path in list_images(folder)}
    added, notes = [], []
    for source in tracked(sources, "Copying images", progress):
        try:
            is_in_set = any(image.stored.files for image in open_images(source, "none"))
        except InputError as error:
            notes.append(str(error).replace(str(source), source.name))
            continue
        for number in count(1):
            stem = stem_of(source) if number == 1 else f"{stem_of(source)} ({number})"
            other = present.get(name_key(stem))
            if other is None or _is_same(source, other):
                break
        if other is not None:
            notes.append(f"{source.name} is in the study already.")
            continue
        if number > 1 and is_in_set:
            notes.append(f"{source.name} has another image's name, and its set cannot be renamed.")
            continue
        copy_image(source, path := folder / (stem + source.name.removeprefix(stem_of(source))))
        present[name_key(stem)] = path
        added.append(path)
        if number > 1:
            notes.append(f"{source.name} is stored as {path.name}: another image has its name.")
    return added, notes
