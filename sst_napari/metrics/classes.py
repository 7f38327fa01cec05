"""Scores of class maps, in which 0 is unlabelled and k is the k-th class."""

import numpy as np

from sst_napari.arrays import Array
from sst_napari.numbering import renumber, renumber_from_background


def class_counts(regions: Array, classes: Array, count: int, rows: int | None = None) -> Array:
    """Count the labelled pixels of each class in each region, as (regions, classes)."""
    rows = rows or int(regions.max()) + 1
    cells = regions.ravel().astype(np.int64) * (count + 1) + classes.ravel()
    return np.bincount(cells, minlength=rows * (count + 1)).reshape(rows, -1)[:, 1:].astype(float)


def confusion(true: Array, found: Array, count: int) -> Array:
    """Count the pixels that both maps label, by their (true, found) class."""
    return class_counts(true, found, count, count + 1)[1:]


def confusion_of_choices(counts: Array, choices: Array) -> Array:
    """Make the confusion from `class_counts`, when region r gets class `choices[r]`, from 0."""
    return np.asarray(counts.T @ np.eye(counts.shape[1])[choices])


def class_ious(table: Array) -> Array:
    """Compute each class's IoU, the second paper's score; NaN for a class in neither map."""
    unions = table.sum(axis=0) + table.sum(axis=1) - np.diag(table)
    return np.asarray(
        np.divide(np.diag(table), unions, out=np.full(len(table), np.nan), where=unions > 0)
    )


def mean_iou(table: Array) -> float:
    """Average the IoU over the classes that occur in the truth."""
    present = table.sum(axis=1) > 0
    return float(class_ious(table)[present].mean()) if present.any() else 1.0


def accuracy(table: Array) -> float:
    """Compute the share of pixels that got their true class."""
    return float(np.trace(table) / table.sum()) if table.any() else 1.0


def kappa(table: Array) -> float:
    """Compute Cohen's kappa: accuracy corrected for chance."""
    chance = table.sum(axis=0) @ table.sum(axis=1) / max(table.sum(), 1) ** 2
    return float((accuracy(table) - chance) / (1 - chance)) if chance < 1 else 1.0


def oracle_labelling(segments: Array, classes: Array) -> Array:
    """Give each segment the class that most of its labelled pixels have (first paper, 4.4)."""
    ranks = renumber(segments)[1]
    values, numbers = renumber_from_background(np.maximum(classes, 0))
    counts = class_counts(ranks, numbers, len(values) - 1)
    best = np.c_[np.full(len(counts), 0.5), counts].argmax(axis=1)
    return np.asarray(values[best].astype(np.int32)[ranks])
