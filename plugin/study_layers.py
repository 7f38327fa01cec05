"""A study's image in the viewer, with its annotations under review."""

import numpy as np

from sst_napari.workflow.maps import as_bytes
from sst_napari_plugin.canvas import MAP_STYLE, Canvas, label_colours
from sst_napari_plugin.metadata import is_overlay
from sst_napari_plugin.state.workspace import Workspace

IMAGE = "study image"


class StudyLayers:
    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace = canvas, workspace
        self._reviewed: set[str] = set()
        self._shown: object = None
        workspace.session.source_changed.connect(self._show_image)
        for signal in (workspace.reviewing.changed, workspace.panel_changed):
            signal.connect(self._show_review)

    def _show_image(self) -> None:
        source, layers = self.workspace.session.source, self.canvas.viewer.layers
        if source is None or source.item is None:
            self.canvas.remove(IMAGE)
            return
        for other in layers:
            if not is_overlay(other):
                other.visible = False
        layer = self.canvas.show(IMAGE, "image", source.picture, rgb=source.picture.ndim == 3)
        layer.name = source.name
        if not layer.rgb:
            layer.reset_contrast_limits_range()
            layer.reset_contrast_limits()
        if layers.index(layer):
            layers.move(layers.index(layer), 0)
        self.canvas.look_at(np.array([(0, 0), source.picture.shape[:2]]) - 0.5, fit=True)

    def _show_review(self) -> None:
        reviewing, canvas = self.workspace.reviewing, self.canvas
        wanted = reviewing.disagreement if self.workspace.panel == "Review" else None
        if wanted is self._shown:
            return
        canvas.remove(*self._reviewed)
        self._shown, self._reviewed = wanted, set()
        if wanted is not None:
            self._reviewed = {"disagreement", *(f"by {name}" for name in reviewing.truths)}
            for name, labels in reviewing.truths.items():
                canvas.show(f"by {name}", "labels", labels, visible=False, colormap=label_colours())
            canvas.show("disagreement", "image", as_bytes(wanted), **MAP_STYLE)
