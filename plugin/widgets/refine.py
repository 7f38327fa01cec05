"""The Refine panel: swaps, their history and the best candidates."""

import pyqtgraph as pg
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QSlider

from sst_napari.metrics.glossary import SAW_TRUTHS
from sst_napari.tree.swaps import why_not_allowed
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.panel import CURVE, Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, form, row, text
from sst_napari_plugin.widgets.table import Table


class RefinePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.refinement
        self.guide = Choice(self.safely(state.guide_by_truths))
        self.guide.setToolTip(
            "Ground truths are chosen in Compare. They change the structure, never the marginals."
        )
        self.step = self.button("Step", "Apply the best swap.", lambda: state.run(1))
        self.run = self.button("Run", "Swap until no swap helps.", state.run, primary=True)
        self.stop = self.button("Stop", "Keep the swaps so far.", state.stop)
        self.save = self.button("Save…", "Write the tree that is shown.", self._save)
        self.curve = self.plot(150)
        self.history = QSlider(Qt.Orientation.Horizontal)
        self.history.setProperty("tip", "Scrub back through the swaps.")
        self.history.valueChanged.connect(self.safely(state.scrub))
        self.status, self.picked = text(), text()
        self.candidates = Table(
            self.safely, lambda line: state.preview((state.candidates or [])[line].nodes), lines=8
        )
        self.swap = self.button(
            "Swap", "Exchange the two lit nodes.", lambda: state.swap(*state.picks)
        )
        self.add(
            form({"Guided by": self.guide}),
            row(self.step, self.run, self.stop, self.save),
            self.curve,
            form({"History": self.history}),
            self.status,
            self.candidates,
            row(self.picked, self.swap, stretch=(1, 0)),
        )
        self.column.addStretch()
        self.watch(state.changed, self.workspace.jobs.changed)

    def _save(self) -> None:
        dialogs.ask_new_file(self, "Save the tree", "refined.npz", self.state.save)

    def refresh(self) -> None:
        state, tree, truths = self.state, self.session.tree, self.workspace.comparison.truths
        guides = {"the model alone": False} | (
            {f"{len(truths)} ground truths": True} if truths else {}
        )
        self.guide.offer(guides, state.uses_truths)
        running = "Swaps are running." if state.lane.busy else ""
        blocked = "Press Segment in Explore first." if tree is None else running
        done = "No swap helps any more." if state.candidates == [] else ""
        waiting(blocked or done, self.step, self.run)
        waiting(blocked, self.save)
        waiting("" if state.lane.busy else "Nothing is running.", self.stop)
        waiting("" if state.swaps else "There are no swaps yet.", self.history)
        with QSignalBlocker(self.history):
            self.history.setRange(0, len(state.swaps))
            self.history.setValue(state.position)

        self.curve.clear()
        self.curve.plot(state.objectives, pen=pg.mkPen(CURVE, width=2))
        self.curve.setXRange(0, max(len(state.swaps), 5))
        status = f"{state.position} of {len(state.swaps)} swaps"
        status += ", not saved." if state.unsaved else "."
        if tree is not None and state.position < len(state.objectives):
            now = state.objectives[state.position]
            self.curve.plot(
                [state.position],
                [now],
                symbol="o",
                symbolSize=7,
                symbolBrush=self.bridge.colour("text"),
            )
            target = "the ground truths" if state.uses_truths else "the model's affinities"
            status += f" Hellinger to {target}: {state.objectives[0]:.4f} → {now:.4f}"
            status += f" ({SAW_TRUTHS}). " if tree.saw_truths else ". "
        self.status.setText(status + done if tree else blocked)

        rows = [
            [
                " ↔ ".join(map(str, swap.nodes)),
                f"{-swap.gain:+.5f}",
                " ↔ ".join(f"{tree.areas[n]:,.0f}" for n in swap.nodes),
            ]
            for swap in state.candidates or []
            if tree
        ]
        self.candidates.fill(["Best swaps", "Change", "Pixels"], rows)
        self.candidates.setVisible(bool(rows))
        reason = "Click a row, or two nodes in the dendrogram or the image."
        if len(state.picks) == 1:
            reason = f"Node {state.picks[0]} is picked; click another."
        elif len(state.picks) == 2 and tree is not None:
            reason = why_not_allowed(tree, *state.picks) or ""
        self.picked.setText(reason or "Nodes {} and {} can be swapped.".format(*state.picks))
        waiting(blocked or reason, self.swap)
