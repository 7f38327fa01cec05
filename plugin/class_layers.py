"""Class marks, and the prediction under them."""

from typing import Any

from napari.utils.colormaps.standardize_color import transform_color

from sst_napari_plugin.canvas import MAP_STYLE, Canvas, label_colours
from sst_napari_plugin.edit_layers import show_edited
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.timing import debounced

MARKS, CLASSES, MAP = KEYS = "class marks", "classes", "class map"


class ClassLayers:
    """The marks, on which napari's brush works, over the prediction."""

    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.classing = canvas, workspace.classing
        self._colours: list[str] = []
        self._is_open = False
        self._drawn_step: object = None
        self._drawn: tuple[object, ...] = ()
        self.classing.changed.connect(debounced(self._draw))

    def mark(self, position: Any) -> None:
        """Give the current class to the segment that was clicked."""
        classing, pixel = self.classing, self.canvas.pixel_at(position)
        if classing.active and classing.settings.clicks_segments and pixel is not None:
            classing.mark_segment(pixel, self.canvas.session.tree)

    def _draw(self) -> None:
        classing, canvas = self.classing, self.canvas
        if not (classing.active and classing.editor and classing.classes):
            canvas.clear(*KEYS)
            self._is_open, self._drawn = False, ()
            return
        colours, is_new = classing.list.colours(classing.legend.names), not self._is_open
        colormap = label_colours(transform_color(colours)[:, :3])
        for key in canvas.layers.keys() & {MARKS, CLASSES} if colours != self._colours else ():
            canvas.layers[key].colormap = colormap
        self._colours, self._is_open = colours, True
        self._draw_prediction(colormap)
        earlier = canvas.layers.get(MARKS)
        marks = show_edited(canvas, MARKS, lambda: classing.editor, colormap=colormap, opacity=0.9)
        marks.editable = True
        step = next(reversed(classing.editor.history.steps()), None)
        if step is not self._drawn_step and not is_new:
            marks.refresh(extent=False)
        self._drawn_step = step
        if is_new or marks is not earlier:
            marks.brush_size = max(3, max(classing.editor.labels.shape) // 50)
            canvas.viewer.layers.selection.active = marks
        marks.selected_label = classing.label
        if classing.settings.clicks_segments != (marks.mode == "pan_zoom"):
            marks.mode = "pan_zoom" if classing.settings.clicks_segments else "paint"

    def _draw_prediction(self, colormap: Any) -> None:
        canvas, prediction, settings = self.canvas, self.classing.prediction, self.classing.settings
        wanted = prediction, settings.view, settings.level, self.classing.current
        if wanted == self._drawn and canvas.layers.keys() & {CLASSES, MAP}:
            return
        self._drawn = wanted
        if prediction is None:
            canvas.hide(CLASSES, MAP)
        elif settings.view == "classes":
            canvas.hide(MAP)
            labels = prediction.marks(self.classing.legend, settings.level)
            canvas.show(CLASSES, "labels", labels, colormap=colormap, opacity=0.4)
        else:
            canvas.hide(CLASSES)
            values = prediction.draw_map(settings.view, settings.level, self.classing.current)
            canvas.show(MAP, "image", values, **MAP_STYLE)
