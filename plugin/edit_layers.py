"""The layer that is being edited, the gestures on it, and their preview."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.key_bindings import coerce_keybinding
from scipy.ndimage import maximum_filter

from sst_napari.editing.editor import Editor
from sst_napari.editing.patch import Piece
from sst_napari.tree.overlays import outlines
from sst_napari.tree.regions import Regions
from sst_napari_plugin.canvas import CLICK_SLACK, Canvas, on_grid, pixel_at
from sst_napari_plugin.metadata import EDITED
from sst_napari_plugin.state.jobs import Post
from sst_napari_plugin.state.workspace import EDITING_PANELS, Workspace
from sst_napari_plugin.styles import STYLES, label_colours

KEY = "annotation"
OUTLINED_UP_TO = 2_000_000
"""Pixels. Past this, outlines would make each gesture wait."""


def share_history(layer: Any, current: Callable[[], Editor | None], post: Post) -> None:
    """Make napari's brush, fill and polygon, and its undo keys, work through the current editor.

    napari's own history, which would outlive the image, is never played back.
    """

    def when_shown(method: Callable[[Editor], object]) -> Callable[[], object]:
        return lambda: (editor := current()) and layer.data is editor.labels and method(editor)

    def take_data() -> None:
        editor = current()
        if editor and layer.data is not editor.labels and layer.data.shape == editor.labels.shape:
            replacement, layer.data = np.asarray(layer.data), editor.labels
            editor.replace(replacement)

    layer.metadata[EDITED] = layer.editable = True
    layer.undo, layer.redo = when_shown(Editor.undo), when_shown(Editor.redo)
    # napari announces some strokes before it paints them.
    commit = when_shown(Editor.commit)
    layer.events.paint.connect(lambda: post(commit))
    layer.events.data.connect(lambda: take_data())


class EditLayers:
    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace, self.editing = canvas, workspace, workspace.editing
        self.viewer = canvas.viewer
        self._is_stored = self._panning = False
        self._pointer: tuple[int, int] | None = None
        self._piece: Piece | None = None
        self._white = label_colours([(1, 1, 1)])
        self._post = workspace.jobs.post
        self.editing.opened.connect(self._replace_layer)
        self.editing.labels_changed.connect(lambda: self._post(self._refresh))
        self.editing.changed.connect(lambda: self._post(self._preview))
        self.editing.doubt_found.connect(self._look_at_doubt)
        workspace.panel_changed.connect(self._follow_panel)
        self.viewer.mouse_drag_callbacks.append(self._on_press)
        self.viewer.mouse_move_callbacks.append(self._on_hover)
        self.viewer.mouse_wheel_callbacks.append(self._on_wheel)

    @property
    def layer(self) -> Any:
        return self.canvas.layers.get(KEY)

    @property
    def is_active(self) -> bool:
        return self.editing.editor is not None and self.workspace.panel in EDITING_PANELS

    def use_mode(self, mode: str) -> None:
        """Select the layer, brought back if it was deleted, in one of napari's modes."""
        self._add_layer(self.editing.need_editor())
        if not self.layer.visible:
            self.layer.visible = True
        self.viewer.layers.selection.active = self.layer
        self.layer.mode = mode
        self._post(self._outline)
        self._post(self._preview)

    def _add_layer(self, editor: Editor) -> None:
        if self.layer is None:
            style = {"colormap": label_colours(), "opacity": 0.45}
            layer = self.canvas.show(
                KEY, "labels", editor.labels, self.editing.placement, pool=KEY, **style
            )
            if EDITED not in layer.metadata:
                share_history(
                    layer, lambda: self.editing.editor if self.layer is layer else None, self._post
                )
                layer.bind_key("Space", self._hold_to_pan)
                layer.bind_key("Escape", self._give_up)
                layer.events.mode.connect(lambda: self.editing.changed.emit())

    def _replace_layer(self) -> None:
        if self._is_stored:
            self.canvas.hide(KEY)
        else:
            self.canvas.release(KEY)
        self._is_stored = self.editing.is_stored
        self.canvas.hide("outlines", "piece", "doubt")
        self._follow_panel()

    def _follow_panel(self) -> None:
        if self.is_active:
            for draw in (self._show_layer, self._select_layer, self._outline, self._preview):
                self._post(draw)
            return
        self.canvas.hide("outlines", "piece", "doubt")
        if self.layer is not None:
            self.layer.visible = False

    def _show_layer(self) -> None:
        if self.is_active:
            self._add_layer(self.editing.need_editor())

    def _select_layer(self) -> None:
        if self.is_active:
            self.use_mode("pan_zoom")

    def _refresh(self) -> None:
        if self.layer is not None:
            self.layer.refresh(extent=False)
            self._post(self._outline)

    def _outline(self) -> None:
        editor = self.editing.editor
        if editor is not None and self.is_active and editor.labels.size <= OUTLINED_UP_TO:
            style: dict[str, Any] = STYLES["superpixels"] | {"opacity": 0.7}
            lines = outlines(Regions(editor.labels % 2**30))
            self.canvas.show("outlines", "image", lines, self.editing.placement, **style)

    def _preview(self) -> None:
        editing = self.editing
        if not self.is_active:
            return
        piece = editing.proposal.pieces[editing.choice] if editing.proposal else None
        if piece is not self._piece or "piece" not in self.canvas.layers:
            self._piece, mask, placement = piece, np.zeros((1, 1), np.uint8), editing.placement
            if piece is not None:
                mask, placement = (
                    piece.mask.astype(np.uint8),
                    on_grid(placement, piece.patch.origin, piece.patch.step),
                )
            # The layer stays, since adding one in the middle of a drag would end the drag.
            self.canvas.show("piece", "labels", mask, placement, colormap=self._white, opacity=0.65)
        if editing.doubt is None:
            self.canvas.hide("doubt")
        else:
            pixels = editing.doubt.pixels
            step = max(1, int(np.ptp(pixels, axis=0).max()) // 300)
            top, left = (pixels.min(axis=0) - 2 * step).tolist()
            cells = (pixels - (top, left)) // step
            line = np.zeros(cells.max(axis=0) + 3, np.uint8)
            line[*cells.T] = 255
            placement = on_grid(editing.placement, (top, left), step)
            self.canvas.show("doubt", "image", maximum_filter(line, 3), placement, **STYLES["path"])

    def _look_at_doubt(self) -> None:
        if self.editing.doubt is not None:
            pixels = self.editing.doubt.pixels
            middle = pixels[len(pixels) // 2]
            self.editing.pointer = int(middle[0]), int(middle[1])
            self.viewer.scene.camera.center = (
                0,
                *(self.editing.placement @ [*pixels.mean(axis=0), 1])[:2],
            )

    def _pixel(self, event: Any) -> tuple[int, int] | None:
        return pixel_at(
            event.position, self.editing.placement, self.editing.need_editor().labels.shape
        )

    def _takes_gestures(self) -> bool:
        active = self.viewer.layers.selection.active
        is_free = getattr(active, "mode", "pan_zoom") == "pan_zoom" and not self._panning
        return self.is_active and is_free and self.layer is not None

    def _hold_to_pan(self, layer: Labels) -> Iterator[None]:
        mode, self._panning, layer.mode = layer.mode, True, "pan_zoom"
        yield
        self._panning, layer.mode = False, mode

    def _give_up(self, layer: Labels) -> None:
        """Escape ends a drag, and otherwise does what it does in napari."""
        if self.editing.anchor is not None:
            self.editing.cancel()
        elif (own := type(layer).class_keymap.get(coerce_keybinding("Escape"))) is not None:
            own(layer)

    def _on_hover(self, viewer: Any, event: Any) -> None:
        if self.is_active and self.editing.anchor is None:
            self.editing.pointer = self._pixel(event) or self.editing.pointer

    def _on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        if not self._takes_gestures() or event.button != 1 or (pixel := self._pixel(event)) is None:
            return
        start, attempt = np.array(event.pos), self.workspace.attempt
        is_click_tool, self._pointer = self.editing.tool in ("add", "remove"), None
        event.handled = True
        attempt(partial(self.editing.press, pixel))
        yield
        while event.type == "mouse_move" and self.editing.anchor is not None:
            event.handled = True
            if is_click_tool or np.abs(event.pos - start).max() > CLICK_SLACK:
                self._pointer = self._pixel(event) or self._pointer
                self._post(self._drag)
            yield
        if self.editing.anchor is not None:
            self._drag()
            attempt(self.editing.release)

    def _drag(self) -> None:
        if (
            self._pointer is not None
            and self.editing.editor is not None
            and self._pointer != self.editing.pointer
        ):
            self.editing.drag(self._pointer)

    def _on_wheel(self, viewer: Any, event: Any) -> None:
        if self.is_active and self.editing.anchor is not None:
            event.handled = True
            self.editing.step(int(np.sign(event.delta[1])))
