"""Class marks, and the prediction under them."""

from typing import Any

from napari.utils.colormaps.standardize_color import transform_color

from sst_napari.classes.classifier import class_map, class_uncertainty
from sst_napari.tree.regions import paint
from sst_napari.workflow.maps import as_bytes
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
        self.classing.changed.connect(debounced(self._draw))

    def mark(self, position: Any) -> None:
        """Give the current class to the segment that was clicked."""
        classing, pixel = self.classing, self.canvas.pixel_at(position)
        if classing.active and classing.settings.clicks_segments and pixel is not None:
            classing.mark_segment(pixel)

    def _draw(self) -> None:
        classing, canvas = self.classing, self.canvas
        if not (classing.active and classing.editor and classing.classes):
            canvas.remove(*KEYS)
            return
        colours, is_new = classing.list.colours(classing.legend.names), MARKS not in canvas.layers
        colormap = label_colours(transform_color(colours)[:, :3])
        for key in canvas.layers.keys() & {MARKS, CLASSES} if colours != self._colours else ():
            canvas.layers[key].colormap = colormap
        self._colours = colours
        self._draw_prediction(colormap)
        marks = show_edited(canvas, MARKS, lambda: classing.editor, colormap=colormap, opacity=0.9)
        marks.refresh(extent=False)
        if is_new:
            marks.brush_size = max(3, max(classing.editor.labels.shape) // 50)
            canvas.viewer.layers.selection.active = marks
        marks.selected_label = classing.label
        if classing.settings.clicks_segments != (marks.mode == "pan_zoom"):
            marks.mode = "pan_zoom" if classing.settings.clicks_segments else "paint"

    def _draw_prediction(self, colormap: Any) -> None:
        classing, canvas, levels = self.classing, self.canvas, self.classing.probabilities
        if classing.scene is None or levels is None:
            canvas.hide(CLASSES, MAP)
            return
        tree, chances = classing.scene.tree, levels[min(classing.settings.level, len(levels) - 1)]
        canvas.hide(MAP if classing.settings.view == "classes" else CLASSES)
        if classing.settings.view == "classes":
            labels = classing.legend.labels_from(class_map(tree, chances), classing.classes)
            canvas.show(CLASSES, "labels", labels, colormap=colormap, opacity=0.4)
            return
        if classing.settings.view == "probability":
            values = chances[:, classing.settings.current : classing.settings.current + 1].sum(
                axis=1
            )
        elif classing.settings.view == "class uncertainty":
            values = class_uncertainty(tree, chances)
        else:
            values = chances.argmax(axis=1) != levels[0].argmax(axis=1)
        canvas.show(MAP, "image", paint(tree.superpixels, as_bytes(values)), **MAP_STYLE)
