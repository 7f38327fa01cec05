"""From arrays as users hold them to one plane, and from a plane to the picture that models see."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, reduce

import numpy as np
from numpy.typing import ArrayLike

from sst_napari.arrays import Array
from sst_napari.errors import InputError, check_pixels
from sst_napari.io import noise
from sst_napari.io.orientation import Region
from sst_napari.io.samples import looks_like_alpha

PERCENTILES = (0.1, 99.9)
CONFLUENT = 0.15
"""What covers this share of a picture is more than the glow of some specks."""
MAX_GUESSED_CHANNELS = 8
"""A longer axis holds channels only if the user or the file says so."""
PATCH, PATCHES = 512, 8
"""Statistics of a huge plane come from this many squares of this side, down and across."""
BLOCK_PIXELS = 2**17
"""So many are scaled at a time, which keeps the work in the processor's cache."""


def as_plane(image: ArrayLike, channel_axis: int | None = None, *, alpha: bool = True) -> Array:
    """Convert an array to one plane: channels last, in native byte order and without alpha.

    Without `channel_axis`, a short last axis holds channels. A short first axis could be
    channels or planes, and is refused. With `alpha=False`, no channel is taken for alpha.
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
    if alpha and plane.shape[-1] in (2, 4) and looks_like_alpha(thinned(plane)[..., -1]):
        return plane[..., :-1]
    return plane


def thinned(plane: Array, pixels: int = 500_000) -> Array:
    """Take every n-th row and column, for statistics."""
    step = _step(plane, pixels)
    return plane[::step, ::step]


def patches(shape: Sequence[int]) -> list[list[Region]]:
    """Lay a grid of regions over a plane. They cover it, unless it is huge."""
    rows, columns = (
        [slice(0, length)]
        if length <= PATCH * PATCHES
        else [slice(at, at + PATCH) for at in np.linspace(0, length - PATCH, PATCHES, dtype=int)]
        for length in shape[:2]
    )
    return [[(row, column) for column in columns] for row in rows]


@dataclass(frozen=True)
class Scale:
    """Which channels make a picture, and which of their values become black and white.

    It is fitted once, by `fit_scale`, and then serves every tile or plane of an image.
    """

    channels: tuple[int, ...]
    ranges: tuple[tuple[float, float, float], ...]
    """For each of them: black, the value that stands in for NaN, and white."""
    passed_over: dict[int, str] = field(default_factory=dict)
    """The channels that were left out unasked, and why."""

    def picture(self, pixels: Array) -> Array:
        """Turn (..., channels) pixels into (..., 3) of 8 bits.

        One channel is grey. Any more are dealt out to red, green and blue.
        """
        converters = [_converter(pixels.dtype, *limits) for limits in self.ranges]
        picture = np.empty((*pixels.shape[:-1], 3), np.uint8)
        step = max(1, BLOCK_PIXELS // max(1, math.prod(pixels.shape[1:-1])))
        for top in range(0, len(pixels), step):
            block = pixels[top : top + step]
            scaled = [f(block[..., k]) for f, k in zip(converters, self.channels, strict=True)]
            for colour in range(3):
                picture[top : top + step, ..., colour] = reduce(
                    np.maximum, scaled[colour::3] or scaled
                )
        return picture


def to_colour(plane: Array, channels: Sequence[int] | None = None) -> Array:
    """Make an 8-bit RGB picture of a plane, whatever its type and range."""
    return fit_scale(plane, channels).picture(plane)


def fit_scale(
    sample: Array,
    channels: Sequence[int] | None = None,
    percentiles: tuple[float, float] | None = None,
    scaling: int = 1,
) -> Scale:
    """Choose how an image's values become a picture. docs/files.md gives the rules.

    Parameters
    ----------
    sample : (..., height, width, channels) array: the image, or enough of it
    channels : those to use; by default all that show something
    percentiles : the values that become black and white; by default `PERCENTILES`, adjusted for
        specks and for fields that are nearly empty
    scaling : 1 changes the picture that version 1 models were trained on only where that hid
        the objects. 2 also lifts dim channels, and takes `percentiles` to the letter.
    """
    sample = sample.reshape(-1, *sample.shape[-2:])
    count = sample.shape[-1]
    if channels is not None and not (channels and all(0 <= k < count for k in channels)):
        raise InputError(
            f"Channels {list(channels)} were asked for and the image has {count}; "
            f"choose among 0 to {count - 1}."
        )
    is_exact = percentiles is not None and scaling > 1

    @cache
    def range_of(*group: int) -> _Range:
        values = thinned(sample)[..., list(group)].astype(np.float64)
        if is_exact:
            return _percentiles(values, percentiles or PERCENTILES)
        return _range(values, percentiles or PERCENTILES, _step(sample))

    used = list(range(count) if channels is None else channels)
    blank = _blank_channels(sample, used) if channels is None or scaling > 1 else {}
    if scaling == 1 and not _do_harm(blank, used, range_of):
        blank = {}
    if channels is None:
        used = [channel for channel in used if channel not in blank]
    if len(used) == 3 and is_exact:
        ranges = [range_of(*used)] * 3
    elif len(used) == 3:
        ranges = _balanced(sample, used, range_of, scaling)
    else:
        ranges = [range_of(channel) for channel in used]
    for at, (low, middle, high) in enumerate(ranges):
        if used[at] in blank and not is_exact:  # It was asked for, so it keeps its place, but dark.
            ranges[at] = low, middle, low + 16 * (high - low)
    return Scale(tuple(used), tuple(ranges), blank if channels is None else {})


_Range = tuple[float, float, float]


def _step(plane: Array, pixels: int = 500_000) -> int:
    return max(1, math.ceil(math.sqrt(plane.shape[0] * plane.shape[1] / pixels)))


def _span(limits: _Range) -> float:
    return limits[2] - limits[0]


def _filled(values: Array) -> Array:
    """Convert a channel to floats about its median, which also stands in for NaN."""
    values = values.astype(np.result_type(values.dtype, np.float32))
    finite = np.isfinite(values)
    known = thinned(values, 20_000)[thinned(finite, 20_000)]
    return np.where(finite, values - (np.median(known) if known.size else 0), 0)


def _blank_channels(sample: Array, channels: list[int]) -> dict[int, str]:
    """Find the channels that show nothing, if there is another that shows something."""
    if len(channels) < 2:
        return {}
    shares = {k: noise.coherence(_filled(thinned(sample[..., k]))) for k in channels}
    least = 0.2 if max(shares.values()) >= noise.CLEAR else 0.1
    found, grid = {}, patches(sample.shape)
    middle = tuple(slice(max(n - PATCH, 0) // 2, (n + PATCH) // 2) for n in sample.shape[:2])
    for channel in (k for k in channels if shares[k] < 0.8):
        # The middle alone clears most channels, at a small part of the cost.
        if not noise.why_blank(_filled(sample[..., channel][middle]), least):
            continue
        values = np.block([[sample[..., channel][region] for region in row] for row in grid])
        if reason := noise.why_blank(_filled(values), least):
            found[channel] = reason
    return found if len(found) < len(shares) else {}


def _do_harm(blank: dict[int, str], used: list[int], range_of: Callable[..., _Range]) -> bool:
    """Tell whether blank channels would fill the picture with noise, or squeeze the range."""
    if len(used) != 3 or not blank:
        is_like_alpha = len(used) in (2, 4) and used[-1] in blank and range_of(used[-1])[0] > 0
        return is_like_alpha or noise.NOISE in blank.values()
    shown = _span(range_of(*(channel for channel in used if channel not in blank)))
    loudest = max(_span(range_of(channel)) for channel in blank)
    return loudest > shown / 4 or _span(range_of(*used)) > 2 * shown


def _balanced(
    sample: Array, used: list[int], range_of: Callable[..., _Range], scaling: int
) -> list[_Range]:
    """Give three channels one range, which keeps a photo's colours, unless that hides one."""
    shared = range_of(*used)
    if not _span(shared):
        return [shared] * 3
    rough = [_percentiles(thinned(sample, 20_000)[..., [k]] * 1.0, (2.5, 97.5)) for k in used]
    if min(map(_span, rough)) > (0.4 if scaling > 1 else 0.1) * _span(shared):
        return [shared] * 3
    owns = [range_of(channel) for channel in used]
    shares = [_span(own) / _span(shared) for own in owns]
    if scaling == 1:
        return owns if any(0 < share < 1 / 20 for share in shares) else [shared] * 3
    # Gradual, so that two like images never get unlike pictures.
    weights = np.interp(shares, [0.2, 0.4], [1, 0])
    if max(shares) > 0.4:  # A weak colour that follows the strongest shows nothing new.
        values = [_filled(thinned(sample, 20_000)[..., channel]).ravel() for channel in used]
        with np.errstate(invalid="ignore", divide="ignore"):
            likeness = np.nan_to_num(np.corrcoef(values)[np.argmax(shares)])
        weights *= np.interp(likeness, [0.5, 0.7], [1, 0])
    mixed = weights[:, None] * np.array(owns) + (1 - weights[:, None]) * np.array(shared)
    return [(low, middle, high) for low, middle, high in mixed.tolist()]


