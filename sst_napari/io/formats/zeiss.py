"""Zeiss's CZI, through `pylibCZIrw`, which puts the tiles of a mosaic together."""

import math
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from sst_napari.arrays import Array
from sst_napari.io.calibration import from_metres
from sst_napari.io.formats.stored import Key, Stored, from_frames

COARSEST_SIDE = 4096
"""The library reads at any zoom, so a large scene is offered in halvings down to this size."""


def read_headers(path: Path) -> list[Stored]:
    """Describe each scene."""
    with czi.open_czi(str(path)) as file:
        bounds, kinds = file.total_bounding_box, file.pixel_types
        scenes: dict[Any, Any] = file.scenes_bounding_rectangle_no_pyramid
        scenes = scenes or {None: file.total_bounding_rectangle_no_pyramid}
        root = ElementTree.fromstring(file.raw_metadata)
    stack = {a: range(*bounds[a]) for a in "BVIHRTZ" if a in bounds and np.ptp(bounds[a]) > 1}
    steps = {
        one.get("Id", ""): from_metres(one.findtext("Value"))
        for one in root.iterfind("Metadata/Scaling/Items/Distance")
    }
    said = "Metadata/Information/Image/Dimensions"
    steps["T"] = (float(root.findtext(f"{said}/T/Positions/Interval/Increment") or 0), "s")
    titles = {one.get("Index"): one.get("Name", "") for one in root.iterfind(f"{said}/S/Scenes/*")}
    channels = root.findall(f"{said}/Channels/Channel")
    count = sum(3 if kind.startswith("Bgr") else 1 for kind in kinds.values())
    is_rgb = count == 3 and len(kinds) == 1
    return [
        Stored(
            "".join(stack) + "YXS",
            tuple((*map(len, stack.values()), *size, count) for size in _sizes(box)),
            partial(_read, path, stack, list(kinds), scene, box),
            name=titles.get(str(scene), ""),
            steps=steps,
            channel_names=[one.get("Name") or one.findtext("Fluor", "") for one in channels],
            channel_colours=[_colour(one.findtext("Color", "")) for one in channels],
            colour_space="RGB" if is_rgb else "",
        )
        for scene, box in sorted(scenes.items())
    ]


def _colour(argb: str) -> str:
    return f"#{argb[-6:].lower()}" if len(argb) >= 6 else ""


def _sizes(box: Any) -> list[tuple[int, int]]:
    halvings = math.ceil(math.log2(max(box.h, box.w, COARSEST_SIDE) / COARSEST_SIDE))
    return [(max(1, box.h >> level), max(1, box.w >> level)) for level in range(halvings + 1)]


def _read(
    path: Path,
    stack: dict[str, range],
    channels: list[int],
    scene: int | None,
    box: Any,
    level: int,
    key: Key,
) -> Array:
    rows, columns = (
        np.arange(n)[cut] for n, cut in zip(_sizes(box)[level], key[-3:], strict=False)
    )
    left, top, width, height = (
        int(n) << level for n in (columns[0], rows[0], len(columns), len(rows))
    )
    read = {"roi": (box.x + left, box.y + top, width, height), "scene": scene, "zoom": 0.5**level}

    def read_frame(*index: int) -> Array:
        place = {axis: stack[axis][at] for axis, at in zip(stack, index, strict=True)}
        parts = [file.read(plane=place | {"C": k}, **read)[..., ::-1] for k in channels]
        return np.concatenate(parts, axis=-1)[..., key[-1]]

    with czi.open_czi(str(path)) as file:
        return from_frames(read_frame, [len(one) for one in stack.values()], key)
