"""Brush, fill and polygon, for a front end that has none of its own.

Each writes one label into a plane of labels. `Editor.commit` then makes that one step.
"""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from skimage.segmentation import flood

from sst_napari.arrays import Array, compiled


def brush(labels: Array, path: ArrayLike, radius: float, label: int) -> None:
    """Label every pixel within `radius` of a path of (row, column) points, which may leave it."""
    points = np.asarray(path, float).reshape(-1, 2)
    _sweep(labels, np.concatenate([points[:1], points]), float(radius), label)


def fill(labels: Array, point: tuple[int, ...], label: int) -> None:
    """Label the connected part of the segment at a point."""
    labels[flood(labels == labels[point], point, connectivity=1)] = label


def polygon(labels: Array, corners: ArrayLike, label: int) -> None:
    """Label the inside and the outline of a polygon of (row, column) corners."""
    points = np.asarray(corners, int).reshape(-1, 2)
    start, stop = np.maximum(points.min(axis=0), 0), np.maximum(points.max(axis=0) + 1, 0)
    window = labels[start[0] : stop[0], start[1] : stop[1]]
    mask = Image.new("1", (window.shape[1], window.shape[0]))
    ImageDraw.Draw(mask).polygon((points - start)[:, ::-1].ravel().tolist(), fill=1, outline=1)
    if window.size:
        window[np.asarray(mask)] = label


@compiled
def _sweep(labels: Array, points: Array, radius: float, label: int) -> None:
    """Paint what a disc covers along a line. That is convex, so each row has one span of it."""
    for index in range(1, len(points)):
        y, x = points[index - 1]
        down, across = points[index] - points[index - 1]
        scale = radius / max(np.hypot(down, across), 1e-9)
        top, bottom = np.ceil(min(y, y + down) - radius), np.floor(max(y, y + down) + radius)
        for row in range(int(max(top, 0)), int(min(bottom + 1, len(labels)))):
            left, right = np.inf, -np.inf
            for end in (0, 1):
                square = radius**2 - (row - y - end * down) ** 2
                if square >= 0:
                    left = min(left, x + end * across - np.sqrt(square))
                    right = max(right, x + end * across + np.sqrt(square))
            for side in (-scale, scale):
                along = (row - y - side * across) / down if down else -1.0
                if 0 <= along <= 1:
                    edge = x - side * down + along * across
                    left, right = min(left, edge), max(right, edge)
            if left <= right and right >= 0:
                labels[row, int(max(np.ceil(left), 0)) : int(right) + 1] = label
