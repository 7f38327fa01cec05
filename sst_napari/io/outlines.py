"""Objects as polygons, and back, without losing a pixel.

x runs to the right and y down from the image's corner, as in ImageJ, QuPath and COCO. A pixel
belongs to a polygon that holds its centre.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.numbering import renumber


@dataclass(frozen=True)
class Outline:
    """One object. Inside is what an odd number of its rings enclose."""

    rings: Sequence[Array]
    """Each of shape (points, 2), as x and y."""
    name: str = ""
    category: str = ""
    z: int | None = None
    t: int | None = None
    position: int | None = None
    """ImageJ's count of the planes of a stack, in which channels count too; from 0."""
    joins: bool = False
    """Whether it is one object with the other outlines of its name."""

    def pixels(self, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], Array]:
        """Find the object's box in an image of this shape, and its mask in that box."""
        starts = np.concatenate(self.rings).astype(float)
        ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in self.rings]).astype(float)
        left, top = np.clip(np.floor(starts.min(axis=0)), 0, shape[::-1]).astype(int)
        right, bottom = np.clip(np.ceil(starts.max(axis=0)), 0, shape[::-1]).astype(int)
        # Each edge flips inside and outside where it crosses the middle of a row.
        reach = np.sort(np.c_[starts[:, 1], ends[:, 1]], axis=1)
        first, stop = np.clip(np.ceil(reach - 0.5), top, bottom).astype(int).T
        edges = np.repeat(np.arange(len(first)), stop - first)
        rows = stop[edges] + np.arange(len(edges)) - np.cumsum(stop - first)[edges]
        (x, y), (dx, dy) = starts[edges].T, (ends - starts)[edges].T
        columns = np.clip(np.floor(x + (rows + 0.5 - y) * dx / dy + 0.5), left, right).astype(int)
        flips = np.zeros((bottom - top, right - left + 1), bool)
        np.logical_xor.at(flips, (rows - top, columns - left), True)
        return np.s_[top:bottom, left:right], np.logical_xor.accumulate(flips, axis=1)[:, :-1]


@dataclass
class Drawing:
    """The outlines in one file."""

    outlines: list[Outline] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The kind of each shape in the file that is not an object, such as "point"."""
    shape: tuple[int, int] | None = None
    """The image's height and width, if the file gives them."""
    is_at_finest_level: bool = False
    """Whether it counts in the pixels of a pyramid's finest level, whichever is being read."""


@dataclass(frozen=True)
class Segment:
    """One object of a label image."""

    label: int
    box: tuple[slice, slice]
    mask: Array
    """The object's pixels within its box."""
    category: str = ""

    def runs(self, *, down: bool = False) -> tuple[Array, Array, Array]:
        """Find the row, start and stop of each run of pixels; or the column, for runs `down`."""
        mask, (across, along) = (self.mask.T, self.box[::-1]) if down else (self.mask, self.box)
        lines, steps = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
        return lines[::2] + across.start, steps[::2] + along.start, steps[1::2] + along.start

    def geometry(self) -> Any:
        """Trace a valid shapely Polygon or MultiPolygon along the pixels' edges."""
        rows, starts, stops = self.runs()
        return shapely.union_all(shapely.box(starts, rows, stops, rows + 1)).simplify(0)

    def polygons(self) -> list[list[Array]]:
        """Trace each piece's rings: its outside, then its holes, which turn the other way round."""
        pieces = shapely.get_parts(shapely.orient_polygons(self.geometry()))
        return [
            [shapely.get_coordinates(ring)[:-1].astype(int) for ring in shapely.get_rings(piece)]
            for piece in pieces
        ]


def segments_of(labels: Array, lowest: int = 1) -> Iterator[Segment]:
    """List the objects whose labels are `lowest` or more, in order."""
    values, ranks = renumber(labels)
    for rank, box in enumerate(ndimage.find_objects(ranks + 1)):
        if values[rank] >= lowest:
            yield Segment(int(values[rank]), box, ranks[box] == rank)


def ellipse(left: float, top: float, width: float, height: float) -> Array:
    """Make the ring of the ellipse in a box, true to a hundredth of a pixel."""
    angles = np.linspace(0, 2 * np.pi, 32 + int(24 * max(width, height, 0) ** 0.5), endpoint=False)
    unit = (np.c_[np.cos(angles), np.sin(angles)] + 1) / 2
    return np.asarray(unit * (width, height) + (left, top))


def rectangle(left: float, top: float, width: float, height: float) -> Array:
    """Make the ring of a box."""
    unit = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    return np.asarray(unit * (width, height) + (left, top))


def rings_of(mask: Array, left: int, top: int) -> list[Array]:
    """Trace the rings around a mask whose corner lies at a place in the image."""
    box = np.s_[top : top + mask.shape[0], left : left + mask.shape[1]]
    return [ring for piece in Segment(1, box, mask).polygons() for ring in piece]


def draw(
    outlines: Sequence[Outline], numbers: Sequence[int], shape: tuple[int, ...]
) -> tuple[Array, int]:
    """Draw outlines as labels. Also returns the count of pixels at which one covers another.

    Where outlines overlap the smaller lies on top, so that none vanishes.
    """
    labels = np.zeros(shape, np.int32 if max(numbers, default=0) < 2**31 else np.int64)
    covered = np.zeros(shape, bool)
    sizes = [-outline.pixels(shape)[1].sum() for outline in outlines]
    for index in np.argsort(sizes, kind="stable"):
        box, mask = outlines[index].pixels(shape)
        covered[box] |= mask & (labels[box] > 0) & (labels[box] != numbers[index])
        labels[box][mask] = numbers[index]
    return labels, int(covered.sum())


def z_and_t(axes: str, stack_shape: tuple[int, ...], plane: tuple[int, ...]) -> tuple[int, int]:
    """Place a plane for viewers that know only depth and time: all but time counts as depth."""
    z = t = 0
    for axis, length, index in zip(axes, stack_shape, plane, strict=False):
        z, t = (z, index) if axis == "T" else (z * length + index, t)
    return z, t
