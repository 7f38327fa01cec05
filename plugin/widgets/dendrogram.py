"""The tree as a zoomable dendrogram, linked both ways with the image."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QRectF, QSize, Qt
from qtpy.QtGui import QColor

from sst_napari.arrays import Array
from sst_napari.drawing import LIT_COLOURS, PATH_COLOUR
from sst_napari.pictures import PALETTE, heat
from sst_napari.tree.structure import leaf_spans, path_to_root
from sst_napari.tree.tree import Tree
from sst_napari.workflow.exploring import describe_node
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.timing import debounced
from sst_napari_plugin.widgets.panel import Panel
from sst_napari_plugin.widgets.parts import text

HEIGHT = 175
REACH = 14
"""How near the pointer must come to a node, in screen pixels."""
HEAT_STEPS = 12
HINT = "Point at a node to light its children, or click the image. The wheel zooms."


def _brackets(tree: Tree, places: Array, rows: Array) -> Array:
    """(N, 4, 2): the corners of the ∏ from each node's one child to its other."""
    left, right = places[tree.children[rows]].transpose(1, 0, 2)
    top = places[rows + tree.leaf_count, 1]
    return np.stack([left, np.c_[left[:, 0], top], np.c_[right[:, 0], top], right], axis=1)


def _path(lines: Array) -> Any:
    joined = np.ones(lines.shape[:2], bool)
    joined[:, -1] = False
    return pg.arrayToQPath(lines[..., 0].ravel(), lines[..., 1].ravel(), joined.ravel())


class _Strokes(pg.GraphicsObject):  # type: ignore[misc]
    """Many lines in a few pens: one path a pen keeps thousands of leaves quick."""

    def __init__(self) -> None:
        super().__init__()
        self._strokes: list[tuple[Any, Any]] = []
        self._bounds = QRectF()

    def draw(self, strokes: list[tuple[Array, Any, int]], leaves: int) -> None:
        self.prepareGeometryChange()
        self._bounds = QRectF(-1, -0.1, leaves + 1, 1.2)
        self._strokes = [
            (_path(lines), pg.mkPen(colour, width=width))
            for lines, colour, width in strokes
            if len(lines)
        ]
        self.update()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: Any, *_: Any) -> None:
        for path, pen in self._strokes:
            painter.setPen(pen)
            painter.drawPath(path)


