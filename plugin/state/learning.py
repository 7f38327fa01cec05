"""A better suggestion for the image that is edited, learned from its corrections."""

from functools import partial

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.model.correcting import Improvement, learn_from_corrections
from sst_napari.model.imaging import for_image
from sst_napari.workflow.exploring import warm_tree
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.jobs import Job, Jobs


class Learning:
    """Each round builds on the last one that has not been undone."""

    def __init__(self, annotating: Annotating, jobs: Jobs) -> None:
        self.annotating, self.session, self.editing = (
            annotating,
            annotating.session,
            annotating.editing,
        )
        self.jobs, self.lane = jobs, jobs.lane()
        self._rounds: list[tuple[Array, Improvement]] = []
        """With the step of the history that each made."""
        self.editing.opened.connect(self._forget)

    def _forget(self) -> None:
        self.lane.cancel()
        self._rounds = []

    def start(self) -> None:
        editor, source = self.editing.need_editor(), self.session.source
        if source is None:
            raise InputError("Learning needs the image; open it, and press Segment.")
        editor.commit()
        steps = set(map(id, editor.history.steps()))
        last = next((found for step, found in self._rounds[::-1] if id(step) in steps), None)
        model = last.model if last else self.annotating.model()
        corrected, origin = editor.labels.copy(), self.annotating.starting_labels

        def work(job: Job) -> Improvement:
            suggested, kept = (last.labels, last.kept) if last else (origin(), None)
            settled = for_image(model, source.plane, source.channel_names)
            found = learn_from_corrections(settled, source.plane, suggested, corrected, kept, job)
            warm_tree(found.tree)
            return found

        self.lane.start(work, partial(self._take, corrected), "Learning from the corrections")

    def _take(self, corrected: Array, found: Improvement) -> None:
        editor, work = self.editing.need_editor(), self.annotating.work
        if not np.array_equal(editor.labels, corrected):
            raise InputError("You edited meanwhile, so nothing was replaced; press Learn again.")
        self.session.open_tree(found.tree, found.model.name)
        if work is None:
            editor.replace(found.labels)
        else:
            name, weights = found.model.name, found.model.fingerprint
            work.restart(found.labels, "corrections", model=name, model_fingerprint=weights)
        self._rounds.append((editor.history.steps()[-1], found))
        self.jobs.told.emit(
            "This is the new suggestion, with your corrections. Undo takes it back."
        )
