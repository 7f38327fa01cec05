"""Class marks on the open image, and the prediction that follows them."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from psygnal import Signal
from pydantic import NonNegativeInt

from sst_napari.classes.batch import classify_files
from sst_napari.classes.classifier import Classifier, load_classifier
from sst_napari.classes.stack import StackOptions
from sst_napari.editing.editor import Editor
from sst_napari.editing.patch import Point
from sst_napari.errors import InputError
from sst_napari.tree.regions import paint
from sst_napari.workflow.class_learning import ClassLearner, Described, Prediction
from sst_napari.workflow.classes import ClassDraft, ClassList, Legend
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Jobs
from sst_napari_plugin.state.settings import Settings


class ClassSettings(Settings):
    """How classes are marked, learned and shown."""

    current: NonNegativeInt = 0
    clicks_segments: bool = False
    view: Literal["classes", "probability", "class uncertainty", "changed"] = "classes"
    level: int = -1
    options: StackOptions = StackOptions()


class Classing:
    """Opens the marks of the image in view while it is `active`, and predicts after each stroke."""

    changed = Signal()

    def __init__(self, annotating: Annotating, jobs: Jobs) -> None:
        self.annotating, self.session, self.jobs = annotating, annotating.session, jobs
        self.lane, self._fitter = jobs.lane(), jobs.lane()
        self.settings, self.list, self.active = ClassSettings(), ClassList(), False
        self.classes: tuple[str, ...] = ()
        """The list as it is shown. An index means a place in this, whatever others do since."""
        self.legend = Legend(self.list)
        self.editor: Editor | None = None
        self.work: ClassDraft | None = None
        self.prediction: Prediction | None = None
        self._learner = ClassLearner()
        self._image: Described | None = None
        self.settings.events.options.connect(self._fit)
        self.settings.events.connect(lambda: self.changed.emit())
        annotating.leaving.connect(self.close)
        annotating.study_changed.connect(self._follow_study)
        annotating.changed.connect(self._open)
        self.session.source_changed.connect(self._follow_source)

    @property
    def label(self) -> int:
        """What the current class is painted as."""
        return self.legend.label_of(self.classes[self.settings.current])

    @property
    def classifier(self) -> Classifier | None:
        return self._learner.loaded or (self.prediction.classifier if self.prediction else None)

    def activate(self, active: bool) -> None:
        self.active = active
        if active:
            self._read_list()
        self.changed.emit()

    def configure(self, **settings: Any) -> None:
        """Set fields of `ClassSettings`."""
        self.settings.configure(**settings)

    def add_class(self, name: str) -> None:
        self.list.add(name)
        self._read_list(name.strip())

    def set_colour(self, index: int, colour: str) -> None:
        self.list.recolour(self.classes[index], colour)
        self._read_list()

    def remove_class(self, index: int) -> None:
        """Take a class off the list. Marks keep it by name, and show again if it is added back."""
        self.list.remove(self.classes[index])
        self._read_list()

    def _read_list(self, *chosen: str) -> None:
        earlier, self.classes = self.classes, self.list.names
        kept = [x for x in (*chosen, *earlier[self.settings.current :][:1]) if x in self.classes]
        self.settings.current = self.classes.index(kept[0]) if kept else 0
        if self.classes != earlier:
            self.prediction = None
            self._fit()
        self._open()
        self.changed.emit()

    def mark_segment(self, point: Point) -> None:
        """Give the current class to the segment at a point, as Explore has it."""
        if self.editor is not None and self._image is not None and self.classes:
            tree = self.session.tree or self._image.scene.tree
            nodes = tree.cut_nodes()
            segment = paint(tree.superpixels, nodes == nodes[tree.superpixels[point]])
            self.editor.labels[segment] = self.label
            self.editor.commit()

    def accept(self) -> None:
        """Fill what is unmarked with the prediction, as one step that can be undone."""
        if self.editor is None or self.prediction is None:
            raise InputError("There is no prediction yet; mark two classes.")
        marks = self.editor.labels
        self.editor.replace(np.where(marks > 0, marks, self.prediction.marks(self.legend)))
        if self.work and self._image and self._image.model:
            self.work.note_prediction(self._image.model.name)

    def finish(self) -> None:
        if self.work is None:
            raise InputError("Class maps are saved in a study; start one in Annotate.")
        self.work.editor.commit()
        self.jobs.save(self.work.finish, lambda path: self.jobs.told.emit(f"Saved {path}."))

    def need_classifier(self) -> Classifier:
        if self.classifier is None:
            raise InputError("There is no classifier; segment with a model, and mark two classes.")
        return self.classifier

    def load(self, folder: Path) -> None:
        """Predict with a saved classifier, until the next mark."""
        self._learner.loaded = load_classifier(folder)
        self.list.add(*self._learner.loaded.classes)
        self._read_list()
        self._fit()

    def apply_to(self, folder: Path, out: Path) -> None:
        work = partial(classify_files, self.need_classifier(), [folder], out, None)
        self.jobs.run(work, str, "Classifying")

    def close(self) -> None:
        """Leave the open image's marks, which are remembered for the images to come."""
        self.lane.cancel()
        self._fitter.cancel()
        if self.editor is not None:
            self.editor.changed.disconnect(self._on_marks)
        self.editor = self.work = self._image = self.prediction = None
        self.changed.emit()

    def _follow_study(self) -> None:
        if study := self.annotating.study:
            self.list, self._learner = ClassList(study), ClassLearner()
            self.close()
            self._read_list()

    def _follow_source(self) -> None:
        self.close()
        self._open()

    def _open(self) -> None:
        source, annotating, session = self.session.source, self.annotating, self.session
        is_left = annotating.annotator and not annotating.work and source and source.item
        if self.editor or self.lane.busy or annotating.is_moving or is_left:
            return
        if self.active and source is not None and self.classes:
            model = session.need_tree() if session.tree_is_own else annotating.model()
            describe, rest = (
                self._learner.describe,
                (source.channel_names, model, annotating.annotator),
            )
            self.lane.start(
                lambda job: describe(source.plane, *rest, job), self._show, "Measuring regions"
            )

    def _show(self, image: Described) -> None:
        if self.annotating.work and (annotator := self.annotating.annotator):
            self.work = annotator.open_class_map()
            self.legend, self.editor = self.work.legend, self.work.editor
            self.annotating.watch(self.work)
        else:
            self.legend = Legend(self.list)
            self.editor = Editor(image.scene.tree, self._learner.marks_on(image, self.legend))
        self._image = image
        self.editor.changed.connect(self._on_marks)
        self._fit()

    def _on_marks(self) -> None:
        self._learner.loaded = None
        self._fit()

    def _fit(self) -> None:
        if self.editor is not None and self._image is not None:
            marks, options = self.editor.labels, self.settings.options
            work = self._learner.predictor(self._image, marks, self.legend, self.classes, options)
            self._fitter.start(work, self._take)
        self.changed.emit()

    def _take(self, prediction: Prediction | None) -> None:
        self.prediction = prediction
        self.changed.emit()
