"""A study's finished labels in other tools' formats."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import imagecodecs
import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.files import building, write_whole
from sst_napari.io.coco import CocoFile
from sst_napari.io.geojson import to_feature
from sst_napari.io.labels import Note, encode_labels
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, IMAGES
from sst_napari.io.outlines import Segment, segments_of, z_and_t
from sst_napari.io.planes import to_colour
from sst_napari.io.rois import encode_rois, to_roi
from sst_napari.io.summary import Summary, counted, some_of
from sst_napari.io.writing import write_labels
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.bsds import encode_truths
from sst_napari.study.finished import Finished, list_finished
from sst_napari.study.items import Item
from sst_napari.study.study import Study

Format = Literal["png", "tiff", "mat", "coco", "coco-polygons", "geojson", "rois"]
INCOMPLETE = "INCOMPLETE.txt"
"""Names the files that an export could not read. Only such an export is replaced by the next."""


def export(study: Study, out: str | Path, form: Format, progress: Progress = silent) -> Summary:
    """Write a study's annotations, class maps and consensus for other tools.

    The folder appears only once everything is written. Labels that cannot be read are named in
    the summary and in `INCOMPLETE.txt`, and the rest are exported.

    Parameters
    ----------
    out : a new or empty folder, or that of an incomplete export
    form : png, tiff, mat, coco, coco-polygons, geojson or rois

    Raises
    ------
    InputError
        If `out` holds other files, or the study has nothing to export.
    """
    out, summary = Path(out).expanduser(), Summary()
    if form not in get_args(Format):
        raise InputError(f"'{form}' is no format; choose among {', '.join(get_args(Format))}.")
    _check_free(out)
    finished = list_finished(study, summary)
    if form == "mat":
        if others := sum(labels.kind != ANNOTATIONS for labels in finished):
            left = counted(others, "class map or consensus file")
            summary.remarks.append(f"Left out {left}: BSDS500's layout holds only annotations.")
        finished = [labels for labels in finished if labels.kind == ANNOTATIONS]
    with building(out) as folder:
        _Exporter(study, folder, form, summary).write(finished, progress)
        if not summary.count:
            cause = f"{study.folder} has nothing finished to export as {form}; finish some first."
            raise InputError(next(iter(summary.failed), cause))
        summary.headline = f"Exported {counted(summary.count, 'label image')} to {out}."
        if summary.failed:
            write_whole(folder / INCOMPLETE, f"{summary}\n")
        if out.exists():
            _check_free(out)
            shutil.rmtree(out)
    return summary


def _check_free(out: Path) -> None:
    """Refuse a folder with anything in it but an incomplete export, as that was left."""
    files = [out] if out.is_file() else [p for p in out.rglob("*") if p.name != ".DS_Store"]
    written = (out / INCOMPLETE).stat().st_ctime_ns if (out / INCOMPLETE).is_file() else -1
    if any(path.lstat().st_ctime_ns > written for path in files):
        raise InputError(f"{out} is not empty; export into a new folder.")


class _Exporter:
    def __init__(self, study: Study, folder: Path, form: Format, summary: Summary) -> None:
        self.study, self.folder, self.form, self.summary = study, folder, form, summary
        self._numbers = {item: number for number, item in enumerate(study.items, 1)}
        self._coco: dict[Path, CocoFile] = {}
        self._not_png: list[str] = []
        self._part_stacks: list[str] = []

    def write(self, finished: list[Finished], progress: Progress) -> None:
        """A file is made of one person's labels of an image; in BSDS500, of all of a plane."""
        groups: dict[Path, list[Finished]] = defaultdict(list)
        for labels in finished:
            item = labels.item
            stem = Path(item.id) if self.form == "mat" else labels.folder / item.image_id
            groups[self.folder / stem].append(labels)
        writers = {"png": self._png, "tiff": self._tiff, "mat": self._mat}
        writers |= {"geojson": self._geojson, "rois": self._rois}
        for stem, group in tracked(list(groups.items()), "Exporting", progress):
            writers.get(self.form, self._add_to_coco)(stem, group)
        for folder, coco in self._coco.items():
            write_whole(Path(f"{self.folder / folder}.json"), coco.to_json())
        for names, remark in (
            (self._not_png, "Written as TIFF, since PNG holds no negative or very high labels"),
            (self._part_stacks, "Written plane by plane, since not every plane is finished"),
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

    def _segments(self, finished: Finished, labels: Array) -> list[Segment]:
        classes = finished.classes(labels, self.summary)
        segments = segments_of(labels, finished.lowest)
        return [replace(segment, category=classes.get(segment.label, "")) for segment in segments]

    def _note(self, finished: Finished) -> Note:
        is_classes = finished.kind == CLASS_MAPS
        return {"classes": self.study.settings.classes} if is_classes else {"version": 1}

    def _png(self, stem: Path, group: list[Finished]) -> None:
        for finished, labels in self._read(group):
            flat = finished.item.open().calibration.of("YX")
            content, suffix = encode_labels(labels, self._note(finished), flat)
            write_whole(stem.with_name(finished.item.id + suffix), content)
            if suffix != ".png":
                self._not_png.append(f"{finished.folder / finished.item.id}")

    def _tiff(self, stem: Path, group: list[Finished]) -> None:
        # Planes are read twice, so that a stack is never whole in memory.
        ranges = {own: (labels.min(), labels.max()) for own, labels in self._read(group)}
        if not ranges:
            return
        image, note = group[0].item.open(), self._note(group[0])
        lowest, highest = int(np.min(list(ranges.values()))), int(np.max(list(ranges.values())))
        write = partial(write_labels, note=note, highest=highest, signed=lowest < 0)
        if len(ranges) == len(image.planes()):
            planes, shape = (own.read() for own in ranges), image.stack_shape + image.shape
            write(Path(f"{stem}.tif"), planes, shape, image.calibration)
            return
        self._part_stacks.append(f"{stem.relative_to(self.folder)}")
        for own in ranges:
            path, flat = stem.with_name(f"{own.item.id}.tif"), image.calibration.of("YX")
            write(path, [own.read()], image.shape, flat)

    def _mat(self, stem: Path, group: list[Finished]) -> None:
        if truths := [self.study.as_truth(labels) for _, labels in self._read(group)]:
            write_whole(Path(f"{stem}.mat"), encode_truths(truths))

    def _geojson(self, stem: Path, group: list[Finished]) -> None:
        features, count = [], self.summary.count
        for finished, labels in self._read(group):
            place = _z_and_t(finished.item) if finished.item.plane else None
            features += [to_feature(segment, place) for segment in self._segments(finished, labels)]
        if self.summary.count > count:
            content = {"type": "FeatureCollection", "features": features}
            write_whole(Path(f"{stem}.geojson"), json.dumps(content))

    def _rois(self, stem: Path, group: list[Finished]) -> None:
        rois, count = [], self.summary.count
        for finished, labels in self._read(group):
            place = _place_in_imagej(finished.item)
            rois += [to_roi(segment, *place) for segment in self._segments(finished, labels)]
        if self.summary.count > count:
            write_whole(Path(f"{stem}.zip"), encode_rois(rois))

    def _add_to_coco(self, _: Path, group: list[Finished]) -> None:
        for finished, labels in self._read(group):
            item, (height, width) = finished.item, labels.shape
            image = {"id": self._numbers[item], "height": height, "width": width}
            image |= self._picture(item)
            if finished.folder not in self._coco:
                self._coco[finished.folder] = self._new_coco(finished)
            self._coco[finished.folder].add(image, self._segments(finished, labels))

    def _new_coco(self, finished: Finished) -> CocoFile:
        has_classes = finished.annotator in self.study.annotators(CLASS_MAPS)
        classes = self.study.settings.classes if has_classes else ()
        return CocoFile(classes, polygons=self.form == "coco-polygons")

    def _picture(self, item: Item) -> dict[str, object]:
        """COCO's readers open one picture per entry, so a stack's planes and scenes get theirs."""
        if not item.plane and not item.scene:
            return {"file_name": item.path.name}
        if not (path := self.folder / IMAGES / f"{item.id}.png").exists():
            write_whole(path, bytes(imagecodecs.png_encode(to_colour(item.read()))))
        return {"file_name": path.name, "plane": item.plane}


def _z_and_t(item: Item) -> tuple[int, int]:
    image = item.open()
    return z_and_t(image.axes, image.stack_shape, item.plane)


def _place_in_imagej(item: Item) -> tuple[int, int, int]:
    """A plane's position in a plain stack, and its z and t in a hyperstack; 0 where it has none."""
    if not item.plane:
        return 0, 0, 0
    image = item.open()
    channels = 1 if image.is_rgb else len(image.channel_names)
    position = int(np.ravel_multi_index(item.plane, image.stack_shape)) * channels + 1
    z, t = _z_and_t(item)
    return (position, z + 1, t + 1) if channels > 1 or len(item.plane) > 1 else (position, 0, 0)
