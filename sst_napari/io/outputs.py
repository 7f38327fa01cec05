"""Where a batch command writes. It overwrites nothing but its own earlier results."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError, reading
from sst_napari.files import make_folder, remove, write_whole
from sst_napari.io.calibration import Calibration
from sst_napari.io.formats import is_zarr
from sst_napari.io.labels import Note, encode_labels, read_note
from sst_napari.io.listing import files_of
from sst_napari.io.volume_writing import bands_of, write_nifti, write_zarr
from sst_napari.io.writing import write_labels

type Form = Literal["auto", "tiff", "zarr", "nifti"]
SUFFIXES = (".png", ".tif", ".zarr", ".nii.gz")
MARK = "result"
"""The key in a result's note, whose value fingerprints its input, model and options."""
SAMPLES, TABLES, TREES = "samples", "tables", "trees"
COUNTS, PROBABILITIES = "counts", "probabilities"
TABLE_COLUMNS = ("label", "area", "row", "column")


@dataclass(frozen=True)
class Output:
    """The name of one image's results in a folder."""

    folder: Path
    name: str

    def plane_name(self, plane: tuple[int, ...]) -> str:
        """Name what is written for one plane."""
        return f"{self.name}.plane-{'-'.join(map(str, plane))}" if plane else self.name

    def earlier(self) -> dict[Path, str]:
        """Find the results that have this name, with their marks. Raises if another file has it."""
        found = {}
        for path in (self.folder / f"{self.name}{suffix}" for suffix in SUFFIXES):
            if not path.exists():
                continue
            if mark := result_mark(path):
                found[path] = mark
            elif path.suffix in SUFFIXES[:2]:
                raise _in_the_way(path)
        return found

    @contextmanager
    def staged(self) -> Iterator[Output]:
        """Write in a hidden folder, whose files then replace all that an earlier run left.

        So a run that fails leaves the earlier results as they were, and one that succeeds leaves
        no table, tree or sample of other labels. The labels themselves arrive last.
        """
        hidden = self.folder / f".{fingerprint(self.name)}.partial"
        shutil.rmtree(hidden, ignore_errors=True)  # What a killed run left.
        make_folder(hidden)
        try:
            yield replace(self, folder=hidden)
            earlier = self.earlier()
            for path in (self.folder / path.name for path in hidden.glob("*.*")):
                if path.exists() and path not in earlier:
                    raise _in_the_way(path)
            for path in [*earlier, *self._extras()]:
                remove(path)
            for folder in self._named(SAMPLES, ""):
                with suppress(OSError):  # It stays if it holds anyone else's file.
                    folder.rmdir()
            for path in [path.relative_to(hidden) for path in _written(hidden)]:
                make_folder((self.folder / path).parent)
                (hidden / path).replace(self.folder / path)
        finally:
            shutil.rmtree(hidden, ignore_errors=True)

    def _named(self, kind: str, suffix: str) -> list[Path]:
        folder = self.folder / kind
        own = re.compile(rf"{re.escape(self.name)}(\.(plane|volume)-[\d-]+)?{re.escape(suffix)}")
        names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
        return [folder / name for name in names if own.fullmatch(name)]

    def _extras(self) -> Iterator[Path]:
        yield from self._named(TREES, ".npz")
        yield from filter(result_mark, self._named(PROBABILITIES, ".tif"))
        for kind, columns in ((TABLES, TABLE_COLUMNS), (COUNTS, ("count_low",))):
            for path in self._named(kind, ".csv"):
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    header = file.readline().strip().split(",")
                if set(columns) <= set(header):
                    yield path
        for folder in self._named(SAMPLES, ""):
            yield from (path for path in folder.glob("*.*") if result_mark(path))


def content_key(source: Path) -> str:
    """Fingerprint an image's files. Of a Zarr store's many chunks, the sizes and dates serve."""
    with reading(source, "an image"):
        if source.is_dir():
            dated = ((path.relative_to(source), path.stat()) for path in files_of(source))
            return fingerprint(repr([(str(p), s.st_size, s.st_mtime_ns) for p, s in dated]))
        digests = []
        for path in files_of(source):
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        return fingerprint(*digests)


def result_mark(path: Path) -> str | None:
    """Read the fingerprint in a file that a batch command wrote."""
    try:
        return read_note(path).get(MARK) if path.name.endswith(SUFFIXES) else None
    except InputError:
        return None


def write_result(
    stem: Path,
    parts: Iterable[Array],
    shape: tuple[int, ...],
    calibration: Calibration,
    note: Note,
    highest: int,
    form: Form = "auto",
    tile: tuple[int, int] | None = None,
) -> Path:
    """Write labels with their calibration, from planes or tiles as `write_labels` takes them.

    By default a plane becomes a PNG, and a stack, tiles or labels past 16 bits a TIFF.
    """
    if form in ("zarr", "nifti"):
        write, suffix = (write_zarr, ".zarr") if form == "zarr" else (write_nifti, ".nii.gz")
        kind = np.promote_types(np.min_scalar_type(highest), np.uint16)
        path = Path(f"{stem}{suffix}")
        write(path, bands_of(parts, shape, tile), shape, calibration, note, kind)
    elif len(shape) > 2 or tile or form == "tiff":
        path = Path(f"{stem}.tif")
        write_labels(path, parts, shape, calibration, note, highest, tile=tile)
    else:
        (labels,) = parts
        content, suffix = encode_labels(labels, note, calibration)
        write_whole(path := Path(f"{stem}{suffix}"), content)
    return path


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path} exists and is not an earlier result; choose another --out.")


def _written(folder: Path) -> Iterator[Path]:
    """List the files in a folder, those in its subfolders first. A Zarr store counts as a file."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name.endswith(SUFFIXES)):
        yield from _written(path) if path.is_dir() and not is_zarr(path) else [path]
