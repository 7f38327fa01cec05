"""The tree as a zoomable dendrogram, linked both ways with the image."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QGraphicsPathItem

from sst_napari.arrays import Array
from sst_napari.drawing import LIT_COLOURS, PATH_COLOUR
from sst_napari.tree.overlays import axis_marks
from sst_napari.tree.structure import path_to_root
from sst_napari.tree.tree import Tree
from sst_napari.workflow import dendrogram
from sst_napari.workflow.tables import describe_node
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets.panel import Panel
from sst_napari_plugin.widgets.parts import text

REACH = 14
"""How near the pointer must come to a node, in screen pixels."""
HINT = "Point at a node to light its children, or click the image. The wheel zooms."
ERRORS = "Error runs from grey through purple to bold orange. Point at a node to see it."
NODE = "Node {}: merge probability {}, marginal {} (predicted {}), {} pixels"


class TreeView(Panel):
    """Merged nodes have their segment's colour and cut ones are grey; in Compare, error colours."""

    margins, is_docked = (2, 0, 2, 2), True

    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.view, self.caption = self.plot(), text(HINT, look="muted")
        self.view.setMouseEnabled(True, False)
        self.view.getAxis("left").setTicks([axis_marks()])
        self.view.setLabels(left="marginal")
        self.view.hideAxis("bottom")
        self.view.setMinimumHeight(100)
        self.view.addItem(dots := pg.ScatterPlotItem(pen=None, size=6))
        self.view.scene().sigMouseMoved.connect(lambda where: self._point(self._node_at(where)))
        self.view.scene().sigMouseClicked.connect(self._on_click)
        self.add(self.view, self.caption)
        self._dots = dots
        self._paths: dict[int, list[QGraphicsPathItem]] = {0: [], 1: []}
        self._drawn: tuple[Any, ...] = None, None, None
        self._pointed: int | None = None
        self._centred: tuple[int, ...] = ()

    def sizeHint(self) -> QSize:
        return QSize(800, 165)

    def leaveEvent(self, event: Any) -> None:
        self._point(None)

    def refresh(self) -> None:
        session, comparison, tree = self.session, self.workspace.comparison, self.session.tree
        earlier, findings = self._drawn[0], comparison.findings if comparison.active else None
        if tree is not None and (earlier is None or earlier.tree.regions is not tree.regions):
            margin, leaves = tree.leaf_count / 100 + 0.5, tree.leaf_count
            self.view.setLimits(xMin=-margin, xMax=leaves - 1 + margin, minXRange=min(8, leaves))
            self.view.setRange(xRange=(-margin, leaves + margin), yRange=(-0.04, 1.05), padding=0)
        if self._drawn != (wanted := (session.sample, findings, self.colour("line"))):
            self._drawn, self._pointed = wanted, None
            self._draw_branches(*wanted)
        self._draw_focus(tree)

    def _draw_branches(self, sample: Any, findings: Any, grey: str) -> None:
        if sample is None:
            self._stroke(0, [])
            self._dots.clear()
            return
        tree, places = sample.tree, self.session.places
        shades, colours = dendrogram.segment_shades(sample)
        roots = np.flatnonzero((shades > 0) & ((shades[tree.parents] == 0) | (tree.parents < 0)))
        largest = roots[np.argsort(-tree.areas[roots])[:100]]
        brushes = [pg.mkBrush(*colour) for colour in colours[shades[largest]].tolist()]
        self._dots.setData(pos=places[largest], brush=brushes)
        if is_error := findings is not None and findings.tree.children is tree.children:
            shades, colours = dendrogram.error_shades(findings)
        nodes, pens = np.arange(tree.leaf_count, len(shades)), [grey, *colours[1:].tolist()]
        lines, shades = dendrogram.branches(tree, places, nodes), shades[nodes]
        strokes = [(lines[shades == k], pens[k], 1 + k // 4 * is_error) for k in np.unique(shades)]
        self._stroke(0, strokes)

    def _draw_focus(self, tree: Tree | None) -> None:
        session, places = self.session, self.session.places
        if tree is None:
            self._stroke(1, [])
            self.caption.setText("The tree appears here once an image is segmented.")
            return
        strokes: list[tuple[Array, Any, int]] = []
        for node, colour in zip(session.lit, LIT_COLOURS, strict=False):
            lines = dendrogram.branches(tree, places, dendrogram.inner_nodes_under(tree, node))
            strokes += [(lines, colour, 2 if len(lines) < 300 else 1)]
            strokes += [(dendrogram.stems(tree, places, [node]), colour, 3)]
        if session.selected is not None:
            path = path_to_root(tree.parents, session.selected)
            strokes += [(dendrogram.stems(tree, places, path), PATH_COLOUR, 2)]
        self._stroke(1, strokes)
        if session.held and session.held != self._centred:
            (low, high), middle = self.view.viewRange()[0], places[list(session.held), 0].mean()
            if not low <= middle <= high:
                self.view.getViewBox().translateBy(x=middle - (low + high) / 2)
        self._centred, near = session.held, self._pointed
        hint = HINT if self._drawn[1] is None else ERRORS
        self.caption.setText(hint if near is None else NODE.format(*describe_node(tree, near)))

    def _stroke(self, level: int, strokes: list[tuple[Array, Any, int]]) -> None:
        """Replace one level's lines. One path for each pen keeps thousands of leaves quick."""
        items = self._paths[level]
        while len(items) < len(strokes):
            items.append(QGraphicsPathItem(self.view.getViewBox().childGroup))
            items[-1].setZValue(level)
        for item, (lines, colour, width) in zip(items, strokes, strict=False):
            joined = np.ones(lines.shape[:2], bool)
            joined[:, -1] = False
            item.setPath(pg.arrayToQPath(*lines.reshape(-1, 2).T, joined.ravel()))
            item.setPen(pg.mkPen(colour, width=int(width)))
        for place, item in enumerate(items):
            item.setVisible(place < len(strokes))

    def _node_at(self, position: Any) -> int | None:
        box = self.view.getViewBox()
        point = box.mapSceneToView(position)
        away = np.hypot(*((self.session.places - (point.x(), point.y())) / box.viewPixelSize()).T)
        return int(away.argmin()) if away.min(initial=REACH) < REACH else None

    def _point(self, node: int | None) -> None:
        if node != self._pointed:
            self._pointed = node
            self.session.point_at(node)

    def _on_click(self, event: Any) -> None:
        node = self._node_at(event.scenePos())
        if event.button() != Qt.MouseButton.LeftButton or self.session.tree is None:
            return
        if event.double():
            self.view.setXRange(-1, self.session.tree.leaf_count)
        elif node is not None and self.workspace.panel == "Refine":
            self.workspace.refinement.pick(node)
        else:
            self.session.select(node)
