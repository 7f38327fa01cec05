"""The open image, its tree and the current sample."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import Any, Literal

import numpy as np
from psygnal import Signal
from pydantic import PositiveInt

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.model.choosing import DEFAULT
from sst_napari.model.loading import load_model
from sst_napari.model.model import Model
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.tree import Tree
from sst_napari.workflow.bias_slider import warm_tree
from sst_napari.workflow.explorer import Explorer
from sst_napari.workflow.sampling import mixture_to_explore, suited_model
from sst_napari.workflow.source import Source as Source
from sst_napari.workflow.suggestions import model_not_trained_on
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.settings import Settings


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


class Session(Explorer):
    """Explores the trees that a model predicts for the open image."""

    source_changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.jobs, self.lane, self.settings = jobs, jobs.lane(), TreeSettings()
        self.source: Source | None = None
        self._suited: tuple[object, str] = None, DEFAULT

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
        source = self.source
        return source.plane.shape[:-1] if source and "plane" in vars(source) else None

    @property
    def model_name(self) -> str:
        """The model that is chosen or, if none is, the one that suited the last image."""
        return self.settings.model_name or self._suited[1]

    @property
    def suited_name(self) -> str:
        """The model that was found to suit the open image, if one has been looked for."""
        source, (image, name) = self.source, self._suited
        return name if source and image == (source.name, len(source.axes)) else ""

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
        self.settings.playing = False
        self.source = source
        self.source_changed.emit()

    def predict(self) -> None:
        """Predict the open image's first tree, show it, and go on to its mixture."""
        source, settings = self.source, self.settings
        if source is None:
            raise InputError("There is no image; open one, or choose File > Open Sample.")
        model, imaging, superpixels = self.model(), settings.imaging, settings.superpixels
        image = source.name, len(source.axes)
        chooses = settings.model_name is None and self._suited[0] != image

        def work(job: Job) -> tuple[Mixture, str]:
            used, plane, names, note = model, source.plane, source.channel_names, ""
            if chooses:
                name, note = suited_model(source.name, plane, job)
                used = load_model(name).with_options(**imaging)
                job.send(partial(setattr, self, "_suited", (image, name)))
            if source.item:
                used = model_not_trained_on(used, plane, source.item) or used
            if note := f"{note} {used.config.imaging.describe_choice(plane, names)}".strip():
                job.send(partial(self.jobs.told.emit, note))
            _, own = source.thumbnail, superpixels() if callable(superpixels) else superpixels

            def show(tree: Tree) -> None:
                job.send(partial(self.open_tree, tree, used.name))

            spacing = source.pixel_size[0]
            return mixture_to_explore(used, plane, names, spacing, own, job, show), used.name

        self.lane.start(work, lambda found: self.open_mixture(*found), "Reading the image")

    def adopt(self, tree: Tree, name: str) -> None:
        """Open a tree that was made elsewhere."""
        show = partial(self.open_tree, name=name, own=True)
        self.lane.start(lambda job: warm_tree(tree), show, "Opening")

    def thumbnail(self) -> Array:
        """Return the image, small; black for a tree that has none."""
        return self.source.thumbnail if self.source else np.zeros((8, 8, 3), np.uint8)
