"""The Annotate panel: a study's queue, and the editor."""

from pathlib import Path
from typing import Any

from napari.layers import Labels
from qtpy.QtWidgets import QLineEdit, QProgressBar

from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.new_study import NewStudy
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, Fold, form, row, text
from sst_napari_plugin.widgets.tools import Tools

STARTS = {
    "the best segmentation": "best",
    "Explore's sample and bias": "sample",
    "bare superpixels": "superpixels",
}


class AnnotatePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.annotating
        new = self.button("New study…", "Make a study from a folder of images.", self._new)
        opener = self.button("Open study…", "A folder with a subfolder named images.", self._open)
        self.title, self.instructions, self.status = text(), text(), text()
        self.title.setStyleSheet("font-weight: bold;")
        self.name = QLineEdit()
        self.name.setPlaceholderText("Your name")
        self.name.returnPressed.connect(self.safely(self._start_or_stop))
        self.start = self.button(
            "Start", "Begin or resume; Stop keeps your draft.", self._start_or_stop
        )
        self.progress = QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setFixedHeight(8)
        self.back, self.skip, self.finish = (
            self.action(name, show_key=False) for name in ("back", "skip", "finish")
        )
        self.back.setText("Back (⇧←)")
        self.skip.setText("Skip (⇧→)")
        self.finish.setText("Finish (⇧↵)")
        self.tools = Tools(bridge)
        self.origin = Choice(lambda _: None)
        self.edit = self.button(
            "Edit",
            "Begin from this. In a study it replaces the labels, and Undo brings them back.",
            self._restart,
        )
        self.uncertain = self.tick(
            "Least certain images first",
            "Runs the model on the whole queue.",
            state.rank_by_uncertainty,
        )
        self.masks = self.button(
            "Start new images from masks…",
            "A folder, such as Cellpose's _cp_masks.tif files.",
            self._masks,
        )
        self._opening, self._who = row(new, opener), row(self.name, self.start, stretch=(1, 0))
        self._moves, self._more = (
            row(self.back, self.skip, self.finish),
            Fold("Queue", self.uncertain, self.masks),
        )
        self.add(
            self._opening,
            self.title,
            self._who,
            self.instructions,
            self.progress,
            self.status,
            self._moves,
            self.tools,
        )
        self.add(form({"Start from": row(self.origin, self.edit, stretch=(1, 0))}), self._more)
        self.column.addStretch()
        self.watch(
            state.changed,
            self.workspace.editing.opened,
            self.session.tree_changed,
            bridge.inputs.changed,
        )

    def _new(self) -> None:
        def ask(images: Path) -> None:
            dialog = NewStudy(self, images)
            if dialog.exec():
                self.state.create_study(Path(dialog.folder.text()), images, **dialog.settings())

        dialogs.ask_folder(self, "The folder of images", ask)

    def _open(self) -> None:
        dialogs.ask_folder(self, "The study's folder", self.state.open_study)

    def _masks(self) -> None:
        dialogs.ask_folder(self, "The folder of masks", self.state.use_masks)

    def _start_or_stop(self) -> None:
        if self.state.queue is None:
            self.state.start(self.name.text())
            self.setFocus()  # Keys are shortcuts from here on, not the name.
        else:
            self.state.stop()

    def _restart(self) -> None:
        origin: Any = self.origin.value
        if origin in STARTS.values():
            self.state.restart(origin)
        else:
            self.state.restart("masks", self.bridge.inputs.labels_of(origin))

    def refresh(self) -> None:
        state, study, queue, work = self.state, self.state.study, self.state.queue, self.state.work
        self._opening.setVisible(queue is None)
        self._who.setVisible(study is not None)
        self.title.setText(study.name if study else "")
        self.title.setVisible(study is not None)
        self.instructions.setText(study.settings.instructions if study else "")
        self.instructions.setVisible(bool(self.instructions.text()))
        self.name.setEnabled(queue is None)
        if queue is not None:
            self.name.setText(queue.annotator)
        self.start.setText("Stop" if queue else "Start")
        for widget in (self.progress, self._moves, self._more):
            widget.setVisible(queue is not None)
        finished, pending, made, needed = state.counts
        self.progress.setRange(0, max(finished + pending, 1))
        self.progress.setValue(finished)
        self.status.setText(
            self._status(f"You: {finished} done, {pending} to go. Study: {made} of {needed}.")
        )
        waiting("" if work else "No image is open.", self.skip, self.finish)
        self.tools.setVisible(self.workspace.editing.editor is not None)
        layers = {f"layer {layer.name}": layer for layer in self.bridge.inputs.layers(Labels)}
        options, chosen = STARTS | layers, self.origin.value
        self.origin.offer(options, chosen if chosen in options.values() else "best")
        self.edit.setText("Restart" if work else "Edit")
        waiting(
            "" if self.session.tree else "Start a study, or press Segment in Explore.", self.edit
        )

    def _status(self, counts: str) -> str:
        state = self.state
        if state.study is None:
            return (
                "Without a study, Edit corrects the open image on a layer that you save yourself."
            )
        if state.queue is None:
            return f"{len(state.study.items)} images. Enter your name and press Start."
        if state.work is None and state.lane.busy:
            return f"{counts} Opening…"
        if state.work is None:
            return counts if state.counts[1] else f"{counts} Nothing is left for you; press Stop."
        start = (
            "no suggestion"
            if state.work.record.start == "superpixels"
            else f"from {state.work.record.start or 'a file'}"
        )
        return f"{counts}\n{state.work.item.id}, {start}" + ". NOT SAVED" * bool(state.save_error)
