"""Arrays as users hold them, brought to one plane of shape (height, width, channels)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sst_napari.arrays import Array
from sst_napari.errors import InputError, check_pixels

PERCENTILES = (0.1, 99.9)
MAX_GUESSED_CHANNELS = 8
"""A longer axis holds channels only if the user or the file says so."""


def as_plane(image: ArrayLike, channel_axis: int | None = None) -> Array:
    """One plane, channels last, in native byte order and without alpha.

    Without `channel_axis`, a short last axis holds channels. A short first axis could be
    channels or planes, and is refused.
    """
    shape = np.shape(image)
    if channel_axis is not None and (len(shape) != 3 or not -3 <= channel_axis < 3):
        raise InputError(
            f"An image of shape {shape} is not one plane with channels on axis {channel_axis}; "
            "pass one plane, and the axis of its channels if it has any."
        )
    if len(shape) == 3 and channel_axis is None and shape[-1] <= MAX_GUESSED_CHANNELS:
        channel_axis = -1
    if len(shape) != 2 and channel_axis is None:
        raise InputError(
            f"An image of shape {shape} is not one plane; pass one plane at a time, or give "
            "channel_axis if an axis holds channels."
        )
    check_pixels("The image", *np.delete(shape, [] if channel_axis is None else channel_axis))
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise InputError(f"The image holds {array.dtype} values; pass real numbers.")
    plane = array[..., None] if channel_axis is None else np.moveaxis(array, channel_axis, -1)
    plane = plane.astype(plane.dtype.newbyteorder("="), copy=False)
    return plane[..., :-1] if _ends_in_alpha(plane) else plane


def _ends_in_alpha(plane: Array) -> bool:
    """Alpha is mostly opaque, while a measured channel is at its maximum in few places."""
    if plane.shape[-1] not in (2, 4):
        return False
    last = thinned(plane)[..., -1]
    return bool(last.max() > 0 and np.mean(last == last.max()) >= 0.5)


def thinned(plane: Array, pixels: int = 500_000) -> Array:
    """Every n-th row and column, for statistics."""
    step = max(1, int(np.ceil(np.sqrt(plane.shape[0] * plane.shape[1] / pixels))))
    return plane[::step, ::step]


def to_colour(
    plane: Array,
    channels: Sequence[int] | None = None,
    percentiles: tuple[float, float] = PERCENTILES,
) -> Array:
    """The 8-bit RGB picture that models see, whatever the plane's type and range.

    Three channels share one scale, which keeps a photo's colours. Any other number are scaled one
    by one and dealt out to red, green and blue. The scale ignores NaN and lone hot pixels.
    """
    if channels is not None:
        if not channels or not all(0 <= channel < plane.shape[-1] for channel in channels):
            raise InputError(
                f"Channels {list(channels)} were asked for and the image has {plane.shape[-1]}; "
                f"choose among 0 to {plane.shape[-1] - 1}."
            )
        plane = plane[..., list(channels)]
    count = plane.shape[-1]
    if count == 3:
        return np.ascontiguousarray(_stretch(plane, percentiles))
    scaled = [_stretch(plane[..., [channel]], percentiles) for channel in range(count)]
    if count == 1:
        return np.repeat(scaled[0], 3, axis=-1)
    colours = [np.max(scaled[start::3] or scaled, axis=0) for start in range(3)]
    return np.ascontiguousarray(np.concatenate(colours, -1))


def _stretch(plane: Array, percentiles: tuple[float, float]) -> Array:
    sample = thinned(plane).astype(np.float64)
    finite = np.isfinite(sample)
    if not finite.any():
        return np.zeros(plane.shape, np.uint8)
    values = sample[finite]
    low, middle, high = np.percentile(
        values, [percentiles[0], 50, percentiles[1]], method="nearest"
    )
    if min(plane.shape[:2]) > 1:
        # One small cell in a dark field lies above the percentile, but fills a 2×2 block.
        sample[~finite] = low
        rows = np.minimum(sample[1:], sample[:-1])
        brightest = np.minimum(rows[:, 1:], rows[:, :-1]).max(initial=high)
        if brightest - low > 3 * (high - low):
            high = brightest

    def scale(part: Array) -> Array:
        part = np.where(np.isfinite(part), part, middle)
        # The odd offset keeps rounding off exact ties, which would differ between types.
        levels = (part - low) * (255 / (high - low or 1)) + 0.4999
        return np.asarray(np.clip(levels, 0, 255), np.uint8)

    if plane.dtype in (np.uint8, np.uint16):
        table: Array = scale(np.arange(np.iinfo(plane.dtype).max + 1.0))
        looked_up: Array = table[plane]
        return looked_up
    blocks = np.array_split(plane, max(1, plane.size // 2**21))
    return np.concatenate([scale(block.astype(np.float64)) for block in blocks])
