"""TIFF and the formats built on it: OME-TIFF, ImageJ's, LSM, STK and slides."""

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import add
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import tifffile

from sst_napari.arrays import Array
from sst_napari.errors import InputError, check_pixels
from sst_napari.io.formats.stored import Key, Stored, from_frames
from sst_napari.io.formats.tiff_metadata import Declarations
from sst_napari.io.samples import is_display_table

ASIDE = re.compile(r"(thumbnail|label|macro|map|overview|preview)( image)?", re.IGNORECASE)
"""What slide scanners call the pictures that they store beside the slide."""
COLOUR_SPACES = {"RGB": "RGB", "SEPARATED": "CMYK", "YCBCR": "YCbCr", "CIELAB": "Lab"}


def read_headers(path: Path) -> list[Stored]:
    """Describe each series that lies in this file. Planes that were appended form one stack."""
    with _open(path) as file:
        _check_whole(path, file)
        declarations, lock = Declarations(file), Lock()
        every = [levels for series in file.series for levels in _pyramids(series)]
        own = [levels for levels in every if file.filehandle.path in _files(levels[0])]
        kept = [levels for levels in own if not _is_aside(levels[0])] or own
        found = [_describe(path, levels, declarations, lock) for levels in kept]
        left_out = [_title(levels[0]) for levels in own if not any(levels is k for k in kept)]
        if _were_appended([levels[0] for levels in kept], found):
            found = [_joined(found)]
    return [replace(found[0], left_out=left_out), *found[1:]] if found else []


def _open(path: Path) -> tifffile.TiffFile:
    """Open a file, with the OME-XML of its set if that is kept in another file."""
    file = tifffile.TiffFile(path)
    named = re.search(r'<BinaryOnly[^>]*MetadataFile="([^"]+)"', file.ome_metadata or "")
    if named is None or not (holder := path.with_name(Path(named[1]).name)).is_file():
        return file
    file.close()
    is_tiff = holder.suffix.lower() in (".tif", ".tiff")
    xml = str(tifffile.tiffcomment(holder)) if is_tiff else holder.read_text("utf-8-sig")
    return tifffile.TiffFile(path, omexml=xml)


def _check_whole(path: Path, file: Any) -> None:
    """Refuse a file that was cut short, of which tifffile would give a part and pad the rest."""
    handle, place = file.filehandle, file.pages.next_page_offset
    following = 0
    if place is not None and not (file.is_ndpi or file.is_lsm or file.is_scanimage):
        handle.seek(place)
        (following,) = struct.unpack(file.tiff.offsetformat, handle.read(file.tiff.offsetsize))
    ends = [level[k] for series in file.series for level in series.levels for k in (0, -1)]
    if following >= handle.size or not file.series or any(map(_runs_past_its_file, ends)):
        raise InputError(f"{path} is cut short; restore it or copy it again.")
    promised = (file.imagej_metadata or {}).get("images", 1)
    if file.series[0].kind == "generic" and len(file.pages) < promised:
        raise InputError(f"{path} lacks some of its {promised} planes; copy it again.")


def _runs_past_its_file(page: Any) -> bool:
    """Tell whether a page's strips or tiles end too late. `_read` checks plain pages."""
    if page is None or page.is_contiguous:
        return False
    end = max(map(add, page.dataoffsets, page.databytecounts, strict=False), default=0)
    return bool(end > page.parent.filehandle.size)


def _pyramids(series: Any) -> list[list[Any]]:
    """Take apart pages that tifffile stacked into a pyramid for their sizes alone."""
    pages = [level.keyframe for level in series.levels[1:]]
    is_declared = all(page.is_reduced or page.is_subifd or page.is_tiled for page in pages)
    if series.kind != "generic" or is_declared:
        return [series.levels]
    return [[level] for level in series.levels]


def _files(series: Any) -> list[str]:
    pages = series if series.is_multifile else [series.keyframe]
    return list(dict.fromkeys(page.parent.filehandle.path for page in pages if page is not None))


def _is_aside(series: Any) -> bool:
    page = series.keyframe
    return bool(page.is_reduced or page.is_mask or ASIDE.fullmatch(series.name))


def _title(series: Any) -> str:
    return str(series.name.lower() or ("mask" if series.keyframe.is_mask else "thumbnail"))


