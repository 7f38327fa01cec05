"""The geometry of a label image of any number of dimensions: sizes, centres and contacts.

The compiled loops see an array as rows along its last axis, and find a row's neighbours along
the other axes from the shape. So one loop serves planes and volumes.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sst_napari.arrays import Array, compiled, kernel_helper
from sst_napari.errors import InputError

Spacing = Sequence[float] | Array | None


class Regions:
    """Measurements of regions numbered 0 to count - 1, each made once and when first needed.

    Parameters
    ----------
    labels : integers, of any number of dimensions
    spacing : the distance between pixels along each axis, by default equal
        Only its proportions matter: they weigh contacts and distances.
    """

    def __init__(self, labels: Array, spacing: Spacing = None) -> None:
        self.labels: Array = np.ascontiguousarray(labels, np.int32)
        self.count = int(self.labels.max()) + 1
        self.scale = pixel_sides(spacing, self.labels.ndim)
        self.spacing = None if spacing is None else tuple(map(float, spacing))

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        (rows, lengths), axes = as_rows(self.labels), self.labels.ndim
        sums = np.zeros((self.count, 1 + axes))
        boxes = np.tile(np.array([*self.labels.shape, *[0] * axes], np.int64), (self.count, 1))
        _add_moments(rows, lengths, sums, boxes, np.empty_like(lengths))
        return sums, boxes

    @cached_property
    def areas(self) -> Array:
        """Pixels per region, as floats."""
        return self._moments[0][:, 0].copy()

    @cached_property
    def centres(self) -> Array:
        """Each region's mean index along every axis. Multiply by `scale` to measure distances."""
        centres: Array = self._moments[0][:, 1:] / self.areas[:, None]
        return centres

    @property
    def boxes(self) -> Array:
        """Each region's first index along every axis, and then its exclusive last ones."""
        return self._moments[1]

    @cached_property
    def inner_pixels(self) -> Array:
        """The flat index of the pixel of each region that is nearest to its centre."""
        rows, lengths = as_rows(self.labels)
        least, pixels = np.full(self.count, np.inf), np.zeros(self.count, np.int64)
        place = np.empty_like(lengths)
        _nearest_to_centres(rows, lengths, self.centres, self.scale, place, least, pixels)
        return pixels

    @cached_property
    def cracks(self) -> tuple[Array, Array]:
        """The flat indices of the two pixels on either side of every unit of border."""
        flat, shape = self.labels.ravel(), self.labels.shape
        before, after = [], []
        for axis, length in enumerate(shape):
            step = math.prod(shape[axis + 1 :])
            differs = np.empty(flat.size, bool)
            np.not_equal(flat[:-step], flat[step:], out=differs[:-step])
            differs.reshape(-1, length, step)[:, -1] = False  # Those have no next pixel.
            before.append(np.flatnonzero(differs))
            after.append(before[-1] + step)
        return np.concatenate(before), np.concatenate(after)

    @cached_property
    def crack_sizes(self) -> Array:
        """The length of each crack or, in a volume, its area. With equal spacing it is 1."""
        sizes, shape = np.ones(len(self.cracks[0])), self.labels.shape
        for axis in np.flatnonzero((self.scale != 1) & (np.array(shape) > 1)):
            across = self.cracks[1] - self.cracks[0] == np.prod(shape[axis + 1 :])
            sizes[across] = 1 / self.scale[axis]
        return sizes

    @cached_property
    def _borders(self) -> tuple[Array, Array]:
        one, other = (self.labels.ravel()[side].astype(np.int64) for side in self.cracks)
        return unique_pairs(one, other, self.count)

    @property
    def edges(self) -> Array:
        """The pairs of regions that touch, of shape (E, 2), sorted, with the lower one first."""
        return self._borders[0]

    @property
    def crack_edges(self) -> Array:
        """The row of `edges` that each crack belongs to."""
        return self._borders[1]

    @cached_property
    def edge_lengths(self) -> Array:
        """The length of each shared border or, in a volume, its area."""
        return np.bincount(self.crack_edges, self.crack_sizes, len(self.edges)).astype(float)

    def edge_sums(self, values: Array) -> Array:
        """Integrate a map along each border, taking the higher side of every crack."""
        higher = np.maximum(*(values.ravel()[side] for side in self.cracks)) * self.crack_sizes
        return np.bincount(self.crack_edges, higher, len(self.edges)).astype(float)

    def means(self, values: Array) -> Array:
        """Average a map over each region."""
        sums = np.zeros(self.count)
        _add_up(self.labels.ravel(), values.ravel(), sums)
        return np.asarray(sums / self.areas)


def pixel_sides(spacing: Spacing, dimensions: int) -> Array:
    """Scale a spacing so that one pixel has an area, or a volume, of 1."""
    sides = np.ones(dimensions) if spacing is None else np.asarray(spacing, float)
    if sides.shape != (dimensions,) or not np.all(np.isfinite(sides) & (sides > 0)):
        raise InputError(f"The spacing is {spacing}; pass {dimensions} positive numbers.")
    sides = sides / sides.min()
    return np.asarray(sides / sides.prod() ** (1 / dimensions))


def as_rows(array: Array) -> tuple[Array, Array]:
    """View an array as rows along its last axis. Also returns the lengths of the other axes."""
    return array.reshape(-1, array.shape[-1]), np.array(array.shape[:-1], np.int64)


