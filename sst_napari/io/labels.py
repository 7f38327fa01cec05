"""The one reader and the one writer of label images. See docs/labels.md."""

import io
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from sst_napari.arrays import Array
from sst_napari.errors import InputError, reading
from sst_napari.io import masks
from sst_napari.io.axes import NO_CHANNELS
from sst_napari.io.calibration import METRES, Calibration
from sst_napari.io.formats import PICTURES, TIFF, format_of, read_headers
from sst_napari.io.formats.pictures import open_picture
from sst_napari.io.formats.stored import Stored
from sst_napari.io.images import LazyImage
from sst_napari.io.masks import UNLABELLED, MaskOptions
from sst_napari.io.pairing import SEG_NPY
from sst_napari.io.writing import NOTE_KEY, read_tiff_note, write_tiff
from sst_napari.numbering import renumber_from_background

Note = dict[str, Any]
"""JSON that travels inside a label file, so that one write stores both."""
LOSSY = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG, tifffile.COMPRESSION.JPEG_LOSSY)


@dataclass(frozen=True)
class LabelImage:
    """A file of labels, whose planes are read on demand. Get one from `open_labels`."""

    samples: LazyImage
    """The values as they are stored, upright, with alpha and without a palette."""
    options: MaskOptions
    note: Note
    has_alpha: bool = False
    no_data: float | None = None
    palette: Array | None = None
    """The (N, 4) colours of the indices, in 8 bits, with their opacity."""

    @property
    def stack_shape(self) -> tuple[int, ...]:
        """Empty for a single plane."""
        return self.samples.stack_shape

    def read(self, plane: Sequence[int] = ()) -> Array:
        """Read one plane as int32, or int64 if its ids need that."""
        labels = self._settled(plane)
        return masks.as_objects(labels) if self._is_split(labels) else labels

    def read_volume(self, planes: Sequence[Sequence[int]]) -> Array:
        """Read some planes as a volume, in which a binary mask's pieces reach across planes."""
        first = self._settled(planes[0])
        labels = np.empty((len(planes), *first.shape), first.dtype)
        for depth, plane in enumerate(planes):
            part = self._settled(plane) if depth else first
            labels = labels.astype(np.promote_types(labels.dtype, part.dtype), copy=False)
            labels[depth] = part
        return masks.as_objects(labels) if self._is_split(labels) else labels

    def _is_split(self, labels: Array) -> bool:
        if not (self.options.pieces and _is_supplied(self.note) and masks.is_binary(labels)):
            return False
        # One object that a plane cuts in two is no binary mask.
        return not self.stack_shape or masks.has_one_label(self._stack_values, self.options)

    def _settled(self, plane: Sequence[int]) -> Array:
        labels, white = self._values(plane)
        if self.note:
            return labels
        whole = (lambda: self._stack_values) if self.stack_shape else None
        return masks.settle_values(labels, white, self.options, self.samples.path, whole)

    @cached_property
    def _stack_values(self) -> Array:
        found = [masks.distinct(self._values(plane)[0]) for plane in self.samples.planes()]
        return np.unique(np.concatenate(found))

    def _values(self, plane: Sequence[int]) -> tuple[Array, int | None]:
        """Give each pixel one number. Also returns the number of white, if colours tell."""
        data = self.samples.read_samples(plane)
        threshold = None if self.note else self.options.threshold
        alpha = data[..., -1] if self.has_alpha else None
        data = data[..., :-1] if self.has_alpha else data
        if self.palette is not None and self.palette[:, 3].min() < 255:
            alpha = self.palette[:, 3].take(data[..., 0], mode="clip")
        if alpha is not None and alpha.min() > 0:
            alpha = None
        if threshold is not None:
            levels = data.max(axis=-1) if alpha is None else alpha
            return (levels >= threshold) * np.int32(255), None
        if alpha is not None:
            return self._painted(data, alpha), None
        if data.shape[-1] > 1 and np.any(data != data[..., :1]):
            labels, is_white = self._by_colour(data), np.all(data == _white(data), axis=-1)
            return labels, int(labels[is_white][0]) if is_white.any() else None
        return self._whole(data[..., 0]), self._white_value(data)

    def _painted(self, data: Array, alpha: Array) -> Array:
        """Take what is transparent for background, and all else for objects, even if black."""
        clear, opacities = alpha == 0, masks.distinct(alpha)
        if np.any(data != data[..., :1], where=~clear[..., None]) or (
            len(opacities) > 2 and self.palette is None
        ):
            return self._by_colour(np.dstack([alpha, data]) * ~clear[..., None])
        return masks.with_background(self._whole(data[..., 0]), clear)

    def _by_colour(self, colours: Array) -> Array:
        """Give each colour a number, with black as 0. In a stack, it has one number throughout."""
        packed = np.zeros(colours.shape[:2], np.int64)
        if colours.dtype.kind == "f" or colours.itemsize * colours.shape[-1] > 7:
            for channel in np.moveaxis(colours, -1, 0):
                ranks = np.searchsorted(np.unique(np.append(channel, 0)), channel)
                pairs = packed.astype(np.int64) * (ranks.max() + 1) + ranks
                packed = renumber_from_background(pairs)[1]
            return _narrow(packed)
        for channel in np.moveaxis(colours.view(f"u{colours.itemsize}"), -1, 0):
            packed = packed << 8 * colours.itemsize | channel
        return _narrow(packed) if self.stack_shape else renumber_from_background(packed)[1]

    def _whole(self, values: Array) -> Array:
        missing = values == self.no_data if self.no_data else None
        if values.dtype.kind == "f":
            missing = np.isnan(values) if missing is None else missing | np.isnan(values)
            values = np.where(missing, 0, values)
            if not np.all(np.isfinite(values) & (values == np.floor(values))):
                raise masks.fractions_error(self.samples.path, values)
        elif values.dtype == np.uint64 and values.max() >= 2**63:
            values = renumber_from_background(values)[1]
        labels = _narrow(np.maximum(values, UNLABELLED) if values.dtype.kind in "if" else values)
        return labels if missing is None else np.where(missing, UNLABELLED, labels)

    def _white_value(self, data: Array) -> int | None:
        if self.palette is not None and not self.palette[0, :3].any():
            whites = np.flatnonzero(np.all(self.palette == 255, axis=1))
            return int(whites[0]) if len(whites) else None
        return 1 if data.dtype == bool else None


