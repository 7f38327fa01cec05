"""Class marks, and the prediction under them."""

from typing import Any

import numpy as np
from napari.utils.colormaps.standardize_color import transform_color

from sst_napari.classes.classifier import class_map, class_uncertainty
from sst_napari.tree.regions import paint
from sst_napari_plugin.canvas import Canvas, on_click, pixel_at
from sst_napari_plugin.edit_layers import share_history
from sst_napari_plugin.metadata import EDITED
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.styles import STYLES, label_colours


class ClassLayers:
    """The marks, on which napari's brush works, over the prediction."""

    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace, self.classing = canvas, workspace, workspace.classing
        self._colours: list[str] = []
        self.classing.opened.connect(lambda: canvas.hide("class marks", "classes", "class map"))
        self.classing.marks_changed.connect(lambda: workspace.jobs.post(self._refresh_marks))
        self.classing.changed.connect(self._draw)
        canvas.viewer.mouse_drag_callbacks.append(on_click(self._mark))

    def _refresh_marks(self) -> None:
        if marks := self.canvas.layers.get("class marks"):
            marks.refresh(extent=False)

    @property
    def _is_active(self) -> bool:
        return self.classing.active and bool(self.classing.editor and self.classing.classes)

    def _draw(self) -> None:
        if not self._is_active:
            self.canvas.hide("class marks", "classes", "class map")
            return
        if self._colours != self.classing.colours():
            self._colours = self.classing.colours()
            for key in self.canvas.layers.keys() & {"class marks", "classes"}:
                self.canvas.layers[key].colormap = self._colormap()
        self.workspace.jobs.post(self._draw_prediction)
        self.workspace.jobs.post(self._draw_marks)

    def _draw_marks(self) -> None:
        classing, canvas, placement = self.classing, self.canvas, self.workspace.session.placement
        if classing.editor is None or not self._is_active:
            return
        if "class marks" not in canvas.layers:
            labels = classing.editor.labels
            marks = canvas.show(
                "class marks",
                "labels",
                labels,
                placement,
                colormap=self._colormap(),
                opacity=0.9,
                pool="class marks",
            )
            if EDITED not in marks.metadata:
                share_history(marks, lambda: classing.editor, self.workspace.jobs.post)
            marks.brush_size = max(3, max(labels.shape) // 50)
            self.workspace.jobs.post(self._select_marks)
        self.workspace.jobs.post(self._set_brush)

    def _select_marks(self) -> None:
        if marks := self.canvas.layers.get("class marks"):
            self.canvas.viewer.layers.selection.active = marks

    def _set_brush(self) -> None:
        classing, marks = self.classing, self.canvas.layers.get("class marks")
        if marks is None:
            return
        marks.selected_label = classing.current + 1
        if classing.clicks_segments != (marks.mode == "pan_zoom"):
            marks.mode = "pan_zoom" if classing.clicks_segments else "paint"

    def _colormap(self) -> Any:
        return label_colours(transform_color(self._colours)[:, :3])

    def _draw_prediction(self) -> None:
        classing, canvas, placement = self.classing, self.canvas, self.workspace.session.placement
        if not self._is_active or classing.scene is None or classing.probabilities is None:
            canvas.hide("classes", "class map")
            return
        tree, levels = classing.scene.tree, classing.probabilities
        chances = levels[min(classing.level, len(levels) - 1)]
        key = "classes" if classing.view == "classes" else "class map"
        canvas.hide(*{"classes", "class map"} - {key})
        if classing.view == "classes":
            canvas.show(
                key,
                "labels",
                class_map(tree, chances),
                placement,
                colormap=self._colormap(),
                opacity=0.45,
            )
            return
        if classing.view == "probability":
            values = (
                chances[:, classing.current]
                if classing.current < chances.shape[1]
                else 0 * chances[:, 0]
            )
        elif classing.view == "uncertainty":
            values = class_uncertainty(tree, chances)
        else:
            values = chances.argmax(axis=1) != levels[0].argmax(axis=1)
        canvas.show(
            key,
            "image",
            paint(tree.superpixels, (values * 255).astype(np.uint8)),
            placement,
            **STYLES["error"],
        )

    def _mark(self, position: Any) -> None:
        classing, placement = self.classing, self.workspace.session.placement
        if classing.active and classing.clicks_segments and classing.editor is not None:
            pixel = pixel_at(position, placement, classing.editor.labels.shape)
            if pixel is not None:
                classing.mark_segment(pixel)