def unique_pairs(one: Array, other: Array, count: int) -> tuple[Array, Array]:
    """Find the distinct unordered pairs, sorted, and the row of each given pair among them."""
    keys = np.minimum(one, other) * count + np.maximum(one, other)
    keys, rows = np.unique(keys, return_inverse=True)
    return np.column_stack(np.divmod(keys, count)), rows


def connected_pieces(labels: Array) -> Array:
    """Label the pieces of equal value from 0, in reading order. Pixels connect by their sides."""
    rows, lengths = as_rows(np.ascontiguousarray(labels))
    pieces = np.empty(rows.shape, np.int32)
    # A place for each run of equal labels along a row. Only the part in use is ever paged in.
    links, ends = np.empty(rows.size, np.int32), np.empty(rows.size, np.int32)
    _connect_runs(rows, lengths, pieces, links, ends)
    return pieces.reshape(labels.shape)


def paint(labels: Array, values: Array) -> Array:
    """Return `values[labels]`, without NumPy's copy of the indices."""
    painted = np.empty(labels.shape, values.dtype)
    _paint(labels.ravel(), values, painted.ravel())
    return painted


@kernel_helper
def find_root(links: Array, item: int) -> int:
    """Find an item's root in a union-find forest, and halve the path to it."""
    while links[item] != item:
        links[item] = links[links[item]]
        item = links[item]
    return item


@kernel_helper
def row_place(row: int, lengths: Array, axis: int) -> tuple[int, int]:
    """Find a row's index along one of the leading axes, and how many rows a step along it is."""
    step = 1
    for later in range(axis + 1, len(lengths)):
        step *= lengths[later]
    return row // step % lengths[axis], step


@compiled
def _connect_runs(labels: Array, lengths: Array, pieces: Array, links: Array, ends: Array) -> None:
    height, width = labels.shape
    runs = 0
    for row in range(height):
        label = labels[row, 0]
        for column in range(width):
            if labels[row, column] != label:
                links[runs], ends[runs], label = runs, column, labels[row, column]
                runs += 1
            pieces[row, column] = runs
        links[runs], ends[runs] = runs, width
        runs += 1
        for axis in range(len(lengths)):
            index, step = row_place(row, lengths, axis)
            column = 0 if index else width
            while column < width:
                mine, theirs = pieces[row, column], pieces[row - step, column]
                if labels[row, column] == labels[row - step, column]:
                    one, other = find_root(links, mine), find_root(links, theirs)
                    links[max(one, other)] = min(one, other)
                column = min(ends[mine], ends[theirs])
    count = 0
    for run in range(runs):
        if links[run] == run:
            links[run] = count
            count += 1
        else:
            links[run] = links[links[run]]
    for row in range(height):
        for column in range(width):
            pieces[row, column] = links[pieces[row, column]]


@compiled
def _paint(labels: Array, values: Array, painted: Array) -> None:
    for pixel in range(len(labels)):
        painted[pixel] = values[labels[pixel]]


@compiled
def _add_moments(labels: Array, lengths: Array, sums: Array, boxes: Array, place: Array) -> None:
    height, width = labels.shape
    last, axes = len(lengths), len(lengths) + 1
    for row in range(height):
        for axis in range(last):
            place[axis] = row_place(row, lengths, axis)[0]
        stop = 0
        while stop < width:
            start, label = stop, labels[row, stop]
            while stop < width and labels[row, stop] == label:
                stop += 1
            sums[label, 0] += stop - start
            for axis in range(last):
                sums[label, 1 + axis] += (stop - start) * place[axis]
                boxes[label, axis] = min(boxes[label, axis], place[axis])
                boxes[label, axes + axis] = max(boxes[label, axes + axis], place[axis] + 1)
            sums[label, axes] += (stop - start) * (start + stop - 1) / 2
            boxes[label, last] = min(boxes[label, last], start)
            boxes[label, axes + last] = max(boxes[label, axes + last], stop)


@compiled
def _add_up(labels: Array, values: Array, sums: Array) -> None:
    """Sum as `np.bincount` does, but a run at a time and with no copies of the image."""
    label, total = labels[0], 0.0
    for pixel in range(len(labels)):
        if labels[pixel] != label:
            sums[label] += total
            label, total = labels[pixel], 0.0
        total += values[pixel]
    sums[label] += total


@compiled
def _nearest_to_centres(
    labels: Array,
    lengths: Array,
    centres: Array,
    scale: Array,
    place: Array,
    least: Array,
    pixels: Array,
) -> None:
    last = len(lengths)
    for row in range(labels.shape[0]):
        for axis in range(last):
            place[axis] = row_place(row, lengths, axis)[0]
        stop = 0
        while stop < labels.shape[1]:
            start, label = stop, labels[row, stop]
            while stop < labels.shape[1] and labels[row, stop] == label:
                stop += 1
            column = min(max(math.ceil(centres[label, last] - 0.5), start), stop - 1)
            square = ((column - centres[label, last]) * scale[last]) ** 2
            for axis in range(last):
                square += ((place[axis] - centres[label, axis]) * scale[axis]) ** 2
            if square < least[label]:
                least[label], pixels[label] = square, row * labels.shape[1] + column
