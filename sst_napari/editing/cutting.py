"""Parting a segment along a drawn line."""

import numpy as np
from scipy import ndimage
from skimage.draw import line_nd

from sst_napari.arrays import Array
from sst_napari.editing.patch import boundary_on, bounds
from sst_napari.tree.regions import connected_pieces
from sst_napari.tree.tree import Tree

SLACK = 0.06
"""The cut may stray from the line by this share of its length, to follow a border."""


def cut_along(tree: Tree, labels: Array, line: Array, new_label: int) -> None:
    """Part the segment that most of a line's pixels are on. Its largest part keeps the label."""
    from skimage.segmentation import watershed

    crossed = labels[tuple(line.T)]
    if len(np.unique(line, axis=0)) < 2 or not crossed.any():
        return
    values, counts = np.unique(crossed[crossed > 0], return_counts=True)
    box = bounds(labels, label := int(values[counts.argmax()]))
    window = tuple(slice(*span) for span in box.tolist())
    segment, line = labels[window] == label, line[crossed == label] - box[:, 0]
    drawn = np.zeros(segment.shape, bool)
    drawn[tuple(np.vstack([line, _run_on(line, segment), _run_on(line[::-1], segment)]).T)] = True

    # In a volume the sides are found in the line's plane, and flood the other planes from there.
    flat = np.flatnonzero(np.ptp(line, axis=0) == 0)[: labels.ndim - 2]
    plane = tuple(line[0, k] if k in flat else slice(None) for k in range(labels.ndim))
    for slack in (max(SLACK * counts.max(), 1), 0):
        band = ndimage.maximum_filter(drawn[plane], 2 * int(slack) + 1)
        pieces = connected_pieces(segment[plane] & ~band) + 1
        pieces[band | ~segment[plane]] = 0
        sides = np.setdiff1d(pieces[ndimage.maximum_filter(band, 3)], 0)
        if len(sides) > 1:
            break
    else:
        return
    markers = np.zeros(segment.shape, np.int32)
    markers[plane] = np.where(np.isin(pieces, sides), pieces, 0)
    free = drawn.copy() if labels.ndim == 2 else np.ones_like(drawn)
    free[plane] = band
    part = ndimage.find_objects(ndimage.maximum_filter(free, 3).astype(np.uint8))[0]
    grid = tuple(slice(o + s.start, o + s.stop) for o, s in zip(box[:, 0], part, strict=True))
    # Where the model sees no border, the ridge of this map is the line itself.
    away = ndimage.distance_transform_edt(~drawn[part], tree.regions.scale)
    heights = boundary_on(tree, grid) - 0.02 * away / max(slack, 1) * (labels.ndim == 2)
    markers[part] = watershed(heights, markers[part], mask=segment[part])

    areas = np.bincount(markers.ravel())[sides]
    for number, side in enumerate(sides[np.argsort(-areas, kind="stable")][1:]):
        labels[window][markers == side] = new_label + number


def _run_on(line: Array, segment: Array) -> Array:
    """List the pixels straight on from a line's last one, until they leave the segment."""
    direction = line[-1] - line[max(0, len(line) - 1 - max(len(line) // 4, 6))]
    far = line[-1] + direction * max(segment.shape) // max(np.abs(direction).max(), 1)
    pixels = np.transpose(line_nd(line[-1], far, endpoint=True))
    pixels = pixels[np.all((pixels >= 0) & (pixels < segment.shape), axis=1)]
    return np.asarray(pixels[np.logical_and.accumulate(segment[tuple(pixels.T)])])
