"""Checks on the arrays that a model is asked to predict from."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sst_napari.arrays import Array
from sst_napari.errors import MAX_VOXELS, InputError
from sst_napari.io.planes import as_plane
from sst_napari.numbering import renumber, whole_numbers
from sst_napari.tree.regions import Regions, Spacing, connected_pieces
from sst_napari.tree.validation import check_superpixel_count


def as_pixels(image: ArrayLike, channel_axis: int | None, axes: str | None, alpha: bool) -> Array:
    """Convert an array to a plane (H, W, C) or a volume (Z, H, W, C), in native byte order."""
    shape = np.shape(image)
    if axes is None and (len(shape) != 4 or channel_axis is None):
        return as_plane(image, channel_axis, alpha=alpha)
    letters = list((axes or "ZYX").upper())
    if channel_axis is not None and len(letters) == len(shape) - 1:
        letters.insert(channel_axis % len(shape), "C")
    order = [letters.index(letter) for letter in "ZYXC" if letter in letters]
    if not len(order) == len(letters) == len(shape) or not {"Y", "X"} <= {*letters}:
        raise InputError(
            f"The axes '{axes}' do not fit an image of shape {shape}; name each with one of "
            "Z, Y, X and C, and pass one time point at a time."
        )
    voxels = math.prod(n for n, letter in zip(shape, letters, strict=True) if letter != "C")
    if not 0 < voxels <= MAX_VOXELS:
        raise InputError(
            f"The image has {voxels:,} voxels, and a tree takes 1 to {MAX_VOXELS:,}; "
            "crop it, or use `sst-napari segment`, which works in blocks."
        )
    pixels = np.asarray(image).transpose(order)
    pixels = pixels if "C" in letters else pixels[..., None]
    if "Z" not in letters:
        return as_plane(pixels, -1, alpha=alpha)
    return pixels.astype(as_plane(pixels[0], -1, alpha=False).dtype, copy=False)


def check_superpixels(
    given: int | ArrayLike | None, shape: tuple[int, ...], spacing: Spacing
) -> int | Regions | None:
    """Check a count of superpixels, or turn the user's own labels into connected regions."""
    if given is None:
        return None
    labels = whole_numbers(given, "superpixels")
    if labels.ndim == 0:
        check_superpixel_count(int(labels))
        return int(labels)
    if labels.shape != shape:
        raise InputError(
            f"The superpixels have shape {labels.shape} and the image {shape}; make them the same."
        )
    values, ranks = renumber(labels)
    pieces = Regions(connected_pieces(ranks), spacing)
    check_superpixel_count(pieces.count)
    return Regions(ranks, spacing) if pieces.count == len(values) else pieces
