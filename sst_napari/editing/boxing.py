"""Finding the object that fills a box."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.editing.contrast import contrast, piece_at
from sst_napari.editing.likeness import Likeness
from sst_napari.editing.objects import SEEN_BORDER
from sst_napari.editing.patch import boundary_on, distances
from sst_napari.tree.regions import Regions
from sst_napari.tree.structure import leaves_under, subtree_sums
from sst_napari.tree.tree import Tree

INSIDE_SHARE, GOOD_FIT = 0.8, 0.5
RIM, PULL = 0.88, 0.8
"""Where a border is expected, as a share of the box's ellipse, and how firmly."""


def object_in_box(
    tree: Tree, likeness: Likeness, image: Array | None, corners: Array
) -> tuple[tuple[slice, ...], Array] | None:
    """Find the object that fills a box. Returns a window of the image, and its mask there.

    In a volume the box lies in one plane, and the object is taken in all of them.
    """
    low, high = corners.min(axis=0), corners.max(axis=0) + 1
    spanned = np.flatnonzero(high - low > 1)
    if len(spanned) < 2:
        return None
    pad = (high - low) // 8 + 1
    box, section, window = (
        [slice(*span) for span in zip(low.tolist(), high.tolist(), strict=True)] for _ in range(3)
    )
    for axis in range(len(low)):
        section[axis] = slice(None) if axis in spanned else box[axis]
        around = slice(max(low[axis] - pad[axis], 0), high[axis] + pad[axis])
        window[axis] = around if axis in spanned else slice(None)
    total, within = (
        np.bincount(tree.superpixels[tuple(part)].ravel(), minlength=tree.leaf_count)
        for part in (section, box)
    )
    inside = (within > 0) & (within >= INSIDE_SHARE * total)
    if not tree.is_background[: tree.leaf_count][inside].all():
        inside &= ~tree.is_background[: tree.leaf_count]
    extents = _extents(tree.superpixels[tuple(box)], tree.leaf_count)
    best, best_score = None, GOOD_FIT
    for leaves, doubt in _sets_inside(tree, likeness, inside, total > 0):
        own = extents[leaves & inside]
        fit = np.prod(
            (own[:, len(low) :].max(axis=0) - own[:, : len(low)].min(axis=0)) / (high - low)
        )
        if fit - 0.3 * doubt > best_score:
            best, best_score = leaves, fit - 0.3 * doubt
    if best is not None:
        return tuple(window), best[tree.superpixels[tuple(window)]]
    return tuple(box), _unseen_object(tree, image, tuple(box))


def _extents(leaves: Array, count: int) -> Array:
    boxes = Regions(leaves).boxes
    return np.pad(boxes, ((0, count - len(boxes)), (0, 0)))


def _sets_inside(
    tree: Tree, likeness: Likeness, inside: Array, seen: Array
) -> list[tuple[Array, float]]:
    """List sets of a box's superpixels, each with its chance of belonging with those outside."""
    marginals, outside = likeness.tree.marginals, seen & ~inside
    # Climbing from a superpixel, the first node that reaches outside gives that chance.
    tops: dict[int, float] = {}
    reaches = subtree_sums(tree.children, outside.astype(float)) > 0
    for leaf in np.flatnonzero(inside):
        node = int(leaf)
        while (parent := tree.parents[node]) >= 0 and not reaches[parent]:
            node = int(parent)
        tops[node] = float(marginals[parent]) if parent >= 0 else 0.0
    ranked = sorted(tops, key=lambda node: -tree.areas[node])[:24]
    parts = {node: leaves_under(tree.children, node) for node in ranked}
    sets = [(parts[node], tops[node]) for node in ranked]
    ranked.sort(key=lambda node: tops[node])
    if ranked and not tree.evidence.object_area:  # In a scene an object may be several subtrees.
        unions = np.logical_or.accumulate([parts[node] for node in ranked])
        sets += [(union, tops[node]) for union, node in zip(unions, ranked, strict=True)]
    return sets


def _unseen_object(tree: Tree, image: Array | None, box: tuple[slice, ...]) -> Array:
    """Take the box's `_ellipse` or, where the model sees no border, what stands out in it."""
    shape = tree.superpixels[box].shape
    middle = tuple(length // 2 for length in shape)
    away = distances(shape, middle, 2 / np.array(shape))
    boundary = boundary_on(tree, box)
    if image is not None and boundary.max() < SEEN_BORDER:
        strength = contrast(image[box], [middle], max(shape), tree.regions.scale)
        rim, core = np.median(strength[away > 1]) if away.max() > 1 else 0, strength[middle]
        found = ndimage.binary_fill_holes(piece_at(strength > (rim + core) / 2, middle).squeeze())
        if 0.2 < found.mean() < 0.9:
            return np.asarray(found.reshape(shape))
    return _ellipse(boundary.squeeze(), away.squeeze()).reshape(shape)


def _ellipse(boundary: Array, away: Array) -> Array:
    """Bend the ellipse in a box to the borders near it. `away` is 1 on the ellipse."""
    from skimage.segmentation import watershed

    markers = np.pad(np.select([away < 0.3, away > 1.3], [2, 1]), 1, constant_values=1)
    heights = np.pad(boundary - PULL * np.abs(away - RIM), 1, mode="minimum")
    return np.asarray(watershed(heights, markers)[1:-1, 1:-1] == 2)
