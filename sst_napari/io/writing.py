"""Label TIFFs with their image's axes and calibration, written a plane or a tile at a time."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from sst_napari.arrays import Array
from sst_napari.files import replacing
from sst_napari.io.calibration import METRES, Calibration

NOTE_KEY = "sst-napari"
NOTE_TAG = 65000
"""A private tag, since Fiji and OME both claim the description."""
IMAGEJ_AXES = ("YX", "ZYX", "TYX", "TZYX")
CLASSIC_BYTES = 2**33
"""Labels pack to well under half, so fewer bytes than this fit a classic TIFF's 4 GB."""


def write_labels(
    path: Path,
    parts: Iterable[Array],
    shape: tuple[int, ...],
    calibration: Calibration,
    note: dict[str, Any] | None = None,
    highest: int = 2**31 - 1,
    *,
    tile: tuple[int, int] | None = None,
    signed: bool = False,
) -> None:
    """Write labels as a compressed TIFF, which appears only once it is whole.

    Fiji opens it with its axes and calibration. It is an ImageJ TIFF where that format can hold
    the axes, and otherwise, or if it is tiled, an OME-TIFF.

    Parameters
    ----------
    path : the file to write
    parts : each plane in turn or, with `tile`, each tile of each plane, row by row. Tiles at the
        edges may be smaller. Only one part is in memory at a time.
    shape : of all the labels, with a length for each of the calibration's axes
    calibration : usually the image's own
    note : JSON to keep inside the file; see `read_tiff_note`
    highest : a bound on the labels, which settles between 16 and 32 bits
    tile : the height and width of a tile, as multiples of 16
    signed : whether there are negative labels
    """
    with replacing(path) as file:
        write_tiff(file, parts, shape, calibration, note, highest, tile=tile, signed=signed)


def write_tiff(
    file: BinaryIO,
    parts: Iterable[Array],
    shape: tuple[int, ...],
    calibration: Calibration,
    note: dict[str, Any] | None = None,
    highest: int = 2**31 - 1,
    *,
    tile: tuple[int, int] | None = None,
    signed: bool = False,
) -> None:
    """Write as `write_labels` does, to an open file."""
    kind = np.promote_types(np.min_scalar_type(highest), np.uint16)
    if signed:
        kind = np.dtype(np.int32 if highest < 2**31 else np.int64)
    _write(file, parts, shape, calibration, note, kind, tile)


def write_probabilities(
    path: Path, chances: Array, calibration: Calibration, note: dict[str, Any] | None = None
) -> None:
    """Write a plane or a volume of probabilities as a calibrated TIFF of 32-bit floats."""
    planes = chances.reshape(-1, *chances.shape[-2:])
    with replacing(path) as file:
        _write(file, planes, chances.shape, calibration, note, np.dtype(np.float32))


def _write(
    file: BinaryIO,
    parts: Iterable[Array],
    shape: tuple[int, ...],
    calibration: Calibration,
    note: dict[str, Any] | None,
    kind: np.dtype[Any],
    tile: tuple[int, int] | None = None,
) -> None:
    axes, is_big = calibration.axes, math.prod(shape) * kind.itemsize > CLASSIC_BYTES
    if axes in IMAGEJ_AXES and not tile and not is_big and kind.itemsize <= 4:
        layout = _for_imagej(shape, calibration)
    else:
        is_ome = set(axes) <= set("TZYX") and kind.itemsize <= 4
        layout = _for_ome(calibration) | {"ome": is_ome}
    tifffile.imwrite(
        file,
        (np.asarray(part).astype(kind, copy=False) for part in parts),
        shape=shape,
        dtype=kind,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 3},
        tile=tile,
        bigtiff=is_big,
        extratags=[(NOTE_TAG, "s", 0, json.dumps({NOTE_KEY: note or {}}), True)],
        **layout,
    )


def read_tiff_note(file: tifffile.TiffFile) -> dict[str, Any]:
    """Return the note in a TIFF that this package wrote, in any release; empty for any other."""
    text = file.pages.first.tags.valueof(NOTE_TAG)
    if isinstance(text, str) and text.startswith(f'{{"{NOTE_KEY}"'):
        return dict(json.loads(text)[NOTE_KEY])
    return dict((file.shaped_metadata or [{}])[0].get(NOTE_KEY, {}))


def _for_imagej(shape: tuple[int, ...], calibration: Calibration) -> dict[str, Any]:
    """Describe the file for ImageJ, since tifffile's own mode for that refuses 32-bit integers."""
    said: dict[str, Any] = {}
    if calibration.unit:
        said["unit"] = "micron" if calibration.unit == "µm" else calibration.unit
    if "Z" in calibration.axes and calibration.step("Z") != (1.0, ""):
        said["spacing"] = calibration.step("Z")[0]
    if calibration.step("T")[1]:
        said["finterval"] = calibration.step("T")[0]
    return {
        "description": tifffile.imagej_description(shape, calibration.axes, **said),
        "metadata": None,
        "resolution": tuple(1 / calibration.step(axis)[0] for axis in "XY"),
        "resolutionunit": "NONE",
    }


def _for_ome(calibration: Calibration) -> dict[str, Any]:
    """Describe the file for OME or, with axes that OME cannot name, for tifffile's JSON."""
    said: dict[str, Any] = {"axes": calibration.axes}
    for axis in calibration.axes:
        key = "TimeIncrement" if axis == "T" else f"PhysicalSize{axis}"
        if (step := calibration.step(axis))[1]:
            said |= {key: step[0], f"{key}Unit": "in" if step[1] == "inch" else step[1]}
    if not calibration.unit:
        return {"metadata": said}
    pixels = [0.01 / METRES[calibration.unit] / calibration.step(axis)[0] for axis in "XY"]
    return {"metadata": said, "resolution": tuple(pixels), "resolutionunit": "CENTIMETER"}
