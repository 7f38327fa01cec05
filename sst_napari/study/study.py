"""A study: a plain folder of images and several annotators' labels. See docs/formats.md."""

import shutil
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import MAX_ANNOTATORS, InputError
from sst_napari.files import replacing
from sst_napari.io.images import (
    ChannelAxis,
    distinct_names,
    list_images,
    open_image,
)
from sst_napari.io.labels import check_same_size, read_labels
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, CONSENSUS, DRAFTS
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.examples import Example
from sst_napari.study.items import Item, check_same_image, items_of
from sst_napari.study.names import folder_for, name_of
from sst_napari.study.settings import read_settings, update_settings
from sst_napari.study.slots import LABEL_SUFFIXES, Record, Slot, read_record


@dataclass(frozen=True)
class LabelFile:
    """Finished labels of an item."""

    item: Item
    path: Path

    def record(self) -> Record:
        return read_record(self.path)

    def read(self) -> Array:
        """The labels, checked against the image as it is now."""
        item = self.item
        labels = read_labels(self.path, () if self.path.stem == item.id else item.plane)
        check_same_size(
            labels, self.path, open_image(item.path, item.channel_axis).shape, item.path
        )
        check_same_image(self.record(), self.path, item)
        return labels


def match_classes(
    labels: Array, path: object, names: tuple[str, ...], classes: tuple[str, ...]
) -> Array:
    """A class map that counts in `names`, made to count in `classes`."""
    if labels.max() > len(names) or labels.min() < 0:
        raise InputError(
            f"{path} has labels from {labels.min()} to {labels.max()} and there are "
            f"{len(names)} classes; list them all under 'classes' in study.toml."
        )
    current = [classes.index(name) + 1 if name in classes else 0 for name in names]
    return np.array([0, *current], np.int32).take(labels)


