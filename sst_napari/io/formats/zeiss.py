"""Zeiss's CZI, through `czifile`, which puts the tiles of a mosaic together."""

import math
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from czifile import CziFile, CziImage

from sst_napari.arrays import Array
from sst_napari.io.calibration import from_metres
from sst_napari.io.formats.stored import Key, Stored, from_frames

COARSEST_SIDE = 4096
"""A large scene is offered in halvings down to this size, whatever pyramid its file has."""
BAND_PIXELS = 16_000_000
"""So many stored pixels are read at a time, to be thinned to a coarser level."""
Box = tuple[int, int, int, int]
"""Left, top, width and height, in the finest level's pixels."""


def read_headers(path: Path) -> list[Stored]:
    """Describe each scene."""
    with CziFile(path, squeeze=False) as file:
        whole, root = file.scenes(), ElementTree.fromstring(file.metadata() or "<none/>")
        boxes = {scene: image.bbox for scene, image in sorted(file.scenes.items())}
        spans = zip(whole.dims, whole.start, whole.shape, strict=True)
        ranges = {axis: range(start, start + length) for axis, start, length in spans}
        parts = [whole(C=k) for k in ranges["C"]] if "C" in ranges else [whole]
        blanks = [np.zeros(min(part.sizes["S"], 3), part.dtype) for part in parts]
    stack = {axis: ranges[axis] for axis in "BVIHRTZ" if len(ranges.get(axis, ())) > 1}
    places = [{"C": k} for k in ranges["C"]] if "C" in ranges else [{}]
    steps = {
        one.get("Id", ""): from_metres(one.findtext("Value"))
        for one in root.iterfind("Metadata/Scaling/Items/Distance")
    }
    said = "Metadata/Information/Image/Dimensions"
    steps["T"] = (float(root.findtext(f"{said}/T/Positions/Interval/Increment") or 0), "s")
    titles = {one.get("Index"): one.get("Name", "") for one in root.iterfind(f"{said}/S/Scenes/*")}
    channels, count = root.findall(f"{said}/Channels/Channel"), sum(map(len, blanks))
    return [
        Stored(
            "".join(stack) + "YXS",
            tuple((*map(len, stack.values()), *size, count) for size in _sizes(box)),
            partial(_read, path, stack, list(zip(places, blanks, strict=True)), scene),
            name=titles.get(str(scene), ""),
            steps=steps,
            channel_names=[one.get("Name") or one.findtext("Fluor", "") for one in channels],
            channel_colours=[_colour(one.findtext("Color", "")) for one in channels],
            colour_space="RGB" if count == 3 and len(blanks) == 1 else "",
        )
        for scene, box in boxes.items()
    ]


def _colour(argb: str) -> str:
    return f"#{argb[-6:].lower()}" if len(argb) >= 6 else ""


def _sizes(box: Box) -> list[tuple[int, int]]:
    width, height = box[2:]
    halvings = math.ceil(math.log2(max(height, width, COARSEST_SIDE) / COARSEST_SIDE))
    return [(max(1, height >> level), max(1, width >> level)) for level in range(halvings + 1)]


def _read(
    path: Path,
    stack: dict[str, range],
    channels: list[tuple[dict[str, int], Array]],
    scene: int,
    level: int,
    key: Key,
) -> Array:
    """Read part of a level. Each of `channels` is its place in the file, and a blank pixel."""
    with CziFile(path, squeeze=False) as file:
        image = file.scenes[scene]
        source = max((x for x in image.levels if _shrinkage(x) <= 2**level), key=_shrinkage)
        axes = zip(image.bbox[1::-1], _sizes(image.bbox)[level], key[-3:-1], strict=True)
        rows, columns = (start + (np.arange(size)[cut] << level) for start, size, cut in axes)
        stored = len(rows) * len(columns) * (2**level / _shrinkage(source)) ** 2
        bands = np.array_split(rows, min(math.ceil(stored / BAND_PIXELS), len(rows)))

        def read_frame(*index: int) -> Array:
            plane = {axis: stack[axis][at] for axis, at in zip(stack, index, strict=True)}
            parts = [
                np.vstack([_pixels(source, plane | place, band, columns, blank) for band in bands])
                for place, blank in channels
            ]
            return np.concatenate(parts, axis=-1)[..., key[-1]]

        return from_frames(read_frame, [len(one) for one in stack.values()], key)


def _shrinkage(level: CziImage) -> int:
    """Count the finest level's pixels along one pixel of a stored level."""
    tile = level.directory_entries[0]
    across = tile.dims.index("X")
    return round(tile.shape[across] / tile.stored_shape[across]) if level.is_pyramid_level else 1


def _pixels(
    level: CziImage, place: dict[str, Any], rows: Array, columns: Array, blank: Array
) -> Array:
    """Read a stored level where rows and columns of the finest one cross."""
    step = _shrinkage(level)
    down, across = ((along - along[0]) // step for along in (rows, columns))
    box = int(columns[0]), int(rows[0]), int(across[-1] + 1) * step, int(down[-1] + 1) * step
    try:
        part = level(roi=box, **place)
    except ValueError:  # A mosaic has no tile there.
        return np.tile(blank, (len(rows), len(columns), 1))
    pixels = part.asarray().reshape(part.shape[-3:])[..., : len(blank)]
    return np.asarray(pixels.take(down, 0, mode="clip").take(across, 1, mode="clip"))
