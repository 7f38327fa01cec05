"""A weighted mixture of trees over one image, which the first paper leaves as future work."""

import copy
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.numbering import renumber_from_background
from sst_napari.tree import storage
from sst_napari.tree.best_cut import best_cut
from sst_napari.tree.bias import find_bias
from sst_napari.tree.pieces import CommonPieces
from sst_napari.tree.regions import Regions, paint
from sst_napari.tree.structure import common_ancestors
from sst_napari.tree.tree import Tree, tree_from_arrays
from sst_napari.tree.validation import check_draws

LEVELS = (0.005, 0.98)
"""A scene is cut between these marginals. Beyond them it fuses or shatters, as nobody's does."""
SHARPNESS = 1.1
"""Scales the log-odds of a scene's merges: a mixture's trees add doubt by differing."""
VOTING_LEVELS = (np.arange(10) + 0.5) / 10
"""The cuts of each tree that stand in for annotators when the best segmentation is chosen."""


class Mixture:
    """A distribution over segmentations: a tree is drawn by its weight, and then a sample of it.

    One tree fixes one nesting and one set of borders; people differ in both. A tree of a scene is
    cut at one random level of its marginals, so that a sample is fine or coarse throughout, as a
    person's is. In a tree of objects, each object is drawn by itself.

    Parameters
    ----------
    trees : sequence of Tree
        Of one image, at one bias. Their superpixels may differ. The first is the one that swaps,
        the dendrogram and the editor work on.
    weights : sequence of float, optional
        By default equal. They are scaled to sum to 1.

    Attributes
    ----------
    trees : tuple of Tree
        At the mixture's bias.
    weights : array of float
    bias : float

    Raises
    ------
    InputError
        If the trees differ in shape, or the weights do not fit them.

    Examples
    --------
    >>> left = Tree([[0, 1, 2]], [[0, 1], [2, 3]], [1, 0])
    >>> right = Tree([[0, 1, 2]], [[1, 2], [0, 3]], [1, 0])
    >>> Mixture([left, right], [3, 1]).segmentation()
    array([[1, 1, 2]], dtype=int32)
    """

    def __init__(self, trees: Sequence[Tree], weights: ArrayLike | None = None) -> None:
        if len({tree.superpixels.shape for tree in trees}) != 1:
            raise InputError("A mixture needs trees of one image; pass one or more of one shape.")
        given = np.ones(len(trees)) if weights is None else np.asarray(weights, float)
        if given.shape != (len(trees),) or not (given.min() >= 0 and 0 < given.sum() < np.inf):
            raise InputError(f"Pass {len(trees)} weights, none negative and not all 0.")
        self.bias = trees[0].bias
        self.trees = tuple(tree.with_bias(self.bias) for tree in trees)
        self.weights: Array = given / given.sum()
        self._pieces = CommonPieces([tree.regions for tree in trees])

    @property
    def superpixels(self) -> Array:
        """The pieces that all the trees' superpixels cut the image into, numbered from 0."""
        return self._pieces.regions.labels

    @property
    def regions(self) -> Regions:
        """The sizes and contacts of `superpixels`."""
        return self._pieces.regions

    @property
    def areas(self) -> Array:
        """The pixels in each of `superpixels`."""
        return self._pieces.regions.areas

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The distance between pixels along each axis, if it was given."""
        return self.trees[0].spacing

    def with_bias(self, bias: float) -> Mixture:
        """Return the mixture with `bias` in place of any earlier one; see `Tree.with_bias`."""
        mixture = copy.copy(self)
        vars(mixture).pop("_best", None)
        mixture.trees = tuple(tree.with_bias(bias) for tree in self.trees)
        mixture.bias = float(bias)
        return mixture

    @property
    def expected_segments(self) -> float:
        """The mean number of segments in a sample, counting each piece of background."""
        counts = [t.leaf_count - _chances(t)[t.leaf_count :].sum() for t in self.trees]
        return float(self.weights @ counts)

    def bias_for(self, segments: float) -> float:
        """Find the bias at which samples have about this many segments, for `with_bias`."""
        return find_bias(lambda bias: self.with_bias(bias).expected_segments, segments)

    def pair_marginals(self, first: Array, second: Array) -> Array:
        """Compute the chance that two pixels share a segment, for pairs of flat indices."""
        total = np.zeros(len(first))
        for tree, weight in zip(self.trees, self.weights, strict=True):
            leaves = (tree.superpixels.ravel()[side].astype(np.int64) for side in (first, second))
            total += weight * _chances(tree)[common_ancestors(tree.children, *leaves)]
        return np.minimum(total, 1)

    def sample(self, count: int = 1, *, seed: int | None = None) -> Array:
        """Draw segmentations, independently of each other.

        Parameters
        ----------
        count : int, optional
        seed : int, optional
            The same seed gives the same samples, and a higher count only adds to them. At one
            seed, a higher bias only merges more.

        Returns
        -------
        (count, *shape) array of int
            Labels start at 1, and 0 is background.
        """
        draws = self._draw(count, seed)
        samples = np.empty((count, *self.trees[0].superpixels.shape), np.int32)
        for sample, (index, labels) in zip(samples, draws, strict=True):
            sample[...] = paint(self.trees[index].superpixels, _from_one(labels))
        return samples

    def sample_leaves(self, count: int = 1, *, seed: int | None = None) -> Array:
        """Draw the same segmentations as (count, pieces): a label for each of `superpixels`."""
        rows = [_from_one(labels)[self._pieces.leaves[i]] for i, labels in self._draw(count, seed)]
        return np.array(rows, np.int32).reshape(count, len(self.areas))

    def colours(self, seed: int | None) -> Array:
        """Label each of `superpixels` for display: as in a seed's sample or, for None, the best.

        The labels are those of `Tree.stable_labels`, so regions keep theirs as the bias changes.
        """
        index, labels = self._best if seed is None else self._draw(1, seed)[0]
        return np.asarray(labels[self._pieces.leaves[index]])

    def sample_to_edit(self, seed: int | None = None) -> Array:
        """Draw one segmentation, with its borders moved to those of the first tree.

        An `Editor` of that tree can then undo every border exactly.
        """
        index, labels = self._draw(1, seed)[0]
        return paint(self.trees[0].superpixels, _from_one(labels[self._pieces.main_leaves[index]]))

    def segmentation(self) -> Array:
        """Return the one best segmentation, along the borders of the first tree.

        For a scene it is the cut that overlaps the mixture's own segmentations most. For objects
        it is the first tree's.

        Returns
        -------
        array of int
            Labels start at 1, and 0 is background.
        """
        index, labels = self._best
        return paint(self.trees[index].superpixels, _from_one(labels))

    def probabilities(self, samples: int = 200) -> Array:
        """Estimate each pixel's chance of lying in an object, from this many samples.

        It is exact for objects that grow from seeds, whose marginals are those chances.
        """
        tree = self.trees[0]
        if len(self.trees) == 1 and tree.evidence.seeds is not None:
            chances = tree.marginals * ~tree.is_background
            return paint(tree.superpixels, chances[tree.parents[: tree.leaf_count]].astype("f4"))
        votes = np.zeros(len(self.areas), np.float32)
        for index, labels in self._draw(samples, 0):
            votes += (labels > 0)[self._pieces.leaves[index]]
        return paint(self.superpixels, votes / samples)

    def save(self, path: str | Path, *, compress: bool = True) -> None:
        """Write the trees, their weights and the bias as one `.npz` file; see `Tree.save`."""
        storage.write_arrays(storage.mixture_arrays(self.trees, self.weights), Path(path), compress)

    @staticmethod
    def load(path: str | Path) -> Mixture:
        """Read a mixture; see `load_mixture`."""
        return load_mixture(path)

    def __repr__(self) -> str:
        size = "×".join(map(str, self.trees[0].superpixels.shape))
        return f"<Mixture of {len(self.trees)} trees over {size}, bias {self.bias:g}>"

    def _draw(self, count: int, seed: int | None) -> list[tuple[int, Array]]:
        """Draw, for each sample, a tree's index and the stable labels of its leaves."""
        check_draws(count, seed)
        random, draws = np.random.default_rng(seed), []
        for _ in range(count):
            index = int(random.choice(len(self.trees), p=self.weights))
            tree, absent = self.trees[index], None
            if tree.evidence.is_scene:
                level = _sharpened(random.uniform(*_sharpened(LEVELS, SHARPNESS)), 1 / SHARPNESS)
                nodes = tree.cut_nodes(float(level))
            else:
                nodes, absent = tree.sample_objects(random)
            draws.append((index, tree.stable_labels(nodes, absent)))
        return draws

    @cached_property
    def _best(self) -> tuple[int, Array]:
        first = self.trees[0]
        index, nodes = 0, first.cut_nodes()
        if len(self.trees) > 1 and first.evidence.is_scene:
            voters = [
                tree.cut_nodes(level)[leaves]
                for tree, leaves in zip(self.trees, self._pieces.main_leaves, strict=True)
                for level in VOTING_LEVELS
            ]
            weights = self.weights.repeat(len(VOTING_LEVELS))
            cuts = {
                index: best_cut(tree.children, first.regions.areas, voters, weights)
                for index, tree in enumerate(self.trees)
                if self._pieces.has_first_borders[index]
            }
            index = max(cuts, key=lambda index: cuts[index][0])
            nodes = cuts[index][1]
        return index, self.trees[index].stable_labels(nodes)


