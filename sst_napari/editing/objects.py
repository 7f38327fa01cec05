"""Finding one object from a click on the background."""

import numpy as np

from sst_napari.arrays import Array
from sst_napari.editing.contrast import contrast, piece_at
from sst_napari.editing.likeness import Likeness
from sst_napari.editing.patch import Patch, Piece, Point, distances
from sst_napari.editing.ties import Aim, Ties
from sst_napari.tree.tree import Tree

SEEN_BORDER = 0.2
"""The mean of the boundary map round an object that the model has seen."""
PLAIN_BACKGROUND = 0.8
"""Above this mean chance of background, a piece is a gap between objects, whatever its border."""
CONTRAST_LEVELS = (0.8, 0.65, 0.5, 0.35)
RADII = (0.25, 0.5, 0.75, 1.0)
"""Of the discs that are offered where nothing stands out, as shares of an object's radius."""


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
        outlines = [piece_at(free & (strength > level), here) for level in CONTRAST_LEVELS]
        outlines = [outline for outline in outlines if away[outline].max() < 1.5 * width]
    best = min(2, len(outlines) - 1)
    if best < 1:
        outlines, best = [piece_at(free & (away <= r * width / 2), here) for r in RADII], 1
    patch.zones = np.sum(outlines, axis=0)
    return [Piece(patch, patch.per_cell(outline)) for outline in outlines], best
