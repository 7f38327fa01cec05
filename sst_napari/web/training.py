"""One training run at a time, in a process of its own."""

from collections.abc import Callable
from threading import Thread
from typing import Any

from sst_napari.errors import InputError
from sst_napari.progress import Progress
from sst_napari.study.study import Study
from sst_napari.web.workers import Worker, describe_error
from sst_napari.workflow.tables import score_rows
from sst_napari.workflow.training import is_improvement, train_study


class Trainer:
    """`state` is what the page shows. `on_done` is called after a run that gave a model."""

    def __init__(self, study: Study, scheduler: str | None, on_done: Callable[[], None]) -> None:
        self._study, self._scheduler, self._on_done = study, scheduler, on_done
        self._worker: Worker | None = None
        self.state: dict[str, Any] = {}

    def start(self) -> None:
        """Begin a run, or resume the one that was stopped."""
        if self._worker is not None:
            raise InputError("A training run is under way; wait for it, or stop it.")
        self._worker, self.state = Worker(), {"step": "Starting", "share": 0}
        Thread(target=self._run, args=(self._worker,), daemon=True).start()

    def close(self) -> None:
        """Stop the run that is under way."""
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.close()
            self.state = {"summary": "The run was stopped. Training again resumes it."}

    def _run(self, worker: Worker) -> None:
        def report(step: str, share: float) -> None:
            if self._worker is worker:
                self.state = {"step": step, "share": share}

        try:
            result = worker.call(_train, self._study, self._scheduler, progress=report)
        except Exception as error:
            result = {"problem": describe_error(error)}
        worker.close()
        if self._worker is worker:
            self._worker, self.state = None, result
            self._on_done()


def _train(study: Study, scheduler: str | None, progress: Progress) -> dict[str, Any]:
    outcome = train_study(study, progress, scheduler)
    rows = score_rows({"Before": outcome.before, "After": outcome.after}).rows
    return {"summary": outcome.summary(), "rows": rows, "in_use": is_improvement(outcome)}
