"""Several people with windows open at once, while classes change and old files come back."""

import shutil

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from making import grid_trees, save

import sst_napari as sst
from sst_napari.errors import ConflictError
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.classes import ClassList
from sst_napari.workflow.unassisted import is_unassisted

SHAPE = (6, 8)
NAMES = ("ana", "ana", "bo", "cy")
"""Whose each window is. Two are one person's, and may compete."""
CLASSES = ("sky", "tree", "road", "pond")
windows, classes = st.integers(0, len(NAMES) - 1), st.sampled_from(CLASSES)
pixels = st.tuples(*(st.integers(0, side - 1) for side in SHAPE))


class Team(RuleBasedStateMachine):
    """The reference keeps whole images, by annotator and item, with classes as names."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.backup = folder / "study", folder / "backup"
        for _ in range(2):
            self.add_picture()
        sst.Study(self.folder).configure(classes=CLASSES[:2], unassisted_share=0.5)
        self.classes, self.sides, self.label = list(CLASSES[:2]), {}, 100
        self.finished, self.finished_marks, self.drafted, self.marks = {}, {}, {}, {}
        self.windows = [Annotator(sst.Study(self.folder), name, grid_trees) for name in NAMES]
        for number in range(len(NAMES)):
            self.go_to(number, 0)

    def key(self, number):
        return NAMES[number], self.windows[number].draft.item.id

    def named(self, labels, names):
        return np.array(["", *names])[labels]

    def kept(self, labels):
        """Whether a version that competed with another is still on disk."""
        copies = [*self.folder.glob("conflicts/**/*.png"), *self.folder.glob("history/**/*.png")]
        return any(np.array_equal(sst.read_labels(path), labels) for path in copies)

    @rule()
    def add_picture(self):
        count = len(list(self.folder.glob("images/*")))
        save(self.folder / "images" / f"{count}.png", np.full(SHAPE, count, np.uint8))

    @rule(number=windows, index=st.integers(0, 2))
    def go_to(self, number, index):
        window = self.windows[number]
        draft = window.open(window.study.items[index % len(window.study.items)])
        expected = self.drafted.get(self.key(number), self.finished.get(self.key(number)))
        assert expected is None or np.array_equal(draft.editor.labels, expected)
        if number:  # One window a person marks classes.
            marks = window.open_class_map()
            expected = self.marks.setdefault(self.key(number), np.full(SHAPE, "", "U9"))
            assert np.array_equal(self.named(marks.editor.labels, marks.legend.names), expected)

    @rule(number=windows, pixel=pixels)
    def paint(self, number, pixel):
        draft, self.label = self.windows[number].draft, self.label + 1
        draft.editor.labels[pixel] = self.label
        draft.editor.commit()
        try:
            draft.save()
            self.drafted[self.key(number)] = draft.editor.labels.copy()
        except ConflictError:
            assert NAMES.count(NAMES[number]) > 1 and self.kept(draft.editor.labels)

    @rule(number=windows, index=st.integers(0, 2))
    def finish(self, number, index):
        key, labels = self.key(number), self.windows[number].draft.editor.labels
        try:
            self.windows[number].finish()
        except ConflictError:
            assert self.kept(labels)
        else:
            self.finished[key], draft = labels.copy(), self.drafted.pop(key, labels)
            assert np.array_equal(draft, labels) or self.kept(draft)
        self.go_to(number, index)

    @rule(number=st.integers(1, 3), pixel=pixels, name=classes, finish=st.booleans())
    def mark(self, number, pixel, name, finish):
        marks = self.windows[number].class_draft
        self.add_class(number, name)
        marks.editor.labels[pixel] = marks.legend.label_of(name)
        self.marks[self.key(number)][pixel] = name
        marks.close()
        if finish:
            marks.finish()
            self.finished_marks[self.key(number)] = self.marks[self.key(number)].copy()

    @rule(number=windows, name=classes)
    def add_class(self, number, name):
        ClassList(self.windows[number].study).add(name)
        self.classes += [] if name in self.classes else [name]

    @rule(number=windows, name=classes)
    def remove_class(self, number, name):
        ClassList(self.windows[number].study).remove(name)
        self.classes = [other for other in self.classes if other != name]

    @rule(number=windows, name=classes, needed=st.integers(1, 4))
    def change_settings(self, number, name, needed):
        ClassList(self.windows[number].study).recolour(name, f"#00000{needed}")
        self.windows[number - 1].study.configure(annotators_per_image=needed)
        assert self.windows[number - 2].study.settings.class_colours[name] == f"#00000{needed}"

    @rule()
    def copy_drafts_away(self):
        shutil.copytree(self.folder / "drafts", self.backup, dirs_exist_ok=True)

    @rule()
    def bring_back_missing_drafts(self):
        """As a copy does that deletes nothing, and dates each file anew."""
        for old in self.backup.rglob("*.png"):
            if not (path := self.folder / "drafts" / old.relative_to(self.backup)).exists():
                shutil.copy(old, path)

    @invariant()
    def nothing_is_lost_or_mislabelled(self):
        study = sst.Study(self.folder)
        assert list(study.settings.classes) == self.classes
        stored = {(n, e.name): x for e in study.examples() for n, x in e.truths().items()}
        assert stored.keys() == self.finished.keys()
        assert all(np.array_equal(stored[key], self.finished[key]) for key in stored)
        for (name, image), marks in self.finished_marks.items():
            labels = study.read_class_map(study.files_of(study.item(image), "class_maps")[name])
            listed = np.where(np.isin(marks, self.classes), marks, "")
            assert np.array_equal(self.named(labels, self.classes), listed)
        for item in study.items:
            side = is_unassisted(study, item)
            assert self.sides.setdefault(item.id, side) == side


def test_a_team_loses_and_mislabels_nothing(tmp_path_factory):
    run_state_machine_as_test(
        lambda: Team(tmp_path_factory.mktemp("team")),
        settings=settings(max_examples=10, stateful_step_count=50),
    )
