"""A study's finished labels in other tools' formats."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import get_args

import imagecodecs
import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.files import write_whole
from sst_napari.io.calibration import Calibration
from sst_napari.io.coco import CocoFile
from sst_napari.io.formats import PICTURES
from sst_napari.io.geojson import to_feature
from sst_napari.io.labels import Note, encode_labels
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, IMAGES, Format, check_outside_study
from sst_napari.io.listing import TIFF_SUFFIXES
from sst_napari.io.outlines import Segment, segments_of, z_and_t
from sst_napari.io.planes import to_colour
from sst_napari.io.rois import encode_rois, to_roi
from sst_napari.io.staging import check_free, staging
from sst_napari.io.summary import Summary, counted, some_of
from sst_napari.io.volume_writing import write_nifti
from sst_napari.io.writing import write_labels, write_probabilities
from sst_napari.metrics.agreement import marked_chances
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.bsds import encode_truths
from sst_napari.study.finished import Finished, list_finished
from sst_napari.study.items import Item
from sst_napari.study.study import Study

POOLED = ("mat", "probabilities", "staple")
"""The formats that make one file of all the annotations of an image."""


def export(study: Study, out: str | Path, form: Format, progress: Progress = silent) -> Summary:
    """Write a study's annotations, class maps and consensus for other tools.

    The folder appears only once everything is written. Labels that cannot be read are named in
    the summary and in `INCOMPLETE.txt`, and the rest are exported.

    Parameters
    ----------
    study : Study
    out : str or Path
        A new or empty folder, or that of an incomplete export.
    form : str
        png, tiff, nifti, mat, coco, coco-polygons, geojson or rois. Or each pixel's chance of
        lying in an object: as the annotators' share of votes (probabilities), or by staple.
    progress : callable, optional
        It is called with each step and the share done, and may raise `Cancelled`.

    Returns
    -------
    Summary
        Print it. Its `failed` has a sentence for each file that could not be used.

    Raises
    ------
    InputError
        If `out` holds other files, or the study has nothing to export.

    Examples
    --------
    >>> print(export(Study("study"), "for-qupath", "geojson"))  # doctest: +SKIP
    """
    out, summary = Path(out).expanduser(), Summary()
    if form not in get_args(Format):
        raise InputError(f"'{form}' is no format; choose among {', '.join(get_args(Format))}.")
    if out.resolve().is_relative_to(study.folder.resolve()):
        check_outside_study(out)
    check_free(out)
    finished = list_finished(study, summary)
    if form in POOLED:
        if others := sum(labels.kind != ANNOTATIONS for labels in finished):
            left = counted(others, "class map or consensus file")
            summary.remarks.append(f"Left out {left}: this format is made of annotations alone.")
        finished = [labels for labels in finished if labels.kind == ANNOTATIONS]
    with staging(out, summary) as folder:
        _Exporter(study, folder, form, summary).write(finished, progress)
        if not summary.count:
            cause = f"{study.folder} has nothing finished to export as {form}; finish some first."
            raise InputError(next(iter(summary.failed), cause))
        summary.headline = f"Exported {counted(summary.count, 'label image')} to {out}."
    return summary


class _Exporter:
    def __init__(self, study: Study, folder: Path, form: Format, summary: Summary) -> None:
        self.study, self.folder, self.form, self.summary = study, folder, form, summary
        planes = (plane for item in study.items for plane in item.planes())
        self._numbers = {plane: number for number, plane in enumerate(planes, 1)}
        self._coco: dict[Path, CocoFile] = {}
        self._not_png: list[str] = []
        self._part_stacks: list[str] = []

    def write(self, finished: list[Finished], progress: Progress) -> None:
        """Write a file of each person's labels of an image or, in `POOLED`, of everyone's."""
        groups: dict[Path, list[Finished]] = defaultdict(list)
        for labels in finished:
            item = labels.item
            stem = Path(item.id) if self.form in POOLED else labels.folder / item.image_id
            groups[self.folder / stem].append(labels)
        writers = {"png": self._png, "tiff": self._stack, "nifti": self._stack, "mat": self._mat}
        writers |= {"geojson": self._geojson, "rois": self._rois}
        writers |= {"probabilities": self._probabilities, "staple": self._probabilities}
        for stem, group in tracked(list(groups.items()), "Exporting", progress):
            count = self.summary.count
            try:
                writers.get(self.form, self._add_to_coco)(stem, group)
            except InputError as error:  # The image cannot be read, or does not suit the format.
                self.summary.fail(InputError(f"{stem.relative_to(self.folder)}: {error}"))
                self.summary.count = count
        for folder, coco in self._coco.items():
            write_whole(Path(f"{self.folder / folder}.json"), coco.to_json())
        for names, remark in (
            (self._not_png, "Written as TIFF, since PNG holds no negative or very high labels"),
            (self._part_stacks, "Written in parts, since not all of the stack is finished"),
        ):
            if names:
                self.summary.remarks.append(f"{remark}: {some_of(names)}.")

    def _read(self, group: list[Finished]) -> Iterator[tuple[Finished, Array]]:
        for finished in group:
            try:
                labels = finished.read()
            except InputError as error:
                self.summary.fail(error)
            else:
                self.summary.count += 1
                yield finished, labels

    def _planes(self, group: list[Finished]) -> Iterator[tuple[Finished, Item, Array]]:
        """Read each plane, but for those of a volume that nobody labelled."""
        for finished, labels in self._read(group):
            for item, plane in _planes_of(finished.item, labels):
                yield finished, item, plane

    def _objects(self, group: list[Finished]) -> Iterator[tuple[Finished, Item, list[Segment]]]:
        """Read the objects of each of `_planes`, with their classes."""
        for finished, labels in self._read(group):
            classes = finished.classes(labels, self.summary)
            for item, plane in _planes_of(finished.item, labels):
                segments = segments_of(plane, finished.lowest)
                yield (
                    finished,
                    item,
                    [replace(s, category=classes.get(s.label, "")) for s in segments],
                )

    def _note(self, finished: Finished) -> Note:
        if finished.kind == CLASS_MAPS:
            return {"classes": self.study.settings.classes}
        return {"version": 1, "volumes": finished.item.is_volume}

    def _png(self, stem: Path, group: list[Finished]) -> None:
        for finished, item, labels in self._planes(group):
            content, suffix = encode_labels(labels, self._note(finished), item.calibration())
            write_whole(stem.with_name(item.id + suffix), content)
            if suffix != ".png":
                self._not_png.append(f"{finished.folder / item.id}")

    def _stack(self, stem: Path, group: list[Finished]) -> None:
        # Labels are read twice, so that a stack is never whole in memory.
        ranges = {own: (labels.min(), labels.max()) for own, labels in self._read(group)}
        if not ranges:
            return
        image, note = group[0].item.open(), self._note(group[0])
        lowest, highest = int(np.min(list(ranges.values()))), int(np.max(list(ranges.values())))

        def write(
            name: str, parts: Iterable[Array], shape: tuple[int, ...], own: Calibration
        ) -> None:
            if self.form == "tiff":
                path = stem.with_name(f"{name}.tif")
                write_labels(path, parts, shape, own, note, highest, signed=lowest < 0)
            else:
                kind = np.promote_types(np.min_scalar_type(-highest - 1), np.int16)
                write_nifti(stem.with_name(f"{name}.nii.gz"), parts, shape, own, note, kind)

        def planes(own: Finished) -> Array:
            return own.read().reshape(-1, *image.shape)

        if [plane.plane for own in ranges for plane in own.item.planes()] == image.planes():
            stack = chain.from_iterable(map(planes, ranges))
            write(stem.name, stack, image.stack_shape + image.shape, image.calibration)
            return
        self._part_stacks.append(f"{stem.relative_to(self.folder)}")
        for own in ranges:
            write(own.item.id, planes(own), own.item.shape(), own.item.calibration())

    def _mat(self, stem: Path, group: list[Finished]) -> None:
        truths = defaultdict(list)
        for _, item, labels in self._planes(group):
            truths[item.id].append(self.study.as_truth(labels))
        for name, own in truths.items():
            write_whole(stem.with_name(f"{name}.mat"), encode_truths(own))

    def _probabilities(self, stem: Path, group: list[Finished]) -> None:
        if truths := [self.study.as_truth(labels) for _, labels in self._read(group)]:
            chances = marked_chances(truths, "staple" if self.form == "staple" else "majority")
            write_probabilities(Path(f"{stem}.tif"), chances, group[0].item.calibration())

    def _geojson(self, stem: Path, group: list[Finished]) -> None:
        features, count = [], self.summary.count
        downsampling = group[0].item.open().downsampling
        for _, item, segments in self._objects(group):
            place = _z_and_t(item) if item.plane else None
            features += [to_feature(segment, place, downsampling) for segment in segments]
        if self.summary.count > count:
            content = {"type": "FeatureCollection", "features": features}
            write_whole(Path(f"{stem}.geojson"), json.dumps(content))

    def _rois(self, stem: Path, group: list[Finished]) -> None:
        rois, count = [], self.summary.count
        for _, item, segments in self._objects(group):
            place = _place_in_imagej(item)
            rois += [to_roi(segment, *place) for segment in segments]
        if self.summary.count > count:
            write_whole(Path(f"{stem}.zip"), encode_rois(rois))

    def _add_to_coco(self, _: Path, group: list[Finished]) -> None:
        for finished, item, segments in self._objects(group):
            height, width = item.shape()
            image = {"id": self._numbers[item], "height": height, "width": width}
            if finished.folder not in self._coco:
                self._coco[finished.folder] = self._new_coco(finished)
            self._coco[finished.folder].add(image | self._picture(item), segments)

    def _new_coco(self, finished: Finished) -> CocoFile:
        has_classes = finished.annotator in self.study.annotators(CLASS_MAPS)
        classes = self.study.settings.classes if has_classes else ()
        return CocoFile(classes, polygons=self.form == "coco-polygons")

    def _picture(self, item: Item) -> dict[str, object]:
        """Name an entry's picture, and write one if COCO's readers could not open the image."""
        is_part = item.plane or item.scene or item.level
        if not is_part and item.path.suffix.lower() in (*PICTURES.suffixes, *TIFF_SUFFIXES):
            return {"file_name": item.path.name}
        if not (path := self.folder / IMAGES / f"{item.id}.png").exists():
            write_whole(path, bytes(imagecodecs.png_encode(to_colour(item.read()))))
        return {"file_name": path.name, "plane": item.plane}


def _planes_of(item: Item, labels: Array) -> list[tuple[Item, Array]]:
    if not item.is_volume:
        return [(item, labels)]
    return [pair for pair in zip(item.planes(), labels, strict=True) if pair[1].max() >= 0]


def _z_and_t(item: Item) -> tuple[int, int]:
    image = item.open()
    return z_and_t(image.axes, image.stack_shape, item.plane)


def _place_in_imagej(item: Item) -> tuple[int, int, int]:
    """Find a plane's position in a plain stack, and its z and t in a hyperstack; 0 for none."""
    if not item.plane:
        return 0, 0, 0
    image = item.open()
    channels = 1 if image.is_rgb else len(image.channel_names)
    position = int(np.ravel_multi_index(item.plane, image.stack_shape)) * channels + 1
    z, t = _z_and_t(item)
    return (position, z + 1, t + 1) if channels > 1 or len(item.plane) > 1 else (position, 0, 0)
