"""The Classes panel: scribble a few classes, and the whole image is labelled."""

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QColorDialog, QListWidget, QListWidgetItem

from sst_napari_plugin.bridge import Bridge
from sst_napari_plugin.widgets import dialogs, parts
from sst_napari_plugin.widgets.panel import Panel, waiting
from sst_napari_plugin.widgets.parts import Choice, entry, form, heading, quietly, row, text

VIEWS = {
    "classes": "classes",
    "this class's probability": "probability",
    "uncertainty over samples": "class uncertainty",
    "what context changed": "changed",
}
WAYS = {"scribble with the brush": False, "click whole segments": True}


class ClassesPanel(Panel):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self.state = state = self.workspace.classing
        annotating, button = self.workspace.annotating, self.button
        self.name, self.classes, self.status = entry("New class"), QListWidget(), text(look="muted")
        self.name.returnPressed.connect(self.safely(self._add))
        self.classes.setFixedHeight(120)
        self.classes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.classes.currentRowChanged.connect(lambda index: state.choose(max(index, 0)))
        self.recolour = button("Colour…", "Change this class's colour.", self._recolour)
        self.remove = button("Remove", "Marks keep the class by name.", self._remove)
        self.way = Choice(lambda clicks: state.configure(clicks_segments=clicks), WAYS)
        self.view = Choice(lambda view: state.configure(view=view))
        tip = "Level 0 has no context; each further one sees the context of all before it."
        self.level = parts.slider(tip, lambda level: state.configure(level=level))
        self.stacks = parts.spin(6, "Levels above the first.", self._set_stacks, prefix="of ")
        self.accept = button("Accept prediction", "Mark all the rest as predicted.", state.accept)
        self.finish = button("Save class map", "Store it as finished.", state.finish, "primary")
        save = dialogs.new_file(
            "Name its folder", "classifier", lambda x: state.need_classifier().save(x)
        )
        self.save = button("Save…", "Save the classifier.", save)
        load = dialogs.folder("A classifier's folder", state.load)
        self.load = button("Load…", "Predict with a saved classifier.", load)
        batch = dialogs.batch("classify", state.apply_to)
        self.apply = button("Apply to folder…", "Write a class map for every image.", batch)
        back = button("Back", "Return to the image before.", annotating.back)
        self._moves = row(back, button("Next image", "The marks are kept.", annotating.skip))
        levels = row(self.level, self.stacks, stretch=(1, 0))
        self.add(row(self.name, button("Add", "Add this class.", self._add), stretch=(1, 0)))
        self.add(self.classes, row(self.recolour, self.remove), form({"To mark": self.way}))
        self.add(self.status, heading("Prediction"), form({"Show": self.view, "Level": levels}))
        self.add(row(self.accept, self.finish), self._moves)
        self.add(heading("Classifier"), row(self.save, self.load, self.apply, stretch=(2, 2, 3)))
        self.column.addStretch()

    def _add(self) -> None:
        self.state.add_class(self.name.text())
        self.name.clear()
        self.bridge.focus_canvas()

    def _remove(self) -> None:
        self.state.remove_class(self.state.current)

    def _recolour(self) -> None:
        state, current = self.state, self.state.current
        colour = QColorDialog.getColor(QColor(state.list.colours(state.classes)[current]), self)
        if colour.isValid():
            state.set_colour(current, colour.name())

    def _set_stacks(self, stacks: int) -> None:
        options = self.state.settings.options.model_copy(update={"stacks": stacks})
        self.state.configure(options=options, level=-1)

    def refresh(self) -> None:
        state, settings, predicted = self.state, self.state.settings, self.state.prediction
        self._moves.setVisible(self.workspace.annotating.annotator is not None)
        with QSignalBlocker(self.classes):
            self.classes.clear()
            for name, colour in zip(state.classes, state.list.colours(state.classes), strict=True):
                swatch = QPixmap(14, 14)
                swatch.fill(QColor(colour))
                QListWidgetItem(QIcon(swatch), name, self.classes)
            self.classes.setCurrentRow(state.current)
        no_class = "" if state.classes else "Add a class: type its name above."
        no_image = "" if self.session.source else "Open an image in Explore, or start a study."
        blocked = no_image or no_class or ("" if predicted else "Pick a class, and mark the image.")
        waiting(no_class, self.recolour, self.remove)
        waiting(blocked, self.accept, self.level)
        waiting("" if state.classifier else blocked or "It needs a model.", self.save, self.apply)
        waiting("" if state.work else "Start a study in Annotate first.", self.finish)
        self.view.offer(VIEWS, settings.view)
        self.way.offer(WAYS, settings.clicks_segments)
        top = len(predicted.probabilities) - 1 if predicted else 0
        quietly(self.level, top if settings.level < 0 else settings.level, highest=top)
        quietly(self.stacks, settings.options.stacks)
        caveat = state.classifier.caveat() if state.classifier else ""
        parts.show_text(self.status, blocked or caveat)
