"""Images with class maps: a study, or the Stanford Background Dataset as it ships."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.batch import run_all
from sst_napari.classes.features import Features, Scene, describe
from sst_napari.errors import InputError, reading
from sst_napari.io.labels import check_same_size
from sst_napari.io.layout import CLASS_MAPS
from sst_napari.io.listing import list_images
from sst_napari.metrics.classes import class_counts
from sst_napari.model.imaging import for_image
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent
from sst_napari.study.items import Item
from sst_napari.study.study import Study

STANFORD_CLASSES = ("sky", "tree", "road", "grass", "water", "building", "mountain", "object")


@dataclass(frozen=True)
class ClassData:
    """Each labelled item with a reader for each of its class maps."""

    classes: tuple[str, ...]
    maps: dict[Item, list[Callable[[], Array]]]

    def load(
        self,
        model: Model,
        kind: Features,
        progress: Progress = silent,
        scheduler: str | None = None,
    ) -> tuple[list[Scene], list[Array]]:
        """Measure every scene, and its (M, classes) labelled pixels as a mean over annotators."""
        if scheduler is None:
            model.download(progress)
        shared = model, kind, len(self.classes)
        scenes, counts = [], []
        for result in run_all(
            _load, shared, list(self.maps.items()), "Extracting features", progress, scheduler
        ):
            if isinstance(result, InputError):
                raise result
            scenes.append(result[0])
            counts.append(result[1])
        return scenes, counts


def read_class_data(folder: str | Path) -> ClassData:
    """Find the class maps. Nothing large is read yet."""
    folder = Path(folder).absolute()
    maps: dict[Item, list[Callable[[], Array]]]
    if any(folder.glob("labels/*.regions.txt")):
        items = [Item(path.stem, path) for path in list_images(folder / "images")]
        paths = {item: folder / "labels" / f"{item.id}.regions.txt" for item in items}
        maps = {
            item: [partial(_read_regions, path, item)]
            for item, path in paths.items()
            if path.exists()
        }
        classes: tuple[str, ...] = STANFORD_CLASSES
    else:
        study = Study(folder)
        files = {item: own.values() for item, own in study.label_files(CLASS_MAPS).items() if own}
        maps = {
            item: [partial(study.read_class_map, file) for file in own]
            for item, own in files.items()
        }
        classes = study.settings.classes
    if not classes or not maps:
        raise InputError(
            f"{folder} has no class maps to learn from; list 'classes' in study.toml and put maps "
            "in class_maps/<annotator>/."
        )
    return ClassData(classes, maps)


def _read_regions(path: Path, item: Item) -> Array:
    with reading(path, "a matrix of classes"):
        labels = np.maximum(np.loadtxt(path, np.int32, ndmin=2), -1) + 1
        if labels.max() > len(STANFORD_CLASSES):
            raise ValueError("it has classes past 7")
    return check_same_size(labels, path, item.read().shape, item.path)


def _load(
    shared: tuple[Model, Features, int], task: tuple[Item, list[Callable[[], Array]]]
) -> tuple[Scene, Array]:
    (model, kind, classes), (item, readers) = shared, task
    image = item.open()
    plane = image.read(item.plane)
    scene = describe(for_image(model, plane, image.channel_names), plane, kind)
    return scene, np.mean(
        [class_counts(scene.tree.superpixels, read(), classes) for read in readers], axis=0
    )
