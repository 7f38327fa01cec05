"""How near a gesture's points are to the middle of what they would mean. People aim there."""

import numpy as np

from sst_napari.arrays import Array, compiled
from sst_napari.editing.patch import Patch

PROBES = 160
"""A piece's innermost point is sought among the centres of about this many of its cells."""


def centrality_cues(patch: Patch, masks: Array) -> Array:
    """(K, 6): three cues for the point in each piece, and three for the anchor in the rest."""
    cells, scale = patch.cells, patch.cells.scale
    sides = [np.unravel_index(side, cells.labels.shape) for side in cells.cracks]
    counts = 2 * np.bincount(cells.crack_edges, minlength=len(cells.edges))
    middles = np.column_stack(
        [
            np.bincount(cells.crack_edges, a + b, len(counts)) / counts
            for a, b in zip(*sides, strict=True)
        ]
    )
    frame = (
        np.array([np.full(len(scale), -1), patch.tree.superpixels.shape]) - patch.origin
    ) / patch.steps
    cues = np.zeros((len(masks), 6))
    for columns, sets, point in (
        (np.s_[:3], masks, patch.point),
        (np.s_[3:], patch.in_source & ~masks, patch.avoid),
    ):
        if point is not None:
            places = cells.centres * scale, middles * scale, frame * scale
            own, deepest, apart = _depths(sets, cells.edges, *places, scale * patch.place(point)).T
            ratio = (own + 1) / (deepest + 1)
            cues[:, columns] = np.c_[
                3 * ratio - 2, np.exp(8 * (ratio - 1)), np.log1p(apart / (deepest + 1))
            ]
    return cues


@compiled
def _depths(
    masks: Array, edges: Array, centres: Array, middles: Array, frame: Array, point: Array
) -> Array:
    """For each set: the point's depth in it, the greatest depth, and how far off that lies."""
    found, rim = np.zeros((len(masks), 3)), np.empty(middles.shape)
    for row, mask in enumerate(masks):
        count = 0
        for edge in range(len(edges)):
            if mask[edges[edge, 0]] != mask[edges[edge, 1]]:
                rim[count] = middles[edge]
                count += 1
        own = _depth(point, rim[:count], frame, 0.0)
        deepest, apart, members = own, 0.0, np.flatnonzero(mask)
        for cell in members[:: len(members) // PROBES + 1]:
            depth = _depth(centres[cell], rim[:count], frame, deepest)
            if depth > deepest:
                deepest, apart = depth, np.sqrt(np.sum((centres[cell] - point) ** 2))
        found[row] = own, deepest, apart
    return found


@compiled
def _depth(point: Array, rim: Array, frame: Array, floor: float) -> float:
    """The distance to the rim or to the image's frame; or any value, once it is below `floor`."""
    least = np.inf
    for axis in range(len(point)):
        least = min(least, (point[axis] - frame[0, axis]) ** 2, (point[axis] - frame[1, axis]) ** 2)
    for other in range(len(rim)):
        square = 0.0
        for axis in range(len(point)):
            square += (rim[other, axis] - point[axis]) ** 2
        least = min(least, square)
        if least < floor**2:
            break
    return float(np.sqrt(least))
