"""The layers that the plugin draws, placed over the image that they belong to."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps import Colormap, CyclicLabelColormap
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.pictures import PALETTE
from sst_napari_plugin.metadata import OWNED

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
    """Finds its layers by identity, so users may rename, reorder and delete them."""

    deleted = Signal(str)
    """The user removed the layer with this key."""

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.layers: dict[str, Any] = {}
        self._placements: dict[str, Array] = {}
        viewer.layers.events.removed.connect(self._on_removed)

    def show(self, key: str, kind: str, data: Any, placement: Array, **style: Any) -> Any:
        """Add a layer, or give the existing one new data. `style` applies only to a new one."""
        layer = self.layers.get(key)
        if layer is None:
            settings = {"name": key, "metadata": {OWNED: True}, **transform(placement), **style}
            layer = self.layers[key] = Layer.create(data, settings, kind)
            if kind == "labels":
                layer.editable = False
            self._keeping_selection(lambda: self.viewer.layers.append(layer))
        else:
            layer.data = data
            if not np.array_equal(placement, self._placements[key]):
                for name, value in transform(placement).items():
                    setattr(layer, name, value)
        self._placements[key] = placement
        return layer

    def hide(self, *keys: str) -> None:
        for key in keys:
            layer = self.layers.pop(key, None)
            if layer is not None and layer in self.viewer.layers:
                self._keeping_selection(partial(self.viewer.layers.remove, layer))

    def release(self, key: str) -> None:
        """Leave a layer to the user."""
        if (layer := self.layers.pop(key, None)) is not None:
            layer.metadata.pop(OWNED, None)

    def _keeping_selection(self, change: Callable[[], object]) -> None:
        layers = self.viewer.layers
        active = layers.selection.active
        mode = getattr(active, "mode", None)
        change()
        if active is not None and active in layers and layers.selection.active is not active:
            layers.selection.active = active
            active.mode = mode

    def _on_removed(self, event: Any) -> None:
        for key, layer in list(self.layers.items()):
            if layer is event.value:
                del self.layers[key]
                self.deleted.emit(key)
