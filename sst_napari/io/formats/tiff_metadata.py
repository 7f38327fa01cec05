"""Pixel sizes and channel names, wherever each kind of TIFF declares them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from sst_napari.io.calibration import Step, from_dots_per_inch, from_metres, unit_named
from sst_napari.io.formats.stored import hex_colour

Channels = tuple[Sequence[str], Sequence[str]]
"""Names and colours."""

_PER_INCH = {2: 1.0, 3: 2.54, 4: 25.4, 5: 25400.0}
"""How many of each ResolutionUnit make an inch."""
_USUAL_DOTS = (71, 72, 94, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350)
_MALFORMED = (KeyError, IndexError, TypeError, ValueError, ZeroDivisionError)


class Declarations:
    """What an open file says about each of its series."""

    def __init__(self, file: Any) -> None:
        self.file = file

    def steps(self, series: Any) -> dict[str, Step]:
        """Return the step along each axis that has one. A vendor's word beats the plain tags."""
        found: dict[str, Step] = {}
        for read in (_resolution, _slide, _microscope, self._imagej, self._ome):
            with suppress(*_MALFORMED):
                found |= read(series)
        return found

    def channels(self, series: Any) -> Channels:
        """Return the channels' names and colours, as far as there are any."""
        file, count = self.file, series.sizes.get("C", 1)
        with suppress(*_MALFORMED):
            if (pixels := self._pixels(series)) is not None:
                listed = pixels.findall("{*}Channel")
                return (
                    [one.get("Name") or one.get("Fluor") or "" for one in listed],
                    [_ome_colour(one.get("Color")) for one in listed],
                )
            if file.is_lsm:
                colours = file.lsm_metadata["ChannelColors"]
                return colours["ColorNames"], [hex_colour(one) for one in colours["Colors"]]
            if file.is_qpi:
                return [_field(r"<Name>(.*?)</Name>", page.description) for page in series], ()
            if file.is_mmstack:
                return file.micromanager_metadata["Summary"]["ChNames"], ()
            if file.is_imagej:
                return _imagej_channels(file.imagej_metadata, count)
            if file.is_shaped:
                return file.shaped_metadata[0]["Channel"]["Name"], ()
        return (), ()

    def missing_files(self, series: Any) -> list[str]:
        """List the files that an OME series has planes in and that are not there."""
        pixels = self._pixels(series)
        if pixels is None or all(page is not None for page in series):
            return []
        names = {one.get("FileName", "") for one in pixels.iterfind("{*}TiffData/{*}UUID")}
        folder = Path(self.file.filehandle.dirname)
        return sorted(name for name in names if not (folder / name).exists())

    @cached_property
    def _ome_images(self) -> list[ElementTree.Element]:
        """The images that tifffile made a series of: those with a plane in a file that is here."""
        root = ElementTree.fromstring(self.file.ome_metadata)
        folder = Path(self.file.filehandle.dirname)

        def is_here(data: ElementTree.Element) -> bool:
            link = data.find("{*}UUID")
            if link is None or link.text == root.get("UUID"):
                return True
            return (folder / link.get("FileName", "")).exists()

        return [
            pixels
            for pixels in root.iterfind("{*}Image/{*}Pixels")
            if any(map(is_here, pixels.iterfind("{*}TiffData")))
        ]

    def _pixels(self, series: Any) -> ElementTree.Element | None:
        if series.kind != "ome" or len(self._ome_images) != len(self.file.series):
            return None
        return next(
            x for x, s in zip(self._ome_images, self.file.series, strict=True) if s is series
        )

    def _ome(self, series: Any) -> dict[str, Step]:
        pixels = self._pixels(series)
        if pixels is not None:
            return _ome_steps(pixels.attrib)
        return _ome_steps(self.file.shaped_metadata[0]) if series.kind == "shaped" else {}

    def _imagej(self, series: Any) -> dict[str, Step]:
        """Read ImageJ's steps, whose keys tifffile's users also write into its own JSON."""
        said = self.file.imagej_metadata or self.file.shaped_metadata[0]
        unit, (across, down) = said.get("unit", ""), series.keyframe.resolution
        found = {}
        if interval := said.get("finterval"):
            found["T"] = (float(interval), said.get("tunit", "s"))
        if unit_named(unit) == "inch" and not from_dots_per_inch(across, down):
            return found
        if unit_named(unit):
            found |= {"X": (1 / across, unit), "Y": (1 / down, said.get("yunit", unit))}
        if unit_named(unit) or "spacing" in said:
            found["Z"] = (float(said.get("spacing", 1)), said.get("zunit", unit))
        return found


