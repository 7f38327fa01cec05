"""The tree over the image: its sample, its overlays and the lit nodes."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels

from sst_napari.arrays import Array
from sst_napari.pictures import PALETTE, narrowed
from sst_napari.tree.regions import paint
from sst_napari.tree.structure import leaves_under, path_to_root
from sst_napari.tree.tree import Tree
from sst_napari_plugin.canvas import Canvas, on_click, on_grid, pixel_at, preview_step, transform
from sst_napari_plugin.recipes import LINES_SIDE, Recipe, branches, recipes_for, sample_colours
from sst_napari_plugin.state.jobs import Job
from sst_napari_plugin.state.workspace import TREE_PANELS, Workspace
from sst_napari_plugin.styles import LIT_COLOURS, STYLES, label_colours
from sst_napari_plugin.timing import debounced

SETTLE_MILLISECONDS = 200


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
        self._post = workspace.jobs.post
        session = self.session
        session.sample_changed.connect(self._on_sample)
        session.focus_changed.connect(self._light_soon)
        for signal in (session.settings_changed, workspace.panel_changed, self.comparison.changed):
            signal.connect(self._rearrange)
        session.tree_opened.connect(self._clear)
        canvas.deleted.connect(self._on_deleted)
        canvas.viewer.mouse_drag_callbacks.append(on_click(self._select))

    def keep_sample(self) -> None:
        """Add the current sample as an ordinary Labels layer."""
        session, tree, nodes = self.session, self.session.need_tree(), self.session.nodes
        name = "best segmentation" if session.shows_best else f"sample {session.seed}"
        labels, colours = tree.label_leaves(nodes), np.zeros(tree.leaf_count + 1, int)
        colours[labels] = tree.stable_labels(nodes)
        settings = {
            "name": name + (f", bias {session.bias:+.1f}" if session.bias else ""),
            "colormap": label_colours(PALETTE[(colours[1:][:60000] - 1) % len(PALETTE)]),
            **transform(session.placement),
        }
        self.workspace.jobs.lane().start(
            lambda job: paint(tree.superpixels, narrowed(labels)),
            lambda data: self.canvas.add(Labels(data, **settings)),
        )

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
            self._post(self._draw_sample)
        self._post(self._draw_at_rest)
        self._light_soon()

    def _on_deleted(self, key: str) -> None:
        self._post(partial(self._untick, key))

    def _untick(self, key: str) -> None:
        """An overlay that the user deletes stays off, unless the image went with it."""
        if self.session.tree is None:
            return
        if key in self.session.overlays:
            self.session.show_overlay(key, False)
        elif key == self.comparison.overlay:
            self.comparison.show("")

    def _on_sample(self) -> None:
        self._lane.cancel()
        self._post(self._draw_sample)

    def _draw_sample(self) -> None:
        tree = self.session.tree
        if tree is not None and "sample" in self._wanted():
            step = preview_step(tree.superpixels.shape)
            if self._small is None or self._small[0] is not tree.superpixels:
                self._small = (
                    tree.superpixels,
                    np.ascontiguousarray(tree.superpixels[::step, ::step]),
                )
            self._show(
                "sample", paint(self._small[1], sample_colours(tree, self.session.nodes)), step
            )
            self._drawn["sample"] = (self.session.nodes,) if step == 1 else ()
        self._settle()

    def _draw_at_rest(self) -> None:
        stale = {
            key: recipe
            for key, recipe in self._recipes().items()
            if not (key in self.canvas.layers and _same(recipe[0], self._drawn.get(key, ())))
        }

        def take(key: str, data: Array) -> None:
            if (recipe := self._recipes().get(key)) and _same(recipe[0], stale[key][0]):
                self._show(key, data)
                self._drawn[key] = recipe[0]

        def work(job: Job) -> None:
            for key, (_, draw) in stale.items():
                job("", 0)
                job.send(partial(take, key, draw()))

        if stale:
            self._lane.start(work, lambda _: None)

    def _recipes(self) -> dict[str, Recipe]:
        """Those of the overlays that should be showing."""
        tree, wanted = self.session.tree, self._wanted()
        recipes = recipes_for(tree, self.session.nodes, self.comparison) if tree else {}
        return {key: recipe for key, recipe in recipes.items() if key in wanted}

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

    def _light_soon(self) -> None:
        self._post(self._light)
        self._post(self._trace)

    def _light(self) -> None:
        tree = self.session.tree
        if tree is None or self.workspace.panel not in TREE_PANELS:
            self.canvas.hide("lit")
            return
        marks = np.zeros(tree.leaf_count, np.uint8)
        for colour, node in enumerate(self.session.lit, 1):
            marks[leaves_under(tree.children, node)] = colour
        if marks.any() or "lit" in self.canvas.layers:
            self._show_lit(tree, marks)

    def _trace(self) -> None:
        tree, selected = self.session.tree, self.session.selected
        if tree is None or selected is None or self.workspace.panel not in TREE_PANELS:
            self.canvas.hide("path")
        elif "path" not in self.canvas.layers or self._traced != selected:
            self._traced = selected
            path = np.array(path_to_root(tree.parents, selected)[:-1], int)
            self._show("path", branches(tree, path))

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

    def _select(self, position: Any) -> None:
        tree, active = self.session.tree, self.canvas.viewer.layers.selection.active
        is_free = getattr(active, "mode", "pan_zoom") == "pan_zoom"
        if tree is None or self.workspace.panel not in TREE_PANELS or not is_free:
            return
        pixel = pixel_at(position, self.session.placement, tree.superpixels.shape)
        if pixel is not None and self.workspace.panel == "Refine":
            self.workspace.refinement.pick(int(self.session.nodes[tree.superpixels[pixel]]))
        else:
            self.session.select(None if pixel is None else int(tree.superpixels[pixel]))


def _same(one: tuple[object, ...], other: tuple[object, ...]) -> bool:
    return list(map(id, one)) == list(map(id, other))
