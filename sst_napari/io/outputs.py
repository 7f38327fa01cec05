"""Where a batch command writes. It overwrites nothing but its own earlier results."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError, reading
from sst_napari.files import replacing, write_whole
from sst_napari.io.labels import Note, encode_labels, read_note
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, CONSENSUS, DRAFTS
from sst_napari.io.listing import distinct_names, list_images
from sst_napari.io.writing import NOTE_KEY

SUFFIXES = (".png", ".tif")
MARK = "result"
"""The key in a result's note, whose value fingerprints its input, model and options."""


@dataclass(frozen=True)
class Output:
    """One input file, and the name of its results in `folder`."""

    source: Path
    folder: Path
    name: str

    def key(self, *settings: str) -> str:
        """Changes with the input's content and with the settings."""
        with reading(self.source, "an image"), self.source.open("rb") as file:
            return fingerprint(hashlib.file_digest(file, "sha256").hexdigest(), *settings)

    def is_done(self, key: str) -> bool:
        """Whether the result is there already. Raises if someone else's file is in its place."""
        return key in earlier_results(self.folder / self.name).values()


def plan_outputs(inputs: Sequence[str | Path], out: str | Path) -> list[Output]:
    """An output for every image among the files and folders given."""
    folder = Path(out).resolve()
    for inner in (folder, folder.parent):
        if (
            inner.name in (ANNOTATIONS, CLASS_MAPS, CONSENSUS, DRAFTS)
            and (inner.parent / "images").is_dir()
        ):
            raise InputError(f"{folder} holds people's work in a study; choose another --out.")
    found: list[Path] = []
    for given in map(Path, inputs):
        if not given.exists():
            raise InputError(f"{given} does not exist; check the path.")
        path = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
        listed = [p for p in list_images(path) if path != folder or result_mark(p) is None]
        found += listed if path.is_dir() else [path]
    sources = list(dict.fromkeys(found))
    if not sources:
        raise InputError(
            f"{inputs[0]} has no images; pass PNG, JPEG or TIFF files, or their folder."
        )
    taken = {str(source).casefold() for source in sources}
    outputs = []
    for source, name in zip(sources, distinct_names(sources), strict=True):
        clashes = any(f"{folder / name}{suffix}".casefold() in taken for suffix in SUFFIXES)
        outputs.append(Output(source, folder, source.name if clashes else name))
    return outputs


def earlier_results(stem: Path) -> dict[Path, str]:
    """The results that have this name, with their marks. Raises if another file has it."""
    found = {}
    for path in (Path(f"{stem}{suffix}") for suffix in SUFFIXES):
        if not path.exists():
            continue
        if (mark := result_mark(path)) is None:
            raise InputError(f"{path} exists and is not an earlier result; choose another --out.")
        found[path] = mark
    return found


def result_mark(path: Path) -> str | None:
    """The fingerprint in a file that a batch command wrote."""
    try:
        return read_note(path).get(MARK)
    except InputError:
        return None


def write_result(
    stem: Path, planes: Iterable[Array], shape: tuple[int, ...], note: Note, highest: int
) -> Path:
    """A PNG, or a TIFF for a stack or for labels past 16 bits. A stack is never whole in memory."""
    earlier = earlier_results(stem)
    if len(shape) == 2:
        content, suffix = encode_labels(next(iter(planes)), note)
        write_whole(path := Path(f"{stem}{suffix}"), content)
    else:
        kind = np.promote_types(np.min_scalar_type(highest), np.uint16)
        metadata = {NOTE_KEY: note, "axes": "TZYX"[-len(shape) :].rjust(len(shape), "Q")}
        with replacing(path := Path(f"{stem}.tif")) as file:
            tifffile.imwrite(
                file,
                (plane.astype(kind) for plane in planes),
                shape=shape,
                dtype=kind,
                photometric="minisblack",
                compression="zlib",
                bigtiff=bool(np.prod(shape) * kind.itemsize > 2**31),
                metadata=metadata,
            )
    for other in set(earlier) - {path}:
        other.unlink()
    return path
