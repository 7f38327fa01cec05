"""Runs the workflow's steps off the GUI thread, and shows the image that they leave open."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.editing.editor import Editor
from sst_napari.errors import InputError
from sst_napari.model.model import Model
from sst_napari.study.items import Item
from sst_napari.study.study import Study
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.bias_slider import warm_tree
from sst_napari.workflow.consensus import ConsensusDraft
from sst_napari.workflow.creating import create_study
from sst_napari.workflow.draft import Draft
from sst_napari.workflow.edit_colours import colours_of
from sst_napari.workflow.gestures import Gestures, compile_gestures
from sst_napari.workflow.references import Feedback
from sst_napari.workflow.seat import Seat
from sst_napari.workflow.suggestions import ModelTrees, Start, study_model_name
from sst_napari_plugin.state.jobs import EXPECTED, Job, Jobs
from sst_napari_plugin.state.session import Session, Source


class Annotating:
    """`work` is the draft that is shown: the `annotator`'s or, without one, a consensus."""

    changed = Signal()
    study_changed = Signal()
    leaving = Signal()
    """The open image is about to be left."""
    consensus_closed = Signal(Item)

    def __init__(self, session: Session, editing: Gestures, jobs: Jobs) -> None:
        self.session, self.editing, self.jobs = session, editing, jobs
        self.lane, self._ahead, self._ranking = jobs.lane(), jobs.lane(), jobs.lane()
        self.seat: Seat | None = None
        self.work: Draft | None = None
        self.feedback: Feedback | None = None
        """For the practice image that was just finished, until the next is opened."""
        self.is_moving = False
        """Whether the next image is on its way. The last stays in view, and cannot be edited."""
        self.save_error = ""
        self._source: Source | None = None
        self._own_start: Array | None = None
        self._study_model, self._save_waits = "", False
        session.tree_changed.connect(self._follow_tree)
        session.source_changed.connect(self._follow_source)
        self.lane.cancelled.connect(self._follow_cancel)

    @property
    def study(self) -> Study | None:
        return self.seat.study if self.seat else None

    @property
    def annotator(self) -> Annotator | None:
        return self.seat.annotator if self.seat else None

    @property
    def is_blind(self) -> bool:
        """Whether other annotators' labels, and scores against them, are hidden now."""
        return self.seat is not None and not self.seat.may_see()

    def need_seat(self) -> Seat:
        if self.seat is None:
            raise InputError("No study is open; open or create one in Annotate.")
        return self.seat

    def need_annotator(self) -> Annotator:
        if self.annotator is None:
            raise InputError("Nobody is annotating; enter your name and press Start.")
        return self.annotator

    def open_study(self, folder: Path, model: str | None = None) -> None:
        """Open a study. `model` is used in place of its own."""
        self._load_study(lambda job: (Study(folder), ""), model)

    def create_study(self, folder: Path, images: Path, **settings: Any) -> None:
        """Make a study and open it; see `workflow.creating.create_study`."""
        self._load_study(partial(create_study, folder, images, **settings))

    def _load_study(
        self, load: Callable[[Job], tuple[Study, str]], model: str | None = None
    ) -> None:
        def work(job: Job) -> tuple[Study, str]:
            study, told = load(job)
            if not study.items:
                raise InputError(f"{study.folder / 'images'} has no images; put some there.")
            return study, told

        def done(loaded: tuple[Study, str]) -> None:
            self.seat, self._study_model = Seat(loaded[0]), study_model_name(loaded[0])
            self.session.configure(model_name=model or self._study_model)
            self.jobs.told.emit(loaded[1])
            self.study_changed.emit()

        self.stop()
        self.lane.start(work, done, "Opening the study")

    def start(self, annotator: str) -> None:
        """Begin or resume annotating."""
        self.stop()
        self.need_seat().start(annotator, self.trees())
        self.study_changed.emit()
        self.go_to(None)

    def stop(self) -> None:
        """Save the draft and leave the queue. If saving fails this raises, and the image stays."""
        self.stop_editing()
        for lane in (self._ahead, self._ranking):
            lane.cancel()
        if self.seat is not None:
            self.seat.stop()
        self.study_changed.emit()
        self.changed.emit()

    def trees(self) -> ModelTrees:
        """Provide trees by the model in use, which follows the study's when the lead changes it."""
        if (name := study_model_name(self.need_seat().study)) != self._study_model:
            self._study_model = name
            self.session.configure(model_name=name)
        return ModelTrees(self.model(), self.session.settings.superpixel_count)

    def model(self) -> Model:
        """Load the model in use, with the study's channels unless the session has chosen some."""
        model, study = self.session.model(), self.study
        if study is None or self.session.settings.imaging.get("channels"):
            return model
        return model.with_options(channels=study.settings.channels)

    def starting_labels(self) -> Array:
        """Return what the edited labels began from or, if that is not known, the model's best."""
        start = self.work.starting_labels() if self.work else self._own_start
        return self.session.need_tree().segmentation() if start is None else start

    def go_to(self, item: Item | None) -> None:
        """Open an image, by default the next in the queue."""
        self._move(partial(self.need_annotator().open, item))

    def back(self) -> None:
        self._move(self.need_annotator().back)

    def skip(self) -> None:
        if not self.is_moving:
            self._store(self.need_annotator().skip)

    def finish(self) -> None:
        """Store the open image or consensus as finished or, after feedback, go on."""
        work = self.work
        if isinstance(work, ConsensusDraft):
            work.editor.commit()
            self.jobs.save(work.finish, lambda path: self._close_consensus(work, f"Stored {path}."))
        elif self.feedback is not None:
            self.go_to(None)
        elif not self.is_moving:
            self._store(self.need_annotator().finish)

    def _store(self, leave: Callable[[], Feedback | None]) -> None:
        """Leave the image as a save, which nothing cancels, and then open the next."""
        annotator = self.need_annotator()
        if self.work is None:
            raise InputError("No image is open; choose one.")
        self._freeze()
        stored = self.jobs.save(leave)

        def go_on(job: Job) -> Feedback | None:
            if stored.exception() is None and stored.result() is None:
                annotator.open(None, job)
            return None if stored.exception() else stored.result()

        self._move(go_on)

    def _freeze(self) -> None:
        annotator = self.need_annotator()
        annotator.trees = self.trees()
        self.leaving.emit()
        for draft in annotator.drafts:
            draft.editor.commit()
        self.is_moving, self.feedback = True, None
        self.editing.open(None)

    def _move(self, step: Callable[[Job], object]) -> None:
        annotator = self.need_annotator()
        if not self.is_moving:
            self._freeze()

        def work(job: Job) -> tuple[Draft | None, Source | None, object]:
            outcome = None
            self.jobs.wait_for_saves()
            try:
                outcome = step(job)
            except EXPECTED as error:
                job.send(partial(self.jobs.failed.emit, error))
            return annotator.draft, _source_for(annotator.draft), outcome

        def done(arrived: tuple[Draft | None, Source | None, object]) -> None:
            draft, source, outcome = arrived
            self.feedback = outcome if isinstance(outcome, Feedback) else None
            self._show(draft, source)
            if notices := annotator.take_notices():
                self.jobs.told.emit(" ".join(notices))
            if annotator.upcoming:
                self._ahead.start(partial(annotator.prepare, annotator.upcoming[0]))

        self.lane.start(work, done, "Opening the image")
        self.changed.emit()

    def _show(self, draft: Draft | None, source: Source | None) -> None:
        self.is_moving, is_new, self.work = False, draft is not self.work, draft
        if draft is not None and is_new:
            self._source, self.save_error = source, ""
            self.session.set_source(source)
            self.session.open_tree(draft.editor.tree, draft.record.model)
            self.watch(draft)
        self.editing.open(draft.editor if draft else None)
        if draft is None and self.feedback is None and self._source is not None:
            shown, self._source = self._source, None
            if self.session.source is shown:
                self.session.set_source(None)
        self.changed.emit()

    def stop_editing(self) -> None:
        """Save and close the open image. If saving fails this raises, and the image stays."""
        self.close_drafts()
        self.lane.cancel()
        if self.work is not None or self.feedback is not None:
            self.leaving.emit()
            self.feedback, self.save_error = None, ""
            self._show(None, None)

    def close_drafts(self) -> None:
        """Write all that is unsaved now, and leave the annotator's image."""
        self.jobs.wait_for_saves()
        if self.annotator is not None:
            self.annotator.leave()
        elif self.work is not None:
            self.work.close()

    def watch(self, draft: Draft) -> None:
        """Save a draft after each change."""
        draft.changed.connect(self.save_soon, unique=True)

    def save_soon(self) -> None:
        """Have the open drafts written, unless a save that will do so is waiting already."""

        def write() -> Exception | None:
            self._save_waits = False
            try:
                for saved in filter(None, [self.annotator or self.work]):
                    saved.save()
            except EXPECTED as error:
                return error
            return None

        def done(error: Exception | None) -> None:
            earlier, self.save_error = self.save_error, f"The draft is not saved: {error}"
            if error is None:
                self.save_error = ""
            elif self.save_error != earlier:
                self.jobs.failed.emit(InputError(self.save_error))
            if self.save_error != earlier:
                self.changed.emit()

        if not self._save_waits:
            self._save_waits = True
            self.jobs.post(lambda: self.jobs.save(write, done))

    def flag(self, comment: str | None) -> None:
        """Flag the open image for the lead; None takes the flag back."""
        self.need_annotator().flag(comment)
        self.changed.emit()

    def use_masks(self, folder: Path | None) -> None:
        """Start new images from the masks in a folder."""
        annotator = self.need_annotator()
        if annotator.use_masks(folder) and self.work is not None:
            self.go_to(self.work.item)
        else:
            self.jobs.told.emit(" ".join(annotator.take_notices()))

    def rank_by_uncertainty(self, wanted: bool) -> None:
        """Put first the images that the model is least sure of."""
        annotator = self.need_annotator()
        self._ranking.cancel()
        annotator.queue.priority = {}
        if wanted:
            self._ranking.start(annotator.rank_by_uncertainty, step="Ranking images")

    def restart(self, start: Start, masks: Array | None = None) -> None:
        """Begin from the current sample, the best segmentation, the superpixels or some masks.

        Outside a study this starts editing the open image, on a layer that is the user's own.
        """
        session, tree, source = self.session, self.session.need_tree(), self.session.source
        if masks is None:
            masks = session.starting_labels(start)
        if self.work is not None:
            self.editing.need_editor()
            origin: dict[str, Any] = {"seed": session.seed, "bias": session.bias}
            self.work.restart(masks, start, model=session.tree_name, **origin)
            return

        self._own_start = masks

        def prepare(job: Job) -> Editor:
            compile_gestures()
            colours_of(editor := Editor(tree, masks.clip(0), source.plane if source else None))
            return editor

        self.lane.start(prepare, self.editing.open, "Preparing the editor")

    def edit_consensus(self, item: Item) -> None:
        if self.annotator is not None:
            raise InputError("You are annotating; press Stop in Annotate to edit a consensus.")
        self.stop_editing()
        edit = partial(self.need_seat().lead().edit_consensus, item, self.trees())
        self.lane.start(
            lambda job: (draft := edit(job), _source_for(draft)),
            lambda opened: self._show(*opened),
            "Opening the consensus",
        )

    def discard_consensus(self) -> None:
        """Give up the edits since the consensus was last stored."""
        if isinstance(work := self.work, ConsensusDraft):
            self.jobs.save(work.discard, lambda _: self._close_consensus(work, ""))

    def _close_consensus(self, work: Draft, message: str) -> None:
        if self.work is work:
            self._source = None  # The image stays in view.
            self.stop_editing()
            self.jobs.told.emit(message)
            self.consensus_closed.emit(work.item)

    def _follow_cancel(self) -> None:
        if self.is_moving:
            self._show(None, None)

    def _follow_source(self) -> None:
        """End editing outside a study with its image; the layer stays, as the user's own."""
        if self.work is None and self.editing.editor is not None:
            self.editing.open(None)

    def _follow_tree(self) -> None:
        """Offer the pieces of another model or superpixel count, and keep the labels."""
        editor, tree = self.editing.editor, self.session.tree
        if editor and tree and tree.superpixels.shape == editor.labels.shape:
            editor.use_tree(tree)


def _source_for(draft: Draft | None) -> Source | None:
    """Make a draft's source, and do here in the worker what showing it would wait for."""
    if draft is None:
        return None
    compile_gestures()
    warm_tree(draft.editor.tree)
    colours_of(draft.editor)
    return Source.of(draft.item, draft.plane)
