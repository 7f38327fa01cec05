"""The open image, its tree and the current sample."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.planes import thinned, to_colour
from sst_napari.model.cache import cached_tree
from sst_napari.model.loading import load_model
from sst_napari.model.model import Model
from sst_napari.pictures import fitted, resize_picture
from sst_napari.study.items import Item
from sst_napari.tree.overlays import dendrogram_layout
from sst_napari.tree.regions import paint
from sst_napari.tree.tree import Tree
from sst_napari.workflow.starts import unspoiled
from sst_napari_plugin.state.jobs import Job, Jobs

BIAS_RANGE = 8.0
THUMBNAIL_SIDE = 160


@dataclass(eq=False)
class Source:
    """A plane to work on. It is read by the first job that needs it."""

    name: str
    read: Callable[[], Array]
    placement: Array = field(default_factory=lambda: np.eye(3))
    """From (row, column, 1) to the viewer's world."""
    item: Item | None = None
    """Set for an image of the open study."""

    @cached_property
    def plane(self) -> Array:
        return self.read()

    @cached_property
    def picture(self) -> Array:
        """The plane as one napari layer can show it: grey as it is, or else as 8-bit RGB."""
        if self.plane.shape[-1] == 1:
            return self.plane[..., 0]
        is_rgb = self.plane.shape[-1] == 3 and self.plane.dtype == np.uint8
        return self.plane if is_rgb else to_colour(self.plane)

    def forget(self) -> None:
        """Read the plane again when it is next needed."""
        vars(self).pop("plane", None)

    @cached_property
    def thumbnail(self) -> Array:
        picture = to_colour(thinned(self.plane, 100_000))
        return resize_picture(picture, fitted(picture.shape, THUMBNAIL_SIDE))


def warmed(tree: Tree) -> Tree:
    """Do in a worker what the first drag of the slider would otherwise wait for."""
    for bias in (-BIAS_RANGE, BIAS_RANGE):
        tree.with_bias(bias)
    tree.stable_labels(tree.sample_nodes(1, seed=0)[0])
    for kind in (np.uint8, np.uint16, np.uint32, np.int32):
        paint(tree.superpixels[:1], tree.label_leaves(tree.cut_nodes()).astype(kind))
    dendrogram_layout(tree)
    _ = tree.parents, tree.edge_nodes
    return tree


