"""Outlines and fills over part of an image, drawn at the resolution at which they are seen.

A line is as many screen pixels wide at any zoom, and costs the same on an image of any size.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from skimage.draw import disk, line

from sst_napari.arrays import Array
from sst_napari.colouring import Colours
from sst_napari.pictures import PALETTE, heat
from sst_napari.tree import overlays
from sst_napari.tree.structure import common_ancestors, leaves_under, path_to_root
from sst_napari.tree.tree import Tree

LIT_COLOURS = ((255, 217, 0), (0, 230, 255))
"""Of a node's two children, and of the two nodes of a swap."""
PATH_COLOUR = (255, 45, 149)
PATH_NODES = 200
"""A longer path to the root, as in a field, is drawn through fewer nodes the higher it gets."""
WHITE, BLACK = (255, 255, 255), (0, 0, 0)
LINE_HEIGHTS = (0, *overlays.height_of([0.8, 0.4]))
"""From each of these heights in the dendrogram, a nested border is one pixel wider."""
SPARSE = 0.025
"""Outlines are bold while their borders cover less than this share of a drawing."""
CROWDED = 0.12
"""Lines fade once they cover more than this share of a drawing."""


class Borders(NamedTuple):
    """The pairs of a drawing's pixels that lie side by side in different regions."""

    places: Array
    """(2, N) flat indices: the upper or left pixel of each pair, and the other."""
    labels: Array
    """(2, N): the regions that those are in."""


