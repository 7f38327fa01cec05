"""Colours for segments: none is a neighbour's, and a region keeps its own between segmentations.

A colour is a number from 1 into `pictures.PALETTE`, and 0 is the background. What is only shown
is renumbered, so that a view which goes round the palette by label gives each segment its colour.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sst_napari.arrays import Array, compiled
from sst_napari.numbering import common_runs, renumber
from sst_napari.pictures import DISTINCT, PALETTE, narrowed
from sst_napari.tree.regions import Regions, unique_pairs
from sst_napari.tree.tree import Tree

LEVELS = (None, 0.75, 0.95, 1.0)
"""The cuts of a tree that lend their colours: its best segmentation, and finer ones."""
LENDERS = 4
"""Of several segmentations, so many lend their colours to the later ones."""


class Colours(NamedTuple):
    """The colour of each of some labels, which are distinct, positive and ascending."""

    labels: Array
    colours: Array

    def of(self, labels: Array) -> Array:
        """Look up labels' colours. One that is not listed has the colour that its number gives."""
        colours = np.where(labels > 0, (labels - 1) % DISTINCT + 1, 0).astype(np.uint8)
        if len(self.labels):
            places = np.minimum(np.searchsorted(self.labels, labels), len(self.labels) - 1)
            colours = np.where(self.labels[places] == labels, self.colours[places], colours)
        return colours

    def shown(self, labels: Array) -> Array:
        """Renumber labels, so that going round the palette gives each its colour."""
        starts, lengths = common_runs(labels)
        values, ranks = renumber(labels.ravel()[starts])
        colours = self.of(values)
        order = np.argsort(colours, kind="stable")
        laps = np.argsort(order) - colours[order].searchsorted(colours)
        numbers = np.where(colours > 0, colours + laps * len(PALETTE), 0).astype(np.int32)
        return narrowed(numbers)[ranks].repeat(lengths).reshape(labels.shape)


class Wishes(NamedTuple):
    """Colours that labels would like. The stronger wish is granted first."""

    labels: Array
    colours: Array
    strengths: Array


NO_COLOURS = Colours(np.empty(0, np.int64), np.empty(0, np.uint8))


def choose_colours(labels: Array, contacts: Array, wishes: Sequence[Wishes] = ()) -> Colours:
    """Colour segments so that no two in contact are alike.

    Each gets its strongest wish that no neighbour has taken, or else the first free colour from
    the one that its number gives.

    Parameters
    ----------
    labels : array of int
        The segments, in any order and with repeats. Those below 1 get no colour.
    contacts : (N, 2) array of int
        The pairs of them that touch.
    wishes : sequence of Wishes, optional
    """
    contacts = contacts[(contacts.min(axis=1) > 0) & (contacts[:, 0] != contacts[:, 1])]
    none = Wishes(*NO_COLOURS, np.empty(0))
    wishers, wished, strengths = map(np.concatenate, zip(none, *wishes, strict=True))
    values, ranks = renumber(np.concatenate([contacts.T.ravel(), wishers, labels[labels > 0]]))
    ends, wishers = ranks[: contacts.size], ranks[contacts.size :][: len(wishers)]
    starts = np.r_[0, np.bincount(ends, minlength=len(values)).cumsum()]
    neighbours = np.roll(ends, len(contacts))[np.argsort(ends)]
    order, colours = np.argsort(-strengths, kind="stable"), np.zeros(len(values), np.uint8)
    _grant(starts, neighbours, wishers[order], wished[order], colours)
    _fill_in(starts, neighbours, NO_COLOURS.of(values), np.full(len(PALETTE) + 1, -1), colours)
    return Colours(values, colours)


def wishes_from(labels: Array, areas: Array, lenders: Array, colours: Array) -> Wishes:
    """Let each segment of another segmentation offer its colour to the one that it overlaps most.

    All four arrays have an element for each of some pieces of the image: its label, its area, and
    its label and colour in the other segmentation.
    """
    (values, own), (_, theirs) = renumber(labels), renumber(lenders)
    shared = np.flatnonzero((labels > 0) & (lenders > 0))
    keys = theirs[shared].astype(np.int64) * len(values) + own[shared]
    _, first, pairs = np.unique(keys, return_index=True, return_inverse=True)
    overlaps, pieces = np.bincount(pairs, areas[shared]), shared[first]
    order = np.argsort(-overlaps, kind="stable")
    best = order[np.unique(theirs[pieces[order]], return_index=True)[1]]
    overlaps, pieces = overlaps[best], pieces[best]
    sizes = sum(np.bincount(side, areas)[side[pieces]] for side in (own, theirs))
    return Wishes(labels[pieces], colours[pieces], overlaps**2 / (sizes - overlaps))


