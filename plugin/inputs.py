"""Which of the viewer's layers are the image, the ground truths and the superpixels."""

import math
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import MAX_VOXELS
from sst_napari.io.calibration import unit_named
from sst_napari.io.cuts import Cut, labels_over
from sst_napari.io.masks import as_objects
from sst_napari.workflow.source import Source
from sst_napari_plugin import sources
from sst_napari_plugin.file_layers import origin_of
from sst_napari_plugin.metadata import TREE, TRUTH, is_overlay
from sst_napari_plugin.sources import shape_of
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.timing import debounced

SETTINGS = ("channels", "channel_axis", "visible_only", "level", "volume")


class Inputs:
    """Keeps the session's source, and the comparison's truths, in step with the layers."""

    changed = Signal()

    def __init__(self, viewer: ViewerModel, workspace: Workspace) -> None:
        self.viewer, self.workspace, self.session = viewer, workspace, workspace.session
        self.image: Any = None
        self.channels: list[Any] = []
        """Further image layers that are channels of `image`."""
        self.truths: list[Any] = []
        self.superpixels: Any = None
        self.channel_axis: int | None = None
        self.visible_only = False
        self.level: int | None = None
        """Of a multiscale image; by default the finest that is quick to segment."""
        self.volume: bool | None = None
        """Whether a stack is taken whole; by default if it has a Z axis and the model knows 3D."""
        self.follows = False
        """Whether each plane that the sliders reach is segmented."""
        self._cut: Cut | None = None
        self._source: Source | None = None
        self._model_knows_volumes = self._has_shown_scale_bar = False
        self._reader = workspace.jobs.lane()
        self._predict_soon = debounced(lambda: workspace.attempt(self._predict_if_following), 150)
        self._read_truths_soon = debounced(lambda: workspace.attempt(self._read_truths), 50)
        viewer.layers.events.inserted.connect(lambda event: self._on_inserted(event.value))
        viewer.layers.events.removed.connect(lambda event: self._on_removed(event.value))
        for event in (viewer.dims.events.point, viewer.dims.events.order):
            event.connect(lambda: workspace.attempt(self._on_plane))
        self.session.source_changed.connect(self._on_source)
        for layer in list(viewer.layers):
            self._on_inserted(layer)

    def layers(self, kind: type[Layer]) -> list[Any]:
        """List the user's layers of a kind."""
        return [x for x in self.viewer.layers if isinstance(x, kind) and not is_overlay(x)]

    def channel_layers(self, layer: Any) -> list[Any]:
        """List a layer with the other channels of its scene, in their file's order."""
        if (origin := origin_of(layer)) is None:
            return [layer]
        found = {origin.channel or 0: layer}
        for other in self.layers(Image):
            if (theirs := origin_of(other)) and theirs.image is origin.image:
                found.setdefault(theirs.channel or 0, other)
        return [found[channel] for channel in sorted(found)]

    @property
    def level_shapes(self) -> list[tuple[int, ...]]:
        """The rows and columns of each level of the image; empty unless it is multiscale."""
        levels = sources.levels_of(self.image) if self.image and self.image.multiscale else []
        return [level.shape[: self.image.ndim][-2:] for level in levels]

    @property
    def has_depth(self) -> bool:
        """Whether the image is a stack that could be taken as a volume."""
        return bool(self.image) and sources.depth_axis_of(self.image, self.channel_axis) is not None

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The shape of the part of the image that is worked on."""
        return self._cut.shape if self._cut else None

    @property
    def is_volume(self) -> bool:
        """Whether the image is taken as a volume now."""
        return self._cut is not None and len(self._cut.axes) > 2

    def choose_image(self, layer: Any) -> None:
        """Work on a layer, with all the channels of its scene."""
        self.workspace.annotating.stop_editing()
        if layer is not self.image:
            self._forget()
            self.image = layer
            if (origin := origin_of(layer)) is not None:
                self.channels = [x for x in self.channel_layers(layer) if x is not layer]
                self.channel_axis = 0 if origin.channel is None and not layer.rgb else None
                self._show_scene()
        self._renew()

    def configure(self, **settings: Any) -> None:
        """Set some of `SETTINGS`."""
        if unknown := settings.keys() - SETTINGS:
            raise TypeError(f"There is no setting {min(unknown)!r}; choose from {SETTINGS}.")
        vars(self).update(settings)
        if self.image is not None:
            self._renew()

    def choose_truths(self, layers: list[Any]) -> None:
        """Compare with these Labels layers."""
        self.truths = layers
        self._read_truths_soon()
        self.changed.emit()

    def choose_superpixels(self, layer: Any) -> None:
        """Make trees over a Labels layer's segments, or over the model's own again."""
        self.superpixels = layer
        self.session.configure(
            superpixels=None if layer is None else partial(self.labels_of, layer)
        )
        self.changed.emit()

    def labels_of(self, layer: Any) -> Array:
        """Read a Labels layer's part that lies over the open plane."""
        return labels_over(sources.levels_of(layer), layer.name, self._cut, self.session.shape)

    def segment(self) -> None:
        """Predict now, and again whenever the sliders reach another plane."""
        if self.image is not None:
            self._model_knows_volumes = self.has_depth and (
                self.session.settings.model_name is None or self.session.model().runs_in_3d
            )
            if self._source is not None and self._cut == self._current_cut():
                self._source.forget()  # Its pixels may have been edited in place.
            else:
                self._renew()
        self.follows = True
        self.session.predict()
        if remark := self._describe_cut():
            self.workspace.tell(remark)

    def _describe_cut(self) -> str:
        """Say what was settled for the user, and how to settle it otherwise."""
        cut, origin = self._cut, origin_of(self.image)
        if cut is not None and cut.level and self.level is None:
            return (
                f"This is level {cut.level} of the image, with {'×'.join(map(str, cut.shape))} "
                "pixels. Under More, choose another, or zoom in and tick 'Visible region only'."
            )
        if origin is not None and origin.is_unclear and self.channel_axis is None:
            return (
                f"{origin.image.path.name} does not say whether it holds planes or channels. It is "
                "taken as planes; if they are channels, set 'Channel axis' under More."
            )
        return ""

    def _current_cut(self) -> Cut:
        layer, channel_axis = self.image, self.channel_axis
        axes = sources.plane_axes_of(layer, self.viewer.dims, channel_axis)
        if (depth := sources.depth_axis_of(layer, channel_axis)) is not None:
            spanned = [depth, layer.ndim - 2, layer.ndim - 1]
            is_declared = layer.axis_labels[depth].lower() == "z"
            fits = layer.multiscale or math.prod(shape_of(layer)[k] for k in spanned) <= MAX_VOXELS
            by_default = self._model_knows_volumes and is_declared and fits
            axes = spanned if self.volume or (self.volume is None and by_default) else axes
        return sources.cut_of(
            layer, self.viewer, axes, channel_axis, self.level, visible_only=self.visible_only
        )

    def _renew(self) -> None:
        """Make the source anew. If the layer has no plane to give, this raises."""
        layer, self._cut, self._source = self.image, None, None
        try:
            if layer is not None:
                self._cut = cut = self._current_cut()
                chosen = [layer, *self.channels]
                layers = [
                    x for x in dict.fromkeys(self.channel_layers(layer) + chosen) if x in chosen
                ]
                units, origin = sources.world_units(layer, self.viewer), origin_of(layer)
                self._source = Source(
                    layer.name,
                    partial(sources.read_cut, layers, cut),
                    sources.placement_of(layer, self.viewer, cut),
                    axes=tuple(axis - layer.ndim for axis in cut.axes),
                    units=tuple(units[axis] for axis in cut.axes),
                    channel_names=sources.channel_names_of(layers, cut),
                    is_inverted=bool(origin and origin.image.stored.colour_space == "inverted"),
                )
        finally:
            self.session.set_source(self._source)
            self.changed.emit()

    def _forget(self) -> None:
        """Drop all that was chosen for the last image."""
        self.channels, self.truths, self.follows, self._model_knows_volumes = [], [], False, False
        self.channel_axis = self.level = self.volume = None
        if self.superpixels is not None:
            self.choose_superpixels(None)

    def _show_scene(self) -> None:
        """Show the image in place of the other scenes of its file."""
        origin = origin_of(self.image)
        for layer in self.layers(Image):
            theirs = origin_of(layer)
            if origin and theirs and theirs.scenes[1:] and theirs.scenes is origin.scenes:
                layer.visible = theirs.image is origin.image

    def _on_source(self) -> None:
        source = self.session.source
        is_scaled = source and source.units and unit_named(source.units[-1])
        if is_scaled and not self._has_shown_scale_bar:
            self.viewer.canvas.overlays.scale_bar.visible = self._has_shown_scale_bar = True
        if source is not self._source:
            self.image = self._cut = self._source = None
            self._forget()
            self.changed.emit()
        elif self.truths:
            self._read_truths_soon()

    def _on_plane(self) -> None:
        if self.image is None or self._cut is None or self.image not in self.viewer.layers:
            return
        has_sliders = self.viewer.dims.ndim >= self.image.ndim
        if has_sliders and self._current_cut().position != self._cut.position:
            self._renew()
            self._predict_soon()

    def _predict_if_following(self) -> None:
        if self.follows and self.session.source is not None:
            self.session.predict()

    def _read_truths(self) -> None:
        layers = [] if self.workspace.annotating.is_blind else list(self.truths)
        source = self.session.source

        def take(truths: dict[str, Array]) -> None:
            if self.session.source is source:
                self.workspace.comparison.set_truths(truths)

        self._reader.start(
            lambda job: {layer.name: as_objects(self.labels_of(layer)) for layer in layers}, take
        )

    def _on_inserted(self, layer: Any) -> None:
        if is_overlay(layer):
            return
        layer.events.name.connect(lambda: self.changed.emit())
        for event in ("data", "scale", "translate", "rotate", "affine", "units", "paint"):
            if event in layer.events:
                layer.events[event].connect(self._on_edited)
        if layer.source.parent is None:  # A duplicate changes nothing until it is chosen.
            self.workspace.attempt(partial(self._take_up, layer))
        self.changed.emit()

    def _take_up(self, layer: Any) -> None:
        if isinstance(layer, Image):
            if self.image is not None and layer in self.channel_layers(self.image):
                self.configure(channels=[*self.channels, layer])
            elif self.session.source is None and self._fits(layer):
                self._put_under_tree(layer)
            elif self._is_another_image(layer) and self.workspace.annotating.work is None:
                self.choose_image(layer)
        elif isinstance(layer, Labels) and layer.metadata.get(TRUTH):
            self.choose_truths([*self.truths, layer])
        elif (tree := layer.metadata.get(TREE)) is not None:
            layer.visible = False
            if self.has_depth and self.is_volume != (tree.superpixels.ndim > 2):
                self.configure(volume=not self.is_volume)
            if self._cut is not None and self._cut.shape != tree.superpixels.shape:
                self.choose_image(None)
            self.session.adopt(tree, layer.name)

    def _is_another_image(self, layer: Any) -> bool:
        """One of the open image's size may be a mask of it, a channel of it, or made from it."""
        origin = origin_of(layer)
        if origin is not None and not layer.visible:
            return False
        shape = shape_of(self.image) if self.image is not None else self.session.shape
        if shape is None or shape[-2:] != shape_of(layer)[-2:] or layer.source.sample:
            return True
        is_new = layer.rgb or origin or layer.source.path or layer.ndim > len(shape)
        return bool(is_new) and not _looks_like_mask(layer)

    def _fits(self, layer: Any) -> bool:
        """Tell whether an image could be the one that the open tree or truths are about."""
        shapes = [shape_of(x) for x in self.viewer.layers if x in self.truths or TREE in x.metadata]
        return bool(shapes) and shapes[-1] == shape_of(layer)

    def _put_under_tree(self, layer: Any) -> None:
        tree, name, truths = self.session.tree, self.session.tree_name, self.truths
        self.choose_image(layer)
        self.choose_truths(truths)
        if tree is not None:
            if tree.superpixels.ndim > 2:
                self.configure(volume=True)
            self.session.adopt(tree, name)

    def _on_edited(self, event: Any) -> None:
        if event.source in self.truths:
            self._read_truths_soon()
        elif event.source is self.image or event.source in self.channels:
            self.workspace.attempt(self._renew)
            self._predict_soon()

    def _on_removed(self, layer: Any) -> None:
        if layer is self.image:
            heirs = [x for x in self.channel_layers(layer) if x is not layer]
            self.workspace.attempt(partial(self.choose_image, heirs[0] if heirs else None))
        elif layer in self.channels:
            self.configure(channels=[other for other in self.channels if other is not layer])
        elif layer in self.truths:
            self.choose_truths([other for other in self.truths if other is not layer])
        elif layer is self.superpixels:
            self.choose_superpixels(None)
        self.changed.emit()


def _looks_like_mask(layer: Any) -> bool:
    """Tell whether a layer from a file is flat but for its borders."""
    if not (layer.source.path or origin_of(layer)) or not isinstance(layer.data, np.ndarray):
        return False
    rows = layer.data.reshape(-1, *layer.data.shape[layer.ndim - 1 :])
    rows = rows[:: max(1, len(rows) // 200)]
    return bool(np.mean(rows[:, 1:] == rows[:, :-1]) > 0.8)
