"""Learns from corrections off the GUI thread."""

from sst_napari.errors import InputError
from sst_napari.model.correcting import Improvement
from sst_napari.workflow.corrections import Rounds
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Jobs

LEARNED = "This is the new suggestion, with your corrections. Undo takes it back."


class Learning:
    """Runs the `Rounds` of the image that is edited."""

    def __init__(self, annotating: Annotating, jobs: Jobs) -> None:
        self.annotating, self.jobs, self.lane = annotating, jobs, jobs.lane()
        self._rounds: Rounds | None = None
        annotating.editing.opened.connect(self._forget)

    def _forget(self) -> None:
        self.lane.cancel()
        self._rounds = None

    def start(self) -> None:
        state, editor = self.annotating, self.annotating.editing.need_editor()
        if state.session.source is None:
            raise InputError("Learning needs the image; open it, and press Segment.")
        self._rounds = rounds = self._rounds or Rounds(editor, state.session.source, state.work)

        def take(found: Improvement) -> None:
            rounds.take(found)
            state.session.open_tree(found.tree, found.model.name)
            self.jobs.told.emit(LEARNED)

        work = rounds.learner(state.model(), state.starting_labels)
        self.lane.start(work, take, "Learning from the corrections")