def open_labels(
    path: str | Path, options: MaskOptions | None = None, stack_axes: int = 0
) -> LabelImage:
    """Read the header of a label file.

    `stack_axes` counts those of the labels' image. Where it needs one more than the file declares,
    colours that are stored plane by plane are planes: writers take any three or four for colours.
    """
    path, options = Path(path), options or MaskOptions()
    with reading(path, "a label image"):
        if not stack_axes or path.is_dir():
            return _open(path, options, stack_axes)
        status = path.stat()
        stamp = status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
        return _remembered(path, options, stack_axes, (path.absolute(), *stamp))


def read_labels(
    path: str | Path,
    plane: Sequence[int] = (),
    *,
    background: int | None = None,
    unlabelled: int | str | None = None,
    threshold: float | None = None,
    pieces: bool = False,
) -> Array:
    """Read a label image, in which 0 is background and -1 is unlabelled.

    A palette's indices are the labels. In a colour image each colour is one, and black is 0. Where
    a file has transparent pixels, they alone are 0.

    Parameters
    ----------
    path : str or Path
        A PNG, TIFF, GIF, BMP, NIfTI or OME-Zarr file, or a plain array in `.npy`.
    plane : sequence of int, optional
        Which plane of a stack.
    background : int, optional
        The value of the background, such as 255 for black objects on white.
    unlabelled : int or "none", optional
        The value of void pixels, such as 255.
    threshold : float, optional
        Makes a binary mask of a smoothed one, or of a map of probabilities.
    pieces : bool, optional
        Whether each 8-connected piece of a binary mask gets a label of its own.

    Returns
    -------
    (height, width) array of int
        In 32 bits, or in 64 if its ids need that.

    Raises
    ------
    InputError
        If the file is damaged, has smoothed edges, or could mean something else. The message
        names the option that settles it.
    """
    options = MaskOptions(background, masks.unlabelled_value(unlabelled), threshold, pieces)
    return open_labels(path, options, len(plane)).read(plane)


