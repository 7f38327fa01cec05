"""Making objects touch, by pasting copies of them beside each other.

A few annotated images hold few touching objects, and those are the ones that a model gets wrong.
"""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array

RIM = 3
"""Pixels around an object that are copied with it, fading out."""
MAX_HIDDEN = 0.25
"""The share of any object that a copy may cover."""

Window = tuple[slice, slice]


def ground_colour(picture: Array, truths: Array) -> Array | None:
    """Find the typical colour of what every annotator calls background, if there is any."""
    empty = (truths == 0).all(axis=0)
    return np.median(picture[empty], axis=0) if empty.any() else None


def crowded(picture: Array, truths: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Paste more objects into a float picture and its truths, with each annotator's outline."""
    ground, objects = ground_colour(picture, truths), np.maximum(truths[0], 0)
    boxes = _whole_objects(objects, truths.min(axis=0) >= 0)
    is_binary = any(len(np.unique(truth[truth > 0])) < 2 for truth in truths)
    if ground is None or not boxes or is_binary:  # A binary mask does not part what touches.
        return picture, truths
    contrast, labels, places = picture - ground, truths.copy(), list(boxes.values())
    for _ in range(int(random.uniform(1, 4) * (len(boxes) + 7))):
        copied, turns = int(random.choice(list(boxes))), int(random.integers(4))
        seen, pixels, *outlines = (
            np.rot90(part[boxes[copied]], turns) for part in (objects, picture, *truths)
        )
        mask = seen == copied
        window = _place(mask, places[random.integers(len(places))], labels, random)
        if window is None:
            continue
        places.append(window)
        fade = np.minimum(2 * ndimage.gaussian_filter(mask * 1.0, 1.2), 1) * (mask | (seen == 0))
        stamp = (pixels - ground) * fade[..., None] * random.uniform(0.7, 1.1)
        stronger = np.abs(stamp).sum(axis=-1) > np.abs(contrast[window]).sum(axis=-1)
        contrast[window][stronger] = stamp[stronger]
        for outline, truth in zip(outlines, labels, strict=True):
            own = (outline == np.bincount(outline[mask]).argmax()) & (outline > 0)
            free = (truth[window] == 0) | (ndimage.binary_erosion(own) & (truth[window] > 0))
            truth[window][own & free] = truth.max() + 1
    return contrast + ground, labels


def _whole_objects(objects: Array, known: Array) -> dict[int, Window]:
    """Find the boxes, with their rims, of the objects that no edge and nothing unlabelled cuts."""
    boxes, padded = {}, np.pad(known, RIM)
    for label, box in enumerate(ndimage.find_objects(objects), 1):
        if box and padded[*(slice(part.start, part.stop + 2 * RIM) for part in box)].all():
            down, across = (slice(part.start - RIM, part.stop + RIM) for part in box)
            boxes[label] = down, across
    return boxes


def _place(
    mask: Array, beside: Window, labels: Array, random: np.random.Generator
) -> Window | None:
    """Slide a mask outward from a box, until it overlaps other objects only a little."""
    size, ends = np.array(mask.shape), np.array([[part.start, part.stop] for part in beside])
    angle, overlap = random.uniform(0, 2 * np.pi), random.uniform(0.01, 0.15)
    direction, first = np.array([np.sin(angle), np.cos(angle)]), labels[0]
    for distance in range(size.min() // 2, size.max() + np.ptp(ends, axis=1).max(), 2):
        corner = (ends.mean(axis=1) + distance * direction - size / 2).astype(int)
        if np.any(corner < 0) or np.any(corner + size > first.shape):
            break
        window = np.s_[corner[0] : corner[0] + size[0], corner[1] : corner[1] + size[1]]
        if np.any(labels[:, *window][:, mask] < 0):
            break
        hidden, areas = np.unique(first[window][mask & (first[window] > 0)], return_counts=True)
        if areas.sum() <= overlap * mask.sum() and all(
            area <= MAX_HIDDEN * np.count_nonzero(first == label)
            for label, area in zip(hidden, areas, strict=True)
        ):
            return window
    return None
