"""Telling the network where a pixel lies, for pictures that were cut out around their subject."""

import numpy as np

from sst_napari.arrays import Array


def with_place(picture: Array, frame: tuple[int, ...] | None) -> Array:
    """Add a fourth channel that is brightest in the middle, if the model has a `frame`.

    In a picture of another shape than the frame, the channel is black: the place means nothing.
    """
    if frame is None:
        return picture
    place = np.zeros(picture.shape[:-1], np.uint8)
    if place.shape == frame:
        lines: list[Array] = [np.linspace(1 - n, n - 1, n) / (2 * n) for n in map(int, frame)]
        offsets = np.ix_(*lines)
        place[...] = 64 + 191 * np.exp(-8 * np.sqrt(sum(offset**2 for offset in offsets)))
    return np.concatenate([picture, place[..., None]], axis=-1)
