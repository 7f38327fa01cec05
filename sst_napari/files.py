"""Writing files that survive a crash whole, and that colleagues on a shared drive can change."""

import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from sst_napari.errors import InputError

LOCK_SECONDS = 30


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, each with the group rights of the one above it."""
    if not folder.is_dir():
        make_folder(folder.absolute().parent)
        folder.mkdir(exist_ok=True)
        _share(folder)


def _share(path: Path) -> None:
    """Let those who may write in a folder write to what is new in it, whatever the umask.

    A folder that is open to all and sticky, as /tmp is, is not one that a team shares.
    """
    parent = path.absolute().parent.stat()
    is_public = parent.st_mode & stat.S_IWOTH and parent.st_mode & stat.S_ISVTX
    if sys.platform == "win32" or is_public or not parent.st_mode & stat.S_IWGRP:
        return
    rights = parent.st_mode & (0o077 if parent.st_mode & stat.S_IWOTH else 0o070)
    if not path.is_dir():
        rights &= 0o666
    try:
        os.chown(path, -1, parent.st_gid)
    except OSError:
        rights &= 0o007  # Or the rights would go to another group than the folder's.
    with suppress(OSError):  # Some network drives have no rights to set.
        path.chmod(path.stat().st_mode | rights)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other threads, processes and users that ask for this folder waiting."""
    from filelock import FileLock, Timeout

    make_folder(folder)
    path = folder / ".lock"
    if not os.access(path, os.W_OK):
        with suppress(FileExistsError):
            if path.exists() and not os.access(path, os.W_OK):
                path.unlink(missing_ok=True)  # A copy or an earlier release made it for one user.
            path.touch(exist_ok=False)
            _share(path)
    try:
        with FileLock(path, timeout=LOCK_SECONDS, poll_interval=0.005):
            yield
    except Timeout:
        raise TimeoutError(f"{folder} has been locked for {LOCK_SECONDS} seconds") from None


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Fill a hidden folder, which takes the place of a missing or empty `folder` once whole."""
    folder = folder.absolute()
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # What a killed run left.
    make_folder(partial)
    try:
        yield partial
        if folder.is_dir():
            folder.rmdir()
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, which takes its place once it is whole on disk."""
    make_folder(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _share(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    """Write bytes, or text as UTF-8, atomically."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def remove(path: Path) -> None:
    """Delete a file, or a folder with all that it holds."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def cache_folder() -> Path:
    """Find the folder for cached results: `SST_NAPARI_CACHE`, or the platform's."""
    folder = os.environ.get("SST_NAPARI_CACHE") or platformdirs.user_cache_dir("sst-napari")
    return Path(folder).absolute()


def data_folder() -> Path:
    """Find the folder for work that has no other place: `SST_NAPARI_DATA`, or the platform's."""
    return Path(os.environ.get("SST_NAPARI_DATA") or platformdirs.user_data_dir("sst-napari"))


def check_destination(folder: Path, marker: str, kind: str) -> None:
    """Refuse to save into a folder unless it is new, empty, or has the file `marker`."""
    occupied = folder.is_file() or (folder.is_dir() and any(folder.glob("[!.]*")))
    if occupied and not (folder / marker).is_file():
        raise InputError(f"{folder} exists and is not {kind}; choose a new folder.")
