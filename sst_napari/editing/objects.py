"""Finding one object from a click on the background, or from a box round it."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.editing.contrast import contrast
from sst_napari.editing.likeness import Likeness
from sst_napari.editing.patch import Patch, Piece, Point, distances
from sst_napari.editing.ties import Aim, Ties
from sst_napari.tree.regions import Regions
from sst_napari.tree.structure import leaves_under, subtree_sums
from sst_napari.tree.tree import Tree

SEEN_BORDER = 0.2
"""The mean of the boundary map round an object that the model has seen."""
PLAIN_BACKGROUND = 0.8
"""Above this mean chance of background, a piece is a gap between objects, whatever its border."""
CONTRAST_LEVELS = (0.8, 0.65, 0.5, 0.35)
RADII = (0.25, 0.5, 0.75, 1.0)
"""Of the discs that are offered where nothing stands out, as shares of an object's radius."""
INSIDE_SHARE, GOOD_FIT = 0.8, 0.5


def objectness(piece: Piece) -> float:
    """Score a piece: high for a compact one of an object's size that has a border all round."""
    patch, length, strength = piece.patch, *_rim(piece)
    size = np.log(piece.area / (patch.tree.evidence.object_area or 1))
    side = (piece.cells @ patch.cells.areas) ** (1 - 1 / len(patch.point))
    return float(np.log(strength + 0.01) - size**2 / 2 - np.log(length / side))


def _rim(piece: Piece) -> tuple[float, float]:
    """Measure the length of a piece's border, and the boundary map's mean along it."""
    cells = piece.patch.cells
    rim = piece.cells[cells.edges[:, 0]] != piece.cells[cells.edges[:, 1]]
    length = rim @ cells.edge_lengths + 1
    return length, rim @ cells.edge_sums(piece.patch.boundary) / length


def _is_seen(piece: Piece) -> bool:
    """Tell whether the model sees a border round a piece, and more than background inside."""
    patch, chances = piece.patch, piece.patch.tree.evidence.background
    areas = piece.cells * patch.cells.areas
    background = 0 if chances is None else np.average(chances[patch.cell_leaves], weights=areas)
    return bool(_rim(piece)[1] >= SEEN_BORDER and background < PLAIN_BACKGROUND)


def missed_objects(
    tree: Tree, labels: Array, likeness: Likeness, image: Array | None, point: Point
) -> tuple[list[Piece], int]:
    """List the objects that a click on a field's background could mean, and the likeliest.

    If the model sees no object at the point, they are the pixels that stand out with it.
    """
    patch = Patch(tree, labels, point)
    masks = np.unique(np.vstack(Ties(patch, likeness, Aim()).families), axis=0)
    pieces = sorted((Piece(patch, mask) for mask in masks), key=lambda piece: piece.area)
    best = int(np.argmax([objectness(piece) for piece in pieces]))
    if _is_seen(pieces[best]):
        return pieces, best

    patch = Patch(tree, labels, point)
    here, spacing = patch.place(point), tree.regions.scale * patch.steps
    width = (tree.evidence.object_area or 1) ** (1 / labels.ndim)
    away, free = distances(patch.labels.shape, here, spacing), patch.labels == 0
    outlines: list[Array] = []
    if image is not None:
        strength = contrast(image[patch.grid], [here], width / spacing.min(), spacing)
        outlines = [_piece_at(free & (strength > level), here) for level in CONTRAST_LEVELS]
        outlines = [outline for outline in outlines if away[outline].max() < 1.5 * width]
    best = min(2, len(outlines) - 1)
    if best < 1:
        outlines, best = [_piece_at(free & (away <= r * width / 2), here) for r in RADII], 1
    patch.zones = np.sum(outlines, axis=0)
    return [Piece(patch, patch.per_cell(outline)) for outline in outlines], best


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
    return tuple(box), _standing_out(tree, image, tuple(box))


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


def _standing_out(tree: Tree, image: Array | None, box: tuple[slice, ...]) -> Array:
    """Find what stands out in the middle of a box, or else the ellipse that fills it."""
    shape = tree.superpixels[box].shape
    middle = tuple(length // 2 for length in shape)
    ellipse = distances(shape, middle, 2 / np.array(shape)) <= 1
    if image is None:
        return ellipse
    strength = contrast(image[box], [middle], max(shape), tree.regions.scale)
    rim, core = np.median(strength[~ellipse]) if not ellipse.all() else 0, strength[middle]
    found = ndimage.binary_fill_holes(_piece_at(strength > (rim + core) / 2, middle).squeeze())
    return np.asarray(found.reshape(shape) if 0.2 < found.mean() < 0.9 else ellipse)


def _piece_at(mask: Array, point: Point) -> Array:
    """Keep the part of a mask that is connected to a point, and that point."""
    mask[point] = True
    pieces = ndimage.label(mask)[0]
    return np.asarray(pieces == pieces[point])
