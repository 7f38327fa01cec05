"""The one reader and the one writer of label images."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from sst_napari.arrays import Array
from sst_napari.errors import InputError, reading
from sst_napari.io.axes import NO_CHANNELS
from sst_napari.io.formats.pictures import open_picture
from sst_napari.io.images import open_image
from sst_napari.io.listing import TIFF_SUFFIXES
from sst_napari.io.writing import NOTE_KEY, read_tiff_note
from sst_napari.numbering import renumber, renumber_from_background, whole_numbers
from sst_napari.tree.regions import Regions, connected_pieces

Note = dict[str, Any]
"""JSON that travels inside a label file, so that one write stores both."""


def read_labels(path: str | Path, plane: tuple[int, ...] = ()) -> Array:
    """A label image as int32, or int64 if its ids need that. `plane` picks one of a stack's.

    A palette's indices are the labels. In a colour image each colour is one, and black is 0.
    """
    path = Path(path)
    with reading(path, "a label image"):
        labels = _read_tiff(path, plane) if _is_tiff(path) else _read_picture(path)
        labels = whole_numbers(labels, str(path))
        if labels.shape[-1] > 1:
            labels = _colours_to_labels(labels)
        labels = labels.reshape(labels.shape[:2])
        if labels.dtype == np.uint64 and labels.max() >= 2**63:
            labels = renumber_from_background(labels)[1]
        labels = labels.astype(np.int32 if labels.max() < 2**31 else np.int64)
    if not read_note(path) and _looks_smoothed(labels):
        raise InputError(
            f"{path} has smoothed edges, whose in-between values would count as segments; "
            "export it again without anti-aliasing, and resize only by nearest neighbour."
        )
    return labels


def check_same_size(labels: Array, path: Path, shape: tuple[int, ...], image: object) -> Array:
    """The labels, if they are the size of their image."""
    if labels.shape != shape[:2]:
        raise InputError(
            f"{path} is {labels.shape[0]}×{labels.shape[1]} and {image} is {shape[0]}×{shape[1]}; "
            "labels are never resized, so export them at the image's size."
        )
    return labels


def read_note(path: Path) -> Note:
    """What `encode_labels` stored with the labels; empty for a file from elsewhere."""
    with reading(path, "a label image"):
        if _is_tiff(path):
            with tifffile.TiffFile(path) as file:
                return read_tiff_note(file)
        with open_picture(path) as picture:
            return dict(json.loads(picture.info.get(NOTE_KEY, "{}")))


def encode_labels(
    labels: Array, note: Note | None = None, *, tiff: bool = False
) -> tuple[bytes, str]:
    """A file's content and its suffix: PNG, or TIFF for labels past 16 bits."""
    if labels.min() < 0:
        raise InputError("Labels cannot be negative; use 0 for background.")
    narrow = labels.astype(np.min_scalar_type(int(labels.max())), copy=False)
    buffer = io.BytesIO()
    if tiff or narrow.itemsize > 2:
        metadata = {NOTE_KEY: note or {}, "axes": "YX"}
        tifffile.imwrite(buffer, narrow, compression="zlib", metadata=metadata)
        return buffer.getvalue(), ".tif"
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text(NOTE_KEY, json.dumps(note or {"version": 1}))
    Image.fromarray(narrow).save(buffer, "PNG", pnginfo=chunks, compress_level=3)
    return buffer.getvalue(), ".png"


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in TIFF_SUFFIXES


def _refuse_lossy(path: Path) -> InputError:
    return InputError(
        f"{path} is JPEG-compressed, which smears labels into thousands of false segments; "
        "export the mask again as PNG or TIFF."
    )


def _read_tiff(path: Path, plane: tuple[int, ...]) -> Array:
    with tifffile.TiffFile(path) as file:
        page: Any = file.series[0].keyframe
        if page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG):
            raise _refuse_lossy(path)
        coloured = page.samplesperpixel > 1
    image = open_image(path, None if coloured else NO_CHANNELS)
    return image.read_samples(plane)[..., :3]


def _read_picture(path: Path) -> Array:
    with open_picture(path) as picture:
        if picture.format in ("JPEG", "MPO"):
            raise _refuse_lossy(path)
        labels = np.atleast_3d(np.asarray(picture))
        if picture.mode in ("RGBA", "LA"):
            # What is transparent is background, and what is opaque is not, even if black.
            alpha = labels[..., -1:]
            return labels * (alpha > 0) if alpha.min() == 0 else labels[..., :-1]
        return labels


def _colours_to_labels(colours: Array) -> Array:
    if np.all(colours == colours[..., :1]):
        return colours[..., 0]
    packed = np.zeros(colours.shape[:2], np.int64)
    for channel in np.moveaxis(colours, -1, 0):
        packed = packed << 16 | channel
    return renumber_from_background(packed)[1]


def _looks_smoothed(labels: Array) -> bool:
    """Whether most values are dust: scattered, and nowhere two pixels thick."""
    values, ranks = renumber(labels)
    if len(values) < 5:
        return False
    corner = ranks[:-1, :-1]
    solid = (corner == ranks[1:, :-1]) & (corner == ranks[:-1, 1:]) & (corner == ranks[1:, 1:])
    thin = Regions(ranks).means(np.pad(solid, (0, 1))) < 1 / 20
    if thin.sum() < len(values) / 2:
        return False
    pieces = Regions(connected_pieces(ranks))
    scattered = np.bincount(pieces.means(ranks).round().astype(int), minlength=len(values)) >= 2
    return bool(np.sum(thin & scattered) >= len(values) / 2)