def _ome_colour(rgba: str | None) -> str:
    return f"#{(int(rgba) >> 8) & 0xFFFFFF:06x}" if rgba else ""


def _ome_steps(said: dict[str, Any]) -> dict[str, Step]:
    keys = {axis: (f"PhysicalSize{axis}", "µm") for axis in "ZYX"} | {"T": ("TimeIncrement", "s")}
    return {
        axis: (float(said[key]), said.get(f"{key}Unit", unit))
        for axis, (key, unit) in keys.items()
        if key in said
    }


def _resolution(series: Any) -> dict[str, Step]:
    """Read the resolution tags. A metric one counts, unless it is a usual one for print."""
    page = series.keyframe
    dots = [count * _PER_INCH[page.resolutionunit] for count in page.resolution]
    if page.resolutionunit == 2 or page.resolution == (1, 1) or round(dots[0]) in _USUAL_DOTS:
        return from_dots_per_inch(*dots)
    return {axis: from_metres(0.0254 / count) for axis, count in zip("XY", dots, strict=True)}


def _slide(series: Any) -> dict[str, Step]:
    """Read the micrometres a pixel from the description, where Aperio's scanners put them."""
    size = float(_field(r"\|MPP = ([\d.,]+)", series.keyframe.description).replace(",", "."))
    return {"Y": (size, "µm"), "X": (size, "µm")}


def _microscope(series: Any) -> dict[str, Step]:
    file = series.keyframe.parent
    if file.is_lsm:
        said = file.lsm_metadata
        steps = {axis: from_metres(said[f"VoxelSize{axis}"]) for axis in "ZYX"}
        return steps | {"T": (said.get("TimeIntervall", 0), "s")}
    if file.is_mmstack:
        said = file.micromanager_metadata["Summary"]
        across = (said.get("PixelSize_um", 0), "µm")
        steps = {"Z": (said.get("z-step_um", 0), "µm"), "T": (said.get("Interval_ms", 0), "ms")}
        return steps | ({"Y": across, "X": across} if across[0] else {})
    if file.is_stk and (said := file.stk_metadata)["SpatialCalibration"]:
        unit = said["CalibrationUnits"]
        steps = {axis: (said[f"{axis}Calibration"], unit) for axis in "YX"}
        return steps | {"Z": (float(np.ravel(said.get("ZDistance", 0))[0]), unit)}
    if file.is_fei:
        scan = file.fei_metadata["Scan"]
        return {"Y": from_metres(scan["PixelHeight"]), "X": from_metres(scan["PixelWidth"])}
    if file.is_geotiff and (said := file.geotiff_metadata)["ProjLinearUnitsGeoKey"] == 9001:
        return {"X": (said["ModelPixelScale"][0], "m"), "Y": (said["ModelPixelScale"][1], "m")}
    return {}


def _imagej_channels(said: dict[str, Any], count: int) -> Channels:
    """Read Fiji's channel names, from the first slices' labels or from Bio-Formats' notes."""
    tables = np.reshape(said.get("LUTs", []), (-1, 3, 256))
    colours = [hex_colour(table[:, -1]) if table[:, -1].any() else "" for table in tables]
    if count == 1:
        return (), colours
    names = [label.split("\n")[0].strip() for label in said.get("Labels", [])[:count]]
    if len(set(names)) < count or re.match(r"[czt]:\d+/\d+", names[0]):
        noted = r"^ ?(?:Information\|Image\|Channel\|)?Name #\d+ = (.+)$"
        names = re.findall(noted, said.get("Info", ""), re.MULTILINE)
    return names, colours


def _field(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""
