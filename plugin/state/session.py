"""The open image, its tree and the current sample."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any, Literal

import numpy as np
from psygnal import EventedModel, Signal
from pydantic import ConfigDict, PositiveInt

from sst_napari.arrays import Array
from sst_napari.errors import InputError, validating
from sst_napari.io.planes import thinned, to_colour
from sst_napari.model.cache import cached_tree
from sst_napari.model.loading import load_model
from sst_napari.model.model import Model
from sst_napari.pictures import fitted, resize_picture
from sst_napari.study.items import Item
from sst_napari.tree.overlays import dendrogram_layout
from sst_napari.tree.regions import paint
from sst_napari.tree.tree import Tree
from sst_napari.workflow.exploring import BIAS_RANGE, warm_tree
from sst_napari.workflow.starts import unspoiled
from sst_napari_plugin.state.jobs import Job, Jobs

THUMBNAIL_SIDE = 160


@dataclass(eq=False)
class Source:
    """A plane to work on. It is read by the first job that needs it."""

    name: str
    read: Callable[[], Array]
    placement: Array = field(default_factory=lambda: np.eye(3))
    """From (row, column, 1) to the viewer's world, along `axes`."""
    item: Item | None = None
    """Set for an image of the open study."""
    axes: tuple[int, int] = (-2, -1)
    """The viewer's two axes that the plane spans, ascending, and counted from the end."""
    units: tuple[Any, Any] | None = None
    """The world's units along those."""
    channel_names: tuple[str, ...] = ()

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


class Settings(EventedModel):
    """How trees are predicted and shown. Each field has a signal in `events`."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True, protected_namespaces=())

    model_name: str = "photo"
    imaging: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it.)
    """Options of `Model.with_options`."""
    superpixels: PositiveInt | Callable[[], Any] | None = None
    """A count, or a reader of the user's own."""
    overlays: frozenset[Literal["sample", "superpixels", "tree", "borders", "uncertainty"]] = (
        frozenset({"sample", "superpixels", "tree"})
    )
    playing: bool = False

    @property
    def superpixel_count(self) -> int | None:
        return None if callable(self.superpixels) else self.superpixels


class Session:
    """`tree` is at the current bias.

    For each of its leaves, `nodes` has the node of its segment in the sample, `leaves` its label
    from 1, and `colours` a label that it keeps from one sample to the next.
    """

    source_changed = Signal()
    tree_opened = Signal()
    """A new tree or none, as opposed to a swap of the last."""
    tree_changed = Signal()
    sample_changed = Signal()
    focus_changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        self.lane = jobs.lane()
        self.source: Source | None = None
        self.tree: Tree | None = None
        self.tree_name, self.tree_is_own = "", False
        self.settings = Settings()
        self.nodes = self.leaves = self.colours = np.empty(0, np.int64)
        self.places: Array = np.empty((0, 2))
        """Each node's (x, y) in the dendrogram."""
        self.bias, self.seed, self.shows_best = 0.0, 0, False
        self.lit: tuple[int, ...] = ()
        """The nodes whose regions are lit: those pointed at, or else those that are held."""
        self.held: tuple[int, ...] = ()
        self.selected: int | None = None
        """The node whose path to the root is shown."""

    @property
    def placement(self) -> Array:
        return np.eye(3) if self.source is None else self.source.placement

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The plane's rows and columns, once they are known without reading it."""
        if self.tree is not None:
            return tuple(self.tree.superpixels.shape)
        return self.source.plane.shape[:2] if self.source and "plane" in vars(self.source) else None

    @property
    def model_name(self) -> str:
        return self.settings.model_name

    def configure(self, **settings: Any) -> None:
        """Set fields of `Settings`. A wrong name or value raises `InputError`, and sets none."""
        if isinstance(name := settings.get("model_name"), PathLike):
            settings["model_name"] = str(name)
        with validating("The session"):
            checked = Settings(**settings)
        for name in settings:
            setattr(self.settings, name, getattr(checked, name))

    def show_overlay(self, name: str, shown: bool) -> None:
        overlays = self.settings.overlays
        self.configure(overlays=overlays | {name} if shown else overlays - {name})

    def model(self) -> Model:
        """Read the model afresh, so that one that was trained again is never stale."""
        return load_model(self.model_name).with_options(**self.settings.imaging)

    def set_source(self, source: Source | None) -> None:
        self.lane.cancel()
        self.open_tree(None)
        self.source = source
        self.source_changed.emit()

    def predict(self) -> None:
        source, model, superpixels = self.source, self.model(), self.settings.superpixels
        if source is None:
            raise InputError("There is no image; open one, or choose File > Open Sample.")

        def work(job: Job) -> tuple[Tree, str]:
            used = (unspoiled(model, source.plane) or model) if source.item else model
            own = superpixels() if callable(superpixels) else superpixels
            tree = warm_tree(cached_tree(used, source.plane, own, job))
            _ = source.thumbnail
            return tree, used.name

        self.lane.start(work, lambda result: self.open_tree(*result), "Reading the image")

    def adopt(self, tree: Tree, name: str) -> None:
        """Open a tree that was made elsewhere."""
        self.lane.start(
            lambda job: warm_tree(tree),
            lambda ready: self.open_tree(ready, name, own=True),
            "Opening",
        )

    def open_tree(self, tree: Tree | None, name: str = "", *, own: bool = False) -> None:
        self.tree_name, self.tree_is_own = name, own
        self.settings.playing &= tree is not None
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
        self.places = np.empty((0, 2)) if tree is None else dendrogram_layout(tree)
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
            self.leaves, self.colours = (
                tree.label_leaves(self.nodes),
                tree.stable_labels(self.nodes),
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
        return paint(self.need_tree().superpixels, self.leaves)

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
