"""The Refine panel: swaps, their history and the best candidates."""

import pyqtgraph as pg

from sst_napari.io.summary import counted
from sst_napari.workflow.tables import describe_picks, swap_rows
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs, parts
from sst_napari_plugin.widgets.panel import CURVE, Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, column, form, quietly, row, text
from sst_napari_plugin.widgets.table import Table


class RefinePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.refinement
        tip = "Truths, chosen in Compare, change the structure and no marginal."
        self.guide = Choice(self.safely(state.guide_by_truths), tip=tip)
        self.step = self.button("Step", "Apply the best swap.", lambda: state.run(1))
        self.run = self.button("Run", "Swap until no swap helps.", state.run, "primary")
        self.stop = self.button("Stop", "Keep the swaps so far.", state.stop)
        save = dialogs.new_file("Save the tree", "refined.npz", state.save)
        self.save = self.button("Save…", "Write the tree that is shown.", save)
        self.curve = self.plot(150)
        self.curve.setLabels(left="Hellinger", bottom="swaps")
        self.history = parts.slider("Scrub back through the swaps.", self.safely(state.scrub))
        self.status, self.picked = text(), text(look="muted")
        self.candidates = Table(self.safely, self._preview)
        self.swap = self.button("Swap", "Exchange the lit nodes.", lambda: state.swap(*state.picks))
        self.add(form({"Guided by": self.guide}), row(self.step, self.run, self.stop, self.save))
        self._past = column(self.curve, form({"Go back": self.history}))
        picks = row(self.picked, self.swap, stretch=(1, 0))
        self._next = column(parts.heading("The best next swaps"), picks, self.candidates)
        self.add(self._past, self.status, grows=self._next)

    def _preview(self, cells: list[str]) -> None:
        self.state.preview(tuple(map(int, cells[0].split("↔"))))

    def _draw_curve(self) -> None:
        """Plot the objective after each swap, on axes that have room for the next few."""
        history, curve = self.state.history, self.curve
        values, count = history.objectives, max(len(history.swaps), 5)
        curve.plot(values, pen=pg.mkPen(CURVE, width=2), clear=True)
        if now := values[history.position : history.position + 1]:
            curve.plot([history.position], now, symbol="o", symbolSize=8, symbolBrush=CURVE)
            curve.setRange(xRange=(0, count), yRange=(min(*values, 0.8 * values[0]), max(values)))
            curve.getAxis("bottom").setTickSpacing(levels=[(-(-count // 5), 0)])

    def refresh(self) -> None:
        state, tree, truths = self.state, self.session.tree, self.workspace.comparison.truths
        history = state.history
        guides = {counted(len(truths), "ground truth"): True} if truths else {}
        self.guide.offer({"the model alone": False} | guides, state.truths is not None)
        running = "Swaps are running." if state.lane.busy else ""
        blocked = "Press Segment in Explore first." if tree is None else running
        done = "No swap helps any more." if state.candidates == [] else ""
        waiting(blocked or done, self.step, self.run)
        waiting(blocked, self.save)
        waiting("" if state.lane.busy else "Nothing is running.", self.stop)
        waiting("" if history.swaps else "There are no swaps yet.", self.history)
        quietly(self.history, history.position, highest=len(history.swaps))

        self._draw_curve()
        summary = history.summary(guided=state.truths is not None)
        self.status.setText(f"{summary} {done}" if tree else blocked)
        for part in (self._past, self._next):
            part.setVisible(tree is not None)
        self.candidates.fill(*swap_rows(tree, state.candidates or []))
        is_allowed, sentence = describe_picks(tree, state.picks)
        self.picked.setText(sentence)
        waiting(blocked or ("" if is_allowed else sentence), self.swap)
