"""The colours of labels that are being edited."""

from weakref import WeakKeyDictionary

import numpy as np

from sst_napari.arrays import Array
from sst_napari.colouring import (
    Colours,
    Wishes,
    choose_colours,
    colours_like_tree,
    contacts_of,
    distinct_contacts,
)
from sst_napari.editing.editor import Editor
from sst_napari.editing.runs import NEW
from sst_napari.tree.tree import Tree


class EditColours:
    """Follows an editor. A segment changes colour only if an edit puts it beside its like."""

    def __init__(self, editor: Editor, colours: Colours | None = None) -> None:
        self._labels, self._history = editor.labels, editor.history
        self._steps = self._history.steps()
        self._colours = colours or colours_like_tree(editor.tree, editor.labels)
        self._contacts = contacts_of(editor.labels)
        """With those that edits have ended, so that undoing them changes no colour."""

    def now(self, tree: Tree) -> Colours:
        """Give the colours after the editor's last step. A new start is coloured like `tree`."""
        earlier, self._steps = self._steps, self._history.steps()
        kept = set(map(id, earlier)) & set(map(id, self._steps))
        if changes := [runs for runs in earlier + self._steps if id(runs) not in kept]:
            self._find_contacts(np.concatenate(changes)[:, 0])
            contacts, known = self._contacts, self._colours
            if any(map(self._is_new_start, changes)):
                known = colours_like_tree(tree, self._labels)
            ends = np.sort(contacts, axis=None)
            after, before = (ends.searchsorted(known.labels, side) for side in ("right", "left"))
            # Of two that meet, the one with more neighbours stays as it was.
            self._colours = choose_colours(ends, contacts, [Wishes(*known, after - before)])
        return self._colours

    def _is_new_start(self, runs: Array) -> bool:
        """Tell whether a step gave several labels to most of what is labelled."""
        is_varied, changed = len(np.unique(runs[:, NEW])) > 2, np.sum(runs[:, 2] - runs[:, 1])
        return bool(is_varied and 2 * changed > np.count_nonzero(self._labels))

    def _find_contacts(self, rows: Array) -> None:
        count = len(self._labels)
        each = self._labels.size // self._labels.shape[-1] // count
        start, stop = max(rows.min() // each - 1, 0), rows.max() // each + 2
        found = contacts_of(self._labels[start:stop])
        is_whole = start == 0 and stop >= count
        self._contacts = found if is_whole else distinct_contacts(np.r_[self._contacts, found])


_KNOWN: WeakKeyDictionary[Editor, EditColours] = WeakKeyDictionary()


def colours_of(editor: Editor, first: Colours | None = None) -> Colours:
    """Give the colours of an editor's labels, which begin as `first` or else like its tree's.

    The first call reads every pixel, so make it off the GUI thread.
    """
    if editor not in _KNOWN:
        _KNOWN[editor] = EditColours(editor, first)
    return _KNOWN[editor].now(editor.tree)