def check_same_size(labels: Array, path: Path, shape: tuple[int, ...], image: object) -> Array:
    """Return the labels, if they are the size of their image."""
    if labels.shape != shape[: labels.ndim]:
        own, other = ("×".join(map(str, sizes[: labels.ndim])) for sizes in (labels.shape, shape))
        raise InputError(
            f"{path} is {own} and {image} is {other}; "
            "labels are never resized, so export them at the image's size."
        )
    return labels


def check_same_planes(labels: LabelImage, stack_shape: tuple[int, ...], image: object) -> None:
    """Refuse labels that do not have the planes of their image."""
    if labels.stack_shape != stack_shape:
        own, other = ("×".join(map(str, s or [1])) for s in (labels.stack_shape, stack_shape))
        noun = "planes" if math.prod(labels.stack_shape) > 1 else "plane"
        raise InputError(
            f"{labels.samples.path} has {own} {noun} and {image} has {other}; save labels "
            "with the image's planes, or name a single plane's as <image>.plane-0."
        )


def read_note(path: Path) -> Note:
    """Read what `encode_labels` stored with the labels; empty for a file from elsewhere."""
    with reading(path, "a label image"):
        known = None if path.suffix.lower() == ".npy" else format_of(path)
        if known is TIFF:
            with tifffile.TiffFile(path) as file:
                return read_tiff_note(file)
        if known is not PICTURES:
            return dict(read_headers(path)[0].note) if known else {}
        with open_picture(path) as picture:
            return _picture_note(picture)


def encode_labels(
    labels: Array, note: Note | None = None, calibration: Calibration | None = None
) -> tuple[bytes, str]:
    """Encode labels as PNG, or as TIFF if they do not fit. Returns the content and the suffix."""
    lowest, highest = int(labels.min()), int(labels.max())
    buffer, note = io.BytesIO(), note or {"version": 1}
    if lowest < 0 or highest >= 2**16 or labels.ndim > 2:
        if calibration is None:  # Every release reads the note in this form.
            metadata = {NOTE_KEY: note, "axes": "ZYX"[-labels.ndim :]}
            narrow = _narrow(labels)
            tifffile.imwrite(
                buffer, narrow, photometric="minisblack", compression="zlib", metadata=metadata
            )
        else:
            planes = labels.reshape(-1, *labels.shape[-2:])
            write_tiff(buffer, planes, labels.shape, calibration, note, highest, signed=lowest < 0)
        return buffer.getvalue(), ".tif"
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text(NOTE_KEY, json.dumps(note))
    picture = Image.fromarray(labels.astype(np.min_scalar_type(highest), copy=False))
    picture.save(buffer, "PNG", pnginfo=chunks, compress_level=3, dpi=_dots_per_inch(calibration))
    return buffer.getvalue(), ".png"


def _dots_per_inch(calibration: Calibration | None) -> tuple[float, ...] | None:
    """PNG counts whole pixels to the metre, in 31 bits."""
    if calibration is None or not calibration.unit:
        return None
    sizes = [calibration.step(axis)[0] * METRES[calibration.unit] for axis in "XY"]
    return tuple(0.0254 / size for size in sizes) if 1e-9 <= min(sizes) <= 1e-2 else None


def _picture_note(picture: Image.Image) -> Note:
    return dict(json.loads(picture.info.get(NOTE_KEY, "{}")))


