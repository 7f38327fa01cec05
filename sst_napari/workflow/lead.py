"""What the lead of a study does."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError
from sst_napari.files import locked, make_folder
from sst_napari.io.layout import ANNOTATIONS, DRAFTS, FLAGS, IMAGES, RETURNED
from sst_napari.progress import Progress, silent
from sst_napari.study.agreement import Review
from sst_napari.study.copying import add_images
from sst_napari.study.documents import Plan, Role
from sst_napari.study.items import Item
from sst_napari.study.label_files import LabelFile
from sst_napari.study.names import clean_name
from sst_napari.study.report import write_report
from sst_napari.study.review import review
from sst_napari.study.slots import Record, digest_of
from sst_napari.study.study import PLAN_FILE, Study
from sst_napari.workflow.comments import comment_path, write_comment
from sst_napari.workflow.consensus import ConsensusDraft
from sst_napari.workflow.status import Status, study_status
from sst_napari.workflow.suggestions import TreeProvider


class Lead:
    """Every way to other people's labels, and every decision about the study as a whole.

    It keeps no state: each action is stored in the study's files, and any thread may call it.

    Parameters
    ----------
    study : Study

    Raises
    ------
    InputError
        From an action that names an annotation or a reference which is not there.

    Notes
    -----
    The guide to running a study has an example, which sets a check image and assigns another.
    """

    def __init__(self, study: Study) -> None:
        self.study = study

    def add_images(
        self, paths: Sequence[Path], progress: Progress = silent
    ) -> tuple[list[Path], list[str]]:
        """Copy images in. Returns the new files, and why others were renamed or passed over."""
        with locked(self.study.folder / IMAGES):
            return add_images(self.study.folder / IMAGES, paths, progress)

    def add_annotator(self, name: str) -> str:
        """Give someone a place in the study, and return their name as it is stored."""
        make_folder(self.study.folder / self.study.own_folder(DRAFTS, name))
        return clean_name(name)

    def assign(self, items: Iterable[Item], annotators: Iterable[str]) -> None:
        """Give images to these annotators alone or, with none, leave them to the queue."""
        names = tuple(dict.fromkeys(map(clean_name, annotators)))
        new = {item.id: names for item in items}
        Plan.change(
            self.study.folder / PLAN_FILE,
            lambda now: {"assignments": {k: v for k, v in (now.assignments | new).items() if v}},
        )

    def set_role(self, item: Item, role: Role | None) -> None:
        """Make an image one for practice, a hidden check, or an ordinary one.

        Everyone gets the first two kinds. Their reference is the stored consensus.
        """
        if role and self.consensus(item) is None:
            raise InputError(
                f"{item.id} has no reference; store its consensus first, or take one annotator's."
            )
        Plan.change(
            self.study.folder / PLAN_FILE,
            lambda now: {"roles": {k: v for k, v in (now.roles | {item.id: role}).items() if v}},
        )

    def status(self, progress: Progress = silent) -> Status:
        """Count the progress, and list times, check scores, flags and what was sent back."""
        return study_status(self.study, progress)

    def review(self, progress: Progress = silent) -> Review:
        """Measure the annotators' agreement."""
        return review(self.study.folder, progress=progress)

    def write_report(self, path: Path, progress: Progress = silent) -> None:
        """Write the review as one HTML page."""
        write_report(self.review(progress), path, progress)

    def annotations(self, item: Item) -> dict[str, Array]:
        """Read each annotator's finished labels of an item: 0 is background, and -1 unlabelled."""
        study = self.study
        return {name: study.as_truth(file.read()) for name, file in study.files_of(item).items()}

    def consensus(self, item: Item) -> Array | None:
        """Read the stored consensus, if there is one."""
        file = self.study.consensus_file(item)
        return self.study.as_truth(file.read()) if file else None

    def edit_consensus(
        self, item: Item, trees: TreeProvider, progress: Progress = silent
    ) -> ConsensusDraft:
        """Open an item's consensus. Its `finish` stores it."""
        return ConsensusDraft(self.study, item, trees, progress)

    def take_as_consensus(self, item: Item, annotator: str) -> None:
        """Store one annotator's whole annotation as the consensus; `history/` keeps the last."""
        labels = self._annotation(item, annotator).read()
        record = Record(annotator=annotator, start="annotation", image=fingerprint(item.read()))
        self.study.consensus_slot(item).watch().write(labels, record)

    def send_back(self, item: Item, annotator: str, comment: str) -> None:
        """Put an annotation at the head of its annotator's queue. It counts until replaced."""
        about = digest_of(self._annotation(item, annotator).path)
        write_comment(comment_path(self.study, RETURNED, annotator, item), comment, about)

    def dismiss_flag(self, item: Item, annotator: str) -> None:
        """Remove an annotator's flag."""
        comment_path(self.study, FLAGS, annotator, item).unlink(missing_ok=True)

    def _annotation(self, item: Item, annotator: str) -> LabelFile:
        if (file := self.study.files_of(item, ANNOTATIONS).get(annotator)) is None:
            raise InputError(f"'{annotator}' has not finished {item.id}; choose another annotator.")
        return file
