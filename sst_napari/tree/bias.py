"""The sigmoid bias (first paper, 4.4), made monotone."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from sst_napari.arrays import Array
from sst_napari.tree.reconcile import MAX_LOGIT, lower_parents, reconcile

BIAS_STEP = 0.5
MAX_BIAS = 2 * MAX_LOGIT
"""Past this bias every logit is saturated, so nothing changes."""


class BiasCurve:
    """Merge probabilities as a function of the bias.

    Reconciling at each bias alone can lower a merge probability as the bias rises, and regions
    would split. So the tree is reconciled on a grid, outward from 0, never letting a probability
    turn back, and interpolated in between.
    """

    def __init__(self, solve: Callable[[float], Array], unbiased: Array) -> None:
        self._solve, self._grid = solve, {0: unbiased}

    def __call__(self, bias: float) -> Array:
        place = float(np.clip(bias, -MAX_BIAS, MAX_BIAS)) / BIAS_STEP
        lower, upper = self._at(int(np.floor(place))), self._at(int(np.ceil(place)))
        between: Array = np.minimum(lower + (place - np.floor(place)) * (upper - lower), upper)
        return between

    def _at(self, index: int) -> Array:
        if index not in self._grid:
            free = self._solve(index * BIAS_STEP)
            bound = np.maximum if index > 0 else np.minimum
            self._grid[index] = bound(free, self._at(index - int(np.sign(index))))
        return self._grid[index]


def reconciled_at(children: Array, logits: Array, weights: Array, bias: float) -> Array:
    """Compute merge probabilities at a bias, in the paper's way."""
    return reconcile(children, np.clip(logits, -MAX_LOGIT, MAX_LOGIT) + bias, weights)


def lowered_at(children: Array, logits: Array, bias: float) -> Array:
    """Compute them so that no object sways another, and what is certain stays so at any bias."""
    return lower_parents(children, expit(logits + bias))


def find_bias(segments_at: Callable[[float], float], segments: float) -> float:
    """Find the bias nearest to 0 at which a falling count of segments reaches this one."""
    sign = 1 if segments_at(0) > segments else -1
    near, far = 0.0, 1.0

    def reached(size: float) -> bool:
        return sign * (segments_at(sign * size) - segments) <= 1e-3

    while far < MAX_BIAS and not reached(far):
        near, far = far, far + 1
    for _ in range(12):
        middle = (near + far) / 2
        near, far = (near, middle) if reached(middle) else (middle, far)
    return sign * far
