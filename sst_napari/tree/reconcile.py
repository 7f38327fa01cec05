"""The marginals closest to the predicted ones that obey equation 3 (first paper, 3.3).

In depths y = -log(marginal), equation 3 is linear: y ≥ y_left + y_right. Each round fits a
parabola to every node's Hellinger term and solves that problem exactly, by passes up and down the
tree. It reaches the optimum that the paper's L-BFGS does, in time linear in the nodes.
"""

import numpy as np

from sst_napari.arrays import Array, compiled

MAX_LOGIT = 14.0
ROUNDS = 40


def reconcile(children: Array, logits: Array, weights: Array) -> Array:
    """Merge probabilities for all nodes, from a predicted logit and a weight per internal node."""
    targets = np.log1p(np.exp(-np.minimum(np.maximum(logits, -MAX_LOGIT), MAX_LOGIT)))
    together = weights * np.exp(-targets / 2)
    apart = weights * np.sqrt(-np.expm1(-targets))
    depths = _feasible(children, targets)
    tight = depths > targets
    value = _overlap(depths, together, apart)
    for _ in range(ROUNDS):
        curvatures, centres = _parabolas(depths, targets, together, apart)
        direction = _solve(children, curvatures, centres, tight) - depths
        if np.all(np.abs(direction) <= 1e-3 * depths):
            depths += direction
            break
        step = 0.9  # Short of 1, because the slope is infinite at depth 0.
        while step > 1e-3 and _overlap(depths + step * direction, together, apart) < value:
            step /= 2
        if step <= 1e-3:
            break
        depths += step * direction
        value = _overlap(depths, together, apart)
    leaves = np.zeros(len(children) + 1)
    below = np.r_[leaves, depths][children].sum(axis=1)
    return np.asarray(np.minimum(np.exp(np.r_[leaves, below - depths]), 1.0))


@compiled
def lower_parents(children: Array, wanted: Array) -> Array:
    """Merge probabilities for all nodes, under which each marginal is as wanted if it can be."""
    leaves = len(children) + 1
    probabilities, marginals = np.ones(2 * leaves - 1), np.ones(2 * leaves - 1)
    for row in range(leaves - 1):
        allowed = marginals[children[row, 0]] * marginals[children[row, 1]]
        marginals[leaves + row] = min(wanted[row], allowed)
        probabilities[leaves + row] = marginals[leaves + row] / allowed if allowed else 0.0
    return probabilities


def _overlap(depths: Array, together: Array, apart: Array) -> float:
    return float(np.sum(together * np.exp(-depths / 2) + apart * np.sqrt(-np.expm1(-depths))))


@compiled
def _below(children: Array, values: Array, row: int) -> float:
    """The sum of a per-row value over a node's internal children."""
    left, right = children[row, 0] - len(children) - 1, children[row, 1] - len(children) - 1
    return float((values[left] if left >= 0 else 0.0) + (values[right] if right >= 0 else 0.0))


@compiled
def _feasible(children: Array, wanted: Array) -> Array:
    depths = np.empty_like(wanted)
    for row in range(len(children)):
        depths[row] = max(wanted[row], _below(children, depths, row), 1e-12)
    return depths


@compiled
def _parabolas(depths: Array, targets: Array, together: Array, apart: Array) -> tuple[Array, Array]:
    """Parabolas with the loss's slope, curved enough never to aim beyond a node's target."""
    curvatures, centres = np.empty_like(depths), np.empty_like(depths)
    for row in range(len(depths)):
        marginal, rest = np.exp(-depths[row]), -np.expm1(-depths[row])
        joined, parted = together[row] * np.sqrt(marginal), apart[row] * marginal / np.sqrt(rest)
        slope = (joined - parted) / 2
        curvature = parted / 2 + parted * marginal / rest / 4 - joined / 4
        gap = depths[row] - targets[row]
        if abs(gap) > 1e-7 * targets[row]:
            curvature = max(curvature, slope / gap)
        curvatures[row] = max(curvature, 1e-100)
        centres[row] = depths[row] - slope / curvatures[row]
    return curvatures, centres


@compiled
def _solve(children: Array, curvatures: Array, centres: Array, tight: Array) -> Array:
    """Least squares under the constraints, by an active set that is updated in `tight`.

    Charged a price per unit of depth by its ancestors, a node settles at rest - give × price.
    """
    rows = len(children)
    rest, give, depths, prices = np.empty(rows), np.empty(rows), np.empty(rows), np.zeros(rows)
    for _ in range(50):
        for row in range(rows):
            if tight[row]:
                softness = _below(children, give, row)
                pull = softness * curvatures[row]
                rest[row] = (_below(children, rest, row) + pull * centres[row]) / (1 + pull)
                give[row] = softness / (1 + pull)
            else:
                rest[row], give[row] = centres[row], 1 / curvatures[row]
        settled = True
        for row in range(rows - 1, -1, -1):
            depths[row] = rest[row] - give[row] * prices[row]
            wanted = centres[row] - prices[row] / curvatures[row]
            floor = _below(children, rest, row)
            binds = wanted < floor
            settled &= binds == tight[row]
            tight[row] = binds
            price = 0.0
            if binds:
                price = (floor - wanted) / (1 / curvatures[row] + _below(children, give, row))
            for child in children[row]:
                if child > rows:
                    prices[child - rows - 1] = price
        if settled:
            break
    return _feasible(children, depths)
