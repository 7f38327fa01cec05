"""Small pictures of segmentations, for galleries and reports."""

from colorsys import hsv_to_rgb

import numpy as np
from PIL import Image

from sst_napari.arrays import Array

_DISTINCT = "3d8bff ff8c1a 3ddb3d f04ddb 00e0e8 ff4040 9560ff f2e030 ffa3b8"
DISTINCT = len(_DISTINCT.split())
"""So many colours are easy to tell apart. The others serve where neighbours have all of those."""
PALETTE = np.array(
    [np.frombuffer(bytes.fromhex(code), np.uint8) / 255 for code in _DISTINCT.split()]
    + [
        hsv_to_rgb((0.33 + k * 0.618034) % 1, (0.75, 0.5, 0.9)[k % 3], (1, 0.8)[k // 3 % 2])
        for k in range(DISTINCT, 251)
    ],
    np.float32,
)
"""Label k has row k - 1, cyclically as in napari's colour maps; `colouring` numbers for that."""
HEAT = np.array([[0, 0, 4], [81, 18, 124], [183, 55, 121], [252, 137, 97], [252, 253, 191]])


def fitted(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """Scale a shape so that its longer side is `side`."""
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


def tinted(picture: Array, labels: Array, strength: float = 0.25) -> Array:
    """Outline each segment in its label's colour, and fill it faintly. Background stays clear."""
    labels = resize_labels(labels, picture.shape).astype(np.int64)
    opacity = np.full(labels.shape, strength, np.float32)
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differs = labels[one] != labels[other]
        opacity[one][differs] = opacity[other][differs] = 1
    shades = PALETTE[(labels - 1) % len(PALETTE)] * 255
    mixed = picture + (shades - picture) * (opacity * (labels > 0))[..., None]
    return np.asarray(mixed, np.uint8)


def heat(values: Array) -> Array:
    """Values from 0 to 1 as 8-bit RGB, from black through purple to pale yellow."""
    stops = np.linspace(0, 1, len(HEAT))
    return np.stack([np.interp(values, stops, channel) for channel in HEAT.T], -1).astype(np.uint8)


def map_colours(count: int) -> Array:
    """List the colours of a map over an image, from its lowest value to its highest."""
    return heat(np.linspace(0.25, 1, count))


def white_level(picture: Array) -> int:
    """Choose the value at which an 8-bit colour picture is shown white. A dim one is brightened."""
    brightest = int(picture.max())
    return brightest if 0 < brightest < 128 else 255


def narrowed(labels: Array) -> Array:
    """In 16 bits if that leaves room for more labels: napari shows those without converting."""
    return labels.astype(np.uint16) if 0 <= labels.min() <= labels.max() < 2**15 else labels


def middle(array: Array, ndim: int = 2) -> Array:
    """Return a volume's middle plane, or a plane itself, which has `ndim` axes."""
    return array if array.ndim == ndim else np.asarray(array[len(array) // 2])
