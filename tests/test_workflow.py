"""One annotator's way through a study, and the lead's actions."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import tifffile
from making import field, grid_trees, same_partition, save, scene_study

import sst_napari as sst
from sst_napari.arrays import fingerprint
from sst_napari.errors import ConflictError
from sst_napari.io.layout import CLASS_MAPS
from sst_napari.model.model import Model
from sst_napari.study import slots
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.classes import ClassList
from sst_napari.workflow.gestures import Gestures
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.seat import Seat
from sst_napari.workflow.suggestions import ModelTrees
from sst_napari.workflow.unassisted import is_unassisted

SMALL = (20, 30)


@pytest.fixture
def study(tmp_path):
    return scene_study(tmp_path / "study", annotators_per_image=2)


def window(study, name="ana", index=0, trees=grid_trees):
    """An annotator in a process of their own, on an image."""
    annotator = Annotator(sst.Study(study.folder), name, trees)
    annotator.open(None if index is None else study.items[index])
    return annotator


def scribble(draft, label=999):
    draft.editor.labels[10:20, 10:20] = label
    draft.editor.commit()


def ids(items):
    return [item.id for item in items]


def test_only_finished_work_counts_and_it_records_its_making(study, offline):
    ana = window(study, trees=ModelTrees(offline))
    ana.draft.editor.split((2, 2), (2, 9))
    scribble(draft := ana.draft)
    ana.stop()
    assert not study.examples()
    resumed = window(study).draft
    assert np.array_equal(resumed.editor.labels, draft.editor.labels)
    resumed.finish()
    assert np.array_equal(study.examples()[0].truths()["ana"], draft.editor.labels)
    record = study.files_of(study.items[0])["ana"].record()
    assert (record.annotator, record.gestures, record.strokes) == ("ana", 1, 1)
    assert (record.model, record.start) == ("offline", "sample")
    assert 0 < record.changed < 0.5
    assert resumed.slot.path is None


def test_an_undone_edit_stays_undone(study):
    scribble(draft := window(study).draft)
    draft.save()
    draft.editor.undo()
    draft.close()
    assert 999 not in window(study).draft.editor.labels


def test_a_replaced_annotation_is_kept(study):
    first = window(study).draft.finish().read_bytes()
    scribble(draft := window(study).draft, 70_000)
    assert draft.finish().suffix == ".tif"
    assert [path.read_bytes() for path in (study.folder / "history").rglob("*.png")] == [first]
    assert study.examples()[0].truths()["ana"].max() == 70_000


@pytest.mark.parametrize("first", ["save", "finish"])
@pytest.mark.parametrize("second", ["save", "finish"])
def test_two_windows_keep_both_versions_and_say_so(study, first, second):
    one, other = window(study), window(study)
    scribble(one.draft, 500)
    getattr(one, first)()
    scribble(other.draft, 600)
    if (first, second) == ("save", "finish"):
        other.finish()
        assert "Another window" in other.take_notices()[0]
    else:
        with pytest.raises(ConflictError, match="Another window"):
            getattr(other, second)()
    (aside,) = (study.folder / "conflicts").rglob("*.png")
    assert {sst.read_labels(aside).max(), window(study).draft.editor.labels.max()} == {500, 600}


@pytest.mark.parametrize("clock_error", [0, 3600])
def test_an_old_draft_that_comes_back_loses_to_the_finished_annotation(
    study, tmp_path, monkeypatch, clock_error
):
    class FastClock(datetime):
        @classmethod
        def now(cls, zone=UTC):
            return datetime.now(zone) + timedelta(seconds=clock_error)

    with monkeypatch.context() as patch:
        patch.setattr(slots, "datetime", FastClock)
        scribble(draft := window(study).draft, 500)
        draft.close()
    shutil.copytree(study.folder / "drafts", tmp_path / "laptop")
    scribble(draft := window(study).draft, 600)
    draft.finish()
    shutil.copytree(
        tmp_path / "laptop", study.folder / "drafts", dirs_exist_ok=True, copy_function=shutil.copy
    )
    assert "scene0" not in ids(Annotator(study, "ana", grid_trees).queue.pending())
    ana = window(study)
    assert ana.draft.editor.labels.max() == 600
    assert "history" in ana.take_notices()[0]
    shutil.copytree(tmp_path / "laptop", study.folder / "drafts", dirs_exist_ok=True)
    scribble(ana.draft, 700)
    ana.stop()
    assert window(study, index=None).draft.editor.labels.max() == 700


def test_a_full_disk_is_raised_and_loses_nothing(study, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    ana = window(study)
    whole = ana.draft.finish().read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        scribble(ana.draft)
        for action in (ana.save, ana.finish, ana.skip, ana.open, ana.stop):
            with pytest.raises(OSError, match="No space"):
                action()
    assert ana.draft.final.path.read_bytes() == whole
    assert 999 in sst.read_labels(ana.draft.finish())


def test_a_replaced_image_is_reported(study):
    window(study).finish()
    save(study.items[0].path, study.items[1].read())
    for reading in (study.examples()[0].truths, lambda: window(study)):
        with pytest.raises(sst.InputError, match="was replaced"):
            reading()


def test_a_damaged_image_is_named_once_and_does_not_block_the_queue(study):
    study.items[1].path.write_bytes(b"damaged")
    ana, told = Annotator(study, "ana", grid_trees), []
    while ana.open():
        ana.finish()
    told += ana.take_notices()
    assert len(study.examples()) == 2
    assert len(told) == 1 and "scene1.png" in told[0]


def test_people_at_once_complete_images_early_and_none_twice_over(tmp_path):
    study = scene_study(tmp_path, 6, shape=SMALL, annotators_per_image=2)
    with ThreadPoolExecutor() as pool:
        team = list(pool.map(lambda name: window(study, name, None), "abcdef"))
        assert len({annotator.draft.item.id for annotator in team}) == 3
        list(pool.map(Annotator.finish, team))
    assert [len(example.sources) for example in study.examples()] == [2, 2, 2]
    for annotator in team[:2]:
        while annotator.open():
            annotator.finish()
    assert (team[1].counts.annotations, team[1].counts.needed) == (12, 12)
    assert window(study, "late", None).draft is None


def test_the_queue_is_each_annotators_own(tmp_path):
    study = scene_study(tmp_path, 10, shape=SMALL, annotators_per_image=1)
    ana, bo = (Annotator(study, name, grid_trees) for name in ("ana", "bo"))
    assert ana.queue.pending() != bo.queue.pending()
    first = ana.open().item
    ana.skip()
    assert Annotator(study, "ana", grid_trees).queue.pending()[-1] == first
    scribble(ana.open(wanted := bo.queue.pending()[0]))
    ana.stop()
    assert bo.queue.pending()[-1] == wanted
    bo.queue.priority = {bo.queue.pending()[4].id: 1.0}
    assert bo.open().item.id in bo.queue.priority


def test_no_image_changes_sides_when_images_are_added(tmp_path):
    study = scene_study(tmp_path, 10, shape=SMALL, unassisted_share=0.2)
    before = {item.id: is_unassisted(study, item) for item in study.items}
    assert [name for name in sorted(before, key=fingerprint) if before[name]] == sorted(
        before, key=fingerprint
    )[:2]
    for number in range(300):
        shutil.copy(study.items[0].path, tmp_path / "images" / f"more{number}.png")
    after = {item.id: is_unassisted(study, item) for item in study.items}
    assert before.items() <= after.items()
    assert sum(after.values()) == pytest.approx(62, abs=20)


def test_supplied_masks_are_used_and_nobody_alone_is_unassisted_by_default(tmp_path):
    study = scene_study(tmp_path / "study", 10, shape=SMALL, unassisted_share=None)
    (bare,) = [item for item in study.items if is_unassisted(study, item)]
    save(tmp_path / "masks" / f"{bare.id}_cp_masks.png", np.tri(*SMALL, dtype=np.uint8) * 7 + 1)
    ana = Annotator(study, "ana", grid_trees)
    assert ana.open(bare).record.start == "superpixels"
    assert ana.use_masks(tmp_path / "masks")
    assert (ana.open(bare).record.start, ana.draft.editor.labels.max()) == ("masks", 8)
    study.configure(annotators_per_image=1)
    assert not is_unassisted(study, bare)


def test_an_unassisted_field_starts_with_no_objects(tmp_path):
    image, truth = field(0)
    save(tmp_path / "in" / "well.png", image)
    study = sst.Study.create(tmp_path / "study", tmp_path / "in", unassisted_share=1)
    ana = Annotator(study, "ana", ModelTrees(sst.load_model("nuclei")))
    editor = ana.open().editor
    assert not editor.labels.any() and "each object" in ana.about.advice
    editor.add(np.argwhere(truth == 1).mean(axis=0))
    assert np.mean((editor.labels > 0) != (truth == 1)) < 0.003
    assert ana.draft.record.start == "superpixels"


@pytest.mark.parametrize("help_by", ["looking", "restarting"])
def test_help_stays_on_record(study, help_by):
    study.configure(unassisted_share=1)
    ana = window(study)
    if help_by == "looking":
        ana.draft.note_samples_seen()
    else:
        ana.restart("best")
        assert ana.draft.record.start == "best"
        ana.draft.editor.undo()
    ana.skip()
    ana.open()
    ana.back()
    ana.restart("superpixels")
    ana.finish()
    assert study.files_of(study.items[0])["ana"].record().start == "superpixels, with samples seen"


def test_help_is_independent_and_from_a_model_that_does_not_know_the_answer(study, offline):
    assert window(study, "ana").draft.record.seed != window(study, "bo").draft.record.seed
    seen = {"trained_on": (fingerprint(study.items[0].read()),)}

    def record(index, **history):
        model = Model("tuned", offline.config.model_copy(update=seen | history), offline.weights)
        return window(study, index=index, trees=ModelTrees(model)).draft.record

    assert [record(k, ancestors=("offline",)).model for k in (0, 1)] == ["offline", "tuned"]
    assert record(0).start == "superpixels"


def test_a_plane_opens_on_its_stacks_labels_and_is_finished_alone(tmp_path):
    images, masks = map(np.stack, zip(*(field(k, (48, 48), 3) for k in range(5)), strict=True))
    for path, stack in (("images", images), ("annotations/ana", masks.astype("u2"))):
        (tmp_path / path).mkdir(parents=True)
        tifffile.imwrite(tmp_path / path / "a.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    study = sst.Study(tmp_path)
    ana = window(study, index=1)
    assert np.array_equal(ana.draft.editor.labels, masks[1])
    scribble(ana.draft)
    ana.finish()
    masks[1, 10:20, 10:20] = 999
    assert np.array_equal([example.truths()["ana"] for example in study.examples()], masks)


def test_two_windows_add_classes_and_everyones_marks_survive(study):
    study.configure(classes=["sky"])
    maps = [window(study, name).open_class_map() for name in ("ana", "bo")]
    for marks, name in zip(maps, ("tree", "road"), strict=True):
        marks.legend.classes.add(name)
        marks.editor.labels[0, 0] = marks.legend.label_of(name)
    for marks in maps:
        marks.finish()
    files = study.files_of(study.items[0], CLASS_MAPS)
    assert study.settings.classes == ("sky", "tree", "road")
    assert [study.read_class_map(files[name])[0, 0] for name in ("ana", "bo")] == [2, 3]


def test_marks_keep_their_class_when_another_window_removes_one(study):
    study.configure(classes=["sky", "tree", "road"])
    marks = window(study).open_class_map()
    marks.editor.labels[0, :3] = 1, 2, 3
    colours = ClassList(study).colours(["tree", "road"])
    ClassList(study).remove("sky")
    assert marks.legend.classes.colours(["tree", "road"]) == colours
    marks.legend.classes.recolour("road", "#123456")
    marks.finish()
    file = study.files_of(study.items[0], CLASS_MAPS)["ana"]
    assert study.settings.classes == ("tree", "road")
    assert study.read_class_map(file)[0, :4].tolist() == [0, 1, 2, 0]
    window(study).open_class_map().finish()
    study.configure(classes=["road", "sky"], groupings={"one": {"all": ["*"]}, "parts": {}})
    truths = {name: labels[0, :3].tolist() for name, labels in study.examples()[0].truths().items()}
    assert truths == {"ana: one": [3, -1, 3], "ana: parts": [2, -1, 1]}


def test_a_stroke_on_the_background_is_a_new_object(study):
    gestures, editor = Gestures(), window(study).draft.editor
    editor.replace(np.tri(96, 144, dtype=int) * 7)
    gestures.open(editor)
    gestures.choose_tool("brush")
    assert (gestures.label_to_paint((50, 0)), gestures.label_to_paint((0, 50))) == (7, 8)
    editor.labels[0, 50] = 8
    assert gestures.label_to_paint((0, 90)) == 9
    gestures.chosen_label = 7
    assert gestures.label_to_paint((0, 90)) == 7


def test_nobody_who_annotates_blind_reaches_the_leads_actions(study):
    seat = Seat(study)
    seat.start("ana", grid_trees)
    assert seat.may_see(["ana"]) and not seat.may_see(["ana", "bo"]) and not seat.may_see()
    with pytest.raises(sst.InputError, match="blind"):
        seat.lead()
    sst.Study(study.folder).configure(blind=False)
    assert seat.lead().status().needed == 6


def test_assigned_images_go_to_their_annotators_alone(study):
    Lead(study).assign(study.items[2:], ["bo"])
    assert window(study, "bo", None).draft.item.id == "scene2"
    assert "scene2" not in ids(window(study).queue.pending())
    with pytest.raises(sst.InputError, match="assigned"):
        window(study, "ana", 2)
    assert Lead(study).status().needed == 5
    Lead(study).assign(study.items, [])
    assert len(window(study).queue.pending()) == 3


def test_practice_shows_the_reference_and_checks_score_unseen(tmp_path):
    study = scene_study(tmp_path, 9, shape=SMALL, start="best", annotators_per_image=1)
    lead, (practice, check) = Lead(study), study.items[:2]
    with pytest.raises(sst.InputError, match="no reference"):
        lead.set_role(practice, "practice")
    for item, role in ((practice, "practice"), (check, "check")):
        lead.edit_consensus(item, grid_trees).finish()
        lead.set_role(item, role)
    ana, shown = Annotator(study, "ana", grid_trees), {}
    while draft := ana.open():
        if draft.item == check:
            draft.editor.merge((0, 0), (19, 0))
        shown[draft.item.id] = ana.about.is_practice, ana.finish()
    assert list(shown).index(practice.id) == 0 and list(shown).index(check.id) == 2
    assert [name for name, seen in shown.items() if any(seen)] == [practice.id]
    assert shown[practice.id][1].scores["covering"] == 1
    assert practice.id not in [example.name for example in study.examples()]
    # Covering is (1/2 × 2/3 + 1/4 × 1/3 + 1/4) one way, and (3/4 × 2/3 + 1/4) the other.
    assert lead.status().annotators["ana"].check_score == pytest.approx((2 / 3 + 3 / 4) / 2)
    assert set(ids(window(study, "bo", None).queue.pending())) == {practice.id, check.id}


def test_flags_reach_the_lead_and_what_is_sent_back_comes_first(study):
    ana, lead, item = window(study), Lead(study), study.items[0]
    ana.flag("=out of <focus>")
    ana.finish()
    lead.send_back(item, "ana", "Part the hill.")
    image = lead.status().images[item.id]
    assert (image.flags, image.returned) == ({"ana": "=out of <focus>"}, {"ana": "Part the hill."})
    assert (ana.open().item, ana.about.returned) == (item, "Part the hill.")
    with pytest.raises(sst.InputError, match="2000"):
        ana.flag("x" * 2001)
    ana.finish()
    lead.dismiss_flag(item, "ana")
    image = lead.status().images[item.id]
    assert not image.flags and not image.returned and ana.open().item != item


def test_added_images_leave_the_others_names_alone(study, tmp_path):
    ana, picture = window(study), study.items[0].read()
    ana.finish()
    (tmp_path / "notes.png").write_text("No image.")
    paths = [save(tmp_path / "SCENE0.jpg", picture), study.items[1].path, tmp_path / "notes.png"]
    added, notes = Lead(study).add_images(paths)
    assert [path.name for path in added] == ["SCENE0 (2).jpg"] and len(notes) == 3
    assert sorted(ids(ana.queue.pending())) == ["SCENE0 (2)", "scene1", "scene2"]


def test_the_consensus_takes_one_persons_version_of_a_region_and_is_stored_apart(tmp_path):
    save(tmp_path / "images" / "a.png", np.zeros((4, 12), np.uint8))
    joined, parted = [1] * 6 + [2] * 3 + [0] * 3, [5] * 2 + [6] * 2 + [7] * 5 + [0, 8, 8]
    for name, row in {"ana": joined, "bo": joined, "cy": parted}.items():
        save(tmp_path / "annotations" / name / "a.png", np.uint8([row] * 4))
    lead = Lead(study := sst.Study(tmp_path))
    draft = lead.edit_consensus(study.items[0], grid_trees)
    assert same_partition(draft.editor.labels[0], np.array(joined))
    draft.take_version("cy", (0, 0))
    assert same_partition(draft.editor.labels[0], np.array([*parted[:9], 0, 0, 0]))
    draft.take_version("cy", (0, 11))
    assert same_partition(draft.editor.labels[0], np.array(parted))
    draft.take_version("ana", (0, 11))
    assert not draft.editor.labels[:, 9:].any()
    assert draft.finish() == tmp_path / "consensus" / "a.png"
    assert sorted(study.examples()[0].truths()) == ["ana", "bo", "cy"]
    lead.take_as_consensus(study.items[0], "cy")
    assert lead.consensus(study.items[0])[0].tolist() == parted


def test_pairs_that_cannot_inform_a_score_are_left_out_and_counted(tmp_path):
    cell, blank = np.pad(np.full((4, 4), 3, np.uint8), 6), np.zeros((16, 16), np.uint8)
    for name, masks in {
        "same": (cell, cell),
        "half": (cell, blank),
        "none": (blank, blank),
    }.items():
        save(tmp_path / "images" / f"{name}.png", blank)
        for annotator, mask in zip(("ana", "bo"), masks, strict=True):
            save(tmp_path / "annotations" / annotator / f"{name}.png", mask)
    lead = Lead(study := sst.Study(tmp_path))
    lead.take_as_consensus(study.item("half"), "ana")
    review = lead.review()
    assert (len(review.pairs), review.empty_pairs) == (2, 1)
    assert review.by_help()["all pairs"].scores["dice"].mean == 0.5
    assert [row.scores["dice"].mean for row in review.by_consensus().values()] == [1, 0]
    lead.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "left out of the scores: 1." in page and "Stored consensus" in page
    study.configure(zero="unlabelled")
    assert (len(lead.review().pairs), lead.review().disjoint_pairs) == (1, 2)


def test_tools_with_a_trail_act_on_release_and_finish_points_out_strays(study):
    gestures, ana = Gestures(), window(study)
    gestures.open(editor := ana.draft.editor)
    editor.replace(np.ones((96, 144), int))

    def draw(tool, *points):
        if tool != gestures.tool:
            gestures.run(tool)
        gestures.press(points[0])
        for point in points[1:]:
            gestures.drag(point)
        gestures.release()
        return len(np.unique(editor.labels))

    assert draw("cut", (5, 30), (40, 36), (90, 30)) == 2
    assert draw("box", (1, 73), (30, 100), (46, 142)) == 3
    assert draw("trace", (60, 60)) == 3 and gestures.path == [(60, 60)]
    assert draw("trace", (80, 100)) == 4 and not gestures.path
    assert draw("sweep", (2, 2), (60, 60), (80, 100), (20, 100)) == 1
    editor.labels[3, 3] = 77
    ana.finish()
    assert "stray fragments (1)" in ana.take_notices()[0]
