"""Local edits to a segmentation, each from one or two points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from psygnal import Signal
from scipy import ndimage
from skimage.draw import line_nd

from sst_napari.arrays import Array, compiled
from sst_napari.editing.boxing import object_in_box
from sst_napari.editing.candidates import Reading
from sst_napari.editing.carrying import carry_between
from sst_napari.editing.contrast import with_channels
from sst_napari.editing.cutting import cut_along
from sst_napari.editing.doubt import Doubt, most_doubtful
from sst_napari.editing.history import History
from sst_napari.editing.likeness import Likeness
from sst_napari.editing.memory import Memory
from sst_napari.editing.objects import missed_objects
from sst_napari.editing.patch import Patch, Piece, Point
from sst_napari.editing.ranker import shipped_weights
from sst_napari.editing.runs import NEW
from sst_napari.editing.strays import absorb_strays, find_strays
from sst_napari.editing.ties import Aim, Ties
from sst_napari.editing.tracing import trace_between
from sst_napari.errors import InputError
from sst_napari.numbering import whole_numbers
from sst_napari.tree.regions import connected_pieces
from sst_napari.tree.structure import common_ancestors, leaves_under, subtree_sums
from sst_napari.tree.tree import Tree

Position = Sequence[float] | Array
MIN_FINER_SHARE = 0.03


@dataclass(frozen=True)
class Proposal:
    """A gesture that is not yet applied."""

    pieces: list[Piece]
    """From the smallest to the largest."""
    best: int
    label: int | None
    """The label that the piece would take, or None for a new one."""
    anchor: Point | None = None


class Editor:
    """Mends a segmentation with gestures of one or two points, which the tree turns into pieces.

    A point is (row, column) or, in a volume, (plane, row, column). A gesture changes only the
    segments under its points, and returns whether anything changed. `labels` may also be painted
    on directly; `commit` then makes that a step of the same history.

    Parameters
    ----------
    tree : Tree
        It supplies the pieces that a gesture can take.
    labels : array of int, shaped like `tree.superpixels`, optional
        What to start from, with 0 for background; by default `tree.segmentation()`. It is copied.
    image : array, shaped like `tree.superpixels` with or without a last axis of channels, optional
        The pixels, which `trace` follows, and by which `add` finds what the model did not see.

    Attributes
    ----------
    labels : array of int
        The current segmentation, which is always changed in place.
    gestures : int
        How many gestures changed the labels.
    strokes : int
        How many times paint was committed.
    changed : psygnal.Signal
        Emitted after every change, undo and redo.

    Raises
    ------
    InputError
        If the labels do not fit the tree or, from a gesture, if a point is off the image.

    Examples
    --------
    >>> editor = Editor(Tree([[0, 1, 2]], [[0, 1], [2, 3]], [0.9, 0.2]))
    >>> editor.merge((0, 0), (0, 2))
    True
    >>> editor.labels
    array([[1, 1, 1]], dtype=int32)
    """

    changed = Signal()

    def __init__(
        self, tree: Tree, labels: ArrayLike | None = None, image: ArrayLike | None = None
    ) -> None:
        start = tree.segmentation() if labels is None else whole_numbers(labels, "labels")
        if start.min() < 0 or start.max() >= 2**62:
            raise InputError("Labels must be 0 or more, and below 2**62; renumber them.")
        self.labels: Array = np.array(
            start, np.int32 if start.max() < 2**30 else np.int64, order="C"
        )
        self.history = History(self.labels)
        self.gestures = self.strokes = 0
        self._highest = int(start.max())
        self._memory = Memory(self.history)
        self._strokes: list[Array] = []
        self.use_tree(tree)
        self.image = None if image is None else with_channels(np.asarray(image), start.shape)

    def use_tree(self, tree: Tree) -> None:
        """Take pieces from another tree of the same image. Labels and history stay."""
        if tree.superpixels.shape != self.labels.shape:
            raise InputError(
                f"The labels have shape {self.labels.shape} and the tree's image "
                f"{tree.superpixels.shape}; make them the same."
            )
        self.tree = tree
        vars(self).pop("_likeness", None)
        self._seen: set[int] = set()

    @cached_property
    def _likeness(self) -> Likeness:
        return Likeness(self.tree)

    def merge(self, a: Position, b: Position) -> bool:
        """Join the whole segment at `b` to the one at `a`."""
        anchor, point = self._pixel(a), self._pixel(b)
        return self._relabel(int(self.labels[point]), int(self.labels[anchor]), anchor, point)

    def move(self, a: Position, b: Position) -> bool:
        """Move the likeliest piece at `b` from its segment to the one at `a`."""
        return self.apply(self.propose_move(a, b))

    def split(self, a: Position, b: Position) -> bool:
        """Make a new segment of the likeliest piece that holds `b` and not `a`."""
        return self.apply(self.propose_split(a, b))

    def add(self, point: Position) -> bool:
        """Make a segment of the object at a point of the background."""
        return self.apply(self.propose_add(point))

    def remove(self, point: Position) -> bool:
        """Send the object at a point to the background. Other objects with its label stay."""
        pixel = self._pixel(point)
        self.commit()
        patch = Patch(self.tree, self.labels, pixel)
        window = self.labels[patch.window]
        pieces = connected_pieces(window == patch.source)
        here = tuple(at - part.start for at, part in zip(pixel, patch.window, strict=True))
        window[pieces == pieces[here]] = 0
        return self._record(patch.window[0])

    def propose_move(self, a: Position, b: Position) -> Proposal | None:
        """List the pieces that `move` could take; None if both points are in one segment."""
        anchor, point = self._pixel(a), self._pixel(b)
        if self.labels[anchor] == self.labels[point]:
            return None
        return self._propose(point, anchor, int(self.labels[anchor]))

    def propose_split(self, a: Position, b: Position) -> Proposal | None:
        """List the pieces that `split` could take; None if both points are one pixel."""
        anchor, point = self._pixel(a), self._pixel(b)
        return None if anchor == point else self._propose(point, anchor, None)

    def propose_add(self, point: Position) -> Proposal | None:
        """List the pieces that `add` could take; None if the point is not background."""
        pixel = self._pixel(point)
        if self.labels[pixel]:
            return None
        if not self.tree.evidence.object_area:
            return self._propose(pixel, None, None)
        return Proposal(
            *missed_objects(self.tree, self.labels, self._likeness, self.image, pixel), None
        )

    def _propose(self, point: Point, anchor: Point | None, label: int | None) -> Proposal:
        return Proposal(*self._read(point, Aim(anchor, label)).pieces(), label, anchor)

    def _read(self, point: Point, aim: Aim) -> Reading:
        patch = Patch(self.tree, self.labels, point, aim.anchor)
        return Reading(Ties(patch, self._likeness, aim), self._memory, shipped_weights())

    def apply(self, proposal: Proposal | None, choice: int | None = None) -> bool:
        """Apply a proposal's best piece, or another by its index."""
        if proposal is None:
            return False
        self.commit()
        piece = proposal.pieces[proposal.best if choice is None else choice]
        piece.assign(self.labels, self.new_label() if proposal.label is None else proposal.label)
        return self._record(piece.patch.window[0], proposal.anchor, piece.patch.point)

    def revise(self, proposal: Proposal, choice: int) -> None:
        """Put another of its pieces in place of the proposal that was applied last."""
        self.history.undo()
        self.gestures -= 1
        self.apply(proposal, choice)

    def finer(self, point: Position) -> bool:
        """Part a segment at the highest node of the tree that divides it."""
        self.commit()
        tree, patch = self.tree, Patch(self.tree, self.labels, self._pixel(point))
        inside = np.bincount(patch.leaves[patch.labels == patch.source], minlength=tree.leaf_count)
        sides = subtree_sums(tree.children, inside)[tree.children]
        smaller = sides.min(axis=1)
        if not smaller.any():
            return False
        row = np.flatnonzero(smaller >= min(MIN_FINER_SHARE * inside.sum(), smaller.max()))[-1]
        leaving = leaves_under(tree.children, tree.children[row, sides[row].argmin()])
        window = self.labels[patch.window]
        window[(window == patch.source) & leaving[tree.superpixels[patch.window]]] = (
            self.new_label()
        )
        return self._record(patch.window[0])

    def coarser(self, point: Position) -> bool:
        """Join a segment with the neighbour that the tree is readiest to merge it with."""
        patch = Patch(self.tree, self.labels, self._pixel(point))
        labels, leaves = (
            grid.ravel()[np.array(patch.cells.cracks)] for grid in (patch.labels, patch.leaves)
        )
        rim = (labels[0] == patch.source) != (labels[1] == patch.source)
        if not rim.any():
            return False
        nodes = common_ancestors(self.tree.children, *leaves[:, rim].astype(np.int64, order="C"))
        neighbours, rows = np.unique(labels[:, rim].sum(axis=0) - patch.source, return_inverse=True)
        # Among nodes that are equally unlikely, the lower one merges first.
        readiness = self._likeness.tree.marginals[nodes] - 1e-6 * nodes / len(self.tree.areas)
        best = np.argmax(np.bincount(rows, readiness) / np.bincount(rows))
        return self._relabel(int(neighbours[best]), patch.source)

    def sweep(self, path: Sequence[Position]) -> bool:
        """Join every segment that a path crosses to the first. The background stays."""
        crossed = self.labels[tuple(self._along(path).T)]
        crossed = crossed[crossed > 0]
        self.commit()
        for label in np.unique(crossed):
            _replace(self.labels, int(label), int(crossed[0]))
        return self._record()

    def cut(self, path: Sequence[Position]) -> bool:
        """Part the segment that most of a line lies on, along the nearest border.

        A line that stops short runs on straight. In a volume, draw it in one plane: the cut goes
        through the whole object.
        """
        line = self._along(path)
        self.commit()
        cut_along(self.tree, self.labels, line, self.new_label())
        return self._record()

    def box(self, a: Position, b: Position) -> bool:
        """Make one new segment of the object that fills the box with these opposite corners."""
        corners = np.array([self._pixel(a), self._pixel(b)])
        self.commit()
        if found := object_in_box(self.tree, self._likeness, self.image, corners):
            self.labels[found[0]][found[1]] = self.new_label()
        return self._record()

    def trace(self, a: Position, b: Position) -> bool:
        """Label the thin structure, such as a vessel, that runs between two points on it.

        It joins a segment that covers either end, unless that is its surroundings too.
        """
        ends = self._pixel(a), self._pixel(b)
        if self.image is None:
            raise InputError("Tracing follows the pixels; give the editor its image.")
        self.commit()
        window, mask = trace_between(self.image, ends, self.tree.regions.scale)
        around = self.labels[window][ndimage.binary_dilation(mask, iterations=4) & ~mask]
        joined = [int(self.labels[end]) for end in ends]
        own = [label for label in joined if label and 2 * np.sum(around == label) < around.size]
        self.labels[window][mask] = own[0] if own else self.new_label()
        return self._record(window[0])

    def carry(self) -> bool:
        """In a volume, carry what was painted on the last object through the planes between."""
        self.commit()
        strokes = self.history.in_force((runs, runs) for runs in self._strokes)
        carry_between(self.history, strokes, self.tree.regions.scale)
        return self._record()

    def strays(self) -> list[Point]:
        """Find a pixel of each stray fragment: a speck, or a crumb apart from its segment."""
        return find_strays(self.labels)

    def tidy(self) -> bool:
        """Give each stray fragment to what surrounds it."""
        self.commit()
        absorb_strays(self.labels)
        return self._record()

    def next_doubt(self) -> Doubt | None:
        """Find the most doubtful border that has not yet been returned."""
        doubt = most_doubtful(self.tree, self.labels, self._seen)
        if doubt is not None:
            self._seen.add(doubt.node)
        return doubt

    def new_label(self) -> int:
        """Return a label that no segment has had."""
        return self._highest + 1

    def commit(self) -> bool:
        """Make whatever was painted on `labels` one step of the history."""
        if (runs := self.history.commit()) is not None:
            self.strokes += 1
            self._strokes.append(runs)
        return self._announce(runs)

    def replace(self, labels: Array) -> bool:
        """Take other labels whole, ids and all, as one step."""
        if labels.min() < 0 or labels.max() >= np.iinfo(self.labels.dtype).max // 2:
            raise InputError("These labels are negative, or too large to edit here; renumber them.")
        self.commit()
        self.labels[:] = labels
        return self._announce(self.history.commit())

    def undo(self) -> bool:
        """Take back the last step, be it a gesture or paint."""
        self.commit()
        return self._announce(self.history.undo())

    def redo(self) -> bool:
        """Apply the step that was undone last."""
        self.commit()
        return self._announce(self.history.redo())

    def _relabel(self, old: int, new: int, *points: Point) -> bool:
        self.commit()
        _replace(self.labels, old, new)
        return self._record(slice(None), *points)

    def _record(self, rows: slice = slice(None), *points: Point | None) -> bool:
        if (runs := self.history.commit(rows)) is not None:
            self.gestures += 1
            self._memory.pin(*points)
        return self._announce(runs)

    def _announce(self, runs: Array | None) -> bool:
        if runs is not None:
            self._highest = max(self._highest, int(runs[:, NEW].max()))
            self.changed.emit()
        return runs is not None

    def _pixel(self, position: Position) -> Point:
        place = np.round(np.asarray(position, float))
        shape = self.labels.shape
        if place.shape != (len(shape),) or not np.all((place >= 0) & (place < shape)):
            kind = "(row, column)" if len(shape) == 2 else "(plane, row, column)"
            raise InputError(f"{position} is not a {kind} in an image of {shape}.")
        return tuple(place.astype(int).tolist())

    def _along(self, path: Sequence[Position]) -> Array:
        """Every pixel on a path of straight lines."""
        corners = [self._pixel(position) for position in path]
        if not corners:
            raise InputError("The path is empty; pass at least one point.")
        lines = pairwise([corners[0], *corners])
        return np.hstack([line_nd(*ends, endpoint=True) for ends in lines]).T


@compiled
def _replace(labels: Array, old: int, new: int) -> None:
    flat = labels.ravel()
    for index in range(len(flat)):
        flat[index] = new if flat[index] == old else flat[index]
