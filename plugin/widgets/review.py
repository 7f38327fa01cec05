"""The Review panel: agreement between annotators, the lead's decisions, the report and exports."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import get_args

from qtpy.QtWidgets import QWidget

from sst_napari.io.layout import Format
from sst_napari.metrics.agreement import Method
from sst_napari.workflow.consensus import ConsensusDraft
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.overview import describe_image
from sst_napari.workflow.seat import BLIND
from sst_napari.workflow.status import ImageStatus
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, column, form, heading, row, show_text, text
from sst_napari_plugin.widgets.study_dialogs import ask_for_import
from sst_napari_plugin.widgets.table import Table
from sst_napari_plugin.widgets.tools import Tools

ROLES = {"ordinary image": None, "practice image": "practice", "hidden check": "check"}


class ReviewPanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.reviewing
        self.status, self.caption, self.notes = text(), text(look="muted"), text(look="banner")
        self.page, self.table = Choice(self.outdate), Table(self.safely, self._on_row)
        update = self.button("", "Update: read the study again.", state.refresh, "", "refresh-cw")
        self._listing = column(row(self.page, update, stretch=(1, 0)), self.caption, self.table)
        self._image, self._editing, self._files = self._decisions(), self._editor(), self._outputs()
        self.add(self.status, self._editing, grows=self._listing, below=(self._image, self._files))
        self._flagged: list[str] = []

    def _decisions(self) -> QWidget:
        state, button = self.state, self.button
        self.version = Choice(state.choose, tip="Whose outlines are drawn.")
        self.take = button("Take", "Store this version as the consensus.", self._take)
        send = dialogs.words(self, "Send back", "What should be changed?", self._send)
        self.send = button("Send back…", "Return it to its annotator, with a comment.", send)
        tip = "Everyone gets practice and check images. They need a consensus."
        self.role = Choice(self.safely(partial(self._decide, Lead.set_role)), tip=tip)
        ask = dialogs.words(self, "Assign", "Names, with commas; or none, to undo.", self._assign)
        assign = button("Assign…", "Give it to some annotators alone.", ask)
        self.dismiss = button("Dismiss flags", "Remove this image's flags.", self._dismiss)
        self.consensus = button("Edit consensus", "Correct it.", state.edit_consensus, "primary")
        roles = row(self.role, assign, stretch=(1, 0))
        versions = row(self.version, self.take, self.send, stretch=(1, 0, 0))
        last = row(self.dismiss, self.consensus)
        return column(heading("This image"), self.notes, versions, roles, last)

    def _editor(self) -> QWidget:
        annotating, button = self.workspace.annotating, self.button
        self.store = button("Store consensus", "In consensus/.", annotating.finish, "primary")
        self.cancel = button("Cancel", "Give up these edits.", annotating.discard_consensus)
        self.donor = Choice(partial(setattr, self.state, "donor"))
        majority = button("Majority", "A plain vote.", partial(self._begin, "majority"))
        staple = button("STAPLE", "A vote that weighs each reader.", partial(self._begin, "staple"))
        fields = form({"A click": self.donor, "Begin from": row(majority, staple)})
        return column(row(self.cancel, self.store, stretch=(1, 2)), fields, Tools(self.bridge))

    def _outputs(self) -> QWidget:
        state, button = self.state, self.button
        self.format = Choice(options={name: name for name in get_args(Format)})
        export = dialogs.folder("An empty folder", lambda out: state.export(out, self.format.value))
        self.export = button("Export…", "Annotations, class maps and consensus.", export)
        report = dialogs.new_file("Save the report", "report.html", state.write_report)
        self.report = button("Report…", "One HTML page, with pictures and a CSV.", report)
        masks = dialogs.folder("The folder of masks", self._import)
        importer = button("Import…", "A person's finished masks, ROIs or GeoJSON.", masks)
        files = row(self.report, importer, self.format, self.export, stretch=(0, 0, 1, 0))
        return column(heading("The study"), files)

    def showEvent(self, event: object) -> None:
        annotating = self.workspace.annotating
        if annotating.study and not annotating.is_blind and self.state.overview is None:
            self.workspace.attempt(self.state.refresh)
        super().showEvent(event)

    def _import(self, folder: Path) -> None:
        if (answers := ask_for_import(self)) is not None:
            self.state.import_masks(folder, **answers)

    def _begin(self, method: Method) -> None:
        if isinstance(work := self.workspace.annotating.work, ConsensusDraft):
            work.take_consensus(method)

    def _decide(self, decision: Callable[..., object], *details: object) -> None:
        self.state.decide(lambda lead, item: decision(lead, item, *details))

    def _take(self) -> None:
        self._decide(Lead.take_as_consensus, self.state.chosen)

    def _send(self, comment: str) -> None:
        self._decide(Lead.send_back, self.state.chosen, comment)

    def _assign(self, typed: str) -> None:
        names = filter(str.strip, typed.split(","))
        self.state.decide(lambda lead, item: lead.assign([item], names))

    def _dismiss(self) -> None:
        for name in self._flagged:
            self._decide(Lead.dismiss_flag, name)

    def _on_row(self, cells: list[str]) -> None:
        if self.page.value == "Images":
            self.state.show(cells[0])

    def refresh(self) -> None:
        state, annotating, overview = self.state, self.workspace.annotating, self.state.overview
        blocked = BLIND if annotating.is_blind else ""
        blocked = blocked if annotating.study else "Open a study in Annotate first."
        self._editing.setVisible(is_editing := isinstance(annotating.work, ConsensusDraft))
        for part in (self._files, self._listing):
            part.setVisible(not blocked and not is_editing)
        self._image.setVisible(state.versions is not None and not is_editing)
        self.status.setText(overview.headline if overview else blocked or "Press Update.")
        if is_editing and annotating.work:
            self.status.setText(f"You are editing the consensus of {annotating.work.item.id}.")
        if overview is None:
            self.table.fill([], [])
            return
        table = overview.tables.get(self.page.value, overview.tables["Images"])
        self.page.offer({title: title for title in overview.tables}, table.title)
        show_text(self.caption, table.caption)
        self.table.fill(table.header, table.rows)
        if state.versions and (about := overview.status.images.get(state.versions.item.id)):
            if table.title == "Images":
                self.table.show_row([cells[0] for cells in table.rows].index(about.id))
            self._show_image(about, list(state.versions.truths))

    def _show_image(self, about: ImageStatus, names: list[str]) -> None:
        state, self._flagged = self.state, list(about.flags)
        agreed = {"consensus": None} if about.has_consensus else {}
        self.version.offer({f"by {name}": name for name in names} | agreed, state.chosen)
        donors = {f"takes {name}'s version of the region": name for name in names}
        self.donor.offer({"uses the tool": None} | donors, state.donor)
        waiting("" if state.chosen else "Choose an annotator's version.", self.take, self.send)
        self.role.offer(ROLES, about.role)
        self.dismiss.setVisible(bool(about.flags))
        show_text(self.notes, describe_image(about))
