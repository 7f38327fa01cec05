"""The open image, its tree and the current sample."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from typing import Any, Literal

import numpy as np
from psygnal import Signal
from pydantic import PositiveInt

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.calibration import unit_named
from sst_napari.io.planes import thinned, to_colour
from sst_napari.model.cache import cached_mixture
from sst_napari.model.choosing import DEFAULT, choose_model
from sst_napari.model.imaging import for_image
from sst_napari.model.loading import load_model
from sst_napari.model.model import Model
from sst_napari.pictures import fitted, resize_picture
from sst_napari.study.items import Item
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.overlays import dendrogram_layout
from sst_napari.tree.tree import Tree
from sst_napari.workflow.exploring import BIAS_RANGE, warm_tree
from sst_napari.workflow.suggestions import Start, model_not_trained_on, starting_labels
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.settings import Settings

THUMBNAIL_SIDE = 160


@dataclass(eq=False)
class Source:
    """A plane or volume, with its channels last. It is read by the first job that needs it."""

    name: str
    read: Callable[[], Array]
    placement: Array = field(default_factory=lambda: np.eye(3))
    """From (row, column, 1) to the viewer's world, along `axes`."""
    item: Item | None = None
    """Set for an image of the open study."""
    axes: tuple[int, ...] = (-2, -1)
    """The viewer's axes that it spans, ascending, and counted from the end."""
    units: tuple[Any, ...] | None = None
    """The world's units along those."""
    channel_names: tuple[str, ...] = ()

    @classmethod
    def of(cls, item: Item, plane: Array) -> "Source":
        """Make the source of a study's image, with its pixel size, and ready to be shown."""
        unit = item.calibration().unit if set(item.spacing) != {1} else ""
        source = cls(item.id, lambda: plane, np.diag([*item.spacing, 1.0]), item)
        source.axes, source.units = (
            tuple(range(1 - plane.ndim, 0)),
            (unit or "pixel",) * (plane.ndim - 1),
        )
        source.channel_names = item.open().channel_names
        _ = source.picture, source.thumbnail
        return source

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

    @property
    def pixel_size(self) -> tuple[list[float], str]:
        """A pixel's size along each axis, and its unit, which is "" if it is unknown."""
        units = {unit_named(unit) for unit in self.units or [""]}
        unit = units.pop() if len(units) == 1 else ""
        return np.linalg.norm(self.placement[:-1, :-1], axis=0).tolist(), unit

    def forget(self) -> None:
        """Read the plane again when it is next needed."""
        vars(self).pop("plane", None)

    @cached_property
    def thumbnail(self) -> Array:
        picture = to_colour(thinned(middle(self.plane, 3), 100_000))
        return resize_picture(picture, fitted(picture.shape, THUMBNAIL_SIDE))