def contacts_of(labels: Array) -> Array:
    """List, as (N, 2), the pairs of positive labels whose pixels share a side."""
    flat, found, step = labels.ravel(), [np.empty((0, 2), labels.dtype)], 1
    for length in labels.shape[::-1]:
        before = np.flatnonzero(flat[:-step] != flat[step:])
        before = before[(flat[before] > 0) & (flat[before + step] > 0)]
        before = before[before // step % length < length - 1]
        found.append(np.c_[flat[before], flat[before + step]])
        step *= length
    return distinct_contacts(np.concatenate(found))


def distinct_contacts(contacts: Array) -> Array:
    """Drop the repeats from pairs of labels."""
    values, ranks = renumber(contacts)
    one, other = ranks.T.astype(np.int64)
    return np.asarray(values[unique_pairs(one, other, max(len(values), 1))[0]])


def colours_alike(segmentations: Sequence[Array]) -> list[Colours]:
    """Colour some segmentations of one image, each as nearly like the first few as it can be."""
    found: list[Colours] = []
    for labels in segmentations:
        wishes = []
        for other, colours in zip(segmentations[:LENDERS], found, strict=False):
            starts, lengths = common_runs(labels, other)
            own, theirs = labels.ravel()[starts], other.ravel()[starts]
            wishes.append(wishes_from(own, lengths, theirs, colours.of(theirs)))
        found.append(choose_colours(NO_COLOURS.labels, contacts_of(labels), wishes))
    return found


def coloured_alike(segmentations: Sequence[Array]) -> list[Array]:
    """Renumber some segmentations of one image to be shown; see `colours_alike`."""
    colours = colours_alike(segmentations)
    return [own.shown(labels) for own, labels in zip(colours, segmentations, strict=True)]


def colours_like_tree(tree: Tree, labels: Array) -> Colours:
    """Colour any segmentation of a tree's image as the tree's own regions are coloured."""
    wishes = _wishes_on(tree, labels.ravel()[tree.regions.inner_pixels], _lenders_of(tree))
    return choose_colours(NO_COLOURS.labels, contacts_of(labels), wishes)


def piece_colours(tree: Tree, pieces: Regions, labels: Array) -> Array:
    """Do as `colours_like_tree` for a label on each of some pieces, and renumber those."""
    leaves = labels[pieces.labels.ravel()[tree.regions.inner_pixels]]
    wishes = _wishes_on(tree, leaves, _lenders_of(tree))
    return choose_colours(labels, labels[pieces.edges], wishes).shown(labels)


_LENDERS: WeakKeyDictionary[Regions, list[tuple[Array, Array]]] = WeakKeyDictionary()


def _lenders_of(tree: Tree) -> list[tuple[Array, Array]]:
    """Give each leaf's label and colour in some cuts, which no later bias or swap changes."""
    if (lenders := _LENDERS.get(tree.regions)) is None:
        lenders, unbiased = [], tree.with_bias(0)
        for level in LEVELS:
            labels = unbiased.stable_labels(unbiased.cut_nodes(level))
            wishes = _wishes_on(tree, labels, lenders[-1:])
            colours = choose_colours(labels, labels[tree.regions.edges], wishes)
            lenders.append((labels, colours.of(labels)))
        _LENDERS[tree.regions] = lenders
    return lenders


def _wishes_on(tree: Tree, leaves: Array, lenders: list[tuple[Array, Array]]) -> list[Wishes]:
    return [wishes_from(leaves, tree.regions.areas, *lender) for lender in lenders]


@compiled
def _grant(starts: Array, neighbours: Array, wishers: Array, wished: Array, colours: Array) -> None:
    for wish in range(len(wishers)):
        segment = wishers[wish]
        if colours[segment] == 0:
            colours[segment] = wished[wish]
            for place in range(starts[segment], starts[segment + 1]):
                if colours[neighbours[place]] == wished[wish]:
                    colours[segment] = 0
                    break


@compiled
def _fill_in(starts: Array, neighbours: Array, first: Array, taken: Array, colours: Array) -> None:
    for segment in range(len(colours)):
        if colours[segment] == 0:
            for place in range(starts[segment], starts[segment + 1]):
                taken[colours[neighbours[place]]] = segment
            for step in range(len(taken) - 1):
                colour = (first[segment] - 1 + step) % DISTINCT + 1 if step < DISTINCT else step + 1
                colours[segment] = colour
                if taken[colour] != segment:
                    break
