"""The layer that is being edited, the gestures on it, and their preview."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.key_bindings import coerce_keybinding

from sst_napari.drawing import LIT_COLOURS, PATH_COLOUR, Drawing, draw_labels, draw_trail
from sst_napari.editing.editor import Editor
from sst_napari.editing.patch import Point
from sst_napari.workflow.consensus import ConsensusDraft
from sst_napari.workflow.edit_colours import colours_of
from sst_napari.workflow.tools import TOOLS
from sst_napari_plugin.canvas import CLICK_SLACK, FILL_OPACITY, Canvas, segment_colours
from sst_napari_plugin.state.workspace import EDITING_PANELS, Workspace
from sst_napari_plugin.timing import debounced

KEY = "annotation"
QUICK_PIXELS = 3_000_000
"""napari converts a whole layer to refresh it, so past this the fills follow the outlines."""
MODES = {"brush": "paint", "eraser": "erase", "fill": "fill", "polygon": "polygon"}
"""The tools that are napari's own, with its modes."""


def show_edited(
    canvas: Canvas, key: str, current: Callable[[], Editor | None], **style: Any
) -> Any:
    """Show the current editor's labels in a layer on which napari's own tools and undo keys work.

    napari's history, which would outlive the image, is never played back.
    """
    editor, earlier = current(), canvas.layers.get(key)
    if editor is None or (earlier and np.may_share_memory(earlier.data, editor.labels)):
        canvas.reveal(key)
        return earlier
    layer: Any = canvas.show(key, "labels", editor.labels, **style)
    if earlier is not None and layer is earlier:
        return layer

    def through_editor(method: Callable[[Editor], object]) -> None:
        if (editor := current()) and np.may_share_memory(layer.data, editor.labels):
            method(editor)

    def take_data() -> None:
        editor, data = current(), np.asarray(layer.data)
        if editor is None or layer not in canvas.layers.values():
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
        self._is_stored = self._is_panning = self._sets_label = self._has_polygon = False
        self._gesture = self.editing.tool
        self._pointer: Point | None = None
        self._drag_soon, self._refresh_soon = debounced(self._drag), debounced(self._refresh)
        self.editing.opened.connect(self._on_opened)
        self._follow_panel_soon = debounced(self._follow_panel, 20)
        self._refresh_later = debounced(self._refresh, 150)
        self.editing.labels_changed.connect(self._on_labels)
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

    def use_tool(self, name: str) -> None:
        """Take up a tool, and select the layer, which is brought back if it was deleted."""
        colormap = segment_colours(colours_of(editor := self.editing.need_editor()))
        earlier, style = self.layer, {"colormap": colormap, "opacity": FILL_OPACITY}
        if earlier is not None and not np.may_share_memory(earlier.data, editor.labels):
            self.canvas.hide(KEY)  # So that napari converts the new labels once.
            self._recolour()
        layer = show_edited(self.canvas, KEY, lambda: self.editing.editor, **style)
        if layer is not earlier:
            layer.bind_key("Space", self._hold_to_pan)
            layer.bind_key("Escape", self._give_up)
            layer.events.mode.connect(lambda: self._follow_mode(layer))
            layer.events.selected_label.connect(lambda: self._follow_label(layer))
            layer.events.paint.connect(lambda: setattr(self, "_has_polygon", False))
            layer.events.brush_size.connect(lambda: self.editing.changed.emit())
            layer.events.visible.connect(self.canvas.redraw)
        if not layer.visible:
            layer.visible = True
        if name not in MODES:
            self._gesture, self.editing.chosen_label = name, None
        self.canvas.viewer.layers.selection.active = layer
        layer.editable, layer.mode = True, MODES.get(name, "pan_zoom")
        self.editing.choose_tool(name)

    def _follow_mode(self, layer: Labels) -> None:
        if layer is self.layer and not self._is_panning:
            tools, self._has_polygon = {mode: name for name, mode in MODES.items()}, False
            self.editing.choose_tool(tools.get(layer.mode, self._gesture))

    def _follow_label(self, layer: Labels) -> None:
        if layer is self.layer and not self._sets_label:
            self.editing.chosen_label = int(layer.selected_label)
            self.editing.changed.emit()

    def _on_opened(self) -> None:
        annotating = self.workspace.annotating
        if not self._is_stored:
            self.canvas.release(KEY)
        elif annotating.is_moving:
            if self.layer is not None:
                self.layer.editable = False
            return
        elif not (self.is_active and annotating.work):
            self.canvas.clear(KEY)
        self._is_stored = annotating.work is not None or self.editing.editor is None
        # Adding the layer is left to a later turn, since the image's is added in this one.
        (self._follow_panel if self.layer else self._follow_panel_soon)()

    def _follow_panel(self) -> None:
        if self.is_active:
            self.use_tool(self._gesture)
        else:
            self.canvas.hide(KEY)

    def _on_labels(self) -> None:
        is_large = self.editing.need_editor().labels.size > QUICK_PIXELS
        (self._refresh_later if is_large else self._refresh_soon)()

    def _refresh(self) -> None:
        if self.layer is not None and not self._recolour():
            self.layer.refresh(extent=False)

    def _recolour(self) -> bool:
        """Give the layer the editor's colours, which redraws it, unless it has them."""
        if (editor := self.editing.editor) is None:
            return False
        colormap = segment_colours(colours_of(editor))
        if is_new := not np.array_equal(colormap.colors, self.layer.colormap.colors):
            self.layer.colormap = colormap
        return is_new

    def _paint(self, drawing: Drawing) -> bool:
        editing = self.editing
        if not (self.is_active and self.layer and self.layer.visible):
            return self.workspace.panel in EDITING_PANELS
        draw_labels(drawing, (editor := editing.need_editor()).labels, colours_of(editor))
        if (piece := editing.piece) is not None:
            seen = drawing.seen(piece.mask, piece.patch.origin, piece.patch.steps)
            drawing.highlight(seen, LIT_COLOURS[0], 0.35)
        if editing.path:
            draw_trail(drawing, editing.path, is_box=TOOLS[editing.tool].trail == "box")
        if editing.doubt is not None:
            drawing.mark(editing.doubt.pixels, PATH_COLOUR, 4)
        return True

    def _look_at_doubt(self) -> None:
        if (doubt := self.editing.doubt) is not None:
            self.canvas.look_at(doubt.point)

    def _hold_to_pan(self, layer: Labels) -> Iterator[None]:
        mode, self._is_panning, layer.mode = layer.mode, True, "pan_zoom"
        yield
        layer.mode, self._is_panning = mode, False

    def _give_up(self, layer: Labels) -> None:
        """End a drag and forget the chosen label, besides what Escape does in napari."""
        self._has_polygon, self.editing.chosen_label = False, None
        self.editing.cancel()
        if (own := type(layer).class_keymap.get(coerce_keybinding("Escape"))) is not None:
            own(layer)

    def on_hover(self, viewer: Any, event: Any) -> None:
        if self.is_active and self.editing.anchor is None:
            self.editing.pointer = self.canvas.pixel_at(event.position) or self.editing.pointer

    def on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        tool = TOOLS[self.editing.tool]
        pixel_at = partial(self.canvas.pixel_at, or_nearest=tool.may_overshoot)
        pixel = pixel_at(event.position)
        if not (self.is_active and self.layer and pixel) or self._is_panning or event.button != 1:
            return
        work, donor = self.workspace.annotating.work, self.workspace.reviewing.donor
        if donor is not None and isinstance(work, ConsensusDraft):
            event.handled = True
            self.workspace.attempt(partial(work.take_version, donor, pixel))
            return
        if self.layer.mode in ("paint", "fill", "polygon") and not self._has_polygon:
            self._sets_label, self._has_polygon = True, self.layer.mode == "polygon"
            self.layer.selected_label = self.editing.label_to_paint(pixel)
            self._sets_label = False
        if not self.canvas.is_free:
            return
        start, attempt = np.array(event.pos), self.workspace.attempt
        self._pointer = None
        event.handled = True
        attempt(partial(self.editing.press, pixel))
        yield
        while event.type == "mouse_move" and self.editing.anchor is not None:
            event.handled = True
            if tool.kind == "click" or np.abs(event.pos - start).max() > CLICK_SLACK:
                self._pointer = pixel_at(event.position) or self._pointer
                (self._drag if tool.trail else self._drag_soon)()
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
