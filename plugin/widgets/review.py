"""The Review panel: agreement between annotators, the lead's decisions, the report and exports."""

from functools import partial
from pathlib import Path
from typing import get_args

from qtpy.QtWidgets import QInputDialog

from sst_napari.metrics.glossary import SCORES
from sst_napari.study.agreement import Review
from sst_napari.study.exporting import Format
from sst_napari.study.summary import Table as Summary
from sst_napari.study.summary import overview
from sst_napari.workflow.consensus import ConsensusDraft
from sst_napari.workflow.seat import BLIND
from sst_napari.workflow.status import ImageStatus, Status
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.importing import ask_for_import
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, column, row, show_text, text
from sst_napari_plugin.widgets.table import Table
from sst_napari_plugin.widgets.tools import Tools

ROLES = {"ordinary image": None, "practice image": "practice", "hidden check": "check"}


class ReviewPanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.reviewing
        annotating, button = self.workspace.annotating, self.button
        self.status, self.caption, self.notes = text(), text(), text()
        self.page = Choice(lambda _: self.outdate())
        self.reread = button("Update", "Read the study again.", state.refresh)
        self.table = Table(self.safely, self._on_row)
        self.table.setMinimumHeight(130)
        self.version = Choice(state.choose)
        self.version.setToolTip("Whose outlines are drawn.")
        self.take = button("Take", "Store this version as the consensus.", self._take)
        self.send = button("Send back…", "Return it to its annotator, with a comment.", self._send)
        self.role = Choice(
            self.safely(lambda role: state.decide(lambda x, item: x.set_role(item, role)))
        )
        self.role.setToolTip(
            "Everyone gets practice and check images; their reference is the consensus."
        )
        assign = button("Assign…", "Give this image to some annotators alone.", self._assign)
        self.dismiss = button("Dismiss flags", "Remove this image's flags.", self._dismiss)
        self.consensus = button(
            "Edit consensus", "It starts as the majority.", state.edit_consensus, primary=True
        )
        self.store = button(
            "Store consensus", "Write it to consensus/.", annotating.finish, primary=True
        )
        self.cancel = button("Cancel", "Give up these edits.", annotating.discard_consensus)
        self.format = Choice(lambda _: None, {name: name for name in get_args(Format)})
        self.export = button("Export…", "Annotations, class maps and consensus.", self._export)
        self.report = button("Report…", "One HTML page, with pictures and a CSV.", self._report)
        importer = button(
            "Import masks…", "A person's finished masks, ROIs or GeoJSON.", self._import
        )
        self._image = column(
            row(self.version, self.take, self.send, stretch=(1, 0, 0)),
            row(self.role, assign, stretch=(1, 0)),
            self.notes,
            row(self.dismiss, self.consensus),
        )
        self._listing = column(
            row(self.page, self.reread, stretch=(1, 0)), self.caption, self.table
        )
        self._editing = column(Tools(bridge), row(self.cancel, self.store, stretch=(1, 2)))
        self._files = column(row(self.report, importer), row(self.format, self.export))
        self.add(self.status)
        self.column.addWidget(self._listing, 100)
        self.add(self._image, self._editing, self._files)
        self.column.addStretch(1)
        self._tables: tuple[object, dict[str, Summary]] = None, {}
        self.watch(state.changed, annotating.changed)

    def showEvent(self, event: object) -> None:
        annotating = self.workspace.annotating
        if annotating.study and not annotating.is_blind and self.state.review is None:
            self.workspace.attempt(self.state.refresh)
        super().showEvent(event)

    def _ask(self, title: str, question: str, typed: str = "") -> str | None:
        answer, accepted = QInputDialog.getText(self, title, question, text=typed)
        return answer if accepted else None

    def _report(self) -> None:
        dialogs.ask_new_file(self, "Save the report", "report.html", self.state.write_report)

    def _export(self) -> None:
        export = partial(self.state.export, form=self.format.value)
        dialogs.ask_folder(self, "An empty folder to export to", export)

    def _import(self) -> None:
        def ask(folder: Path) -> None:
            if (answers := ask_for_import(self)) is not None:
                self.state.import_masks(folder, **answers)

        dialogs.ask_folder(self, "The folder of masks", ask)

    def _take(self) -> None:
        name = self.state.chosen or ""
        self.state.decide(lambda lead, item: lead.take_as_consensus(item, name))

    def _send(self) -> None:
        name = self.state.chosen or ""
        if (comment := self._ask("Send back", "What should be changed?")) is not None:
            self.state.decide(lambda lead, item: lead.send_back(item, name, comment))

    def _assign(self) -> None:
        question = "Names, with commas between them. None leaves it to the queue."
        if (typed := self._ask("Assign", question, ", ".join(self._about().assigned))) is not None:
            names = [name for name in typed.split(",") if name.strip()]
            self.state.decide(lambda lead, item: lead.assign([item], names))

    def _dismiss(self) -> None:
        names = list(self._about().flags)
        self.state.decide(lambda lead, item: [lead.dismiss_flag(item, name) for name in names])

    def _about(self) -> ImageStatus:
        status, item = self.state.status, self.state.need_item()
        return (status and status.images.get(item.id)) or ImageStatus(item.id, None, (), False)

    def _on_row(self, line: int) -> None:
        if self.page.value == "Images":
            self.state.show(self.table.cells.rows[line][0])

    def refresh(self) -> None:
        state, annotating = self.state, self.workspace.annotating
        is_editing = isinstance(annotating.work, ConsensusDraft)
        is_listed = state.review is not None and not is_editing
        blocked = BLIND if annotating.is_blind else ""
        blocked = blocked if annotating.study else "Open a study in Annotate first."
        self._editing.setVisible(is_editing)
        self._files.setVisible(not blocked and not is_editing)
        self._listing.setVisible(not blocked and not is_editing)
        self._image.setVisible(is_listed and state.item is not None)
        if state.review is None or state.status is None:
            self.status.setText(blocked or "Press Update to compare the annotators.")
            self.table.fill([], [])
            return
        problems = state.review.problems
        left_out = f"\nLeft out ({len(problems)}): {problems[0]}" if problems else ""
        self.status.setText(overview(state.review) + left_out)
        if self._tables[0] is not state.review:
            own = [_images(state.review, state.status), _progress(state.status)]
            others = [table for table in state.tables if table.title != "Images"]
            self._tables = state.review, {table.title: table for table in own + others}
        tables = self._tables[1]
        table = tables.get(self.page.value, tables["Images"])
        self.page.offer({title: title for title in tables}, table.title)
        show_text(self.caption, table.caption)
        self.table.fill(table.header, table.rows)
        if state.item is not None:
            self._show_image(self._about(), table)

    def _show_image(self, about: ImageStatus, table: Summary) -> None:
        state = self.state
        if table.title == "Images" and about.id in (names := [row[0] for row in table.rows]):
            self.table.show_row(names.index(about.id))
        versions: dict[str, str | None] = {f"by {name}": name for name in state.truths}
        self.version.offer(
            versions | ({"consensus": None} if about.has_consensus else {}), state.chosen
        )
        waiting("" if state.chosen else "Choose an annotator's version.", self.take, self.send)
        self.role.offer(ROLES, about.role)
        self.dismiss.setVisible(bool(about.flags))
        notes = [f"Flagged by {name}: {comment}" for name, comment in about.flags.items()]
        notes += [f"Sent back to {name}: {comment}" for name, comment in about.returned.items()]
        notes += [f"Assigned to {', '.join(about.assigned)}."] if about.assigned else []
        show_text(self.notes, "\n".join(notes))


