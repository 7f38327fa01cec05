"""The list of classes, and marks that keep their class whatever happens to that list."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.editing.editor import Editor
from sst_napari.errors import InputError, validating
from sst_napari.io.layout import CLASS_MAPS, DRAFTS
from sst_napari.pictures import PALETTE
from sst_napari.study.items import Item
from sst_napari.study.label_files import LabelFile, match_classes
from sst_napari.study.settings import Settings
from sst_napari.study.slots import Record, Slot
from sst_napari.study.study import Study
from sst_napari.tree.tree import Tree
from sst_napari.workflow.draft import Draft

DEFAULT_COLOURS = ["#{:02x}{:02x}{:02x}".format(*rgb) for rgb in (PALETTE * 255).astype(int)]
REMOVED_COLOUR = "#808080"


class ClassList:
    """A study's classes as its file has them now or, with no study, a list of its own.

    A class is known by its name alone, and each change is one operation on the current list.
    """

    def __init__(self, study: Study | None = None) -> None:
        self.study, self._own = study, Settings()

    @property
    def _settings(self) -> Settings:
        return self.study.settings if self.study else self._own

    @property
    def names(self) -> tuple[str, ...]:
        """The classes, in order."""
        return self._settings.classes

    def colours(self, names: Iterable[str] | None = None) -> list[str]:
        """Give these classes' colours, by default all, as `#rrggbb`. A removed one is grey."""
        settings = self._settings
        known = _colours(settings)
        return [
            known.get(n, REMOVED_COLOUR) for n in (settings.classes if names is None else names)
        ]

    def add(self, *names: str) -> None:
        """Add those of these classes that the list does not have."""
        new = tuple(name.strip() for name in names)
        self._change(lambda now: {"classes": tuple(dict.fromkeys(now.classes + new))})

    def remove(self, name: str) -> None:
        """Take a class off the list. Marks keep it by name, and show again if it is added back."""
        self._change(
            lambda now: {
                "classes": [other for other in now.classes if other != name],
                "class_colours": now.class_colours | _colours(now),  # So that none shifts.
            }
        )

    def recolour(self, name: str, colour: str) -> None:
        """Give a class a colour, as `#rrggbb`."""
        self._change(lambda now: {"class_colours": now.class_colours | {name: colour}})

    def _change(self, change: Callable[[Settings], Mapping[str, Any]]) -> None:
        if self.study:
            self.study.change(change)
        else:
            with validating("The classes"):
                self._own = Settings.model_validate({**dict(self._own), **change(self._own)})


def _colours(settings: Settings) -> dict[str, str]:
    """Give each class its own colour, or else that of its place, or else the next free one."""
    given, colours = settings.class_colours, {}
    taken = set(given.values())
    for place, name in enumerate(settings.classes):
        free = (colour for colour in DEFAULT_COLOURS[place:] if colour not in taken)
        colours[name] = given.get(name) or next(free, DEFAULT_COLOURS[place % len(PALETTE)])
        taken.add(colours[name])
    return colours


class Legend:
    """What the labels mean in marks that are being edited: label k is `names[k - 1]`.

    Names are only ever added, so a label, and each step of its history, keeps its class.
    """

    def __init__(self, classes: ClassList) -> None:
        self.classes = classes
        self._names: tuple[str, ...] = ()
        self.include(classes.names)

    @property
    def names(self) -> tuple[str, ...]:
        """Every class that has been on the list, or in the marks, since they were opened."""
        return self.include(self.classes.names)

    def include(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Give these classes labels if they have none, and return all the names."""
        self._names = tuple(dict.fromkeys(self._names + names))
        return self._names

    def label_of(self, name: str) -> int:
        """Find the label to paint for a class."""
        return self.include((name,)).index(name) + 1

    def labels_from(self, class_map: Array, names: tuple[str, ...]) -> Array:
        """Renumber a class map that counts in `names`, such as a prediction, as marks."""
        return match_classes(class_map, "The class map", names, self.include(names))

    def class_map(self, marks: Array, names: tuple[str, ...]) -> Array:
        """Renumber marks to count in `names`. Other classes, and labels that are none, become 0."""
        own = self.names
        return match_classes(marks * (marks <= len(own)), "The marks", own, names)


def fill_unmarked(editor: Editor, predicted: Array) -> None:
    """Give each pixel that has no mark its predicted one, as one step that can be undone."""
    editor.replace(np.where(editor.labels > 0, editor.labels, predicted))


class ClassDraft(Draft):
    """An annotator's class map of an item. Its editor counts in `legend`, and 0 is unlabelled."""

    def __init__(self, study: Study, annotator: str, item: Item, plane: Array, tree: Tree) -> None:
        self._study, self.legend = study, Legend(ClassList(study))
        draft = Slot(study.folder, study.own_folder(DRAFTS, annotator) / CLASS_MAPS / item.id)
        study.labelled(CLASS_MAPS)  # Finds files that were laid out by hand since the last look.
        slots = study.slot(CLASS_MAPS, annotator, item), draft
        blank = np.zeros(tree.superpixels.shape, np.int32)
        super().__init__(item, plane, tree, slots, blank, Record(annotator=annotator))

    def accept(self, class_map: Array, names: tuple[str, ...], model: str) -> None:
        """Fill what is unmarked with a prediction that counts in `names`, as one step on record."""
        fill_unmarked(self.editor, self.legend.labels_from(class_map, names))
        self.note_prediction(model)

    def finish(self) -> Path:
        if self.editor.labels.max() > len(self.legend.names):
            raise InputError("Some pixels have a label that is no class; paint over or erase them.")
        return super().finish()

    def _load(self, file: LabelFile) -> Array:
        names = self._study.classes_in(file)
        return match_classes(file.read(), file.path, names, self.legend.include(names))

    def _to_store(self, labels: Array, record: Record) -> tuple[Array, Record]:
        """Count in today's list, followed by the removed classes that are still marked."""
        listed = self.legend.classes.names
        removed = tuple(
            name
            for label, name in enumerate(self.legend.names, 1)
            if name not in listed and np.any(labels == label)
        )
        names = listed + removed
        return self.legend.class_map(labels, names), record.model_copy(update={"classes": names})
