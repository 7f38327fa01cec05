"""The geometry of a label image: areas, centres and shared borders."""

from functools import cached_property

import numpy as np

from sst_napari.arrays import Array, compiled


class Regions:
    """Measurements of regions numbered 0 to count - 1, each made once and when first needed."""

    def __init__(self, labels: Array) -> None:
        self.labels: Array = np.ascontiguousarray(labels, np.int32)
        self.count = int(self.labels.max()) + 1

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return _moments(self.labels, self.count)

    @cached_property
    def areas(self) -> Array:
        """Pixels per region, as floats."""
        return self._moments[0][:, 0].copy()

    @cached_property
    def centres(self) -> Array:
        """Each region's mean (row, column)."""
        centres: Array = self._moments[0][:, 1:] / self.areas[:, None]
        return centres

    @property
    def boxes(self) -> Array:
        """Each region's top, left, bottom and right; the last two are exclusive."""
        return self._moments[1]

    @cached_property
    def inner_pixels(self) -> Array:
        """The flat index of the pixel of each region that is nearest to its centre."""
        return _nearest_to_centres(self.labels, self.centres)

    @cached_property
    def cracks(self) -> tuple[Array, Array]:
        """The flat indices of the two pixels on either side of every unit of border."""
        return _cracks(self.labels)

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
        """The length of each shared border."""
        return np.bincount(self.crack_edges, minlength=len(self.edges)).astype(float)

    def edge_sums(self, values: Array) -> Array:
        """A map summed along each border, taking the higher side of every crack."""
        higher = np.maximum(*(values.ravel()[side] for side in self.cracks))
        return np.bincount(self.crack_edges, higher, len(self.edges)).astype(float)

    def means(self, values: Array) -> Array:
        """A map's mean in each region."""
        means: Array = _sums(self.labels, values, self.count) / self.areas
        return means


def unique_pairs(one: Array, other: Array, count: int) -> tuple[Array, Array]:
    """The distinct unordered pairs, sorted, and the row of each given pair among them."""
    keys = np.minimum(one, other) * count + np.maximum(one, other)
    keys, rows = np.unique(keys, return_inverse=True)
    return np.column_stack(np.divmod(keys, count)), rows


@compiled
def find_root(links: Array, item: int) -> int:
    """Union-find's look-up, with path halving."""
    while links[item] != item:
        links[item] = links[links[item]]
        item = links[item]
    return item


@compiled
def connected_pieces(labels: Array) -> Array:
    """Number the 4-connected pieces of equal label from 0, in reading order."""
    height, width = labels.shape
    pieces = np.empty((height, width), np.int32)
    links = np.empty(height * width, np.int32)  # Only the part in use is ever paged in.
    runs = 0
    for row in range(height):
        for column in range(width):
            label = labels[row, column]
            continues = column > 0 and labels[row, column - 1] == label
            if not continues:
                links[runs] = runs
                runs += 1
            pieces[row, column] = runs - 1
            if row and labels[row - 1, column] == label:
                if continues and labels[row - 1, column - 1] == label:
                    continue
                one, other = find_root(links, runs - 1), find_root(links, pieces[row - 1, column])
                links[max(one, other)] = min(one, other)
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
    return pieces


@compiled
def paint(labels: Array, values: Array) -> Array:
    """`values[labels]`, without NumPy's copy of the indices."""
    painted = np.empty(labels.shape, values.dtype)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            painted[row, column] = values[labels[row, column]]
    return painted


@compiled
def _moments(labels: Array, count: int) -> tuple[Array, Array]:
    height, width = labels.shape
    sums = np.zeros((count, 3))
    boxes = np.zeros((count, 4), np.int64)
    boxes[:, 0], boxes[:, 1] = height, width
    for row in range(height):
        start = 0
        for stop in range(1, width + 1):
            label = labels[row, start]
            if stop == width or labels[row, stop] != label:
                sums[label, 0] += stop - start
                sums[label, 1] += (stop - start) * row
                sums[label, 2] += (stop - start) * (start + stop - 1) / 2
                boxes[label, 0], boxes[label, 2] = min(boxes[label, 0], row), row + 1
                boxes[label, 1] = min(boxes[label, 1], start)
                boxes[label, 3] = max(boxes[label, 3], stop)
                start = stop
    return sums, boxes


@compiled
def _sums(labels: Array, values: Array, count: int) -> Array:
    """`np.bincount`, without its two copies of the image at eight bytes a pixel."""
    sums = np.zeros(count)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            sums[labels[row, column]] += values[row, column]
    return sums


@compiled
def _nearest_to_centres(labels: Array, centres: Array) -> Array:
    least, pixels = np.full(len(centres), np.inf), np.zeros(len(centres), np.int64)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            label = labels[row, column]
            square = (row - centres[label, 0]) ** 2 + (column - centres[label, 1]) ** 2
            if square < least[label]:
                least[label], pixels[label] = square, row * labels.shape[1] + column
    return pixels


@compiled
def _cracks(labels: Array) -> tuple[Array, Array]:
    height, width = labels.shape
    before, after = [], []
    for row in range(height):
        for column in range(width):
            if column + 1 < width and labels[row, column] != labels[row, column + 1]:
                before.append(row * width + column)
                after.append(row * width + column + 1)
            if row + 1 < height and labels[row, column] != labels[row + 1, column]:
                before.append(row * width + column)
                after.append((row + 1) * width + column)
    return np.array(before, np.int64), np.array(after, np.int64)
