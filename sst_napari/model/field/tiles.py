"""Cutting an array of any number of dimensions into tiles, and joining their labels again."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csgraph

from sst_napari.arrays import Array
from sst_napari.numbering import renumber_from_background

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Tile:
    """A part of an array, and the larger window that is looked at to decide it."""

    place: tuple[int, ...]
    core: Box
    window: Box

    @property
    def inner(self) -> Box:
        """The core, counted from the window's corner."""
        return tuple(
            slice(core.start - window.start, core.stop - window.start)
            for core, window in zip(self.core, self.window, strict=True)
        )


def cut_tiles(shape: Sequence[int], sides: Sequence[int], margins: Sequence[int]) -> list[Tile]:
    """List the tiles in reading order. An axis that fits in one window is not cut."""
    axes = []
    for size, side, margin in zip(shape, sides, margins, strict=True):
        starts = range(0, size, side if size > side + 2 * margin else size)
        cores = [slice(start, min(start + starts.step, size)) for start in starts]
        windows = [slice(max(c.start - margin, 0), min(c.stop + margin, size)) for c in cores]
        axes.append(list(zip(itertools.count(), cores, windows)))
    return [Tile(*zip(*parts, strict=True)) for parts in itertools.product(*axes)]


@dataclass(frozen=True)
class Rim:
    """What joining needs to know of a tile's labels, which are 1 to `count` in its core."""

    count: int
    faces: dict[tuple[int, int], Array]
    """By axis and direction: the labels on the core's face, where their objects go on past it."""


def core_labels(tile: Tile, labels: Array) -> tuple[Array, Rim]:
    """Take the core's labels from those of a tile's window, numbered anew, with their rim."""
    inner = tile.inner
    values, core = renumber_from_background(labels[inner])
    faces = {}
    for axis, span in enumerate(inner):
        for direction, edge in ((-1, span.start), (1, span.stop - 1)):
            if 0 <= edge + direction < labels.shape[axis]:
                here, beyond = (
                    labels[(*inner[:axis], index, *inner[axis + 1 :])]
                    for index in (edge, edge + direction)
                )
                faces[axis, direction] = core.take(edge - span.start, axis) * (here == beyond)
    return core, Rim(len(values) - 1, faces)


def join_tiles(tiles: Sequence[Tile], rims: Sequence[Rim]) -> list[Array]:
    """Make each tile's table from its own labels to those of the whole, which start at 1.

    Two labels are one object if the tiles on both sides of a seam see it cross at the same pixel.
    So an object may be longer than any margin.
    """
    starts = np.cumsum([0, *(rim.count for rim in rims)])
    numbers = {tile.place: number for number, tile in enumerate(tiles)}
    links = [np.empty((2, 0), np.int64)]
    for number, (tile, rim) in enumerate(zip(tiles, rims, strict=True)):
        for (axis, direction), face in rim.faces.items():
            if direction > 0:
                other = numbers[*tile.place[:axis], tile.place[axis] + 1, *tile.place[axis + 1 :]]
                facing = rims[other].faces[axis, -1]
                crossing = (face > 0) & (facing > 0)
                pairs = [face[crossing] + starts[number], facing[crossing] + starts[other]]
                links.append(np.unique(pairs, axis=1))
    ends = np.hstack(links)
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), (starts[-1] + 1,) * 2)
    objects = csgraph.connected_components(graph, directed=False)[1].astype(np.int32)
    return [np.insert(objects[a + 1 : b + 1], 0, 0) for a, b in itertools.pairwise(starts)]
