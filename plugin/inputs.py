"""Which of the viewer's layers are the image, the ground truths and the superpixels."""

from functools import partial
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari_plugin.metadata import MODEL, TREE, TRUTH, is_overlay
from sst_napari_plugin.sources import Cut, cut_of, placement_of, read_labels_layer, read_plane
from sst_napari_plugin.state.session import Source
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.timing import debounced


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
        self._cut: Cut | None = None
        self._source: Source | None = None
        self._follows = False
        self._reader = workspace.jobs.lane()
        self._predict_soon = debounced(lambda: workspace.attempt(self._predict_if_following), 150)
        self._read_truths_soon = debounced(lambda: workspace.attempt(self._read_truths), 50)
        viewer.layers.events.inserted.connect(lambda event: self._on_inserted(event.value))
        viewer.layers.events.removed.connect(lambda event: self._on_removed(event.value))
        viewer.dims.events.point.connect(lambda: workspace.attempt(self._on_plane))
        self.session.source_changed.connect(self._on_source)
        for layer in list(viewer.layers):
            self._on_inserted(layer)

    def layers(self, kind: type[Layer]) -> list[Any]:
        """The user's layers of a kind."""
        return [x for x in self.viewer.layers if isinstance(x, kind) and not is_overlay(x)]

    def choose_image(self, layer: Any) -> None:
        self.workspace.annotating.stop_editing()
        if layer is not self.image:
            self.channels, self.truths, self.channel_axis, self._follows = [], [], None, False
            if self.superpixels is not None:
                self.choose_superpixels(None)
        self.image = layer
        if (
            layer is not None
            and (name := layer.metadata.get(MODEL))
            and self.session.model_name != "offline"
        ):
            self.session.configure(model_name=name)
        self._renew()

    def configure(self, **settings: Any) -> None:
        """Set `channels`, `channel_axis` or `visible_only`."""
        vars(self).update(settings)
        if self.image is not None:
            self._renew()

    def choose_truths(self, layers: list[Any]) -> None:
        self.truths = layers
        self._read_truths_soon()
        self.changed.emit()

    def choose_superpixels(self, layer: Any) -> None:
        self.superpixels = layer
        self.session.configure(
            superpixels=None if layer is None else partial(self.labels_of, layer)
        )
        self.changed.emit()

    def labels_of(self, layer: Any) -> Array:
        """A Labels layer's part that lies over the open plane."""
        tree = self.session.tree
        return read_labels_layer(layer, self._cut, None if tree is None else tree.superpixels.shape)

    def segment(self) -> None:
        """Predict now, and again whenever the sliders reach another plane."""
        if self.image is not None and self._source is not None and self._cut == self._current_cut():
            self._source.forget()  # Its pixels may have been edited in place.
        elif self.image is not None:
            self._renew()
        self._follows = True
        self.session.predict()

    def _current_cut(self) -> Cut:
        return cut_of(self.image, self.viewer.dims.point, self.channel_axis, self.visible_only)

    def _renew(self) -> None:
        """Make the source anew. If the layer has no plane to give, this raises."""
        layer, self._cut, self._source = self.image, None, None
        try:
            if layer is not None:
                self._cut = cut = self._current_cut()
                read = partial(read_plane, [layer, *self.channels], cut)
                self._source = Source(layer.name, read, placement_of(layer, cut))
        finally:
            self.session.set_source(self._source)
            self.changed.emit()

    def _on_source(self) -> None:
        if self.session.source is not self._source:
            self.image = self._cut = self._source = None
            self.channels, self.truths, self._follows = [], [], False
            if self.superpixels is not None:
                self.choose_superpixels(None)
            self.changed.emit()
        elif self.truths:
            self._read_truths_soon()

    def _on_plane(self) -> None:
        if self.image is None or self._cut is None or self.image not in self.viewer.layers:
            return
        if self._current_cut().leading != self._cut.leading:
            self._renew()
            self._predict_soon()

    def _predict_if_following(self) -> None:
        if self._follows and self.session.source is not None:
            self.session.predict()

    def _read_truths(self) -> None:
        layers = [] if self.workspace.annotating.is_blind else list(self.truths)
        source = self.session.source

        def take(truths: dict[str, Array]) -> None:
            if self.session.source is source:
                self.workspace.comparison.set_truths(truths)

        self._reader.start(
            lambda job: {layer.name: self.labels_of(layer) for layer in layers}, take
        )

    def _on_inserted(self, layer: Any) -> None:
        if is_overlay(layer):
            return
        layer.events.name.connect(lambda: self.changed.emit())
        for event in ("data", "scale", "translate", "rotate", "affine", "paint"):
            if event in layer.events:
                layer.events[event].connect(self._on_edited)
        if isinstance(layer, Image) and self._is_another_image(layer):
            if self.session.source is None and self._fits(layer):
                self._put_under_tree(layer)
            elif self.workspace.annotating.work is None:
                self.workspace.attempt(partial(self.choose_image, layer))
        elif isinstance(layer, Labels) and layer.metadata.get(TRUTH):
            self.choose_truths([*self.truths, layer])
        elif (tree := layer.metadata.get(TREE)) is not None:
            layer.visible = False
            if self._cut is not None and self._cut.full_shape[-2:] != tree.superpixels.shape:
                self.choose_image(None)
            self.session.adopt(tree, layer.name)
        self.changed.emit()

    def _is_another_image(self, layer: Any) -> bool:
        """A grey one of the open image's shape may be a channel of it, or made from it."""
        is_alike = self.image is not None and layer.data.shape == self.image.data.shape
        return not is_alike or layer.rgb or MODEL in layer.metadata

    def _fits(self, layer: Any) -> bool:
        """Whether an image could be the one that the open tree or truths are about."""
        shapes = [
            x.data.shape for x in self.viewer.layers if x in self.truths or TREE in x.metadata
        ]
        return bool(shapes) and shapes[-1] == layer.data.shape[: layer.ndim]

    def _put_under_tree(self, layer: Any) -> None:
        tree, name, truths = self.session.tree, self.session.tree_name, self.truths
        self.choose_image(layer)
        self.choose_truths(truths)
        if tree is not None:
            self.session.adopt(tree, name)

    def _on_edited(self, event: Any) -> None:
        if event.source in self.truths:
            self._read_truths_soon()
        elif event.source is self.image or event.source in self.channels:
            self.workspace.attempt(self._renew)
            self._predict_soon()

    def _on_removed(self, layer: Any) -> None:
        if layer is self.image:
            self.workspace.attempt(partial(self.choose_image, None))
        elif layer in self.channels:
            self.configure(channels=[other for other in self.channels if other is not layer])
        elif layer in self.truths:
            self.choose_truths([other for other in self.truths if other is not layer])
        elif layer is self.superpixels:
            self.choose_superpixels(None)
        self.changed.emit()