def _is_supplied(note: Note) -> bool:
    """Tell whether labels are another program's, even if imported, and not made or edited here."""
    is_imported = note.get("annotator") and not any(map(note.get, ("start", "gestures", "strokes")))
    return bool(not note or is_imported)


def _narrow(labels: Array) -> Array:
    return labels.astype(np.int32 if labels.itemsize < 4 or labels.max() < 2**31 else np.int64)


def _white(values: Array) -> int:
    return int(np.iinfo(values.dtype).max) if values.dtype.kind in "ui" else 1


@lru_cache(maxsize=8)
def _remembered(path: Path, options: MaskOptions, stack_axes: int, stamp: object) -> LabelImage:
    """Open a stack once for all its planes, since its header takes long to read."""
    return _open(path, options, stack_axes)


def _open(path: Path, options: MaskOptions, stack_axes: int) -> LabelImage:
    if path.suffix.lower() == ".npy":
        return LabelImage(LazyImage(path, 0, _array_file(path)), options, {})
    stored, *others = read_headers(path)
    known, note, palette, is_lossy = format_of(path), dict(stored.note), None, False
    if others:
        raise InputError(f"{path} holds {len(others) + 1} images; save one mask to a file.")
    has_alpha = stored.alpha is not False and "S" in stored.axes
    if known is PICTURES:
        with open_picture(path) as picture:
            note, is_lossy = _picture_note(picture), picture.format in ("JPEG", "MPO")
            if stored.axes == "YXS":
                stored, has_alpha, palette = _raw_picture(path, picture, stored)
    elif known is TIFF:
        with tifffile.TiffFile(path) as file:
            page: Any = file.pages.first
            note, is_lossy = read_tiff_note(file), page.compression in LOSSY
            if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
                colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
                palette = np.c_[colours, np.full(len(colours), 255)]
    if is_lossy and options.threshold is None:
        raise masks.jpeg_error(path)
    sizes = dict(zip(stored.axes, stored.shapes[0], strict=True))
    stacked = sum(
        n > 1 for axis, n in zip(stored.axes, stored.shapes[0], strict=True) if axis not in "YXS"
    )
    in_colour = sizes.get("S", 1) > 1 and not ("SYX" in stored.axes and stack_axes > stacked)
    # Whatever is no colour counts planes, channels too.
    axes = "".join(a if a in "YX" or (a == "S" and in_colour) else "Z" for a in stored.axes)
    plain = Stored(axes, stored.shapes, stored.read, orientation=stored.orientation)
    samples = LazyImage(path, 0, plain, NO_CHANNELS)
    return LabelImage(samples, options, note, has_alpha and in_colour, stored.no_data, palette)


def _raw_picture(
    path: Path, picture: Image.Image, stored: Stored
) -> tuple[Stored, bool, Array | None]:
    """Read a picture's stored samples, whether the last is alpha, and its palette."""
    palette = None
    if picture.format == "PNG" and picture.mode not in ("P", "1"):
        data = imagecodecs.png_decode(path.read_bytes())  # Pillow cuts colour down to 8 bits.
    else:
        data = np.asarray(picture)
    if picture.mode == "P":
        picture.apply_transparency()
        palette = np.array(picture.getpalette("RGBA"), np.uint8).reshape(-1, 4)
    data = np.atleast_3d(data)
    has_alpha = data.shape[-1] in (2, 4) and picture.mode != "CMYK"
    return replace(stored, shapes=(data.shape,), read=lambda _, key: data[key]), has_alpha, palette


def _array_file(path: Path) -> Stored:
    with path.open("rb") as file:
        is_pickle = b"'|O'" in file.read(128)
    if is_pickle:
        raise InputError(f"{path} {SEG_NPY}.")
    shape = np.load(path, mmap_mode="r").shape
    axes = "YX".rjust(len(shape), "Z")[: len(shape)]
    return Stored(axes, (shape,), lambda _, key: np.array(np.load(path, mmap_mode="r")[key]))