def _describe(path: Path, levels: Sequence[Any], declarations: Declarations, lock: Lock) -> Stored:
    series, page = levels[0], levels[0].keyframe
    if missing := declarations.missing_files(series):
        raise InputError(
            f"{path} is one of a set of files, of which {missing[0]} is missing or renamed; "
            "keep the set in one folder, under its own names."
        )
    axes, meaning = series.axes.upper(), getattr(page.photometric, "name", "")
    is_measured = page.parent.is_imagej or page.parent.is_ome or page.parent.is_lsm
    colour_space = COLOUR_SPACES.get(meaning, "") if page.samplesperpixel >= 3 else ""
    if colour_space == "YCbCr" and page.compression != 1 and "JP" in page.compression.name:
        colour_space = "RGB"  # The decoder converts it.
    elif colour_space == "CMYK" and page.samplesperpixel < 4:
        colour_space = ""
    elif meaning == "MINISWHITE" and not is_measured:
        colour_space = "inverted"
    has_palette = meaning == "PALETTE" and not is_measured and not is_display_table(page.colormap.T)
    orientation = page.tags.valueof("Orientation", 1)
    no_data = page.tags.valueof("GDAL_NODATA")
    files = [path.with_name(Path(name).name) for name in _files(series)]
    names, colours = declarations.channels(series)
    return Stored(
        axes,
        tuple(level.shape for level in levels),
        partial(_read, path, levels, lock),
        name=series.name if series.kind in ("ome", "shaped", "scn") else "",
        steps=declarations.steps(series),
        channel_names=names,
        channel_colours=colours,
        colour_space=colour_space,
        palette=page.colormap.T if has_palette else None,
        alpha=_alpha(page, colour_space),
        no_data=float(no_data.replace(",", ".")) if no_data else None,
        orientation=int(orientation) if orientation in range(1, 9) else 1,
        has_loose_axes=True,
        files=files if len(files) > 1 else (),
    )


def _alpha(page: Any, colour_space: str) -> bool | None:
    """Tell whether the last sample is alpha; None if the file cannot be trusted on that.

    tifffile marks any fourth channel as alpha, and OpenCV leaves a real one unmarked.
    """
    last = page.extrasamples[-1] if page.extrasamples else None
    is_doubtful = not last or (last == 2 and page.software.startswith("tifffile"))
    if colour_space == "RGB" and page.samplesperpixel == 4 and is_doubtful:
        return None
    return last in (1, 2)


def _were_appended(series: Sequence[Any], found: Sequence[Stored]) -> bool:
    forms = {(one.axes, one.shapes, one.colour_space, tuple(one.steps.items())) for one in found}
    return (
        len(series) > 1
        and len(forms) == len({one.dtype for one in series}) == 1
        and found[0].axes in ("YX", "YXS", "SYX")
        and all(one.kind in ("shaped", "generic") and not one.name for one in series)
        and all(one.palette is None and one.orientation == found[0].orientation for one in found)
    )


def _joined(parts: Sequence[Stored]) -> Stored:
    def read(level: int, key: Key) -> Array:
        return from_frames(lambda index: parts[index].read(level, key[1:]), [len(parts)], key)

    shapes = tuple((len(parts), *shape) for shape in parts[0].shapes)
    return replace(parts[0], axes="N" + parts[0].axes, shapes=shapes, read=read, is_joined=True)


def _read(path: Path, levels: Sequence[Any], lock: Lock, level: int, key: Key) -> Array:
    """Read from series that were parsed once. Their file is open only meanwhile."""
    series, page = levels[level], levels[level].keyframe
    file = page.parent
    with lock:
        file.filehandle.open()
        try:
            if series.dataoffset is not None and series.transform is None:
                kind = np.dtype(file.byteorder + series.dtype.char)
                if series.dataoffset + series.nbytes > file.filehandle.size:
                    raise InputError(f"{path} is cut short; restore it or copy it again.")
                mapped = np.memmap(file.filehandle.path, kind, "r", series.dataoffset, series.shape)
                return np.array(mapped[key])
            if np.broadcast_to(0, series.shape)[key].size == math.prod(series.shape):
                return np.asarray(series.asarray()[key])
            height = page.tilelength or min(page.rowsperstrip, page.imagelength)
            check_pixels(f"A strip of {path}", height, page.tilewidth or page.imagewidth)
            import zarr

            with series.aszarr(level=0) as store:
                return np.asarray(zarr.open_array(store, mode="r")[key])
        finally:
            file.filehandle.close()
