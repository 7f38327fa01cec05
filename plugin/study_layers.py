"""A study's image in the viewer, with its annotations under review or its classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.utils.colormaps.standardize_color import transform_color

from sst_napari.classes.classifier import class_map, class_uncertainty
from sst_napari.planes import to_colour
from sst_napari.tree.regions import paint
from sst_napari_plugin.canvas import Canvas, label_colours, pixel_at
from sst_napari_plugin.edit_layers import share_history
from sst_napari_plugin.metadata import EDITED
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.tree_layers import STYLES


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
            key,
            "image",
            data,
            source.placement,
            name=source.name,
            rgb=not is_grey,
            pool=key,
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
            self.canvas.show(
                "disagreement",
                "image",
                wanted,
                placement,
                **glow,
            )


class ClassLayers:
    """The marks, on which napari's brush works, over the prediction."""

    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace, self.classing = canvas, workspace, workspace.classing
        self._colours: list[str] = []
        self.classing.opened.connect(lambda: canvas.hide("class marks", "classes", "class map"))
        self.classing.marks_changed.connect(self._refresh_marks)
        self.classing.changed.connect(self._draw)
        canvas.viewer.mouse_drag_callbacks.append(self._on_mouse)

    def _refresh_marks(self) -> None:
        if marks := self.canvas.layers.get("class marks"):
            marks.refresh(extent=False)

    def _draw(self) -> None:
        classing, canvas, placement = self.classing, self.canvas, self.workspace.session.placement
        if not classing.active or classing.editor is None or not classing.classes:
            canvas.hide("class marks", "classes", "class map")
            return
        if self._colours != classing.colours():
            self._colours = classing.colours()
            for key in canvas.layers.keys() & {"class marks", "classes"}:
                canvas.layers[key].colormap = self._colormap()
        self._draw_prediction()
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
                share_history(marks, lambda: classing.editor)
            marks.brush_size = max(3, max(labels.shape) // 50)
            canvas.viewer.layers.selection.active = marks
        marks = canvas.layers["class marks"]
        marks.selected_label = classing.current + 1
        if classing.clicks_segments != (marks.mode == "pan_zoom"):
            marks.mode = "pan_zoom" if classing.clicks_segments else "paint"

    def _colormap(self) -> Any:
        return label_colours(transform_color(self._colours)[:, :3])

    def _draw_prediction(self) -> None:
        classing, canvas, placement = self.classing, self.canvas, self.workspace.session.placement
        if classing.scene is None or classing.probabilities is None:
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

    def _on_mouse(self, viewer: Any, event: Any) -> Iterator[None]:
        start, classing = np.array(event.pos), self.classing
        yield
        while event.type == "mouse_move":
            yield
        is_click = np.abs(event.pos - start).max() < 4
        if (
            is_click
            and classing.active
            and classing.clicks_segments
            and classing.editor is not None
        ):
            pixel = pixel_at(
                event.position, self.workspace.session.placement, classing.editor.labels.shape
            )
            if pixel is not None:
                classing.mark_segment(pixel)
