"""The review of the open study."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.metrics.agreement import disagreement_map
from sst_napari.study.agreement import Review
from sst_napari.study.exporting import Format, export
from sst_napari.study.importing import import_masks
from sst_napari.study.items import Item
from sst_napari.study.summary import Table, summary_tables
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.maps import as_bytes
from sst_napari.workflow.status import Status
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.session import Source


class Reviewing:
    """The study's tables, and one image with its annotations."""

    changed = Signal()

    def __init__(self, annotating: Annotating, jobs: Jobs) -> None:
        self.annotating, self.session, self.jobs = annotating, annotating.session, jobs
        self.lane, self._opener = jobs.lane(), jobs.lane()
        self.review: Review | None = None
        self.status: Status | None = None
        self.tables: list[Table] = []
        self.item: Item | None = None
        self.truths: dict[str, Array] = {}
        self.consensus: Array | None = None
        self.disagreement: Array | None = None
        self.chosen: str | None = None
        """The annotator whose version is drawn; None for the consensus."""
        annotating.study_changed.connect(self._forget)
        annotating.consensus_closed.connect(lambda item: self.refresh(item.id))
        self.session.source_changed.connect(self._follow_source)

    def lead(self) -> Lead:
        """Return the lead's actions. Raises while someone annotates blind."""
        return self.annotating.need_seat().lead()

    def need_item(self) -> Item:
        if self.item is None:
            raise InputError("No image is chosen; click one in the table of images.")
        return self.item

    def _forget(self) -> None:
        for lane in (self.lane, self._opener):
            lane.cancel()
        self.review, self.status, self.tables = None, None, []
        self._follow_source()

    def _follow_source(self) -> None:
        source = self.session.source
        if self.review is None or source is None or source.item != self.item:
            self.item, self.truths, self.consensus, self.disagreement = None, {}, None, None
        self.changed.emit()

    def refresh(self, image: str | None = None) -> None:
        """Read the study again, and show an image: by default the open one, or the least agreed."""
        lead = self.lead()

        def work(job: Job) -> tuple[Review, list[Table], Status]:
            review = lead.review(job)
            return review, summary_tables(review), lead.status(job)

        def done(result: tuple[Review, list[Table], Status]) -> None:
            self.review, self.tables, self.status = result
            self.changed.emit()
            ranked = [row[0] for row in self.review.ranked_images()] or list(self.review.examples)
            shown = image or (self.item.id if self.item else next(iter(ranked), None))
            if shown is not None and self.annotating.work is None:
                self.show(shown)

        self.lane.start(work, done, "Comparing annotators")

    def show(self, image: str) -> None:
        """Open an image with its annotations, and the map of where they differ."""
        lead = self.lead()
        item = lead.study.item(image)
        self.annotating.stop_editing()

        def work(job: Job) -> tuple[Source, dict[str, Array], Array | None, Array | None]:
            truths = lead.annotations(item)
            differing = as_bytes(disagreement_map([*truths.values()])) if len(truths) > 1 else None
            return Source.of(item, item.read()), truths, lead.consensus(item), differing

        def done(result: tuple[Source, dict[str, Array], Array | None, Array | None]) -> None:
            self.session.set_source(result[0])
            self.item, (self.truths, self.consensus, self.disagreement) = item, result[1:]
            first = next(iter(self.truths), None) if self.consensus is None else None
            self.choose(self.chosen if self.chosen in self.truths and first else first)

        self._opener.start(work, done, "Opening the image")

    def choose(self, annotator: str | None) -> None:
        self.chosen = annotator
        self.changed.emit()

    def edit_consensus(self) -> None:
        self.annotating.edit_consensus(self.need_item())

    def decide(self, decision: Callable[[Lead, Item], object]) -> None:
        """Store one of the lead's decisions about the open image, and show its outcome."""
        lead, item = self.lead(), self.need_item()
        self.jobs.save(lambda: decision(lead, item), lambda _: self.refresh())

    def write_report(self, path: Path) -> None:
        lead = self.lead()
        self.jobs.run(
            lambda job: lead.write_report(path, job),
            lambda _: f"Wrote {path}.",
            "Writing the report",
        )

    def export(self, folder: Path, form: Format) -> None:
        study = self.lead().study
        self.jobs.run(lambda job: export(study, folder, form, job), str, "Exporting")

    def import_masks(self, folder: Path, annotator: str, **options: Any) -> None:
        study = self.lead().study

        def done(summary: object) -> str:
            self.refresh()
            return str(summary)

        self.jobs.run(partial(import_masks, study, folder, annotator, **options), done, "Importing")
