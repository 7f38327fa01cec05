"""Predicting an image's classes from an annotator's marks, in the model's process."""

from functools import lru_cache
from pathlib import Path

from sst_napari.arrays import Array
from sst_napari.classes.stack import StackOptions
from sst_napari.errors import InputError
from sst_napari.progress import Progress
from sst_napari.study.items import Item
from sst_napari.study.study import Study
from sst_napari.web.trees import reused
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.class_learning import ClassLearner
from sst_napari.workflow.classes import ClassList, Legend
from sst_napari.workflow.suggestions import ModelTrees, study_model


def predict_classes(
    study: Study, name: str, item: Item, marks: Array, classes: tuple[str, ...], progress: Progress
) -> tuple[Array, str]:
    """Learn from marks that count in `classes`, and from the annotator's finished class maps.

    Returns a class map that counts in the same way, and the name of the model behind it.
    """
    model, learner = reused(study_model(study)), _learner(study.folder, name)
    annotator, legend = Annotator(study, name, ModelTrees(model)), Legend(ClassList())
    legend.include(classes)
    image = learner.describe(item.read(), item.open().channel_names, model, annotator, progress)
    prediction = learner.predictor(image, marks, legend, classes, StackOptions())(progress)
    if prediction is None:
        raise InputError("There is nothing to learn from yet; mark a few regions of each class.")
    return prediction.marks(legend), model.name


@lru_cache(maxsize=8)
def _learner(study: Path, annotator: str) -> ClassLearner:
    """Make one for each annotator, so that nobody's marks reach another's prediction."""
    return ClassLearner()
