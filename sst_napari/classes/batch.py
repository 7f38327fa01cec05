"""Training, scoring and applying a classifier on folders."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.classes.classifier import Classifier
from sst_napari.classes.data import read_class_data
from sst_napari.classes.stack import StackOptions, fit_stack
from sst_napari.io.batches import View, run_batch
from sst_napari.io.images import LazyImage
from sst_napari.io.labels import Note
from sst_napari.io.outputs import Output, write_result
from sst_napari.io.summary import Summary
from sst_napari.metrics.classes import confusion_of_choices
from sst_napari.model.imaging import for_image
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent


def train_classifier(
    data: str | Path,
    model: Model,
    options: StackOptions | None = None,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Classifier:
    """Train a classifier on every finished class map of a study.

    Parameters
    ----------
    data : str or Path
        A study, or the Stanford Background Dataset as it ships.
    model : Model
        It supplies the superpixels and their features.
    options : StackOptions, optional
        The features, the kinds of context and the number of levels.
    progress : callable, optional
        It is called with each step and the share done, and may raise `Cancelled`.
    scheduler : str, optional
        The address of a Dask scheduler, to measure the images on.

    Returns
    -------
    Classifier

    Raises
    ------
    InputError
        If there are no class maps, or one cannot be read.
    """
    found, options = read_class_data(data), options or StackOptions()
    scenes, counts = found.load(model, options.features, progress, scheduler)
    return Classifier(found.classes, model, fit_stack(scenes, counts, options, progress))


def score_classifier(
    classifier: Classifier,
    data: str | Path,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> tuple[tuple[str, ...], Array]:
    """Count the (true, found) confusion of labelled pixels.

    Returns the classes too, matched by name.
    """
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
    view: View | None = None,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Summary:
    """Write the class map of every scene of some files and folders, but for those done already."""
    if scheduler is None:
        classifier.model.download(progress)
    work, settings = partial(_classify, classifier), classifier.fingerprint
    return run_batch(
        work, settings, inputs, out, view or View(), "Classifying", progress, scheduler
    )


def _classify(classifier: Classifier, image: LazyImage, output: Output, note: Note) -> list[str]:
    names, imaging, choices = image.channel_names, classifier.model.config.imaging, []

    def planes() -> Iterator[Array]:
        for plane in map(image.read, image.planes()):
            choices.append(imaging.describe_choice(plane, names))
            model = for_image(classifier.model, plane, names)
            yield replace(classifier, model=model).predict(plane)

    write_result(
        output.folder / output.name,
        planes(),
        image.stack_shape + image.shape,
        image.calibration,
        note | {"classes": classifier.classes},
        len(classifier.classes),
    )
    return choices
