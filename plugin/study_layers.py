"""A study's image in the viewer, with its annotations under review."""

from functools import partial
from typing import Any

from sst_napari.arrays import Array
from sst_napari_plugin.canvas import Canvas
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.styles import STYLES, label_colours


class StudyLayers:
    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace = canvas, workspace
        self._reviewed: list[str] = []
        self._shown: object = None
        workspace.session.source_changed.connect(self._on_source)
        for signal in (workspace.reviewing.changed, workspace.panel_changed):
            signal.connect(self._show_review)

    def _on_source(self) -> None:
        self.canvas.hide("colour image", "grey image")
        self.workspace.jobs.post(self._show_image)

    def _show_image(self) -> None:
        source, viewer = self.workspace.session.source, self.canvas.viewer
        if source is None or source.item is None:
            return
        is_grey = source.picture.ndim == 2
        for other in viewer.layers:
            if other not in self.canvas.layers.values():
                other.visible = False
        key = "grey image" if is_grey else "colour image"
        style: dict[str, Any] = {"name": source.name, "rgb": not is_grey}
        layer = self.canvas.show(key, "image", source.picture, source.placement, key, **style)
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
        self.canvas.hide(*self._reviewed)
        self._shown, self._reviewed = wanted, []
        if wanted is None:
            return

        def show(key: str, kind: str, data: Array, **style: Any) -> None:
            if self._shown is wanted:
                self._reviewed.append(key)
                self.canvas.show(key, kind, data, placement, **style)

        post, glow = self.workspace.jobs.post, STYLES["error"] | {"contrast_limits": (0, 1)}
        for name, labels in reviewing.truths.items():
            post(
                partial(
                    show, f"by {name}", "labels", labels, visible=False, colormap=label_colours()
                )
            )
        post(partial(show, "disagreement", "image", wanted, **glow))