class Session:
    """`tree` is at the current bias, and `nodes` gives each leaf's segment in the sample."""

    source_changed = Signal()
    tree_opened = Signal()
    """A new tree or none, as opposed to a swap of the last."""
    tree_changed = Signal()
    sample_changed = Signal()
    focus_changed = Signal()
    settings_changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        self.lane = jobs.lane()
        self.source: Source | None = None
        self.tree: Tree | None = None
        self.tree_name, self.tree_is_own = "", False
        self.nodes: Array = np.empty(0, np.int64)
        self.model_name = "photo"
        self.imaging: dict[str, Any] = {}
        self.superpixels: int | Callable[[], Array] | None = None
        """A count, or a reader of the user's own."""
        self.bias, self.seed, self.shows_best, self.playing = 0.0, 0, False, False
        self.overlays = {"sample", "superpixels", "tree"}
        self.lit: tuple[int, ...] = ()
        """The nodes whose regions are lit: those pointed at, or else those that are held."""
        self.held: tuple[int, ...] = ()
        self.selected: int | None = None
        """The node whose path to the root is shown."""

    @property
    def placement(self) -> Array:
        return np.eye(3) if self.source is None else self.source.placement

    def configure(self, **settings: Any) -> None:
        """Set `model_name`, `imaging`, `superpixels`, `overlays` or `playing`."""
        vars(self).update(settings)
        self.settings_changed.emit()

    def show_overlay(self, name: str, shown: bool) -> None:
        self.configure(overlays=self.overlays | {name} if shown else self.overlays - {name})

    def model(self) -> Model:
        """Read afresh, so that a model that was trained again is never stale."""
        return load_model(self.model_name).with_options(**self.imaging)

    def set_source(self, source: Source | None) -> None:
        self.lane.cancel()
        self.open_tree(None)
        self.source = source
        self.source_changed.emit()

    def predict(self) -> None:
        source, model, superpixels = self.source, self.model(), self.superpixels
        if source is None:
            raise InputError("There is no image; open one, or choose File > Open Sample.")

        def work(job: Job) -> tuple[Tree, str]:
            used = (unspoiled(model, source.plane) or model) if source.item else model
            own = superpixels() if callable(superpixels) else superpixels
            tree = warmed(cached_tree(used, source.plane, own, job))
            _ = source.thumbnail
            return tree, used.name

        self.lane.start(work, lambda result: self.open_tree(*result), "Reading the image")

    def adopt(self, tree: Tree, name: str) -> None:
        """Open a tree that was made elsewhere."""
        self.lane.start(
            lambda job: warmed(tree), lambda ready: self.open_tree(ready, name, own=True), "Opening"
        )

    def open_tree(self, tree: Tree | None, name: str = "", *, own: bool = False) -> None:
        self.tree_is_own = own
        self.tree_name, self.playing = name, self.playing and tree is not None
        self.bias = tree.bias if tree is not None and tree.bias else self.bias
        self._take(tree, ())
        self.tree_opened.emit()
        self._announce()

    def show_swapped(self, tree: Tree, nodes: tuple[int, ...]) -> None:
        """Show another structure over the same superpixels, with some of its nodes lit."""
        self._take(tree, nodes)
        self._announce()

    def _take(self, tree: Tree | None, held: tuple[int, ...]) -> None:
        self.tree, self.selected, self.held, self.lit = tree, None, held, held
        self._draw()

    def _announce(self) -> None:
        for signal in (self.tree_changed, self.sample_changed, self.focus_changed):
            signal.emit()

    def _draw(self) -> None:
        if self.tree is not None:
            self.tree = tree = self.tree.with_bias(self.bias)
            self.nodes = (
                tree.cut_nodes() if self.shows_best else tree.sample_nodes(1, seed=self.seed)[0]
            )

    def set_bias(self, bias: float) -> None:
        self.bias = float(np.clip(bias, -BIAS_RANGE, BIAS_RANGE))
        self._draw()
        self.sample_changed.emit()

    def ask_for(self, segments: int) -> None:
        """Set the bias so that samples have about this many segments."""
        self.set_bias(self.need_tree().bias_for(segments))

    def set_seed(self, seed: int, *, best: bool = False) -> None:
        """Show this seed's sample or, with `best`, the one best segmentation."""
        self.seed, self.shows_best = seed, best
        self.set_bias(self.bias)

    def resample(self) -> None:
        self.set_seed(self.seed + 1)

    def thumbnail(self) -> Array:
        """The image, small; black for a tree that has none."""
        return self.source.thumbnail if self.source else np.zeros((8, 8, 3), np.uint8)

    def labels(self) -> Array:
        """The current sample at full size, numbered from 1."""
        tree = self.need_tree()
        return paint(tree.superpixels, tree.label_leaves(self.nodes))

    def need_tree(self) -> Tree:
        if self.tree is None:
            raise InputError("There is no tree yet; press Segment in Explore.")
        return self.tree

    def point_at(self, node: int | None) -> None:
        """Light a node's two children while the pointer is on it."""
        lit = self.held if node is None else self.parts(node)
        if lit != self.lit:
            self.lit = lit
            self.focus_changed.emit()

    def select(self, node: int | None) -> None:
        self.selected = node
        self.hold(() if node is None else self.parts(node))

    def hold(self, nodes: tuple[int, ...]) -> None:
        self.held = self.lit = nodes
        self.focus_changed.emit()

    def parts(self, node: int) -> tuple[int, ...]:
        """A node's two children, or a leaf itself."""
        tree = self.need_tree()
        return (
            (node,)
            if node < tree.leaf_count
            else tuple(tree.children[node - tree.leaf_count].tolist())
        )
