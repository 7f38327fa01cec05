"""Carrying superpixels from the working scale to a larger image, along that image's own edges."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array, compiled
from sst_napari.tree.regions import Regions, connected_pieces, paint

COLOUR_SPREAD = 30.0
"""The summed RGB difference at which a vote falls to 1/e."""


def upsample_labels(labels: Array, small: Array, picture: Array) -> Array:
    """Enlarge labels to the picture's size, each in one piece. A label may vanish.

    Near a border, a pixel goes to the label that the nearby working pixels of its own colour vote
    for (joint bilateral upsampling, Kopf et al., 2007).
    """
    mixed = ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3)
    likeness = np.exp(-np.arange(766) / COLOUR_SPREAD) + 0.01
    down, across = (_taps(picture.shape[axis], labels.shape[axis]) for axis in (0, 1))
    votes, large = np.zeros(labels.max() + 1), np.empty(picture.shape[:2], np.int32)
    _vote(labels, mixed, small, picture, likeness, down, across, votes, large)
    return absorb_strays(large)


def absorb_strays(labels: Array) -> Array:
    """Give every piece of a label but its largest to a neighbour."""
    pieces = Regions(connected_pieces(labels))
    owners = np.empty(pieces.count, np.int32)
    _find_owners(pieces.labels.ravel(), labels.ravel(), owners)
    by_size = np.argsort(pieces.areas, kind="stable")
    largest = np.zeros(owners.max() + 1, np.int64)
    largest[owners[by_size]] = by_size
    settled = largest[owners] == np.arange(pieces.count)
    by_length = pieces.edges[np.argsort(pieces.edge_lengths)]
    stray, host = np.stack([by_length, by_length[:, ::-1]], axis=1).reshape(-1, 2).T
    while not settled.all():
        ready = settled[host] & ~settled[stray]
        owners[stray[ready]] = owners[host[ready]]
        settled[stray[ready]] = True
    return paint(pieces.labels, owners)


@compiled
def _find_owners(pieces: Array, labels: Array, owners: Array) -> None:
    for pixel in range(len(pieces)):
        owners[pieces[pixel]] = labels[pixel]


def _taps(large: int, small: int) -> tuple[Array, Array, Array]:
    """Find, for each large pixel on an axis, the nearest small one, four around it, and weights."""
    places = (np.arange(large) + 0.5) * small / large - 0.5
    around = np.floor(places).astype(np.int64)[:, None] + np.arange(-1, 3)
    weights = np.exp(-((around - places[:, None]) ** 2) / 1.6)
    return (places + 0.5).astype(np.int64), np.clip(around, 0, small - 1), weights


@compiled
def _vote(
    labels: Array,
    mixed: Array,
    small: Array,
    picture: Array,
    likeness: Array,
    down: tuple[Array, Array, Array],
    across: tuple[Array, Array, Array],
    votes: Array,
    result: Array,
) -> None:
    nearest_row, rows, row_weights = down
    nearest_column, columns, column_weights = across
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            winner = labels[nearest_row[y], nearest_column[x]]
            if mixed[nearest_row[y], nearest_column[x]]:
                for i in range(4):
                    for j in range(4):
                        row, column = rows[y, i], columns[x, j]
                        gap = np.int64(0)
                        for c in range(3):
                            gap += abs(np.int64(picture[y, x, c]) - np.int64(small[row, column, c]))
                        label = labels[row, column]
                        votes[label] += row_weights[y, i] * column_weights[x, j] * likeness[gap]
                        if votes[label] > votes[winner]:
                            winner = label
                for i in range(4):
                    for j in range(4):
                        votes[labels[rows[y, i], columns[x, j]]] = 0
            result[y, x] = winner
