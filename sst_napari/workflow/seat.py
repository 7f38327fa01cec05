"""Someone at a window, who is the lead until they start annotating: the guard of blindness."""

from collections.abc import Iterable

from sst_napari.errors import InputError
from sst_napari.study.study import Study
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.suggestions import TreeProvider

BLIND = (
    "This study is blind, so others' labels are hidden while you annotate; press Stop in Annotate."
)


class Seat:
    """An open study. In the browser a link fixes the role; here Start and Stop change it."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.annotator: Annotator | None = None

    def start(self, name: str, trees: TreeProvider) -> Annotator:
        """Begin annotating. No image is open until `Annotator.open`."""
        self.stop()
        self.annotator = Annotator(self.study, name, trees)
        return self.annotator

    def stop(self) -> None:
        """Save the open image and stop annotating. Raises, and stays, if saving fails."""
        if self.annotator is not None:
            self.annotator.stop()
        self.annotator = None

    def may_see(self, annotators: Iterable[str] | None = None) -> bool:
        """Tell whether these people's labels, and scores against them, may be shown now.

        None stands for labels that could be anyone's, such as ground truths in layers.
        """
        if self.annotator is None or not self.study.settings.blind:
            return True
        return annotators is not None and set(annotators) <= {self.annotator.name}

    def lead(self) -> Lead:
        """Return the lead's actions. Raises while someone annotates a blind study."""
        if not self.may_see():
            raise InputError(BLIND)
        return Lead(self.study)
