"""The tree over the image: its sample, its overlays and the lit nodes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer

from sst_napari.arrays import Array
from sst_napari.metrics.classes import oracle_labelling
from sst_napari.metrics.segmentations import differences
from sst_napari.pictures import HEAT, drawn_lines, fitted
from sst_napari.tree import overlays
from sst_napari.tree.regions import paint
from sst_napari.tree.structure import leaves_under, path_to_root
from sst_napari.tree.tree import Tree
from sst_napari_plugin.canvas import Canvas, fading, label_colours, on_grid, pixel_at, preview_step
from sst_napari_plugin.state.workspace import TREE_PANELS, Workspace
from sst_napari_plugin.timing import coalesced, debounced

LIT_COLOURS = ((1.0, 0.85, 0.0), (0.0, 0.9, 1.0))
DRAWN_NODES = 100
"""The tree on the image stops at this many of the largest nodes."""
LINES_SIDE = 800
SETTLE_MILLISECONDS = 200
HOT = tuple(map(tuple, HEAT[1:] / 255))
GLOW = {"contrast_limits": (0, 255), "blending": "translucent_no_depth"}

STYLES: dict[str, dict[str, Any]] = {
    "superpixels": {**GLOW, "colormap": fading("white", (1, 1, 1)), "opacity": 0.3},
    "borders": {**GLOW, "colormap": fading("borders", (0.2, 0.4, 1), (1, 0.3, 0.3), (1, 1, 0.6))},
    "uncertainty": {**GLOW, "colormap": fading("heat", *HOT), "opacity": 0.85},
    "error": {**GLOW, "colormap": fading("heat", *HOT), "opacity": 0.85},
    "differences": {**GLOW, "colormap": fading("red", (1, 0.1, 0.1)), "opacity": 0.6},
    "pinned": {
        **GLOW,
        "colormap": fading("heat", *HOT),
        "opacity": 0.85,
        "name": "difference to pinned",
    },
    "tree": {**GLOW, "colormap": fading("white", (1, 1, 1)), "interpolation2d": "linear"},
    "path": {**GLOW, "colormap": fading("pink", (1, 0.18, 0.58)), "interpolation2d": "linear"},
    "oracle": {"colormap": label_colours()},
}


def _bytes(values: Array) -> Array:
    return np.asarray(np.clip(values * 255 + 0.5, 0, 255), np.uint8)


def _colours(tree: Tree, nodes: Array) -> Array:
    """In the narrowest type, which napari can show without converting it."""
    return tree.stable_labels(nodes).astype(np.min_scalar_type(tree.leaf_count))


class TreeLayers:
    """While the sample moves it is drawn small; at rest, at full size and with real labels."""

    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace = canvas, workspace
        self.session, self.comparison = workspace.session, workspace.comparison
        self._lane = workspace.jobs.lane()
        self._drawn: dict[str, tuple[object, ...]] = {}
        self._small: tuple[Array, Array] | None = None
        self._traced: int | None = None
        self._settle = debounced(self._draw_at_rest, SETTLE_MILLISECONDS)
        self._light_soon = coalesced(self._light)
        session = self.session
        session.sample_changed.connect(self._draw_sample)
        session.focus_changed.connect(self._light_soon)
        for signal in (session.settings_changed, workspace.panel_changed, self.comparison.changed):
            signal.connect(self._rearrange)
        session.tree_opened.connect(self._clear)
        canvas.deleted.connect(self._on_deleted)
        canvas.viewer.mouse_drag_callbacks.append(self._on_mouse)

    def _wanted(self) -> set[str]:
        if self.session.tree is None or self.workspace.panel not in TREE_PANELS:
            return set()
        if self.workspace.panel == "Compare" and self.comparison.overlay:
            return {self.comparison.overlay} | self.session.overlays & {"superpixels"}
        return self.session.overlays

    def _clear(self) -> None:
        self._lane.cancel()
        self._drawn = {}
        self.canvas.hide(*STYLES, "lit", *(() if self.session.tree else ["sample"]))

    def _rearrange(self) -> None:
        self.canvas.hide(*({*STYLES, "sample"} - self._wanted() - {"path"}))
        if "sample" not in self.canvas.layers:
            self._draw_sample()
        self._draw_at_rest()
        self._light_soon()

    def _on_deleted(self, key: str) -> None:
        QTimer.singleShot(0, partial(self._untick, key))

    def _untick(self, key: str) -> None:
        """An overlay that the user deletes stays off, unless the image went with it."""
        if self.session.tree is None:
            return
        if key in self.session.overlays:
            self.session.show_overlay(key, False)
        elif key == self.comparison.overlay:
            self.comparison.show("")

    def _draw_sample(self) -> None:
        tree = self.session.tree
        self._lane.cancel()
        if tree is not None and "sample" in self._wanted():
            step = preview_step(tree.superpixels.shape)
            if self._small is None or self._small[0] is not tree.superpixels:
                self._small = (
                    tree.superpixels,
                    np.ascontiguousarray(tree.superpixels[::step, ::step]),
                )
            self._show("sample", paint(self._small[1], _colours(tree, self.session.nodes)), step)
            self._drawn["sample"] = (self.session.nodes,) if step == 1 else ()
        self._settle()

    def _recipes(self, tree: Tree) -> dict[str, tuple[tuple[object, ...], Callable[[], Array]]]:
        """For each overlay that can be drawn now: what it depends on, and how to draw it."""
        regions, nodes = tree.regions, self.session.nodes
        findings, pinned = self.comparison.findings, self.comparison.pinned

        def leaves(values: Array) -> Array:
            return paint(regions.labels, _bytes(values))

        def sample() -> Array:
            return paint(regions.labels, _colours(tree, nodes))

        recipes: dict[str, tuple[tuple[object, ...], Callable[[], Array]]] = {
            "sample": ((nodes,), sample),
            "superpixels": ((regions,), lambda: overlays.outlines(regions)),
            "borders": (
                (tree.marginals,),
                lambda: overlays.draw_edges(regions, _bytes(overlays.border_probabilities(tree))),
            ),
            "uncertainty": ((tree.marginals,), lambda: leaves(overlays.uncertainty(tree) * 2)),
            "tree": ((tree.children,), lambda: _branches(tree)),
        }
        if findings is not None and findings.tree.regions is regions:
            errors, match = findings.diagnosis.leaf_errors, findings.matches[self.comparison.chosen]
            recipes["error"] = (
                (findings,),
                lambda: leaves(errors / max(np.quantile(errors, 0.98), 0.05)),
            )
            recipes["differences"] = (
                (match,),
                lambda: _bytes(differences(paint(regions.labels, match.leaves), match.truth)),
            )
            recipes["oracle"] = (match, nodes), lambda: oracle_labelling(sample(), match.truth)
        if pinned is not None and pinned.superpixels.shape == regions.labels.shape:
            recipes["pinned"] = (
                (pinned, tree.marginals),
                lambda: leaves(overlays.tree_difference(tree, pinned) * 2),
            )
        return recipes

    def _draw_at_rest(self) -> None:
        if self.session.tree is None:
            return
        wanted, recipes = self._wanted(), self._recipes(self.session.tree)
        stale = {
            key: recipe
            for key, recipe in recipes.items()
            if key in wanted
            and not (key in self.canvas.layers and _same(recipe[0], self._drawn.get(key, ())))
        }

        def done(drawn: dict[str, Array]) -> None:
            for key, data in drawn.items():
                if key in self._wanted():
                    self._show(key, data)
                    self._drawn[key] = stale[key][0]

        if stale:
            self._lane.start(lambda job: {key: draw() for key, (_, draw) in stale.items()}, done)

    def _show(self, key: str, data: Array, step: int = 1) -> None:
        show = partial(self.canvas.show, key)
        placement = on_grid(self.session.placement, step=step)
        if key == "sample":
            style = (
                {} if key in self.canvas.layers else {"colormap": label_colours(), "opacity": 0.45}
            )
            show("labels", data, placement, **style)
            return
        if key in ("tree", "path"):
            zoom = max(self.session.need_tree().superpixels.shape) / LINES_SIDE
            placement = placement @ [
                [zoom, 0, zoom / 2 - 0.5],
                [0, zoom, zoom / 2 - 0.5],
                [0, 0, 1],
            ]
        show("labels" if key == "oracle" else "image", data, placement, **STYLES[key])

    def _light(self) -> None:
        tree, session = self.session.tree, self.session
        if tree is None or self.workspace.panel not in TREE_PANELS:
            self.canvas.hide("lit", "path")
            return
        marks = np.zeros(tree.leaf_count, np.uint8)
        for colour, node in enumerate(session.lit, 1):
            marks[leaves_under(tree.children, node)] = colour
        if marks.any() or "lit" in self.canvas.layers:
            self._show_lit(tree, marks)
        if session.selected is None:
            self.canvas.hide("path")
        elif "path" not in self.canvas.layers or self._traced != session.selected:
            self._traced = session.selected
            path = np.array(path_to_root(tree.parents, session.selected)[:-1], int)
            self._show("path", _branches(tree, path))

    def _show_lit(self, tree: Tree, marks: Array) -> None:
        """Two regions stand out from a dimmed image, unless they are too small for the preview."""
        shape, lit = tree.superpixels.shape, list(self.session.lit)
        boxes = tree.regions.boxes[marks > 0] if lit else np.array([[0, 0, 1, 1]])
        (top, left), (bottom, right) = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        if len(lit) == 2 and tree.areas[lit].min() >= 25 * (preview_step(shape) ** 2 - 1):
            (top, left), (bottom, right), marks = (0, 0), shape, np.where(marks > 0, marks, 3)
        step = preview_step((bottom - top, right - left))
        data = marks[tree.superpixels[top:bottom:step, left:right:step]]
        placement, colours = (
            on_grid(self.session.placement, (top, left), step),
            [*LIT_COLOURS, (0, 0, 0)],
        )
        self.canvas.show(
            "lit", "labels", data, placement, colormap=label_colours(colours), opacity=0.62
        )

    def _on_mouse(self, viewer: Any, event: Any) -> Any:
        """A click selects the superpixel under it; a drag is left to napari."""
        start = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        tree, mode = self.session.tree, getattr(viewer.layers.selection.active, "mode", "pan_zoom")
        if tree is None or self.workspace.panel not in TREE_PANELS or mode != "pan_zoom":
            return
        if np.abs(event.pos - start).max() < 4:
            pixel = pixel_at(event.position, self.session.placement, tree.superpixels.shape)
            if pixel is not None and self.workspace.panel == "Refine":
                self.workspace.refinement.pick(int(self.session.nodes[tree.superpixels[pixel]]))
            else:
                self.session.select(None if pixel is None else int(tree.superpixels[pixel]))


def _same(one: tuple[object, ...], other: tuple[object, ...]) -> bool:
    return list(map(id, one)) == list(map(id, other))


def _branches(tree: Tree, path: Array | None = None) -> Array:
    """Lines from each node's centre to its parent's: along a path, or below the largest nodes."""
    largest = np.argsort(-tree.areas[tree.leaf_count :])[:DRAWN_NODES]
    nodes = tree.children[largest].ravel() if path is None else path
    strengths = 1 / (1 + np.arange(len(nodes)) / 12 * (path is None)) ** 1.3
    shape = tree.superpixels.shape
    centres = (overlays.node_centres(tree) + 0.5) * LINES_SIDE / max(shape) - 0.5
    lines = centres[np.c_[nodes, tree.parents[nodes]]]
    return drawn_lines(lines, strengths, fitted(shape, LINES_SIDE), 2 if path is None else 3)
