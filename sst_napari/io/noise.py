"""Telling what a channel shows from its noise, and from specks of dirt."""

import numpy as np

from sst_napari.arrays import Array

BLOCK = 4
"""Averaging squares of this side leaves objects their contrast, and white noise 1/16 of it."""
CLEAR = 0.6
"""No noise keeps this share of its variance when it is averaged so."""
SPECK_SHARE = 0.02
SPECK_WIDTH = 6
EMPTY, NOISE = "empty", "only noise"


def coherence(values: Array) -> float:
    """Measure the share of a channel's local variance that survives averaging over blocks.

    Differences between pixels a few blocks apart stand for the variance, so that uneven light and
    a camera's stripes count for nothing.
    """
    if min(values.shape) < 6 * BLOCK:
        return 1.0
    means = _block_means(values)
    pixels = values[: BLOCK * len(means) : BLOCK, : BLOCK * means.shape[1] : BLOCK]
    kept, whole = (
        np.array([_variation(part, 2, axis) + _variation(part, 3, axis) for axis in (0, 1)])
        for part in (means, pixels)
    )
    return float(np.min(kept / np.where(whole > 0, whole, np.inf)))


def why_blank(values: Array, least: float = 0.1) -> str:
    """Say whether a channel is `EMPTY` or `NOISE`, or return "" if it shows something.

    `least` is the coherence below which a channel without outstanding objects is noise.
    """
    if values.min() == values.max():
        return EMPTY
    if min(values.shape) < 6 * BLOCK:
        return ""
    # Hot pixels and dust fill no 3×3 square.
    darkest, brightest = -eroded(-values, 3).max(), eroded(values, 3).max()
    low, high = np.percentile(values[::BLOCK, ::BLOCK], [1, 99])
    values = np.clip(values, min(darkest, low), max(brightest, high))
    means = _block_means(values)
    if not means.std():
        return NOISE
    scores = (means - means.mean()) / means.std()
    share = coherence(values)
    if share >= CLEAR or np.abs(scores).max() > 8:
        return ""
    reaches = [_variation(means, 5, a) / (_variation(means, 2, a) or np.inf) for a in (0, 1)]
    is_grain = min(reaches) < 1.15 and abs(np.mean(scores**3)) < 0.3 and np.abs(scores).max() < 5.5
    return NOISE if share < least or is_grain else ""


def shows_objects(values: Array) -> bool:
    """Tell whether a channel has something far clearer than its noise, and not just a haze."""
    if why_blank(values) or min(values.shape) < 6 * BLOCK:
        return False
    steps = np.abs(np.diff(values, axis=1))
    grain = max(np.median(steps), steps[steps > 0].min(initial=steps.max()))
    return bool(np.ptp(_block_means(values)) > 4 * grain)


def specks(values: Array, step: int) -> Array | None:
    """Mark the brightest things, with their halos, if they are dirt and not objects.

    Dirt is rare, and either saturated or thin. `values` holds every `step`-th row and column.
    """
    from scipy import ndimage

    middle, top = np.median(values), values.max()
    bright = values > middle + (top - middle) / 3
    if not 0 < bright.mean() <= SPECK_SHARE:
        return None
    is_saturated = np.sum(values == top) >= max(2, bright.sum() / 4)
    is_thin = not eroded(bright, max(2, round(SPECK_WIDTH / step))).any()
    if not is_saturated and not (is_thin and ndimage.label(bright)[1] <= 10):
        return None
    grown: Array = ndimage.maximum_filter(bright, 2 * max(1, 4 // step) + 1)
    return grown


def blobs(values: Array, marked: Array) -> int:
    """Count the marked specks that are more than hot pixels."""
    from scipy import ndimage

    middle = np.median(values)
    return int(ndimage.label(eroded(marked & (3 * values > 2 * middle + values.max()), 2))[1])


def objects_apart(shown: Array, marked: Array) -> int:
    """Count the things in a mask that fill 3×3 pixels and touch nothing marked."""
    from scipy import ndimage

    pieces = ndimage.label(shown | marked, np.ones((3, 3)))[0]
    return len(np.setdiff1d(pieces[1:-1, 1:-1][eroded(pieces, 3) > 0], pieces[marked]))


def eroded(values: Array, side: int) -> Array:
    """Return the least value in every square of this side."""
    for _ in range(side - 1):
        values = np.minimum(values[1:], values[:-1])
        values = np.minimum(values[:, 1:], values[:, :-1])
    return values


def _block_means(values: Array) -> Array:
    height, width = (length // BLOCK * BLOCK for length in values.shape)
    rows = values[:height, :width].reshape(-1, BLOCK, width).mean(axis=1)
    means: Array = rows.reshape(len(rows), -1, BLOCK) @ np.full(BLOCK, 1 / BLOCK, rows.dtype)
    return means


def _variation(values: Array, lag: int, axis: int) -> float:
    lines = values.swapaxes(0, axis)
    return float(np.mean(np.square(lines[lag:] - lines[:-lag], dtype=float)))
