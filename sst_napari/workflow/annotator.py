"""One annotator's way through a study."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sst_napari.arrays import fingerprint
from sst_napari.errors import DownloadError, InputError
from sst_napari.files import locked
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, DRAFTS, FLAGS, PRACTICE
from sst_napari.io.summary import Summary, counted
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.importing import read_mask
from sst_napari.study.items import Item
from sst_napari.study.label_files import LabelFile
from sst_napari.study.settings import read_settings
from sst_napari.study.slots import Record
from sst_napari.study.study import Study
from sst_napari.study.supplied import find_masks
from sst_napari.tree.overlays import image_uncertainty
from sst_napari.workflow.classes import ClassDraft
from sst_napari.workflow.comments import comment_path, read_comments, returned_to, write_comment
from sst_napari.workflow.draft import UNASSISTED, Draft
from sst_napari.workflow.queue import Counts, Queue
from sst_napari.workflow.references import Feedback, compare_with_reference
from sst_napari.workflow.suggestions import Start, TreeProvider, starting_labels
from sst_napari.workflow.unassisted import advice_for, is_unassisted, unassisted_labels


@dataclass(frozen=True)
class OpenImage:
    """What an annotator may know about the image that they have open."""

    is_practice: bool = False
    is_finished: bool = False
    flag: str | None = None
    """Their own comment, if they have flagged it."""
    returned: str | None = None
    """The lead's comment, if it was sent back."""
    advice: str = ""
    """How to begin, if the image came with no suggestion."""


