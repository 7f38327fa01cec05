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
    """Compute all nodes' merge probabilities, from a logit and a weight per internal node."""
    targets = np.log1p(np.exp(-np.minimum(np.maximum(logits, -MAX_LOGIT), MAX_LOGIT)))
    together = weights * np.exp(-targets / 2)
    apart = weights * np.sqrt(-np.expm1(-targets))
    # The kernels index by row. Every leaf is row -1, a last entry that stays 0.
    rows = np.maximum(children - len(children) - 1, -1)
    depths = _feasible(rows, targets)
    tight = depths > targets
    value = _overlap(depths, together, apart)
    for _ in range(ROUNDS):
        curvatures, centres = _parabolas(depths, targets, together, apart)
        direction = _solve(rows, curvatures, centres, tight) - depths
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


def lower_parents(children: Array, wanted: Array) -> Array:
    """Compute all nodes' merge probabilities, so that each marginal is as wanted if it can be."""
    probabilities, marginals = np.ones((2, 2 * len(children) + 1))
    _lower_parents(children, np.asarray(wanted, float), probabilities, marginals)
    return probabilities


@compiled
def _lower_parents(children: Array, wanted: Array, probabilities: Array, marginals: Array) -> None:
    leaves = len(children) + 1
    for row in range(leaves - 1):
        allowed = marginals[children[row, 0]] * marginals[children[row, 1]]
        marginals[leaves + row] = min(wanted[row], allowed)
        probabilities[leaves + row] = marginals[leaves + row] / allowed if allowed else 0.0


def _overlap(depths: Array, together: Array, apart: Array) -> float:
    return float(np.sum(together * np.exp(-depths / 2) + apart * np.sqrt(-np.expm1(-depths))))


def _feasible(rows: Array, wanted: Array) -> Array:
    """Raise each depth to the sum of its children's."""
    depths = np.append(np.maximum(wanted, 1e-12), 0.0)
    _raise_depths(rows, depths)
    return depths[:-1]


@compiled
def _raise_depths(rows: Array, depths: Array) -> None:
    for row in range(len(rows)):
        depths[row] = max(depths[row], depths[rows[row, 0]] + depths[rows[row, 1]])


def _parabolas(depths: Array, targets: Array, together: Array, apart: Array) -> tuple[Array, Array]:
    """Fit parabolas with the loss's slope, curved enough never to aim beyond a node's target."""
    marginals, rest = np.exp(-depths), -np.expm1(-depths)
    joined, parted = together * np.sqrt(marginals), apart * marginals / np.sqrt(rest)
    slopes, gaps = (joined - parted) / 2, depths - targets
    to_target = slopes / np.where(np.abs(gaps) > 1e-7 * targets, gaps, np.inf)
    curvatures = parted / 2 + parted * marginals / rest / 4 - joined / 4
    curvatures = np.maximum(np.maximum(curvatures, to_target), 1e-100)
    return curvatures, depths - slopes / curvatures


def _solve(rows: Array, curvatures: Array, centres: Array, tight: Array) -> Array:
    """Solve least squares under the constraints, by an active set that is updated in `tight`.

    Charged a price per unit of depth by its ancestors, a node settles at rest - give × price.
    """
    rest, give, prices, depths = np.zeros((4, len(rows) + 1))
    for _ in range(50):
        if _update_active_set(rows, curvatures, centres, tight, rest, give, prices, depths):
            break
    return _feasible(rows, depths[:-1])


@compiled
def _update_active_set(
    rows: Array,
    curvatures: Array,
    centres: Array,
    tight: Array,
    rest: Array,
    give: Array,
    prices: Array,
    depths: Array,
) -> bool:
    """Make one pass up the tree and one down. Returns whether `tight` stayed as it was."""
    for row in range(len(rows)):
        left, right = rows[row, 0], rows[row, 1]
        if tight[row]:
            softness = give[left] + give[right]
            pull = softness * curvatures[row]
            rest[row] = (rest[left] + rest[right] + pull * centres[row]) / (1 + pull)
            give[row] = softness / (1 + pull)
        else:
            rest[row], give[row] = centres[row], 1 / curvatures[row]
    settled = True
    for row in range(len(rows) - 1, -1, -1):
        left, right = rows[row, 0], rows[row, 1]
        depths[row] = rest[row] - give[row] * prices[row]
        shortfall = rest[left] + rest[right] - (centres[row] - prices[row] / curvatures[row])
        binds = shortfall > 0
        settled &= binds == tight[row]
        tight[row] = binds
        softness = 1 / curvatures[row] + (give[left] + give[right])
        prices[left] = prices[right] = shortfall / softness if binds else 0.0
    return settled
