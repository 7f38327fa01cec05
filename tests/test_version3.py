"""What release 0.4.0 stored at version 3 opens whole in every later one.

The files under fixtures/version3 are frozen, and `expected.npz` has what that release saw in them.
Their labels are a small model's of generated pictures, with scripted edits.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import sst_napari as sst
from sst_napari.metrics.segmentations import object_f1
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.suggestions import ModelTrees, study_model

FIXTURES = Path(__file__).parent / "fixtures" / "version3"
EXPECTED = dict(np.load(FIXTURES / "expected.npz"))


@pytest.fixture
def study(tmp_path):
    return sst.Study(shutil.copytree(FIXTURES / "study", tmp_path / "study"))


def test_the_model(study):
    model = study_model(study)
    assert (model.config.field.least_size, model.config.field.least_zoom) == (0.6, 0.5)
    assert object_f1(model.predict(study.items[0].read()).segmentation(), EXPECTED["labels"]) == 1


def test_the_study_at_a_level_of_its_pyramids(study):
    finished, drafted = study.items
    assert (finished.shape(), finished.spacing) == ((64, 80), (0.5, 0.5))
    assert np.array_equal(sst.Lead(study).annotations(finished)["reading-1"], EXPECTED["finished"])
    draft = Annotator(study, "reading-1", ModelTrees(study_model(study))).open()
    assert draft.item == drafted and np.array_equal(draft.editor.labels, EXPECTED["draft"])
