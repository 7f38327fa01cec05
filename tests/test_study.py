import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from making import field, save, scene_study

import sst_napari as sst
from sst_napari.arrays import fingerprint
from sst_napari.errors import ConflictError
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS
from sst_napari.model.model import Model
from sst_napari.study.settings import read_settings, update_settings
from sst_napari.study.slots import Record
from sst_napari.workflow.queue import Queue
from sst_napari.workflow.work import open_annotation, open_class_map, open_consensus


@pytest.fixture
def study(tmp_path):
    return scene_study(tmp_path / "study", annotators_per_image=2)


def begin(study, model, name="ana", index=0):
    return open_annotation(Queue(study, name), study.items[index], model)


def scribble(work, label=999):
    work.editor.labels[10:20, 10:20] = label
    work.editor.commit()


def test_only_finished_work_counts_and_it_records_its_making(study, offline):
    work = begin(study, offline)
    work.editor.split((2, 2), (2, 9))
    scribble(work)
    work.close()
    assert not study.examples()
    resumed = begin(study, offline)
    assert np.array_equal(resumed.editor.labels, work.editor.labels)
    resumed.finish()
    assert np.array_equal(study.examples()[0].truths()["ana"], work.editor.labels)
    record = study.label_files()[study.items[0]]["ana"].record()
    assert (record.annotator, record.gestures, record.strokes, record.model, record.start) == (
        "ana",
        1,
        1,
        "offline",
        "sample",
    )
    assert 0 < record.changed < 0.5
    assert record.saved is not None
    assert resumed.draft.path is None


def test_an_undone_edit_stays_undone(study, offline):
    work = begin(study, offline)
    scribble(work)
    work.autosave.flush()
    work.editor.undo()
    work.close()
    assert 999 not in begin(study, offline).editor.labels


def test_a_replaced_annotation_is_kept(study, offline):
    first = begin(study, offline).finish().read_bytes()
    scribble(work := begin(study, offline), 70_000)
    assert work.finish().suffix == ".tif"
    assert [path.read_bytes() for path in (study.folder / "history").rglob("*.png")] == [first]
    assert study.examples()[0].truths()["ana"].max() == 70_000


def test_two_windows_keep_both_versions(study, offline):
    one, other = begin(study, offline), begin(study, offline)
    scribble(one, 500)
    one.finish()
    scribble(other, 600)
    with pytest.raises(ConflictError, match="Another window"):
        other.finish()
    assert 500 in study.examples()[0].truths()["ana"]
    assert all(600 in sst.read_labels(path) for path in (study.folder / "conflicts").rglob("*.png"))


def test_two_people_work_at_once(study, offline):
    def annotate(name):
        queue = Queue(sst.Study(study.folder), name)
        while pending := queue.pending():
            open_annotation(queue, pending[0], offline).finish()

    with ThreadPoolExecutor() as pool:
        list(pool.map(annotate, ["ana", "bo"]))
    assert [sorted(example.truths()) for example in study.examples()] == [["ana", "bo"]] * 3
    assert not Queue(study, "cy").pending()


