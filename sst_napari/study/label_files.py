"""Stored labels, checked against their image and the study's classes as they are now."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.labels import check_same_planes, check_same_size, open_labels
from sst_napari.io.masks import MaskOptions
from sst_napari.io.pairing import name_key
from sst_napari.study.items import Item, check_same_image
from sst_napari.study.slots import Record, read_record


@dataclass(frozen=True)
class LabelFile:
    """A file with labels of an item."""

    item: Item
    path: Path
    options: MaskOptions = field(default_factory=MaskOptions)
    """How to read it, if it is another program's."""

    def record(self) -> Record:
        """Read where the labels came from."""
        return read_record(self.path)

    def read(self) -> Array:
        """Read the labels. Raises if their size or their record shows another image."""
        item = self.item
        plane = () if name_key(self.path.stem) == name_key(item.id) else item.plane
        file = open_labels(self.path, self.options, len(plane))
        check_same_planes(file, item.open().stack_shape if plane else (), item.path)
        labels = file.read(plane)
        labels = check_same_image(labels, self.record(), self.path, item)
        return check_same_size(labels, self.path, item.shape(), item.path)


def match_classes(
    labels: Array, path: object, names: tuple[str, ...], classes: tuple[str, ...]
) -> Array:
    """Renumber a class map that counts in `names`, so that it counts in `classes`.

    A class that is not among `classes` becomes 0, which is unlabelled, as do negative labels.
    """
    if labels.max() > len(names):
        raise InputError(
            f"{path} has labels from {labels.min()} to {labels.max()} and there are "
            f"{len(names)} classes; list them all under 'classes' in study.toml."
        )
    current = [classes.index(name) + 1 if name in classes else 0 for name in names]
    return np.array([0, *current], np.int32).take(labels, mode="clip")


def grouped_classes(classes: tuple[str, ...], groups: dict[str, tuple[str, ...]]) -> Array:
    """Each class label's segment. A class in no group joins the one with "*", or stands alone."""
    numbers = {
        name: k for k, group in enumerate(groups.values(), len(classes) + 1) for name in group
    }
    own = [numbers.get(name, numbers.get("*", k)) for k, name in enumerate(classes, 1)]
    return np.array([-1, *own], np.int32)
