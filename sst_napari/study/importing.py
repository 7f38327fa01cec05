"""Storing masks from elsewhere as a person's annotations."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS
from sst_napari.io.masks import MaskOptions
from sst_napari.io.summary import Summary, counted, some_of
from sst_napari.numbering import renumber
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.items import Item
from sst_napari.study.label_files import LabelFile
from sst_napari.study.names import clean_name
from sst_napari.study.slots import Record
from sst_napari.study.supplied import Mask, find_masks, read_supplied

if TYPE_CHECKING:
    from sst_napari.study.study import Study


def import_masks(
    study: Study,
    folder: str | Path,
    annotator: str = "",
    progress: Progress = silent,
    *,
    as_starts: bool = False,
    options: MaskOptions | None = None,
    ending: str = "",
) -> Summary:
    """Store a person's finished masks as their annotations.

    No annotation is replaced. A mask that cannot be used is named in the summary, and the others
    are stored, so the same call again finishes what is left.

    Parameters
    ----------
    study : Study
    folder : str or Path
        Label images, ImageJ's ROIs, or QuPath's or Labelme's JSON, named after the images.
    annotator : str
        The person who made them.
    progress : callable, optional
        It is called with each step and the share done, and may raise `Cancelled`.
    as_starts : bool, optional
        Store a machine's masks as what every annotator starts from, and not as anyone's
        annotations. They replace earlier ones, and change no draft.
    options : MaskOptions, optional
        What the masks' values mean; by default as `study.toml` says.
    ending : str, optional
        That of the masks' names, if it is an unusual one or there are several.

    Returns
    -------
    Summary
        Print it. Its `failed` has a sentence for each file that could not be used.

    Raises
    ------
    InputError
        If no file is named after an image.

    Examples
    --------
    >>> print(import_masks(Study("study"), "masks", "reader-1"))  # doctest: +SKIP
    """
    summary = Summary()
    masks = find_masks(Path(folder).expanduser(), study.items, summary, ending)
    summary.headline = store_masks(
        study, masks, summary, progress, annotator=None if as_starts else annotator, options=options
    )
    return summary


def read_mask(path: Path, item: Item, options: MaskOptions | None = None) -> Array:
    """Read a mask to start editing from, in which what is unlabelled becomes 0."""
    return np.maximum(read_supplied(path, item, options).labels, 0)


def store_masks(
    study: Study,
    masks: Mapping[Item, Path],
    summary: Summary,
    progress: Progress,
    *,
    annotator: str | None,
    options: MaskOptions | None,
) -> str:
    """Store masks that have been found, and say how many. With no annotator they are starts."""
    own = study.mask_options()
    given = {name: value for name, value in vars(options or own).items() if value is not None}
    options = replace(own, **given | {"pieces": own.pieces})
    if annotator is not None:
        study.own_folder(ANNOTATIONS, annotator := clean_name(annotator))  # A full study refuses.
    objects, present, empty = 0, 0, []
    for item, path in tracked(list(masks.items()), "Importing masks", progress):
        try:
            mask = read_supplied(path, item, options)
            if annotator is None:
                study.start_slot(item).watch().write(mask.labels, _record(item))
            is_new = annotator is None or _store(study, item, annotator, mask, path)
        except InputError as error:
            summary.fail(error)
            continue
        summary.remark(*mask.remarks)
        if is_new:
            summary.count += 1
            count = int(np.sum(renumber(study.as_truth(mask.labels))[0] > 0))
            objects += count
            if mask.labels.min() == count == 0 and study.settings.zero == "background":
                empty.append(item.id)
        else:
            present += 1
    if empty and annotator is not None:
        summary.remark(
            f"Stored as all background: {some_of(empty, 5)}. If nobody looked at one, delete its "
            f"file in {ANNOTATIONS}/, or it will be scored and learnt from."
        )
    already = f"; {present:,} there already" if present else ""
    stored = f"{counted(summary.count, 'mask')} with {counted(objects, 'object')}"
    role = f"the annotations of '{annotator}'" if annotator else "starting points"
    return f"Imported {stored} as {role}{already}."


def _record(item: Item, annotator: str = "") -> Record:
    return Record(annotator=annotator, image=fingerprint(item.read()))


def _store(study: Study, item: Item, annotator: str, mask: Mask, path: Path) -> bool:
    """Store a mask and its classes. False if they are there already."""
    slot = study.slot(ANNOTATIONS, annotator, item).watch()
    if stored := slot.path:
        # Options that settle some of a folder's masks are not meant for those stored before.
        labels = LabelFile(item, stored, slot.options).read()
        with suppress(InputError):
            if np.array_equal(labels, mask.labels) or np.array_equal(
                labels, read_supplied(path, item, slot.options).labels
            ):
                return False
        raise InputError(f"{stored} exists and is not {path}; import under another annotator.")
    record = _record(item, annotator)
    class_slot = study.slot(CLASS_MAPS, annotator, item).watch()
    if mask.classes and not class_slot.path:
        new = tuple(name.strip() for name in mask.classes.values())
        study.change(lambda now: {"classes": tuple(dict.fromkeys(now.classes + new))})
        classes, (values, ranks) = study.settings.classes, renumber(mask.labels)
        numbers = dict(zip(mask.classes, (classes.index(name) + 1 for name in new), strict=True))
        class_map = np.array([numbers.get(value, 0) for value in values.tolist()])[ranks]
        class_slot.write(class_map, record.model_copy(update={"classes": classes}))
    slot.write(mask.labels, record)
    return True
