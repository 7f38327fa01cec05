"""Labels that are being edited in a study: drafted as they change, and stored when finished."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array, fingerprint
from sst_napari.editing.editor import Editor
from sst_napari.errors import ConflictError, InputError
from sst_napari.io.labels import check_same_size
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, DRAFTS
from sst_napari.metrics.agreement import consensus
from sst_napari.metrics.segmentations import differences
from sst_napari.model.cache import cached_tree
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent
from sst_napari.study.items import Item, check_same_image
from sst_napari.study.label_files import LabelFile, match_classes
from sst_napari.study.slots import Record, Slot, read_record
from sst_napari.study.study import Study
from sst_napari.tree.tree import Tree
from sst_napari.workflow.autosave import Autosave
from sst_napari.workflow.queue import Queue
from sst_napari.workflow.starts import Start, own_seed, starting_labels, unspoiled
from sst_napari.workflow.unassisted import is_unassisted

IDLE_SECONDS = 60
"""A longer pause between two edits counts as this long."""


class Work:
    """An editor whose labels are saved to `draft` as they change, and to `final` by `finish`.

    It opens on the draft, or else on the finished labels, or else on `fresh`.
    """

    def __init__(
        self,
        item: Item,
        plane: Array,
        tree: Tree,
        final: Slot,
        draft: Slot,
        fresh: tuple[Array, Record],
    ) -> None:
        self.item, self.plane, self.final, self.draft = item, plane, final.watch(), draft.watch()
        self._origin = Slot(
            draft.root, draft.relative.parent / "starts" / draft.relative.name
        ).watch()
        source = draft if draft.path else final
        stored = (
            (LabelFile(item, source.path).read(), read_record(source.path)) if source.path else None
        )
        if stored and source.path:
            check_same_size(stored[0], source.path, plane.shape, item.path)
            check_same_image(stored[0], stored[1], source.path, item)
            if fresh[1].classes:
                names = stored[1].classes or fresh[1].classes
                stored = match_classes(stored[0], source.path, names, fresh[1].classes), stored[1]
        labels, record = stored or fresh
        self._start: Array | None = None if stored else labels
        self._record = record.model_copy(
            update={
                "image": fingerprint(plane),
                "annotator": fresh[1].annotator,
                "classes": fresh[1].classes,
            }
        )
        self._saved_start: Array | None = None
        self._restarts: list[tuple[Array, Array, Record]] = []
        self.editor = Editor(tree, labels)
        self._seconds, self._last_active = record.seconds, time.monotonic()
        self._earlier = record.gestures, record.strokes
        self.autosave = Autosave(self._save_draft)
        self.editor.changed.connect(self._on_change)

    @property
    def record(self) -> Record:
        """The provenance so far."""
        counts = np.add(self._earlier, (self.editor.gestures, self.editor.strokes)).tolist()
        effort = {"seconds": round(self._seconds, 1), "gestures": counts[0], "strokes": counts[1]}
        return self._origins()[1].model_copy(update=effort)

    @property
    def is_touched(self) -> bool:
        """Whether there is anything of the annotator's own in it."""
        return self._start is None or self.editor.history.can_undo

    def note(self, **origin: object) -> None:
        """Update the record of where the labels came from."""
        self._record = self._record.model_copy(update=origin)

    def _origins(self) -> tuple[Array | None, Record]:
        """The labels' starting point. Undoing a restart brings the earlier one back."""
        steps = set(map(id, self.editor.history.steps()))
        found = [restart[1:] for restart in self._restarts if id(restart[0]) in steps]
        return found[-1] if found else (self._start, self._record)

    def restart(self, labels: Array, **origin: object) -> None:
        """Replace all labels, as one step that can be undone. `origin` updates the record."""
        if labels.shape != self.editor.labels.shape:
            raise InputError(
                f"Those labels have shape {labels.shape} and the image {self.editor.labels.shape}; "
                "choose labels of this image."
            )
        record = self._origins()[1].model_copy(update=origin)
        if self.editor.replace(labels):
            self._restarts.append((self.editor.history.steps()[-1], labels.copy(), record))
            self.autosave.touch()

    def finish(self) -> Path:
        """Store the labels as finished, keep any earlier version, and drop the draft."""
        self.editor.commit()
        self._tick()
        with suppress(ConflictError):  # Another window's draft is no reason not to finish.
            self.autosave.flush()
        labels, record, start = self.editor.history.snapshot(), self.record, self._origins()[0]
        if start is None and (stored := self._origin.path):
            start = LabelFile(self.item, stored).read()
        if start is not None:
            record = record.model_copy(
                update={"changed": round(float(differences(start, labels).mean()), 4)}
            )
            self._save_start()
        path = self.final.write(labels, record)
        self.draft.remove()
        if not np.array_equal(labels, self.editor.history.snapshot()):
            self.autosave.touch()  # Edits made while this ran are the next draft.
        return path

    def close(self) -> None:
        """Save the draft now. Raises if that fails, so that the caller stays on this work."""
        self.editor.commit()
        self.autosave.flush()

    def _tick(self) -> None:
        now = time.monotonic()
        self._seconds += min(now - self._last_active, IDLE_SECONDS)
        self._last_active = now

    def _on_change(self) -> None:
        self._tick()
        self.autosave.touch()

    def _save_draft(self) -> None:
        self.draft.write(self.editor.history.snapshot(), self.record, keep_history=False)
        self._save_start()

    def _save_start(self) -> None:
        start = self._origins()[0]
        if start is not None and start is not self._saved_start:
            self._origin.watch().write(start, Record(), keep_history=False)
            self._saved_start = start