def _percentiles(values: Array, percentiles: tuple[float, float]) -> _Range:
    known = values[np.isfinite(values)]
    if not known.size:
        return 0, 0, 0
    low, middle, high = np.percentile(known, [percentiles[0], 50, percentiles[1]], method="nearest")
    return float(low), float(middle), float(high)


def _covering(values: Array, percentiles: tuple[float, float]) -> _Range:
    """Find the percentiles, raised to cover a lone bright cell if it fills 2×2 pixels."""
    low, middle, high = _percentiles(values, percentiles)
    if min(values.shape[:2]) > 1:
        brightest = noise.eroded(np.where(np.isfinite(values), values, low), 2).max(initial=high)
        if brightest - low > 3 * (high - low):
            high = float(brightest)
    return low, middle, high


def _range(values: Array, percentiles: tuple[float, float], step: int) -> _Range:
    """Find the covering range, without specks if they would hide what else there is."""
    limits = _covering(values, percentiles)
    bulk = _percentiles(thinned(values, 20_000), (2.5, 97.5))
    if 3 * _span(bulk) >= _span(limits):
        return limits
    rest = np.where(np.isfinite(values), values, limits[1])
    removed, blobs = np.zeros(values.shape[:2], bool), 0
    for _ in range(4):
        is_bright = rest.max() - limits[1] >= limits[1] - rest.min()
        heights = rest.max(axis=-1) if is_bright else -rest.min(axis=-1)
        if (found := noise.specks(heights, step)) is None:
            break
        rest[found] = limits[1]
        cleaned = _covering(rest, percentiles)
        # Black margins are common and do little harm, so they must hide more to count.
        is_hidden = (3 if is_bright else 6) * _span(cleaned) < _span(limits)
        if is_bright:
            # A few small nuclei look like specks too, but they hide little besides their own glow.
            removed, blobs = removed | found, blobs + noise.blobs(heights, found)
            shown = heights > (cleaned[1] + cleaned[2]) / 2
            is_confluent = noise.eroded(shown, 3).sum() > CONFLUENT * shown.size
            is_hidden &= is_confluent or noise.objects_apart(shown, removed) >= blobs - (blobs > 1)
        if is_hidden and noise.shows_objects(rest.max(axis=-1)):
            limits = cleaned
    return limits


def _converter(kind: np.dtype, low: float, middle: float, high: float) -> Callable[[Array], Array]:
    """Make the function that scales one channel's values, of this type, to bytes."""

    def scale(values: Array) -> Array:
        values = np.where(np.isfinite(values), values.astype(np.float64), middle)
        # The odd offset keeps rounding off exact ties, which would differ between types.
        levels = (values - low) * (255 / (high - low or 1)) + 0.4999
        return np.asarray(np.clip(levels, 0, 255), np.uint8)

    return scale(np.arange(np.iinfo(kind).max + 1)).take if kind in (np.uint8, np.uint16) else scale
