"""The open study, and one annotator's way through its queue."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.editing.editor import Editor
from sst_napari.errors import ConflictError, DownloadError, InputError
from sst_napari.model.model import Model
from sst_napari.progress import tracked
from sst_napari.study.importing import find_masks, read_mask
from sst_napari.study.items import Item
from sst_napari.study.study import Study
from sst_napari.tree.overlays import image_uncertainty
from sst_napari.tree.tree import Tree
from sst_napari.workflow.autosave import Autosave
from sst_napari.workflow.exploring import warm_tree
from sst_napari.workflow.queue import Queue, study_progress
from sst_napari.workflow.starts import Start, starting_labels, study_model_name
from sst_napari.workflow.work import Work, open_annotation, open_consensus, prepare
from sst_napari_plugin.state.editing import Editing, warm_editor
from sst_napari_plugin.state.jobs import EXPECTED, Job, Jobs
from sst_napari_plugin.state.session import Session, Source

Opened = tuple[Work, Source]
Counts = tuple[int, int, int, int]


class Annotating:
    """With a `queue`, someone is annotating. A `work` without one is a consensus."""

    changed = Signal()
    study_changed = Signal()

    def __init__(self, session: Session, editing: Editing, jobs: Jobs) -> None:
        self.session, self.editing, self.jobs = session, editing, jobs
        self.lane, self._ahead, self._ranking = jobs.lane(), jobs.lane(), jobs.lane()
        self.study: Study | None = None
        self.queue: Queue | None = None
        self.work: Work | None = None
        self.masks: dict[Item, Path] = {}
        self.counts = (0, 0, 0, 0)
        """The annotator's finished and pending images; the study's annotations and its need."""
        self.save_error = ""
        self.closers: list[Callable[[], None]] = []
        """Other work on the open image, to be saved before it is left."""
        self._autosaves: WeakSet[Autosave] = WeakSet()
        self._visited: list[Item] = []
        self._source: Source | None = None
        self._edited: Source | None = None
        session.tree_changed.connect(self._follow_tree)
        session.source_changed.connect(self._follow_source)

    @property
    def is_blind(self) -> bool:
        """Whether other annotators' labels, and scores against them, are hidden now."""
        return self.queue is not None and self.queue.study.settings.blind

    def need_study(self) -> Study:
        if self.study is None:
            raise InputError("No study is open; open or create one in Annotate.")
        return self.study

    def open_study(self, folder: Path, model: str | None = None) -> None:
        """`model` is used in place of the study's own."""
        self._load_study(lambda job: Study(folder), model)

    def create_study(self, folder: Path, images: Path, **settings: Any) -> None:
        self._load_study(lambda job: Study.create(folder, images, job, **settings))

    def _load_study(self, load: Callable[[Job], Study], model: str | None = None) -> None:
        self.stop()

        def work(job: Job) -> Study:
            study = load(job)
            if not study.items:
                raise InputError(f"{study.folder / 'images'} has no images; put some there.")
            return study

        def done(study: Study) -> None:
            self.study, self.masks = study, {}
            self.session.configure(model_name=model or study_model_name(study))
            self.study_changed.emit()
            self.changed.emit()

        self.lane.start(work, done, "Opening the study")

    def start(self, annotator: str) -> None:
        """Begin or resume annotating."""
        self.stop()
        self.queue = Queue(self.need_study(), annotator)
        self.study_changed.emit()
        self.go_to(None)

    def stop(self) -> None:
        """Save the draft and leave the queue."""
        self.stop_editing()
        for lane in (self._ahead, self._ranking):
            lane.cancel()
        self.queue, self._visited = None, []
        self.study_changed.emit()
        self.changed.emit()

    def use_masks(self, folder: Path | None) -> None:
        """Start new images from the masks in a folder."""
        self.masks = find_masks(folder, self.need_study().items) if folder else {}
        if self.work and self.work.item in self.masks and not self.work.is_touched:
            self.go_to(self.work.item)
        self.changed.emit()

    def finish(self) -> None:
        work = self._need_work()
        if self.lane.busy:
            return
        work.editor.commit()

        def done(path: Path) -> None:
            if self.queue is None:
                self.stop_editing()
                self.study_changed.emit()
                self.changed.emit()
            else:
                self._advance(work.item)

        self.jobs.save(work.finish, done)

    def skip(self) -> None:
        item = self._need_work().item
        if self.queue is not None:
            self.queue.skip(item)
            self._advance(item)

    def back(self) -> None:
        """To the image before this one or, with none, to the one finished last."""
        if self.queue is None:
            return
        current = self.work.item if self.work else None
        finished = self.queue.finished()
        earlier = self._visited or (
            finished[: finished.index(current)] if current in finished else finished
        )
        if not earlier:
            raise InputError("This is your first image; there is none to go back to.")
        self.go_to(earlier[-1])
        earlier.pop()

    def _advance(self, left: Item) -> None:
        self.go_to(None)
        self._visited.append(left)

    def go_to(self, item: Item | None) -> None:
        """Open an image, by default the next in the queue, once the drafts are on disk."""
        if behind := [autosave for autosave in self._autosaves if autosave.is_behind]:
            self.jobs.save(lambda: _attempt_all(behind), lambda _: self._open(item))
        else:
            self._open(item)

    def _open(self, item: Item | None) -> None:
        queue, masks, model = self.queue, self.masks, self.session.model()
        if queue is None:
            raise InputError("Nobody is annotating; enter your name and press Start.")
        count = self.session.settings.superpixel_count
        self.stop_editing()

        def work(job: Job) -> tuple[Opened | None, list[Item], Counts]:
            pending = queue.pending()
            counts = len(queue.finished()), len(pending), *study_progress(queue.study)
            for chosen in [item] if item else pending:
                try:
                    mask = read_mask(masks[chosen], chosen) if chosen in masks else None
                    opened = open_annotation(
                        queue, chosen, model, masks=mask, superpixels=count, progress=job
                    )
                except DownloadError:
                    raise
                except InputError as error:
                    # One damaged image must not block the queue.
                    job.send(partial(self.jobs.failed.emit, error))
                    continue
                return _ready(opened), [other for other in pending if other != chosen], counts
            return None, [], counts

        def done(result: tuple[Opened | None, list[Item], Counts]) -> None:
            opened, upcoming, self.counts = result
            self._show(opened)
            if upcoming:
                self._ahead.start(
                    lambda job: _prepare_quietly(upcoming[0], model, count), lambda _: None
                )

        self.lane.start(work, done, "Opening the image")
        self.changed.emit()

    def edit_consensus(self, item: Item) -> None:
        study, model = self.need_study(), self.session.model()
        if self.queue is not None:
            raise InputError(
                "You are annotating; press Stop in Annotate before editing a consensus."
            )
        self.stop_editing()
        self.lane.start(
            lambda job: _ready(open_consensus(study, item, model, job)), self._show, "Opening"
        )

    def rank_by_uncertainty(self, wanted: bool) -> None:
        """Put first the images that the model is least sure of."""
        queue, model = self.queue, self.session.model()
        self._ranking.cancel()
        if queue is None:
            return
        queue.priority = {}

        def work(job: Job) -> dict[str, float]:
            pending = tracked(queue.pending(), "Ranking images", job)
            trees = ((item.id, _prepare_quietly(item, model, None)) for item in pending)
            return {name: image_uncertainty(tree) for name, tree in trees if tree}

        def done(priority: dict[str, float]) -> None:
            queue.priority = priority
            self.changed.emit()

        if wanted:
            self._ranking.start(work, done, "Ranking images")

    def restart(self, start: Start, masks: Array | None = None) -> None:
        """Begin from the current sample, the best segmentation, the superpixels or some masks.

        Outside a study this starts editing the open image, on a layer that is the user's own.
        """
        session, tree = self.session, self.session.need_tree()
        labels = (
            starting_labels(tree, start, session.seed, session.bias) if masks is None else masks
        )
        if self.work is not None:
            if session.source is not self._source:
                raise InputError(
                    "Explore shows another image; choose the study's image there first."
                )
            seed = session.seed if start == "sample" else None
            self.work.restart(
                labels, start=start, seed=seed, bias=session.bias, model=session.tree_name
            )
            return
        source = session.source

        def done(editor: Editor) -> None:
            self._edited = source
            self.editing.open(editor, source.placement if source else None)

        self.lane.start(lambda job: warm_editor(Editor(tree, labels)), done, "Preparing the editor")

    def _need_work(self) -> Work:
        if self.work is None:
            raise InputError("No image of a study is open; press Start in Annotate.")
        return self.work

    def stop_editing(self) -> None:
        """Save and close the open image. If saving fails this raises, and the image stays."""
        self.lane.cancel()
        try:
            for close in [*self.closers, *([self.work.close] if self.work else [])]:
                close()
        except ConflictError as error:
            self.jobs.failed.emit(error)  # Both versions are on disk, so it is safe to go on.
        if self.work is not None:
            self.work, self.save_error = None, ""
            self.editing.open(None)
            if self.session.source is self._source:
                self.session.set_source(None)

    def _show(self, opened: Opened | None) -> None:
        if opened is not None:
            self.work = work = opened[0]
            self._edited = self._source = opened[1]
            self.session.set_source(self._source)
            self.session.open_tree(work.editor.tree, work.record.model)
            self.editing.open(work.editor, stored=True)
            self.watch(work)
        self.changed.emit()

    def watch(self, work: Work) -> None:
        """Follow the saving of some work on the open image."""
        self._autosaves.add(work.autosave)
        work.autosave.finished.connect(self._on_saved)

    def _on_saved(self, error: str) -> None:
        self.jobs.post(partial(self._tell_saved, error))

    def _tell_saved(self, error: str) -> None:
        self.save_error = error
        if error:
            self.jobs.failed.emit(InputError(f"The draft is not saved: {error}"))
        self.changed.emit()

    def _follow_source(self) -> None:
        """Editing outside a study ends with its image; the layer stays, as the user's own."""
        if self.editing.editor is not None and not self.editing.is_stored:
            self.editing.open(None)

    def _follow_tree(self) -> None:
        """Another model or superpixel count changes the pieces on offer, never the labels."""
        editor, tree = self.editing.editor, self.session.tree
        same = editor and tree and tree.superpixels.shape == editor.labels.shape
        if editor and tree and same and self.session.source is self._edited:
            editor.use_tree(tree)


def _attempt_all(autosaves: list[Autosave]) -> None:
    for autosave in autosaves:
        autosave.attempt()


def _ready(work: Work) -> Opened:
    warm_tree(warm_editor(work.editor).tree)
    source = Source(work.item.id, lambda: work.plane, item=work.item)
    _ = source.picture, source.thumbnail
    return work, source


def _prepare_quietly(item: Item, model: Model, superpixels: int | None) -> Tree | None:
    """A failure here is reported when the image is opened."""
    try:
        return prepare(item, model, superpixels)[2]
    except EXPECTED:
        return None
