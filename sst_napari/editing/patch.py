"""The surroundings of a gesture, on a grid whose size does not depend on the image's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array, compiled
from sst_napari.tree.regions import Regions, as_rows, connected_pieces, row_place
from sst_napari.tree.tree import Tree
from sst_napari.tree.watershed import drain

Point = tuple[int, ...]
GRID_POINTS = 45_000
"""In a plane. Each further dimension allows four times as many."""
FIELD_REACH = 6
"""In a field of objects, a piece of background reaches this many object widths from its point."""
DIMPLE_DEPTH, DIMPLE_WIDTHS = 0.3, (3, 24)
"""Dimples in the boundary map make basins where it is flat. Their widths are in grid steps."""


@dataclass(frozen=True)
class Piece:
    """A part of one segment that a gesture could take."""

    patch: Patch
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
        return float(self.cells @ self.patch.cells.areas) * float(np.prod(self.patch.steps))

    def holds(self, point: Point) -> bool:
        """Tell whether a pixel is in the piece."""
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
        window, corner = labels[patch.window], [part.start for part in patch.window]
        far = np.full(labels.ndim, -(2**20))
        pixels = _taken(
            *as_rows(np.ascontiguousarray(patch.tree.superpixels[patch.window])),
            as_rows(window == patch.source)[0],
            verdicts,
            *as_rows(field),
            np.array([patch.origin, patch.point, patch.avoid or far]) - corner,
            np.array(patch.steps),
        )
        window[pixels.reshape(window.shape)] = label


class Patch:
    """The segment at `point` and its rim, cut into cells by superpixels and watershed basins.

    `avoid` is a point that must stay out of any piece.
    """

    def __init__(self, tree: Tree, labels: Array, point: Point, avoid: Point | None = None) -> None:
        self.tree, self.point = tree, point
        self.source = int(labels[point])
        self.avoid = avoid if avoid is not None and labels[avoid] == self.source else None
        box, scale = bounds(labels, self.source), tree.regions.scale
        if self.source == 0 and tree.evidence.object_area:
            reach = (FIELD_REACH * tree.evidence.object_area ** (1 / labels.ndim) / scale).astype(
                int
            )
            box = np.clip(box, (point - reach)[:, None], (point + reach + 1)[:, None])
        steps = _grid_steps(np.diff(box).ravel(), scale)
        self.steps: tuple[int, ...] = tuple(steps.tolist())
        """The pixels from one grid point to the next, along each axis."""
        box = np.clip(box + np.c_[-steps, steps], 0, np.array(labels.shape)[:, None])
        self.window = tuple(slice(*span) for span in box.tolist())
        starts = box[:, 0] + (point - box[:, 0]) % steps
        self.origin: Point = tuple(starts.tolist())
        """The pixel of the grid's first point. The grid passes through `point`."""
        self.grid = tuple(map(slice, self.origin, box[:, 1].tolist(), self.steps, strict=True))
        self.labels = labels[self.grid].copy()
        self.leaves = tree.superpixels[self.grid].copy()
        self.boundary = boundary_on(tree, self.grid)
        self.zones: Array | None = None
        """Further regions of the grid that no cell may straddle. Set it before `cells` is used."""

    @property
    def step(self) -> int:
        """The grid's step along the last axis."""
        return self.steps[-1]

    def place(self, point: Point) -> Point:
        """Find the grid point nearest to a pixel."""
        steps = np.round(np.subtract(point, self.origin) / self.steps)
        return tuple(np.clip(steps, 0, np.array(self.labels.shape) - 1).astype(int).tolist())

    @cached_property
    def cells(self) -> Regions:
        """The grid's smallest parts, which a piece takes whole."""
        inside, spacing = self.labels == self.source, self.tree.regions.scale * self.steps
        # The map is stored in 8 bits; a little smoothing gives its plateaus a slope.
        heights = np.sqrt(ndimage.uniform_filter(self.boundary, 3).clip(0))
        heights += DIMPLE_DEPTH * _dimples(inside.shape, self.place(self.point), spacing)
        basins = drain(heights, spacing).astype(np.int64) + 1
        keys = np.where(
            inside, basins * self.tree.leaf_count + self.leaves, -1 - self.labels.astype(np.int64)
        )
        cells = connected_pieces(keys)
        if self.zones is not None:
            cells = connected_pieces(cells * (self.zones.max() + 1) + self.zones * inside)
        if self.avoid is not None:
            here, there = self.place(self.point), self.place(self.avoid)
            if cells[here] == cells[there] and here != there:
                own, other = (distances(cells.shape, at, spacing) for at in (here, there))
                cells = connected_pieces(cells * 2 + ((cells == cells[here]) & (other < own)))
        return Regions(cells, spacing)

    def per_cell(self, values: Array) -> Array:
        """Read a value of the grid at one point of each cell."""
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
        """Find the cell nearest to a pixel."""
        return int(self.cells.labels[self.place(point)])


def distances(shape: tuple[int, ...], point: Point, spacing: Array) -> Array:
    """Measure each pixel's distance from one of them."""
    axes = zip(np.indices(shape, sparse=True), point, spacing, strict=True)
    return np.asarray(np.sqrt(sum(((index - at) * side) ** 2 for index, at, side in axes)))


