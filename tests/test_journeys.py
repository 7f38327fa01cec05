"""Three new users, from the first click to their result, in a real window."""

from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from making import field, same_partition, save, scene_study
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QDialog, QSpinBox

import sst_napari as sst
from sst_napari.drawing import LIT_COLOURS
from sst_napari.metrics.segmentations import object_f1
from sst_napari.study.exporting import export

SHIFT = Qt.KeyboardModifier.ShiftModifier


def test_a_researcher_debugs_a_tree(user, answer, tmp_path):
    study = scene_study(tmp_path / "study", 1, ["a", "b", "c", "d"], (160, 240))
    export(study, tmp_path / "bsds", "mat")
    truths, session = study.examples()[0].labels(), user.session
    answer(study.items[0].path)
    user.click("Open…")
    user.segment()
    explore = user.bench.panel("Explore")
    assert same_partition(user.layer("sample").data, session.mixture.sample(1, seed=0)[0])
    user.press(explore.one_tree)
    explore.bias.setValue(-200)
    user.key(Qt.Key.Key_N)
    user.key(Qt.Key.Key_K)
    kept = user.viewer.layers["sample 1, bias -4.0"].data
    assert same_partition(kept, session.tree.sample(1, seed=1)[0])
    assert same_partition(user.layer("sample").data, kept)
    explore.segments.setValue(12)
    assert session.tree.expected_segments == pytest.approx(12, abs=0.5)
    user.press(explore.reset)
    user.press(explore.gallery[3])
    assert session.seed == 3

    user.at_node(root := 398, "hover")
    assert session.lit == tuple(session.tree.children[-1])
    assert all(user.drawn(colour).any() for colour in LIT_COLOURS)
    user.drag((20, 30))
    assert session.selected == session.tree.superpixels[20, 30]
    assert explore.nodes.cells.rows[-1][0] == str(root)
    lines = user.layer("outlines").data.copy()
    for name in ("borders", "uncertainty"):
        user.press(explore.overlays[name])
    assert user.layer("map").data.any() and np.any(user.layer("outlines").data != lines)

    user.viewer.open(str(tmp_path / "bsds" / "scene0.mat"), plugin="sst-napari")
    compare, first = user.tab("Compare"), session.tree
    assert compare.scores.cells.rows[0][:2] == ["Hellinger", f"{sst.hellinger(first, truths):.4f}"]
    user.press(compare.pin)
    for page in (1, 3, 2):
        compare.pages.setCurrentIndex(page)
        user.settle()
    user.click_row(compare.worst, 0)
    assert str(session.selected) == compare.worst.cells.rows[0][0]

    refine = user.tab("Refine")
    user.choose(refine.guide, "4 ground truths")
    user.click_row(refine.candidates, 0)
    user.press(refine.swap)
    assert sst.hellinger(session.tree, truths) < sst.hellinger(first, truths)
    user.press(refine.run)
    refine.history.setValue(0)
    assert np.array_equal(session.tree.children, first.children)
    refine.history.setValue(refine.history.maximum())
    user.at_node(root, "hover", "press", "release")
    user.drag((20, 30))
    assert "contains" in refine.picked.text() and not refine.swap.isEnabled()
    figures = {"view": 2, "samples": 8, "dendrogram": 0, "swaps": 4}
    for (name, pictures), action in zip(
        figures.items(), user.bench.figure.menu().actions(), strict=True
    ):
        answer(tmp_path / f"{name}.svg", tmp_path / f"{name}.png")
        for _ in range(2):
            action.trigger()
            user.settle()
        drawn = ElementTree.parse(tmp_path / f"{name}.svg")
        assert len(drawn.findall(".//{*}image")) == pictures
        assert len(np.unique(sst.read_image(tmp_path / f"{name}.png"))) > 10
    answer(tmp_path / "refined.npz")
    user.press(refine.save)
    assert sst.load_tree(tmp_path / "refined.npz").saw_truths

    user.tab("Compare")
    compare.pages.setCurrentIndex(0)
    user.settle()
    assert compare.scores.cells.header[1:] == [
        "This tree\n(saw the truths)",
        "Mixture",
        "Pinned",
        "Annotators",
    ]
    for title, key in {
        "the error": "map",
        "differences": "map",
        "the sample's": "oracle",
        "where": "map",
    }.items():
        user.choose(compare.view, title)
        assert user.layer(key).data.shape == (160, 240)
    assert not user.workspace.message


