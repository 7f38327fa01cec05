"""What release 0.3.0 stored opens whole in every later one, whatever weights ship with that.

The files under fixtures/version2 are frozen, and `expected.npz` has what that release saw in them.
Their labels are `nuclei`'s of generated pictures, with scripted edits.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from making import grid_trees

import sst_napari as sst
from sst_napari.metrics.segmentations import object_f1
from sst_napari.model.segmenting import segment_files
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.suggestions import ModelTrees

FIXTURES = Path(__file__).parent / "fixtures" / "version2"
EXPECTED = dict(np.load(FIXTURES / "expected.npz"))


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "version2")


@pytest.fixture
def other_nuclei():
    """A model under the shipped one's name, with other weights."""
    tiny = sst.load_model(FIXTURES / "field-model")
    return sst.Model("nuclei", tiny.config, tiny.weights)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*.*") if path.is_file()}


def test_the_tree_of_a_volume():
    tree = sst.load_tree(FIXTURES / "volume-tree.npz")
    assert (tree.spacing, tree.bias) == ((1, 0.5, 0.5), -0.5)
    assert tree.marginals == pytest.approx(EXPECTED["volume_marginals"], abs=1e-6)
    assert np.array_equal(tree.segmentation(), EXPECTED["volume_segmentation"])
    assert np.array_equal(tree.sample(2, seed=0), EXPECTED["volume_samples"])


def test_the_mixture():
    mixture = sst.load_mixture(FIXTURES / "mixture.npz")
    assert mixture.weights == pytest.approx(EXPECTED["mixture_weights"])
    marginals = np.array([tree.marginals for tree in mixture.trees])
    assert marginals == pytest.approx(EXPECTED["mixture_marginals"], abs=1e-6)
    assert np.array_equal([tree.segmentation() for tree in mixture.trees], EXPECTED["mixture_cuts"])
    assert mixture.sample(2, seed=0).shape == (2, 48, 72)


def test_the_field_model_and_the_classifier():
    picture = sst.read_image(FIXTURES / "study" / "images" / "field2.png")
    model = sst.load_model(FIXTURES / "field-model")
    labels = model.predict(picture).segmentation()
    assert object_f1(labels, EXPECTED["field_labels"]) == 1
    assert np.mean((labels > 0) == (EXPECTED["field_labels"] > 0)) > 0.995
    classifier = sst.load_classifier(FIXTURES / "classifier")
    assert classifier.classes == ("gap", "cell")
    assert np.mean(classifier.predict(picture) == EXPECTED["classes"]) > 0.99


def test_what_the_lead_sees(stored):
    study = sst.Study(stored / "study")
    lead, first = sst.Lead(study), study.item("field0")
    assert (study.name, study.settings.channels) == ("Fields", (0,))
    assert study.plan.assignments == {"field2": ("reading-1",)}
    assert study.plan.roles == {"field3": "practice"}
    assert not lead.review().problems
    for name in ("reading-1", "reading-2"):
        assert np.array_equal(lead.annotations(first)[name], EXPECTED[f"finished_{name}"])
    assert np.array_equal(lead.consensus(first), EXPECTED["finished_reading-1"])
    assert np.array_equal(lead.consensus(study.item("field3")), EXPECTED["reference"])
    class_map = study.read_class_map(study.files_of(first, "class_maps")["reading-1"])
    assert np.array_equal(class_map, EXPECTED["class_map"])


def test_a_draft_outlives_the_weights_that_it_began_from(stored, other_nuclei):
    study, before = sst.Study(stored / "study"), contents(stored)
    annotator = Annotator(study, "reading-1", ModelTrees(other_nuclei))
    draft = annotator.open(study.item("field1"))
    assert np.array_equal(draft.editor.labels, EXPECTED["draft"])
    assert np.array_equal(draft.starting_labels(), EXPECTED["draft_start"])
    assert (draft.record.gestures, draft.record.edits) == (1, {"page": 3})
    assert annotator.about.flag == "Blurred?"
    annotator.stop()
    assert before.items() <= contents(stored).items()

    annotator.open(study.item("field1"))
    annotator.finish()
    finished = study.files_of(study.item("field1"))["reading-1"]
    assert np.array_equal(finished.read(), EXPECTED["draft"])
    assert finished.record().model_fingerprint not in ("", other_nuclei.fingerprint)


def test_work_that_was_sent_back_comes_first(stored):
    annotator = Annotator(sst.Study(stored / "study"), "reading-2", grid_trees)
    draft = annotator.open()
    assert (draft.item.id, annotator.about.returned) == ("field0", "One is missing.")
    assert np.array_equal(draft.editor.labels, EXPECTED["finished_reading-2"])


def test_the_draft_of_a_volume(stored, other_nuclei):
    study = sst.Study(stored / "volume-study")
    draft = Annotator(study, "reading-1", ModelTrees(other_nuclei)).open()
    assert draft.item.spacing == (1, 0.5, 0.5)
    assert np.array_equal(draft.editor.labels, EXPECTED["volume_draft"])


def test_results_are_measured_and_new_weights_replace_them_openly(stored, other_nuclei):
    image, results = stored / "study" / "images" / "field2.png", stored / "results"
    summary = sst.measure_files(image, results / "field2.png", stored / "objects.csv")
    assert summary.headline.startswith("Wrote 6 objects")
    summary = segment_files(other_nuclei, [image], results)
    assert "Replaced the earlier results of field2," in str(summary)
    assert list(contents(results)) == [results / "field2.png"]
