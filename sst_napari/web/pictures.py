"""Pictures as a page takes them: a photo as a file, and anything else as 16-bit channels."""

import io
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.images import LazyImage
from sst_napari.io.planes import fit_scale, thinned, to_colour
from sst_napari.pictures import fitted, resize_picture, white_level
from sst_napari.study.items import Item
from sst_napari.web import limits, wire

LOSSLESS_UP_TO = 1_500_000
"""Pixels. A larger photo is shown from a JPEG of high quality; labels are always exact."""
THUMBNAIL_SIDE = 360
PRIMARIES = {"Red": "#ff0000", "Green": "#00ff00", "Blue": "#0000ff"}
CHANNEL_COLOURS = ("#00ff00", "#ff00ff", "#00a0ff", "#ffd000", "#ff3000", "#00ffff")
TOP = 2**16 - 1


def check_size(name: str, shape: Sequence[int]) -> None:
    """Refuse a plane or a volume, by the shape of its labels, that is too large for a page."""
    if math.prod(shape) > limits.PIXELS or max(shape) > limits.SIDE:
        raise InputError(
            f"{name} has {'×'.join(map(str, shape))} pixels, and the browser takes "
            f"{limits.PIXELS // 10**6} million, up to {limits.SIDE:,} a side; "
            "use the window, or crop it."
        )


def picture_of(item: Item) -> bytes:
    """Read an item, and make its message."""
    check_size(item.id, item.shape())
    return encode_picture(item.read(), item.open())


def encode_picture(plane: Array, image: LazyImage | None = None) -> bytes:
    """Make the message for a plane or a volume. `image` knows its channels and pixel size."""
    count, size = plane.shape[-1], image and image.calibration.unit and image.calibration.step("X")
    header: wire.Header = {"shape": plane.shape[:-1], "pixel_size": size or None}
    is_rgb = image.is_rgb if image else count == 3
    if is_rgb and plane.dtype == np.uint8 and plane.ndim == 3:
        levels = {"low": 0, "high": white_level(plane), "top": 255, "offset": 0, "gain": 1}
        channels = [{"name": name, "colour": own} | levels for name, own in PRIMARIES.items()]
        return wire.pack(header | {"channels": channels}, colour=_file(plane))
    if count > limits.CHANNELS:
        raise InputError(
            f"The image has {count} channels, and the browser takes {limits.CHANNELS}."
        )
    names = image.channel_names if image else [str(channel) for channel in range(count)]
    given = list(PRIMARIES.values()) if is_rgb else image.channel_colours if image else [""] * count
    plane = plane.reshape(-1, *plane.shape[-2:])
    common = fit_scale(plane) if is_rgb else None
    header["channels"], parts = [], {}
    for channel in range(count):
        scale = common if common and len(common.ranges) == 3 else fit_scale(plane, [channel])
        low, _, high = scale.ranges[scale.channels.index(channel)]
        levels, parts[f"channel {channel}"] = _levels(plane[..., channel], low, high)
        colour = given[channel] or CHANNEL_COLOURS[channel % len(CHANNEL_COLOURS)]
        own = {"name": names[channel], "colour": colour if count > 1 else "#ffffff"}
        header["channels"].append(own | levels)
    return wire.pack(header, **parts)


def _levels(values: Array, low: float, high: float) -> tuple[dict[str, Any], bytes]:
    """Whole numbers that fit 16 bits stay exact. Others are spread over what is worth showing."""
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    least, most = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    gain = 1.0
    if values.dtype.kind == "f" or most - least > TOP:
        reach = 16 * (high - low) or np.inf
        least, most = max(least, low - reach), min(most, high + reach)
        gain = (most - least) / TOP or 1.0
    exact: Array = values.astype(np.result_type(values, np.float32))
    levels = np.clip(np.nan_to_num((exact - least) / gain), 0, TOP).round()
    low, high, top = (round((value - least) / gain) for value in (low, high, most))
    ends = {"low": low, "high": high, "top": max(top, 1), "offset": least, "gain": gain}
    return ends, wire.deflate(levels, "<u2")


def _file(picture: Array, *, lossless: bool | None = None) -> bytes:
    buffer = io.BytesIO()
    if picture.size <= 3 * LOSSLESS_UP_TO if lossless is None else lossless:
        Image.fromarray(picture).save(buffer, "PNG", compress_level=1)
    else:
        Image.fromarray(picture).save(buffer, "JPEG", quality=94, subsampling=0)
    return buffer.getvalue()


def thumbnail_of(item: Item) -> bytes:
    """Make a small JPEG of an item."""
    return _thumbnail(item.planes()[item.depth // 2], item.path.stat().st_mtime_ns)


@lru_cache(maxsize=500)
def _thumbnail(item: Item, changed: int) -> bytes:
    check_size(item.id, item.shape())
    plane = thinned(item.read(), 4 * THUMBNAIL_SIDE**2)
    is_photo = item.open().is_rgb and plane.dtype == np.uint8
    picture = np.ascontiguousarray(plane) if is_photo else to_colour(plane)
    return _file(resize_picture(picture, fitted(picture.shape, THUMBNAIL_SIDE)), lossless=False)
