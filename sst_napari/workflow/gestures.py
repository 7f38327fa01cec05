"""Gestures in progress: the tool in hand, the drag and its previewed piece."""

from collections.abc import Callable

import numpy as np
from psygnal import Signal

from sst_napari.editing.doubt import Doubt
from sst_napari.editing.editor import Editor, Proposal
from sst_napari.editing.patch import Patch, Piece, Point
from sst_napari.errors import InputError
from sst_napari.tree.tree import Tree
from sst_napari.workflow.tools import TOOLS

CLICK_SLACK = 2
"""A trace that moves no more pixels than this is the first of two clicks."""


def compile_gestures() -> None:
    """Run each of the editor's compiled loops once, so that the first gesture does not wait."""
    tiny = Tree(np.arange(16).reshape(4, 4) // 8, [[0, 1]], [0.9])
    scratch = Editor(tiny, np.ones((4, 4), np.int32))
    scratch.split((0, 0), (3, 3))
    scratch.coarser((0, 0))
    scratch.finer((0, 0))
    scratch.remove((0, 0))
    scratch.undo()


class Gestures:
    """Turns presses, drags and releases into edits.

    A drag starts in the segment that stays or grows, and ends on the piece that changes.
    """

    opened = Signal()
    """There is another editor, or none."""
    changed = Signal()
    """The tool, the previewed piece or the doubt has changed."""
    labels_changed = Signal()
    doubt_found = Signal()

    def __init__(self) -> None:
        self.editor: Editor | None = None
        self.tool = "move"
        self.anchor: Point | None = None
        self.pointer: Point | None = None
        """Where the pointer last was. Set it on hovering, for Finer and Coarser."""
        self.path: list[Point] = []
        """The points so far, for a tool that has a `trail`."""
        self.proposal: Proposal | None = None
        self.choice = 0
        self.doubt: Doubt | None = None
        self.chosen_label: int | None = None
        """The label that the annotator picked to paint with, on this image."""
        self._applied: tuple[Proposal, int] | None = None

    def open(self, editor: Editor | None) -> None:
        """Work on another editor, or on none. Nothing carries over but the tool."""
        if self.editor is not None:
            self.editor.changed.disconnect(self._on_labels)
        self.editor = editor
        self._applied = self.pointer = self.chosen_label = None
        if editor is not None:
            editor.changed.connect(self._on_labels)
        self.opened.emit()
        self.cancel()

    def _on_labels(self) -> None:
        self._applied = None
        self.labels_changed.emit()
        self.cancel()

    def need_editor(self) -> Editor:
        """Return the editor. Raises if there is none."""
        if self.editor is None:
            raise InputError("Nothing is being edited; open a study, or press Edit this image.")
        return self.editor

    @property
    def piece(self) -> Piece | None:
        """What the drag under way would change."""
        return self.proposal.pieces[self.choice] if self.proposal else None

    def choose_tool(self, name: str) -> None:
        """Take up a tool that drags, clicks or paints."""
        if name not in TOOLS or TOOLS[name].kind not in ("drag", "click", "paint"):
            raise InputError(f"'{name}' is not a tool that can be taken up.")
        self.tool = name
        self.cancel()

    def run(self, name: str) -> None:
        """Do what a tool's button or key does, unless it is one of the queue's."""
        edits: dict[str, Callable[[], object]] = {
            "smaller": lambda: self.step(-1),
            "larger": lambda: self.step(1),
            "finer": lambda: self._regrain(Editor.finer),
            "coarser": lambda: self._regrain(Editor.coarser),
            "doubt": self.next_doubt,
            "tidy": self._tidy,
            "carry": lambda: self.need_editor().carry(),
            "undo": lambda: self.need_editor().undo(),
            "redo": lambda: self.need_editor().redo(),
        }
        edits.get(name, lambda: self.choose_tool(name))()

    def label_to_paint(self, point: Point) -> int:
        """Choose the label of a stroke that starts at a pixel.

        With none chosen, a brush or polygon grows the segment there, and on the background makes
        a new object. A fill then always makes a new one.
        """
        editor = self.need_editor()
        if self.tool == "eraser":
            return 0
        if self.chosen_label is not None:
            return self.chosen_label
        editor.commit()
        return (self.tool != "fill" and int(editor.labels[point])) or editor.new_label()

    def cancel(self) -> None:
        """Give up the drag under way."""
        self.anchor = self.proposal = self.doubt = None
        self.path = []
        self.changed.emit()

    def press(self, point: Point) -> None:
        """Begin a drag or a click."""
        self.anchor = point
        self.path = self.path[:1] if self.tool == "trace" else []  # The first of two clicks.
        self.drag(point)

    def drag(self, point: Point) -> None:
        """Preview the piece at a pixel."""
        editor, anchor = self.need_editor(), self.anchor
        if anchor is None:
            return
        is_resized = self.proposal is not None and self.choice != self.proposal.best
        if is_resized and self.piece and self.piece.holds(point):
            return  # The size that the user chose survives a shaky hand.
        self.pointer, self.doubt = point, None
        if trail := TOOLS[self.tool].trail:
            self.path = [*(self.path if trail == "path" else self.path[:1]), point]
        elif self.tool == "add":
            self.proposal = editor.propose_add(point)
        elif self.tool == "split":
            self.proposal = editor.propose_split(anchor, point)
        elif self.tool == "move":
            self.proposal = editor.propose_move(anchor, point)
        elif self.tool in ("merge", "remove"):
            label = int(editor.labels[anchor]) if self.tool == "merge" else 0
            if editor.labels[point] == label:
                self.proposal = None
            elif not self.proposal or self.proposal.pieces[0].patch.source != editor.labels[point]:
                patch = Patch(editor.tree, editor.labels, point)
                self.proposal = Proposal([Piece(patch, patch.in_source)], 0, label)
        self.choice = self.proposal.best if self.proposal else 0
        self.changed.emit()

    def release(self) -> None:
        """Apply what is previewed."""
        editor, proposal, choice = self.need_editor(), self.proposal, self.choice
        anchor, pointer = self.anchor, self.pointer
        if self.path:
            self._follow_path(editor, self.path)
            return
        if proposal and anchor and pointer:
            if self.tool == "merge":
                editor.merge(anchor, pointer)
            elif self.tool == "remove":
                editor.remove(pointer)
            elif editor.apply(proposal, choice):
                self._applied = proposal, choice
        self.cancel()

    def _follow_path(self, editor: Editor, path: list[Point]) -> None:
        if self.tool == "trace" and np.abs(np.subtract(path[-1], path[0])).max() <= CLICK_SLACK:
            self.anchor, self.path = None, path[:1]
            self.changed.emit()
            return
        self.cancel()
        if self.tool == "sweep":
            editor.sweep(path)
        elif self.tool == "box":
            editor.box(path[0], path[-1])
        elif self.tool == "trace":
            editor.trace(path[0], path[-1])
        elif not editor.cut(path):
            raise InputError("That line parts nothing; draw it across a segment.")

    def _tidy(self) -> None:
        if not self.need_editor().tidy():
            raise InputError("There are no stray fragments.")

    def step(self, by: int) -> None:
        """Take a larger or smaller piece: for the drag under way, or else the gesture just made."""
        editor = self.need_editor()
        editor.commit()
        if self.proposal:
            self.choice = int(np.clip(self.choice + by, 0, len(self.proposal.pieces) - 1))
            self.changed.emit()
        elif self._applied and 0 <= self._applied[1] + by < len(self._applied[0].pieces):
            revised = self._applied[0], self._applied[1] + by
            editor.revise(*revised)
            self._applied = revised

    def _regrain(self, edit: Callable[[Editor, Point], bool]) -> None:
        editor = self.need_editor()
        if self.pointer is None:
            raise InputError("No segment is chosen; point at one first.")
        if not edit(editor, self.pointer):
            raise InputError("The tree goes no further there; use Split or Merge.")

    def next_doubt(self) -> None:
        """Find the most doubtful border not yet looked at, and put the pointer on it."""
        self.doubt = self.need_editor().next_doubt()
        self.changed.emit()
        if self.doubt is None:
            raise InputError(
                "Every doubtful border has been looked at; finish when you are content."
            )
        self.pointer = self.doubt.point
        self.doubt_found.emit()
