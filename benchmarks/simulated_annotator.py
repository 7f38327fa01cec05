"""An annotator who knows the target and always mends the largest error."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from skimage.draw import line_nd
from skimage.measure import approximate_polygon, find_contours

from sst_napari.arrays import Array
from sst_napari.editing.patch import Point
from sst_napari.numbering import renumber
from sst_napari.tree.regions import Regions, connected_pieces

MAX_GESTURES = 30
LEVELS = (0.80, 0.85, 0.90)
HAND, SWEPT = 3, 6
"""How many pixels a drawn line may be off, and how many segments a sweep aims at."""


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
    """Find the innermost pixel of a mask or, with `random`, any of its pixels."""
    box = ndimage.find_objects(mask.astype(np.uint8))[0]
    if random is None:
        depths = ndimage.distance_transform_edt(np.pad(mask[box], 1))
        index = depths[(slice(1, -1),) * mask.ndim].argmax()
    else:
        index = random.choice(np.flatnonzero(mask[box]))
    place = np.unravel_index(index, mask[box].shape)
    return tuple(int(at + part.start) for at, part in zip(place, box, strict=True))


def next_gesture(
    labels: Array, target: Array, random: np.random.Generator | None = None
) -> Gesture | None:
    """Match segments one to one for the most overlap, then aim at the largest wrong patch."""
    segments, wanted = renumber(labels)[1], renumber(target)[1]
    count = int(wanted.max()) + 1
    cells = segments * count + wanted
    table = np.bincount(cells.ravel(), minlength=(segments.max() + 1) * count).reshape(-1, count)
    if target.min() < 0:
        table[:, 0] = 0  # Unlabelled pixels are neither right nor wrong.
    rows, columns = linear_sum_assignment(table, maximize=True)
    partner = np.full(len(table), -1)
    partner[rows] = np.where(table[rows, columns] > 0, columns, -1)
    right = partner[segments] == wanted
    wrong = ~right & (target >= 0)
    if not wrong.any():
        return None
    patches = Regions(connected_pieces(cells))
    patch = patches.labels == np.argmax(patches.areas * (patches.means(wrong) == 1))
    b = inner_point(patch, random)
    home = right & (wanted == wanted[b])
    if not home.any():
        return Gesture(
            "split", inner_point(right & (segments == segments[b]), random), b, patch, right
        )
    kind = "merge" if partner[segments[b]] < 0 else "move"
    return Gesture(kind, inner_point(home, random), b, patch, right)


def drawn_gesture(labels: Array, target: Array, gesture: Gesture) -> tuple[str, list[object]]:
    """Name a sweep, a box or a cut that stands in for a merge or a split, with its arguments.

    A cut follows the true border to within `HAND` pixels, and a box is as much too large.
    """
    if gesture.kind == "merge":
        meant, path = target == target[gesture.b], [gesture.a, gesture.b]
        segments = Regions(labels)
        own = np.flatnonzero(np.bincount(labels.ravel(), meant.ravel()) > segments.areas / 2)
        for label in own[np.argsort(-segments.areas[own])][:SWEPT]:
            onward = inner_point(labels == label)
            if np.isin(labels[line_nd(path[-1], onward)], own).all():
                path.append(onward)
        if len(path) > 2 and np.isin(labels[line_nd(*path[:2])], own).all():
            return "sweep", [path]
    elif gesture.kind == "split":
        outline = max(find_contours(np.pad(gesture.patch, 1), 0.5), key=len) - 1
        pixels = np.clip(outline.round().astype(int), 0, np.array(labels.shape) - 1)
        rest = ndimage.binary_dilation((labels == labels[gesture.b]) & ~gesture.patch, iterations=2)
        shared = rest[tuple(pixels.T)]
        if shared.mean() > 0.9:
            corners = pixels.min(axis=0) - HAND, pixels.max(axis=0) + HAND
            return "box", list(np.clip(corners, 0, np.array(labels.shape) - 1))
        pixels, shared = (np.roll(x, -shared.argmin(), axis=0) for x in (pixels, shared))
        runs, count = ndimage.label(shared)
        if count == 1 and shared.sum() > 4 * HAND:
            return "cut", [list(approximate_polygon(pixels[runs == 1], HAND))]
    return gesture.kind, [gesture.a, gesture.b]


def gestures_needed(coverings: list[float]) -> list[int]:
    """For each level, the first index in `coverings` that reaches it, and at most 30."""
    return [
        next((n for n, c in enumerate(coverings) if c >= level), MAX_GESTURES) for level in LEVELS
    ]
