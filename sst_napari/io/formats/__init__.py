"""The file formats: which one a file has, and what each declares. A module reads each format."""

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from sst_napari.errors import InputError, reading
from sst_napari.io.formats.stored import Stored

ZARR_FILES = ("zarr.json", ".zgroup", ".zarray")


@dataclass(frozen=True)
class Format:
    """A format that can be read."""

    module: str
    suffixes: tuple[str, ...]
    signature: bytes = b"(?!)"
    """A pattern that its first bytes match."""
    library: str = ""
    """The optional package that reads it."""


PICTURES = Format(
    "pictures",
    (
        *(".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".bmp", ".webp", ".gif", ".apng"),
        *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".j2k", ".avif", ".tga"),
    ),
    rb"\x89PNG|\xff\xd8\xff|BM.{4}\0{4}|GIF8[79]a|RIFF.{4}WEBP|P[1-6]\s+[#\d]"
    rb"|.{4}jP  |\xff\x4f\xff\x51|.{4}ftypavi[fs]",
)
TIFF = Format(
    "tiff",
    (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk", ".svs", ".ndpi", ".scn", ".qptiff", ".bif"),
    rb"II[*+]\0|MM\0[*+]",
)
ZARR = Format("ome_zarr", (".zarr",))
FORMATS = (
    PICTURES,
    TIFF,
    ZARR,
    Format("nikon", (".nd2",), rb"\xda\xce\xbe\x0a", "nd2"),
    Format("zeiss", (".czi",), rb"ZISRAWFILE", "czifile"),
    Format("leica", (".lif",), rb"\x70\0\0\0.{4}\x2a", "liffile"),
    Format("nifti", (".nii", ".nii.gz"), rb".{344}n\+1\0|.{4}n\+2\0", "nibabel"),
)
SUFFIXES = tuple(suffix for known in FORMATS for suffix in known.suffixes)

_CONVERT = "convert it to OME-TIFF, as Fiji's Bio-Formats does"
_UNREAD = {
    ".heic .heif .jxl .psd .xcf .exr .hdr .svg .eps .ico .pcx": "save it as PNG or TIFF",
    ".dng .cr2 .cr3 .nef .arw .orf .raf .rw2": "develop the raw photo into TIFF or JPEG",
    ".mp4 .avi .mov .mkv .wmv .mpg": "save the video's frames as a TIFF stack",
    ".dcm .dicom .nrrd .nhdr .mha .mhd .mgz .img": "convert it to NIfTI or TIFF",
    ".npy .h5 .hdf5 .n5 .raw .fits .ozx": "save its array as TIFF or OME-Zarr",
    ".ims .oib .oif .oir .vsi .ets .mrxs .vms .isyntax .zvi .lof .xlef .lei .dv .r3d": _CONVERT,
    ".mrc .rec .dm3 .dm4 .emd .ser .ics .ids .sld .mcd .pic .obf .msr .sdt .ptu": _CONVERT,
}
UNREAD = {suffix: remedy for suffixes, remedy in _UNREAD.items() for suffix in suffixes.split()}
"""Suffixes of images that cannot be read, and what to do about each."""


def suffix_of(path: Path) -> str:
    """Return a file's suffix in lower case; that of a packed NIfTI file has two parts."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def is_zarr(path: Path) -> bool:
    """Tell whether a folder is a Zarr store, which is an image and not a folder of them."""
    return any((path / name).is_file() for name in ZARR_FILES)


def format_by_content(path: Path) -> Format | None:
    """Recognise a format by its first bytes."""
    if path.is_dir():
        return ZARR if is_zarr(path) else None
    with path.open("rb") as file:
        start = file.read(352)
    return next((one for one in FORMATS if re.match(one.signature, start, re.DOTALL)), None)


def format_of(path: Path) -> Format:
    """Find a file's format, by its content and then by its suffix, or say why it has none."""
    suffix = suffix_of(path)
    if suffix in UNREAD:
        raise InputError(f"{path} is in a format that is not read ({suffix}); {UNREAD[suffix]}.")
    named = next((known for known in FORMATS if suffix in known.suffixes), None)
    if found := format_by_content(path) or named:
        return found
    raise InputError(
        f"{path} is not an image of a known format; "
        "pass PNG, JPEG, TIFF, ND2, CZI, LIF, OME-Zarr, NIfTI or a slide."
    )


@contextmanager
def needing(library: str, subject: object) -> Iterator[None]:
    """Turn a failed import of an optional package into the command that installs it."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{subject} needs the package {library} ({error}); run: pip install {library}"
        ) from None


def read_headers(path: Path) -> list[Stored]:
    """List the images that a file stores, without reading their pixels."""
    with reading(path, "an image"):
        known = format_of(path)
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{path} is empty; restore it or copy it again.")
        with needing(known.library, path) if known.library else nullcontext():
            module = importlib.import_module(f"{__name__}.{known.module}")
        found: list[Stored] = module.read_headers(path)
    if not found:
        raise InputError(f"{path} holds no image; restore it or save it again.")
    return found
