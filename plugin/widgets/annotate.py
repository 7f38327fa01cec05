"""The Annotate panel: a study's queue, and the editor."""

from pathlib import Path
from typing import Any

from napari.layers import Labels
from qtpy.QtWidgets import QLineEdit, QProgressBar

from sst_napari.io.masks import as_objects
from sst_napari.io.summary import counted
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.creating import Preview, preview
from sst_napari.workflow.hints import image_notes
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.new_study import ask_for_study
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, Fold, form, quietly, row, show_text, text
from sst_napari_plugin.widgets.tools import Tools

STARTS = {
    "the best segmentation": "best",
    "Explore's sample and bias": "sample",
    "bare superpixels": "superpixels",
}
LISTED_IMAGES = 200


class AnnotatePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.annotating
        new = self.button(
            "New study…",
            "Make a study from a folder of images.",
            dialogs.folder("The images", self._new),
        )
        opener = self.button(
            "Open study…",
            "A folder with a subfolder named images.",
            dialogs.folder("The study", state.open_study),
        )
        self.title, self.instructions, self.status, self.banner = text(), text(), text(), text()
        self.title.setStyleSheet("font-weight: bold;")
        self.banner.setStyleSheet("border-left: 3px solid #e3a008; padding: 4px;")
        self.name = QLineEdit()
        self.name.setPlaceholderText("Your name")
        self.name.returnPressed.connect(self.safely(self._start))
        self.start = self.button("Start", "Begin or resume annotating.", self._start, primary=True)
        self.stop = self.button("Stop", "Your draft is kept.", state.stop)
        self.image = Choice(self.safely(state.go_to), opening=self._list_images)
        self.image.setToolTip("Go to any of your images.")
        self.flag = self.toggle("Flag…", "Tell the lead about this image.", self._flag)
        self.progress = QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setFixedHeight(6)
        self.back, self.skip = self.action("back"), self.action("skip")
        self.finish = self.action("finish", primary=True)
        self.tools = Tools(bridge)
        tip = "Correct a few objects; it suggests the rest again, and keeps your corrections."
        self.learn = self.button("Learn from my corrections", tip, self.workspace.learning.start)
        self.origin = Choice(lambda _: None)
        self.edit = self.button("Edit", "Begin from this; it can be undone.", self._restart)
        tip = "Runs the model on the whole queue."
        uncertain = self.tick("Least certain images first", tip, state.rank_by_uncertainty)
        masks = dialogs.folder("The folder of masks", state.use_masks)
        self.masks = self.button("Start new images from masks…", "Such as Cellpose's.", masks)
        self._opening, self._who = row(new, opener), row(self.name, self.start, stretch=(1, 0))
        self._place = row(self.image, self.flag, stretch=(1, 0))
        self._moves = row(self.back, self.skip, self.finish, stretch=(1, 1, 2))
        self._more = Fold("Queue", uncertain, self.masks)
        self.add(self._opening, row(self.title, self.stop, stretch=(1, 0)), self.instructions)
        self.add(self._who, self._place, self.progress, self.status, self.banner)
        self.add(self.tools, self.learn, self._moves)
        self.add(form({"Start from": row(self.origin, self.edit, stretch=(1, 0))}), self._more)
        self.column.addStretch()

    def _new(self, images: Path) -> None:
        def ask(seen: Preview) -> None:
            if chosen := ask_for_study(seen, self.session.settings.model_name, self):
                self.state.create_study(chosen.pop("folder"), seen.folder, **chosen)

        self.state.lane.start(lambda job: preview(images), ask, "Looking at the images")

    def _start(self) -> None:
        self.state.start(self.name.text())
        self.bridge.focus_canvas()

    def _flag(self, wanted: bool) -> None:
        if wanted:
            dialogs.words("Flag this image", "What should the lead know?", self.state.flag)()
        else:
            self.state.flag(None)

    def _restart(self) -> None:
        origin: Any = self.origin.value
        if origin in STARTS.values():
            self.state.restart(origin)
        else:
            self.state.restart("masks", as_objects(self.bridge.inputs.labels_of(origin)))

    def _list_images(self) -> None:
        annotator, current = self.state.need_annotator(), self.image.value
        finished = {f"{x.id} (finished)": x for x in annotator.queue.finished() if x != current}
        own = [*filter(None, [current]), *annotator.upcoming[:LISTED_IMAGES]]
        self.image.offer({item.id: item for item in own} | finished, current)

    def refresh(self) -> None:
        state, study, annotator = self.state, self.state.study, self.state.annotator
        is_editing = self.workspace.editing.editor is not None or state.is_moving
        self._opening.setVisible(annotator is None)
        self._who.setVisible(study is not None and annotator is None)
        who = f", as {annotator.name}" if annotator else ""
        show_text(self.title, study.name + who if study else "")
        show_text(self.instructions, study.settings.instructions if study else "")
        for widget in (self.stop, self._place, self.progress, self._moves, self._more):
            widget.setVisible(annotator is not None)
        self.tools.setVisible(is_editing)
        tree = self.session.tree
        is_field = tree is not None and tree.evidence.object_area is not None
        self.learn.setVisible(is_editing and is_field and len(self.session.axes) == 2)
        layers = {f"layer {layer.name}": layer for layer in self.bridge.inputs.layers(Labels)}
        options, chosen = STARTS | layers, self.origin.value
        self.origin.offer(options, chosen if chosen in options.values() else "best")
        self.edit.setText("Restart" if is_editing else "Edit")
        waiting("" if self.session.tree else "Start a study, or Segment in Explore.", self.edit)
        notes = image_notes(annotator, state.feedback, state.save_error) if annotator else ""
        show_text(self.banner, "" if state.is_moving else notes)
        if annotator is not None:
            self._show_queue(annotator)
        elif study is not None:
            self.status.setText(f"{counted(len(study.items), 'image')}. Enter your name to start.")
        else:
            self.status.setText("Without a study, Edit corrects the open image on your own layer.")

    def _show_queue(self, annotator: Annotator) -> None:
        state, counts, work = self.state, annotator.counts, self.state.work
        if state.is_moving:
            self.status.setText("Opening the image…")
            return
        self.image.offer({work.item.id: work.item} if work else {}, work.item if work else None)
        self.progress.setRange(0, max(counts.finished + counts.pending, 1))
        self.progress.setValue(counts.finished)
        self.status.setText(
            f"You: {counts.finished} done, {counts.pending} to go. "
            f"Study: {counts.annotations} of {counts.needed}."
        )
        quietly(self.flag, annotator.about.flag is not None)
        self.finish.setText("Next" if state.feedback else "Finish")
        waiting("" if work else "No image is open.", self.skip, self.flag)
        waiting("" if work or state.feedback else "No image is open.", self.finish)
