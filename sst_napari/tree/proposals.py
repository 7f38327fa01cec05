"""Enumerating and scoring every allowable swap (first paper, 3.4)."""

import numpy as np

from sst_napari.arrays import Array, compiled, kernel_helper
from sst_napari.tree.distribution import TreeDistribution
from sst_napari.tree.pairs import PairSums, Scorer
from sst_napari.tree.structure import leaf_spans, parents_of, segment_roots

MAX_TIPS = 512
"""In a larger tree, swaps are sought among the nodes above its 512 largest subtrees."""


def propose_swaps(tree: TreeDistribution, model: Scorer, target: Scorer) -> tuple[Array, Array]:
    """List all allowable swaps as (S, 2) nodes, best first, and each one's estimated gain.

    The estimate gives every changed node its own best marginal under `model` and scores that
    against `target`. It ignores equation 3, so it can promise more than reconciling keeps.
    """
    leaves = tree.leaf_count
    if leaves < 3:
        return np.empty((0, 2), np.int64), np.empty(0)
    upper = np.sort(np.argsort(-tree.areas[leaves:], kind="stable")[: MAX_TIPS - 1])
    merges = np.ones((1, leaves - 1), bool)
    merges[0, upper] = False
    tips, groups = np.unique(segment_roots(tree.children, merges)[0], return_inverse=True)
    nodes = np.r_[tips, upper + leaves]
    local = np.zeros(2 * leaves - 1, np.int64)
    local[nodes] = np.arange(len(nodes))

    touching = PairSums(tree.regions.edges, np.ones((1, len(tree.regions.edges))))
    predicted = model.group_sums(groups)
    wanted = predicted if target is model else target.group_sums(groups)
    table = np.concatenate([predicted, wanted, touching.group_sums(groups)]).transpose(1, 2, 0)
    swaps, gains = _score_all(local[tree.children[upper]], table)
    order = np.argsort(-gains, kind="stable")
    return nodes[swaps[order]], gains[order]


def _score_all(children: Array, tip_table: Array) -> tuple[Array, Array]:
    """Find the allowable swaps and their gains, from five sums for each pair of tips.

    The sums are the model's a and b, the target's a and b, and the number of touching pairs.
    """
    tips, count = len(children) + 1, 2 * len(children) + 1
    table = np.zeros((count, count, 5))
    table[:tips, :tips] = tip_table
    _fill_table(children, table)
    siblings, own = np.zeros(count, np.int64), np.zeros((count, 5))
    siblings[children] = children[:, ::-1]
    own[tips:] = table[children[:, 0], children[:, 1]]
    shape = parents_of(children), siblings, leaf_spans(children)
    gains = np.full((count, count), np.nan)
    _climb(shape, table, own, np.empty(count), np.empty(5), np.empty(5), gains)
    allowed = ~np.isnan(gains)
    return np.argwhere(allowed), gains[allowed]


@compiled
def _fill_table(children: Array, table: Array) -> None:
    for row in range(len(children)):
        node, left, right = len(children) + 1 + row, children[row, 0], children[row, 1]
        for other in range(node):
            for part in range(5):
                total = table[left, other, part] + table[right, other, part]
                table[node, other, part] = table[other, node, part] = total


@kernel_helper
def _overlap(sums: Array) -> float:
    """Score against the target the marginal that suits the model, from a node's five sums."""
    norm = np.sqrt(sums[0] * sums[0] + sums[1] * sums[1])
    return float((sums[0] * sums[2] + sums[1] * sums[3]) / norm if norm > 0 else sums[3])


@compiled
def _climb(
    shape: tuple[Array, Array, Array],
    table: Array,
    own: Array,
    before: Array,
    after: Array,
    moved: Array,
    gains: Array,
) -> None:
    parents, siblings, spans = shape
    count = len(parents)
    for node in range(count):
        before[node] = _overlap(own[node])
    for one in range(count - 1):
        for other in range(one + 1, count - 1):
            nested = spans[other, 0] <= spans[one, 0] and spans[one, 1] <= spans[other, 1]
            if nested or siblings[one] == other:
                continue
            # Climb both paths to the common ancestor, the lower node first. Pixel pairs that a
            # node on a path gains are lost by that ancestor.
            here, there, leaving, arriving = one, other, one, other
            gain, allowed = 0.0, True
            for part in range(5):
                moved[part] = 0
            while allowed and parents[here] != parents[there]:
                if parents[here] > parents[there]:
                    here, there, leaving, arriving = there, here, arriving, leaving
                beside, here = siblings[here], parents[here]
                for part in range(5):
                    change = table[arriving, beside, part] - table[leaving, beside, part]
                    after[part] = max(own[here, part] + change, 0.0)
                    moved[part] += change
                allowed = after[4] > 0 or own[here, 4] == 0
                gain += _overlap(after) - before[here]
            top = parents[here]
            if allowed and (own[top, 4] > moved[4] or own[top, 4] == 0):
                for part in range(5):
                    after[part] = max(own[top, part] - moved[part], 0.0)
                gains[one, other] = gain + _overlap(after) - before[top]
