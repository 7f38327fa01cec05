"""Leica's LIF, through `liffile`. A sweep of wavelengths gives channels, and each tile a scene."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.calibration import Step, from_metres
from sst_napari.io.formats.stored import Key, Stored, from_frames

WAVELENGTHS = ("λ", "Λ")
TILES = "M"
COLOURS = {
    **{"Red": "#ff0000", "Green": "#00ff00", "Blue": "#0000ff", "Gray": "#ffffff"},
    **{"Cyan": "#00ffff", "Magenta": "#ff00ff", "Yellow": "#ffff00"},
}


def read_headers(path: Path) -> list[Stored]:
    """Describe each image of the project. Line scans and raw photon counts are named only."""
    with liffile.LifFile(path) as file:
        found: list[Stored] = []
        others = []
        for image in file.images:
            if image.is_flim or len(_rows_and_columns(image)) < 2:
                others.append(f"{image.path} (no rows and columns)")
            else:
                found += _describe(file, image)
    return [replace(found[0], left_out=others), *found[1:]] if found else []


def _rows_and_columns(image: Any) -> list[str]:
    """Name the axes of the columns and rows. A section through the depth has Z for Y."""
    return [axis for axis in "XYZ" if axis in image.sizes][:2]


def _describe(file: Any, image: Any) -> Iterator[Stored]:
    sizes = {axis: length for axis, length in image.sizes.items() if axis != TILES}
    letters = {axis: "C" if axis in WAVELENGTHS else axis[0] for axis in sizes}
    letters |= dict(zip(_rows_and_columns(image), "XY", strict=True))
    steps: dict[str, Step] = {}
    for axis, places in image.coords.items():
        if axis in "TZYX":
            size = float(np.diff(places).mean())
            steps[letters[axis]] = (size, "s") if axis == "T" else from_metres(size)
    described = image.xml_element.findall("Data/Image/ImageDescription/Channels/*")
    tables = [one.get("LUTName", "") for one in described]
    parts = [_names(image, axis, tables) for axis in sizes if letters[axis] in "CS"]
    tiles = image.sizes.get(TILES, 1)
    for tile in range(tiles):
        yield Stored(
            "".join(letters.values()),
            (tuple(sizes.values()),),
            partial(_read, file, image, list(sizes), {TILES: tile} if tiles > 1 else {}),
            name=f"{image.path} tile {tile + 1}" if tiles > 1 else image.path,
            steps=steps,
            channel_names=() if "S" in sizes else [" ".join(one) for one in product(*parts)],
            channel_colours=[COLOURS.get(table, "") for table in tables],
            colour_space="RGB" if sizes.get("S") == 3 else "",
        )


def _names(image: Any, axis: str, tables: list[str]) -> list[str]:
    """Name the channels as LAS X does: by their dyes, if all have one, or else by colour."""
    if axis in WAVELENGTHS and axis in image.coords:
        return [f"{metres * 1e9:.4g} nm" for metres in image.coords[axis]]
    dyes = [
        one.findtext("Value", "").removeprefix("Leica/")
        for one in image.xml_element.iterfind(
            ".//ChannelDescription/ChannelProperty[Key='DyeName']"
        )
    ]
    count = image.sizes[axis]
    known = (names for names in (dyes, tables) if len(names) == count and all(names))
    return next(known, [str(number) for number in range(count)])


def _read(
    file: Any, image: Any, axes: list[str], fixed: dict[str, int], level: int, key: Key
) -> Array:
    outer = axes[: -len(image.frames.frame_dims)]

    def read_frame(*index: int) -> Array:
        frame: Array = image.frame(**fixed, **dict(zip(outer, index, strict=True)))
        return frame[key[len(outer) :]]

    with liffile.LifFile(file.filepath) as opened:
        image = next(
            one for one in opened.images if one.path == image.path and one.uuid == image.uuid
        )
        return from_frames(read_frame, [image.sizes[axis] for axis in outer], key)
