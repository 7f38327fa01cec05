"""Class marks on the open image, and the prediction that follows them."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from sst_napari.arrays import Array, fingerprint
from sst_napari.classes.batch import classify_files
from sst_napari.classes.classifier import Classifier, class_map, load_classifier
from sst_napari.classes.features import Scene, describe, simple_scene
from sst_napari.classes.marks import Marked
from sst_napari.classes.stack import StackOptions, fit_stack
from sst_napari.editing.editor import Editor
from sst_napari.editing.patch import Point
from sst_napari.errors import InputError, validating
from sst_napari.io.layout import CLASS_MAPS
from sst_napari.io.planes import to_colour
from sst_napari.model.model import Model
from sst_napari.pictures import PALETTE
from sst_napari.progress import tracked
from sst_napari.study.settings import Settings
from sst_napari.tree.regions import paint
from sst_napari.workflow.exploring import warm_tree
from sst_napari.workflow.work import Work, open_class_map
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Job, Jobs, describe_batch
from sst_napari_plugin.state.session import Source


class Classing:
    """Learns from the marks on every image so far, and from the annotator's own class maps."""

    opened = Signal()
    changed = Signal()
    told = Signal(str)

    def __init__(self, annotating: Annotating, jobs: Jobs) -> None:
        self.annotating, self.session, self.jobs = annotating, annotating.session, jobs
        self.lane, self._fitter, self._applier = jobs.lane(), jobs.lane(), jobs.lane()
        self.settings = Settings()
        self.options = StackOptions()
        self.current = 0
        self.active = self.clicks_segments = False
        self.view, self.level = "classes", -1
        self.editor: Editor | None = None
        self.work: Work | None = None
        self.scene: Scene | None = None
        self.classifier: Classifier | None = None
        self.probabilities: Array | None = None
        """(levels, M, classes)."""
        self._model: Model | None = None
        self._loaded: Classifier | None = None
        self._key = ""
        self._described: Scene | None = None
        """The scene that marks are learned on; `scene` may be a loaded classifier's."""
        self._marked: dict[str, Marked] = {}
        annotating.closers.append(self.close)
        annotating.study_changed.connect(self._follow_study)
        self.session.source_changed.connect(self._follow_source)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.settings.classes

    def colours(self) -> list[str]:
        given = self.settings.class_colours
        defaults = ["#{:02x}{:02x}{:02x}".format(*rgb) for rgb in (PALETTE * 255).astype(int)]
        return [given.get(name, defaults[k % len(defaults)]) for k, name in enumerate(self.classes)]

    def activate(self, active: bool) -> None:
        self.active = active
        if self.editor is None:
            self._open()
        self.changed.emit()

    def configure(self, **settings: object) -> None:
        """Set `current`, `clicks_segments`, `view`, `level` or `options`."""
        vars(self).update(settings)
        if "options" in settings:
            self._fit()
        self.changed.emit()

    def add_class(self, name: str) -> None:
        self._set(classes=(*self.classes, name))
        self.configure(current=len(self.classes) - 1)

    def set_colour(self, index: int, colour: str) -> None:
        self._set(class_colours=self.settings.class_colours | {self.classes[index]: colour})

    def remove_class(self, index: int) -> None:
        """Saved class maps keep the class by name, and show it again if it is added back."""
        if self.editor is not None and np.any(self.editor.labels == index + 1):
            raise InputError(
                f"'{self.classes[index]}' is marked on this image; erase those marks first."
            )
        self.close()
        self._set(classes=self.classes[:index] + self.classes[index + 1 :])
        self.current = 0
        self._open()

    def _set(self, **changes: object) -> None:
        if study := self.annotating.study:
            study.configure(**changes)
            self.settings = study.settings
        else:
            with validating("The classes"):
                self.settings = Settings.model_validate(self.settings.model_dump() | changes)
        if self.work:
            self.work.note(classes=self.classes)
        if self.editor is None:
            self._open()
        self._fit()
        self.changed.emit()

    def mark_segment(self, point: Point) -> None:
        """Give the current class to the segment at a point, as Explore has it."""
        if self.editor is None or self.scene is None or not self.classes:
            return
        tree = self.session.tree or self.scene.tree
        nodes = tree.cut_nodes()
        self.editor.labels[paint(tree.superpixels, nodes == nodes[tree.superpixels[point]])] = (
            self.current + 1
        )
        self.editor.commit()

    def accept(self) -> None:
        """Fill what is unmarked with the prediction, as one step that can be undone."""
        if self.editor is None or self.scene is None or self.probabilities is None:
            raise InputError("There is no prediction yet; mark two classes.")
        marks = self.editor.labels
        self.editor.replace(
            np.where(marks > 0, marks, class_map(self.scene.tree, self.probabilities[-1]))
        )
        if self.work and self._model:
            self.work.note(start="prediction", model=self._model.name)

    def finish(self) -> None:
        if self.work is None:
            raise InputError(
                "Class maps are saved in a study; open one in Annotate and press Start."
            )
        if self.work.editor.labels.max() > len(self.classes):
            raise InputError("Some pixels have a label that is no class; paint over or erase them.")
        self.work.editor.commit()
        self.jobs.save(self.work.finish, lambda path: self.told.emit(f"Saved {path}."))

    def need_classifier(self) -> Classifier:
        if self.classifier is None:
            raise InputError(
                "There is no classifier yet; segment with a model, and mark two classes."
            )
        return self.classifier

    def load(self, folder: Path) -> None:
        """Predict with a saved classifier, until the next mark."""
        self._loaded = self.classifier = load_classifier(folder)
        self._set(classes=tuple(dict.fromkeys(self.classes + self._loaded.classes)))

    def apply_to(self, folder: Path, out: Path) -> None:
        classifier = self.need_classifier()
        self._applier.start(
            lambda job: classify_files(classifier, [folder], out, None, job),
            lambda results: self.told.emit(describe_batch(results, out)),
            "Classifying",
        )

    def close(self) -> None:
        """Save the marks' draft, and remember them for the images to come."""
        self.lane.cancel()
        self._fitter.cancel()
        if self.work is not None:
            self.work.close()
        if self.editor is not None:
            self.editor.changed.disconnect(self._on_marks)
            self._remember()
        self.editor = self.work = self.scene = self.probabilities = None
        self.opened.emit()
        self.changed.emit()

    def _follow_study(self) -> None:
        if study := self.annotating.study:
            self._loaded = None
            self.settings, self._marked, self.classifier, self.current = study.settings, {}, None, 0
        self.changed.emit()

    def _follow_source(self) -> None:
        self.close()
        self._open()

    def _open(self) -> None:
        source = self.session.source
        if self.active and source is not None and self.classes:
            model = None if self.session.tree_is_own else self.session.model()
            self.lane.start(partial(self._prepare, source, model), self._show, "Measuring regions")

    def _prepare(self, source: Source, model: Model | None, job: Job) -> "_Prepared":
        def scene_of(plane: Array) -> Scene:
            return (
                describe(model, plane, progress=job)
                if model
                else simple_scene(self.session.need_tree(), to_colour(plane))
            )

        key, scene, queue = fingerprint(source.plane), scene_of(source.plane), self.annotating.queue
        marked, identity = dict(self._marked), _identity(model)
        is_known = any(image.model == identity for image in marked.values())
        warm_tree(scene.tree)
        if queue is None or source.item is None:
            earlier = self._marked.get(key)
            marks = earlier.marks_in(self.classes) if earlier else 0 * scene.tree.superpixels
            return _Prepared(key, model, scene, marked, Editor(scene.tree, marks), None)
        files = [
            own[queue.annotator]
            for own in queue.study.label_files(CLASS_MAPS).values()
            if queue.annotator in own
        ]
        for file in tracked(files if model and not is_known else [], "Reading class maps", job):
            plane = file.item.read()
            marked[fingerprint(plane)] = Marked(
                scene_of(plane), queue.study.read_class_map(file), self.classes, identity
            )
        work = open_class_map(queue, source.item, source.plane, scene.tree)
        return _Prepared(key, model, scene, marked, work.editor, work)

    def _show(self, found: "_Prepared") -> None:
        self._key, self._model, self.scene, self._marked, self.editor, self.work = found
        self._described = found.scene
        if found.work:
            found.work.note(classes=self.classes)
            self.annotating.watch(found.work)
        found.editor.changed.connect(self._on_marks)
        self.opened.emit()
        self._fit()
        self.changed.emit()

    def _on_marks(self) -> None:
        self._loaded = None
        self.changed.emit()
        self._fit()

    def _remember(self) -> None:
        if self.editor is not None and self._described is not None:
            self._marked[self._key] = Marked(
                self._described, self.editor.labels, self.classes, _identity(self._model)
            )

    def _fit(self) -> None:
        if self.editor is None or self._described is None:
            return
        self._remember()
        scene, classes, options, model = self._described, self.classes, self.options, self._model
        marked = [image for image in self._marked.values() if image.model == _identity(model)]
        loaded, source = self._loaded, self.session.source

        def work(job: Job) -> tuple[Classifier | None, Scene, Array | None]:
            if loaded is not None and source is not None:
                own = loaded.describe(source.plane)
                spread = np.equal.outer(loaded.classes, classes)
                return loaded, own, loaded.stack.predict(own) @ spread
            counts = [image.counts(classes) for image in marked]
            if not any(table.any() for table in counts):
                return None, scene, None
            stack = fit_stack([image.scene for image in marked], counts, options)
            return Classifier(classes, model, stack) if model else None, scene, stack.predict(scene)

        self._fitter.start(work, self._take)

    def _take(self, found: tuple[Classifier | None, Scene, Array | None]) -> None:
        self.classifier, self.scene, self.probabilities = found
        self.changed.emit()


def _identity(model: Model | None) -> str:
    return model.fingerprint if model else ""


class _Prepared(NamedTuple):
    key: str
    model: Model | None
    scene: Scene
    marked: dict[str, Marked]
    editor: Editor
    work: Work | None
