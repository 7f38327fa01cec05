"""A training run, and what becomes of its model."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psygnal import Signal

from sst_napari.errors import validating
from sst_napari.workflow.training import is_improvement, share_model
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Job, Jobs

if TYPE_CHECKING:
    from sst_napari.model.training.judging import Outcome
    from sst_napari.model.training.loop import Phase

Curve = list[tuple[float, float | None]]


class Training:
    changed = Signal()

    def __init__(self, annotating: Annotating, jobs: Jobs) -> None:
        self.annotating, self.lane = annotating, jobs.lane()
        self.curves: dict[str, Curve] = {}
        self.outcome: Outcome | None = None
        self._annotators: list[str] | None = None

    @property
    def hides_scores(self) -> bool:
        """Scores against colleagues' labels are not for someone who is annotating blind."""
        seat = self.annotating.seat
        return seat is not None and not seat.may_see(self._annotators or seat.study.annotators())

    def start(self, data: Path, out: Path, parent: str | None, **options: Any) -> None:
        """`options` are those of `Options`. Starting the same run again resumes it."""

        def work(job: Job) -> Outcome:
            from sst_napari.model.training.plan import Options
            from sst_napari.model.training.run import train

            def on_round(phase: Phase) -> None:
                job.send(partial(self._draw, phase.name, list(phase.curve)))

            with validating("The options"):
                checked = Options.model_validate(options)
            return train(data, out, parent=parent, options=checked, progress=job, on_round=on_round)

        self.curves, self.outcome, self._annotators = {}, None, options.get("annotators")
        self.lane.start(work, self._finish, "Starting")
        self.changed.emit()

    def _draw(self, name: str, curve: Curve) -> None:
        self.curves[name] = curve
        self.changed.emit()

    def _finish(self, outcome: Outcome) -> None:
        self.outcome = outcome
        if is_improvement(outcome):
            self.adopt()
        self.changed.emit()

    def adopt(self) -> None:
        """Use the new model here and, if it lies in the open study, for all its annotators."""
        if self.outcome is None:
            return
        path, study = self.outcome.path.resolve(), self.annotating.study
        self.annotating.session.configure(model_name=str(path))
        if study is not None:
            share_model(study, path)
        self.changed.emit()
