"""An export's folder, which never looks whole when it is not."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sst_napari.errors import InputError
from sst_napari.files import building, remove, write_whole
from sst_napari.io.summary import Summary

UNFINISHED = ".export"
INCOMPLETE = "INCOMPLETE.txt"
"""Names the files that an export could not read. Only such an export is replaced by the next."""


def _files_in(folder: Path) -> list[Path]:
    """List every file but what a killed export or the Mac's Finder leaves."""
    files = (path for path in folder.rglob("*") if not path.is_dir() and path.name != ".DS_Store")
    return [path for path in files if UNFINISHED not in path.relative_to(folder).parts[0]]


def check_free(out: Path) -> None:
    """Refuse a folder with anything in it but an incomplete export, as that was left."""
    marker = out / INCOMPLETE
    listed = marker.read_text("utf-8", "replace").splitlines() if marker.is_file() else []
    own = {marker, *(out / line for line in listed)}
    if out.is_file() or any(
        path not in own or path.stat().st_mtime_ns > marker.stat().st_mtime_ns
        for path in _files_in(out)
    ):
        raise InputError(f"{out} is not empty; export into a new folder.")


@contextmanager
def staging(out: Path, summary: Summary) -> Iterator[Path]:
    """Give a hidden folder to write to, whose files then move to `out`.

    A folder that exists may be a mount or the working one, so it is filled and not replaced.
    """
    is_new, folder = not out.exists(), out / UNFINISHED
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with building(out if is_new else folder) as staged:
            yield staged
            names = sorted(path.relative_to(staged).as_posix() for path in _files_in(staged))
            causes = summary.failed or ["It was stopped while its files were moved into place."]
            lines = ["This export is incomplete.", *causes, "", "The next replaces these:", *names]
            if summary.failed or not is_new:
                write_whole(staged / INCOMPLETE, "\n".join(lines) + "\n")
        if not is_new:
            check_free(out)
            for path in sorted(set(out.iterdir()) - {folder}, key=lambda p: p.name == INCOMPLETE):
                remove(path)
            for path in sorted(folder.iterdir(), key=lambda path: path.name != INCOMPLETE):
                path.rename(out / path.name)
            if not summary.failed:
                (out / INCOMPLETE).unlink()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
