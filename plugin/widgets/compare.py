"""The Compare panel: scores against ground truths, and where the error comes from."""

import numpy as np
import pyqtgraph as pg
from napari.layers import Labels
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from sst_napari.metrics.glossary import SAW_TRUTHS
from sst_napari.pictures import map_colours, resize_labels
from sst_napari.workflow.findings import Findings
from sst_napari.workflow.maps import LEGENDS, as_bytes
from sst_napari.workflow.seat import BLIND
from sst_napari.workflow.tables import score_rows, worst_node_rows
from sst_napari.workflow.thumbnails import match_picture
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs, parts
from sst_napari_plugin.widgets.legend import Legend
from sst_napari_plugin.widgets.panel import CURVE, Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, Fold, Ticks, column, form, pixmap, row, text
from sst_napari_plugin.widgets.table import Table

VIEWS = {
    "the error map": "error",
    "differences to the matched sample": "differences",
    "the sample's oracle labelling": "oracle",
}
NO_TRUTHS = "Tick Labels layers as ground truths, or drop a BSDS500 .mat file on the window."
CAUSES = (
    "Superpixels: what no tree over them could avoid. Structure: what the best marginals on this "
    "tree would add. Marginals: the rest."
)
MATCHES = "Truth, its best of 100 samples, and where they differ."
THUMBNAIL, MATRIX = 116, 176


class ComparePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.comparison
        self.truths = Ticks(self.safely(bridge.inputs.choose_truths))
        add = dialogs.files("Ground truths", "", bridge.opener.open_truths)
        files = self.button("Add from files…", "Label images, or a BSDS500 .mat file.", add)
        self.pin = self.toggle("Pin this tree", "Then swap, or change the model.", self._pin)
        pin = dialogs.files("A saved tree", "Trees (*.npz)", lambda paths: state.pin_file(paths[0]))
        self.view = Choice(state.show)
        self.hint, self.split = text(look="muted"), text(tip=CAUSES, look="muted")
        self.scores = Table(self.safely, is_short=True)
        self.matches = QListWidget()
        self.matches.setViewMode(QListWidget.ViewMode.IconMode)
        self.matches.setMovement(QListWidget.Movement.Static)
        self.matches.setIconSize(QSize(3 * THUMBNAIL, THUMBNAIL))
        self.matches.itemClicked.connect(lambda item: self._choose(self.matches.row(item)))
        self.worst = Table(self.safely, lambda cells: self.session.select(int(cells[0])))
        tip = "The chance that two regions share a segment, in the dendrogram's order."
        self.matrices = [text(wrap=False, tip=tip) for _ in range(2)]
        self.calibration = self.plot(190)
        self.calibration.setLabels(bottom="marginal", left="annotators")
        self.calibration.setToolTip("A dot's area is its share of all pixel pairs.")
        titles = row(parts.heading("Tree"), parts.heading("Annotators"))
        pairs = column(titles, row(*self.matrices), Legend(LEGENDS["pairs"]))
        pages = {
            "Scores": column(self.scores, self.split, spare=True),
            "Matches": column(text(MATCHES, look="muted"), self.matches),
            "Worst nodes": self.worst,
            "Pairs": column(pairs, parts.heading("Calibration"), self.calibration, spare=True),
        }
        self.offer_figure(pairs)
        self.pages = parts.tabs(pages)
        self.pages.currentChanged.connect(self.outdate)
        self._sources = Fold("Ground truths", self.truths, files)
        pins = row(self.pin, self.button("Pin a file…", "A saved tree.", pin))
        self.add(form({"Show": self.view, "Against": pins}), self._sources)
        self.add(self.hint, grows=self.pages)
        self._drawn: tuple[Findings, int] | None = None
        self._had_truths = True

    def _pin(self, wanted: bool) -> None:
        self.state.pin(self.session.need_tree() if wanted else None, self.session.tree_name)

    def _choose(self, index: int) -> None:
        self.state.show("oracle" if self.state.overlay == "oracle" else "differences", index)

    def refresh(self) -> None:
        state, inputs, findings = self.state, self.bridge.inputs, self.state.findings
        self.truths.offer({layer.name: layer for layer in inputs.layers(Labels)}, inputs.truths)
        if self._had_truths and not state.truths:
            self._sources.set_open(True)
        self._had_truths = bool(state.truths)
        views = {"the sample": ""} | (VIEWS if state.truths else {})
        views |= {"where the pinned differs": "pinned"} if state.pinned else {}
        self.view.offer(views, state.overlay)
        no_tree = "Press Segment in Explore first." if self.session.tree is None else ""
        waiting(no_tree, self.pin)
        self.pin.setChecked(state.pinned is not None)
        pinned = state.pinned_name[:16].replace("&", "&&")
        self.pin.setText(f"Unpin {pinned}" if state.pinned else "Pin this tree")
        hint = no_tree or ("Comparing…" if state.truths else NO_TRUTHS)
        self.hint.setText(BLIND if self.workspace.annotating.is_blind else hint)
        self.hint.setVisible(findings is None)
        self.pages.setVisible(findings is not None)
        if findings is not None and self._drawn != (findings, page := self.pages.currentIndex()):
            self._drawn = findings, page
            draws = self._draw_scores, self._draw_matches, self._draw_worst, self._draw_pairs
            draws[page](findings)

    def _draw_scores(self, findings: Findings) -> None:
        self.scores.fill(*score_rows(findings.scores))
        split = ", ".join(f"{name} {value:.4f}" for name, value in findings.diagnosis.split.items())
        self.split.setText(f"Hellinger by cause: {split}{_mark(findings)}.")

    def _draw_matches(self, findings: Findings) -> None:
        self.matches.clear()
        for match in findings.matches:
            strip = match_picture(findings.tree, match, self.session.thumbnail(), THUMBNAIL)
            title = f"{match.name}: Rand {match.rand:.3f}{_mark(findings)}"
            QListWidgetItem(QIcon(pixmap(strip)), title, self.matches)

    def _draw_worst(self, findings: Findings) -> None:
        self.worst.fill(*worst_node_rows(findings))

    def _draw_pairs(self, findings: Findings) -> None:
        matrices = findings.diagnosis.predicted_matrix, findings.diagnosis.annotated_matrix
        for label, matrix in zip(self.matrices, matrices, strict=True):
            label.setPixmap(
                pixmap(map_colours(256)[as_bytes(resize_labels(matrix, (MATRIX, MATRIX)))])
            )
        marginals, shares, weights = findings.diagnosis.calibration.T
        dashes = pg.mkPen(self.colour("line"), style=Qt.PenStyle.DashLine)
        dots = {"symbol": "o", "symbolBrush": CURVE, "symbolSize": 4 + 16 * np.sqrt(weights)}
        self.calibration.plot([0, 1], [0, 1], pen=dashes, clear=True)
        self.calibration.plot(marginals, shares, pen=CURVE, **dots)


def _mark(findings: Findings) -> str:
    return f" ({SAW_TRUTHS})" if findings.tree.saw_truths else ""