class Annotator:
    """Decides what one annotator sees, starts from and saves. No call gives others' labels.

    Calls block, and are made one at a time, from any thread. One that fails to save raises, and
    the image stays open.

    Parameters
    ----------
    study : the study to join
    name : the annotator's name
    trees : gives each image's tree; it may be replaced at any time
    """

    def __init__(self, study: Study, name: str, trees: TreeProvider) -> None:
        self.study, self.trees = study, trees
        self.queue = Queue(study, name)
        self.name = self.queue.annotator
        self.draft: Draft | None = None
        self.class_draft: ClassDraft | None = None
        self.about = OpenImage()
        self.counts = Counts(0, 0, 0, 0)
        """As they were when the image was opened."""
        self.upcoming: list[Item] = []
        """The images after the open one, whose trees are worth preparing."""
        self.masks: dict[Item, Path] = {}
        self._notices: list[str] = []
        self._visited: list[Item] = []
        self._unreadable: set[Item] = set()

    def open(self, item: Item | None = None, progress: Progress = silent) -> Draft | None:
        """Leave the open image for another, by default the next. None means that all are done.

        In the queue, an image that cannot be read is passed over, with a notice.
        """
        self.leave()
        read_settings(self.study.folder)  # Raises if they have been left faulty.
        if item is not None and not self.queue.may_open(item):
            raise InputError(f"{item.id} is assigned to others; choose one of your own images.")
        while True:
            with locked(self.study.folder / DRAFTS):  # Or two could take an image's last place.
                pending = self.queue.pending()
                chosen = item or next((x for x in pending if x not in self._unreadable), None)
                self.queue.claim(chosen)
            self.counts = self.queue.counts(len(pending))
            self.upcoming = [other for other in pending if other is not chosen and other != item]
            if chosen is None:
                self._unreadable.clear()
                return None
            try:
                draft = self._begin(chosen, progress)
            except InputError as error:
                if item is not None or isinstance(error, DownloadError):
                    raise
                self._unreadable.add(chosen)
                self._notices.append(str(error))
            else:
                self.draft = draft
                self._describe(draft)
                return draft

    def _begin(self, item: Item, progress: Progress) -> Draft:
        study, plane = self.study, item.read()
        suggestion = self.trees(item, plane, progress)
        start: Start = study.settings.start
        stored = study.start_slot(item)
        seed = self._seed(item)
        if item in self.masks:
            start, labels = "masks", read_mask(self.masks[item], item, stored.options)
        elif path := stored.path:
            start, labels = "masks", LabelFile(item, path, stored.options).read().clip(0)
        elif suggestion.knows_answer or is_unassisted(study, item):
            start, labels = "superpixels", unassisted_labels(suggestion.tree)
        else:
            labels = starting_labels(suggestion.trees, start, seed)
        record = Record(
            annotator=self.name,
            model=suggestion.model,
            model_fingerprint=suggestion.model_fingerprint,
            start=start,
            seed=seed if start == "sample" else None,
        )
        kind = PRACTICE if self.queue.is_practice(item) else ANNOTATIONS
        slots = study.slot(kind, self.name, item), study.slot(DRAFTS, self.name, item)
        return Draft(item, plane, suggestion.tree, slots, labels, record)

    def _seed(self, item: Item) -> int:
        """Every annotator gets another sample."""
        return int(fingerprint(self.name, item.id), 16) % 2**31

    def _describe(self, draft: Draft) -> None:
        flag = read_comments(self.study, FLAGS, self.name).get(draft.item.id)
        returned = returned_to(self.study, self.name).get(draft.item.id)
        self.about = OpenImage(
            draft.final.relative.parts[0] == PRACTICE,
            draft.final.path is not None,
            flag.text if flag else None,
            returned.text if returned else None,
            advice_for(draft.editor.labels) if draft.record.start == UNASSISTED else "",
        )

    def need_draft(self) -> Draft:
        """Return the open image's draft. Raises if none is open."""
        if self.draft is None:
            raise InputError("No image of the study is open; press Start.")
        return self.draft

    def restart(self, start: Literal["sample", "best", "superpixels"]) -> None:
        """Begin the open image again, as one step that can be undone. Help goes on record."""
        draft = self.need_draft()
        suggestion, seed = self.trees(draft.item, draft.plane, silent), self._seed(draft.item)
        if suggestion.knows_answer and start != "superpixels":
            raise InputError("The model trained on this image, so start from the superpixels.")
        labels = starting_labels(suggestion.trees, start, seed)
        draft.restart(
            labels,
            start,
            seed=seed,
            model=suggestion.model,
            model_fingerprint=suggestion.model_fingerprint,
        )

    def open_class_map(self) -> ClassDraft:
        """Open the annotator's class map of the open image, which is saved when that is left."""
        draft = self.need_draft()
        if self.class_draft is None:
            tree = draft.editor.tree
            self.class_draft = ClassDraft(self.study, self.name, draft.item, draft.plane, tree)
        return self.class_draft

    def own_class_maps(self) -> list[LabelFile]:
        """List the annotator's finished class maps, which their classifier may learn from."""
        files = self.study.label_files(CLASS_MAPS).values()
        return [own[self.name] for own in files if self.name in own]

    @property
    def drafts(self) -> list[Draft]:
        """The open segmentation and class map."""
        return [draft for draft in (self.draft, self.class_draft) if draft is not None]

    def save(self) -> None:
        """Write the drafts that have changed; see `Draft.save`."""
        for draft in self.drafts:
            draft.save()

    def finish(self) -> Feedback | None:
        """Store the open image as finished, and leave it. For practice, return the reference."""
        draft = self.need_draft()
        draft.finish()
        feedback = None
        if strays := len(draft.editor.strays()):
            self._notices.append(
                f"{draft.item.id} is finished, but has stray fragments ({strays}); "
                "to remove them, go Back and press Tidy."
            )
        if self.about.is_practice:
            try:
                truth = self.study.as_truth(draft.editor.history.snapshot())
                feedback = compare_with_reference(self.study, draft.item, truth)
            except InputError as error:
                self._notices.append(str(error))
        self._move_on(draft.item)
        return feedback

    def skip(self) -> None:
        """Leave the open image for last."""
        draft = self.need_draft()
        draft.close()
        self.queue.skip(draft.item)
        self._move_on(draft.item)

    def _move_on(self, item: Item) -> None:
        self.leave()
        self.queue.claim(None)
        self._visited.append(item)

    def back(self, progress: Progress = silent) -> Draft | None:
        """Open the image before this one or, with none, the one finished last."""
        earlier = self._visited
        if not earlier:
            earlier, current = self.queue.finished(), self.draft.item if self.draft else None
            earlier = earlier[: earlier.index(current)] if current in earlier else earlier
        if not earlier:
            raise InputError("This is your first image; there is none to go back to.")
        try:
            return self.open(earlier[-1], progress)
        finally:
            if self.draft is None or self.draft.item == earlier[-1]:
                earlier.pop()

    def leave(self) -> None:
        """Save and close the open image."""
        for draft in self.drafts:
            draft.close()
        self._notices = self.take_notices()
        self.draft = self.class_draft = None
        self.about = OpenImage()

    def stop(self) -> None:
        """Leave the open image, and free it for others."""
        self.leave()
        self.queue.claim(None)

    def flag(self, comment: str | None) -> None:
        """Flag the open image for the lead, with a comment; None takes the flag back."""
        draft = self.need_draft()
        path = comment_path(self.study, FLAGS, self.name, draft.item)
        if comment is None:
            path.unlink(missing_ok=True)
        else:
            write_comment(path, comment)
        self._describe(draft)

    def use_masks(self, folder: Path | None) -> bool:
        """Start new images from the masks in a folder. True if the open one should be reopened."""
        summary = Summary()
        self.masks = find_masks(folder, self.study.items, summary) if folder else {}
        if folder:
            summary.headline = f"Found masks for {counted(len(self.masks), 'image')}."
            self._notices.append(str(summary))
        return (
            self.draft is not None and self.draft.item in self.masks and not self.draft.is_touched
        )

    def prepare(self, item: Item, progress: Progress = silent) -> float | None:
        """Have an image's tree made ahead, and return how unsure it is; any thread may call this.

        A failure is reported when the image is opened.
        """
        with suppress(InputError, OSError, MemoryError):
            return image_uncertainty(self.trees(item, item.read(), progress).tree)
        return None

    def rank_by_uncertainty(self, progress: Progress = silent) -> None:
        """Put first the images that the model is least sure of; any thread may call this."""
        pending = tracked(self.queue.pending(), "Ranking images", progress)
        self.queue.priority = {item.id: self.prepare(item) or 0 for item in pending}

    def take_notices(self) -> list[str]:
        """Sentences that the annotator has not been told yet."""
        notices, self._notices = self._notices, []
        for draft in self.drafts:
            notices += draft.notices
            draft.notices = []
        return notices
