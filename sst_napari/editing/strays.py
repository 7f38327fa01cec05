"""Stray fragments: the specks and crumbs that brushes and gestures leave behind."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.editing.patch import Point

SPECK = 4
"""A piece of at most this many pixels is a stray."""
CRUMB, CRUMB_SHARE = 50, 0.02
"""So is one of at most this many that is a smaller share than this of its segment."""


def find_strays(labels: Array) -> list[Point]:
    """Find a pixel of each stray fragment. Pixels that touch at a corner are one piece."""
    pieces, strays, firsts = _strays(labels)
    return [tuple(map(int, np.unravel_index(at, pieces.shape))) for at in firsts[strays]]


def absorb_strays(labels: Array) -> None:
    """Give each stray fragment the label that most of its neighbours have."""
    pieces, strays, _ = _strays(labels)
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        if strays[number]:
            window = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in box)
            mask = pieces[window] == number
            around = labels[window][ndimage.binary_dilation(mask) & ~strays[pieces[window]]]
            if around.size:
                values, counts = np.unique(around, return_counts=True)
                labels[window][mask] = values[counts.argmax()]


def _strays(labels: Array) -> tuple[Array, Array, Array]:
    """Label the pieces from 1, tell whether each is a stray, and find a flat index in each."""
    from skimage.measure import label

    pieces = label(labels, background=-1)
    areas = np.bincount(pieces.ravel())
    firsts = np.zeros(len(areas), np.int64)
    starts = np.flatnonzero(np.diff(pieces.ravel(), prepend=0))
    firsts[pieces.ravel()[starts]] = starts
    own = labels.ravel()[firsts]
    segments = np.unique(own, return_inverse=True)[1]
    shares = areas / np.bincount(segments, areas)[segments]
    strays = (areas <= SPECK) | ((areas <= CRUMB) & (shares < CRUMB_SHARE) & (own > 0))
    return pieces, strays & (areas > 0) & (areas < CRUMB_SHARE * labels.size), firsts
