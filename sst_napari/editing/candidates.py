"""The pieces that a gesture could mean, and the cues by which they are ranked."""

import numpy as np
from scipy import sparse

from sst_napari.arrays import Array, compiled
from sst_napari.editing.centrality import centrality_cues
from sst_napari.editing.likeness import Likeness
from sst_napari.editing.patch import Patch, Point
from sst_napari.editing.ties import Ties
from sst_napari.tree.regions import as_rows, find_root, row_place

AFFINITY_LEVELS = (0.95, 0.85, 0.7, 0.5, 0.3, 0.12)
MARGINS = (0.6, 0.35, 0.15, 0.03, -0.1)
CHANCE_LEVELS = (0.9, 0.82, 0.74, 0.66, 0.58, 0.5, 0.42, 0.34, 0.27, 0.2, 0.14, 0.09, 0.05)
GROWTH = 1.25
"""Of nested candidates, each is at least this much larger than the one before."""
FAMILIES = 6


def find_candidates(
    patch: Patch, likeness: Likeness, anchor: Point | None, joined: int | None, pinned: Array
) -> tuple[Array, Array]:
    """(K, cells) masks, each connected and holding the patch's point, and their (K, F) cues.

    `anchor` is the gesture's other point, `joined` the label that the piece would join, if that
    is not a new one, and `pinned` the pixels that earlier gestures put in this segment.
    """
    cells, start = patch.cells, patch.cell_at(patch.point)
    allowed = patch.in_source.copy()
    if patch.avoid is not None:
        allowed[patch.cell_at(patch.avoid)] = False
    allowed[start] = True
    areas = cells.areas * patch.in_source

    ties = Ties(patch, likeness, anchor, joined, pinned)
    to_point, to_anchor, chances = ties.to_point, ties.to_anchor, ties.chances()
    # A move is drawn to its anchor, so what resembles the anchor goes too; a split is repelled.
    lean = to_point - to_anchor if joined is None else (to_point + to_anchor) - 0.9
    families = [
        _nested(ties.by_tree, areas),
        _nested(ties.by_border, areas),
        to_point > np.array(AFFINITY_LEVELS)[:, None],
        lean > np.array(MARGINS)[:, None],
        np.ones((1, cells.count), bool),
        chances > np.array(CHANCE_LEVELS)[:, None],
    ]
    masks = _reachable(np.concatenate(families) & allowed, cells.edges, start)
    _, first, rows = np.unique(masks @ np.sqrt(np.arange(2, cells.count + 2)), True, True)
    origins = np.zeros((len(first), FAMILIES))
    np.add.at(origins, (rows, np.repeat(np.arange(FAMILIES), [len(f) for f in families])), 1)
    masks = masks[first]

    pins = ties.pins
    traits = np.column_stack(
        [
            to_point,
            to_anchor,
            cells.means(patch.boundary),
            likeness.tree.marginals[ties.by_tree],
            chances,
        ]
    )
    return masks, np.column_stack(
        [
            np.log1p(origins),
            _shape_cues(patch, masks, areas, joined),
            _affinity_cues(patch, likeness, masks, areas, traits),
            np.minimum(masks @ pins, 1),
            np.tile([joined is None, pins.any(), to_anchor[start]], (len(masks), 1)),
            centrality_cues(patch, masks),
            _expected_overlap(masks, areas, chances),
        ]
    ).astype(np.float32)


def _expected_overlap(masks: Array, areas: Array, chances: Array) -> Array:
    """Each piece's IoU with the cells' chances, and how far it is below the best piece's."""
    shared = masks @ (areas * chances)
    overlap = shared / (masks @ areas + areas @ chances - shared + 1e-6)
    return np.column_stack([3 * overlap - 1, 5 * (overlap.max() - overlap)])


def _nested(levels: Array, areas: Array) -> Array:
    """The sets of cells up to each level, thinned out to steps of `GROWTH` and the big jumps."""
    distinct, ranks = np.unique(levels, return_inverse=True)
    sizes = np.cumsum(np.bincount(ranks, areas))
    steps = np.floor(np.log(np.maximum(sizes, 1)) / np.log(GROWTH))
    last = np.r_[steps[1:] != steps[:-1], True]
    return np.asarray(levels <= distinct[last, None])


