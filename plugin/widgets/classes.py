"""The Classes panel: scribble a few classes, and the whole image is labelled."""

from functools import partial

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QColorDialog, QLineEdit, QListWidget, QListWidgetItem, QSlider

from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, form, quietly, row, spin, text

VIEWS = {
    "classes": "classes",
    "this class's probability": "probability",
    "uncertainty over samples": "class uncertainty",
    "what context changed": "changed",
}


class ClassesPanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.classing
        annotating, safely = self.workspace.annotating, self.safely
        self.name = QLineEdit()
        self.name.setPlaceholderText("New class")
        self.name.returnPressed.connect(safely(self._add))
        self.classes = QListWidget()
        self.classes.setFixedHeight(120)
        self.classes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.classes.currentRowChanged.connect(lambda index: state.configure(current=max(index, 0)))
        self.colour = self.button("Colour…", "Change this class's colour.", self._recolour)
        self.remove = self.button(
            "Remove",
            "Saved maps keep the class by name.",
            lambda: state.remove_class(state.settings.current),
        )
        self.scribble = self.button(
            "Scribble",
            "napari's brush; E erases and Ctrl+Z undoes.",
            partial(state.configure, clicks_segments=False),
            checkable=True,
        )
        self.click = self.button(
            "Click segments",
            "A click marks a whole segment.",
            partial(state.configure, clicks_segments=True),
            checkable=True,
        )
        self.view = Choice(lambda view: state.configure(view=view))
        self.level = QSlider(Qt.Orientation.Horizontal)
        self.level.setProperty(
            "tip", "Level 0 has no context; each further one sees the context of all before it."
        )
        self.level.valueChanged.connect(lambda level: state.configure(level=level))
        self.stacks = spin(6, "Levels above the first.", self._set_stacks)
        self.stacks.setPrefix("of ")
        self.status = text()
        self.accept = self.button(
            "Accept prediction", "Mark every unmarked pixel as predicted.", state.accept
        )
        self.finish = self.button(
            "Save class map",
            "Store the marks in the study as finished.",
            state.finish,
            primary=True,
        )
        self.save = self.button("Save…", "Save the classifier.", self._save)
        self.load = self.button("Load…", "Predict with a saved classifier.", self._load)
        self.apply = self.button(
            "Apply to folder…", "Write a class map for every image.", self._apply
        )
        self._moves = row(
            self.button("Back", "Return to the image before.", annotating.back),
            self.button("Next image", "Your marks are kept as a draft.", annotating.skip),
        )
        self.add(
            row(self.name, self.button("Add", "Add this class.", self._add), stretch=(1, 0)),
            self.classes,
            row(self.colour, self.remove),
            row(self.scribble, self.click),
            form({"Show": self.view, "Stack level": row(self.level, self.stacks, stretch=(1, 0))}),
            self.status,
            row(self.accept, self.finish),
            row(self.save, self.load, self.apply),
            self._moves,
        )
        self.column.addStretch()
        self.watch(state.changed, annotating.changed)

    def _add(self) -> None:
        self.state.add_class(self.name.text())
        self.name.clear()
        self.bridge.focus_canvas()

    def _recolour(self) -> None:
        colour = QColorDialog.getColor(
            QColor(self.state.list.colours(self.state.classes)[self.state.settings.current]), self
        )
        if colour.isValid():
            self.state.set_colour(self.state.settings.current, colour.name())

    def _set_stacks(self, stacks: int) -> None:
        self.state.configure(
            options=self.state.settings.options.model_copy(update={"stacks": stacks}), level=-1
        )

    def _save(self) -> None:
        dialogs.ask_new_file(
            self, "Name the classifier's folder", "classifier", self.state.need_classifier().save
        )

    def _load(self) -> None:
        dialogs.ask_folder(self, "A classifier's folder", self.state.load)

    def _apply(self) -> None:
        dialogs.ask_batch(self, "classify", self.state.apply_to)

    def refresh(self) -> None:
        state, source = self.state, self.session.source
        self._moves.setVisible(self.workspace.annotating.annotator is not None)
        with QSignalBlocker(self.classes):
            self.classes.clear()
            for name, colour in zip(state.classes, state.list.colours(state.classes), strict=True):
                swatch = QPixmap(14, 14)
                swatch.fill(QColor(colour))
                QListWidgetItem(QIcon(swatch), name, self.classes)
            self.classes.setCurrentRow(state.settings.current)
        no_class = "" if state.classes else "Add a class: type its name above."
        no_image = "" if source else "Open an image in Explore, or start a study in Annotate."
        unmarked = (
            "" if state.probabilities is not None else "Pick a class and scribble on the image."
        )
        waiting(no_class, self.colour, self.remove)
        waiting(no_image or no_class, self.scribble, self.click)
        waiting(no_image or no_class or unmarked, self.accept, self.level)
        waiting(
            "" if state.classifier else unmarked or "Segment with a model first.",
            self.save,
            self.apply,
        )
        waiting("" if state.work else "Start a study in Annotate first.", self.finish)
        quietly(self.scribble, not state.settings.clicks_segments)
        quietly(self.click, state.settings.clicks_segments)
        self.view.offer(VIEWS, state.settings.view)
        top = 0 if state.probabilities is None else len(state.probabilities) - 1
        with QSignalBlocker(self.level):
            self.level.setRange(0, top)
            self.level.setValue(top if state.settings.level < 0 else state.settings.level)
        quietly(self.stacks, state.settings.options.stacks)
        self.status.setText(
            no_image
            or no_class
            or unmarked
            or (state.classifier.caveat() if state.classifier else "")
        )
