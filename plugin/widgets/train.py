"""The Train panel: fine-tuning on the open study."""

from pathlib import Path

import pyqtgraph as pg
from qtpy.QtWidgets import QLineEdit

from sst_napari.workflow.tables import score_rows
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets.options import Imaging, ModelChoice
from sst_napari_plugin.widgets.panel import CURVE, Panel, waiting
from sst_napari_plugin.widgets.parts import Fold, Ticks, entry, form, row, spin, text
from sst_napari_plugin.widgets.table import Table

HIDDEN = "Scores against others' labels are hidden while you annotate blind."


class TrainPanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.training
        self._parent: str | None = None
        self._left_out: set[str] = set()
        self.model = ModelChoice(self._choose_parent, self.safely)
        self.annotators = Ticks(self._choose_annotators)
        self.out = QLineEdit("models/tuned")
        self.out.setToolTip("The model's folder, relative to the study.")
        self.effort = spin(1000, "Scales the training time.", lowest=1)
        self.effort.setSuffix("%")
        self.effort.setValue(100)
        self.seed, self.imaging = spin(2**31 - 1, "The same seed, the same model."), Imaging()
        self.channels = entry("the study's own", "Names or numbers, such as DAPI, 2.")
        tip = "What is not marked is unknown, and is not taught as background."
        self.partial = self.tick("Only some objects are marked", tip, bool)
        tip = "Fine-tune on the finished annotations. A stopped run resumes."
        self.start = self.button("Train", tip, self._start, "primary")
        self.stop = self.button("Stop", "Train resumes from here.", state.lane.cancel)
        self.use = self.button("Use it anyway", "Make the new model the one in use.", state.adopt)
        self.curves = self.plot(120), self.plot(120)
        self.status = text()
        self.legend = text("Grey: training loss. Violet: held-out error.", look="muted")
        self.scores = Table(self.safely)
        self._plot_row = row(*self.curves)
        run = {"Effort": self.effort, "Seed": self.seed, "Channels": self.channels}
        about = text("Fine-tune a model on the study's finished annotations.", look="muted")
        data = {"Start from": self.model, "Annotators": self.annotators, "Save as": self.out}
        self.add(about, form(data | {"": self.partial}))
        self.add(Fold("More", form(run | self.imaging.fields)), row(self.start, self.stop))
        self.add(self._plot_row, self.legend, self.status, self.use, grows=self.scores)

    def _choose_parent(self, name: str) -> None:
        self._parent = name

    def _choose_annotators(self, names: list[str]) -> None:
        self._left_out = set(self.annotators.values) - set(names)
        self.outdate()

    def _start(self) -> None:
        study = self.workspace.annotating.need_seat().study
        self.state.start(
            study.folder,
            study.folder / Path(self.out.text().strip()).expanduser(),
            self._parent or self.session.model_name,
            annotators=self.annotators.ticked() if self._left_out else None,
            effort=self.effort.value() / 100,
            seed=self.seed.value(),
            partial=self.partial.isChecked(),
            imaging=self.imaging.options() | {"channels": self.channels.text()},
        )

    def refresh(self) -> None:
        state, study, outcome = self.state, self.workspace.annotating.study, self.state.outcome
        self.model.show_model(self._parent or self.session.model_name)
        names = study.annotators() if study else []
        if names != self.annotators.values or not names:
            ticked = [name for name in names if name not in self._left_out]
            self.annotators.offer({name: name for name in names}, ticked)
        blocked = "Open a study in Annotate first." if study is None else ""
        nobody = "Tick at least one annotator." if names and not self.annotators.ticked() else ""
        running = "Training is running; you can go on working." if state.lane.busy else ""
        waiting(blocked or nobody or running, self.start)
        waiting("" if state.lane.busy else "Nothing is running.", self.stop)
        for widget in (self._plot_row, self.legend):
            widget.setVisible(bool(state.curves) and not state.hides_scores)
        self.curves[1].setVisible(len(state.curves) > 1)
        for name, plot in zip(state.curves, self.curves, strict=False):
            plot.clear()
            plot.setTitle(name.split()[-1], color=self.colour("text"), size="9pt")
            for column, colour in enumerate(("#909090", CURVE)):
                values = [x[column] for x in state.curves[name] if x[column] is not None]
                plot.plot(range(1, len(values) + 1), values, pen=pg.mkPen(colour, width=2))
        in_use = outcome is not None and self.session.model_name == str(outcome.path.resolve())
        self.use.setVisible(outcome is not None and not in_use)
        self.scores.setVisible(bool(outcome and outcome.after) and not state.hides_scores)
        if outcome is None:
            return self.status.setText(blocked or running)
        summary = f"Training is done. {HIDDEN}" if state.hides_scores else outcome.summary()
        self.status.setText(f"{summary} The new model is in use." if in_use else summary)
        columns = {"Before": outcome.before, "After": outcome.after}
        self.scores.fill(*score_rows(columns, "Held out"))
