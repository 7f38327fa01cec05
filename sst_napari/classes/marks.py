"""Scribbled class marks, as counts that a stack can be fitted to."""

from dataclasses import dataclass, replace

import numpy as np

from sst_napari.arrays import Array
from sst_napari.classes.features import Scene
from sst_napari.metrics.classes import class_counts
from sst_napari.study.label_files import match_classes


@dataclass(frozen=True)
class Marked:
    """An image that the classifier learns from."""

    scene: Scene
    marks: Array
    classes: tuple[str, ...]
    model: str
    """The fingerprint of the model whose features the scene has."""

    def marks_in(self, classes: tuple[str, ...]) -> Array:
        """Renumber the marks to count in `classes`. A label that is no class is unmarked."""
        known = self.marks * (self.marks <= len(self.classes))
        return match_classes(known, "The marks", self.classes, classes)

    def counts(self, classes: tuple[str, ...]) -> Array:
        """Count the marked pixels of each class in each superpixel."""
        rows, columns = np.nonzero(self.marks)
        tree = self.scene.tree
        if not len(rows):
            return np.zeros((tree.leaf_count, len(classes)))
        marks = replace(self, marks=self.marks[rows, columns]).marks_in(classes)
        return class_counts(tree.superpixels[rows, columns], marks, len(classes), tree.leaf_count)
