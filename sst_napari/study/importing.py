"""Bringing labels from elsewhere into a study."""

import re
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError
from sst_napari.io.images import open_image
from sst_napari.io.labels import check_same_size, read_labels
from sst_napari.io.layout import ANNOTATIONS
from sst_napari.io.listing import list_images
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.bsds import bsds_examples
from sst_napari.study.items import Item
from sst_napari.study.slots import Record
from sst_napari.study.study import Study

MASK_ENDING = re.compile(r"[_\-. ](cp_masks|masks?|labels?|seg|gt)$", re.IGNORECASE)


def find_masks(folder: Path, items: list[Item]) -> dict[Item, Path]:
    """Each item's mask: the file with its name and an ending like `_cp_masks`, or with none."""
    paths = list_images(folder)
    marked = {
        MASK_ENDING.sub("", path.stem): path for path in paths if MASK_ENDING.search(path.stem)
    }
    # Where some files are marked as masks, the unmarked ones beside them are the images.
    by_name = (
        marked if marked.keys() & {item.image_id for item in items} else {p.stem: p for p in paths}
    )
    found = {item: by_name.get(item.id) or by_name.get(item.image_id) for item in items}
    masks = {item: path for item, path in found.items() if path and not path.samefile(item.path)}
    if not masks:
        raise InputError(
            f"No mask in {folder} is named after an image; name them as the images are, "
            "with or without an ending such as _cp_masks or _mask."
        )
    return masks


def read_mask(path: Path, item: Item) -> Array:
    """An item's plane of a mask file."""
    whole_stack = item.id not in (path.stem, MASK_ENDING.sub("", path.stem))
    labels = read_labels(path, item.plane if whole_stack else ())
    return check_same_size(labels, path, open_image(item.path, item.channel_axis).shape, item.path)


def import_masks(study: Study, folder: Path, annotator: str, progress: Progress = silent) -> int:
    """Store a person's finished masks as their annotations. Returns how many.

    Nothing is written unless every mask can be read and none would replace an annotation.
    """
    masks = find_masks(folder, study.items)
    files = study.label_files()
    for item, path in tracked(list(masks.items()), "Checking masks", progress):
        labels, existing = read_mask(path, item), files[item].get(annotator)
        if existing and not np.array_equal(existing.read(), labels):
            raise InputError(f"{existing.path} exists; import under another annotator's name.")
    for item, path in tracked(list(masks.items()), "Importing masks", progress):
        if annotator not in files[item]:
            record = Record(annotator=annotator, image=fingerprint(item.read()))
            study.slot(ANNOTATIONS, annotator, item).write(read_mask(path, item), record)
    return len(masks)


def import_bsds(source: Path, split: str, folder: Path, progress: Progress = silent) -> Study:
    """One split of BSDS500 as a new study."""
    examples = bsds_examples(source, split)
    study = Study.create(folder, examples[0].path.parent, progress, name=f"BSDS500 {split}")
    items = {item.id: item for item in study.items}
    for example in tracked(examples, "Importing segmentations", progress):
        for name, labels in example.truths().items():
            study.slot(ANNOTATIONS, name, items[example.name]).write(labels, Record(annotator=name))
    return study
