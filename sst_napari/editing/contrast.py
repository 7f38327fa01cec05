"""How much each pixel stands out from its surroundings in the way that a clicked one does."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.editing.patch import Point
from sst_napari.errors import InputError


def with_channels(image: Array, shape: tuple[int, ...]) -> Array:
    """View an image with a last axis of channels. Raises unless it has this shape otherwise."""
    if shape not in (image.shape, image.shape[:-1]):
        raise InputError(f"The image has shape {image.shape} and the labels {shape}.")
    return image[..., None] if image.shape == shape else image


def finite(pixels: Array) -> Array:
    """Return pixels as float32, with their median in place of any that is not a number."""
    values = pixels.astype(np.float32)
    is_number = np.isfinite(values)
    return np.where(is_number, values, np.median(values[is_number]) if is_number.any() else 0)


def contrast(pixels: Array, points: Sequence[Point], width: float, scale: Array) -> Array:
    """Make a map that is about 1 on a structure at the points, and 0 on its surroundings.

    Parameters
    ----------
    pixels : part of an image, with its channels last
    points : pixels on the structure, which may be lighter, darker or of another colour
    width : how wide the structure may be, in pixels
    scale : the sides of a pixel
    """
    values = finite(pixels)
    axes, sides = tuple(range(len(scale))), scale / scale.min()
    fine = ndimage.gaussian_filter(values, max(width / 16, 0.8) / sides, axes=axes)
    residual = fine - ndimage.gaussian_filter(values, width / sides, axes=axes, truncate=2)
    residual -= np.median(residual, axis=axes)
    # Each channel counts by its signal over its noise, so a noisy one does no harm.
    noise = np.mean(np.square(values - fine), axis=axes) + 1e-12
    shown = np.mean([residual[point] for point in points], axis=0)
    weights = shown / noise
    return np.asarray(residual @ weights / (shown @ weights + 1e-12), np.float32)


def piece_at(mask: Array, point: Point) -> Array:
    """Keep the part of a mask that is connected to a point, and that point."""
    mask[point] = True
    pieces = ndimage.label(mask)[0]
    return np.asarray(pieces == pieces[point])
