"""Labels that pages edit: it applies their edits, and tells them what has changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import contains

import numpy as np

from sst_napari.arrays import Array
from sst_napari.colouring import NO_COLOURS
from sst_napari.editing import painting
from sst_napari.editing.editor import Editor
from sst_napari.editing.patch import Piece
from sst_napari.errors import InputError
from sst_napari.web import wire
from sst_napari.web.messages import About, Drag, Edit, Point
from sst_napari.workflow.classes import ClassDraft
from sst_napari.workflow.draft import Draft
from sst_napari.workflow.edit_colours import colours_of
from sst_napari.workflow.gestures import Gestures
from sst_napari.workflow.tools import TOOLS

Voxel = tuple[int, ...]
GESTURES = {name for name, tool in TOOLS.items() if tool.kind in ("drag", "click")}
STROKES = {name for name, tool in TOOLS.items() if tool.kind == "paint"}
STEPS = {name for name, tool in TOOLS.items() if tool.kind == "edit"}


class Layer:
    """An editor, with the draft that stores it if there is one."""

    def __init__(self, source: Draft | Editor) -> None:
        self.draft = source if isinstance(source, Draft) else None
        self.editor = source.editor if isinstance(source, Draft) else source
        self.gestures = Gestures()
        self.gestures.open(self.editor)
        self._told = self.editor.labels.copy()
        """The labels as the pages have them."""
        self._told_colours = NO_COLOURS
        self._previewed: Piece | None = None
        self._applied: dict[str, int] = {}

    @property
    def applied(self) -> dict[str, int]:
        """Each page's last edit."""
        return self.draft.record.edits if self.draft else self._applied

    @contextmanager
    def numbered(self, edit: Edit) -> Iterator[None]:
        """Make an edit, and take its number as used even if it is refused."""
        if self.draft:
            with self.draft.numbered(edit.page, edit.number):
                yield
        else:
            self._applied = self._applied | {edit.page: edit.number}
            yield

    def state(self) -> wire.Header:
        """Give what a page's buttons and its own strokes depend on."""
        history, new = self.editor.history, wire.folded(np.array(self.editor.new_label()))
        return {"undo": history.can_undo, "redo": history.can_redo, "new": int(new)}

    def whole(self) -> bytes:
        """Encode all the labels."""
        return wire.encode_labels(self._told)

    def changes(self) -> bytes:
        """Encode what has changed since this was last called; nothing, if nothing has."""
        return wire.encode_changes(self._told, self.editor.labels)

    def colours(self, *, whole: bool = False) -> list[tuple[int, int]]:
        """List the colours that have changed or, if `whole`, that their labels do not imply."""
        if isinstance(self.draft, ClassDraft):
            return []
        now, earlier = colours_of(self.editor), NO_COLOURS if whole else self._told_colours
        self._told_colours, differs = now, now.colours != earlier.of(now.labels)
        labels, colours = wire.folded(now.labels[differs]), now.colours[differs]
        return list(zip(labels.tolist(), colours.tolist(), strict=True))

    def preview(self, drag: Drag) -> bytes:
        """Answer a drag. The piece itself is sent only if it is another than the last."""
        self._aim(drag.tool, *(self._voxel(drag, point) for point in drag.points))
        gestures = self.gestures
        if drag.by and gestures.proposal:
            gestures.step(drag.by)
        count = len(gestures.proposal.pieces) if gestures.proposal else 0
        header = {"type": "piece", "choice": gestures.choice, "count": count}
        piece, earlier, self._previewed = gestures.piece, self._previewed, gestures.piece
        if piece is None or (earlier is not None and _is_same(piece, earlier)):
            return wire.pack(header)
        patch = piece.patch
        mask = piece.mask[patch.place(patch.point)[:-2]].astype(np.int32)
        grid = {"origin": patch.origin[-2:], "steps": patch.steps[-2:], "shape": mask.shape}
        return wire.pack(header | grid, mask=wire.encode_labels(mask))

    def cancel(self) -> None:
        """Give up the drag under way."""
        self._previewed = None
        self.gestures.cancel()

    def apply(self, edit: Edit) -> None:
        """Make an edit with one of the table's tools."""
        gestures, self._previewed = self.gestures, None
        if edit.result is not None:
            self._restore(edit, edit.result)
        elif edit.tool in GESTURES and len(edit.points) > 1:
            if TOOLS[edit.tool].trail:
                gestures.cancel()
            for point in edit.points[1:]:
                self._aim(edit.tool, self.pixel(edit), self._voxel(edit, point))
            gestures.release()
        elif edit.tool in STROKES and edit.points:
            self._paint(edit)
        elif edit.tool in STEPS:
            gestures.cancel()
            gestures.pointer = self.pixel(edit) if edit.points else gestures.pointer
            gestures.run(edit.tool)
        else:
            raise InputError("That edit is not one that this image takes; reload the page.")

    def mark_segment(self, edit: Edit, segments: Array) -> None:
        """Give a class to the whole of the segment at the edit's point."""
        self.editor.labels[segments == segments[self.pixel(edit)]] = self._label(edit)
        self.editor.commit()

    def pixel(self, edit: Edit) -> Voxel:
        """Give an edit's first point, which must lie in the image."""
        return self._voxel(edit, edit.points[0] if edit.points else (-1, -1))

    def _voxel(self, message: About, point: Point) -> Voxel:
        voxel, shape = (*message.plane, *point), self._told.shape
        if len(voxel) != len(shape) or not all(
            map(contains, map(range, shape), voxel, strict=True)
        ):
            raise InputError("That point is outside the image.")
        return voxel

    def _aim(self, tool: str, anchor: Voxel, pointer: Voxel) -> None:
        gestures = self.gestures
        if tool not in GESTURES:
            raise InputError("That tool makes no gesture; reload the page.")
        if (tool, anchor) != (gestures.tool, gestures.anchor):
            self._previewed = None
            gestures.choose_tool(tool)
            gestures.press(anchor)
        if pointer != gestures.pointer:
            gestures.drag(pointer)

    def _paint(self, edit: Edit) -> None:
        labels = self.editor.labels[self._voxel(edit, (0, 0))[:-2]]
        self.gestures.choose_tool(edit.tool)
        label = 0 if edit.tool == "eraser" else self._label(edit)
        if edit.tool == "fill":
            painting.fill(labels, self.pixel(edit)[-2:], label)
        elif edit.tool != "polygon":
            painting.brush(labels, edit.points, edit.radius, label)
        elif len(edit.points) > 2:
            painting.polygon(labels, edit.points, label)
        self.editor.commit()

    def _label(self, edit: Edit) -> int:
        if isinstance(self.draft, ClassDraft):
            if edit.name not in self.draft.legend.names:
                raise InputError(f"There is no class '{edit.name}'; choose another.")
            return self.draft.legend.label_of(edit.name)
        if edit.label == "new":
            return self.editor.new_label()
        if edit.label is not None:
            return int(self._unfolded(np.array([edit.label]))[0])
        row, column = np.clip(edit.points[0], 0, np.array(self._told.shape[-2:]) - 1).tolist()
        return self.gestures.label_to_paint(self._voxel(edit, (row, column)))

    def _unfolded(self, labels: Array) -> Array:
        """Find the labels that a page means. One that is not in the image is a new one."""
        if labels.max(initial=0) < wire.WIDE:
            return labels
        wide = np.unique(self._told[self._told >= wire.WIDE])
        known = dict(zip(wire.folded(wide).tolist(), wide.tolist(), strict=True))
        unknown = sorted(set(labels[labels >= wire.WIDE].tolist()) - known.keys())
        known |= {label: new for new, label in enumerate(unknown, self.editor.new_label())}
        return np.array([known.get(label, label) for label in labels.tolist()])

    def _restore(self, edit: Edit, result: bytes) -> None:
        labels = self.editor.labels.copy()
        runs = wire.decode_runs(result, wire.as_rows(labels).shape)
        if isinstance(self.draft, ClassDraft) and len(runs):
            if not set(edit.legend) <= set(self.draft.legend.names):
                raise InputError("A class has been removed since that edit; make it again.")
            runs[:, 3] = self.draft.legend.labels_from(runs[:, 3], edit.legend)
        runs[:, 3] = self._unfolded(runs[:, 3])
        wire.put_runs(labels, runs)
        if self.editor.replace(labels):
            self.editor.gestures += edit.tool in {*GESTURES, "finer", "coarser", "tidy"}
            self.editor.strokes += edit.tool in STROKES


def _is_same(one: Piece, other: Piece) -> bool:
    grids = [(piece.patch.origin, piece.patch.steps) for piece in (one, other)]
    return one is other or (grids[0] == grids[1] and np.array_equal(one.mask, other.mask))