def load_mixture(path: str | Path) -> Mixture:
    """Read a `.npz` file that `Mixture.save` wrote. A tree's file gives a mixture of one.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    Mixture
        At the bias that it was saved with.

    Raises
    ------
    InputError
        If the file is missing, damaged, or from a later release.
    """
    with storage.opened(Path(path)) as arrays:
        first = tree_from_arrays(arrays)
        others = map(tree_from_arrays, storage.later_trees(arrays, first.regions))
        return Mixture([first, *others], arrays.get("weights"))


def as_mixture(distribution: Tree | Mixture) -> Mixture:
    """Return a mixture as it is, and a tree as a mixture of one."""
    return distribution if isinstance(distribution, Mixture) else Mixture([distribution])


def _chances(tree: Tree) -> Array:
    """Compute each node's chance of being whole in a mixture's sample of this tree."""
    if not tree.evidence.is_scene:
        return tree.marginals
    low, high = _sharpened(LEVELS, SHARPNESS)
    return np.asarray(np.clip((_sharpened(tree.marginals, SHARPNESS) - low) / (high - low), 0, 1))


def _sharpened(chances: ArrayLike, sharpness: float) -> Array:
    return np.asarray(expit(logit(chances) * sharpness))


def _from_one(labels: Array) -> Array:
    return renumber_from_background(labels)[1]
