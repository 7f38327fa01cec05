"""An annotator who knows the target and always mends the largest error."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from sst_napari.arrays import Array
from sst_napari.editing.patch import Point
from sst_napari.numbering import renumber
from sst_napari.tree.regions import Regions, connected_pieces

MAX_GESTURES = 30
LEVELS = (0.80, 0.85, 0.90)


@dataclass(frozen=True)
class Gesture:
    kind: str
    a: Point
    b: Point
    patch: Array
    """The wrong pixels that it is meant to mend."""
    right: Array
    """The pixels that are right before it."""


def inner_point(mask: Array, random: np.random.Generator | None = None) -> Point:
    """The innermost pixel of a mask or, with `random`, any of its pixels."""
    box = ndimage.find_objects(mask.astype(np.uint8))[0]
    if random is None:
        index = ndimage.distance_transform_edt(np.pad(mask[box], 1))[1:-1, 1:-1].argmax()
    else:
        index = random.choice(np.flatnonzero(mask[box]))
    row, column = np.unravel_index(index, mask[box].shape)
    return int(row + box[0].start), int(column + box[1].start)


def next_gesture(
    labels: Array, target: Array, random: np.random.Generator | None = None
) -> Gesture | None:
    """Match segments one to one for the most overlap, then aim at the largest wrong patch."""
    segments, wanted = renumber(labels)[1], renumber(target)[1]
    count = int(wanted.max()) + 1
    cells = segments * count + wanted
    table = np.bincount(cells.ravel(), minlength=(segments.max() + 1) * count).reshape(-1, count)
    rows, columns = linear_sum_assignment(table, maximize=True)
    partner = np.full(len(table), -1)
    partner[rows] = np.where(table[rows, columns] > 0, columns, -1)
    right = partner[segments] == wanted
    if right.all():
        return None
    patches = Regions(connected_pieces(cells))
    patch = patches.labels == np.argmax(patches.areas * (patches.means(right) == 0))
    b = inner_point(patch, random)
    home = right & (wanted == wanted[b])
    if not home.any():
        return Gesture(
            "split", inner_point(right & (segments == segments[b]), random), b, patch, right
        )
    kind = "merge" if partner[segments[b]] < 0 else "move"
    return Gesture(kind, inner_point(home, random), b, patch, right)


def gestures_needed(coverings: list[float]) -> list[int]:
    """For each level, the first index in `coverings` that reaches it, and at most 30."""
    return [
        next((n for n, c in enumerate(coverings) if c >= level), MAX_GESTURES) for level in LEVELS
    ]
