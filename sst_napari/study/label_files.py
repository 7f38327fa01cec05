"""Stored labels, checked against their image and the study's classes as they are now."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.labels import check_same_planes, check_same_size, open_labels
from sst_napari.io.layout import CLASS_MAPS
from sst_napari.io.linking import linked
from sst_napari.io.listing import stem_of
from sst_napari.io.masks import UNLABELLED, MaskOptions
from sst_napari.io.pairing import name_key
from sst_napari.study.items import Item, check_same_image, check_same_level
from sst_napari.study.slots import LABEL_SUFFIXES, Record, newest, read_record

PLANE = re.compile(r"\.plane(-\d+)+", re.IGNORECASE)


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
        if planes := plane_files(self.path, item):
            found = {at: LabelFile(at, path, self.options).read() for at, path in planes.items()}
            volume = from_planes(item, found)
            return volume if self.path.parent.parent.name == CLASS_MAPS else linked(volume)
        is_own = name_key(stem_of(self.path)) == name_key(item.id)
        labels = read_part(self.path, item, self.options, is_own=is_own)
        if is_own:
            labels = check_same_image(labels, self.record(), self.path, item)
        return check_same_size(labels, self.path, item.shape(), item.path)


def read_part(path: Path, item: Item, options: MaskOptions | None, *, is_own: bool) -> Array:
    """Read an item's labels from a file of its own, or from one with all its image's planes."""
    stack_shape = item.shape()[:-2] if is_own or not item.plane else item.open().stack_shape
    file = open_labels(path, options, len(stack_shape))
    check_same_level(file.samples.shape, path, item)
    check_same_planes(file, stack_shape, item.path)
    if not item.is_volume:
        return file.read(item.plane if stack_shape else ())
    planes = file.samples.planes() if is_own else [plane.plane for plane in item.planes()]
    return file.read_volume(planes)


def plane_files(path: Path, item: Item) -> dict[Item, Path]:
    """Find the file of each plane of a volume, if `path` is one of those."""
    if not item.is_volume or not PLANE.search(stem_of(path)):
        return {}
    pattern = name_key(PLANE.sub(".plane", stem_of(path)))
    found: dict[str, list[Path]] = defaultdict(list)
    for other in path.parent.iterdir():
        place = PLANE.search(stem := stem_of(other))
        is_alike = other.suffix == path.suffix or other.name.lower().endswith(LABEL_SUFFIXES)
        if place and is_alike and name_key(PLANE.sub(".plane", stem)) == pattern:
            found[place[0].lower()].append(other)
    latest = {at: newest(found[at.id.removeprefix(at.image_id)]) for at in item.planes()}
    return {at: file for at, file in latest.items() if file}


def from_planes(item: Item, planes: Mapping[Item, Array]) -> Array:
    """Stack the labels of some planes of a volume. The others are unlabelled."""
    blank = np.full(item.shape()[1:], UNLABELLED, np.int32)
    return np.stack([planes.get(plane, blank) for plane in item.planes()])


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
    """Map class labels to segments. A class in no group joins the one with "*", if any."""
    numbers = {
        name: k for k, group in enumerate(groups.values(), len(classes) + 1) for name in group
    }
    own = [numbers.get(name, numbers.get("*", k)) for k, name in enumerate(classes, 1)]
    return np.array([-1, *own], np.int32)
