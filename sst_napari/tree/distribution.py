"""A tree's probabilities: its marginals, its bias and its samples."""

import copy
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.numbering import renumber
from sst_napari.tree import structure, validation
from sst_napari.tree.bias import BiasCurve, find_bias, lowered_at, reconciled_at
from sst_napari.tree.evidence import Evidence
from sst_napari.tree.pairs import Affinities, choose_pairs
from sst_napari.tree.reconcile import lower_parents
from sst_napari.tree.regions import Regions, Spacing, paint

NO_EVIDENCE = Evidence()


class TreeDistribution:
    """The part of a `Tree` that swaps and storage build on. See there for the parameters."""

    def __init__(
        self,
        superpixels: ArrayLike | Regions,
        children: ArrayLike,
        marginals: ArrayLike | None = None,
        *,
        spacing: Spacing = None,
        evidence: Evidence = NO_EVIDENCE,
        saw_truths: bool = False,
    ) -> None:
        self.children = validation.check_children(children)
        self.leaf_count = len(self.children) + 1
        self.regions = validation.check_superpixels(superpixels, self.leaf_count, spacing)
        if marginals is None:
            if np.shape(children)[1:] != (4,):
                raise InputError("A tree needs marginals; pass them, or a SciPy linkage.")
            heights = np.asarray(children, float)[:, 2]
            marginals = 1 - heights / heights.max(initial=1)
        self.predicted_marginals = validation.check_marginals(marginals, self.leaf_count)
        self.evidence = evidence
        self.saw_truths = saw_truths
        """Whether ground truths shaped the structure, which flatters any score against them."""
        self.bias = 0.0
        self.areas: Array = structure.subtree_sums(self.children, self.regions.areas)
        """Pixels under each node."""

        weights = evidence.node_weights(self.areas[self.children])
        solve = partial(reconciled_at, self.children, self.logits, weights)
        if evidence.seeds is not None:
            solve = partial(lowered_at, self.children, self.logits)
        predicted = self.predicted_marginals[self.leaf_count :]
        if np.all(predicted <= self.predicted_marginals[self.children].prod(axis=1) * (1 + 1e-12)):
            unbiased = lower_parents(self.children, predicted)
        else:
            unbiased = solve(0)
        self._curve = BiasCurve(solve, unbiased)
        self.merge_probabilities: Array = unbiased
        """Each node's chance of merging once both its children have."""
        self.marginals: Array = structure.marginals_of(self.children, unbiased)
        """Each node's chance of lying within one segment: reconciled, and 1 at the leaves."""

    @classmethod
    def from_sums(
        cls, regions: Regions, children: Array, sums: Array, evidence: Evidence, saw_truths: bool
    ) -> Self:
        """Make the tree whose predicted marginals follow from a scorer's node sums."""
        areas = structure.subtree_sums(children, regions.areas)
        marginals = expit(evidence.logits(sums, areas[children]))
        return cls(regions, children, marginals, evidence=evidence, saw_truths=saw_truths)

    @property
    def superpixels(self) -> Array:
        """Each pixel's leaf, from 0 to M - 1."""
        return self.regions.labels

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The distance between pixels along each axis, if it was given."""
        return self.regions.spacing

    @property
    def logits(self) -> Array:
        """The internal nodes' predicted marginals as log-odds, before any bias."""
        logits: Array = logit(self.predicted_marginals[self.leaf_count :])
        return logits

    @cached_property
    def parents(self) -> Array:
        """Each node's parent, and -1 for the root."""
        return structure.parents_of(self.children)

    @cached_property
    def edge_nodes(self) -> Array:
        """The node that merges across each of `regions.edges`."""
        edges = self.regions.edges
        return structure.common_ancestors(self.children, edges[:, 0], edges[:, 1])

    @cached_property
    def affinities(self) -> Affinities:
        """The model's pair affinities or, with no model, those that the tree itself implies."""
        if self.evidence.affinities is not None:
            return self.evidence.affinities
        pairing = choose_pairs(self.regions, self.children)
        nodes = structure.common_ancestors(self.children, pairing.pairs[:, 0], pairing.pairs[:, 1])
        return Affinities(pairing.pairs, self.with_bias(0).marginals[nodes], pairing.weights)

    def with_bias(self, bias: float) -> Self:
        """Return the tree with `bias` added to its logits, in place of any earlier bias.

        Parameters
        ----------
        bias : float
            A higher bias merges more: at one seed, it only coarsens a sample.

        Returns
        -------
        Tree
            It shares its arrays with this one, so the call is cheap.
        """
        if np.isnan(bias):
            raise InputError("The bias is NaN; pass a number, such as 0.")
        tree = copy.copy(self)
        tree.bias = float(bias)
        tree.merge_probabilities = self._curve(bias)
        tree.marginals = structure.marginals_of(self.children, tree.merge_probabilities)
        return tree

    @property
    def expected_segments(self) -> float:
        """The mean number of segments in a sample, counting each piece of background."""
        return float(self.leaf_count - self.marginals[self.leaf_count :].sum())

    def bias_for(self, segments: float) -> float:
        """Find the bias at which samples have about this many segments, for `with_bias`."""
        return find_bias(lambda bias: self.with_bias(bias).expected_segments, segments)

    def sample_nodes(self, count: int = 1, *, seed: int | None = None) -> Array:
        """Draw, as (count, M), the node whose region is each leaf's segment."""
        validation.check_draws(count, seed)
        draws = np.random.default_rng(seed).random((count, self.leaf_count - 1))
        merges = draws < self.merge_probabilities[self.leaf_count :]
        return structure.segment_roots(self.children, merges)

    def cut_nodes(self, threshold: float | None = None) -> Array:
        """Find, as (M,), the node whose region is each leaf's segment in `segmentation`."""
        threshold = self.evidence.threshold if threshold is None else threshold
        merges = self.marginals[None, self.leaf_count :] > threshold
        nodes: Array = structure.segment_roots(self.children, merges)[0]
        return nodes

    @cached_property
    def is_background(self) -> Array:
        """Whether each node's region is mostly background or, among seeds, no grown object."""
        if self.evidence.seeds is not None:
            barren: Array = structure.subtree_sums(self.children, self.evidence.seeds * 1.0) == 0
            barren[: self.leaf_count] = True
            return barren
        if self.evidence.background is None:
            return np.zeros(len(self.areas), bool)
        return np.asarray(self._node_means(self.evidence.background) > 0.5)

    def sample_objects(self, random: np.random.Generator) -> tuple[Array, Array]:
        """Draw, for a mixture's sample, each leaf's node and whether each node is background.

        Objects join the background in one chain, so the paper's sampler drops all the doubtful ones
        together. Here each is there or not by itself, with the same chance.
        """
        merges = random.random(self.leaf_count - 1) < self.merge_probabilities[self.leaf_count :]
        if (presence := self.evidence.presence) is None:
            return structure.segment_roots(self.children, merges[None])[0], self.is_background
        barren = structure.subtree_sums(self.children, (presence == 0) * 1.0) > 0
        is_solid = ~barren[self.leaf_count :]
        nodes, groups = structure.segment_roots(
            self.children, np.array([merges & is_solid, is_solid])
        )
        joins = np.where(self.parents[groups] < 0, 0, self.marginals[self.parents[groups]])
        chances = np.minimum(self._node_means(presence), 1 - joins[self._main_leaves])
        return nodes, barren | (chances <= random.random(self.leaf_count)[self._main_leaves])

    def _node_means(self, leaf_values: Array) -> Array:
        sums = structure.subtree_sums(self.children, leaf_values * self.regions.areas)
        return np.asarray(sums / self.areas)

    def label_leaves(self, nodes: Array) -> Array:
        """Label the segments of one row of nodes from 1, with 0 for background."""
        labels = np.zeros(len(nodes), np.int32)
        objects = ~self.is_background[nodes]
        labels[objects] = renumber(self._main_leaves[nodes[objects]])[1] + 1
        return labels

    def stable_labels(self, nodes: Array, absent: Array | None = None) -> Array:
        """Label the leaves so that, when regions merge, the larger one keeps its label.

        The regions that grow largest have the lowest labels, and so the most distinct colours.
        `absent` takes the place of `is_background`.
        """
        absent = self.is_background if absent is None else absent
        return np.where(absent[nodes], 0, self._stable[nodes]).astype(np.int32)

    @cached_property
    def _stable(self) -> Array:
        reach = np.zeros(self.leaf_count)
        np.maximum.at(reach, self._main_leaves, self.areas)
        labels: Array = np.argsort(np.argsort(-reach, kind="stable"))[self._main_leaves] + 1
        return labels

    @cached_property
    def _main_leaves(self) -> Array:
        return structure.main_leaves(self.children, self.areas)

    def sample_leaves(self, count: int = 1, *, seed: int | None = None) -> Array:
        """Draw segmentations as a label for each superpixel.

        Returns
        -------
        (count, M) array of int
            `sample` is these rows, indexed by `superpixels`.
        """
        rows = [self.label_leaves(nodes) for nodes in self.sample_nodes(count, seed=seed)]
        return np.array(rows, np.int32).reshape(count, self.leaf_count)

    def sample(self, count: int = 1, *, seed: int | None = None) -> Array:
        """Draw segmentations with the paper's sampler, in which each node decides by itself.

        Parameters
        ----------
        count : int, optional
        seed : int, optional
            The same seed gives the same samples.

        Returns
        -------
        (count, *superpixels.shape) array of int
            Labels start at 1, and 0 is background.
        """
        return self.sample_leaves(count, seed=seed).take(self.superpixels, axis=1)

    def segmentation(self, threshold: float | None = None) -> Array:
        """Return the one best segmentation, in which the nodes above a marginal are merged.

        Parameters
        ----------
        threshold : float, optional
            By default the one that the model was validated with, or else 0.5.

        Returns
        -------
        array of int, shaped like `superpixels`
            Labels start at 1, and 0 is background.
        """
        return paint(self.superpixels, self.label_leaves(self.cut_nodes(threshold)))

    def __repr__(self) -> str:
        size = "×".join(map(str, self.superpixels.shape))
        return f"<Tree of {self.leaf_count} superpixels over {size}, bias {self.bias:g}>"
