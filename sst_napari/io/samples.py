"""From the samples that a file stores to the channels that it means."""

import numpy as np

from sst_napari.arrays import Array


def is_display_table(colours: Array) -> bool:
    """Tell a lookup table for measured values from the palette of a colour picture.

    A lookup table has a colour for every value, and runs in even steps but for a few jumps.
    """
    table = colours.astype(float) / (257 if colours.max(initial=0) > 255 else 1)
    steps = np.diff(table, axis=0)
    sizes = np.abs(steps).max(axis=1, initial=0)
    if len(table) < 256 or not (sizes[-32:].any() or table[-1].any()):
        return False
    if np.all(table == table[:, :1]) and steps.min() < 0:
        return bool(np.ptp(steps) < 1.5)  # Any other falling greys are a grey picture's palette.
    bends = np.abs(np.diff(steps, axis=0)).max(axis=1)
    return bool(np.mean(sizes <= 12) >= 0.9 and np.mean(bends <= 2.01) >= 0.85)


def looks_like_alpha(values: Array) -> bool:
    """Tell alpha from a measured channel, which is at its maximum in few places."""
    highest = values.max()
    opaque = np.mean(values == highest)
    if highest > 0 and opaque >= 0.5:
        return True
    return bool(highest == _white(values) and opaque > 1 - opaque - np.mean(values == 0))


def inverted(values: Array) -> Array:
    """Turn values for which 0 is white into ones for which it is black, or back."""
    return -values if values.dtype.kind == "f" else ~values


def to_rgb(samples: Array, colour_space: str) -> Array:
    """Convert CMYK, YCbCr or Lab samples, on the last axis, to RGB of the same type."""
    white = _white(samples)
    shares = samples.astype(np.float32) / white
    if colour_space == "CMYK":
        rgb = (1 - shares[..., :3]) * (1 - shares[..., 3:4])
    elif colour_space == "YCbCr":
        weights = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
        rgb = (shares[..., :3] - np.array([0, 128, 128], np.float32) / 255) @ weights
    else:
        from skimage.color import lab2rgb

        opponents = samples[..., 1:3].astype(f"i{samples.itemsize}") / 256 ** (samples.itemsize - 1)
        rgb = lab2rgb(np.concatenate([100 * shares[..., :1], opponents], axis=-1))
    rgb = np.clip(rgb, 0, 1) * white
    return np.asarray(rgb if samples.dtype.kind == "f" else np.rint(rgb), samples.dtype)


def without_no_data(values: Array, no_data: float, *, is_rgb: bool) -> Array:
    """Put NaN where a file declares that it has no value. In RGB, that takes all three samples."""
    missing = values == (values.dtype.type(no_data) if values.dtype.kind == "f" else no_data)
    if is_rgb:
        missing = missing.all(axis=-1, keepdims=True)
    return np.where(missing, np.float32("nan"), values)


def _white(values: Array) -> float:
    return np.iinfo(values.dtype).max if values.dtype.kind in "ui" else 1