class Study:
    """Reads and writes a study. Images are listed once; labels are looked up afresh each time."""

    def __init__(self, folder: str | Path, channel_axis: ChannelAxis = None) -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / "images").is_dir():
            raise InputError(f"{self.folder} is not a study; it needs a folder named 'images'.")
        self.settings = read_settings(self.folder)
        self.channel_axis = self.settings.channel_axis if channel_axis is None else channel_axis

    @classmethod
    def create(
        cls, folder: str | Path, images: str | Path, progress: Progress = silent, **settings: Any
    ) -> "Study":
        """A new study with a copy of a folder's images."""
        folder, sources = Path(folder), list_images(Path(images))
        if not sources:
            raise InputError(f"{images} has no images; choose a folder of PNG, JPEG or TIFF files.")
        if list_images(folder / "images"):
            raise InputError(f"{folder} is a study already; open it, or choose a new folder.")
        update_settings(folder, **settings)
        for source in tracked(sources, "Copying images", progress):
            with source.open("rb") as original, replacing(folder / "images" / source.name) as copy:
                shutil.copyfileobj(original, copy)
        return cls(folder)

    def configure(self, **changes: Any) -> None:
        """Change settings in `study.toml`."""
        self.settings = update_settings(self.folder, **changes)

    @property
    def name(self) -> str:
        return self.settings.name or self.folder.resolve().name

    @cached_property
    def items(self) -> list[Item]:
        """Every plane of every image. A file that cannot be read fails when it is opened."""
        paths = list_images(self.folder / "images")
        return [
            item
            for name, path in zip(distinct_names(paths), paths, strict=True)
            for item in items_of(name, path, self.channel_axis)
        ]

    def item(self, item_id: str) -> Item:
        found = next((item for item in self.items if item.id == item_id), None)
        if found is None:
            raise InputError(f"{self.folder} has no image '{item_id}'; check the name.")
        return found

    def _folders(self, kind: str) -> list[Path]:
        parent = self.folder / kind
        paths = sorted(parent.iterdir()) if parent.is_dir() else []
        folders = [path for path in paths if path.is_dir() and not path.name.startswith(".")]
        if len(folders) > MAX_ANNOTATORS:
            raise InputError(f"{parent} has over {MAX_ANNOTATORS} annotators; split the study.")
        return folders

    def annotators(self, kind: str = ANNOTATIONS) -> list[str]:
        return [name_of(folder.name) for folder in self._folders(kind)]

    def own_folder(self, kind: str, annotator: str) -> Path:
        """An annotator's folder of one kind, relative to the study."""
        taken = {path.name for k in (ANNOTATIONS, CLASS_MAPS, DRAFTS) for path in self._folders(k)}
        return Path(kind, folder_for(annotator, taken))

    def slot(self, kind: str, annotator: str, item: Item) -> Slot:
        """Where one annotator's annotation, class map or draft of an item is written."""
        return Slot(self.folder, self.own_folder(kind, annotator) / item.id)

    def consensus_slot(self, item: Item) -> Slot:
        return Slot(self.folder, Path(CONSENSUS, item.id))

    def label_files(self, kind: str = ANNOTATIONS) -> dict[Item, dict[str, LabelFile]]:
        """For every item, each annotator's file. One TIFF of a stack serves all its planes."""
        found: dict[Item, dict[str, LabelFile]] = {item: {} for item in self.items}
        for folder in self._folders(kind):
            files = _by_stem(folder)
            for item in self.items:
                if path := files.get(item.id) or files.get(item.image_id):
                    found[item][name_of(folder.name)] = LabelFile(item, path)
        return found

    def orphans(self) -> list[Path]:
        """Label files whose image is missing or renamed."""
        known = {name for item in self.items for name in (item.id, item.image_id)}
        folders = self._folders(ANNOTATIONS) + self._folders(CLASS_MAPS)
        return [
            p for folder in folders for stem, p in _by_stem(folder).items() if stem not in known
        ]

    def as_truth(self, labels: Array) -> Array:
        """Labels under this study's meaning of 0, as metrics take them."""
        if self.settings.zero == "segment":
            return np.where(labels < 0, -1, labels.astype(np.int64) + 1)
        return np.where(labels == 0, -1, labels) if self.settings.zero == "unlabelled" else labels

    def read_class_map(self, file: LabelFile) -> Array:
        """Label k is today's `classes[k - 1]`. A class that has been removed reads as 0."""
        classes = self.settings.classes
        return match_classes(file.read(), file.path, file.record().classes or classes, classes)

    def examples(self, annotators: list[str] | None = None) -> list[Example]:
        """The items that have finished annotations, or class maps to derive truths from."""
        annotated = self.label_files()
        classed = self.label_files(CLASS_MAPS) if self.settings.groupings else {}
        known = self.annotators() + self.annotators(CLASS_MAPS)
        if unknown := set(annotators or ()) - set(known):
            raise InputError(
                f"{self.folder} has no annotator '{min(unknown)}'; choose from {known}."
            )
        examples = []
        for item in self.items:
            files, maps = (
                {
                    name: file
                    for name, file in table.get(item, {}).items()
                    if name in (annotators or known)
                }
                for table in (annotated, classed)
            )
            if sources := tuple(file.path for file in (*files.values(), *maps.values())):
                truths = partial(_read_truths, self.folder, files, maps)
                examples.append(
                    Example(item.id, item.path, truths, sources, item.plane, self.channel_axis)
                )
        return examples


def _by_stem(folder: Path) -> dict[str, Path]:
    paths = [path for path in list_images(folder) if path.suffix.lower() in LABEL_SUFFIXES]
    if len({path.stem for path in paths}) < len(paths):
        paths.sort(key=lambda path: path.stat().st_mtime_ns)
    return {path.stem: path for path in paths}


def _read_truths(
    folder: Path, files: dict[str, LabelFile], maps: dict[str, LabelFile]
) -> dict[str, Array]:
    study = Study(folder)
    truths = {name: study.as_truth(file.read()) for name, file in files.items()}
    for name, file in maps.items():
        classes = study.read_class_map(file)
        for grouping, groups in study.settings.groupings.items():
            truths[f"{name}: {grouping}"] = _grouped(study.settings.classes, groups)[classes]
    return truths


def _grouped(classes: tuple[str, ...], groups: dict[str, tuple[str, ...]]) -> Array:
    """Each class label's segment. A class in no group joins the one with "*", or stands alone."""
    numbers = {
        name: k for k, group in enumerate(groups.values(), len(classes) + 1) for name in group
    }
    own = [numbers.get(name, numbers.get("*", k)) for k, name in enumerate(classes, 1)]
    return np.array([-1, *own], np.int32)
