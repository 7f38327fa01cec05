"""Several windows on one study, each driven through its `Workspace`."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from making import field, save, scene_study

import sst_napari as sst
from sst_napari.errors import InputError
from sst_napari.metrics.segmentations import object_f1
from sst_napari.model import correcting
from sst_napari.study.slots import Slot, read_record
from sst_napari.workflow.lead import Lead
from sst_napari_plugin.state.session import Source
from sst_napari_plugin.state.workspace import Workspace

SMALL = (40, 60)


def window(study, name=None, panel="Annotate"):
    workspace = Workspace()
    workspace.show_panel(panel)
    workspace.annotating.open_study(study.folder)
    if name is not None:
        workspace.annotating.start(name)
    return workspace


def stroke(editor, row, label):
    editor.labels[row] = label
    editor.commit()


def mark(workspace, row, name):
    classing = workspace.classing
    classing.choose(classing.classes.index(name))
    stroke(classing.editor, row, classing.label)


def stored_classes(study, annotator):
    (path,) = (study.folder / "class_maps" / annotator).glob("*.png")
    return np.array(["", *read_record(path).classes])[sst.read_labels(path)[:3, 0]].tolist()


def test_two_windows_add_classes_and_keep_their_marks(tmp_path):
    study = scene_study(tmp_path, 1, shape=SMALL, classes=["sky"])
    ana, ben = (window(study, name, "Classes") for name in ("ana", "ben"))
    for workspace, name in ((ana, "tree"), (ben, "road")):
        workspace.classing.add_class(name)
        mark(workspace, 0, name)
        mark(workspace, 1, "sky")
    for workspace in (ana, ben):
        workspace.classing.finish()
    assert study.settings.classes == ("sky", "tree", "road")
    assert stored_classes(study, "ana") == ["tree", "sky", ""]
    assert stored_classes(study, "ben") == ["road", "sky", ""]


def test_marks_keep_their_class_when_another_window_removes_one(tmp_path):
    study = scene_study(tmp_path, 1, shape=SMALL, classes=["sky", "tree", "road"])
    ana, ben = (window(study, name, "Classes") for name in ("ana", "ben"))
    mark(ben, 0, "tree")
    ana.classing.remove_class(0)
    ben.classing.set_colour(1, "#123456")
    mark(ben, 1, "road")
    ben.classing.finish()
    assert stored_classes(study, "ben") == ["tree", "road", ""]
    assert study.settings.class_colours["tree"] == "#123456"


def test_an_old_draft_that_comes_back_loses_to_the_finished_labels(tmp_path):
    study = scene_study(tmp_path / "study", 1, shape=SMALL)
    ana = window(study, "ana")
    stroke(ana.editing.editor, 0, 500)
    shutil.copytree(study.folder / "drafts", tmp_path / "backup")
    stroke(ana.editing.editor, 0, 600)
    ana.annotating.finish()
    shutil.copytree(tmp_path / "backup", study.folder / "drafts", dirs_exist_ok=True)
    again = window(study, "ana")
    assert again.annotating.work is None
    again.annotating.back()
    assert again.editing.editor.labels[0, 0] == 600 and "is kept as" in again.message


def test_looking_at_samples_stays_on_record_after_skip_and_back(tmp_path):
    study = scene_study(tmp_path, 2, shape=SMALL, unassisted_share=1)
    ana = window(study, "ana")
    seen = ana.annotating.work.item
    for panel in ("Explore", "Annotate"):
        ana.show_panel(panel)
    ana.annotating.skip()
    assert ana.annotating.work.record.start == "superpixels"
    ana.annotating.back()
    ana.annotating.finish()
    assert study.files_of(seen)["ana"].record().start == "superpixels, with samples seen"


def test_a_full_disk_is_shown_and_keeps_the_image_open(tmp_path, monkeypatch):
    ana = window(scene_study(tmp_path, 2, shape=SMALL), "ana")
    state, work = ana.annotating, ana.annotating.work

    def fail(*args, **kwargs):
        raise OSError("No space left")

    with monkeypatch.context() as patch:
        patch.setattr(Slot, "write", fail)
        stroke(work.editor, 0, 500)
        assert "No space left" in ana.message
        for move in (state.finish, state.skip, state.back):
            move()
            assert state.work is work and ana.editing.editor is work.editor
        with pytest.raises(OSError):
            state.stop()
    state.save_soon()
    assert not state.save_error and sst.read_labels(work.slot.path)[0, 0] == 500


def test_the_window_honours_the_leads_decisions(tmp_path):
    study = scene_study(tmp_path, 3, ["ana"], SMALL)
    (practice, mine, theirs), lead = study.items, Lead(study)
    lead.take_as_consensus(practice, "ana")
    lead.set_role(practice, "practice")
    lead.assign([theirs], ["ana"])
    ben = window(study, "ben")
    state = ben.annotating
    assert state.work.item == practice and state.annotator.about.is_practice
    with pytest.raises(InputError, match="blind"):
        ben.reviewing.refresh()
    state.finish()
    assert state.work is None and np.array_equal(state.feedback.reference, lead.consensus(practice))
    state.finish()
    assert state.work.item == mine
    state.flag("Blurred")
    state.finish()
    state.go_to(theirs)
    assert state.work is None and "assigned to others" in ben.message

    reviewing = window(study, panel="Review").reviewing
    reviewing.refresh(mine.id)
    assert reviewing.overview.status.images[mine.id].flags == {"ben": "Blurred"}
    reviewing.decide(lambda lead, item: lead.send_back(item, "ben", "Too coarse"))
    state.go_to(None)
    assert (state.work.item, state.annotator.about.returned) == (mine, "Too coarse")


def test_a_cancelled_consensus_is_not_stored_and_a_stored_one_stays_in_view(tmp_path):
    study = scene_study(tmp_path, 1, ["ana", "ben"], SMALL)
    lead = window(study, panel="Review")
    lead.reviewing.refresh()
    for close in (lead.annotating.discard_consensus, lead.annotating.finish):
        assert lead.reviewing.versions.consensus is None
        lead.reviewing.edit_consensus()
        assert lead.editing.editor.labels[0, 0] != 500
        stroke(lead.editing.editor, 0, 500)
        close()
    shown = lead.reviewing.versions
    assert lead.reviewing.lead().consensus(shown.item)[0, 0] == 500
    assert shown.consensus is not None and "Stored" in lead.message


def test_explore_and_a_new_study_take_the_model_that_suits(tmp_path):
    image = field(0)[0]
    workspace = Workspace()
    workspace.session.set_source(Source("well", lambda: image[..., None]))
    workspace.session.predict()
    assert workspace.session.tree_name == "nuclei" and "'nuclei'" in workspace.message
    save(tmp_path / "plate" / "well.tif", image)
    workspace.annotating.create_study(tmp_path / "study", tmp_path / "plate")
    assert sst.Study(tmp_path / "study").settings.model == "nuclei"


def test_learning_keeps_the_corrections_and_can_be_undone(monkeypatch):
    monkeypatch.setattr(correcting, "STEPS", 4)
    (image, labels), workspace = field(0), Workspace()
    workspace.session.configure(model_name="nuclei")
    workspace.session.set_source(Source("well", lambda: image[..., None]))
    workspace.session.predict()
    workspace.annotating.restart("best")
    editor, point = workspace.editing.editor, tuple(np.argwhere(labels == 5).mean(0).astype(int))
    assert editor.remove(point)
    corrected = editor.labels.copy()
    workspace.learning.start()
    assert workspace.session.tree_name == "nuclei-corrected" and editor.labels[point] == 0
    assert object_f1(editor.labels, labels) > 0.7
    editor.undo()
    assert np.array_equal(editor.labels, corrected)


KILLED = """
import os, sys
from sst_napari_plugin.state.workspace import Workspace
from queue import SimpleQueue

posted = SimpleQueue()
workspace = Workspace(posted.put)
for step in (lambda state: state.open_study(sys.argv[1]), lambda state: state.start("ana")):
    step(workspace.annotating)
    while not workspace.jobs.idle:
        posted.get()()
workspace.editing.editor.labels[0] = 500
workspace.editing.editor.commit()
while not posted.empty() or not workspace.jobs.idle:
    posted.get()()
os._exit(9)
"""


def test_an_edit_is_saved_unasked_and_outlives_a_kill(tmp_path):
    study = scene_study(tmp_path, 1, shape=SMALL)
    window(study, "ana").annotating.stop()  # This caches the tree.
    assert subprocess.run([sys.executable, "-c", KILLED, study.folder]).returncode == 9
    assert window(study, "ana").editing.editor.labels[0, 0] == 500
