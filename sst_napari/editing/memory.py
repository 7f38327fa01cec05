"""What the annotator's earlier steps say about the next one."""

import numpy as np

from sst_napari.arrays import Array
from sst_napari.editing.history import History
from sst_napari.editing.patch import Point
from sst_napari.editing.runs import OLD

RECALLED = 12
"""How many steps back a pixel's last change is sought."""


class Memory:
    """The points of earlier gestures, and what they changed. A step that is undone is forgotten."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._points: list[tuple[Array, list[Point]]] = []

    def pin(self, *points: Point | None) -> None:
        """Note the points of the gesture that made the last step. Their labels are right."""
        self._points.append((self.history.steps()[-1], [x for x in points if x is not None]))

    def pins(self) -> Array:
        """List the points of the gestures that are in force, of shape (count, dimensions)."""
        points = [x for points in self.history.in_force(self._points) for x in points]
        return np.array(points, np.int64).reshape(-1, self.history.labels.ndim)

    def changes(self, pixels: Array) -> tuple[Array, Array]:
        """Find the label of (count, dimensions) pixels before their last change, and its age.

        The age is 1 for the last step, and infinite for a pixel that has kept its label.
        """
        labels = self.history.labels
        flat = np.ravel_multi_index(tuple(pixels.T), labels.shape)
        former, ages = labels.ravel()[flat], np.full(len(flat), np.inf)
        for age, runs in reversed(list(enumerate(self.history.steps()[: -RECALLED - 1 : -1], 1))):
            rows = runs[:, 0] * labels.shape[-1]
            run = np.searchsorted(rows + runs[:, 1], flat, "right") - 1
            is_hit = (run >= 0) & (flat < rows[run] + runs[run, 2])
            former[is_hit], ages[is_hit] = runs[run[is_hit], OLD], age
        return former, ages

    def recent_areas(self) -> list[int]:
        """Count the pixels that each of the last few steps changed."""
        return [int(np.sum(runs[:, 2] - runs[:, 1])) for runs in self.history.steps()[-3:]]