def _shape_cues(patch: Patch, masks: Array, areas: Array, joined: int | None) -> Array:
    cells, (one, other) = patch.cells, patch.cells.edges.T
    sizes, whole = masks @ areas, patch.tree.superpixels.size / np.prod(patch.steps)
    rim = masks[:, one] != masks[:, other]
    inner = patch.in_source[one] & patch.in_source[other]
    touches = (patch.cell_labels[one] == joined) | (patch.cell_labels[other] == joined)
    lengths, strengths = cells.edge_lengths, cells.edge_sums(patch.boundary)
    sums = np.column_stack(
        [
            lengths,
            lengths * inner,
            strengths * inner,
            lengths * touches,
            strengths * touches,
            strengths,
        ]
    )
    perimeter, cut, cut_strength, contact, contact_strength, strength = (rim @ sums).T + 1e-3
    within = (masks[:, one] & masks[:, other]) @ np.c_[strengths, lengths] + 1e-3

    # Lengths are in grid steps, and a border is measured against the side of a piece's cube.
    here, scale = np.array(patch.place(patch.point)), cells.scale
    width = sizes ** (1 / len(here))
    side = sizes / width
    margins = np.minimum(patch.point, np.array(patch.tree.superpixels.shape) - patch.point)
    edge = np.min(margins / patch.steps * scale)
    nearest = _nearest(*as_rows(cells.labels), cells.count, here, scale)
    clearance = np.where(masks, edge, np.minimum(nearest, edge)).min(axis=1) + 1
    centres = masks @ (cells.centres * areas[:, None]) / sizes[:, None]
    offset = np.linalg.norm((centres - here) * scale, axis=1)
    shared = (masks * areas) @ masks.T
    agreement = shared / (sizes + sizes[:, None] - shared)
    return np.column_stack(
        [
            np.log(sizes / whole) / 3 + 1.5,
            np.log(sizes / areas.sum()) / 2 + 1,
            np.log((areas.sum() - sizes + 1) / whole) / 3 + 1,
            cut / perimeter,
            np.log(cut / side + 0.05),
            np.log(perimeter / side * 2 / len(here) + 0.05) - 1.5,
            np.sqrt(np.c_[cut_strength / cut, strength / perimeter, within[:, 0] / within[:, 1]])
            * 3,
            contact / perimeter * 2,
            np.sqrt(contact_strength / contact) * 2,
            np.log(clearance / width) + 1,
            np.log(clearance / clearance.max()),
            np.log(clearance * perimeter / sizes * 2 / len(here) + 0.05),
            offset / width,
            agreement.mean(axis=1) * 3,
            np.log((agreement > 0.8).sum(axis=1)),
        ]
    )


def _affinity_cues(
    patch: Patch, likeness: Likeness, masks: Array, areas: Array, traits: Array
) -> Array:
    """Means over the piece, over the rest of the segment, and between the two."""
    present, local = np.unique(patch.cell_leaves, return_inverse=True)
    pooling = sparse.csr_array((areas, (local, np.arange(len(areas)))))
    inside = pooling @ masks.T
    outside = pooling.sum(axis=1)[:, None] - inside
    spread = np.zeros((patch.tree.leaf_count, len(masks)), np.float32)
    spread[present] = inside
    to_piece = likeness.to_sets(present, spread)
    means = [
        (to_piece * side).sum(axis=0) / (side.sum(axis=0) + 1e-6) for side in (inside, outside)
    ]
    sides = [side * areas for side in (masks, ~masks)]
    averages = [side @ traits / (side.sum(axis=1, keepdims=True) + 1e-6) for side in sides]
    broken = np.minimum(inside, outside).sum(axis=0) / inside.sum(axis=0)
    lowest = np.where(masks, traits[:, 0], 1).min(axis=1)
    highest = np.where(~masks & patch.in_source, traits[:, 0], 0).max(axis=1)
    both = np.column_stack([*means, *averages, lowest, highest])
    return np.column_stack([np.arcsin(np.sqrt(np.clip(both, 0, 1))) * 2 - 1.5, 2 * broken])


@compiled
def _nearest(cells: Array, lengths: Array, count: int, point: Array, scale: Array) -> Array:
    """Each cell's least distance to a grid point."""
    squares = np.full(count, np.inf)
    for row in range(cells.shape[0]):
        to_row = 0.0
        for axis in range(len(lengths)):
            to_row += ((row_place(row, lengths, axis)[0] - point[axis]) * scale[axis]) ** 2
        for column in range(cells.shape[1]):
            square = to_row + ((column - point[-1]) * scale[-1]) ** 2
            squares[cells[row, column]] = min(squares[cells[row, column]], square)
    distances: Array = np.sqrt(squares)
    return distances


@compiled
def _reachable(masks: Array, edges: Array, start: int) -> Array:
    """Of each set of cells, with `start` added, the part that is connected to `start`."""
    for mask in masks:
        mask[start] = True
        links = np.arange(len(mask))
        for edge in range(len(edges)):
            if mask[edges[edge, 0]] and mask[edges[edge, 1]]:
                links[find_root(links, edges[edge, 0])] = find_root(links, edges[edge, 1])
        for cell in range(len(mask)):
            mask[cell] = mask[cell] and find_root(links, cell) == find_root(links, start)
    return masks
