"""The Annotate panel: a study's queue, and the editor."""

from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Labels

from sst_napari.io.masks import as_objects
from sst_napari.io.summary import counted
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.creating import Preview, preview
from sst_napari.workflow.hints import image_notes
from sst_napari.workflow.tools import TOOLS
from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs, parts
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, Fold, column, entry, form, heading, row, text
from sst_napari_plugin.widgets.study_dialogs import ask_for_study
from sst_napari_plugin.widgets.tools import Tools

STARTS = {
    "the best segmentation": "best",
    "Explore's sample and bias": "sample",
    "bare superpixels": "superpixels",
}
DONE = "  ✓"


class AnnotatePanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.annotating
        ask = dialogs.folder("The images", self._new)
        new = self.button("New study…", "From a folder of images.", ask, "", "plus")
        ask = dialogs.folder("The study", state.open_study)
        opener = self.button("Open study…", "A folder with a subfolder named images.", ask)
        self.title, self.banner = text(look="title"), text(look="banner")
        self.instructions, self.status, self.name = text(), text(look="muted"), entry("Your name")
        self.name.returnPressed.connect(self.safely(self._start))
        self.start = self.button("Start", "Begin or resume annotating.", self._start, "primary")
        self.stop = self.button("Stop", "Your draft is kept.", state.stop)
        tip = "Go to any of your images."
        self.image = Choice(self.safely(state.go_to), opening=self._list_images, tip=tip)
        self.flag = self.toggle("", "Flag: tell the lead about this image.", self._flag, "", "flag")
        self.progress = parts.progress_bar()
        self.back, self.skip = (self.action(x, "", TOOLS[x].icon) for x in ("back", "skip"))
        self.finish, self.tools = self.action("finish", "primary", "check"), Tools(bridge)
        tip = "Correct a few objects; it suggests the rest again, and keeps your corrections."
        learn = self.workspace.learning.start
        self.learn = self.button("Learn from my corrections", tip, learn, "", "brain")
        self.origin = Choice()
        self.edit = self.button("Edit", "Begin from this; it can be undone.", self._restart)
        tip = "Runs the model on the whole queue."
        uncertain = self.tick("Least certain images first", tip, state.rank_by_uncertainty)
        masks = dialogs.folder("The folder of masks", state.use_masks)
        self.masks = self.button("Start new images from masks…", "Such as Cellpose's.", masks)
        self._opening, self._who = row(new, opener), row(self.name, self.start, stretch=(2, 1))
        moves = row(self.back, self.skip, self.finish, stretch=(1, 1, 2))
        self._queue = column(row(self.image, self.flag, stretch=(1, 0)), moves)
        self._brief = column(heading("Instructions"), self.instructions)
        self._own, self._more = heading(""), Fold("Queue", uncertain, self.masks)
        self._begin = form({"Start from": row(self.origin, self.edit, stretch=(1, 0))})
        self.add(row(self.title, self.stop, stretch=(1, 0)), self.status, self.progress, self._who)
        self.add(self._opening, self._queue, self.banner, self.tools, self.learn, self._brief)
        self.add(self._own, self._begin, self._more)
        self.column.addStretch()

    def _new(self, images: Path) -> None:
        def ask(seen: Preview) -> None:
            if chosen := ask_for_study(seen, self.session.settings.model_name, self):
                self.state.create_study(chosen.pop("folder"), seen.folder, **chosen)

        self.state.lane.start(partial(preview, images), ask, "Looking at the images")

    def _start(self) -> None:
        self.state.start(self.name.text())
        self.bridge.focus_canvas()

    def _flag(self, wanted: bool) -> None:
        if wanted:
            dialogs.words(self, "Flag this image", "What should the lead know?", self.state.flag)()
        else:
            self.state.flag(None)

    def _restart(self) -> None:
        origin: Any = self.origin.value
        if origin in STARTS.values():
            self.state.restart(origin)
        else:
            self.state.restart("masks", as_objects(self.bridge.inputs.labels_of(origin)))

    def _list_images(self) -> None:
        images = self.state.need_annotator().queue.listing()
        self.image.offer({x.id + DONE * done: x for x, done in images.items()}, self.image.value)

    def refresh(self) -> None:
        state, study, annotator = self.state, self.state.study, self.state.annotator
        is_editing = self.workspace.editing.editor is not None or state.is_moving
        self._opening.setVisible(annotator is None)
        self._who.setVisible(study is not None and annotator is None)
        self.title.setText(study.name if study else "Annotate a study")
        self.instructions.setText(study.settings.instructions if study else "")
        self._brief.setVisible(bool(self.instructions.text()))
        for widget in (self.stop, self._queue, self.progress, self._more):
            widget.setVisible(annotator is not None)
        self._own.setText("BEGIN AGAIN" if is_editing else "OR CORRECT THE OPEN IMAGE")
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
        parts.show_text(self.banner, "" if state.is_moving else notes)
        if annotator is not None:
            self._show_queue(annotator)
        elif study is not None:
            images, model = counted(len(study.items), "image"), Path(self.session.model_name).name
            self.status.setText(f"{images}, with the model '{model}'. Enter your name to start.")
        else:
            self.status.setText("A study is a folder of images, with everyone's annotations.")

    def _show_queue(self, annotator: Annotator) -> None:
        state, counts, work = self.state, annotator.counts, self.state.work
        if state.is_moving:
            self.status.setText("Opening the image…")
            return
        self.image.offer({work.item.id: work.item} if work else {}, work.item if work else None)
        self.progress.setRange(0, max(counts.finished + counts.pending, 1))
        self.progress.setValue(counts.finished)
        self.status.setText(
            f"{annotator.name}: {counts.finished} done, {counts.pending} to go. "
            f"Study: {counts.annotations} of {counts.needed}."
        )
        parts.quietly(self.flag, annotator.about.flag is not None)
        self.finish.setText("Next" if state.feedback else "Finish")
        waiting("" if work else "No image is open.", self.skip, self.flag)
        waiting("" if work or state.feedback else "No image is open.", self.finish)
