"""What version 1 stored opens in every later release, and a damaged file gives a clear error.

The files under fixtures/ are frozen: migrate the readers, never the files.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from making import grid_trees

import sst_napari as sst
from sst_napari.classes.classifier import load_classifier
from sst_napari.metrics.segmentations import object_f1
from sst_napari.study.review import review
from sst_napari.study.slots import Record
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.queue import Queue


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "fixtures" / "version1", tmp_path / "version1")


def use_tree(folder):
    tree = sst.load_tree(folder / "tree.npz")
    sst.Editor(tree.refine(max_swaps=1)).split((0, 0), (40, 40))
    return tree


def use_study(folder):
    result = review(folder / "study")
    study = sst.Study(folder / "study")
    return result, Queue(study, "reading-2").pending()


def use_classifier(folder):
    return load_classifier(folder / "classifier").predict(
        sst.read_image(folder / "study" / "images" / "scene0.png")
    )


def test_the_tree(stored):
    tree = use_tree(stored)
    assert (tree.leaf_count, tree.bias, tree.saw_truths) == (30, 0.5, True)
    assert np.array_equal(tree.segmentation(), sst.read_labels(stored / "tree-segmentation.png"))


def test_the_study(stored):
    result, pending = use_study(stored)
    assert not result.problems
    assert [(work.annotator, work.segments, work.record.start) for work in result.annotations] == [
        ("reading-1", 10, "masks"),
        ("reading-2", 7, "masks"),
    ]
    assert list(result.class_pixels) == ["reading-1"]
    draft = Annotator(sst.Study(stored / "study"), "reading-2", grid_trees).open(pending[0])
    assert (draft.editor.labels[0, 0], draft.record.strokes) == (300, 1)


def test_the_model_and_the_classifier(stored):
    (folder,) = (stored / "classifier").glob("model-*")
    picture = sst.read_image(stored / "study" / "images" / "scene0.png")
    truth = sst.read_labels(stored / "study" / "annotations" / "reading-1" / "scene0.png")
    assert sst.hellinger(sst.load_model(folder).predict(picture), [truth]) < 0.1
    assert np.mean(use_classifier(stored) == truth) > 0.9


def test_the_field_model(stored):
    model = sst.load_model(stored / "field-model")
    labels = model.predict(sst.read_image(stored / "field.png")).segmentation()
    expected = sst.read_labels(stored / "field-segmentation.png")
    assert object_f1(labels, expected) == 1
    assert np.mean((labels > 0) == (expected > 0)) > 0.995


@pytest.mark.parametrize(
    ("pattern", "use"),
    [
        ("tree.npz", use_tree),
        ("classifier/classifier.json", use_classifier),
        ("classifier/*.safetensors", use_classifier),
        ("classifier/model-*/model.json", use_classifier),
        ("classifier/model-*/*.safetensors", use_classifier),
        ("study/study.toml", use_study),
        ("study/images/scene0.png", use_study),
        ("study/annotations/reading-1/scene0.png", use_study),
        ("study/drafts/reading-2/skipped.json", use_study),
    ],
)
def test_damage_is_an_input_error_or_harmless(pattern, use, stored, random):
    (path,) = stored.glob(pattern)
    whole, noticed = path.read_bytes(), 0
    for turn in range(16):
        content = bytearray(whole[: random.integers(1, len(whole))] if turn % 2 else whole)
        content[random.integers(len(content))] = random.integers(256)
        path.write_bytes(content)
        try:
            result = use(stored)
            noticed += use is use_study and bool(result[0].problems)
        except sst.InputError as error:
            noticed += 1
            assert "\n" not in str(error)
    assert noticed >= 6


def test_a_tree_with_wrong_entries_is_refused(stored):
    with np.load(stored / "tree.npz") as file:
        arrays = dict(file)
    for name, value in arrays.items():
        for wrong in (
            np.array("text"),
            -np.ones_like(value, float),
            np.atleast_1d(value)[:-1],
            np.array([None]),
            value * np.nan,
        ):
            np.savez(stored / "tree.npz", **arrays | {name: wrong})
            with suppress(sst.InputError):
                assert np.isfinite(use_tree(stored).marginals).all(), name


def test_a_newer_version_asks_for_an_upgrade(stored):
    np.savez(stored / "tree.npz", version=99)
    for path in [
        *stored.glob("classifier/model-*/model.json"),
        stored / "classifier" / "classifier.json",
    ]:
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"version": 99, "new": 1}))
        with pytest.raises(sst.InputError, match="upgrade"):
            use_classifier(stored)
    with pytest.raises(sst.InputError, match="upgrade"):
        use_tree(stored)
    study = sst.Study(stored / "study")
    study.slot("annotations", "later", study.items[0]).write(
        np.ones((48, 72), int), Record(version=99)
    )
    assert "upgrade" in use_study(stored)[0].problems[0]
