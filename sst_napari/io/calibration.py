"""What one step along each axis of an image measures."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

type Step = tuple[float, str]
"""A distance or a time, and its unit."""
type Affine = Sequence[Sequence[float]]

METRES = {
    **{"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2},
    **{"inch": 0.0254, "m": 1.0, "km": 1e3},
}
SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
PRINT_DOTS_PER_INCH = 360
"""Cameras and editors write a resolution up to this by default, whatever the picture shows."""

_SPELLINGS = {
    "pm": "picomet(er|re)",
    "Å": "[åa]|[åa]ngstr[oö]m",
    "nm": "nanomet(er|re)",
    "µm": "[uµμ]m|micron|micromet(er|re)",
    "mm": "millimet(er|re)",
    "cm": "centimet(er|re)",
    "inch": "in|inche",
    "m": "met(er|re)",
    "km": "kilomet(er|re)",
    "ns": "nsec|nanosecond",
    "µs": "[uµμ]s(ec)?|microsecond",
    "ms": "msec|millisecond",
    "s": "sec|second",
    "min": "minute",
    "h": "hr|hour",
    "d": "day",
}


@dataclass(frozen=True)
class Calibration:
    """The spacing and unit of each axis. Where a file declares none, they are 1 and "".

    The axes Z, Y and X share one unit. T counts in seconds, and Q is any other axis.

    Attributes
    ----------
    axes : str
        A letter for each axis, such as "ZYX".
    spacing : tuple of float
    units : tuple of str
        A symbol such as "µm" for each axis.

    Examples
    --------
    >>> str(Calibration("ZYX", (2, 0.5, 0.5), ("µm",) * 3).of("YX"))
    '0.5 × 0.5 µm'
    """

    axes: str = "YX"
    spacing: tuple[float, ...] = (1.0, 1.0)
    units: tuple[str, ...] = ("", "")
    affine: Affine = field(default=(), compare=False, repr=False)
    """From the voxels of a whole NIfTI volume to the scanner's space. Others have none."""

    @classmethod
    def declared(cls, axes: str, steps: Mapping[str, Step]) -> Calibration:
        """Make a calibration from the steps that a file declares for some of the axes."""
        found = [_checked(axis, *steps.get(axis, (1.0, ""))) for axis in axes]
        own = cls(axes, tuple(size for size, _ in found), tuple(unit for _, unit in found))
        return own.in_unit(own.unit) if own.unit else own

    @property
    def unit(self) -> str:
        """The unit of the rows and columns, or "" if the size of a pixel is unknown."""
        return self.step("X")[1] if self.step("Y")[1] else ""

    def step(self, axis: str) -> Step:
        """Return the spacing and unit of one axis."""
        at = self.axes.find(axis)
        return (1.0, "") if at < 0 else (self.spacing[at], self.units[at])

    def of(self, axes: str) -> Calibration:
        """Return the calibration of some axes, such as "YX"."""
        return Calibration.declared(axes, {axis: self.step(axis) for axis in axes})

    def in_unit(self, unit: str) -> Calibration:
        """Convert the known lengths to another unit."""
        spacing = tuple(
            _tidy(size * METRES[own] / METRES[unit]) if own in METRES and own != unit else size
            for size, own in zip(self.spacing, self.units, strict=True)
        )
        return Calibration(
            self.axes, spacing, tuple(unit if u in METRES else u for u in self.units)
        )

    def __str__(self) -> str:
        if not self.unit:
            return "no pixel size"
        sizes = [f"{self.step(axis)[0]:.4g}" for axis in "ZYX" if self.step(axis)[1]]
        return f"{' × '.join(sizes)} {self.unit}"


def unit_named(text: object) -> str:
    """Return the symbol of a unit however it is spelled, or "" for pixels and unknown units."""
    name = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), str(text)).strip()
    for symbol, spellings in _SPELLINGS.items():
        if re.fullmatch(f"{symbol}|({spellings})s?", name, re.IGNORECASE):
            return symbol
    return ""


def from_metres(size: Any) -> Step:
    """Express a microscope's step in micrometres."""
    return _tidy(abs(float(size or 0)) * 1e6), "µm"


def from_dots_per_inch(across: float, down: float) -> dict[str, Step]:
    """Return the steps of a resolution, unless it is only a setting for print."""
    if min(across, down) <= PRINT_DOTS_PER_INCH:
        return {}
    return {"X": from_metres(0.0254 / across), "Y": from_metres(0.0254 / down)}


def _checked(axis: str, size: float, spelled: str) -> Step:
    size, unit = abs(float(size)), unit_named(spelled)
    if not 0 < size < math.inf:
        return 1.0, ""
    if axis == "T" and unit in SECONDS:
        return _tidy(size * SECONDS[unit]), "s"
    return size, unit if axis in "ZYX" and unit in METRES else ""


def _tidy(size: float) -> float:
    """Drop the rounding error of a conversion."""
    return float(f"{size:.12g}")