def test_a_biologist_annotates_trains_and_runs_a_batch(user, answer, tmp_path, monkeypatch):
    cells = {f"well {seed}": field(seed) for seed in range(6)}
    for name, (image, labels) in cells.items():
        (tmp_path / "plate").mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / "plate" / f"{name}.tif", image)
        save(tmp_path / "cellpose" / f"{name}_cp_masks.tif", labels.astype(np.uint16) * 3)

    def fill_in(dialog):
        models = dialog.findChild(QComboBox)
        assert (models.value, models.itemText(0)) == ("offline", "automatic: nuclei")
        dialog.findChild(QSpinBox).setValue(1)
        return True

    monkeypatch.setattr(QDialog, "exec", fill_in)
    annotate, state = user.tab("Annotate"), user.workspace.annotating
    answer(tmp_path / "plate", tmp_path / "cellpose")
    user.click("New study")
    user.type(annotate.name, "Kim")
    user.click("▸ QUEUE")
    user.press(annotate.masks)
    labels, editor = cells[state.work.item.id][1], state.work.editor
    assert np.array_equal(editor.labels, labels * 3)
    assert not state.study.examples()
    user.key(Qt.Key.Key_Q, SHIFT)
    user.drag(np.argwhere(labels == 5).mean(axis=0))
    assert np.array_equal(editor.labels, np.where(labels == 5, 0, labels * 3))
    user.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    for _ in range(5):
        user.press(annotate.finish)
    assert "5 done, 1 to go" in annotate.status.text()

    train = user.tab("Train")
    train.effort.setValue(10)
    user.press(train.start)
    assert "Object F1 on 1 held-out" in train.status.text() and "is in use" in train.status.text()
    assert len(user.workspace.training.curves) == 2
    assert sst.Study(state.study.folder).settings.model == "models/tuned"

    user.tab("Explore")
    user.click("▸ MORE")
    answer(tmp_path / "plate", tmp_path / "out")
    user.click("Segment a folder")
    assert (
        np.mean(
            [
                object_f1(sst.read_labels(tmp_path / "out" / f"{n}.png"), c[1])
                for n, c in cells.items()
            ]
        )
        > 0.85
    )
    assert len(list((tmp_path / "out" / "tables").iterdir())) == 6


def test_three_annotators_finish_a_study_and_report(user, answer, tmp_path):
    study = scene_study(
        tmp_path / "study", 2, instructions="Outline <b>all</b>.", classes=["sky", "land"]
    )
    state = user.workspace.annotating
    for number, name in enumerate(["Ana", "ana", "<b>"]):
        annotate = user.annotate(study.folder, name)
        assert annotate.instructions.text() == "Outline <b>all</b>."
        skipped = state.work.item
        user.key(Qt.Key.Key_Right, SHIFT)
        assert state.work.item != skipped
        user.key(Qt.Key.Key_Left, SHIFT)
        assert state.work.item == skipped
        user.workspace.show_panel("Review")
        user.settle()
        assert "blind" in user.bench.panel("Review").status.text()
        assert user.workspace.reviewing.overview is None
        user.tab("Annotate")
        for _ in range(2):
            user.key(Qt.Key.Key_G)
            user.drag((3, 3), (10 + 5 * number, 130))
            user.key(Qt.Key.Key_Return, SHIFT)
        assert "Nothing is left" in annotate.banner.text()
        user.press(annotate.stop)

    review = user.tab("Review")
    assert "6 segmentations by 3 annotators" in review.status.text()
    user.click_row(review.table, 1)
    assert user.layer("disagreement").data.max() > 0
    user.press(review.consensus)
    user.key(Qt.Key.Key_Q)
    user.drag((3, 3), (90, 3))
    user.press(review.store)
    (stored,) = map(sst.read_labels, (study.folder / "consensus").glob("*.png"))
    assert stored[3, 3] == stored[90, 3]
    answer(tmp_path / "report.html", tmp_path / "export")
    user.press(review.report)
    user.press(review.export)
    assert "with suggestions" in (tmp_path / "report.html").read_text("utf-8")
    assert len(list((tmp_path / "export").rglob("*.png"))) == 7


def test_scribbles_label_the_image_and_then_the_folder(user, answer, tmp_path):
    study = scene_study(tmp_path / "study", 2)
    user.annotate(study.folder, "ana")
    classes = user.tab("Classes")
    user.type(classes.name, "sky")
    user.drag((6, 5), (6, 138))
    assert "Only 'sky'" in classes.status.text()
    user.type(classes.name, "land")
    user.choose(classes.way, "click")
    user.drag((90, 10))
    assert (user.layer("classes").data[25, 2], user.layer("classes").data[80, 135]) == (1, 2)
    for view in ("this class", "uncertainty", "what context"):
        user.choose(classes.view, view)
        assert user.layer("class map").data.shape == (96, 144)
    user.press(classes.accept)
    user.press(classes.finish)
    (stored,) = (study.folder / "class_maps" / "ana").glob("*.png")
    assert np.unique(sst.read_labels(stored)).tolist() == [1, 2]
    answer(
        study.folder / "images", tmp_path / "out", tmp_path / "classifier", tmp_path / "classifier"
    )
    for button in (classes.apply, classes.save, classes.load):
        user.press(button)
    assert [
        sst.read_labels(path)[[3, 92], 70].tolist() for path in (tmp_path / "out").iterdir()
    ] == [[1, 2]] * 2
    assert user.workspace.error is None

    user.workspace.annotating.go_to(None)
    user.choose(classes.view, "classes")
    assert user.workspace.classing.classifier.model.name.startswith("model-")
    assert user.layer("classes").data[[3, 92], 70].tolist() == [1, 2]
