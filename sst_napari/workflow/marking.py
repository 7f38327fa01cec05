"""Marking classes on one image after another, in a study or outside one."""

from collections.abc import Callable
from pathlib import Path

from psygnal import Signal

from sst_napari.classes.classifier import Classifier, load_classifier
from sst_napari.classes.stack import StackOptions
from sst_napari.editing.editor import Editor
from sst_napari.editing.patch import Point
from sst_napari.errors import InputError
from sst_napari.progress import Progress
from sst_napari.study.study import Study
from sst_napari.tree.regions import paint
from sst_napari.tree.tree import Tree
from sst_napari.workflow.class_learning import ClassLearner, Described, Prediction
from sst_napari.workflow.classes import ClassDraft, ClassList, Legend, fill_unmarked


class Marking:
    """The classes on offer, the open image's marks, and the latest prediction from them."""

    changed = Signal()
    listed = Signal()
    """The list of classes has been read."""
    outdated = Signal()
    """The prediction should be made again, with `predictor`."""

    def __init__(self) -> None:
        self.list, self.current = ClassList(), 0
        self.classes: tuple[str, ...] = ()
        """The list as it is shown. An index means a place in this, whatever others do since."""
        self.legend = Legend(self.list)
        self.editor: Editor | None = None
        self.work: ClassDraft | None = None
        self.prediction: Prediction | None = None
        self.learner = ClassLearner()
        self._image: Described | None = None

    @property
    def label(self) -> int:
        """What the current class is painted as."""
        return self.legend.label_of(self.classes[self.current])

    @property
    def classifier(self) -> Classifier | None:
        """The one that was loaded, or else the one that the marks gave."""
        return self.learner.loaded or (self.prediction.classifier if self.prediction else None)

    def use_study(self, study: Study) -> None:
        """Take a study's classes, and forget all that was learned."""
        self.list, self.learner = ClassList(study), ClassLearner()
        self.close()
        self.read_list()

    def read_list(self, *chosen: str) -> None:
        """Show the list as it is now. The current class stays current, unless one is `chosen`."""
        earlier, self.classes = self.classes, self.list.names
        kept = [x for x in (*chosen, *earlier[self.current :][:1]) if x in self.classes]
        self.current = self.classes.index(kept[0]) if kept else 0
        if self.classes != earlier:
            self.prediction = None
            self.outdated.emit()
        self.listed.emit()
        self.changed.emit()

    def choose(self, index: int) -> None:
        """Make a class the one that is marked."""
        self.current = index
        self.changed.emit()

    def open(self, image: Described, work: ClassDraft | None) -> None:
        """Mark an image: in an annotator's class map, or else for as long as this object lives."""
        self.work, self._image = work, image
        self.legend = work.legend if work else Legend(self.list)
        marks = self.learner.marks_on(image, self.legend)
        self.editor = work.editor if work else Editor(image.scene.tree, marks)
        self.editor.changed.connect(self._on_marks)
        self.outdated.emit()

    def close(self) -> None:
        """Leave the open image's marks, which are remembered for the images to come."""
        if self.editor is not None:
            self.editor.changed.disconnect(self._on_marks)
        self.editor = self.work = self._image = self.prediction = None
        self.outdated.emit()

    def mark_segment(self, point: Point, tree: Tree | None = None) -> None:
        """Give the current class to a tree's best segment at a point."""
        if self.editor is not None and self._image is not None and self.classes:
            tree = tree or self._image.scene.tree
            nodes = tree.cut_nodes()
            segment = paint(tree.superpixels, nodes == nodes[tree.superpixels[point]])
            self.editor.labels[segment] = self.label
            self.editor.commit()

    def predictor(self, options: StackOptions) -> Callable[[Progress], Prediction | None]:
        """Return a job for any thread that predicts from the marks as they are now."""
        if self.editor is None or self._image is None:
            return lambda progress: None
        marks = self.editor.labels
        return self.learner.predictor(self._image, marks, self.legend, self.classes, options)

    def add_class(self, name: str) -> None:
        """Add a class, and make it the current one."""
        self.list.add(name)
        self.read_list(name.strip())

    def set_colour(self, index: int, colour: str) -> None:
        """Give a class a colour, as `#rrggbb`."""
        self.list.recolour(self.classes[index], colour)
        self.read_list()

    def remove_class(self, index: int) -> None:
        """Take a class off the list. Marks keep it by name, and show again if it is added back."""
        self.list.remove(self.classes[index])
        self.read_list()

    def accept(self) -> None:
        """Fill what is unmarked with the prediction, as one step that can be undone."""
        if self.editor is None or self.prediction is None:
            raise InputError("There is no prediction yet; mark two classes.")
        fill_unmarked(self.editor, self.prediction.marks(self.legend))
        if self.work and self._image and self._image.model:
            self.work.note_prediction(self._image.model.name)

    def need_classifier(self) -> Classifier:
        """Return the classifier. Raises if there is none."""
        if self.classifier is None:
            raise InputError("There is no classifier; segment with a model, and mark two classes.")
        return self.classifier

    def load(self, folder: Path) -> None:
        """Predict with a saved classifier, until the next mark."""
        self.learner.loaded = load_classifier(folder)
        self.list.add(*self.learner.loaded.classes)
        self.read_list()
        self.outdated.emit()

    def _on_marks(self) -> None:
        self.learner.loaded = None
        self.outdated.emit()
