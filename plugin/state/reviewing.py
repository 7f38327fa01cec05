"""The review of the open study."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from sst_napari.errors import InputError
from sst_napari.io.layout import Format
from sst_napari.study.exporting import export
from sst_napari.study.importing import import_masks
from sst_napari.study.items import Item
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.overview import Overview, Versions, read_overview, read_versions
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.session import Source


class Reviewing:
    """The study's tables, and one image with its annotations."""

    changed = Signal()

    def __init__(self, annotating: Annotating, jobs: Jobs) -> None:
        self.annotating, self.session, self.jobs = annotating, annotating.session, jobs
        self.lane, self._opener = jobs.lane(), jobs.lane()
        self.overview: Overview | None = None
        self.versions: Versions | None = None
        self.donor: str | None = None
        """The annotator from whose version a click takes a region into the consensus."""
        self.chosen: str | None = None
        """The annotator whose version is drawn; None for the consensus."""
        annotating.study_changed.connect(self._forget)
        annotating.consensus_closed.connect(lambda item: self.refresh(item.id))
        self.session.source_changed.connect(self._follow_source)

    def lead(self) -> Lead:
        """Return the lead's actions. Raises while someone annotates blind."""
        return self.annotating.need_seat().lead()

    def need_item(self) -> Item:
        if self.versions is None:
            raise InputError("No image is chosen; click one in the table of images.")
        return self.versions.item

    def _forget(self) -> None:
        for lane in (self.lane, self._opener):
            lane.cancel()
        self.overview = None
        self._follow_source()

    def _follow_source(self) -> None:
        source, self.donor = self.session.source, None
        if not (self.overview and source and self.versions and source.item == self.versions.item):
            self.versions = None
        self.changed.emit()

    def refresh(self, image: str | None = None) -> None:
        """Read the study again, and show an image: by default the open one, or the least agreed."""

        def done(overview: Overview) -> None:
            self.overview, shown = overview, self.versions.item.id if self.versions else None
            if self.annotating.work is None:
                self.show(image or shown or overview.tables["Images"].rows[0][0])

        self.lane.start(partial(read_overview, self.lead()), done, "Comparing annotators")

    def show(self, image: str) -> None:
        """Open an image with its annotations, and the map of where they differ."""
        lead = self.lead()
        item = lead.study.item(image)
        self.annotating.stop_editing()

        def done(found: tuple[Source, Versions]) -> None:
            self.session.set_source(found[0])
            self.versions = versions = found[1]
            first = next(iter(versions.truths), None) if versions.consensus is None else None
            self.choose(self.chosen if self.chosen in versions.truths and first else first)

        def work(job: Job) -> tuple[Source, Versions]:
            return Source.of(item, item.read()), read_versions(lead, item)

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
        write = partial(self.lead().write_report, path)
        self.jobs.run(write, lambda _: f"Wrote {path}.", "Writing the report")

    def export(self, folder: Path, form: Format) -> None:
        study = self.lead().study
        self.jobs.run(lambda job: export(study, folder, form, job), str, "Exporting")

    def import_masks(self, folder: Path, annotator: str, **options: Any) -> None:
        study = self.lead().study

        def done(summary: object) -> str:
            self.refresh()
            return str(summary)

        self.jobs.run(partial(import_masks, study, folder, annotator, **options), done, "Importing")
