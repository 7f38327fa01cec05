"""Refining a tree by swaps. A swap is accepted only if the reconciled tree is better for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.tree.distribution import TreeDistribution
from sst_napari.tree.pairs import PairSums, Scorer
from sst_napari.tree.proposals import MAX_TIPS, propose_swaps
from sst_napari.tree.structure import common_ancestors, exchange, path_to_root
from sst_napari.tree.truths import TruthSums

TRIALS_WITH_TRUTHS, TRIALS_ALONE = 150, 60
"""How many proposals are reconciled, best first, before refinement is called done."""
SEGMENT_COST = 0.004
"""With truths, a swap must gain this much for each e-fold rise in the segments of a sample.

Pixel pairs hardly notice small regions, so without it swaps strand them for next to nothing.
"""
MIN_GAIN_WITH_TRUTHS, MIN_GAIN_ALONE = 2e-6, 2e-5
MAX_SWAPS = 500


@dataclass(frozen=True)
class Swap[AnyTree: TreeDistribution]:
    """An exchange of two subtrees, and the tree that results."""

    nodes: tuple[int, int]
    """The two nodes, as numbered before the swap."""
    new_nodes: tuple[int, int]
    """The same two, as numbered in `tree`."""
    tree: AnyTree
    objective: float
    gain: float
    """How much it lowers the objective."""
    merit: float
    """The gain, less the cost of the segments that it adds."""


class Refiner[AnyTree: TreeDistribution]:
    """Applies swaps to `tree`, at bias 0.

    The objective is the Hellinger distance to the truths or, without them, to the model's own
    pair affinities. `scorer` gives the marginals after a swap; by default those affinities do.
    """

    def __init__(
        self,
        tree: AnyTree,
        truths: Sequence[ArrayLike] | None = None,
        *,
        scorer: Scorer | None = None,
        segment_cost: float = SEGMENT_COST,
    ) -> None:
        self._bias = tree.bias
        self.tree: AnyTree = tree.with_bias(0)
        self._evidence = replace(tree.evidence, affinities=tree.affinities)
        self._model = self._target = scorer or tree.affinities.scorer()
        self._guided = truths is not None
        self._segment_cost = segment_cost if self._guided else 0.0
        self._inside, self._total = 0.0, float(tree.affinities.weights.sum())
        if truths is not None:
            self._target = sums = TruthSums(tree.superpixels, truths)
            inside = sums.inside_sums().sum(axis=1)
            self._inside = inside[0]
            self._total = inside[2] + sums.counted_node_sums(tree.children)[2].sum()
            if tree.leaf_count <= MAX_TIPS:
                pairs = np.column_stack(np.triu_indices(tree.leaf_count, 1))
                self._target = PairSums(pairs, sums.pair_sums(pairs)[:2])
        self.objective = self.measure(self.tree)

    def measure(self, tree: AnyTree, sums: Array | None = None) -> float:
        """Compute the objective for a tree over the same superpixels."""
        sums = self._target.node_sums(tree.children) if sums is None else sums
        marginals = tree.marginals[tree.leaf_count :]
        overlap = np.sum(sums * np.sqrt([marginals, 1 - marginals]))
        return float(1 - (self._inside + overlap) / self._total) if self._total else 0.0

    def candidates(self) -> Iterator[Swap[AnyTree]]:
        """Yield swaps that lower the objective, in order of their estimated gain."""
        least = MIN_GAIN_WITH_TRUTHS if self._guided else MIN_GAIN_ALONE
        trials = TRIALS_WITH_TRUTHS if self._guided else TRIALS_ALONE
        proposals, _ = propose_swaps(self.tree, self._model, self._target)
        for one, other in proposals[:trials].tolist():
            swap = self._try(one, other)
            if swap.gain > 0 and swap.merit > least:
                yield swap

    def best(self, among: int = 2) -> Swap[AnyTree] | None:
        """Choose the best of the first few candidates, or None when no swap helps."""
        return max(islice(self.candidates(), among), key=lambda swap: swap.merit, default=None)

    def preview(self, one: int, other: int) -> Swap[AnyTree]:
        """Try any allowable swap, helpful or not. Raises `InputError` for any other."""
        if reason := why_not_allowed(self.tree, one, other):
            raise InputError(reason)
        return self._try(one, other)

    def apply(self, swap: Swap[AnyTree]) -> None:
        """Make a swap's tree the current one."""
        self.tree, self.objective = swap.tree, swap.objective

    def steps(self, max_swaps: int | None = None) -> Iterator[Swap[AnyTree]]:
        """Apply the best swap and yield it, until none helps."""
        for _ in range(MAX_SWAPS if max_swaps is None else max_swaps):
            swap = self.best()
            if swap is None:
                return
            self.apply(swap)
            yield swap

    def run(self, max_swaps: int | None = None) -> AnyTree:
        """Refine the tree, and return it at the bias that the first one had."""
        for _ in self.steps(max_swaps):
            pass
        return self.tree.with_bias(self._bias)

    def _try(self, one: int, other: int) -> Swap[AnyTree]:
        children, numbers = exchange(self.tree.children, one, other)
        sums = self._model.node_sums(children)
        saw_truths = self.tree.saw_truths or self._guided
        tree = self.tree.from_sums(self.tree.regions, children, sums, self._evidence, saw_truths)
        objective = self.measure(tree, sums if self._target is self._model else None)
        renamed = int(numbers[one]), int(numbers[other])
        gain = self.objective - objective
        cost = self._segment_cost * np.log(tree.expected_segments / self.tree.expected_segments)
        return Swap((one, other), renamed, tree, objective, gain, gain - float(cost))


def why_not_allowed(tree: TreeDistribution, one: int, other: int) -> str | None:
    """Say why two nodes cannot be swapped, or return None if they can."""
    if not (0 <= one < len(tree.parents) and 0 <= other < len(tree.parents)) or one == other:
        return f"Pick two different nodes, from 0 to {len(tree.parents) - 1}."
    low, high = sorted((one, other))
    if high in path_to_root(tree.parents, low):
        return f"Node {high} contains node {low}; pick two nodes whose regions do not overlap."
    if tree.parents[one] == tree.parents[other]:
        return f"Nodes {one} and {other} are siblings, so swapping them changes nothing."
    children, numbers = exchange(tree.children, one, other)
    edges = tree.regions.edges
    touching = common_ancestors(children, edges[:, 0], edges[:, 1])
    parted = tree.edge_nodes[~np.isin(numbers[tree.edge_nodes], touching)]
    if len(parted):
        return (
            f"Node {parted.min()} would join two regions that do not touch; "
            "pick nodes that each border the other's sibling."
        )
    return None
