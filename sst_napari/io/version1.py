"""Recognising labels that were stored for an image as release 0.2.0 read it.

That release fingerprinted the pixels that it decoded. Where it misread a file, by applying a
display table or by ignoring alpha, orientation or a no-data value, today's pixels have another
fingerprint although the file is the same.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import ImageOps

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import reading
from sst_napari.io import orientation
from sst_napari.io.formats.pictures import open_picture
from sst_napari.io.images import LazyImage
from sst_napari.io.listing import FIRST_SUFFIXES, TIFF_SUFFIXES
from sst_napari.io.planes import thinned
from sst_napari.io.samples import inverted


def is_among(image: LazyImage, plane: Sequence[int], fingerprints: Collection[str]) -> bool:
    """Tell whether some fingerprint is that of this plane as release 0.2.0 read it."""
    suffix = image.path.suffix.lower()
    if not fingerprints or image.scene or image.level or image.window:
        return False
    if suffix in (".jpg", ".jpeg"):
        return False  # It read these as they are read now.
    if suffix not in FIRST_SUFFIXES or (image.stored.is_joined and any(plane)):
        return False
    with reading(image.path, "an image"):
        pixels = _read_tiff(image, plane) if suffix in TIFF_SUFFIXES else _read_picture(image)
    return fingerprint(pixels) in fingerprints


def upright(image: LazyImage, labels: Array) -> Array:
    """Turn labels that `is_among` recognised, if that release showed their image unturned."""
    if image.stored.orientation == 1:
        return labels
    if image.path.suffix.lower() not in TIFF_SUFFIXES:
        with open_picture(image.path) as picture:
            if picture.format != "PNG":
                return labels
    elif image.stored.colour_space == "CMYK" and not image.stack_shape:
        return labels
    return np.ascontiguousarray(orientation.upright(labels, image.stored.orientation))


def _read_picture(image: LazyImage) -> Array:
    with open_picture(image.path) as picture:
        if picture.format == "PNG":
            data = np.atleast_3d(imagecodecs.png_decode(image.path.read_bytes()))
            return data[..., : 1 if data.shape[-1] < 3 else 3]
        turned = ImageOps.exif_transpose(picture)
        is_grey = turned.mode in ("1", "L", "F") or turned.mode.startswith("I")
        return np.atleast_3d(np.asarray(turned if is_grey else turned.convert("RGB")))


def _read_tiff(image: LazyImage, plane: Sequence[int]) -> Array:
    with tifffile.TiffFile(image.path) as file:
        page: Any = file.series[0].keyframe
        meaning, has_alpha = page.photometric.name, {1, 2} & set(page.extrasamples)
        colours = page.colormap if meaning == "PALETTE" and not file.is_imagej else None
    if meaning == "SEPARATED" and not image.stack_shape:
        return _read_picture(image)
    plain = replace(
        image.stored, colour_space="", palette=None, alpha=False, no_data=None, orientation=1
    )
    data = replace(image, stored=plain).read(plane)
    if colours is not None:
        return np.asarray(colours.T[data[..., 0]])
    if meaning == "MINISWHITE":
        return inverted(data)
    if (has_alpha or meaning == "RGB") and data.shape[-1] in (2, 4):
        last = thinned(data)[..., -1]
        return data[..., :-1] if last.max() > 0 and np.mean(last == last.max()) >= 0.5 else data
    return data