class TreeView(Panel):
    """Merged nodes have their segment's colour and cut ones are grey; in Compare, error colours."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.column.setContentsMargins(2, 0, 2, 0)
        self.column.setSpacing(1)
        self.view = self.plot()
        self.view.setMouseEnabled(True, False)
        self.view.getAxis("left").setTicks([[(0, "sure"), (0.5, ""), (1, "unlikely")]])
        self.view.setLabel("left", "merge")
        self.view.hideAxis("bottom")
        self.view.setMinimumHeight(80)
        self._branches, self._marks, self._dots = (
            _Strokes(),
            _Strokes(),
            pg.ScatterPlotItem(pen=None),
        )
        for item in (self._branches, self._marks, self._dots):
            self.view.addItem(item)
        self.view.scene().sigMouseMoved.connect(self._on_move)
        self.view.scene().sigMouseClicked.connect(self._on_click)
        self.caption = text(HINT)
        self.add(self.view, self.caption)
        self.places: Array = np.empty((0, 2))
        self._laid_out: Tree | None = None
        self._pointed: int | None = None
        self._centred: tuple[int, ...] = ()
        self._mark_later = debounced(self._mark_if_shown)
        self.session.focus_changed.connect(self._mark_soon)
        self.watch(self.session.sample_changed, self.workspace.comparison.changed)

    def sizeHint(self) -> QSize:
        return QSize(800, HEIGHT)

    def leaveEvent(self, event: Any) -> None:
        self._point(None)

    def _mark_soon(self) -> None:
        self._mark_later()

    def _mark_if_shown(self) -> None:
        if self.is_shown:
            self._mark()

    def _lay_out(self) -> Tree | None:
        tree, earlier = self.session.tree, self._laid_out
        if tree is not None and (earlier is None or earlier.children is not tree.children):
            self.places, self._pointed = self.session.places, None
            if earlier is None or earlier.regions is not tree.regions:
                margin = tree.leaf_count / 100 + 0.5
                self.view.setLimits(
                    xMin=-margin,
                    xMax=tree.leaf_count - 1 + margin,
                    minXRange=min(8, tree.leaf_count),
                )
                self.view.setRange(
                    xRange=(-margin, tree.leaf_count + margin), yRange=(-0.08, 1.09), padding=0
                )
        self._laid_out = tree
        return tree

    def refresh(self) -> None:
        tree, comparison = self._lay_out(), self.workspace.comparison
        if tree is None:
            self._branches.draw([], 0)
            self._dots.clear()
            self._mark()
            return
        leaves, findings, session = tree.leaf_count, comparison.findings, self.session
        spans = leaf_spans(tree.children)
        labels = session.colours[session.pieces.ravel()[tree.regions.inner_pixels]]
        labels = labels[np.argsort(spans[:leaves, 0])]
        runs = np.cumsum(np.r_[0, labels[1:] != labels[:-1]])
        is_whole = (runs[spans[:, 0]] == runs[spans[:, 1] - 1]) & (labels[spans[:, 0]] > 0)
        own = np.where(is_whole, (labels[spans[:, 0]] - 1) % len(PALETTE) + 1, 0)
        colours = np.r_[[[0, 0, 0]], PALETTE * 230].astype(int)
        roots = np.flatnonzero(is_whole & ~(is_whole[tree.parents] & (tree.parents >= 0)))
        largest = roots[np.argsort(-tree.areas[roots])[:100]]
        brushes = [pg.mkBrush(*colour) for colour in colours[own[largest]].tolist()]
        self._dots.setData(pos=self.places[largest], size=6, brush=brushes)
        shades, widths = own[leaves:], np.ones(len(colours), int)
        if comparison.active and findings is not None and findings.tree.children is tree.children:
            errors = findings.diagnosis.node_errors[leaves:]
            shades = np.round(
                np.sqrt(np.maximum(errors, 0) / errors.max(initial=1e-12)) * HEAT_STEPS
            ).astype(int)
            colours = heat(0.3 + 0.55 * np.linspace(0, 1, HEAT_STEPS + 1))
            widths = 1 + np.arange(HEAT_STEPS + 1) // 4
        pens = [
            QColor(self.bridge.colour("secondary")),
            *(QColor(*colour) for colour in colours[1:].tolist()),
        ]
        lines = _brackets(tree, self.places, np.arange(leaves - 1))
        self._branches.draw(
            [(lines[shades == k], pens[k], int(widths[k])) for k in np.unique(shades)], leaves
        )
        self._mark()

    def _mark(self) -> None:
        tree, session = self._lay_out(), self.session
        if tree is None:
            self._marks.draw([], 0)
            self.caption.setText("The tree appears here once an image is segmented.")
            return
        strokes: list[tuple[Array, Any, int]] = []
        spans = leaf_spans(tree.children)
        for node, colour in zip(session.lit, LIT_COLOURS, strict=False):
            under = (spans[:, 0] >= spans[node, 0]) & (spans[:, 1] <= spans[node, 1])
            rows, pen = np.flatnonzero(under[tree.leaf_count :]), colour
            strokes += [
                (_brackets(tree, self.places, rows), pen, 2 if len(rows) < 300 else 1),
                (self._stems(tree, [node]), pen, 3),
            ]
        if session.selected is not None:
            strokes.append(
                (self._stems(tree, path_to_root(tree.parents, session.selected)), PATH_COLOUR, 2)
            )
        self._marks.draw(strokes, tree.leaf_count)
        self._bring_into_view(session.held)
        pattern = "Node {}: merge probability {}, marginal {} (predicted {}), {} pixels"
        self.caption.setText(
            HINT if self._pointed is None else pattern.format(*describe_node(tree, self._pointed))
        )

    def _bring_into_view(self, nodes: tuple[int, ...]) -> None:
        if nodes and nodes != self._centred:
            low, high = self.view.viewRange()[0]
            middle = self.places[list(nodes), 0].mean()
            if not low <= middle <= high:
                self.view.setXRange(middle - (high - low) / 2, middle + (high - low) / 2, padding=0)
        self._centred = nodes

    def _stems(self, tree: Tree, nodes: list[int]) -> Array:
        """(N, 3, 2): the line from each node up and across to its parent."""
        below = np.array([node for node in nodes if tree.parents[node] >= 0], int)
        start, stop = self.places[below], self.places[tree.parents[below]]
        return np.stack([start, np.c_[start[:, 0], stop[:, 1]], stop], axis=1)

    def _node_at(self, position: Any) -> int | None:
        if self._lay_out() is None:
            return None
        box = self.view.getViewBox()
        point = box.mapSceneToView(position)
        distances = np.hypot(*((self.places - (point.x(), point.y())) / box.viewPixelSize()).T)
        return int(distances.argmin()) if distances.min() < REACH else None

    def _point(self, node: int | None) -> None:
        if node != self._pointed:
            self._pointed = node
            self.session.point_at(node)
            self._mark_soon()

    def _on_move(self, position: Any) -> None:
        self._point(self._node_at(position))

    def _on_click(self, event: Any) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if event.double() and self.session.tree is not None:
            self.view.setXRange(-1, self.session.tree.leaf_count)
        else:
            self._choose(self._node_at(event.scenePos()))

    def _choose(self, node: int | None) -> None:
        if node is not None and self.workspace.panel == "Refine":
            self.workspace.refinement.pick(node)
        else:
            self.session.select(node)
