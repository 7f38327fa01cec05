"""The layer that is being edited, the gestures on it, and their preview."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.key_bindings import coerce_keybinding

from sst_napari.drawing import LIT_COLOURS, PATH_COLOUR, Drawing, borders_of
from sst_napari.editing.editor import Editor
from sst_napari_plugin.canvas import CLICK_SLACK, FILL_OPACITY, Canvas, label_colours
from sst_napari_plugin.state.workspace import EDITING_PANELS, Workspace
from sst_napari_plugin.timing import debounced

KEY = "annotation"


def show_edited(
    canvas: Canvas, key: str, current: Callable[[], Editor | None], **style: Any
) -> Any:
    """Show the current editor's labels in a layer on which napari's own tools and undo keys work.

    napari's history, which would outlive the image, is never played back.
    """
    editor, layer = current(), canvas.layers.get(key)
    if editor is None or (layer is not None and np.may_share_memory(layer.data, editor.labels)):
        canvas.reveal(key)
        return layer
    earlier, layer = layer, canvas.show(key, "labels", editor.labels, **style)
    if layer is earlier:
        return layer

    def through_editor(method: Callable[[Editor], object]) -> None:
        if (editor := current()) and np.may_share_memory(layer.data, editor.labels):
            method(editor)

    def take_data() -> None:
        editor, data = current(), np.asarray(layer.data)
        if editor is None or canvas.layers.get(key) is not layer:
            return
        if not np.may_share_memory(data, editor.labels) and data.size == editor.labels.size:
            layer.data = editor.labels.reshape(data.shape)
            editor.replace(data.reshape(editor.labels.shape))

    layer.editable = True
    layer.undo, layer.redo = (partial(through_editor, step) for step in (Editor.undo, Editor.redo))
    # napari announces some strokes before it paints them.
    layer.events.paint.connect(debounced(partial(through_editor, Editor.commit)))
    layer.events.data.connect(lambda: take_data())
    return layer


class EditLayers:
    """Turns the mouse into gestures, and draws the labels' outlines and the piece on offer."""

    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace, self.editing = canvas, workspace, workspace.editing
        self._is_stored = self._is_panning = False
        self._pointer: tuple[int, int] | None = None
        self._drag_soon, self._refresh_soon = debounced(self._drag), debounced(self._refresh)
        self.editing.opened.connect(self._on_opened)
        self.editing.labels_changed.connect(self._refresh_soon)
        self.editing.changed.connect(canvas.redraw)
        self.editing.doubt_found.connect(self._look_at_doubt)
        workspace.panel_changed.connect(self._follow_panel)
        canvas.painters.append(self._paint)

    @property
    def layer(self) -> Any:
        return self.canvas.layers.get(KEY)

    @property
    def is_active(self) -> bool:
        return self.editing.editor is not None and self.workspace.panel in EDITING_PANELS

    def use_mode(self, mode: str) -> None:
        """Select the layer, brought back if it was deleted, in one of napari's modes."""
        self.editing.need_editor()
        earlier, style = self.layer, {"colormap": label_colours(), "opacity": FILL_OPACITY}
        layer = show_edited(self.canvas, KEY, lambda: self.editing.editor, **style)
        if layer is not earlier:
            layer.bind_key("Space", self._hold_to_pan)
            layer.bind_key("Escape", self._give_up)
            layer.events.mode.connect(lambda: self.editing.changed.emit())
            layer.events.visible.connect(self.canvas.redraw)
        if not layer.visible:
            layer.visible = True
        self.canvas.viewer.layers.selection.active = layer
        layer.mode = mode
        self.canvas.redraw()

    def _on_opened(self) -> None:
        if not self._is_stored:
            self.canvas.release(KEY)
        elif not (self.is_active and self.editing.is_stored):
            self.canvas.remove(KEY)
        self._is_stored = self.editing.is_stored
        self._follow_panel()

    def _follow_panel(self) -> None:
        if self.is_active:
            self.use_mode("pan_zoom")
        else:
            self.canvas.hide(KEY)

    def _refresh(self) -> None:
        if self.layer is not None:
            self.layer.refresh(extent=False)

    def _paint(self, drawing: Drawing) -> bool:
        editing = self.editing
        if not (self.is_active and self.layer and self.layer.visible):
            return self.workspace.panel in EDITING_PANELS
        drawing.outline(borders_of(drawing.seen(editing.need_editor().labels)))
        if editing.proposal is not None:
            piece = editing.proposal.pieces[editing.choice]
            seen = drawing.seen(piece.mask, piece.patch.origin, piece.patch.step)
            drawing.highlight(seen, LIT_COLOURS[0], 0.35)
        if editing.doubt is not None:
            drawing.mark(editing.doubt.pixels, PATH_COLOUR, 4)
        return True

    def _look_at_doubt(self) -> None:
        if (doubt := self.editing.doubt) is not None:
            self.canvas.look_at(doubt.pixels)

    def _hold_to_pan(self, layer: Labels) -> Iterator[None]:
        mode, self._is_panning, layer.mode = layer.mode, True, "pan_zoom"
        yield
        self._is_panning, layer.mode = False, mode

    def _give_up(self, layer: Labels) -> None:
        """End a drag or, if there is none, do what Escape does in napari."""
        if self.editing.anchor is not None:
            self.editing.cancel()
        elif (own := type(layer).class_keymap.get(coerce_keybinding("Escape"))) is not None:
            own(layer)

    def on_hover(self, viewer: Any, event: Any) -> None:
        if self.is_active and self.editing.anchor is None:
            self.editing.pointer = self.canvas.pixel_at(event.position) or self.editing.pointer

    def on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        is_free = self.is_active and self.layer and self.canvas.is_free and not self._is_panning
        if not is_free or event.button != 1 or not (pixel := self.canvas.pixel_at(event.position)):
            return
        start, attempt = np.array(event.pos), self.workspace.attempt
        is_click_tool, self._pointer = self.editing.tool in ("add", "remove"), None
        event.handled = True
        attempt(partial(self.editing.press, pixel))
        yield
        while event.type == "mouse_move" and self.editing.anchor is not None:
            event.handled = True
            if is_click_tool or np.abs(event.pos - start).max() > CLICK_SLACK:
                self._pointer = self.canvas.pixel_at(event.position) or self._pointer
                self._drag_soon()
            yield
        if self.editing.anchor is not None:
            self._drag()
            attempt(self.editing.release)

    def _drag(self) -> None:
        if self.is_active and self._pointer is not None and self._pointer != self.editing.pointer:
            self.editing.drag(self._pointer)

    def on_wheel(self, viewer: Any, event: Any) -> None:
        if self.is_active and self.editing.anchor is not None:
            event.handled = True
            self.editing.step(int(np.sign(event.delta[1])))
