"""The layers that the plugin draws, placed over the image that they belong to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import product
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer
from napari.utils.colormaps import Colormap, CyclicLabelColormap
from psygnal import Signal
from qtpy.QtCore import QTimer

from sst_napari.arrays import Array
from sst_napari.colouring import Colours
from sst_napari.drawing import LIT_COLOURS, Drawing
from sst_napari.io.calibration import unit_named
from sst_napari.pictures import DISTINCT, PALETTE, map_colours
from sst_napari_plugin.metadata import OWNED, is_overlay
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.timing import debounced

OUTLINES = "outlines"
CLICK_SLACK = 3
"""Screen pixels that the pointer may move in a click."""
FILL_OPACITY = 0.15
LISTED_LABELS = 60_000
"""napari's colour maps hold 16 bits."""
POINTING_MILLISECONDS = 2500
MAP_STYLE: dict[str, Any] = {
    "colormap": Colormap(
        np.c_[map_colours(9) / 255, np.linspace(0, 1, 9) ** 0.75], name="sst heat"
    ),
    "contrast_limits": (0, 255),
    "blending": "translucent_no_depth",
    "opacity": 0.75,
}
"""For a map from 0 to 255, which grows more opaque as it rises."""


def label_colours(colours: Any = PALETTE) -> CyclicLabelColormap:
    """Make the colour map in which label k has colour k - 1, cyclically, and 0 none."""
    opaque = np.c_[colours, np.ones(len(colours))][:LISTED_LABELS]
    return CyclicLabelColormap(colors=np.r_[np.zeros((1, 4)), opaque].astype(np.float32))


