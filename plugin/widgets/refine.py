"""The Refine panel: swaps, their history and the best candidates."""

import pyqtgraph as pg

from sst_napari.metrics.glossary import SAW_TRUTHS
from sst_napari.tree.swaps import why_not_allowed
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.panel import CURVE, Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, form, quietly, row, slider, text
from sst_napari_plugin.widgets.table import Table


class RefinePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.refinement
        self.guide = Choice(self.safely(state.guide_by_truths))
        self.guide.setToolTip("Truths, chosen in Compare, change the structure and no marginal.")
        self.step = self.button("Step", "Apply the best swap.", lambda: state.run(1))
        self.run = self.button("Run", "Swap until no swap helps.", state.run, primary=True)
        self.stop = self.button("Stop", "Keep the swaps so far.", state.stop)
        save = dialogs.new_file("Save the tree", "refined.npz", state.save)
        self.save = self.button("Save…", "Write the tree that is shown.", save)
        self.curve = self.plot(150)
        self.history = slider("Scrub back through the swaps.", self.safely(state.scrub))
        self.status, self.picked = text(), text()
        self.candidates = Table(self.safely, self._preview, lines=8)
        self.swap = self.button("Swap", "Exchange the lit nodes.", lambda: state.swap(*state.picks))
        self.add(form({"Guided by": self.guide}), row(self.step, self.run, self.stop, self.save))
        self.add(self.curve, form({"History": self.history}), self.status, self.candidates)
        self.add(row(self.picked, self.swap, stretch=(1, 0)))
        self.column.addStretch()

    def _preview(self, cells: list[str]) -> None:
        self.state.preview(tuple(map(int, cells[0].split("↔"))))

    def refresh(self) -> None:
        state, tree, truths = self.state, self.session.tree, self.workspace.comparison.truths
        history = state.history
        guides = {"the model alone": False} | (
            {f"{len(truths)} ground truths": True} if truths else {}
        )
        self.guide.offer(guides, state.truths is not None)
        running = "Swaps are running." if state.lane.busy else ""
        blocked = "Press Segment in Explore first." if tree is None else running
        done = "No swap helps any more." if state.candidates == [] else ""
        waiting(blocked or done, self.step, self.run)
        waiting(blocked, self.save)
        waiting("" if state.lane.busy else "Nothing is running.", self.stop)
        waiting("" if history.swaps else "There are no swaps yet.", self.history)
        quietly(self.history, history.position, highest=len(history.swaps))

        self.curve.clear()
        self.curve.plot(history.objectives, pen=pg.mkPen(CURVE, width=2))
        self.curve.setXRange(0, max(len(history.swaps), 5))
        status = f"{history.position} of {len(history.swaps)} swaps"
        status += ", not saved." if history.unsaved else "."
        if tree is not None and history.position < len(history.objectives):
            now = history.objectives[history.position]
            self.curve.plot([history.position], [now], symbol="o", symbolSize=7, symbolBrush=CURVE)
            target = "the ground truths" if state.truths is not None else "the model's affinities"
            status += f" Hellinger to {target}: {history.objectives[0]:.4f} → {now:.4f}"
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