def prepare(
    item: Item, model: Model, superpixels: int | None = None, progress: Progress = silent
) -> tuple[Array, Model | None, Tree]:
    """An item's plane, the model that may suggest for it, and its tree, which is cached."""
    plane = item.read()
    helper = unspoiled(model, plane)
    return plane, helper, cached_tree(helper or model, plane, superpixels, progress)


def open_annotation(
    queue: Queue,
    item: Item,
    model: Model,
    *,
    masks: Array | None = None,
    superpixels: int | None = None,
    progress: Progress = silent,
) -> Work:
    """An annotator's work on an item. A new one starts as the study says, or from `masks`."""
    study, (plane, helper, tree) = queue.study, prepare(item, model, superpixels, progress)
    start: Start = study.settings.start if masks is None else "masks"
    if is_unassisted(study, item) or (helper is None and masks is None):
        start = "superpixels"
    seed, used = own_seed(queue, item), helper or model
    record = Record(
        annotator=queue.annotator,
        model=used.name,
        model_fingerprint=used.fingerprint,
        start=start,
        seed=seed if start == "sample" else None,
    )
    labels = masks if start == "masks" and masks is not None else starting_labels(tree, start, seed)
    final, draft = (study.slot(kind, queue.annotator, item) for kind in (ANNOTATIONS, DRAFTS))
    return Work(item, plane, tree, final, draft, (labels, record))


def open_consensus(study: Study, item: Item, model: Model, progress: Progress = silent) -> Work:
    """The item's consensus, which starts as the annotators' majority and is stored apart."""
    files = study.label_files()[item].values()
    if not files:
        raise InputError(f"{item.id} has no finished annotation; finish one first.")
    plane = item.read()
    majority = consensus([study.as_truth(file.read()) for file in files])
    final = study.consensus_slot(item)
    draft = Slot(study.folder, final.relative.parent / DRAFTS / item.id)
    tree = cached_tree(model, plane, None, progress)
    return Work(item, plane, tree, final, draft, (majority, Record(start="majority")))


def open_class_map(queue: Queue, item: Item, plane: Array, tree: Tree) -> Work:
    """An annotator's class map of an item, in which 0 is unlabelled."""
    study = queue.study
    draft = Slot(study.folder, study.own_folder(DRAFTS, queue.annotator) / CLASS_MAPS / item.id)
    record = Record(annotator=queue.annotator, classes=study.settings.classes)
    blank = np.zeros(plane.shape[:2], np.int32)
    return Work(
        item, plane, tree, study.slot(CLASS_MAPS, queue.annotator, item), draft, (blank, record)
    )
