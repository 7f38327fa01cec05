"""Labels that are being edited in a study: drafted as they change, and stored when finished."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock

import numpy as np
from psygnal import Signal

from sst_napari.arrays import Array, fingerprint
from sst_napari.editing.editor import Editor
from sst_napari.errors import ConflictError, InputError
from sst_napari.io.labels import read_labels
from sst_napari.metrics.segmentations import differences
from sst_napari.study.items import Item
from sst_napari.study.label_files import LabelFile
from sst_napari.study.slots import Record, Slot, read_record
from sst_napari.tree.tree import Tree

IDLE_SECONDS = 60
"""A longer pause between two edits counts as this long."""
REMEMBERED_PAGES = 16
UNASSISTED, SAMPLES_SEEN = "superpixels", "superpixels, with samples seen"


def is_outdated(draft: Slot, final: Slot) -> bool:
    """Tell whether a draft is older than the finished labels, as one brought back by a copy."""
    if (drafted := draft.path) is None or (finished := final.path) is None:
        return False
    try:
        record, finished_at = read_record(drafted), read_record(finished).saved
    except InputError:
        return False  # The damage is reported when the image is opened.
    if finished_at is None or record.saved is None:
        return record.revises is False
    return record.saved <= finished_at


class Draft:
    """An editor whose labels `save` writes as a draft, and `finish` as finished.

    It opens on the draft, or else on the finished labels, or else on `fresh`, whose origin is
    `record`. It has no thread: a view calls `save` soon after `changed`, from any thread.
    """

    changed = Signal()
    """There is something to save."""

    def __init__(
        self,
        item: Item,
        plane: Array,
        tree: Tree,
        slots: tuple[Slot, Slot],
        fresh: Array,
        record: Record,
    ) -> None:
        self.item, self.plane = item, plane
        self.final, self.slot = (slot.watch() for slot in slots)
        self.notices: list[str] = []
        """What the annotator should be told about other versions of this work."""
        self.unsaved = False
        self._saving, self._editing = RLock(), RLock()
        relative = self.slot.relative
        self._start_slot = Slot(self.slot.root, relative.parent / "starts" / relative.name)
        if is_outdated(self.slot, self.final):
            kept = self.slot.remove(keep_history=True)
            self.notices.append(f"A draft from before this image was finished is kept as {kept}.")

        self.slot.latest = max(self.slot.latest, self.final.latest)
        self._start: Array | None = fresh
        own = {"image": fingerprint(plane), "annotator": record.annotator}
        if path := self.slot.path or self.final.path:
            file, self._start = LabelFile(item, path, self.final.options), None
            fresh, record = self._load(file), file.record()
        self._record = record.model_copy(update=own)
        self._unlabelled = fresh < 0 if fresh.min() < 0 else None
        self.editor = Editor(tree, np.maximum(fresh, 0), plane)

        self._saved_start: Array | None = None
        self._restarts: list[tuple[Array, tuple[Array, Record]]] = []
        self._saw_help = record.start != UNASSISTED
        self._seconds, self._last_active = record.seconds, time.monotonic()
        self._earlier_edits = record.gestures, record.strokes
        self._edits = dict(record.edits)
        self.editor.changed.connect(self._on_edit)

    @property
    def record(self) -> Record:
        """Where the labels came from, and the effort so far."""
        origin = self._origin()[1]
        return origin.model_copy(
            update={
                "seconds": round(self._seconds, 1),
                "gestures": self._earlier_edits[0] + self.editor.gestures,
                "strokes": self._earlier_edits[1] + self.editor.strokes,
                "start": SAMPLES_SEEN
                if self._saw_help and origin.start == UNASSISTED
                else origin.start,
                "edits": self._edits,
            }
        )

    @property
    def is_touched(self) -> bool:
        """Whether there is anything of the annotator's own in it."""
        return self._start is None or self.editor.history.can_undo

    def starting_labels(self) -> Array | None:
        """Return the labels that this work began from, if they are known."""
        start = self._origin()[0]
        return read_labels(path) if start is None and (path := self._start_slot.path) else start

    def note_samples_seen(self) -> None:
        """Put on record, for good, that the annotator has seen the model's suggestions."""
        if not self._saw_help:
            self._saw_help = True
            self._touch()

    def note_prediction(self, model: str) -> None:
        """Put on record that a model's prediction was accepted into the labels."""
        self._record = self._record.model_copy(update={"start": "prediction"} | _made_by(model))
        self._touch()

    @contextmanager
    def numbered(self, page: str, number: int) -> Iterator[None]:
        """Make an edit that a page has numbered. No save has the one without the other."""
        with self._editing:
            try:
                yield
            finally:
                others = [pair for pair in self._edits.items() if pair[0] != page]
                self._edits = dict([*others, (page, number)][-REMEMBERED_PAGES:])

    def restart(
        self,
        labels: Array,
        start: str,
        *,
        seed: int | None = None,
        bias: float = 0,
        model: str = "",
        model_fingerprint: str = "",
    ) -> None:
        """Replace all labels by another starting point, as one step that can be undone."""
        if labels.shape != self.editor.labels.shape:
            raise InputError(
                f"Those labels have shape {labels.shape} and the image {self.editor.labels.shape}; "
                "choose labels of this image."
            )
        record = self._origin()[1]
        origin = {"start": start, "seed": seed if start == "sample" else None, "bias": bias}
        record = record.model_copy(update=origin)
        if model and (model_fingerprint or model != record.model):
            record = record.model_copy(update=_made_by(model, model_fingerprint))
        if self.editor.replace(labels):
            self._restarts.append((self.editor.history.steps()[-1], (labels.copy(), record)))
            self._saw_help |= start != UNASSISTED
            self._touch()

    def save(self) -> None:
        """Write the draft, if anything has changed.

        Raises
        ------
        ConflictError
            If another window has saved this work. Both versions are then on disk.
        OSError
            If it cannot be written. It stays `unsaved`, so try again.
        """
        with self._saving:
            if not self.unsaved:
                return
            self.unsaved = False
            try:
                labels, record = self._to_store(*self._snapshot())
                if self.final.was_replaced:
                    raise self.final.write_aside(labels, record)
                record = record.model_copy(update={"revises": self.final.path is not None})
                self.slot.write(labels, record, keep_history=False)
                self._save_start()
            except ConflictError:
                raise
            except BaseException:
                self.unsaved = True
                raise

    def finish(self) -> Path:
        """Store the labels as finished, keep any earlier version, and drop the draft."""
        self.editor.commit()
        with self._saving:
            self._count_time()
            (labels, record), start = self._snapshot(), self.starting_labels()
            changed = None
            if start is not None and start.shape == labels.shape:
                changed = round(float(differences(start, labels).mean()), 4)
            record = record.model_copy(update={"changed": changed, "revises": None})
            path = self.final.write(*self._to_store(labels, record), after=self.slot.latest)
            self._save_start()
            if kept := self.slot.remove():
                self.notices.append(f"Another window's draft of this image is kept as {kept}.")
            self.slot.latest = self.final.latest
            self.unsaved = False
            if not np.array_equal(labels, self.editor.history.snapshot()):
                self._touch()  # Edits made while this ran are the next draft.
        return path

    def close(self) -> None:
        """Save all that was painted. Raises if that fails, so that the caller stays on it."""
        self.editor.commit()
        try:
            self.save()
        except ConflictError as error:
            self.notices.append(str(error))  # Both versions are on disk, so it is safe to leave.

    def _snapshot(self) -> tuple[Array, Record]:
        with self._editing:
            return self.editor.history.snapshot(), self.record

    def _load(self, file: LabelFile) -> Array:
        """Read stored labels as the editor counts them."""
        return file.read()

    def _to_store(self, labels: Array, record: Record) -> tuple[Array, Record]:
        """Reverse `_load`. Unlabelled pixels stay so until they are given a segment."""
        if self._unlabelled is not None:
            labels = np.where(self._unlabelled & (labels == 0), -1, labels)
        return labels, record

    def _origin(self) -> tuple[Array | None, Record]:
        """Find the labels' starting point. Undoing a restart brings the earlier one back."""
        found = self.editor.history.in_force(self._restarts)
        return found[-1] if found else (self._start, self._record)

    def _save_start(self) -> None:
        start = self._origin()[0]
        if start is not None and start is not self._saved_start:
            self._start_slot.watch().write(start, Record(), keep_history=False)
            self._saved_start = start

    def _count_time(self) -> None:
        now = time.monotonic()
        self._seconds += min(now - self._last_active, IDLE_SECONDS)
        self._last_active = now

    def _on_edit(self) -> None:
        self._count_time()
        self._touch()

    def _touch(self) -> None:
        self.unsaved = True
        self.changed.emit()


def _made_by(model: str, model_fingerprint: str = "") -> dict[str, str]:
    return {"model": model, "model_fingerprint": model_fingerprint}
