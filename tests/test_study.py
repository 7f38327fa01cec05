"""The store: files that survive crashes, other users and settings as people type them."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from making import grid_trees, save, scene_study

import sst_napari as sst
from sst_napari.io.layout import ANNOTATIONS
from sst_napari.progress import Cancelled
from sst_napari.study.settings import read_settings, update_settings
from sst_napari.study.slots import Record
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.classes import ClassList
from sst_napari.workflow.lead import Lead


@pytest.fixture
def study(tmp_path):
    return scene_study(tmp_path / "study", annotators_per_image=2)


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
        (b"[class_colors]", "there is 'class_colours'"),
        (b"channel_axis = 'last'", "a whole number, or 'none'"),
        (b"classes = 'a, b'", "a list"),
        (b"[class_colours]\nmodel = 'nuclei'", "model belongs above"),
        (b"[class_colours]\ncell = 'red'", "no colour"),
        ("name = “curly”".encode(), "line 1"),
        ("name = 'é'".encode("cp1252"), "UTF-8"),
        ("blind = true".encode("utf-16"), "UTF-8"),
        (b"classes = ['a', 'a']", "twice"),
        (b"version = 99", "upgrade"),
    ],
)
def test_faulty_settings_name_their_cause(content, cause, tmp_path):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(sst.InputError, match=cause):
        read_settings(tmp_path)


def test_settings_that_change_at_once_all_survive(study):
    def add(number):
        ClassList(sst.Study(study.folder)).add(f"class {number}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(24)))
    assert sorted(study.settings.classes) == sorted(f"class {k}" for k in range(24))
    assert study.settings.version == 1


def test_a_class_map_laid_out_by_hand_keeps_its_classes_when_the_list_changes(study):
    study.configure(classes=["sky", "tree", "road"])
    save(study.folder / "class_maps/ana/scene0.png", np.resize(np.uint8([1, 2, 3]), (96, 144)))

    def names():
        file = study.files_of(study.items[0], "class_maps")["ana"]
        return [(None, *study.settings.classes)[k] for k in study.read_class_map(file)[0, :3]]

    ClassList(study).remove("sky")
    assert names() == [None, "tree", "road"]
    ClassList(study).add("pond", "sky")
    study.configure(classes=["road", "sky", "pond", "tree"])
    assert names() == ["sky", "tree", "road"]


def test_a_name_in_another_case_or_unicode_form_is_the_same_file(tmp_path):
    save(tmp_path / "images" / "caf\u00e9.png", np.zeros((8, 8), np.uint8))
    save(tmp_path / "annotations/ana/CAFE\u0301.PNG", np.full((8, 8), 5, np.uint8))
    study = sst.Study(tmp_path)
    assert study.examples()[0].truths()["ana"].all() and not study.orphans()
    study.slot(ANNOTATIONS, "ana", study.items[0]).watch().write(np.full((8, 8), 9), Record())
    assert [path.name for path in tmp_path.glob("annotations/ana/[!.]*")] == ["caf\u00e9.png"]
    assert len(list(tmp_path.glob("history/annotations/ana/*"))) == 1


def test_a_cancelled_study_leaves_nothing_and_a_second_try_works(study, tmp_path):
    def cancel(step, share):
        if share:
            raise Cancelled

    (tmp_path / "empty").mkdir()
    for folder in (tmp_path / "new", tmp_path / "empty"):
        with pytest.raises(Cancelled):
            sst.Study.create(folder, study.folder / "images", cancel)
        assert not list(folder.glob("*")) and not list(tmp_path.glob(".*"))
        assert len(sst.Study.create(folder, study.folder / "images", name="x").items) == 3


def test_the_annotator_past_the_limit_is_refused_and_the_others_go_on(study):
    for number in range(100):
        Lead(study).add_annotator(f"reader {number}")
    with pytest.raises(sst.InputError, match="limit of 100"):
        Annotator(study, "late", grid_trees)
    (study.folder / "drafts" / "copied in").mkdir()
    reader = Annotator(study, "reader 7", grid_trees)
    reader.open()
    reader.finish()
    assert len(study.examples()) == 1


def work_as(user, folder):
    os.setgroups([4000])
    os.setgid(user)
    os.setuid(user)
    os.umask(0o022)
    study = sst.Study(folder)
    ClassList(study).add(f"class {user}")
    for name in (f"user {user}", "both"):
        annotator = Annotator(study, name, grid_trees)
        for _ in range(2):
            annotator.open(study.items[0]).editor.labels[0, 0] = user
            annotator.open_class_map().finish()
            annotator.finish()
    Lead(study).edit_consensus(study.items[0], grid_trees).finish()
    Lead(study).set_role(study.items[0], "check")


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="Only root can be others.")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_two_users_share_a_group_writable_study(study):
    def as_root(folder):
        """Compiles and imports all that is needed, since the others may not read the install."""
        annotator = Annotator(sst.Study(folder), "root", grid_trees)
        annotator.open(annotator.study.items[0]).editor.labels[0, 0] = 9
        annotator.open_class_map().finish()
        annotator.finish()
        Lead(annotator.study).edit_consensus(annotator.study.items[0], grid_trees).finish()

    study.configure(unassisted_share=0.3)
    with tempfile.TemporaryDirectory() as outer:
        Path(outer).chmod(0o755)
        folder = shutil.copytree(study.folder, Path(outer, "study"))
        as_root(study.folder)
        os.chown(folder, 0, 4000)
        folder.chmod(0o775)
        for user in (4001, 4002):
            child = multiprocessing.get_context("fork").Process(target=work_as, args=(user, folder))
            child.start()
            child.join()
            assert child.exitcode == 0
        shared = sst.Study(folder)
        assert shared.settings.classes == ("class 4001", "class 4002")
        assert shared.examples()[0].truths()["both"][0, 0] == 4002
