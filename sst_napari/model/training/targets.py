"""What the decoder is trained to predict."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.tree.regions import connected_pieces


def decoder_targets(truths: Array, objects: bool) -> Array:
    """Stack the annotators' mean boundary, background and depth, and a mask, as 0 to 255.

    The mask is 0 where nobody labelled the pixel. Scenes have neither background nor depth.
    """
    borders = np.zeros(truths.shape, bool)
    known = truths >= 0
    for before, after in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[..., :-1], np.s_[..., 1:])):
        crack = (truths[before] != truths[after]) & known[before] & known[after]
        borders[before] |= crack
        borders[after] |= crack
    seen = known.sum(axis=0)
    sums = np.zeros((*seen.shape, 4))
    sums[..., 0], sums[..., 3] = borders.sum(axis=0), seen
    if objects:
        sums[..., 1] = (truths == 0).sum(axis=0)
        sums[..., 2] = sum(_depth(*pair) for pair in zip(truths, borders, strict=True))
    return np.asarray(np.round(255 * sums / np.maximum(seen, 1)[..., None]), np.uint8)


def _depth(truth: Array, borders: Array) -> Array:
    """Measure the distance to an object's rim, as a share of its greatest."""
    distance = ndimage.distance_transform_edt((truth > 0) & ~borders)
    pieces = connected_pieces(truth)
    deepest = np.ones(pieces.max() + 1)
    np.maximum.at(deepest, pieces.ravel(), distance.ravel())
    depth: Array = distance / deepest[pieces]
    return depth
