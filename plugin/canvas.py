"""The layers that the plugin draws, placed over the image that they belong to."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from sst_napari.arrays import Array
from sst_napari_plugin.metadata import EDITED, OWNED
from sst_napari_plugin.state.jobs import Jobs
from sst_napari_plugin.timing import debounced

PREVIEW_PIXELS = 400_000
"""What changes with every mouse move is drawn at no more than this."""
SPARE_MILLISECONDS = 1000
CLICK_SLACK = 3
"""Screen pixels that the pointer may move in a click."""
DEFAULT_STYLES: dict[str, dict[str, Any]] = {
    "image": {"opacity": 1, "interpolation2d": "nearest"},
    "labels": {"opacity": 0.7},
}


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


def on_click(action: Callable[[Any], object]) -> Callable[[Any, Any], Iterator[None]]:
    """A mouse callback that gives `action` the world position of a click, and ignores drags."""

    def follow(viewer: Any, event: Any) -> Iterator[None]:
        start = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        if np.abs(event.pos - start).max() <= CLICK_SLACK:
            action(event.position)

    return follow


class Canvas:
    """Finds its layers by identity, so users may rename, reorder and delete them.

    Adding a layer is slow. So one that is not needed is emptied and hidden, and is removed only if
    it has not served as another within a moment.
    """

    deleted = Signal(str)
    """The user removed the layer with this key."""

    def __init__(self, viewer: ViewerModel, jobs: Jobs) -> None:
        self.viewer, self._jobs = viewer, jobs
        self.layers: dict[str, Any] = {}
        self._spare: dict[Any, str] = {}
        """Hidden layers, each with the pool that it belongs to."""
        self._pools: dict[str, str] = {}
        self._placements: dict[str, Array] = {}
        self._tidy_soon = debounced(lambda: jobs.post(self._tidy), SPARE_MILLISECONDS)
        jobs.changed.connect(self._put_off_tidying)
        viewer.mouse_move_callbacks.append(self._put_off_tidying)
        viewer.layers.events.removed.connect(self._on_removed)

    def show(
        self, key: str, kind: str, data: Any, placement: Array, pool: str = "", **style: Any
    ) -> Any:
        """Add a layer, or give it new data. A layer that is showing keeps its style.

        A layer with hooks or axes of its own names a `pool`, and is only reused within it.
        """
        self._put_off_tidying()
        self._pools[key] = pool = pool or kind
        layer, settings = self.layers.get(key), {"name": key, **transform(placement), **style}
        if layer is not None:
            settings = (
                {} if np.array_equal(placement, self._placements[key]) else transform(placement)
            )
        elif layer := next((x for x, own in self._spare.items() if own == pool), None):
            del self._spare[layer]
            settings = DEFAULT_STYLES[kind] | settings
            layer.visible, layers = True, self.viewer.layers
            self._keeping_selection(lambda: layers.move(layers.index(layer), len(layers)))
        else:
            is_slow = kind == "labels" and data.itemsize > 2 and data.size > PREVIEW_PIXELS
            if is_slow:  # Adding a layer and converting its labels are a stall each.
                whole, data = data, np.zeros((1, 1), data.dtype)
                self._jobs.post(partial(self._fill, key, data, whole))
            layer = Layer.create(data, settings | {"metadata": {OWNED: True}}, kind)
            self.add(layer)
            settings = {}
        # The data come last, since each setting redraws the layer.
        for name in [name for name in settings if name != "rgb"]:
            setattr(layer, name, settings[name])
        if layer.data is not data:
            layer.data = data
        layer.editable = layer.metadata.get(EDITED, False)
        self.layers[key], self._placements[key] = layer, placement
        return layer

    def _fill(self, key: str, stand_in: Array, data: Array) -> None:
        if (layer := self.layers.get(key)) is not None and layer.data is stand_in:
            layer.data = data

    def hide(self, *keys: str) -> None:
        for key in self.layers.keys() & keys:
            layer = self.layers.pop(key)
            self._spare[layer] = self._pools[key]
            if isinstance(layer, Labels) and layer.selected_label != 1:
                layer.selected_label = 1  # napari takes a hidden layer for 8-bit.
            layer.data = np.zeros((1, 1, *layer.data.shape[2:]), layer.data.dtype)
            if not layer.visible:
                layer.visible = True  # Or it would keep its extent and its thumbnail.
            layer.visible, layer.name = False, "unused"
            self._tidy_soon()

    def is_spare(self, layer: Any) -> bool:
        return layer in self._spare

    def _put_off_tidying(self, *_: object) -> None:
        if self._spare:
            self._tidy_soon()

    def _tidy(self) -> None:
        """Removing a layer is slow too, so it waits until the jobs and the mouse are at rest."""
        if not self._jobs.idle or QApplication.mouseButtons() != Qt.MouseButton.NoButton:
            self._tidy_soon()
        elif self._spare:
            self.viewer.layers.remove(next(iter(self._spare)))
            self._jobs.post(self._tidy)

    def release(self, key: str) -> None:
        """Leave a layer to the user."""
        if (layer := self.layers.pop(key, None)) is not None:
            layer.metadata.clear()
            for name in ("undo", "redo"):
                vars(layer).pop(name, None)

    def add(self, layer: Layer) -> None:
        """Add a layer without selecting it."""
        self._keeping_selection(lambda: self.viewer.layers.append(layer))

    def _keeping_selection(self, change: Callable[[], object]) -> None:
        """napari selects each new layer. Unheard, that resets no mode and swaps no controls."""
        selection = self.viewer.layers.selection
        if (active := selection.active) is None:
            change()
            return
        with selection.events.blocker_all():
            change()
            selection.active = active

    def _on_removed(self, event: Any) -> None:
        self._spare.pop(event.value, None)
        for key, layer in list(self.layers.items()):
            if layer is event.value:
                del self.layers[key]
                self.deleted.emit(key)
