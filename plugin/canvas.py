"""The layers that the plugin draws, placed over the image that they belong to."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import Colormap, CyclicLabelColormap
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.pictures import PALETTE
from sst_napari_plugin.metadata import EDITED, OWNED

PREVIEW_PIXELS = 400_000
"""What changes with every mouse move is drawn at no more than this."""


def label_colours(colours: Any = PALETTE) -> CyclicLabelColormap:
    """Label k gets colour k - 1, cyclically, and 0 none."""
    opaque = np.c_[colours, np.ones(len(colours))]
    return CyclicLabelColormap(colors=np.r_[np.zeros((1, 4)), opaque].astype(np.float32))


def fading(name: str, *colours: tuple[float, float, float]) -> Colormap:
    """From transparent through the colours, which grow more opaque."""
    stops = np.array([colours[0], *colours])
    return Colormap(np.c_[stops, np.linspace(0, 1, len(stops)) ** 0.5], name=f"sst {name}")


def preview_step(shape: tuple[int, ...]) -> int:
    return int(np.ceil(np.sqrt(shape[0] * shape[1] / PREVIEW_PIXELS)))


def on_grid(placement: Array, origin: tuple[int, int] = (0, 0), step: int = 1) -> Array:
    """The placement of an array that has every `step`-th pixel from `origin` on."""
    return np.asarray(placement @ np.array([[step, 0, origin[0]], [0, step, origin[1]], [0, 0, 1]]))


def transform(placement: Array) -> dict[str, Any]:
    """A layer's arguments for a placement: scale and translate, where those can say it."""
    if placement[0, 1] == placement[1, 0] == 0:
        return {"scale": np.diag(placement)[:2], "translate": placement[:2, 2], "affine": np.eye(3)}
    return {"scale": (1, 1), "translate": (0, 0), "affine": placement}


def pixel_at(position: Any, placement: Array, shape: tuple[int, ...]) -> tuple[int, int] | None:
    """The pixel under a point of the world, if there is one."""
    row, column, _ = np.round(np.linalg.solve(placement, [*position[-2:], 1])).astype(int).tolist()
    return (row, column) if 0 <= row < shape[0] and 0 <= column < shape[1] else None


class Canvas:
    """Finds its layers by identity, so users may rename, reorder and delete them.

    Removing a layer makes napari collect garbage, which stalls the window. So a layer that is not
    needed is emptied and hidden, to be used again, until `tidy`.
    """

    deleted = Signal(str)
    """The user removed the layer with this key."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.layers: dict[str, Any] = {}
        self._spare: dict[str, Any] = {}
        self._placements: dict[str, Array] = {}
        viewer.layers.events.removed.connect(self._on_removed)

    def show(self, key: str, kind: str, data: Any, placement: Array, **style: Any) -> Any:
        """Add a layer, or give it new data. A layer that is showing keeps its style."""
        revived = self._spare.pop(key, None)
        layer = self.layers.get(key, revived)
        if layer is None:
            settings = {"name": key, "metadata": {OWNED: True}, **transform(placement), **style}
            layer = Layer.create(data, settings, kind)
            layer.editable = False
            self._keeping_selection(lambda: self.viewer.layers.append(layer))
        else:
            if revived is not None:
                self._bring_up(layer)
            layer.data = data
            layer.editable = layer.metadata.get(EDITED, False)
            if not np.array_equal(placement, self._placements[key]):
                for name, value in transform(placement).items():
                    setattr(layer, name, value)
        if revived is not None:
            for name in style.keys() & {"name", "colormap"}:
                setattr(layer, name, style[name])
            layer.visible = style.get("visible", True)
        self.layers[key], self._placements[key] = layer, placement
        return layer

    def _bring_up(self, layer: Any) -> None:
        """Show a layer again, above any image that was added meanwhile."""
        layers, layer.visible = self.viewer.layers, True
        place = layers.index(layer)
        if any(isinstance(x, Image) and OWNED not in x.metadata for x in list(layers)[place:]):
            self._keeping_selection(lambda: layers.move(place, len(layers)))

    def hide(self, *keys: str) -> None:
        for key in self.layers.keys() & keys:
            layer = self._spare[key] = self.layers.pop(key)
            if isinstance(layer, Labels):
                layer.selected_label = 1  # napari takes a hidden layer for 8-bit.
            layer.visible = True  # Or it would keep its extent and its thumbnail.
            layer.data = np.zeros((1, 1, *layer.data.shape[2:]), layer.data.dtype)
            layer.visible = False

    def tidy(self) -> None:
        """Remove the layers that are not in use."""
        spare, self._spare = list(self._spare.values()), {}

        def remove() -> None:
            with self.viewer.layers.batched_update():
                for layer in spare:
                    self.viewer.layers.remove(layer)

        if spare:
            self._keeping_selection(remove)

    def release(self, key: str) -> None:
        """Leave a layer to the user."""
        if (layer := self.layers.pop(key, None)) is not None:
            layer.metadata.clear()
            for name in ("undo", "redo"):
                vars(layer).pop(name, None)

    def _keeping_selection(self, change: Callable[[], object]) -> None:
        layers = self.viewer.layers
        active = layers.selection.active
        mode = getattr(active, "mode", None)
        change()
        if active is not None and active in layers and layers.selection.active is not active:
            layers.selection.active = active
            active.mode = mode

    def _on_removed(self, event: Any) -> None:
        self._spare = {key: x for key, x in self._spare.items() if x is not event.value}
        for key, layer in list(self.layers.items()):
            if layer is event.value:
                del self.layers[key]
                self.deleted.emit(key)
