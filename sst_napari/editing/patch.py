"""The surroundings of a gesture, on a grid whose size does not depend on the image's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array, compiled
from sst_napari.tree.regions import Regions, connected_pieces
from sst_napari.tree.tree import Tree
from sst_napari.tree.watershed import drain

Point = tuple[int, int]
GRID_POINTS = 45_000
FIELD_REACH = 6
"""In a field of objects, a piece of background reaches this many object widths from its point."""


@dataclass(frozen=True)
class Piece:
    """A part of one segment that a gesture could take."""

    patch: "Patch"
    cells: Array
    """Which of the patch's cells it is made of."""

    @cached_property
    def mask(self) -> Array:
        """The piece on the patch's grid."""
        mask: Array = self.cells[self.patch.cells.labels]
        return mask

    @property
    def area(self) -> float:
        """About how many pixels it has."""
        return float(self.cells @ self.patch.cells.areas) * self.patch.step**2

    def holds(self, point: Point) -> bool:
        return bool(self.mask[self.patch.place(point)])

    def assign(self, labels: Array, label: int) -> None:
        """Write it at full size. It follows superpixels exactly, and cuts through them smoothly."""
        patch = self.patch
        taken, seen = (
            np.bincount(patch.cell_leaves, cells, patch.tree.leaf_count)
            for cells in (self.cells, patch.in_source)
        )
        verdicts = np.where(
            (seen > 0) & (taken == seen), 1, np.where((seen > 0) & (taken == 0), 0, -1)
        )
        # Off the segment the grid has no say, so it takes its neighbours' values there.
        inside = patch.in_source[patch.cells.labels]
        field = np.where(inside, self.mask, ndimage.maximum_filter(self.mask, 3)).astype(np.float32)
        window = np.array([[part.start, part.stop] for part in patch.window])
        points = np.array([patch.origin, patch.point, patch.avoid or (-(2**20), -(2**20))])
        _assign(
            labels,
            patch.tree.superpixels,
            verdicts,
            field,
            window,
            points,
            patch.step,
            patch.source,
            label,
        )


