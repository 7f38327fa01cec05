"""A better suggestion for the image that is edited, learned from its corrections."""

from collections.abc import Callable

import numpy as np

from sst_napari.arrays import Array
from sst_napari.editing.editor import Editor
from sst_napari.errors import InputError
from sst_napari.model.correcting import Improvement, learn_from_corrections
from sst_napari.model.imaging import for_image
from sst_napari.model.model import Model
from sst_napari.progress import Progress
from sst_napari.workflow.bias_slider import warm_tree
from sst_napari.workflow.draft import Draft
from sst_napari.workflow.source import Source


class Rounds:
    """The rounds of learning on one editor. Each builds on the last that has not been undone."""

    def __init__(self, editor: Editor, source: Source, draft: Draft | None) -> None:
        self.editor, self._source, self._draft = editor, source, draft
        self._rounds: list[tuple[Array, Improvement]] = []
        """With the step of the history that each made."""
        self._corrected = editor.labels

    def learner(
        self, model: Model, origin: Callable[[], Array]
    ) -> Callable[[Progress], Improvement]:
        """Return a job for any thread, which learns from how the labels differ from `origin`'s."""
        self.editor.commit()
        rounds, source = self.editor.history.in_force(self._rounds), self._source
        last = rounds[-1] if rounds else None
        self._corrected = corrected = self.editor.labels.copy()

        def learn(progress: Progress) -> Improvement:
            suggested, kept = (last.labels, last.kept) if last else (origin(), None)
            plane = source.plane
            settled = for_image(last.model if last else model, plane, source.channel_names)
            found = learn_from_corrections(settled, plane, suggested, corrected, kept, progress)
            warm_tree(found.tree)
            return found

        return learn

    def take(self, found: Improvement) -> None:
        """Put what was learned in place of the labels, as one step that can be undone."""
        if not np.array_equal(self.editor.labels, self._corrected):
            raise InputError("You edited meanwhile, so nothing was replaced; press Learn again.")
        if self._draft is None:
            self.editor.replace(found.labels)
        else:
            name, weights = found.model.name, found.model.fingerprint
            self._draft.restart(found.labels, "corrections", model=name, model_fingerprint=weights)
        self._rounds.append((self.editor.history.steps()[-1], found))