def _images(review: Review, status: Status) -> Summary:
    leading = review.columns[0]
    scores = {
        image: SCORES[leading].show(own.get(leading)) for image, _, own in review.ranked_images()
    }
    rows = []
    for image in (status.images[x] for x in scores | status.images if x in status.images):
        marks = {"flagged": image.flags, "sent back": image.returned, image.role or "": image.role}
        notes = [
            word
            for word, applies in (marks | {"consensus": image.has_consensus}).items()
            if applies
        ]
        rows.append(
            [image.id, scores.get(image.id, "–"), str(len(image.finished)), ", ".join(notes)]
        )
    header = ["Image", SCORES[leading].title, "People", "Notes"]
    return Summary("Images", "The least agreed come first. Click one to see it.", header, rows)


def _progress(status: Status) -> Summary:
    rows = [
        [
            person.name,
            str(person.finished),
            str(person.drafts),
            "–" if person.median_seconds is None else f"{person.median_seconds:.0f}",
            "–" if person.check_score is None else f"{person.check_score:.2f}",
        ]
        for person in status.annotators.values()
    ]
    caption = f"{status.annotations} of the {status.needed} annotations that the study needs."
    return Summary("Progress", caption, ["Annotator", "Done", "Drafts", "Seconds", "Checks"], rows)
