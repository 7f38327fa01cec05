"""The review of the open study."""

from pathlib import Path

import numpy as np
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.summary import Summary
from sst_napari.metrics.agreement import disagreement_map
from sst_napari.pictures import narrowed
from sst_napari.study.agreement import Review
from sst_napari.study.exporting import Format, export
from sst_napari.study.importing import import_masks
from sst_napari.study.report import write_report
from sst_napari.study.review import review
from sst_napari.study.study import Study
from sst_napari.study.summary import Table, summary_tables
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.session import Source

BLIND = (
    "This study is blind, so others' labels are hidden while you annotate; press Stop in Annotate."
)


class Reviewing:
    changed = Signal()
    told = Signal(str)

    def __init__(self, annotating: Annotating, jobs: Jobs) -> None:
        self.annotating, self.session = annotating, annotating.session
        self.lane = jobs.lane()
        self._reporter, self._exporter, self._importer = jobs.lane(), jobs.lane(), jobs.lane()
        self.review: Review | None = None
        self.tables: list[Table] = []
        self.image = ""
        self.truths: dict[str, Array] = {}
        self.disagreement: Array | None = None
        annotating.study_changed.connect(self._forget)
        self.session.source_changed.connect(self._hide)

    def _study(self) -> Study:
        if self.annotating.is_blind:
            raise InputError(BLIND)
        return self.annotating.need_study()

    def _forget(self) -> None:
        self.lane.cancel()
        self.review, self.tables = None, []
        self._hide()

    def _hide(self) -> None:
        source = self.session.source
        if (
            self.review is None
            or source is None
            or source.item is None
            or source.name != self.image
        ):
            self.truths, self.disagreement = {}, None
        self.changed.emit()

    def refresh(self) -> None:
        folder = self._study().folder

        def work(job: Job) -> tuple[Review, list[Table]]:
            result = review(folder, progress=job)
            return result, summary_tables(result)

        def done(result: tuple[Review, list[Table]]) -> None:
            self.review, self.tables = result
            self.changed.emit()

        self.lane.start(work, done, "Comparing annotators")

    def show(self, image: str) -> None:
        """Open an image with its annotations, and the map of where they differ."""
        item = self._study().item(image)
        if self.review is None:
            return
        self.annotating.stop_editing()
        example, source = self.review.examples[image], Source(image, item.read, item=item)

        def work(job: Job) -> tuple[dict[str, Array], Array]:
            truths, _ = example.truths(), source.picture
            shown = {name: narrowed(np.maximum(labels, 0)) for name, labels in truths.items()}
            return shown, disagreement_map(list(truths.values()))

        def done(result: tuple[dict[str, Array], Array]) -> None:
            self.image = image
            self.session.set_source(source)
            self.truths, self.disagreement = result
            self.changed.emit()

        self.lane.start(work, done, "Opening the image")

    def edit_consensus(self) -> None:
        if not self.truths:
            raise InputError("No image is chosen; click one in the table of images.")
        self.annotating.edit_consensus(self._study().item(self.image))

    def write_report(self, path: Path) -> None:
        folder = self._study().folder
        self._reporter.start(
            lambda job: write_report(review(folder, progress=job), path, job),
            lambda _: self.told.emit(f"Wrote {path}."),
            "Writing the report",
        )

    def export(self, folder: Path, form: Format) -> None:
        study = self._study()
        self._exporter.start(
            lambda job: export(study, folder, form, job),
            lambda summary: self.told.emit(str(summary)),
            "Exporting",
        )

    def import_masks(self, folder: Path, annotator: str) -> None:
        study = self._study()

        def done(summary: Summary) -> None:
            self.told.emit(str(summary))
            self.refresh()

        self._importer.start(
            lambda job: import_masks(study, folder, annotator, job), done, "Importing"
        )
