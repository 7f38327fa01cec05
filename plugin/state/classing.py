"""Class marks on the open image, and the prediction that follows them."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from psygnal import Signal
from pydantic import NonNegativeInt

from sst_napari.arrays import Array, fingerprint
from sst_napari.classes.batch import classify_files
from sst_napari.classes.classifier import Classifier, class_map, load_classifier
from sst_napari.classes.features import Scene, describe, simple_scene
from sst_napari.classes.marks import Marked
from sst_napari.classes.stack import StackOptions, fit_stack
from sst_napari.editing.editor import Editor
from sst_napari.editing.patch import Point
from sst_napari.errors import InputError
from sst_napari.io.planes import to_colour
from sst_napari.model.imaging import for_image
from sst_napari.model.model import Model
from sst_napari.progress import tracked
from sst_napari.tree.regions import paint
from sst_napari.workflow.classes import ClassDraft, ClassList, Legend
from sst_napari.workflow.exploring import warm_tree
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.session import Source
from sst_napari_plugin.state.settings import Settings


class ClassSettings(Settings):
    """How classes are marked, learned and shown."""

    current: NonNegativeInt = 0
    clicks_segments: bool = False
    view: Literal["classes", "probability", "class uncertainty", "changed"] = "classes"
    level: int = -1
    options: StackOptions = StackOptions()


class Classing:
    """Learns from the marks on every image so far, and from the annotator's own class maps."""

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
        self.scene: Scene | None = None
        self.classifier: Classifier | None = None
        self.probabilities: Array | None = None
        """(levels, M, classes)."""
        self._model: Model | None = None
        self._loaded: Classifier | None = None
        self._key = ""
        self._marked: dict[str, Marked] = {}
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
            self.probabilities = None
            self._fit()
        self._open()
        self.changed.emit()

    def mark_segment(self, point: Point) -> None:
        """Give the current class to the segment at a point, as Explore has it."""
        if self.editor is not None and self.scene is not None and self.classes:
            tree = self.session.tree or self.scene.tree
            nodes = tree.cut_nodes()
            segment = paint(tree.superpixels, nodes == nodes[tree.superpixels[point]])
            self.editor.labels[segment] = self.label
            self.editor.commit()

    def accept(self) -> None:
        """Fill what is unmarked with the prediction, as one step that can be undone."""
        if self.editor is None or self.scene is None or self.probabilities is None:
            raise InputError("There is no prediction yet; mark two classes.")
        marks, predicted = self.editor.labels, class_map(self.scene.tree, self.probabilities[-1])
        predicted = self.legend.labels_from(predicted, self.classes)
        self.editor.replace(np.where(marks > 0, marks, predicted))
        if self.work and self._model:
            self.work.note_prediction(self._model.name)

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
        self._loaded = self.classifier = load_classifier(folder)
        self.list.add(*self._loaded.classes)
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
        self.editor = self.work = self.scene = self.probabilities = None
        self.changed.emit()

    def _follow_study(self) -> None:
        if study := self.annotating.study:
            self.list, self._marked = ClassList(study), {}
            self._loaded = self.classifier = None
            self.close()
            self._read_list()

    def _follow_source(self) -> None:
        self.close()
        self._open()

    def _open(self) -> None:
        source, is_open = self.session.source, self.editor is not None or self.lane.busy
        is_left = self.annotating.annotator is not None and self.annotating.work is None
        if is_open or self.annotating.is_moving or (is_left and source and source.item):
            return
        if self.active and source is not None and self.classes:
            model = None if self.session.tree_is_own else self.annotating.model()
            work = partial(self._prepare, source, model)
            self.lane.start(work, partial(self._show, source, model), "Measuring regions")

    def _prepare(
        self, source: Source, model: Model | None, job: Job
    ) -> tuple[str, Scene, dict[str, Marked]]:
        """Describe the image, and the annotator's finished class maps if that is not yet done."""
        marked, annotator, classes = dict(self._marked), self.annotating.annotator, self.classes
        if source.plane.ndim > 3:
            raise InputError("Classes are marked on planes; open this stack plane by plane.")
        if model is None:
            scene = simple_scene(self.session.need_tree(), to_colour(source.plane))
            return fingerprint(source.plane), scene, marked
        if annotator and not any(image.model == model.fingerprint for image in marked.values()):
            for file in tracked(annotator.own_class_maps(), "Reading class maps", job):
                plane, names = file.item.read(), annotator.study.classes_in(file)
                marks = (
                    describe(
                        for_image(model, plane, file.item.open().channel_names), plane, progress=job
                    ),
                    file.read(),
                    names or classes,
                )
                marked[fingerprint(plane)] = Marked(*marks, model.fingerprint)
        scene = describe(
            for_image(model, source.plane, source.channel_names), source.plane, progress=job
        )
        warm_tree(scene.tree)
        return fingerprint(source.plane), scene, marked

    def _show(
        self, source: Source, model: Model | None, found: tuple[str, Scene, dict[str, Marked]]
    ) -> None:
        self._key, scene, self._marked = found
        if source.item and (annotator := self.annotating.annotator):
            self.work = annotator.open_class_map()
            self.legend, self.editor = self.work.legend, self.work.editor
            self.annotating.watch(self.work)
        else:
            self.legend, earlier = Legend(self.list), self._marked.get(self._key)
            blank = np.zeros_like(scene.tree.superpixels)
            self.editor = Editor(
                scene.tree, earlier.marks_in(self.legend.names) if earlier else blank
            )
        self.scene, self._model = scene, model
        self._remember(scene, self.editor.labels)
        self.editor.changed.connect(self._on_marks)
        self._fit()
        self.changed.emit()

    def _on_marks(self) -> None:
        self._loaded = None
        self._fit()
        self.changed.emit()

    def _remember(self, scene: Scene, marks: Array) -> Marked:
        identity = self._model.fingerprint if self._model else ""
        self._marked[self._key] = Marked(scene, marks, self.legend.names, identity)
        return self._marked[self._key]

    def _fit(self) -> None:
        if self.editor is None:
            return
        own = self._remember(self._marked[self._key].scene, self.editor.labels)
        marked = [image for image in self._marked.values() if image.model == own.model]
        classes, options, model = self.classes, self.settings.options, self._model
        loaded, source = self._loaded, self.session.source

        def work(job: Job) -> tuple[Classifier | None, Scene, Array | None]:
            if loaded is not None and source is not None:
                scene = loaded.describe(source.plane)
                spread = np.equal.outer(loaded.classes, classes)
                return loaded, scene, loaded.stack.predict(scene) @ spread
            counts = [image.counts(classes) for image in marked]
            if not any(table.any() for table in counts):
                return None, own.scene, None
            stack = fit_stack([image.scene for image in marked], counts, options)
            classifier = Classifier(classes, model, stack) if model else None
            return classifier, own.scene, stack.predict(own.scene)

        self._fitter.start(work, self._take)

    def _take(self, found: tuple[Classifier | None, Scene, Array | None]) -> None:
        self.classifier, self.scene, self.probabilities = found
        self.changed.emit()
