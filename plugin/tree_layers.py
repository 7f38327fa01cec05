"""The tree over the image: its sample, its lines and one map."""

from typing import Any

import numpy as np
from napari.layers import Labels

from sst_napari.arrays import Array
from sst_napari.drawing import Drawing, draw_focus, draw_sample, draw_tree
from sst_napari.numbering import renumber_from_background
from sst_napari.pictures import PALETTE, narrowed
from sst_napari.tree.regions import paint
from sst_napari.workflow.maps import draw_map
from sst_napari_plugin.canvas import FILL_OPACITY, MAP_STYLE, OUTLINES, Canvas, label_colours
from sst_napari_plugin.state.workspace import TREE_PANELS, Workspace
from sst_napari_plugin.timing import debounced

PREVIEW_PIXELS = 400_000
"""While the sample moves, it is drawn at no more than this."""
KEYS = ("sample", "map", "oracle")


class TreeLayers:
    """While the sample moves it is drawn small; at rest, at full size and with its map."""

    def __init__(self, canvas: Canvas, workspace: Workspace) -> None:
        self.canvas, self.workspace = canvas, workspace
        self.session, self.comparison = workspace.session, workspace.comparison
        self._lane, self._keeper = workspace.jobs.lane(), workspace.jobs.lane()
        self._draw_soon = debounced(self._draw)
        self._settle = debounced(self._draw_at_rest, 150)
        self._untick_soon = debounced(self._untick)
        self._shown: object = None
        self._whole: object = None
        """The sample that the layer has at full size."""
        self._deleted: set[str] = set()
        session, comparison = self.session, self.comparison
        overlays, panel = session.settings.events.overlays, workspace.panel_changed
        for signal in (session.sample_changed, overlays, panel, comparison.changed):
            signal.connect(self._outdate)
        session.focus_changed.connect(canvas.redraw)
        canvas.deleted.connect(self._on_deleted)
        canvas.painters.append(self._paint)

    def keep_sample(self) -> None:
        """Add the current sample as an ordinary Labels layer."""
        session, sample = self.session, self.session.need_sample()
        name = "best segmentation" if session.shows_best else f"sample {session.seed}"
        name += f", bias {session.bias:+.1f}" if session.bias else ""
        shown, labels = renumber_from_background(sample.colours)
        colormap = label_colours(PALETTE[(shown[1:] - 1) % len(PALETTE)])

        def add(painted: Array) -> None:
            data, placement = self.canvas.placed(painted)
            self.canvas.add(Labels(data, name=name, colormap=colormap, **placement))

        self._keeper.start(lambda job: paint(sample.pieces, narrowed(labels)), add)

    def select(self, position: Any) -> None:
        """Select the superpixel that was clicked or, in Refine, pick its segment."""
        tree, pixel = self.session.tree, self.canvas.pixel_at(position)
        if tree is None or self.workspace.panel not in TREE_PANELS or not self.canvas.is_free:
            return
        if pixel is not None and self.workspace.panel == "Refine":
            self.workspace.refinement.pick(self.session.need_sample().node_at(pixel))
        else:
            self.session.select(None if pixel is None else int(tree.superpixels[pixel]))

    def _paint(self, drawing: Drawing) -> bool:
        session, shown = self.session, self.workspace.overlays
        if (sample := session.sample) is not None and self.workspace.panel in TREE_PANELS:
            draw_tree(drawing, sample.tree, session.places[:, 1], shown)
            if "sample" in shown and "borders" not in shown:
                draw_sample(drawing, sample.pieces, sample.colours)
            fill = 0 if self.workspace.map_name else 0.3
            draw_focus(drawing, sample.tree, session.lit, session.selected, fill)
        return self.workspace.panel in TREE_PANELS

    def _outdate(self) -> None:
        self._lane.cancel()
        self._draw_soon()
        self.canvas.redraw()

    def _draw(self) -> None:
        canvas, tree, name = self.canvas, self.session.tree, self.workspace.map_name
        if self.workspace.panel not in TREE_PANELS or tree is None:
            self._shown = None
            canvas.clear(*KEYS)
        else:
            wanted = {"oracle" if name == "oracle" else name and "map", *self.workspace.overlays}
            canvas.hide(*set(KEYS) - wanted)
            if "sample" in wanted and not self._shows_whole_sample:
                step = int(np.ceil(np.sqrt(tree.superpixels.size / PREVIEW_PIXELS)))
                self._show_sample(self.session.need_sample().shown(step), step)
            self._settle()

    @property
    def _shows_whole_sample(self) -> bool:
        layer = self.canvas.layers.get("sample")
        return bool(layer and layer.visible and self._whole is self.session.sample)

    def _show_sample(self, labels: Array, step: int = 1) -> None:
        layer, self._whole = self.canvas.layers.get("sample"), step == 1 and self.session.sample
        earlier, self._shown = self._shown, (labels.shape, labels.dtype, self.session.source)
        if layer and layer.visible and self._shown == earlier:
            layer.data[...] = labels.reshape(layer.data.shape)
            layer.refresh(thumbnail=False, extent=False, highlight=False)
        else:
            grid = np.diag([*[1] * (labels.ndim - 2), step, step, 1])
            style = {"colormap": label_colours(), "opacity": FILL_OPACITY}
            self.canvas.show("sample", "labels", labels, grid, **style)

    def _draw_at_rest(self) -> None:
        tree, name, comparison = self.session.tree, self.workspace.map_name, self.comparison
        if tree is None or self.workspace.panel not in TREE_PANELS:
            return
        is_preview = "sample" in self.workspace.overlays and not self._shows_whole_sample
        sample = self.session.need_sample()
        given = name, sample, comparison.findings, comparison.chosen, comparison.pinned

        def show(drawn: tuple[Array | None, Array | None]) -> None:
            labels, values = drawn
            if labels is not None:
                self._show_sample(labels)
            if values is None:
                self.canvas.hide("map", "oracle")
            elif name == "oracle":
                self.canvas.show("oracle", "labels", values, colormap=label_colours(), opacity=0.5)
            else:
                self.canvas.show("map", "image", values, **MAP_STYLE).name = f"{name} map"

        self._lane.start(lambda _: (sample.shown() if is_preview else None, draw_map(*given)), show)

    def _on_deleted(self, key: str) -> None:
        self._deleted.add(key)
        self._untick_soon()

    def _untick(self) -> None:
        """Keep off an overlay that the user deleted, unless the image went with it."""
        deleted, self._deleted = self._deleted, set()
        if self.session.tree is None or self.workspace.panel not in TREE_PANELS:
            return
        drawn_in = {"sample": {"sample"}, "map": {"uncertainty"}}
        drawn_in[OUTLINES] = {"superpixels", "tree", "borders"}
        gone = {name for key in deleted for name in drawn_in.get(key, ())}
        self.session.configure(overlays=self.session.settings.overlays - gone)
        if deleted & {"map", "oracle"}:
            self.comparison.show("")
