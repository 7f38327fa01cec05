"""A study's finished labels as objects with classes: what exports and tables are made from."""

from dataclasses import dataclass
from pathlib import Path

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, CONSENSUS, DRAFTS
from sst_napari.io.pairing import NO_IMAGE
from sst_napari.io.summary import Summary, counted, some_of
from sst_napari.metrics.measurements import classes_of
from sst_napari.study.items import Item
from sst_napari.study.label_files import LabelFile
from sst_napari.study.study import Study


@dataclass(frozen=True)
class Finished:
    """One person's annotation or class map of an item, or its consensus."""

    study: Study
    kind: str
    annotator: str
    """Empty for a consensus."""
    file: LabelFile
    class_map: LabelFile | None = None
    """The same person's class map of the item."""

    @property
    def item(self) -> Item:
        """The plane or the volume that is labelled."""
        return self.file.item

    @property
    def folder(self) -> Path:
        """Where the file is, within the study."""
        return self.file.path.parent.relative_to(self.study.folder)

    @property
    def lowest(self) -> int:
        """The lowest label that is an object."""
        return 0 if self.kind != CLASS_MAPS and self.study.settings.zero == "segment" else 1

    def read(self) -> Array:
        """Read the labels. A class map counts in today's classes."""
        return self.study.read_class_map(self.file) if self.kind == CLASS_MAPS else self.file.read()

    def classes(self, labels: Array, summary: Summary) -> dict[int, str]:
        """Find the class of each label. A faulty class map is reported, and gives none."""
        names = self.study.settings.classes
        if self.kind == CLASS_MAPS:
            return dict(enumerate(names, 1))
        try:
            class_map = self.study.read_class_map(self.class_map) if self.class_map else None
        except InputError as error:
            summary.fail(error)
            return {}
        return {} if class_map is None else classes_of(labels, class_map, names)


def list_finished(study: Study, summary: Summary) -> list[Finished]:
    """List everything that is finished, item by item. What is not goes into the summary."""
    annotations, class_maps = study.label_files(), study.label_files(CLASS_MAPS)
    agreed, found = study.consensus_ids(), []
    for item, files in annotations.items():
        maps = class_maps.get(item, {})
        found += [Finished(study, ANNOTATIONS, n, file, maps.get(n)) for n, file in files.items()]
        found += [Finished(study, CLASS_MAPS, name, file) for name, file in maps.items()]
        if item.id in agreed and (file := study.consensus_file(item)):
            found.append(Finished(study, CONSENSUS, "", file))
    summary.passed_over |= dict.fromkeys(study.orphans(), NO_IMAGE)
    done = {labels.item for labels in found}
    if waiting := [item.id for item in annotations if item not in done]:
        summary.remarks.append(f"Nothing is finished for {some_of(waiting)}.")
    if drafts := sum(map(len, study.labelled(DRAFTS).values())):
        summary.remarks.append(f"Left out {counted(drafts, 'draft')}: only finished work counts.")
    return found
