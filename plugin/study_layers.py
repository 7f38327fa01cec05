"""A study's image in the viewer, with its annotations under review."""

import numpy as np

from sst_napari.arrays import Array
from sst_napari.drawing import Drawing, draw_labels
from sst_napari.pictures import white_level
from sst_napari_plugin.canvas import FILL_OPACITY, MAP_STYLE, Canvas, label_colours
from sst_napari_plugin.metadata import is_overlay
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.timing import debounced

IMAGE, VERSION, DISAGREEMENT = "study image", "version", "disagreement"


class StudyLayers:
    """Shows the image and, over it, one version under review or a practice image's reference."""

    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace = canvas, workspace
        self._labels: Array | None = None
        self._map: Array | None = None
        workspace.session.source_changed.connect(self._show_image)
        show_soon = debounced(self._show_version, 20)
        for signal in (workspace.reviewing.changed, workspace.annotating.changed):
            signal.connect(show_soon)
        workspace.panel_changed.connect(show_soon)
        canvas.painters.append(self._paint)

    def _show_image(self) -> None:
        source, layers = self.workspace.session.source, self.canvas.viewer.layers
        if source is None or source.item is None:
            (self.canvas.remove if source else self.canvas.clear)(IMAGE, VERSION, DISAGREEMENT)
            return
        for other in layers:
            if not is_overlay(other):
                other.visible = False
        is_rgb = source.picture.ndim > len(source.axes)
        layer = self.canvas.show(IMAGE, "image", source.picture, rgb=is_rgb)
        layer.name = source.name
        if is_rgb:
            layer.contrast_limits = 0, white_level(source.picture)
        else:
            layer.reset_contrast_limits_range()
            layer.reset_contrast_limits()
        if layers.index(layer):
            layers.move(layers.index(layer), 0)
        self.canvas.look_at(np.array(source.plane.shape[:-1]) // 2)
        self.canvas.fit_view()

    def _show_version(self) -> None:
        workspace, canvas = self.workspace, self.canvas
        reviewing, feedback = workspace.reviewing, workspace.annotating.feedback
        name, labels, differing = "", None, None
        if workspace.panel == "Annotate" and feedback is not None:
            name, labels = "reference", feedback.colours[1]
        elif workspace.panel == "Review" and reviewing.versions and not workspace.annotating.work:
            _, truths, consensus, differing = reviewing.versions
            name = "consensus" if reviewing.chosen is None else f"by {reviewing.chosen}"
            labels = truths.get(reviewing.chosen or "", consensus)
        if labels is self._labels and differing is self._map:
            return
        self._labels, self._map = labels, differing
        if differing is None:
            canvas.clear(DISAGREEMENT)
        else:
            canvas.show(DISAGREEMENT, "image", differing, **MAP_STYLE)
        if labels is not None:
            style = {"colormap": label_colours(), "opacity": FILL_OPACITY / 2}
            canvas.show(VERSION, "labels", labels, **style).name = name
        else:
            canvas.clear(VERSION)
        canvas.redraw()

    def _paint(self, drawing: Drawing) -> bool:
        if self._labels is not None and self._labels.shape == self.workspace.session.shape:
            draw_labels(drawing, self._labels)
        return self._labels is not None