class Patch:
    """The segment at `point` and its rim, cut into cells by superpixels and watershed basins.

    `avoid` is a point that must stay out of any piece.
    """

    def __init__(self, tree: Tree, labels: Array, point: Point, avoid: Point | None = None) -> None:
        self.tree, self.point = tree, point
        self.source = int(labels[point])
        self.avoid = avoid if avoid is not None and labels[avoid] == self.source else None
        box = _bounds(labels, self.source)
        if self.source == 0 and tree.evidence.object_area:
            reach = int(FIELD_REACH * np.sqrt(tree.evidence.object_area))
            box = np.clip(box, np.array(point)[:, None] - reach, np.array(point)[:, None] + reach)
        self.step = int(np.ceil(np.sqrt(np.diff(box).prod() / GRID_POINTS)))
        box = np.clip(box + np.array([-self.step, self.step]), 0, np.array(labels.shape)[:, None])
        self.window = slice(*box[0].tolist()), slice(*box[1].tolist())
        starts = box[:, 0] + (point - box[:, 0]) % self.step
        self.origin: Point = int(starts[0]), int(starts[1])
        """The pixel of the grid's first point. The grid passes through `point`."""
        self.grid = tuple(slice(starts[axis], box[axis, 1], self.step) for axis in (0, 1))
        self.labels = labels[self.grid].copy()
        self.leaves = tree.superpixels[self.grid].copy()
        self.boundary = self._boundary(labels.shape)

    def _boundary(self, shape: tuple[int, ...]) -> Array:
        """The model's boundary map on the grid, interpolated one axis at a time."""
        known = self.tree.evidence.boundary
        if known is None:
            return np.zeros(self.labels.shape, np.float32)
        for axis, part in enumerate(self.grid):
            size = known.shape[axis]
            places = (np.arange(part.start, part.stop, part.step) + 0.5) * size / shape[axis] - 0.5
            places = np.clip(places, 0, size - 1)
            lower, upper = (
                known.take(end(places).astype(int), axis) for end in (np.floor, np.ceil)
            )
            share = np.expand_dims(places % 1, 1 - axis).astype(np.float32)
            known = lower * (1 - share) + upper * share
        return np.asarray(known / 255, np.float32)

    def place(self, point: Point) -> Point:
        """The grid point nearest to a pixel."""
        steps = np.round(np.subtract(point, self.origin) / self.step)
        row, column = np.clip(steps, 0, np.array(self.labels.shape) - 1).astype(int).tolist()
        return row, column

    @cached_property
    def cells(self) -> Regions:
        inside = self.labels == self.source
        # The map is stored in 8 bits; a little smoothing gives its plateaus a slope.
        basins = drain(ndimage.uniform_filter(self.boundary, 3)).astype(np.int64) + 1
        keys = np.where(
            inside, basins * self.tree.leaf_count + self.leaves, -1 - self.labels.astype(np.int64)
        )
        cells = connected_pieces(keys)
        if self.avoid is not None:
            here, there = self.place(self.point), self.place(self.avoid)
            if cells[here] == cells[there] and here != there:
                rows, columns = np.ogrid[: cells.shape[0], : cells.shape[1]]
                own, other = ((rows - y) ** 2 + (columns - x) ** 2 for y, x in (here, there))
                cells = connected_pieces(cells * 2 + ((cells == cells[here]) & (other < own)))
        return Regions(cells)

    def per_cell(self, values: Array) -> Array:
        """A value of the grid at one point of each cell."""
        result = np.empty(self.cells.count, values.dtype)
        result[self.cells.labels] = values
        return result

    @cached_property
    def cell_labels(self) -> Array:
        return self.per_cell(self.labels)

    @cached_property
    def cell_leaves(self) -> Array:
        return self.per_cell(self.leaves)

    @cached_property
    def in_source(self) -> Array:
        return np.asarray(self.cell_labels == self.source)

    def cell_at(self, point: Point) -> int:
        return int(self.cells.labels[self.place(point)])


@compiled
def _bounds(labels: Array, label: int) -> Array:
    """[[top, bottom], [left, right]] of a label, the ends exclusive."""
    top, bottom = labels.shape[0], 0
    columns = np.zeros(labels.shape[1], np.bool_)
    for row in range(labels.shape[0]):
        found = False
        for column in range(labels.shape[1]):
            match = labels[row, column] == label
            columns[column] |= match
            found |= match
        if found:
            top, bottom = min(top, row), row + 1
    used = np.flatnonzero(columns)
    return np.array([[top, bottom], [used[0], used[-1] + 1]])


@compiled
def _assign(
    labels: Array,
    superpixels: Array,
    verdicts: Array,
    field: Array,
    window: Array,
    points: Array,
    step: int,
    source: int,
    label: int,
) -> None:
    """`verdicts` is 1 or 0 for a superpixel that goes or stays whole; at -1 `field` decides."""
    origin, point, avoid = points[0], points[1], points[2]
    for row in range(window[0, 0], window[0, 1]):
        y = min(max((row - origin[0]) / step, 0), field.shape[0] - 1)
        above, below, down = int(y), int(np.ceil(y)), y - int(y)
        for column in range(window[1, 0], window[1, 1]):
            verdict = verdicts[superpixels[row, column]] if labels[row, column] == source else 0
            if verdict < 0:
                x = min(max((column - origin[1]) / step, 0), field.shape[1] - 1)
                left, right, across = int(x), int(np.ceil(x)), x - int(x)
                upper = field[above, left] * (1 - across) + field[above, right] * across
                lower = field[below, left] * (1 - across) + field[below, right] * across
                verdict = upper * (1 - down) + lower * down >= 0.5
            if verdict:
                # The point to avoid lies between grid points, so its surroundings are kept too.
                to_avoid = (row - avoid[0]) ** 2 + (column - avoid[1]) ** 2
                to_point = (row - point[0]) ** 2 + (column - point[1]) ** 2
                if to_avoid >= min(to_point, step**2):
                    labels[row, column] = label
