"""The Compare panel: scores against ground truths, and where the error comes from."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from napari.layers import Labels
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QWidget

from sst_napari.metrics.glossary import SAW_TRUTHS, SCORES
from sst_napari.metrics.segmentations import differences
from sst_napari.pictures import fitted, heat, resize_labels, resize_picture, tinted
from sst_napari.workflow.exploring import Findings
from sst_napari.workflow.seat import BLIND
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.state.session import middle
from sst_napari_plugin.widgets import dialogs, parts
from sst_napari_plugin.widgets.panel import CURVE, Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, Fold, Ticks, form, row, text
from sst_napari_plugin.widgets.table import Table

VIEWS = {
    "the sample": "",
    "the error map": "error",
    "differences to the matched sample": "differences",
    "the sample's oracle labelling": "oracle",
}
PAGES = ("Scores", "Matches", "Worst nodes", "Pairs")
WORST_NODES = 30
CLEAR_GAP = 0.15
"""A node whose marginal is nearer than this to the best has only error that no change removes."""
THUMBNAIL, MATRIX = 112, 170


class ComparePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.comparison
        inputs = bridge.inputs
        self.truths = Ticks(self.safely(inputs.choose_truths))
        files = self.button(
            "Add from files…", "Label images, or a BSDS500 .mat file.", self._open_truths
        )
        self.pin = self.button(
            "Pin this tree",
            "Keep it for comparison, then swap or change the model.",
            self._pin,
            checkable=True,
        )
        pin_file = self.button("Pin a file…", "Compare with a saved tree.", self._pin_file)
        self.view = Choice(state.show)
        self.hint, self.split = text(), text()
        self._page = PAGES[0]
        self.tabs = {
            name: self.button(name, "", partial(self._turn_to, name), checkable=True)
            for name in PAGES
        }
        self.scores = Table(self.safely, lines=16)
        self.matches = QListWidget()
        self.matches.setMinimumHeight(230)
        self.matches.setWordWrap(True)
        self.offer_figure(self.matches)
        self.matches.itemClicked.connect(lambda item: self._choose(self.matches.row(item)))
        self.worst = Table(
            self.safely, lambda line: self.session.select(self._worst[line]), lines=14
        )
        self.matrices = [text(wrap=False), text(wrap=False)]
        self.calibration = self.plot(170)
        self.calibration.setLabel("bottom", "marginal")
        self.calibration.setLabel("left", "annotators")
        self.calibration.setToolTip("Calibration. A dot's area is its share of all pixel pairs.")
        titles = row(text("Tree"), text("Annotators"))
        self._pages: dict[str, list[QWidget]] = {
            "Scores": [self.scores, self.split],
            "Matches": [
                text("Ground truth, its matched sample, and their differences:"),
                self.matches,
            ],
            "Worst nodes": [self.worst],
            "Pairs": [titles, row(*self.matrices), self.calibration],
        }
        self._sources = Fold("Ground truths", self.truths, files)
        self._tab_row = row(*self.tabs.values())
        self.add(
            self._sources,
            row(self.pin, pin_file),
            form({"Show": self.view}),
            self.hint,
            self._tab_row,
        )
        self.add(*(widget for page in self._pages.values() for widget in page))
        self.column.setStretchFactor(self.matches, 100)
        self.column.addStretch(1)
        self._worst: list[int] = []
        self._drawn: tuple[Findings, str] | None = None
        self._had_truths: bool | None = None
        self.watch(state.changed, inputs.changed, self.workspace.annotating.study_changed)

    def _open_truths(self) -> None:
        dialogs.ask_files(
            self,
            "Ground truths",
            "Labels (*.png *.tif *.tiff *.mat)",
            self.bridge.opener.open_truths,
        )

    def _pin(self) -> None:
        self.state.pin(
            None if self.state.pinned else self.session.need_tree(), self.session.tree_name
        )

    def _pin_file(self) -> None:
        dialogs.ask_files(
            self,
            "A saved tree",
            "Trees (*.npz)",
            lambda paths: self.state.pin_file(paths[0]),
        )

    def _turn_to(self, page: str) -> None:
        self._page = page

    def _choose(self, index: int) -> None:
        self.state.show(
            self.state.overlay if self.state.overlay == "oracle" else "differences", index
        )

    def refresh(self) -> None:
        state, inputs, findings = self.state, self.bridge.inputs, self.state.findings
        self.truths.offer({layer.name: layer for layer in inputs.layers(Labels)}, inputs.truths)
        if self._had_truths is None or (self._had_truths and not state.truths):
            self._sources.set_open(not state.truths)
        self._had_truths = bool(state.truths)
        views = (VIEWS if state.truths else {"the sample": ""}) | (
            {"where the pinned tree differs": "pinned"} if state.pinned else {}
        )
        self.view.offer(views, state.overlay)
        no_tree = "Press Segment in Explore first." if self.session.tree is None else ""
        waiting(no_tree, self.pin)
        self.pin.setChecked(state.pinned is not None)
        self.pin.setText(
            f"Unpin {state.pinned_name[:16]}".replace("&", "&&")
            if state.pinned
            else "Pin this tree"
        )
        no_truths = (
            "Tick Labels layers as ground truths, or drop a BSDS500 .mat file on the window."
        )
        hint = (
            BLIND
            if self.workspace.annotating.is_blind
            else no_tree or ("Comparing…" if state.truths else no_truths)
        )
        self.hint.setText(hint)
        self.hint.setVisible(findings is None)
        self._tab_row.setVisible(findings is not None)
        for name, page in self._pages.items():
            self.tabs[name].setChecked(name == self._page)
            for widget in page:
                widget.setVisible(findings is not None and name == self._page)
        if findings is not None and self._drawn != (findings, self._page):
            self._drawn = findings, self._page
            draw = (self._draw_scores, self._draw_matches, self._draw_worst, self._draw_pairs)
            draw[PAGES.index(self._page)](findings)

    def _draw_scores(self, findings: Findings) -> None:
        names = list(next(iter(findings.scores.values())))
        rows = [
            [
                SCORES[name].title,
                *(SCORES[name].show(c.get(name)) for c in findings.scores.values()),
            ]
            for name in names
        ]
        self.scores.fill(["", *findings.scores], rows, [SCORES[name].meaning for name in names])
        split = ", ".join(f"{name} {value:.4f}" for name, value in findings.diagnosis.split.items())
        self.split.setText(f"Hellinger by cause: {split}{_mark(findings)}.")
        self.split.setToolTip(
            "Superpixels: what no tree over them could avoid. Structure: what the best marginals "
            "on this tree would add. Marginals: the rest."
        )

    def _draw_matches(self, findings: Findings) -> None:
        shape = fitted(middle(findings.tree.superpixels).shape, THUMBNAIL)
        picture = resize_picture(self.session.thumbnail(), shape)
        leaves = resize_labels(middle(findings.tree.superpixels), shape)
        self.matches.clear()
        self.matches.setViewMode(QListWidget.ViewMode.IconMode)
        self.matches.setMovement(QListWidget.Movement.Static)
        self.matches.setIconSize(QSize(3 * shape[1], shape[0]))
        for match in findings.matches:
            truth, sample = resize_labels(middle(match.truth), shape), match.leaves[leaves]
            marked = np.where(
                differences(sample, truth)[..., None],
                np.array([255, 40, 40], np.uint8),
                picture // 2,
            )
            strip = np.concatenate(
                [tinted(picture, truth, 0.7), tinted(picture, sample, 0.7), marked], axis=1
            )
            title = f"{match.name}: Rand {match.rand:.3f}{_mark(findings)}"
            QListWidgetItem(QIcon(parts.pixmap(strip)), title, self.matches)

    def _draw_worst(self, findings: Findings) -> None:
        errors, tree = findings.diagnosis.node_errors, findings.tree
        gaps = np.abs(tree.marginals - findings.diagnosis.best_marginals)
        worst = np.argsort(-errors * (gaps > CLEAR_GAP), kind="stable")[:WORST_NODES]
        self._worst = [node for node in worst.tolist() if gaps[node] > CLEAR_GAP]
        rows = [
            [
                str(n),
                f"{errors[n] / max(errors.sum(), 1e-12):.1%}",
                f"{tree.marginals[n]:.2f}",
                f"{findings.diagnosis.best_marginals[n]:.2f}",
                "merge" if findings.diagnosis.best_marginals[n] > tree.marginals[n] else "part",
            ]
            for n in self._worst
        ]
        self.worst.fill(
            ["Node", "Error" + _mark(findings).replace(" (", "\n("), "Marginal", "Best", "Should"],
            rows,
        )

    def _draw_pairs(self, findings: Findings) -> None:
        diagnosis = findings.diagnosis
        for label, matrix in zip(
            self.matrices, (diagnosis.predicted_matrix, diagnosis.annotated_matrix), strict=True
        ):
            label.setPixmap(parts.pixmap(heat(resize_labels(matrix, (MATRIX, MATRIX)))))
            label.setToolTip(
                "The chance that two regions share a segment, in the dendrogram's order."
            )
        marginals, shares, weights = diagnosis.calibration.T
        self.calibration.clear()
        self.calibration.plot(
            [0, 1],
            [0, 1],
            pen=pg.mkPen(self.bridge.colour("secondary"), style=Qt.PenStyle.DashLine),
        )
        self.calibration.plot(
            marginals,
            shares,
            pen=CURVE,
            symbol="o",
            symbolBrush=CURVE,
            symbolSize=4 + 16 * np.sqrt(weights),
        )


def _mark(findings: Findings) -> str:
    return f" ({SAW_TRUTHS})" if findings.tree.saw_truths else ""