def test_a_full_disk_is_shown_and_loses_nothing(study, offline, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    work, heard = begin(study, offline), []
    whole = work.finish().read_bytes()
    work.autosave.finished.connect(lambda error: heard.append(error))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        scribble(work)
        deadline = time.monotonic() + 20
        while not heard and time.monotonic() < deadline:
            time.sleep(0.05)
        with pytest.raises(OSError, match="No space"):
            work.finish()
    assert "No space" in heard[0]
    assert work.final.path.read_bytes() == whole
    assert 999 in sst.read_labels(work.finish())


SAVING_FOR_EVER = """
import itertools, sys, numpy as np, sst_napari as sst
from sst_napari.study.slots import Record
study = sst.Study(sys.argv[1])
slot = study.slot("annotations", "ana", study.items[0]).watch()
noise = np.random.default_rng(0).integers(0, 200, (96, 144))
for turn in itertools.count(1):
    slot.write(noise + turn % 2 * 70_000, Record(gestures=turn), keep_history=False)
    print(turn, flush=True)
"""


def test_a_process_killed_mid_save_leaves_a_whole_annotation(study):
    noise = np.random.default_rng(0).integers(0, 200, (96, 144))
    for delay in (0.001, 0.013, 0.031, 0.07):
        with subprocess.Popen(
            [sys.executable, "-c", SAVING_FOR_EVER, study.folder], stdout=subprocess.PIPE
        ) as child:
            child.stdout.readline()
            time.sleep(delay)
            child.kill()
            reported = 1 + len(child.stdout.readlines())
        file = study.label_files()[study.items[0]]["ana"]
        assert file.record().gestures >= reported
        assert np.array_equal(file.read(), noise + file.record().gestures % 2 * 70_000)


EDIT_THEN_HANG = """
import sys, time, sst_napari as sst
from sst_napari.workflow.work import open_annotation
from sst_napari.workflow.queue import Queue
study = sst.Study(sys.argv[1])
work = open_annotation(Queue(study, "ana"), study.items[0], sst.load_model("offline"))
work.editor.labels[:5] = 999
work.editor.commit()
print("edited", flush=True)
time.sleep(60)
"""


def test_a_draft_survives_a_kill_two_seconds_later(study, offline):
    begin(study, offline)
    with subprocess.Popen(
        [sys.executable, "-c", EDIT_THEN_HANG, study.folder], stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        time.sleep(2)
        child.kill()
    assert 999 in begin(study, offline).editor.labels


def test_a_replaced_image_is_reported(study, offline):
    begin(study, offline).finish()
    save(study.items[0].path, study.items[1].read())
    for reading in (study.examples()[0].truths, lambda: begin(study, offline)):
        with pytest.raises(sst.InputError, match="was replaced"):
            reading()


def test_a_mask_of_another_size_names_both_files(study):
    save(study.folder / "annotations" / "ana" / "scene0.png", np.ones((5, 6), np.uint8))
    with pytest.raises(
        sst.InputError, match=r"ana.scene0.png is 5×6 and .*images.scene0.png is 96×144"
    ):
        study.examples()[0].truths()


def test_any_name_stays_inside_and_apart(study):
    names = ["../x", "CON", "nul.txt", "Ana", "ana", "=1+1", "<b>", "a/b", "a%2Fb", "..", "Zoë."]
    for number, name in enumerate(names, 1):
        path = study.slot(ANNOTATIONS, name, study.items[0]).write(
            np.full((96, 144), number), Record()
        )
        assert path.resolve().parent.parent == (study.folder / ANNOTATIONS).resolve()
    folders = [path.name.casefold() for path in (study.folder / ANNOTATIONS).iterdir()]
    assert len(set(folders)) == len(names)
    assert not {"con", "nul.txt"} & set(folders)
    assert {name: labels.max() for name, labels in study.examples()[0].truths().items()} == {
        name: number for number, name in enumerate(names, 1)
    }


def test_the_queue_is_each_annotators_own(tmp_path, offline):
    study = scene_study(tmp_path, 10, shape=(20, 30), annotators_per_image=1, unassisted_share=0.2)
    ana, bo = Queue(study, "ana"), Queue(study, "bo")
    assert ana.pending() != bo.pending()
    assert [ana.is_unassisted(item) for item in study.items] == [
        bo.is_unassisted(item) for item in study.items
    ]
    assert sum(map(ana.is_unassisted, study.items)) == 2
    ana.skip(first := ana.pending()[0])
    assert Queue(study, "ana").pending()[-1] == first
    scribble(work := open_annotation(ana, wanted := bo.pending()[0], offline))
    work.close()
    assert bo.pending()[-1] == wanted
    bo.priority = {bo.pending()[4].id: 1.0}
    assert bo.pending()[0].id in bo.priority


def test_help_is_independent_and_unspoiled(study, offline):
    assert begin(study, offline, "ana").record.seed != begin(study, offline, "bo").record.seed
    seen = {"trained_on": (fingerprint(study.items[0].read()),)}
    tuned = Model(
        "tuned",
        offline.config.model_copy(update=seen | {"ancestors": ("offline",)}),
        offline.weights,
    )
    assert [begin(study, tuned, index=index).record.model for index in (0, 1)] == [
        "offline",
        "tuned",
    ]
    orphan = Model("orphan", offline.config.model_copy(update=seen), offline.weights)
    assert begin(study, orphan).record.start == "superpixels"


def test_undoing_a_restart_restores_its_record(study, offline):
    work = begin(study, offline)
    work.restart(np.full((96, 144), 7), start="masks")
    assert work.record.start == "masks"
    work.editor.undo()
    assert work.record.start == "sample"


def test_the_planes_of_a_stack_are_finished_one_by_one(tmp_path, offline):
    (tmp_path / "images").mkdir()
    planes = np.stack([field(seed, (48, 48), 3)[0] for seed in range(3)])
    tifffile.imwrite(
        tmp_path / "images" / "cells.tif", planes, imagej=True, metadata={"axes": "ZYX"}
    )
    study = sst.Study(tmp_path)
    begin(study, offline, index=1).finish()
    assert [example.name for example in study.examples()] == ["cells.plane-1"]
    assert np.array_equal(study.examples()[0].image()[..., 0], planes[1])


def test_the_consensus_is_stored_apart(tmp_path, offline):
    study = scene_study(tmp_path, 1, ["ana", "bo", "cy"])
    assert (
        open_consensus(study, study.items[0], offline).finish()
        == tmp_path / "consensus" / "scene0.png"
    )
    assert sorted(study.examples()[0].truths()) == ["ana", "bo", "cy"]


def test_a_class_map_keeps_its_meaning(study, offline):
    study.configure(classes=["sky", "tree", "road"])
    item = study.items[0]
    work = open_class_map(Queue(study, "ana"), item, item.read(), offline.predict(item.read()))
    work.editor.labels[0, :3] = 1, 2, 3
    work.finish()
    study.configure(classes=["road", "sky"], groupings={"one": {"all": ["*"]}, "parts": {}})
    assert study.read_class_map(study.label_files(CLASS_MAPS)[item]["ana"])[0, :4].tolist() == [
        2,
        0,
        1,
        0,
    ]
    truths = {name: labels[0, :3].tolist() for name, labels in study.examples()[0].truths().items()}
    assert truths == {"ana: one": [3, -1, 3], "ana: parts": [2, -1, 1]}


@pytest.mark.parametrize(
    ("zero", "expected"), [("background", [0, 4]), ("unlabelled", [-1, 4]), ("segment", [1, 5])]
)
def test_the_meaning_of_zero(study, zero, expected):
    study.configure(zero=zero)
    assert study.as_truth(np.array([0, 4])).tolist() == expected


def test_settings_as_people_save_them(tmp_path):
    typed = '# ours\r\nannotators_per_image = "2"\r\nclasses = [" café ", 7,]\r\n'
    typed += '[class_colours]\r\n7 = "#ff0000"\r\n'
    (tmp_path / "study.toml").write_bytes(typed.encode("utf-8-sig"))
    assert read_settings(tmp_path).classes == ("café", "7")
    update_settings(tmp_path, blind=False)
    assert (read_settings(tmp_path).annotators_per_image, read_settings(tmp_path).blind) == (
        2,
        False,
    )
    assert "# ours" in (tmp_path / "study.toml").read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"anotators = 2", "'anotators'.*no such setting"),
        ("name = “curly”".encode(), "line 1"),
        ("name = 'é'".encode("cp1252"), "UTF-8"),
        ("blind = true".encode("utf-16"), "UTF-8"),
        (b"classes = ['a', 'a']", "twice"),
        (b"version = 2", "upgrade"),
    ],
)
def test_faulty_settings_name_their_cause(content, cause, tmp_path):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(sst.InputError, match=cause):
        read_settings(tmp_path)
