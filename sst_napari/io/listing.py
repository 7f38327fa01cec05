"""Finding the images among files and folders, and naming what is made from them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sst_napari.errors import InputError
from sst_napari.io.formats import (
    PICTURES,
    SUFFIXES,
    UNREAD,
    format_by_content,
    is_zarr,
    read_headers,
    suffix_of,
)

TIFF_SUFFIXES = (".tif", ".tiff")
FIRST_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".gif", ".ppm", ".pgm", *TIFF_SUFFIXES)
"""Those that a version 1 study knows. Such a file keeps its name when one of another joins it."""
_DOCUMENTS = (".txt", ".csv", ".json", ".geojson", ".xml", ".toml", ".md", ".mat", ".npz", ".zip")
_COPIES = (".bak", ".orig", ".old", ".tmp", ".part", ".partial", ".crdownload", "~")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
NOT_AN_IMAGE = "not an image"
SYSTEM_FILE = "hidden, or the system's own"


@dataclass
class Found:
    """The images among some paths, and why each of the others is none."""

    images: list[Path] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)


def find_images(paths: Iterable[str | Path]) -> Found:
    """Sort the entries of folders into images and others. A file given by name counts as an image.

    Only a file with an unknown suffix is opened, to look at its first bytes.
    """
    found = Found()
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path.")
        if not path.is_dir() or is_zarr(path):
            found.images.append(path)
            continue
        with os.scandir(path) as entries:
            listed = sorted((path / entry.name, entry.is_dir()) for entry in entries)
        for inner, is_folder in listed:
            if reason := _why_not(inner, is_folder):
                found.passed_over[inner] = reason
            else:
                found.images.append(inner)
    found.images = list(dict.fromkeys(found.images))
    for path in found.images:
        found.passed_over.pop(path, None)
    return found


def list_images(folder: Path) -> list[Path]:
    """List the images in a folder, by name; none if it is not there."""
    return find_images([folder]).images if folder.is_dir() else []


def is_image(path: Path) -> bool:
    """Tell whether `find_images` would take an entry of a folder for an image."""
    return not _why_not(path, path.is_dir())


def is_one_plane(path: Path) -> bool:
    """Tell from its suffix alone that a file holds a single plane."""
    suffix = suffix_of(path)
    return suffix in PICTURES.suffixes and suffix not in (".gif", ".webp", ".apng", ".avif")


def files_of(path: Path) -> list[Path]:
    """List the files that an image needs: itself, the rest of its set, or all in its folder."""
    if path.is_dir():
        return sorted(inner for inner in path.rglob("*") if inner.is_file())
    others: list[Path] = []
    if not is_one_plane(path):
        with suppress(InputError):
            others = [file for stored in read_headers(path) for file in stored.files]
    return list(dict.fromkeys([path, *others]))


def stem_of(path: Path) -> str:
    """Return a file's name without its suffix."""
    return path.name[: len(path.name) - len(suffix_of(path))]


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Name each file by its stem, or by its whole name where stems collide on any file system."""
    first = [path for path in paths if suffix_of(path) in FIRST_SUFFIXES]
    chosen = _stems(paths) | _stems(first) if len(first) < len(paths) else _stems(paths)
    seen: dict[str, Path] = {}
    for path in paths:
        if seen.setdefault(chosen[path].casefold(), path) != path:
            raise InputError(
                f"{seen[chosen[path].casefold()]} and {path} share a name; rename one."
            )
    return [chosen[path] for path in paths]


def describe_passed_over(passed_over: dict[Path, str]) -> list[str]:
    """Write a line for each reason, which names its files. Of plain clutter, a few are named."""
    groups = defaultdict(list)
    for path, reason in passed_over.items():
        groups[reason].append(path.name)
    lines = []
    for reason, names in groups.items():
        shown = names[:5] if reason in (NOT_AN_IMAGE, SYSTEM_FILE) else names
        more = f" and {len(names) - len(shown)} more" if len(shown) < len(names) else ""
        lines.append(f"Passed over {', '.join(shown)}{more}: {reason}.")
    return lines


def _stems(paths: Sequence[Path]) -> dict[Path, str]:
    stems = {path: stem_of(path) for path in paths}
    uses = Counter(stem.casefold() for stem in stems.values())
    whole = {path.name.casefold() for path, stem in stems.items() if uses[stem.casefold()] > 1}
    return {
        path: path.name if uses[stem.casefold()] > 1 or stem.casefold() in whole else stem
        for path, stem in stems.items()
    }


def _why_not(path: Path, is_folder: bool) -> str:
    suffix = suffix_of(path)
    if path.name.startswith(".") or path.name.lower() in _SYSTEM_FILES:
        return SYSTEM_FILE
    if is_folder:
        return "" if is_zarr(path) else "a folder, which is read only if it is named itself"
    if suffix in SUFFIXES:
        return ""
    if suffix in UNREAD:
        return f"{suffix} files are not read; {UNREAD[suffix]}"
    if path.name.lower().endswith(_COPIES):
        return "a backup or an unfinished copy"
    if suffix in _DOCUMENTS or not path.is_file():
        return NOT_AN_IMAGE
    try:
        return "" if format_by_content(path) else NOT_AN_IMAGE
    except OSError as error:
        return f"it cannot be opened ({error.strerror})"
