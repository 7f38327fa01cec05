"""Training, scoring and applying a classifier on folders."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.batch import run_all
from sst_napari.classes.classifier import Classifier
from sst_napari.classes.data import read_class_data
from sst_napari.classes.stack import StackOptions, fit_stack
from sst_napari.errors import InputError
from sst_napari.io.images import ChannelAxis, open_image
from sst_napari.io.outputs import MARK, Output, plan_outputs, write_result
from sst_napari.metrics.classes import confusion_of_choices
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent


def train_classifier(
    data: str | Path,
    model: Model,
    options: StackOptions | None = None,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Classifier:
    """Fit a stack on all the class maps of a study, or on Stanford Background."""
    found, options = read_class_data(data), options or StackOptions()
    scenes, counts = found.load(model, options.features, progress, scheduler)
    return Classifier(found.classes, model, fit_stack(scenes, counts, options, progress))


def score_classifier(
    classifier: Classifier,
    data: str | Path,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> tuple[tuple[str, ...], Array]:
    """The classes, matched by name, and the (true, found) confusion over all labelled pixels."""
    found = read_class_data(data)
    classes = tuple(dict.fromkeys((*found.classes, *classifier.classes)))
    numbers = np.array([classes.index(name) for name in classifier.classes])
    table = np.zeros((len(classes),) * 2)
    loaded = found.load(classifier.model, classifier.stack.options.features, progress, scheduler)
    for scene, counts in zip(*loaded, strict=True):
        choices = numbers[classifier.stack.predict(scene)[-1].argmax(axis=1)]
        table += confusion_of_choices(
            np.pad(counts, ((0, 0), (0, len(classes) - counts.shape[1]))), choices
        )
    return classes, table


def classify_files(
    classifier: Classifier,
    inputs: Sequence[str | Path],
    out: str | Path,
    channel_axis: ChannelAxis = None,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> list[bool | InputError]:
    """For each image: True if it was classified, False if that was done already, or its error."""
    outputs = plan_outputs(inputs, out)
    if scheduler is None:
        classifier.model.download(progress)
    shared = classifier, classifier.fingerprint, channel_axis
    return run_all(_classify, shared, outputs, "Classifying", progress, scheduler)


def _classify(shared: tuple[Classifier, str, ChannelAxis], output: Output) -> bool:
    classifier, identity, channel_axis = shared
    key = output.key(identity, str(channel_axis))
    if output.is_done(key):
        return False
    image = open_image(output.source, channel_axis)
    planes = (classifier.predict(image.read(index)) for index in image.planes())
    note = {MARK: key, "classes": classifier.classes}
    write_result(
        output.folder / output.name,
        planes,
        image.stack_shape + image.shape,
        note,
        len(classifier.classes),
    )
    return True
