"""Training on a study, and what becomes of the model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from sst_napari.progress import Progress, silent
from sst_napari.study.study import Study
from sst_napari.workflow.suggestions import study_model_name

if TYPE_CHECKING:
    from sst_napari.model.training.judging import Outcome


def model_folder(study: Study) -> Path:
    """Find where a study's own model is trained to by default."""
    return study.folder / "models" / "tuned"


def is_improvement(outcome: Outcome) -> bool:
    """Tell whether a run's model comes into use unasked: it was judged, and was not worse."""
    return bool(outcome.after) and not outcome.worse


def share_model(study: Study, model: Path) -> bool:
    """Make a model everyone's, if it lies in the study, where all of them can reach it."""
    folder, model = study.folder.resolve(), model.resolve()
    if is_inside := model.is_relative_to(folder):
        study.configure(model=model.relative_to(folder).as_posix())
    return is_inside


def train_study(study: Study, progress: Progress = silent, scheduler: str | None = None) -> Outcome:
    """Fine-tune the study's model on its annotations, and bring a better one into use."""
    from sst_napari.model.training.run import train

    parent, out = study_model_name(study), model_folder(study)
    outcome = train(study.folder, out, parent=parent, progress=progress, scheduler=scheduler)
    if is_improvement(outcome):
        share_model(study, outcome.path)
    return outcome
