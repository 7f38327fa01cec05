"""The Review panel: agreement between annotators, the consensus, the report and exports."""

from functools import partial
from pathlib import Path
from typing import get_args

from qtpy.QtWidgets import QInputDialog

from sst_napari.study.exporting import Format
from sst_napari.study.summary import overview
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.state.reviewing import BLIND
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, row, text
from sst_napari_plugin.widgets.table import Table
from sst_napari_plugin.widgets.tools import Tools


class ReviewPanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.reviewing
        annotating = self.workspace.annotating
        self.status, self.caption = text(), text()
        self.update_button = self.button(
            "Update", "Read the finished annotations again.", state.refresh
        )
        self.report = self.button(
            "Report…", "One HTML page, with pictures and a CSV.", self._report
        )
        self.importer = self.button("Import masks…", "A person's finished masks.", self._import)
        self.format = Choice(lambda _: None, {name: name for name in get_args(Format)})
        self.export = self.button("Export…", "Annotations, class maps and consensus.", self._export)
        self.page = Choice(lambda _: self.outdate())
        self.table = Table(self.safely(self._on_row), fits=False)
        self.table.setMinimumHeight(140)
        self.consensus = self.button(
            "Edit consensus",
            "It starts as the majority, and is stored apart.",
            state.edit_consensus,
        )
        self.tools = Tools(bridge)
        self.store = self.button("Store consensus", "Write it to consensus/.", annotating.finish)
        self._listing = row(self.page, self.consensus, stretch=(1, 0))
        self.add(
            self.status,
            row(self.update_button, self.report, self.importer),
            row(self.format, self.export),
        )
        self.add(self._listing, self.caption)
        self.column.addWidget(self.table, 100)
        self.add(self.tools, self.store)
        self.column.addStretch(1)
        self.watch(state.changed, annotating.changed)

    def showEvent(self, event: object) -> None:
        annotating = self.workspace.annotating
        if annotating.study and not annotating.is_blind and self.state.review is None:
            self.workspace.attempt(self.state.refresh)
        super().showEvent(event)

    def _report(self) -> None:
        dialogs.ask_new_file(self, "Save the report", "report.html", self.state.write_report)

    def _export(self) -> None:
        dialogs.ask_folder(
            self, "An empty folder to export to", partial(self.state.export, form=self.format.value)
        )

    def _import(self) -> None:
        def ask(folder: Path) -> None:
            name, accepted = QInputDialog.getText(self, "Import masks", "Who made them?")
            if accepted:
                self.state.import_masks(folder, name)

        dialogs.ask_folder(self, "The folder of masks", ask)

    def _on_row(self, line: int) -> None:
        if self.page.value == "Images":
            self.state.show(self.table.cells.rows[line][0])

    def refresh(self) -> None:
        state, annotating = self.state, self.workspace.annotating
        blind = BLIND if annotating.is_blind else ""
        blocked = "Open a study in Annotate first." if annotating.study is None else blind
        waiting(blocked, self.update_button, self.report, self.importer, self.export)
        editing = annotating.work is not None and annotating.queue is None
        for widget in (self.tools, self.store):
            widget.setVisible(editing)
        tables = {table.title: table for table in state.tables}
        for part in (self._listing, self.caption, self.table):
            part.setVisible(bool(tables) and not editing)
        if state.review is None:
            self.status.setText(blocked or "Press Update to compare the annotators.")
            return
        problems = state.review.problems
        self.status.setText(
            overview(state.review)
            + (f"\nLeft out ({len(problems)}): {problems[0]}" if problems else "")
        )
        waiting("" if state.truths else "Click an image in the table of images.", self.consensus)
        if tables:
            title = self.page.value if self.page.value in tables else next(iter(tables))
            self.page.offer(dict(zip(tables, tables, strict=True)), title)
            self.caption.setText(
                tables[title].caption + " Click one to see where they differ." * (title == "Images")
            )
            self.table.fill(tables[title].header, tables[title].rows)
