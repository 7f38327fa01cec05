"""Editing an image's consensus, which is stored apart from the annotations."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.colouring import colours_alike
from sst_napari.errors import InputError
from sst_napari.io.layout import CONSENSUS, DRAFTS
from sst_napari.metrics.agreement import Method, consensus
from sst_napari.progress import Progress, silent
from sst_napari.study.items import Item
from sst_napari.study.slots import Record, Slot
from sst_napari.study.study import Study
from sst_napari.workflow.draft import Draft
from sst_napari.workflow.edit_colours import colours_of
from sst_napari.workflow.suggestions import TreeProvider


class ConsensusDraft(Draft):
    """Starts as the annotators' majority or, with no annotation, as the model's best segmentation.

    The second lets a lead draw a reference before anyone has begun.
    """

    def __init__(
        self, study: Study, item: Item, trees: TreeProvider, progress: Progress = silent
    ) -> None:
        self.truths = {n: study.as_truth(file.read()) for n, file in study.files_of(item).items()}
        """Each annotator's version."""
        plane = item.read()
        suggestion = trees(item, plane, progress)
        if self.truths:
            fresh, record = consensus(list(self.truths.values())), Record(start="majority")
        else:
            fresh = suggestion.trees.segmentation()
            record = Record(
                start="best", model=suggestion.model, model_fingerprint=suggestion.model_fingerprint
            )
        study.consensus_ids()  # Finds files that were laid out by hand since the last look.
        slots = study.consensus_slot(item), Slot(study.folder, Path(CONSENSUS, DRAFTS, item.id))
        super().__init__(item, plane, suggestion.tree, slots, fresh, record)
        colours_of(self.editor, colours_alike([*self.truths.values(), self.editor.labels])[-1])

    def take_consensus(self, method: Method) -> bool:
        """Take the annotators' "majority" or "staple" whole, as one step that can be undone."""
        if not self.truths:
            raise InputError(f"Nobody has finished {self.item.id}, so there is no consensus yet.")
        return self.editor.replace(consensus(list(self.truths.values()), method))

    def take_version(self, annotator: str, point: tuple[int, ...]) -> bool:
        """Take one annotator's version of the region at a pixel, as one step that can be undone.

        Their segment there is copied exactly. What the consensus had at that pixel beyond it is
        divided as they divided it, and each part joins the segment that it belongs with.
        """
        if annotator not in self.truths:
            raise InputError(f"'{annotator}' has not finished {self.item.id}; choose another.")
        theirs, labels = self.truths[annotator], self.editor.labels.copy()
        if len(point) != labels.ndim or not all(
            0 <= at < size for at, size in zip(point, labels.shape, strict=True)
        ):
            raise InputError(f"{point} is not a pixel of {self.item.id}.")
        if theirs[point] < 0:
            raise InputError(f"'{annotator}' left that pixel unlabelled; choose another.")
        region = (_piece(theirs, point) | _piece(labels, point)) & (theirs >= 0)
        new, beyond = self.editor.new_label(), ~region & (labels > 0) & (labels != labels[point])
        for label in np.unique(theirs[region]):
            segment = theirs == label
            outside = labels[segment & beyond]
            if label == 0:
                labels[segment & region] = 0
            elif label != theirs[point] and outside.size:
                values, counts = np.unique(outside, return_counts=True)
                labels[segment & region] = values[counts.argmax()]
            else:
                labels[segment & region], new = new, new + 1
        return self.editor.replace(labels)

    def discard(self) -> None:
        """Give up the edits since the consensus was last stored; `history/` keeps their draft."""
        self.unsaved = False
        self.slot.remove(keep_history=True)


def _piece(labels: Array, point: tuple[int, ...]) -> Array:
    """Mask the connected part of a segment that holds a pixel; nothing for the background."""
    if labels[point] <= 0:
        return np.zeros(labels.shape, bool)
    pieces = ndimage.label(labels == labels[point], np.ones((3,) * labels.ndim))[0]
    return np.asarray(pieces == pieces[point])
