"""The first paper's methods (4.3), on any leaves and starting hierarchy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from sst_napari import Tree
from sst_napari.arrays import Array
from sst_napari.metrics.distribution import matching_rand_index, rand_indices
from sst_napari.model.hardware import best_device
from sst_napari.model.node_network import NodeNetwork, node_cues
from sst_napari.model.training.loop import Phase
from sst_napari.model.training.losses import pair_loss
from sst_napari.model.training.merges import node_training_cues
from sst_napari.tree.evidence import Evidence
from sst_napari.tree.linkage import link_regions
from sst_napari.tree.pairs import PairSums
from sst_napari.tree.regions import Regions
from sst_napari.tree.structure import segment_roots
from sst_napari.tree.swaps import Refiner
from sst_napari.tree.truths import TruthSums

SAMPLES = (50, 100)
SPREADS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4)
SWAPS, STEPS = 25, 3000


@dataclass(eq=False)
class Hierarchy:
    """Merges at rising levels over one image's leaves, with that image's truths."""

    regions: Regions
    children: Array
    levels: Array
    sums: TruthSums

    @cached_property
    def _totals(self) -> tuple[Array, Array]:
        return self.sums.inside_sums().sum(axis=1), self.sums.counted_node_sums(self.children)

    def hellinger(self, marginals: Array) -> float:
        """For any marginals of the internal nodes."""
        inside, (together, apart, pairs) = self._totals
        overlap = inside[0] + together @ np.sqrt(marginals) + apart @ np.sqrt(1 - marginals)
        return float(1 - overlap / (inside[2] + pairs.sum()))

    def cuts(self, thresholds: Array) -> Array:
        """(thresholds, M) leaf labels."""
        return segment_roots(self.children, self.levels <= np.reshape(thresholds, (-1, 1)))

    def rand(self, thresholds: Array) -> Array:
        """(thresholds, truths)."""
        distinct, rows = np.unique(self.cuts(thresholds), axis=0, return_inverse=True)
        return rand_indices(distinct, self.sums)[rows]


@dataclass(eq=False)
class Case:
    """One image."""

    contours: Hierarchy
    picture: Array
    features: torch.Tensor
    truths: list[Array]

    @cached_property
    def boykov_jolly(self) -> Hierarchy:
        """Single linkage, by the difference in mean intensity."""
        regions = self.contours.regions
        grey = regions.means(self.picture.mean(axis=2) / 255)
        gaps = np.abs(np.diff(grey[regions.edges])[:, 0]) + 1e-9
        graph = sparse.csr_array((gaps, regions.edges.T.astype(np.int32)), (regions.count,) * 2)
        spanning = minimum_spanning_tree(graph).tocoo()
        pairs, ones = np.c_[spanning.row, spanning.col].astype(np.int64), np.ones(spanning.nnz)
        children, costs = link_regions(
            regions.areas, pairs, ones > 0, spanning.data, ones, 1.0, 0.0
        )
        return Hierarchy(regions, children, np.exp(costs), self.contours.sums)

    @cached_property
    def swapped(self) -> list[Array]:
        """The structure after each swap, when the true marginals choose them."""
        start = self.contours
        pairs = np.column_stack(np.triu_indices(start.regions.count, 1))
        true = PairSums(pairs, start.sums.pair_sums(pairs)[:2])
        tree = Tree.from_sums(
            start.regions, start.children, true.node_sums(start.children), Evidence(), True
        )
        steps = Refiner(tree, self.truths, scorer=true, segment_cost=0).steps(SWAPS)
        return [start.children, *(swap.tree.children for swap in steps)]


def thresholded(
    name: str, val: list[Hierarchy], test: list[Hierarchy], spread: bool
) -> list[list[object]]:
    """One threshold, tuned on val for each score; with `spread`, also a Gaussian around it."""
    grid = np.unique(np.quantile(np.concatenate([h.levels for h in val]), np.linspace(0, 1, 81)))
    by_distance = min(
        grid, key=lambda t: np.mean([h.hellinger(1.0 * (h.levels <= t)) for h in val])
    )
    by_rand = grid[np.mean([h.rand(grid).mean(axis=1) for h in val], axis=0).argmax()]
    distance = np.mean([h.hellinger(1.0 * (h.levels <= by_distance)) for h in test])
    rows: list[list[object]] = [
        [
            name + " single" * spread,
            distance,
            *[np.mean([h.rand(by_rand).mean() for h in test])] * 2,
        ]
    ]
    if not spread:
        return rows
    noise = np.random.default_rng(0).normal(size=max(SAMPLES))

    def merged(h: Hierarchy, width: float) -> Array:
        return 1.0 * (h.levels <= by_distance + width * noise[:, None])

    def tuned(score: Callable[[Hierarchy, float], float]) -> float:
        best = min(SPREADS, key=lambda width: np.mean([score(h, width) for h in val]))
        return float(np.mean([score(h, best) for h in test]))

    matching = [
        -tuned(lambda h, width, n=count: -matching_rand_index(h.rand(by_rand + width * noise[:n])))
        for count in SAMPLES
    ]
    each = tuned(lambda h, width: np.mean([h.hellinger(row) for row in merged(h, width)]))
    pooled = tuned(lambda h, width: h.hellinger(merged(h, width).mean(axis=0)))
    return [
        *rows,
        [f"{name} multiple, per sample", each, *matching],
        [f"{name} multiple, pooled", pooled, *matching],
    ]


def fit_network(train: list[Case], val: list[Case], swapped: bool) -> Callable[[Case], Tree]:
    """Fit the paper's three-layer network, by Adam with dropout and early stopping on val."""

    def structures(case: Case) -> list[Array]:
        return case.swapped if swapped else [case.contours.children]

    def cues(case: Case, children: Array) -> dict[str, torch.Tensor]:
        found = node_training_cues(
            case.features, case.contours.regions, children, case.contours.sums
        )
        return found | {"features": found["features"].half()}

    training = [cues(case, children) for case in train for children in structures(case)[::-10]]
    held_out = [cues(case, structures(case)[-1]) for case in val]
    torch.manual_seed(0)
    network = NodeNetwork(train[0].features.shape[1]).to(best_device())
    Phase(
        "Learning marginals",
        network,
        lambda random: (
            sum(pair_loss(network, training[k]) for k in random.integers(len(training), size=4)) / 4
        ),
        lambda: float(np.mean([pair_loss(network, one).item() for one in held_out])),
        STEPS,
        5e-4,
    ).fit(0)
    network.cpu()

    @torch.no_grad()
    def predict(case: Case) -> Tree:
        regions, children = case.contours.regions, structures(case)[-1]
        return Tree(
            regions,
            children,
            network(node_cues(case.features, regions, children))[0].sigmoid().numpy(),
        )

    return predict


def sampled(name: str, predict: Callable[[Case], Tree], test: list[Case]) -> list[object]:
    scores = []
    for case in test:
        tree, sums = predict(case), case.contours.sums
        distance = Hierarchy(tree.regions, tree.children, tree.logits, sums).hellinger(
            tree.marginals[tree.leaf_count :]
        )
        indices = rand_indices(tree.sample_leaves(max(SAMPLES), seed=0), sums)
        scores.append([distance, *(matching_rand_index(indices[:count]) for count in SAMPLES)])
    return [name, *np.mean(scores, axis=0)]


def baselines(name: str, val: list[Case], test: list[Case]) -> list[list[object]]:
    """Rows of (method, Hellinger, MRI at 50 samples, MRI at 100). `name` is the hierarchy's."""
    leaves = np.mean(
        [[h.hellinger(0 * h.levels), *[h.rand(-1).mean()] * 2] for h in (c.contours for c in test)],
        axis=0,
    )
    return [
        ["Superpixels", *leaves],
        *thresholded(
            "Boykov-Jolly",
            *([c.boykov_jolly for c in cases] for cases in (val, test)),
            spread=False,
        ),
        *thresholded(name, *([c.contours for c in cases] for cases in (val, test)), spread=True),
    ]