def middle(array: Array, ndim: int = 2) -> Array:
    """Return a volume's middle plane, or a plane itself, which has `ndim` axes."""
    return array if array.ndim == ndim else np.asarray(array[len(array) // 2])


class TreeSettings(Settings):
    """How trees are predicted and shown."""

    model_name: str | None = None
    """With None, each image gets the shipped model that suits it."""
    imaging: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it.)
    """Options of `Model.with_options`."""
    superpixels: PositiveInt | Callable[[], Any] | None = None
    """A count, or a reader of the user's own."""
    overlays: frozenset[Literal["sample", "superpixels", "tree", "borders", "uncertainty"]] = (
        frozenset({"sample", "superpixels", "tree"})
    )
    playing: bool = False
    one_tree: bool = False
    """Draw samples from the first tree by the paper's sampler, and not from the mixture."""

    @property
    def superpixel_count(self) -> int | None:
        return None if callable(self.superpixels) else self.superpixels


class Session:
    """`tree` is at the current bias.

    The sample is a table over `pieces`, which are the tree's or the mixture's superpixels:
    `colours` has a label for each, which it keeps from one sample to the next.
    """

    source_changed = Signal()
    tree_opened = Signal()
    """A new tree or none, as opposed to a swap of the last."""
    tree_changed = Signal()
    sample_changed = Signal()
    focus_changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.lane = jobs, jobs.lane()
        self.source: Source | None = None
        self.tree: Tree | None = None
        self.tree_name, self.tree_is_own = "", False
        self.settings = TreeSettings()
        self.settings.events.one_tree.connect(self._redraw)
        self.mixture: Mixture | None = None
        self.pieces = self.colours = np.empty(0, np.int32)
        self._suited, self._needs_tree = ("", DEFAULT), False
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
        return np.eye(len(self.axes) + 1) if self.source is None else self.source.placement

    @property
    def axes(self) -> tuple[int, ...]:
        """The viewer's axes that the image spans."""
        return self.source.axes if self.source else tuple(range(-len(self.shape or (1, 1)), 0))

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The shape of the image's labels, once it is known without reading it."""
        if self.tree is not None:
            return tuple(self.tree.superpixels.shape)
        return (
            self.source.plane.shape[:-1] if self.source and "plane" in vars(self.source) else None
        )

    @property
    def model_name(self) -> str:
        """The model that is chosen or, if none is, the one that suited the last image."""
        return self.settings.model_name or self._suited[1]

    @property
    def sampled(self) -> Tree | Mixture:
        """What samples are drawn from: after a swap, the swapped tree."""
        tree, mixture = self.need_tree(), self.mixture
        is_whole = mixture is not None and mixture.trees[0].children is tree.children
        return (
            mixture
            if mixture and is_whole and not (self.settings.one_tree or self._needs_tree)
            else tree
        )

    def configure(self, **settings: Any) -> None:
        """Set fields of `TreeSettings`. A wrong one raises `InputError`, and sets none."""
        if isinstance(name := settings.get("model_name"), PathLike):
            settings["model_name"] = str(name)
        self.settings.configure(**settings)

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
        """Predict the open image's first tree, show it, and go on to its mixture."""
        source, settings = self.source, self.settings
        if source is None:
            raise InputError("There is no image; open one, or choose File > Open Sample.")
        model, imaging, superpixels = self.model(), settings.imaging, settings.superpixels
        chooses = settings.model_name is None and self._suited[0] != source.name

        def work(job: Job) -> tuple[Mixture, str]:
            used, plane, names, notes = model, source.plane, source.channel_names, []
            if chooses:
                choice = choose_model({source.name: middle(plane, 3)}, job)
                used, notes = load_model(choice.model).with_options(**imaging), [choice.summary()]
                job.send(partial(setattr, self, "_suited", (source.name, choice.model)))
            if source.item:
                used = model_not_trained_on(used, plane, source.item) or used
            if notes := [
                *filter(None, [*notes, used.config.imaging.describe_choice(plane, names)])
            ]:
                job.send(partial(self.jobs.told.emit, " ".join(notes)))
            _, own = source.thumbnail, superpixels() if callable(superpixels) else superpixels

            def show_first(tree: Tree) -> None:
                job.send(partial(self.open_tree, warm_tree(tree), used.name))

            mixture = cached_mixture(for_image(used, plane, names), plane, own, job, show_first)
            warm_tree(mixture.trees[0])
            _ = mixture.superpixels, mixture.colours(None), mixture.with_bias(BIAS_RANGE).colours(0)
            return mixture, used.name

        def done(result: tuple[Mixture, str]) -> None:
            if self.tree is None or self.tree.regions is not result[0].trees[0].regions:
                self.open_tree(result[0].trees[0], result[1])
            self.mixture = result[0]
            self._redraw()

        self.lane.start(work, done, "Reading the image")

    def adopt(self, tree: Tree, name: str) -> None:
        """Open a tree that was made elsewhere."""
        self.lane.start(
            lambda job: warm_tree(tree),
            lambda ready: self.open_tree(ready, name, own=True),
            "Opening",
        )

    def open_tree(self, tree: Tree | None, name: str = "", *, own: bool = False) -> None:
        self.tree_name, self.tree_is_own, self.mixture = name, own, None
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
            self.tree = self.tree.with_bias(self.bias)
            self.mixture = self.mixture and self.mixture.with_bias(self.bias)
            self.pieces = self.sampled.superpixels
            self.colours = self.colours_of(None if self.shows_best else self.seed)

    def _redraw(self) -> None:
        self._draw()
        self.sample_changed.emit()

    def colours_of(self, seed: int | None) -> Array:
        """Label each of `pieces` as in a seed's sample or, for None, in the best segmentation."""
        if isinstance(sampled := self.sampled, Mixture):
            return sampled.colours(seed)
        if seed is None:
            return sampled.stable_labels(sampled.cut_nodes())
        is_present = sampled.sample_leaves(1, seed=seed)[0] > 0
        return np.asarray(sampled.stable_labels(sampled.sample_nodes(1, seed=seed)[0]) * is_present)

    def segment_at(self, pixel: tuple[int, ...]) -> int:
        """Return the node that is a pixel's segment in the tree's own sample."""
        tree = self.need_tree()
        nodes = tree.cut_nodes() if self.shows_best else tree.sample_nodes(1, seed=self.seed)[0]
        return int(nodes[tree.superpixels[pixel]])

    def insist_on_tree(self, needed: bool) -> None:
        """Draw samples from the first tree for now, whatever the settings say."""
        if needed != self._needs_tree:
            self._needs_tree = needed
            self._redraw()

    def set_bias(self, bias: float) -> None:
        self.bias = float(np.clip(bias, -BIAS_RANGE, BIAS_RANGE))
        self._redraw()

    def ask_for(self, segments: int) -> None:
        """Set the bias so that samples have about this many segments."""
        self.set_bias(self.sampled.bias_for(segments))

    def set_seed(self, seed: int, *, best: bool = False) -> None:
        """Show this seed's sample or, with `best`, the one best segmentation."""
        self.seed, self.shows_best = seed, best
        self._redraw()

    def resample(self) -> None:
        self.set_seed(self.seed + 1)

    def thumbnail(self) -> Array:
        """The image, small; black for a tree that has none."""
        return self.source.thumbnail if self.source else np.zeros((8, 8, 3), np.uint8)

    def labels(self) -> Array:
        """The current sample at full size, numbered from 1."""
        return (
            self.sampled.segmentation()
            if self.shows_best
            else self.sampled.sample(1, seed=self.seed)[0]
        )

    def starting_labels(self, start: Start) -> Array:
        """Return this sample, the best segmentation or the superpixels, to be edited on `tree`."""
        return starting_labels(self.sampled, start, self.seed, self.bias)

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
