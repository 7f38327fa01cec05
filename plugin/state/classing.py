"""Class marks on the open image, and the prediction that follows them."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

from sst_napari.classes.batch import classify_files
from sst_napari.classes.stack import StackOptions
from sst_napari.errors import InputError
from sst_napari.workflow.class_learning import Described, Prediction
from sst_napari.workflow.marking import Marking
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.settings import Settings


class ClassSettings(Settings):
    """How classes are marked, learned and shown."""

    clicks_segments: bool = False
    view: Literal["classes", "probability", "class uncertainty", "changed"] = "classes"
    level: int = -1
    options: StackOptions = StackOptions()


class Classing(Marking):
    """Opens the marks of the image in view while it is `active`, and predicts after each stroke."""

    def __init__(self, annotating: Annotating, jobs: Jobs) -> None:
        super().__init__()
        self.annotating, self.session, self.jobs = annotating, annotating.session, jobs
        self.lane, self._fitter = jobs.lane(), jobs.lane()
        self.settings, self.active = ClassSettings(), False
        self.settings.events.options.connect(self._fit)
        self.settings.events.connect(lambda: self.changed.emit())
        annotating.leaving.connect(self.close)
        annotating.study_changed.connect(self._follow_study)
        self.outdated.connect(self._fit)
        self.session.source_changed.connect(self.close)
        for signal in (annotating.changed, self.listed, self.session.source_changed):
            signal.connect(self._open)

    def activate(self, active: bool) -> None:
        self.active = active
        self.read_list()

    def configure(self, **settings: Any) -> None:
        """Set fields of `ClassSettings`."""
        self.settings.configure(**settings)

    def finish(self) -> None:
        if self.work is None:
            raise InputError("Class maps are saved in a study; start one in Annotate.")
        self.work.editor.commit()
        self.jobs.save(self.work.finish, lambda path: self.jobs.told.emit(f"Saved {path}."))

    def apply_to(self, folder: Path, out: Path) -> None:
        work = partial(classify_files, self.need_classifier(), [folder], out, None)
        self.jobs.run(work, str, "Classifying")

    def close(self) -> None:
        self.lane.cancel()
        super().close()

    def _follow_study(self) -> None:
        if study := self.annotating.study:
            self.use_study(study)

    def _open(self) -> None:
        source, annotating, session = self.session.source, self.annotating, self.session
        annotator = annotating.annotator if source and source.item else None
        is_between = annotating.is_moving or (annotator and not annotating.work)
        is_open = self.editor or self.lane.busy
        if is_open or is_between or not (self.active and source and self.classes):
            return
        model = session.need_tree() if session.tree_is_own else annotating.model()

        def work(job: Job) -> Described:
            return self.learner.describe(source.plane, source.channel_names, model, annotator, job)

        def done(image: Described) -> None:
            self.open(image, annotator.open_class_map() if annotator else None)
            if self.work is not None:
                annotating.watch(self.work)

        self.lane.start(work, done, "Measuring regions")

    def _fit(self) -> None:
        self._fitter.start(self.predictor(self.settings.options), self._take)
        self.changed.emit()

    def _take(self, prediction: Prediction | None) -> None:
        self.prediction = prediction
        self.changed.emit()
