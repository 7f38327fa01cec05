"""Labels as OME-Zarr and as NIfTI, written a plane or a row of tiles at a time."""

import gzip
import json
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.files import building, replacing
from sst_napari.io.calibration import Calibration
from sst_napari.io.formats import needing
from sst_napari.io.writing import NOTE_KEY

CHUNK_SIDE = 1024
UNIT_NAMES = {
    **{"pm": "picometer", "Å": "angstrom", "nm": "nanometer", "µm": "micrometer", "inch": "inch"},
    **{"mm": "millimeter", "cm": "centimeter", "m": "meter", "km": "kilometer", "s": "second"},
}


def bands_of(
    parts: Iterable[Array], shape: tuple[int, ...], tile: tuple[int, int] | None
) -> Iterator[Array]:
    """Join each row of tiles into one band of the full width. Whole planes are bands already."""
    across, rest = math.ceil(shape[-1] / tile[1]) if tile else 1, iter(parts)
    while row := list(islice(rest, across)):
        yield np.hstack(row)


def write_zarr(
    path: Path,
    bands: Iterable[Array],
    shape: tuple[int, ...],
    calibration: Calibration,
    note: dict[str, Any],
    kind: np.dtype[Any],
) -> None:
    """Write OME-Zarr 0.4, the version that most viewers read."""
    import zarr

    axes = []
    for place, (axis, unit) in enumerate(zip(calibration.axes, calibration.units, strict=True)):
        known = {"name": axis.lower(), "type": "time" if axis == "T" else "space"}
        named = {"name": f"axis {place}"} if axis == "Q" else known
        axes.append(named | ({"unit": UNIT_NAMES[unit]} if unit else {}))
    steps = [{"type": "scale", "scale": list(calibration.spacing)}]
    levels = [{"path": "0", "coordinateTransformations": steps}]
    said: dict[str, Any] = {
        "multiscales": [{"version": "0.4", "axes": axes, "datasets": levels}],
        "image-label": {"version": "0.4"},
        NOTE_KEY: note,
    }
    with building(path) as unfinished:
        array: Any = zarr.create_group(unfinished, zarr_format=2, attributes=said).create_array(
            "0",
            shape=shape,
            dtype=kind,
            chunks=(*(1 for _ in shape[:-2]), *(min(n, CHUNK_SIDE) for n in shape[-2:])),
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        done = 0
        for band in bands:
            plane, top = divmod(done, shape[-2])
            array[(*np.unravel_index(plane, shape[:-2]), slice(top, top + len(band)))] = band
            done += len(band)


def write_nifti(
    path: Path,
    bands: Iterable[Array],
    shape: tuple[int, ...],
    calibration: Calibration,
    note: dict[str, Any],
    kind: np.dtype[Any],
) -> None:
    """Write packed NIfTI. Labels of a NIfTI image get its affine, so that they lie on it."""
    with needing("nibabel", "Writing NIfTI"):
        import nibabel

    axes = calibration.axes if "Z" in calibration.axes else calibration.axes.replace("Q", "Z")
    if axes not in ("YX", "ZYX", "TYX", "TZYX"):
        raise InputError(f"NIfTI cannot hold the axes {calibration.axes}; choose another format.")
    if calibration.unit not in ("", "mm", "m"):
        calibration = calibration.in_unit("µm")
    lengths, steps = (dict(zip(axes, x, strict=True)) for x in (shape, calibration.spacing))
    order = "XYZT"[: 4 if "T" in axes else 3]
    spacing = [steps.get(axis, 1.0) for axis in order]
    library: Any = nibabel
    header = (library.Nifti1Header if max(shape) < 2**15 else library.Nifti2Header)()
    header.set_data_dtype(kind)
    header.set_data_shape([lengths.get(axis, 1) for axis in order])
    header.set_sform(np.array(calibration.affine or np.diag([*spacing[:3], 1])), "aligned")
    header.set_qform(header.get_sform(), "aligned")
    header.set_zooms(spacing)
    length = {"µm": "micron", "m": "meter"}.get(calibration.unit, calibration.unit)
    header.set_xyzt_units(length or None, "sec" if calibration.step("T")[1] else None)
    header.set_intent("label")
    text = json.dumps({NOTE_KEY: note}).encode()
    header.extensions.append(library.nifti1.Nifti1Extension("comment", text))
    with replacing(path) as file, gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
        header.write_to(packed)
        for band in bands:
            packed.write(band.astype(kind).tobytes())
