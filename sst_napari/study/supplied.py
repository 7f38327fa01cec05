"""Masks and outlines from other programs, matched to the planes that they are for."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError, reading
from sst_napari.io.labels import check_same_size, open_labels
from sst_napari.io.linking import linked
from sst_napari.io.masks import MaskOptions
from sst_napari.io.outlines import Drawing, Outline, draw, z_and_t
from sst_napari.io.pairing import (
    ITSELF,
    OUTLINE_SUFFIXES,
    mask_files,
    mask_name,
    name_key,
    pair_masks,
)
from sst_napari.io.summary import Summary, counted, some_of
from sst_napari.study.items import Item
from sst_napari.study.label_files import from_planes, plane_files, read_part

LABEL_IN_NAME = re.compile(r"([1-9]\d{0,17})( in plane \d+)?")


@dataclass(frozen=True)
class Mask:
    """One item's part of a supplied file."""

    labels: Array
    classes: dict[int, str] = field(default_factory=dict)
    """The class of each label that has one."""
    remarks: tuple[str, ...] = ()
    was_linked: bool = False
    """Whether it is a volume whose planes had numbers of their own."""


def find_masks(
    folder: Path,
    items: Sequence[Item],
    summary: Summary | None = None,
    ending: str = "",
    besides: Sequence[Path] = (),
) -> dict[Item, Path]:
    """Find each item's mask in a folder. The summary tells of all other files but those `besides`.

    Raises
    ------
    InputError
        If there is no mask for any of them.
    """
    summary = summary or Summary()
    if not folder.exists():
        raise InputError(f"{folder} does not exist; check the path.")
    known = {path.absolute() for path in besides}
    files = [path for path in mask_files(folder) if path.absolute() not in known]
    masks = match_masks(files, items, summary, ending)
    if not masks:
        held = some_of([path.name for path in files], 3) or "nothing else"
        raise InputError(
            " ".join(summary.failed[:3])
            or f"No mask in {folder} is named after an image (it holds {held}); name them as the "
            "images are, with or without an ending such as _mask, or give theirs with --ending."
        )
    return masks


def match_masks(
    files: Sequence[Path], items: Sequence[Item], summary: Summary, ending: str = ""
) -> dict[Item, Path]:
    """Find each item's mask among some files, of which none need be one."""
    names = {name: item.path for item in items for name in (item.image_id, *item.label_names)}
    pairing = pair_masks(names, files, ending)
    summary.passed_over |= {p: why for p, why in pairing.passed_over.items() if why != ITSELF}
    summary.failed += pairing.problems
    masks = {
        item: pairing.masks[name]
        for item in items
        for name in reversed(item.label_names)
        if name in pairing.masks
    }
    if masks and (missing := [item.id for item in items if item not in masks]):
        summary.remarks.append(f"No mask for {some_of(missing)}.")
    if own := [path.name for path, why in pairing.passed_over.items() if why == ITSELF]:
        summary.remarks.append(f"Passed over {some_of(own, 5)}: {ITSELF}.")
    return masks


def read_supplied(path: Path, item: Item, options: MaskOptions | None = None) -> Mask:
    """Read an item's part of a label image, of ImageJ's ROIs, or of QuPath's or Labelme's JSON."""
    is_drawn, files = path.suffix.lower() in OUTLINE_SUFFIXES, plane_files(path, item)
    if files or (is_drawn and item.is_volume):
        files = files or dict.fromkeys(item.planes(), path)
        return _stacked(item, {at: read_supplied(file, at, options) for at, file in files.items()})
    if is_drawn:
        return _drawn(path, item)
    is_own = _is_for_item_alone(path, item)
    if item.stands_alone:  # Its name is that of its stack, so only the file can tell.
        is_own = not open_labels(path, options).stack_shape
    labels = read_part(path, item, options, is_own=is_own)
    return Mask(check_same_size(labels, path, item.shape(), item.path))


def _is_for_item_alone(path: Path, item: Item) -> bool:
    return not item.plane or name_key(item.id.removeprefix(item.image_id)) in mask_name(path)


def _stacked(item: Item, planes: dict[Item, Mask]) -> Mask:
    apart = from_planes(item, {at: mask.labels for at, mask in planes.items()})
    volume = linked(apart)
    classes: dict[int, str] = {}
    for at, before, after in zip(item.planes(), apart, volume, strict=True):
        if at in planes and (own := planes[at].classes):
            values, firsts = np.unique(before, return_index=True)
            pairs = zip(values.tolist(), after.ravel()[firsts].tolist(), strict=True)
            classes |= {new: own[old] for old, new in pairs if old in own}
    remarks = [text for mask in planes.values() for text in mask.remarks]
    if volume is not apart:
        remarks.append(f"The objects of {item.id} were joined across planes by their overlap.")
    return Mask(volume, classes, tuple(dict.fromkeys(remarks)), volume is not apart)


