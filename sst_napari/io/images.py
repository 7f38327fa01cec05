"""The one reader of image files."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageOps

from sst_napari.arrays import Array
from sst_napari.errors import MAX_PIXELS, InputError, check_pixels, reading
from sst_napari.io.planes import MAX_GUESSED_CHANNELS, as_plane

TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".gif", ".ppm", ".pgm", *TIFF_SUFFIXES)
NO_CHANNELS = "none"
"""As a channel axis: every axis but the rows and columns counts planes."""

ChannelAxis = int | str | None


@dataclass(frozen=True)
class ImageFile:
    """A file's planes, which are decoded one at a time."""

    path: Path
    stack_shape: tuple[int, ...]
    """Empty for a single plane."""
    shape: tuple[int, int]
    axes: str = ""
    """For TIFF, a letter an axis: Y, X, C for channels, P for planes, 1 for length one."""

    def planes(self) -> list[tuple[int, ...]]:
        """The index of every plane."""
        return list(np.ndindex(self.stack_shape))

    def read(self, plane: tuple[int, ...] = ()) -> Array:
        """One plane, as (height, width, channels)."""
        with reading(self.path, "an image"):
            if not self.axes:
                return np.ascontiguousarray(_read_picture(self.path))
            with tifffile.TiffFile(self.path) as file:
                page: Any = file.series[0].keyframe
                meaning, alpha = page.photometric.name, {1, 2} & set(page.extrasamples)
                colours = page.colormap if meaning == "PALETTE" and not file.is_imagej else None
            if meaning == "SEPARATED" and not self.stack_shape:
                return _read_picture(self.path)
            data = self.read_stored(plane)
            if colours is not None:
                return np.asarray(colours.T[data[..., 0]])
            if meaning == "MINISWHITE":
                return -data if data.dtype.kind == "f" else ~data
            # tifffile marks any fourth channel as alpha, so the tag alone cannot be trusted.
            return as_plane(data, -1) if alpha or meaning == "RGB" else data

    def read_stored(self, plane: tuple[int, ...] = ()) -> Array:
        """One plane of a TIFF, with the values as they are stored."""
        if len(plane) != len(self.stack_shape):
            raise InputError(
                f"{self.path} has {int(np.prod(self.stack_shape))} planes; "
                "pass one plane, or labels with the same planes as their image."
            )
        positions = iter(plane)
        key = tuple(
            next(positions) if axis == "P" else 0 if axis == "1" else slice(None)
            for axis in self.axes
        )
        with tifffile.TiffFile(self.path) as file:
            if plane:
                import zarr

                data = np.asarray(zarr.open_array(file.series[0].aszarr(level=0), mode="r")[key])
            else:
                data = file.series[0].asarray()[key]
        kept = [axis for axis in self.axes if axis in "YXC"]
        order = sorted(range(len(kept)), key=lambda at: "YXC".index(kept[at]))
        return data.transpose(order).reshape(*self.shape, -1)


def open_image(path: str | Path, channel_axis: ChannelAxis = None) -> ImageFile:
    """Read a file's header. `channel_axis` settles what a TIFF leaves unsaid."""
    path = Path(path)
    with reading(path, "an image"):
        if path.suffix.lower() in TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as file:
                shape, axes = file.series[0].shape, file.series[0].axes
            axes = _name_axes(path, shape, axes, channel_axis)
            height, width = shape[axes.index("Y")], shape[axes.index("X")]
            stack = tuple(length for length, axis in zip(shape, axes, strict=True) if axis == "P")
        else:
            with open_picture(path) as picture:
                width, height = picture.size
                if picture.format != "PNG" and picture.getexif().get(274, 1) > 4:
                    width, height = height, width
            axes, stack = "", ()
    check_pixels(path, height, width)
    return ImageFile(path, stack, (height, width), axes)


def read_image(path: str | Path, channel_axis: ChannelAxis = None) -> Array:
    """A single-plane file as (height, width, channels): upright, and without alpha."""
    return open_image(path, channel_axis).read()


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, by name. Hidden files and other kinds are passed over."""
    return sorted(
        path
        for path in (folder.iterdir() if folder.is_dir() else ())
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not path.name.startswith(".")
        and path.is_file()
    )


def distinct_names(paths: list[Path]) -> list[str]:
    """Each file's stem, or its whole name where stems collide, on any file system."""
    stems = Counter(path.stem.casefold() for path in paths)
    whole = {path.name.casefold() for path in paths if stems[path.stem.casefold()] > 1}
    names = [
        path.name if stems[path.stem.casefold()] > 1 or path.stem.casefold() in whole else path.stem
        for path in paths
    ]
    seen: dict[str, Path] = {}
    for name, path in zip(names, paths, strict=True):
        if seen.setdefault(name.casefold(), path) != path:
            raise InputError(f"{seen[name.casefold()]} and {path} share a name; rename one.")
    return names


def open_picture(path: Path) -> Image.Image:
    """Open a file with Pillow, under this package's limit on pixels in place of Pillow's."""
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    try:
        picture = Image.open(path)
    except Image.DecompressionBombError:
        raise InputError(
            f"{path} is past the limit of {MAX_PIXELS // 10**6} megapixels; crop or downscale it."
        ) from None
    check_pixels(path, picture.height, picture.width)
    return picture


def _read_picture(path: Path) -> Array:
    with open_picture(path) as picture:
        if picture.format == "PNG":
            # Pillow would cut 16-bit colour down to 8 bits.
            data = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            return data[..., : 1 if data.shape[-1] < 3 else 3]
        upright = ImageOps.exif_transpose(picture)
        grey = upright.mode in ("1", "L", "F") or upright.mode.startswith("I")
        return np.atleast_3d(np.asarray(upright if grey else upright.convert("RGB")))


def _name_axes(path: Path, shape: tuple[int, ...], axes: str, channel_axis: ChannelAxis) -> str:
    if axes.endswith("YX") and len(shape) == 3 and shape[-1] <= MAX_GUESSED_CHANNELS < shape[0]:
        axes = "YXC"  # An array with channels last, saved without saying so.
    named = [
        axis if axis in "YX" else "1" if length == 1 else "C" if axis in "CS" else "P"
        for length, axis in zip(shape, axes, strict=True)
    ]
    if channel_axis is not None and len(shape) > 2:
        named = ["P" if axis == "C" else axis for axis in named]
        if isinstance(channel_axis, int):
            if not -len(shape) <= channel_axis < len(shape) or named[channel_axis] in "YX":
                raise InputError(
                    f"Axis {channel_axis} of {path}, of shape {shape}, cannot hold channels; "
                    "choose another."
                )
            named[channel_axis] = "C"
    elif "C" not in named:
        for at, length in enumerate(shape):
            if axes[at] in "QI" and 1 < length <= MAX_GUESSED_CHANNELS:
                raise InputError(
                    f"{path} has shape {shape} and does not say whether axis {at} holds channels "
                    f"or planes; set the channel axis to {at} or to '{NO_CHANNELS}'."
                )
    return "".join(named)
