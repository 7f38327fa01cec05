"""Small pictures of samples, alone and beside ground truths."""

import numpy as np

from sst_napari.arrays import Array
from sst_napari.colouring import piece_colours
from sst_napari.metrics.segmentations import differences
from sst_napari.pictures import fitted, middle, resize_labels, resize_picture, tinted
from sst_napari.tree.tree import Tree
from sst_napari.workflow.findings import Match
from sst_napari.workflow.sampling import Sample

SMALL_FILL = 0.4
DIFFERENT = np.array([255, 40, 40], np.uint8)


def sample_picture(sample: Sample, picture: Array, side: int) -> Array:
    """Draw a sample over its image, small."""
    pieces = resize_labels(middle(sample.pieces), shape := fitted(sample.pieces.shape[-2:], side))
    return tinted(resize_picture(picture, shape), sample.colours[pieces], SMALL_FILL)


def match_picture(tree: Tree, match: Match, picture: Array, side: int) -> Array:
    """Draw a ground truth, its matched sample in like colours, and their differences, in a row."""
    shape = fitted(tree.superpixels.shape[-2:], side)
    picture, truth = resize_picture(picture, shape), resize_labels(middle(match.truth), shape)
    leaves = resize_labels(middle(tree.superpixels), shape)
    marked = np.where(differences(match.leaves[leaves], truth)[..., None], DIFFERENT, picture // 2)
    sides = (
        match.truth_colours.shown(truth),
        piece_colours(tree, tree.regions, match.leaves)[leaves],
    )
    return np.concatenate([*(tinted(picture, side, SMALL_FILL) for side in sides), marked], axis=1)