@lru_cache(maxsize=1)
def _read_drawing(path: Path, changed: int) -> Drawing:
    from sst_napari.io.geojson import read_json_outlines
    from sst_napari.io.rois import read_rois

    return (read_rois if path.suffix.lower() in (".zip", ".roi") else read_json_outlines)(path)


def _drawn(path: Path, item: Item) -> Mask:
    with reading(path, "outlines"):
        drawing = _read_drawing(path.absolute(), changed := path.stat().st_mtime_ns)
    shape, remarks = item.shape(), []
    if drawing.shape:
        check_same_size(np.broadcast_to(0, drawing.shape), path, shape, item.path)
    if drawing.left_out:
        kinds = " and ".join(counted(n, kind) for kind, n in Counter(drawing.left_out).items())
        if not drawing.outlines:
            raise InputError(f"{path} holds {kinds} and no area; draw closed outlines.")
        remarks.append(f"Left out {kinds} in {path}: only an object's own area is a segment.")
    chosen = _on_plane(path, changed, item)
    outlines = [drawing.outlines[index] for index in chosen]
    if drawing.is_at_finest_level and item.level:
        steps = item.open().downsampling[::-1]
        outlines = [replace(one, rings=[ring / steps for ring in one.rings]) for one in outlines]
    for outline in outlines:
        points = np.concatenate(outline.rings)
        if not (np.all(points.min(axis=0) < shape[::-1]) and np.all(points.max(axis=0) > 0)):
            raise InputError(
                f"{path} has an outline at x={points[0, 0]:.0f}, y={points[0, 1]:.0f}, outside "
                f"{item.path} of {shape[0]}×{shape[1]}; outlines are never moved or resized, so "
                "export them in this image's pixels."
            )
    numbers = _numbers_in_names(outlines) or [index + 1 for index in chosen]
    labels, overlap = draw(outlines, numbers, shape)
    if overlap:
        pixels = counted(overlap, "pixel")
        remarks.append(f"Outlines overlap in {pixels} of {item.id}; the smaller object has each.")
    if lost := len(np.setdiff1d(numbers, labels[labels > 0])):
        remarks.append(f"No pixel is left for {counted(lost, 'outline')} of {item.id}.")
    classes = {n: o.category for n, o in zip(numbers, outlines, strict=True) if o.category}
    return Mask(labels, classes, tuple(remarks))


def _numbers_in_names(outlines: list[Outline]) -> list[int]:
    """Read the labels that outlines were exported from; none unless all their names are such."""
    found = [LABEL_IN_NAME.fullmatch(outline.name) for outline in outlines]
    numbers = [int(match[1]) for match in found if match]
    are_apart = len(set(numbers)) == len(numbers) or all(outline.joins for outline in outlines)
    return numbers if all(found) and are_apart else []


def _on_plane(path: Path, changed: int, item: Item) -> list[int]:
    """List the outlines on the item's plane. All must lie on some plane of its image."""
    image = item.open()
    channels = 1 if image.is_rgb else len(image.channel_names)
    found = _by_plane(path.absolute(), changed, image.axes, image.stack_shape, channels)
    if _is_for_item_alone(path, item):
        if len(found.keys() - {None}) < 2:
            return sorted(number for numbers in found.values() for number in numbers)
    elif None in found:
        raise InputError(
            f"{path} does not say on which plane of {item.path} its outlines lie; save them with "
            "their positions, or name a single plane's file as <image>.plane-0."
        )
    elif max(filter(None, found), default=0) < math.prod(image.stack_shape):
        return found.get(int(np.ravel_multi_index(item.plane, image.stack_shape)), [])
    raise InputError(
        f"{path} has outlines on planes that {item.id} does not have; pair it with the stack that "
        "they were drawn on."
    )


@lru_cache(maxsize=1)
def _by_plane(
    path: Path, changed: int, axes: str, stack_shape: tuple[int, ...], channels: int
) -> dict[int | None, list[int]]:
    """Group a file's outlines by the count of their plane in a stack, if they say it."""
    counts = {z_and_t(axes, stack_shape, at): k for k, at in enumerate(np.ndindex(stack_shape))}
    found: dict[int | None, list[int]] = {}
    for number, outline in enumerate(_read_drawing(path, changed).outlines):
        z, t = outline.z or 0, outline.t or 0
        if outline.z is None and outline.t is None:
            plane = None if outline.position is None else outline.position // channels
        elif len(stack_shape) < 2 and not (z and t):
            plane = z + t  # Programs differ on what to call a stack's only axis.
        else:
            plane = counts.get((z, t), len(counts))
        found.setdefault(plane, []).append(number)
    return found
