"""What someone who explores a tree is looking at: the bias, the sample and the lit nodes."""

import numpy as np
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.overlays import dendrogram_layout
from sst_napari.tree.tree import Tree
from sst_napari.workflow.bias_slider import BIAS_RANGE
from sst_napari.workflow.sampling import Sample
from sst_napari.workflow.suggestions import Start, starting_labels


class Explorer:
    """Holds `tree` and its `mixture` at the current bias, and one `sample` of them."""

    tree_opened = Signal()
    """A new tree or none, as opposed to a swap of the last."""
    tree_changed = Signal()
    sample_changed = Signal()
    focus_changed = Signal()

    def __init__(self) -> None:
        self.tree: Tree | None = None
        self.mixture: Mixture | None = None
        self.sample: Sample | None = None
        self.tree_name, self.tree_is_own = "", False
        self.bias, self.seed, self.shows_best, self._mixes = 0.0, 0, False, True
        self.places: Array = np.empty((0, 2))
        """Each node's (x, y) in the dendrogram."""
        self.lit: tuple[int, ...] = ()
        """The nodes whose regions are lit: those pointed at, or else those that are held."""
        self.held: tuple[int, ...] = ()
        self.selected: int | None = None
        """The node whose path to the root is shown."""

    def open_tree(self, tree: Tree | None, name: str = "", *, own: bool = False) -> None:
        """Show a tree, or none. `own` is for one that no model here has made."""
        self.tree_name, self.tree_is_own, self.mixture = name, own, None
        self.bias = tree.bias if tree is not None and tree.bias else self.bias
        self._take(tree, ())
        self.tree_opened.emit()
        self._announce()

    def open_mixture(self, mixture: Mixture, name: str = "") -> None:
        """Draw samples from a mixture. If its first tree is open already, that stays as it is."""
        if self.tree is None or self.tree.regions is not mixture.trees[0].regions:
            self.open_tree(mixture.trees[0], name)
        self.mixture = mixture
        self._redraw()

    def show_swapped(self, tree: Tree, nodes: tuple[int, ...]) -> None:
        """Show another structure over the same superpixels, with some of its nodes lit."""
        self._take(tree, nodes)
        self._announce()

    def use_mixture(self, wanted: bool) -> None:
        """Choose between the mixture's samples and the tree's. A swapped tree gives its own."""
        if wanted != self._mixes:
            self._mixes = wanted
            self._redraw()

    def set_bias(self, bias: float) -> None:
        """Merge more with a higher bias, and less with a lower one."""
        self.bias = float(np.clip(bias, -BIAS_RANGE, BIAS_RANGE))
        self._redraw()

    def ask_for(self, segments: int) -> None:
        """Set the bias so that samples have about this many segments."""
        self.set_bias(self.need_sample().trees.bias_for(segments))

    def set_seed(self, seed: int, *, best: bool = False) -> None:
        """Show this seed's sample or, with `best`, the one best segmentation."""
        self.seed, self.shows_best = seed, best
        self._redraw()

    def resample(self) -> None:
        """Show the next seed's sample."""
        self.set_seed(self.seed + 1)

    def labels(self) -> Array:
        """Return the current sample at full size, numbered from 1."""
        return self.need_sample().labels()

    def starting_labels(self, start: Start) -> Array:
        """Return this sample, the best segmentation or the superpixels, to be edited on `tree`."""
        return starting_labels(self.need_sample().trees, start, self.seed, self.bias)

    def need_sample(self) -> Sample:
        """Return the sample. Raises if there is no tree."""
        if self.sample is None:
            raise InputError("There is no tree yet; press Segment in Explore.")
        return self.sample

    def need_tree(self) -> Tree:
        """Return the tree. Raises if there is none."""
        return self.need_sample().tree

    def point_at(self, node: int | None) -> None:
        """Light a node's two children while the pointer is on it."""
        self.lit = self.held if node is None else self.parts(node)
        self.focus_changed.emit()

    def select(self, node: int | None) -> None:
        """Show a node's children, and its path to the root."""
        self.selected = node
        self.hold(() if node is None else self.parts(node))

    def hold(self, nodes: tuple[int, ...]) -> None:
        """Keep up to two nodes lit."""
        self.held = self.lit = nodes
        self.focus_changed.emit()

    def parts(self, node: int) -> tuple[int, ...]:
        """Return a node's two children, or a leaf itself."""
        row = node - self.need_tree().leaf_count
        return (node,) if row < 0 else tuple(self.need_tree().children[row].tolist())

    def _take(self, tree: Tree | None, held: tuple[int, ...]) -> None:
        self.tree, self.selected, self.held, self.lit = tree, None, held, held
        self.places = np.empty((0, 2)) if tree is None else dendrogram_layout(tree)
        self._draw()

    def _announce(self) -> None:
        for signal in (self.tree_changed, self.sample_changed, self.focus_changed):
            signal.emit()

    def _draw(self) -> None:
        self.sample = None
        if self.tree is not None:
            self.tree = tree = self.tree.with_bias(self.bias)
            self.mixture = mixture = self.mixture and self.mixture.with_bias(self.bias)
            mixes = self._mixes and mixture and mixture.trees[0].children is tree.children
            self.sample = Sample(
                tree, mixture if mixes else None, None if self.shows_best else self.seed
            )

    def _redraw(self) -> None:
        self._draw()
        self.sample_changed.emit()
