"""Measuring the objects in files of labels, or in a study."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.images import ChannelAxis
from sst_napari.io.labels import check_same_size, read_note
from sst_napari.io.layout import CLASS_MAPS
from sst_napari.io.listing import distinct_names, find_images
from sst_napari.io.masks import MaskOptions, as_objects
from sst_napari.io.pairing import OUTLINE_SUFFIXES, without_masks
from sst_napari.io.summary import Summary, counted, some_of
from sst_napari.metrics.measurements import classes_of
from sst_napari.metrics.object_table import ObjectTable
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.finished import Finished, list_finished
from sst_napari.study.items import Item, items_of
from sst_napari.study.study import Study
from sst_napari.study.supplied import find_masks, open_mask, read_supplied

CONSENSUS_NAME = "(consensus)"


def measure_study(
    study: Study,
    out: str | Path,
    progress: Progress = silent,
    *,
    pixel_size: float | None = None,
    volumes: bool = False,
) -> Summary:
    """Write a CSV file with a row for each object of each finished annotation and consensus.

    An object's class is the commonest in its annotator's class map. Where someone made only a
    class map, its objects are the connected pieces of each class.

    Parameters
    ----------
    pixel_size, volumes : as for `measure_files`
    """
    with _table(out, pixel_size) as (table, summary):
        finished = list_finished(study, summary)
        used = {own.class_map for own in finished}
        finished = [own for own in finished if own.file not in used]
        if not finished:
            raise InputError(f"{study.folder} has nothing finished to measure; finish some first.")
        groups: dict[object, list[Finished]] = defaultdict(list)
        for own in finished:
            groups[own.folder, _volume_of(own.item) if volumes else own.item].append(own)
        for group in tracked(list(groups.values()), "Measuring", progress):
            with _counting(summary, len(group)):
                _add_finished(table, group, summary)
    return summary


def measure_files(
    images: str | Path,
    labels: str | Path,
    out: str | Path,
    progress: Progress = silent,
    *,
    options: MaskOptions | None = None,
    ending: str = "",
    channel_axis: ChannelAxis = None,
    pixel_size: float | None = None,
    volumes: bool = False,
) -> Summary:
    """Write a CSV file with a row for each object in some images' labels.

    Parameters
    ----------
    images, labels : a file or a folder each, which may be the same; folders are paired by name
    options : what the labels' values mean; by default a binary mask's objects are its pieces
    ending : that of the labels' names, if it is an unusual one or there are several
    channel_axis : as for `read_image`
    pixel_size : in micrometres, for images that declare none
    volumes : measure a z-stack's objects in three dimensions, and not plane by plane

    Returns
    -------
    What was measured and passed over. A file that cannot be read is named, and the rest finish.
    """
    images, labels = Path(images).expanduser(), Path(labels).expanduser()
    options = options or MaskOptions(pieces=True)
    with _table(out, pixel_size) as (table, summary):
        masks = _pairs(images, labels, ending, channel_axis, summary)
        groups: dict[object, list[Item]] = defaultdict(list)
        for item in masks:
            groups[_volume_of(item) if volumes else item].append(item)
        for items in tracked(list(groups.values()), "Measuring", progress):
            with _counting(summary, len(items)):
                if len(items) > 1:
                    volume, classes = _read_volume({item: masks[item] for item in items}, options)
                    table.add(items[0].open(), _volume_of(items[0])[1], volume, classes=classes)
                    continue
                item, mask = items[0], read_supplied(masks[items[0]], items[0], options)
                summary.remarks += [text for text in mask.remarks if text not in summary.remarks]
                table.add(item.open(), item.plane, mask.labels, classes=mask.classes)
    return summary


@contextmanager
def _table(out: str | Path, pixel_size: float | None) -> Iterator[tuple[ObjectTable, Summary]]:
    """A table to fill, which is then written and summed up."""
    out, table, summary = Path(out).expanduser(), ObjectTable(pixel_size=pixel_size), Summary()
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise InputError(f"{out} is no name for a CSV file; choose one such as objects.csv.")
    yield table, summary
    if not summary.count:
        summary.headline = "Nothing could be measured."
        return
    table.write(out)
    if table.in_pixels:
        names = some_of([path.name for path in table.in_pixels], 3)
        summary.remarks.append(f"Lengths are in pixels for {names}, with no size on every axis.")
    measured = f"{counted(len(table), 'object')} in {counted(summary.count, 'plane')}"
    summary.headline = f"Wrote {measured} to {out}."


@contextmanager
def _counting(summary: Summary, planes: int = 1) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        summary.fail(error)
    else:
        summary.count += planes


def _add_finished(table: ObjectTable, group: list[Finished], summary: Summary) -> None:
    """Measure one plane, or the planes of one volume."""
    own, item = group[0], group[0].item
    if len(group) == 1:
        labels = own.read()
        classes = own.classes(labels, summary)
    elif own.kind != CLASS_MAPS and len({other.file.path for other in group}) == 1:
        paths = {other.item: other.file.path for other in group}
        labels, classes = _read_volume(paths, own.file.options)
    else:
        raise InputError(
            f"{own.folder} has labels of {item.path} plane by plane, whose numbers need not agree; "
            "measure them without --volumes."
        )
    if own.kind == CLASS_MAPS:
        from skimage.measure import label

        pieces = label(labels)
        labels, classes = pieces, classes_of(pieces, labels, own.study.settings.classes)
    index, name = item.plane if len(group) == 1 else _volume_of(item)[1], own.annotator
    table.add(
        item.open(),
        index,
        labels,
        annotator=name or CONSENSUS_NAME,
        classes=classes,
        lowest=own.lowest,
    )


def _pairs(
    images: Path, labels: Path, ending: str, channel_axis: ChannelAxis, summary: Summary
) -> dict[Item, Path]:
    found = find_images([images])
    paths, beside = without_masks(found.images, ending)
    if images.is_dir() and labels.exists() and labels.samefile(images):
        paths = [path for path in paths if not _was_written_as_labels(path)]
    if not paths:
        raise InputError(f"{images} has no images; pass the images first, and then their labels.")
    items = [
        item
        for name, path in zip(distinct_names(paths), paths, strict=True)
        for item in items_of(name, path, channel_axis)
    ]
    if images.is_file() and labels.is_file():
        own = [item for item in items if item.id in labels.name or item.image_id in labels.name]
        scene = own[-1].scene if own else 0
        planes = [item for item in own if item.plane and f"{item.id}." in labels.name]
        masks = dict.fromkeys(planes or [item for item in items if item.scene == scene], labels)
        if others := [item.id for item in items if item not in masks]:
            summary.remarks.append(f"No mask for {some_of(others)}.")
        return masks
    masks = find_masks(labels, items, summary, ending)
    used = {*paths, *masks.values(), labels}
    left = found.passed_over | beside | summary.passed_over
    summary.passed_over = {path: reason for path, reason in left.items() if path not in used}
    return masks


def _was_written_as_labels(path: Path) -> bool:
    try:
        return bool(read_note(path))
    except InputError:
        return False  # It is reported when it is opened.


def _volume_of(item: Item) -> tuple[str, tuple[int, ...]]:
    """The item's image, and its index on all the axes but depth."""
    depth = item.open().depth_axis if item.plane else None
    return item.image_id, tuple(index for at, index in enumerate(item.plane) if at != depth)


def _read_volume(masks: dict[Item, Path], options: MaskOptions) -> tuple[Array, dict[int, str]]:
    """The labels of all the planes of a volume, and their classes."""
    first, path = next(iter(masks.items()))
    image = first.open()
    if len(masks) != image.stack_shape[image.depth_axis or 0]:
        raise InputError(f"Some planes of {first.path} have no labels; measure it by planes.")
    classes: dict[int, str] = {}
    if len(set(masks.values())) == 1 and path.suffix.lower() not in OUTLINE_SUFFIXES:
        labels = open_mask(path, first, options).read_volume([item.plane for item in masks])
        check_same_size(labels[0], path, image.shape, first.path)
    else:
        planes = [
            read_supplied(p, item, replace(options, pieces=False)) for item, p in masks.items()
        ]
        labels = np.stack([plane.labels for plane in planes])
        labels = as_objects(labels) if options.pieces else labels
        classes = {label: name for plane in planes for label, name in plane.classes.items()}
    return labels, classes
