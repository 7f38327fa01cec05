"""Writes that leave either the old file or the new one, whenever the process dies."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from sst_napari.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, which takes its place once it is whole on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    """Write bytes, or text as UTF-8, atomically."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def cache_folder() -> Path:
    """Where results are cached: `SST_NAPARI_CACHE`, or the platform's place for caches."""
    return Path(os.environ.get("SST_NAPARI_CACHE") or platformdirs.user_cache_dir("sst-napari"))


def data_folder() -> Path:
    """Where work that has no other place is kept: `SST_NAPARI_DATA`, or the platform's place."""
    return Path(os.environ.get("SST_NAPARI_DATA") or platformdirs.user_data_dir("sst-napari"))


def check_destination(folder: Path, marker: str, kind: str) -> None:
    """Refuse to save into a folder unless it is new, empty, or has the file `marker`."""
    occupied = folder.is_file() or (folder.is_dir() and any(folder.glob("[!.]*")))
    if occupied and not (folder / marker).is_file():
        raise InputError(f"{folder} exists and is not {kind}; choose a new folder.")
