"""A study's image in the viewer, with its annotations under review."""

from typing import Any

import numpy as np

from sst_napari.planes import to_colour
from sst_napari_plugin.canvas import Canvas
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.styles import STYLES, label_colours


class StudyLayers:
    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace = canvas, workspace
        self._reviewed: list[str] = []
        self._shown: object = None
        workspace.session.source_changed.connect(self._show_image)
        for signal in (workspace.reviewing.changed, workspace.panel_changed):
            signal.connect(self._show_review)

    def _show_image(self) -> None:
        source = self.workspace.session.source
        self.canvas.hide("colour image", "grey image")
        if source is None or source.item is None:
            return
        plane, viewer = source.plane, self.canvas.viewer
        is_grey = plane.shape[-1] == 1
        data = (
            plane[..., 0]
            if is_grey
            else plane
            if plane.shape[-1] == 3 and plane.dtype == np.uint8
            else to_colour(plane)
        )
        for other in viewer.layers:
            if other not in self.canvas.layers.values():
                other.visible = False
        key = "grey image" if is_grey else "colour image"
        layer = self.canvas.show(
            key, "image", data, source.placement, name=source.name, rgb=not is_grey, pool=key
        )
        if is_grey:
            layer.reset_contrast_limits_range()
            layer.reset_contrast_limits()
        if viewer.layers.index(layer):
            viewer.layers.move(viewer.layers.index(layer), 0)
        viewer.fit_to_view(layers=[layer])

    def _show_review(self) -> None:
        reviewing, placement = self.workspace.reviewing, self.workspace.session.placement
        wanted = reviewing.disagreement if self.workspace.panel == "Review" else None
        if wanted is self._shown:
            return
        self.canvas.hide("disagreement", *self._reviewed)
        self._shown, self._reviewed = wanted, []
        if wanted is not None:
            glow: dict[str, Any] = STYLES["error"] | {"contrast_limits": (0, 1)}
            for name, labels in reviewing.truths.items():
                self._reviewed.append(f"by {name}")
                style = {"visible": False, "colormap": label_colours()}
                self.canvas.show(
                    self._reviewed[-1], "labels", np.maximum(labels, 0), placement, **style
                )
            self.canvas.show("disagreement", "image", wanted, placement, **glow)
