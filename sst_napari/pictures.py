"""Small pictures of segmentations, for galleries and reports."""

from colorsys import hsv_to_rgb

import numpy as np
from PIL import Image

from sst_napari.arrays import Array

PALETTE = np.array(
    [
        hsv_to_rgb((0.33 + k * 0.618034) % 1, (0.75, 0.5, 0.9)[k % 3], (1, 0.8)[k // 3 % 2])
        for k in range(251)
    ],
    np.float32,
)
"""Label k has colour (k - 1) modulo its length, as in napari's cyclic colour maps."""
HEAT = np.array([[0, 0, 4], [81, 18, 124], [183, 55, 121], [252, 137, 97], [252, 253, 191]])


def fitted(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """The shape with its longer side brought to `side`."""
    zoom = side / max(shape[:2])
    return max(1, round(shape[0] * zoom)), max(1, round(shape[1] * zoom))


def resize_picture(picture: Array, shape: tuple[int, ...]) -> Array:
    """Resample 8-bit RGB or a float32 map, averaging where it shrinks."""
    if picture.shape[:2] == shape[:2]:
        return picture
    method = Image.Resampling.BICUBIC if picture.ndim == 3 else Image.Resampling.BILINEAR
    return np.array(Image.fromarray(picture).resize((shape[1], shape[0]), method, reducing_gap=2))


def resize_labels(labels: Array, shape: tuple[int, ...]) -> Array:
    """Resample labels by the nearest pixel centre."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(np.intp)
        for new, old in zip(shape[:2], labels.shape, strict=True)
    )
    resized: Array = labels.take(rows, 0).take(columns, 1)
    return resized


def tinted(picture: Array, labels: Array, strength: float = 0.5) -> Array:
    """The picture with each segment coloured and outlined. Background stays as it is."""
    labels = resize_labels(labels, picture.shape)
    colours = PALETTE[(labels - 1) % len(PALETTE)] * 255
    mixed = picture + (colours - picture) * (strength * (labels > 0))[..., None]
    for side, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        mixed[side][labels[side] != labels[other]] += 90
    return np.asarray(np.minimum(mixed, 255), np.uint8)


def heat(values: Array) -> Array:
    """Values from 0 to 1 as 8-bit RGB, from black through purple to pale yellow."""
    stops = np.linspace(0, 1, len(HEAT))
    return np.stack([np.interp(values, stops, channel) for channel in HEAT.T], -1).astype(np.uint8)


def narrowed(labels: Array) -> Array:
    """In 16 bits if that leaves room for more labels: napari shows those without converting."""
    return labels.astype(np.uint16) if 0 <= labels.min() <= labels.max() < 2**15 else labels
