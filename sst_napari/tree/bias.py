"""The sigmoid bias (first paper, 4.4), made monotone."""

import numpy as np

from sst_napari.arrays import Array
from sst_napari.tree.reconcile import MAX_LOGIT, reconcile

BIAS_STEP = 0.5
MAX_BIAS = 2 * MAX_LOGIT
"""Past this bias every logit is saturated, so nothing changes."""


class BiasCurve:
    """Merge probabilities as a function of the bias.

    Reconciling at each bias alone can lower a merge probability as the bias rises, and regions
    would split. So the tree is reconciled on a grid, outward from 0, never letting a probability
    turn back, and interpolated in between.
    """

    def __init__(self, children: Array, logits: Array, weights: Array, unbiased: Array) -> None:
        self._children, self._weights = children, weights
        self._logits = np.clip(logits, -MAX_LOGIT, MAX_LOGIT)
        self._grid = {0: unbiased}

    def __call__(self, bias: float) -> Array:
        place = float(np.clip(bias, -MAX_BIAS, MAX_BIAS)) / BIAS_STEP
        lower, upper = self._at(int(np.floor(place))), self._at(int(np.ceil(place)))
        between: Array = np.minimum(lower + (place - np.floor(place)) * (upper - lower), upper)
        return between

    def _at(self, index: int) -> Array:
        if index not in self._grid:
            free = reconcile(self._children, self._logits + index * BIAS_STEP, self._weights)
            bound = np.maximum if index > 0 else np.minimum
            self._grid[index] = bound(free, self._at(index - int(np.sign(index))))
        return self._grid[index]