class Drawing:
    """A transparent picture of a window on an image.

    Parameters
    ----------
    window
        The top, left, bottom and right of what is drawn, in the image's pixels.
    zoom
        The drawing's pixels for each of the image's, in all or along each of the two axes.
    cut
        For a volume, the index on the axis that is not drawn, and None on the two that are.

    Attributes
    ----------
    pixels
        (H, W, 4) 8-bit RGBA.
    grid
        The 3×3 matrix from a (row, column, 1) of the drawing to the image's.
    """

    def __init__(
        self, window: Sequence[int], zoom: ArrayLike, cut: Sequence[int | None] = (None, None)
    ) -> None:
        self.cut, self.axes = cut, [axis for axis, index in enumerate(cut) if index is None]
        corner, size = np.array(window[:2]), np.subtract(window[2:], window[:2])
        shape = np.maximum(np.round(size * np.asarray(zoom)), 1).astype(int)
        steps = size / shape
        self.pixels: Array = np.zeros((*shape, 4), np.uint8)
        self.grid: Array = np.vstack([np.c_[np.diag(steps), corner + steps / 2 - 0.5], [0, 0, 1]])
        self._rows, self._columns = (
            start + ((np.arange(count) + 0.5) * step).astype(np.intp)
            for start, count, step in zip(corner, shape, steps, strict=True)
        )
        self._flat = self.pixels.view(np.uint32).ravel()
        self._regions: list[tuple[Array, Array, Borders]] = []

    def clear(self) -> None:
        self._flat[:] = 0

    def seen(self, array: Array, origin: Sequence[int] = (), steps: Sequence[int] = ()) -> Array:
        """Sample an array that has pixels `steps` apart from `origin` on. Outside it is 0."""
        wanted = iter((self._rows, self._columns))
        indices = [np.array([at]) if at is not None else next(wanted) for at in self.cut]
        if origin:
            indices = [
                (at - a + k // 2) // k for at, a, k in zip(indices, origin, steps, strict=True)
            ]
        for axis, at in enumerate(self.cut):
            if at is not None:
                plane = array.take(indices[axis][0], axis, mode="clip")
                array = plane * bool(0 <= indices[axis][0] < array.shape[axis])
        rows, columns = (indices[axis] for axis in self.axes)
        seen: Array = array.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        seen[(rows < 0) | (rows >= array.shape[0])] = 0
        seen[:, (columns < 0) | (columns >= array.shape[1])] = 0
        return seen

    def regions(self, superpixels: Array) -> tuple[Array, Borders]:
        """Sample superpixels and find their borders, once for all that is drawn from them."""
        known = next((known for known in self._regions if known[0] is superpixels), None)
        if known is None:
            seen = self.seen(superpixels)
            self._regions = [*self._regions[-1:], known := (superpixels, seen, borders_of(seen))]
        return known[1:]

    def fill(self, mask: Array, colour: ArrayLike, opacity: float) -> None:
        """Tint the pixels under a sampled mask on which nothing is drawn yet."""
        self._flat[mask.ravel() & (self._flat == 0)] = _packed(colour, opacity)

    def stroke(self, places: Array, colour: ArrayLike, opacity: ArrayLike, width: int = 1) -> None:
        """Draw at flat indices, with one RGB colour and opacity for all, or one for each."""
        packed, (height, across) = _packed(colour, opacity), self.pixels.shape[:2]
        self._flat[places] = packed
        if width > 1:
            rows, columns = np.divmod(places, across)
            for shift in set(range(1 - (width + 1) // 2, width // 2 + 1)) - {0}:
                self._flat[np.clip(rows + shift, 0, height - 1) * across + columns] = packed
                self._flat[rows * across + np.clip(columns + shift, 0, across - 1)] = packed

    def outline(self, borders: Borders) -> None:
        """Line the inside of each segment with the colour that its label has in the palette.

        Against the background it gets a dark rim, so that it shows on a picture of its colour.
        """
        inside = borders.labels > 0
        packed = _packed(PALETTE * 255, 1)[(borders.labels[inside] - 1) % len(PALETTE)]
        if borders.places.shape[1] < SPARSE * len(self._flat):
            inwards = 2 * borders.places - borders.places[::-1]
            self._flat[np.clip(inwards[inside], 0, len(self._flat) - 1)] = packed
        self._flat[borders.places[~inside]] = _packed(BLACK, 0.4)
        self._flat[borders.places[inside]] = packed

    def highlight(self, mask: Array, colour: ArrayLike, fill: float = 0.25) -> None:
        """Outline a sampled mask boldly, and tint it faintly."""
        borders = borders_of(mask)
        self.fill(mask, colour, fill)
        self.stroke(borders.places[borders.labels], colour, 1, 3)

    def mark(self, points: Array, colour: ArrayLike, width: int) -> None:
        """Draw over the whole of some of the image's pixels, given as (N, dimensions)."""
        for axis, at in enumerate(self.cut):
            points = points if at is None else points[points[:, axis] == at]
        if not len(points):
            return
        corner = points.min(axis=0)
        mask = np.zeros(points.max(axis=0) - corner + 1, bool)
        mask[*(points - corner).T] = True
        places = self._places(self._located(points).T)
        self.stroke(
            np.r_[places, np.flatnonzero(self.seen(mask, corner.tolist(), [1] * mask.ndim))],
            colour,
            1,
            width,
        )

    def join(self, points: Array, colour: ArrayLike, *, dots: bool = True) -> None:
        """Draw a line through some of the image's points, with a dot on each or on the first."""
        located = self._located(points)
        for start, stop in zip(located[:-1].tolist(), located[1:].tolist(), strict=True):
            self.stroke(self._places(line(*start, *stop)), colour, 1, 2)
        for point in located if dots else located[:1]:
            self.stroke(self._places(disk(tuple(point), 4.5)), colour, 1)

    def room(self, borders: Borders) -> float:
        """Return 1, or less where lines along all these borders would hide the image."""
        return min(1, CROWDED * len(self._flat) / max(borders.places.shape[1], 1))

    def in_place(self) -> tuple[Array, Array]:
        """Give a view of `pixels`, and `grid`, with all of the image's axes."""
        grid, spanned = np.eye(len(self.cut) + 1), [*self.axes, -1]
        grid[:-1, -1] = [at or 0 for at in self.cut]
        grid[np.ix_(spanned, spanned)] = self.grid
        others = [axis for axis, at in enumerate(self.cut) if at is not None]
        return np.expand_dims(self.pixels, tuple(others)), grid

    def over(self, picture: Array) -> Array:
        """Lay the drawing over an 8-bit RGB picture of its size."""
        opacity = self.pixels[..., 3:] / 255
        return np.asarray(picture + (self.pixels[..., :3] * 1.0 - picture) * opacity, np.uint8)

    def _located(self, points: Array) -> Array:
        return np.asarray(
            np.round((points[:, self.axes] - self.grid[:2, 2]) / self.grid.diagonal()[:2]), int
        )

    def _places(self, where: ArrayLike) -> Array:
        (rows, columns), (height, width) = np.asarray(where), self.pixels.shape[:2]
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return np.asarray(rows[inside] * width + columns[inside])


def borders_of(labels: Array) -> Borders:
    """Find where neighbouring pixels of a sampled label image differ."""
    flat, width = labels.ravel(), labels.shape[1]
    beside, below = (np.flatnonzero(flat[:-step] != flat[step:]) for step in (1, width))
    beside = beside[(beside + 1) % width > 0]
    places = np.array([np.r_[beside, below], np.r_[beside + 1, below + width]])
    return Borders(places, flat[places])


def draw_tree(drawing: Drawing, tree: Tree, heights: Array, shown: Collection[str]) -> None:
    """Draw the lines of a tree.

    Parameters
    ----------
    heights
        Each node's height in the dendrogram, from 0 to 1.
    shown
        Any of "superpixels", "tree" (nested borders, bolder where the merge across them is
        higher in the dendrogram) and "borders" (coloured by their probability).
    """
    borders = drawing.regions(tree.superpixels)[1]
    places, room = borders.places[0], drawing.room(borders)
    nodes = common_ancestors(tree.children, *borders.labels.astype(np.int64))
    drawn = ~tree.is_background[borders.labels].all(axis=0)
    if "superpixels" in shown:
        drawing.stroke(places[drawn], WHITE, 0.22 * room**2)
    if "tree" in shown:
        # An object has the sample's outline already, which a white one would hide.
        nested = ~tree.is_background[borders.labels].any(axis=0) if "sample" in shown else drawn
        heights = heights[nodes]
        widths = np.digitize(heights, LINE_HEIGHTS)
        if room == 1:  # A dark rim makes the bold lines show on a bright picture.
            drawing.stroke(places[nested & (widths > 1)], BLACK, 0.3, 4)
        for width in (1, 2, 3):
            now = nested & (widths == width)
            opacity = np.clip(0.1 + 1.5 * heights[now], 0, 0.95) * room
            drawing.stroke(places[now], WHITE, opacity, width if room == 1 else 1)
    if "borders" in shown:
        chances = 1 - tree.marginals[nodes]
        now = drawn & (chances > 0.02)
        drawing.stroke(places[now], heat(0.25 + 0.75 * chances[now]), 1, 3 if room == 1 else 1)


def draw_sample(drawing: Drawing, superpixels: Array, sample: Array) -> None:
    """Outline the segments of a sample that is given as a label for each superpixel."""
    borders = drawing.regions(superpixels)[1]
    labels = sample[borders.labels]
    apart = labels[0] != labels[1]
    drawing.outline(Borders(borders.places[:, apart], labels[:, apart]))


def draw_labels(drawing: Drawing, labels: Array, colours: Colours | None = None) -> None:
    """Outline segments in some colours, or else in those of their labels."""
    places, seen = borders_of(drawing.seen(labels))
    drawing.outline(Borders(places, seen if colours is None else colours.of(seen)))


def draw_trail(drawing: Drawing, points: Sequence[tuple[int, ...]], *, is_box: bool) -> None:
    """Draw the line of a gesture under way, or the box between its ends."""
    path = np.array(points)
    if is_box:
        ends, path = path[[0, -1]], path[[0, 0, -1, -1, 0]]
        path[[1, 3], drawing.axes[0]] = ends[::-1, drawing.axes[0]]
    drawing.join(path, LIT_COLOURS[0], dots=False)


def draw_focus(
    drawing: Drawing, tree: Tree, lit: Sequence[int], selected: int | None, fill: float
) -> None:
    """Highlight up to two nodes, and join the centres of the nodes from one to the root."""
    leaves = drawing.regions(tree.superpixels)[0]
    for node, colour in zip(lit, LIT_COLOURS, strict=False):
        drawing.highlight(leaves_under(tree.children, node)[leaves], colour, fill)
    if selected is not None:
        path = np.array(path_to_root(tree.parents, selected))
        if len(path) > PATH_NODES:
            path = path[np.unique(np.geomspace(1, len(path), PATH_NODES).round().astype(int)) - 1]
        drawing.join(overlays.node_centres(tree)[path], PATH_COLOUR)


def _packed(colour: ArrayLike, opacity: ArrayLike) -> Array:
    """Pack RGB from 0 to 255, and opacity from 0 to 1, into one integer a pixel."""
    rgb, alpha = np.asarray(colour), np.asarray(opacity) * 255
    rgba = np.empty((*np.broadcast_shapes(rgb.shape[:-1], alpha.shape), 4), np.uint8)
    rgba[..., :3], rgba[..., 3] = rgb, alpha
    return rgba.view(np.uint32)[..., 0]