def _dimples(shape: tuple[int, ...], point: Point, spacing: Array) -> Array:
    """Make a lattice of hollows that are finest near a point, and double with the distance."""
    sides, (finest, widest) = spacing / spacing.min(), DIMPLE_WIDTHS
    away = distances(shape, point, sides).astype(np.float32)
    widths = finest * np.exp2(np.floor(np.log2(np.clip(away / 3, finest, widest) / finest)))
    squares = np.zeros(shape, np.float32)
    for index, at, side in zip(np.indices(shape, sparse=True), point, sides, strict=True):
        turns = ((index - at) * side).astype(np.float32) / widths
        squares += np.square(turns - np.rint(turns))
    return np.sqrt(squares)


def boundary_on(tree: Tree, grid: tuple[slice, ...]) -> Array:
    """Interpolate the model's boundary map at some pixels of the image, one axis at a time."""
    known, shape = tree.evidence.boundary, tree.superpixels.shape
    pixels = [np.arange(*part.indices(size)) for part, size in zip(grid, shape, strict=True)]
    if known is None:
        return np.zeros(tuple(map(len, pixels)), np.float32)
    places = [
        np.clip((along + 0.5) * size / full - 0.5, 0, size - 1)
        for along, size, full in zip(pixels, known.shape, shape, strict=True)
    ]
    known = known[tuple(slice(int(along[0]), int(along[-1]) + 2) for along in places)]
    for axis, along in enumerate(places):
        lower, upper = (
            known.take(end(along).astype(int) - int(along[0]), axis) for end in (np.floor, np.ceil)
        )
        share = (along % 1).astype(np.float32).reshape(-1, *[1] * (len(shape) - axis - 1))
        known = lower * (1 - share) + upper * share
    return np.asarray(known / 255, np.float32)


def bounds(labels: Array, label: int) -> Array:
    """Find a label's first and exclusive last index along each axis, of shape (dimensions, 2)."""
    rows, columns = _rows_and_columns(as_rows(labels)[0], label)
    used = (*np.unravel_index(np.flatnonzero(rows), labels.shape[:-1]), np.flatnonzero(columns))
    return np.array([[along.min(), along.max() + 1] for along in used])


def _grid_steps(lengths: Array, scale: Array) -> Array:
    """Choose the finest steps within the limit on points, as equal as the spacing allows."""
    limit, turn = GRID_POINTS * 4 ** (len(lengths) - 2), 1
    while (
        np.prod(lengths / (steps := np.maximum(np.floor(turn * scale.min() / scale + 1e-9), 1)))
        > limit
    ):
        turn += 1
    return np.asarray(steps, np.int64)


@compiled
def _rows_and_columns(labels: Array, label: int) -> tuple[Array, Array]:
    rows, columns = np.zeros(labels.shape[0], np.bool_), np.zeros(labels.shape[1], np.bool_)
    for row in range(labels.shape[0]):
        found = False
        for column in range(labels.shape[1]):
            match = labels[row, column] == label
            columns[column] |= match
            found |= match
        rows[row] = found
    return rows, columns


@compiled
def _taken(
    leaves: Array,
    lengths: Array,
    taken: Array,
    verdicts: Array,
    field: Array,
    field_lengths: Array,
    points: Array,
    steps: Array,
) -> Array:
    """Clear the pixels of `taken` that stay.

    `verdicts` is 1 or 0 for a superpixel that goes or stays whole; at -1 `field` decides.
    """
    origin, point, avoid = points[0], points[1], points[2]
    last, line = len(lengths), np.zeros(field.shape[1])
    for row in range(leaves.shape[0]):
        line[:] = 0
        for corner in range(2**last):
            index, weight = 0, 1.0
            for axis in range(last):
                at = (row_place(row, lengths, axis)[0] - origin[axis]) / steps[axis]
                at = min(max(at, 0), field_lengths[axis] - 1)
                is_upper = corner >> axis & 1
                index = index * field_lengths[axis] + int(np.ceil(at) if is_upper else at)
                weight *= at - int(at) if is_upper else 1 - (at - int(at))
            for column in range(len(line) if weight else 0):
                line[column] += weight * field[index, column]
        to_avoid = to_point = 0
        for axis in range(last):
            to_avoid += (row_place(row, lengths, axis)[0] - avoid[axis]) ** 2
            to_point += (row_place(row, lengths, axis)[0] - point[axis]) ** 2
        for column in range(leaves.shape[1]):
            verdict = verdicts[leaves[row, column]] if taken[row, column] else 0
            if verdict < 0:
                x = min(max((column - origin[last]) / steps[last], 0), len(line) - 1)
                across = x - int(x)
                verdict = line[int(x)] * (1 - across) + line[int(np.ceil(x))] * across >= 0.5
            # The point to avoid lies between grid points, so its surroundings are kept too.
            taken[row, column] = verdict and to_avoid + (column - avoid[last]) ** 2 >= min(
                to_point + (column - point[last]) ** 2, steps[last] ** 2
            )
    return taken