def segment_colours(colours: Colours) -> CyclicLabelColormap:
    """Make the colour map of labels with these colours. It repeats after the last listed."""
    count = (min(int(colours.labels.max(initial=0)), LISTED_LABELS) // DISTINCT + 1) * DISTINCT
    return label_colours(PALETTE[colours.of(np.arange(1, count + 1)) - 1])


def transform(placement: Array) -> dict[str, Any]:
    """Turn a placement into a layer's arguments: scale and translate, where those can say it."""
    linear, ndim = placement[:-1, :-1], len(placement) - 1
    if np.count_nonzero(linear) == np.count_nonzero(linear.diagonal()):
        shift = placement[:-1, -1]
        return {"scale": linear.diagonal(), "translate": shift, "affine": np.eye(ndim + 1)}
    return {"scale": np.ones(ndim), "translate": np.zeros(ndim), "affine": placement}


def on_click(action: Callable[[Any], object]) -> Callable[[Any, Any], Iterator[None]]:
    """Make a mouse callback that gives `action` a click's world position, and ignores drags."""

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

    All lines are in one layer, which `painters` draw anew for the part of the image that is in
    view whenever `redraw` is called or the camera moves.
    """

    deleted = Signal(str)
    """The user removed the layer with this key."""

    def __init__(self, viewer: ViewerModel, workspace: Workspace) -> None:
        self.viewer, self._workspace = viewer, workspace
        self.session = session = workspace.session
        self.layers: dict[str, Any] = {}
        self.painters: list[Callable[[Drawing], bool]] = []
        """Each tells whether it has a use for the layer now."""
        self.redraw = debounced(self._draw_or_wait)
        self._pointed_out, self._stop_pointing = np.empty(0, bool), QTimer()
        self._stop_pointing.setSingleShot(True)
        self._stop_pointing.timeout.connect(self.redraw)
        self._hidden: set[str] = set()
        self._placements: dict[str, Array] = {}
        self._drawing: tuple[object, Drawing] | None = None
        self._follow_camera = debounced(self._draw, 60)
        camera, dims = viewer.scene.camera.events, viewer.dims.events
        for event in (dims.point, dims.order, dims.ndisplay):
            event.connect(lambda: self.redraw() if len(session.axes) > 2 else None)
        for event in (camera.zoom, camera.center, viewer.canvas.events.size):
            event.connect(self._follow_camera)
        self._size = viewer.canvas.size
        viewer.canvas.events.size.connect(debounced(self._stay_fitted))
        session.source_changed.connect(debounced(self._lift))
        viewer.layers.events.removed.connect(self._on_removed)

    @property
    def is_free(self) -> bool:
        """Whether the mouse is not in use by one of the selected layer's tools."""
        return getattr(self.viewer.layers.selection.active, "mode", "pan_zoom") == "pan_zoom"

    def placed(self, data: Array, grid: Array | None = None) -> tuple[Array, dict[str, Any]]:
        """Return a view of a plane, and the layer arguments that lay it over the open image.

        `grid` takes the plane's pixels to the image's. Where the view is rolled, the plane gets
        one element on each axis that it does not span, at the slider's position.
        """
        source, dims, layers = self.session.source, self.viewer.dims, self.viewer.layers
        axes, own = self.session.axes, self.session.placement
        others = [axis for axis in range(axes[0], 0) if axis not in axes]
        placement, spanned = np.eye(1 - axes[0]), [axis - 1 for axis in (*axes, 0)]
        placement[np.ix_(spanned, spanned)] = own if grid is None else own @ grid
        for axis in others:
            step = layers.get_extent([x for x in layers if not is_overlay(x)] or layers).step[axis]
            placement[axis - 1, [axis - 1, -1]] = step, dims.point[axis]
        settings = transform(placement)
        if source and source.units:
            units = dict(zip(axes, source.units, strict=True))
            settings["units"] = [units.get(k) or dims.units[k] for k in range(axes[0], 0)]
        return np.expand_dims(data, tuple(axis - axes[0] for axis in others)), settings

    def show(
        self, key: str, kind: str, data: Array, grid: Array | None = None, **style: Any
    ) -> Any:
        """Add a layer, or give new data to the one with this key, which keeps its style."""
        data, settings = self.placed(data, grid)
        placement = np.concatenate(
            [np.ravel(settings[name]) for name in ("scale", "translate", "affine")]
        )
        layer = self.layers.get(key)
        if layer is None or layer.data.ndim != data.ndim:
            self.remove(key)
            layer = self.layers[key] = Layer.create(data, {"name": key} | settings | style, kind)
            layer.metadata[OWNED], layer.editable = id(layer), False
            self.add(layer)
        else:
            if not np.array_equal(placement, self._placements[key]) or "units" in settings:
                with self._sliders_kept():
                    for name, value in settings.items():
                        setattr(layer, name, value)
            editable, layer.data = layer.editable, data
            layer.editable = editable
        self._placements[key] = placement
        self.reveal(key)
        return layer

    def hide(self, *keys: str) -> None:
        """Turn layers off until they are shown or revealed."""
        for key in self.layers.keys() & keys:
            if self.layers[key].visible:
                self._hidden.add(key)
                self.layers[key].visible = False

    def reveal(self, key: str) -> None:
        """Turn a layer on again, unless it was the user who turned it off."""
        if key in self._hidden and key in self.layers:
            self.layers[key].visible = True
        self._hidden.discard(key)

    def remove(self, *keys: str) -> None:
        """Take layers out of the viewer."""
        if gone := [self.layers.pop(key) for key in self.layers.keys() & keys]:
            with self._sliders_kept(), self.viewer.layers.batched_update():
                for layer in gone:
                    self.viewer.layers.remove(layer)

    @contextmanager
    def _sliders_kept(self) -> Iterator[None]:
        """Hold the sliders, which have the finest layer's steps and jump when that one goes."""
        dims, point = self.viewer.dims, self.viewer.dims.point
        with dims.events.point.blocker():
            yield
            if dims.ndim == len(point):
                dims.point = point

    def clear(self, *keys: str) -> None:
        """Empty and hide layers, or remove them if neither an image nor a study is open.

        napari collects all garbage whenever a layer is removed, which would stall the window.
        """
        if not (self.session.source or self.session.tree or self._workspace.annotating.study):
            self.remove(*keys)
        for layer in (self.layers[key] for key in self.layers.keys() & keys):
            if max(layer.data.shape[: layer.ndim]) > 1:
                layer.mode = "pan_zoom"
                corner = np.zeros_like(layer.data[(slice(1),) * layer.ndim])
                layer.data, layer.visible = corner, True
        self.hide(*keys)

    def release(self, key: str) -> None:
        """Leave a layer to the user."""
        if (layer := self.layers.pop(key, None)) is not None:
            layer.metadata.clear()
            for name in ("undo", "redo"):
                vars(layer).pop(name, None)

    def add(self, layer: Layer) -> None:
        """Add a layer under the outlines, and leave the selected one its mode and controls."""
        layers, selection = self.viewer.layers, self.viewer.layers.selection
        active, top = selection.active, len(layers)
        with selection.events.blocker_all() if active else nullcontext():
            layers.append(layer)  # Inserting it lower down makes napari's layer list warn.
            if top and layers[top - 1] is self.layers.get(OUTLINES):
                layers.move(top, top - 1)
            selection.active = active or layer

    def pixel_at(self, position: Any, *, or_nearest: bool = False) -> tuple[int, ...] | None:
        """Return the open image's pixel under a point of the world, or None if there is none."""
        shape, pixel = self.session.shape, np.round(self._to_pixels([position])[0]).astype(int)
        if shape and or_nearest:
            pixel = pixel.clip(0, np.subtract(shape, 1))
        is_inside = shape and np.all((pixel >= 0) & (pixel < shape))
        return tuple(pixel.tolist()) if is_inside and self.viewer.dims.ndisplay == 2 else None

    def look_at(self, point: Any) -> None:
        """Centre the view and the sliders on one of the image's points."""
        dims, world = self.viewer.dims, self._to_world([point])[0]
        for axis in dims.not_displayed if len(point) > 2 else ():
            dims.set_point(axis, world[axis])
        self.viewer.scene.camera.center = (0, *world[list(dims.displayed)])[-3:]

    def point_out(self, mask: Array) -> None:
        """Go to a part of the image, and highlight it for a moment."""
        if mask.any():
            self.look_at(np.argwhere(mask).mean(axis=0).round())
            self._pointed_out = mask
            self._stop_pointing.start(POINTING_MILLISECONDS)
            self.redraw()

    def _paint_pointed(self, drawing: Drawing) -> bool:
        if self._stop_pointing.isActive() and self._pointed_out.shape == self.session.shape:
            drawing.highlight(drawing.seen(self._pointed_out), LIT_COLOURS[1], 0.4)
        return False

    def fit_view(self, if_filled: Any = None, shape: tuple[int, ...] | None = None) -> None:
        """Fill the view with the open image; with `if_filled`, only if it filled that size."""
        dims, camera, shape = (
            self.viewer.dims,
            self.viewer.scene.camera,
            shape or self.session.shape,
        )
        if shape and dims.ndim >= -self.session.axes[0]:
            corners = np.array([*product(*((0, size) for size in shape))]) - 0.5
            world = self._to_world(corners)[:, list(dims.displayed)]
            extent = np.maximum(np.ptp(world, axis=0)[-2:], 1e-9)
            if if_filled is None or 0.9 < max(extent * camera.zoom / if_filled) < 1:
                camera.center = (0, *world.mean(axis=0))[-3:]
                camera.zoom = 0.96 * min(self.viewer.canvas.size / extent)

    def _stay_fitted(self) -> None:
        earlier, self._size = self._size, self.viewer.canvas.size
        self.fit_view(if_filled=earlier)

    def _to_world(self, points: Any) -> Array:
        world = np.tile(np.array(self.viewer.dims.point, float), (len(points), 1))
        placed = np.c_[points, np.ones(len(points))] @ self.session.placement[:-1].T
        world[:, list(self.session.axes)] = placed
        return world

    def _to_pixels(self, world: Any) -> Array:
        points = np.c_[np.array(world)[:, list(self.session.axes)], np.ones(len(world))]
        return np.asarray(np.linalg.solve(self.session.placement, points.T)[:-1].T)

    def _visible_part(self, shape: tuple[int, ...]) -> tuple[Any, ...] | None:
        """Return the arguments of a `Drawing` of what is in view, if the view is of a plane."""
        dims, camera = self.viewer.dims, self.viewer.scene.camera
        size, shown = np.array(self.viewer.canvas.size), [k - dims.ndim for k in dims.displayed]
        axes = [k for k, axis in enumerate(self.session.axes) if axis in shown]
        if len(axes) != 2 or dims.ndisplay != 2 or dims.ndim < -self.session.axes[0]:
            return None
        corners = np.tile(np.array(dims.point, float), (4, 1))
        reach = np.array([*product((-0.5, 0.5), repeat=2)]) * size / camera.zoom
        corners[:, shown] = camera.center[-2:] + reach
        pixels = self._to_pixels(corners) + 0.5
        start = np.clip(np.floor(pixels.min(axis=0)), 0, np.subtract(shape, 1)).astype(int)
        stop = np.clip(np.ceil(pixels.max(axis=0)), start + 1, shape).astype(int)
        zoom = camera.zoom * np.linalg.norm(self.session.placement[:-1, axes], axis=0)
        zoom = np.minimum(zoom, 1.5 * size.max() / (stop - start)[axes])
        planes = np.clip(np.round(pixels[0] - 0.5), 0, np.subtract(shape, 1)).astype(int).tolist()
        cut = [None if axis in axes else at for axis, at in enumerate(planes)]
        return np.r_[start[axes], stop[axes]].tolist(), zoom.tolist(), cut

    def _lift(self) -> None:
        """Suit the overlays to a new image, and bring them above it."""
        layers, source = self.viewer.layers, self.session.source
        if source is not None:  # napari warns of idle overlays that have another kind of unit.
            units = {key: self.layers[key].units[-1] for key in self._hidden & self.layers.keys()}
            is_scaled = bool(source.units and unit_named(source.units[-1]))
            self.remove(*(key for key in units if bool(unit_named(units[key])) != is_scaled))
        images = [k for k, x in enumerate(layers) if isinstance(x, Image) and not is_overlay(x)]
        if images and not (source and source.item):
            for layer in [x for x in layers[: images[-1]] if is_overlay(x)]:
                layers.move(layers.index(layer), len(layers))
        self._draw_or_wait()

    def _draw_or_wait(self) -> None:
        """Leave adding the layer to a later turn, since others are added in this one."""
        (self._draw if OUTLINES in self.layers else self._follow_camera)()

    def _draw(self) -> None:
        session, layer = self.session, self.layers.get(OUTLINES)
        if not (session.shape or session.source):
            self._drawing = None
            self.clear(OUTLINES)
            return
        if (view := self._visible_part(session.shape or (1,) * len(session.axes))) is None:
            self.hide(OUTLINES)
            return
        is_same = self._drawing is not None and self._drawing[0] == (view, session.source, layer)
        drawing = self._drawing[1] if self._drawing and is_same else Drawing(*view)
        drawing.clear()
        if not sum(paint(drawing) for paint in [*self.painters, self._paint_pointed]):
            self._drawing = None
            self.clear(OUTLINES)
        elif is_same and layer is not None:
            layer.refresh(thumbnail=False, extent=False, highlight=False)
            self.reveal(OUTLINES)
        elif layer is not None or drawing.pixels.any():
            style: dict[str, Any] = {"rgb": True, "blending": "translucent_no_depth"}
            layer = self.show(OUTLINES, "image", *drawing.in_place(), **style)
            self._drawing = (view, session.source, layer), drawing

    def _on_removed(self, event: Any) -> None:
        for key, layer in list(self.layers.items()):
            if layer is event.value:
                del self.layers[key]
                self.deleted.emit(key)
