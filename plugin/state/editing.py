"""Gestures in progress: the tool, the drag and its previewed piece."""

from typing import Literal

import numpy as np
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.editing.doubt import Doubt
from sst_napari.editing.editor import Editor, Proposal
from sst_napari.editing.patch import Patch, Piece, Point
from sst_napari.errors import InputError
from sst_napari.tree.tree import Tree

Tool = Literal["merge", "move", "split", "add", "remove"]


def warm_editor(editor: Editor) -> Editor:
    """Run every compiled loop once, in a worker, so that the first gesture does not wait."""
    tiny = Tree(np.arange(16).reshape(4, 4) // 8, [[0, 1]], [0.9])
    scratch = Editor(tiny, np.ones((4, 4), editor.labels.dtype))
    scratch.split((0, 0), (3, 3))
    scratch.coarser((0, 0))
    scratch.finer((0, 0))
    scratch.remove((0, 0))
    scratch.undo()
    return editor


class Editing:
    """A drag starts in the segment that stays or grows, and ends on the piece that changes."""

    opened = Signal()
    changed = Signal()
    labels_changed = Signal()
    doubt_found = Signal()

    def __init__(self) -> None:
        self.editor: Editor | None = None
        self.placement: Array = np.eye(3)
        self.is_stored = False
        """Whether the labels are saved by a study. If not, their layer is the user's to keep."""
        self.tool: Tool = "move"
        self.anchor: Point | None = None
        self.pointer: Point | None = None
        self.proposal: Proposal | None = None
        self.choice = 0
        self.doubt: Doubt | None = None
        self._applied: tuple[Proposal, int] | None = None

    def open(
        self, editor: Editor | None, placement: Array | None = None, *, stored: bool = False
    ) -> None:
        if self.editor is not None:
            self.editor.changed.disconnect(self._on_labels)
        self.editor, self.is_stored = editor, stored
        self.placement = np.eye(3) if placement is None else placement
        self._applied = self.pointer = None
        if editor is not None:
            editor.changed.connect(self._on_labels)
        self.opened.emit()
        self.cancel()

    def _on_labels(self) -> None:
        self._applied = None
        self.labels_changed.emit()
        self.cancel()

    def need_editor(self) -> Editor:
        if self.editor is None:
            raise InputError("Nothing is being edited; open a study, or press Edit this image.")
        return self.editor

    def choose_tool(self, tool: Tool) -> None:
        self.tool = tool
        self.cancel()

    def cancel(self) -> None:
        self.anchor = self.proposal = self.doubt = None
        self.changed.emit()

    def press(self, point: Point) -> None:
        self.anchor = point
        self.drag(point)

    def drag(self, point: Point) -> None:
        editor, anchor = self.need_editor(), self.anchor
        if anchor is None:
            return
        stepped = self.proposal is not None and self.choice != self.proposal.best
        if stepped and self.proposal and self.proposal.pieces[self.choice].holds(point):
            return  # The size that the user chose survives a shaky hand.
        self.pointer, self.doubt = point, None
        if self.tool == "add":
            self.proposal = editor.propose_add(point)
        elif self.tool == "split":
            self.proposal = editor.propose_split(anchor, point)
        elif self.tool == "move":
            self.proposal = editor.propose_move(anchor, point)
        else:
            label = int(editor.labels[anchor]) if self.tool == "merge" else 0
            if editor.labels[point] == label:
                self.proposal = None
            elif (
                self.proposal is None
                or self.proposal.pieces[0].patch.source != editor.labels[point]
            ):
                patch = Patch(editor.tree, editor.labels, point)
                self.proposal = Proposal([Piece(patch, patch.in_source)], 0, label)
        self.choice = self.proposal.best if self.proposal else 0
        self.changed.emit()

    def release(self) -> None:
        editor, proposal, choice = self.need_editor(), self.proposal, self.choice
        anchor, pointer = self.anchor, self.pointer
        if proposal and anchor and pointer:
            if self.tool == "merge":
                editor.merge(anchor, pointer)
            elif self.tool == "remove":
                editor.remove(pointer)
            elif editor.apply(proposal, choice):
                self._applied = proposal, choice
        self.cancel()

    def step(self, by: int) -> None:
        """A larger or smaller piece: for the drag under way, or else for the gesture just made."""
        editor = self.need_editor()
        editor.commit()
        proposal, choice = (
            (self.proposal, self.choice) if self.proposal else self._applied or (None, 0)
        )
        if proposal is None or not 0 <= choice + by < len(proposal.pieces):
            return
        if self.proposal:
            self.choice += by
            self.changed.emit()
        else:
            editor.revise(proposal, choice + by)
            self._applied = proposal, choice + by

    def regrain(self, finer: bool) -> None:
        """Make the segment that the pointer was last on finer or coarser."""
        editor = self.need_editor()
        if self.pointer is None:
            raise InputError("No segment is chosen; point at one first.")
        if not (editor.finer if finer else editor.coarser)(self.pointer):
            raise InputError("The tree goes no further there; use Split or Merge.")

    def next_doubt(self) -> None:
        self.doubt = self.need_editor().next_doubt()
        self.changed.emit()
        if self.doubt is None:
            raise InputError(
                "Every doubtful border has been looked at; finish when you are content."
            )
        row, column = self.doubt.pixels[len(self.doubt.pixels) // 2].tolist()
        self.pointer = row, column
        self.doubt_found.emit()
