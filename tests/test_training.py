import numpy as np
import pytest
import torch
from making import field, save, scene_study
from scipy import ndimage

import sst_napari as sst
from sst_napari.arrays import fingerprint
from sst_napari.model.evaluation import evaluate
from sst_napari.model.training import run
from sst_napari.model.training.crowding import crowded
from sst_napari.model.training.loop import Phase
from sst_napari.model.training.losses import hellinger_loss
from sst_napari.model.training.plan import Options, make_plan
from sst_napari.model.training.targets import decoder_targets
from sst_napari.progress import Cancelled, silent

BRIEF = Options(effort=0.04)


@pytest.fixture
def study(tmp_path):
    return scene_study(tmp_path / "study", 5, ["ana", "bo"])


def test_an_interrupted_run_resumes_to_the_same_model(study, tmp_path):
    whole = sst.train(study.folder, tmp_path / "whole", parent="offline", options=BRIEF)
    for step in ("Learning borders", "Learning merges"):

        def interrupt(name, share, step=step):
            if name == step and share > 0.5:
                raise Cancelled

        with pytest.raises(Cancelled):
            sst.train(
                study.folder,
                tmp_path / "resumed",
                parent="offline",
                options=BRIEF,
                progress=interrupt,
            )
    seen = []
    resumed = sst.train(
        study.folder,
        tmp_path / "resumed",
        parent="offline",
        options=BRIEF,
        progress=lambda *s: seen.append(s),
    )
    assert resumed.model.weights == whole.model.weights != sst.load_model("offline").weights
    assert min(share for name, share in seen if name.startswith("Learning")) > 0.5
    assert whole.model.config.ancestors == ("offline",)
    assert (whole.trained_on, whole.held_out) == (4, 1)
    assert [image.trained_on for image in evaluate(whole.model, study.examples()).images].count(
        True
    ) == 4


def test_held_out_images_stay_held_out(study, offline):
    first = make_plan(study.folder, offline, Options(), silent)
    parent = type(offline)("tuned", first.config, offline.weights)
    scene_study(study.folder, 15, ["ana", "bo"])
    second = make_plan(study.folder, parent, Options(seed=5), silent)
    names = [
        [{example.name for example in part} for part in (plan.training, plan.held_out)]
        for plan in (first, second)
    ]
    assert names[0][1] < names[1][1]
    assert not names[0][0] & names[1][1]
    assert not set(second.config.trained_on) & set(second.config.held_out)


def test_a_worse_model_does_not_replace_the_one_in_use(study, offline, tmp_path, monkeypatch):
    def spoil(self, *args):
        for weight in self.networks.merges.parameters():
            weight.data.zero_()

    monkeypatch.setattr(run._Run, "fit", spoil)
    offline.save(in_use := tmp_path / "in use")
    outcome = sst.train(study.folder, in_use, parent=in_use, options=BRIEF)
    assert outcome.worse and "got worse" in outcome.summary()
    assert sst.load_model(in_use).weights == offline.weights != outcome.model.weights


@pytest.mark.parametrize("network", ["pairs", "paper"])
def test_few_images_train_from_scratch_and_say_so(network, tmp_path):
    study = scene_study(tmp_path / "study", 2, ["ana", "bo"])
    options = Options(effort=0.04, backbone="compact", network=network, annotators=["bo"])
    outcome = sst.train(study.folder, tmp_path / "model", options=options)
    assert "none to validate on" in outcome.summary()
    assert outcome.model.config.trained_on == tuple(
        sorted(fingerprint(item.read()) for item in study.items)
    )
    assert outcome.model.predict(study.items[0].read()).leaf_count == 200


def test_fields_teach_a_background_and_an_object_size(tmp_path):
    for seed in range(5):
        image, labels = field(seed, radius=9, count=12)
        save(tmp_path / "cells" / "images" / f"{seed}.png", image)
        save(tmp_path / "cells" / "annotations" / "ana" / f"{seed}.png", labels.astype(np.uint8))
    outcome = sst.train(
        tmp_path / "cells", tmp_path / "model", parent="offline", options=Options(effort=0.1)
    )
    assert outcome.model.config.imaging.object_size == pytest.approx(18, abs=0.5)
    assert outcome.before["object_f1"] < outcome.after["object_f1"] > 0.9


def test_unlabelled_pixels_count_for_nothing():
    targets = decoder_targets(np.array([[[1, 1, -1, 2, 3]]]), objects=False)[0]
    assert targets[:, 0].tolist() == [0, 0, 0, 255, 255]
    assert targets[:, 3].tolist() == [255, 255, 0, 255, 255]
    logits = torch.zeros(2, requires_grad=True)
    hellinger_loss(logits, torch.tensor([[1.0, 0], [0, 0], [1, 0]])).backward()
    assert logits.grad[0] < 0 == logits.grad[1]


def test_training_overwrites_no_other_folder(study):
    with pytest.raises(sst.InputError, match="not a model"):
        sst.train(study.folder, study.folder / "images", parent="offline")


@pytest.mark.parametrize("seed", range(4))
def test_crowding_makes_objects_touch_and_keeps_every_annotators_labels(seed):
    image, labels = field(seed, count=6)
    wider = ndimage.grey_dilation(labels, 3)
    truths = np.stack([labels, wider])
    truths[:, :, :10] = -1
    picture = np.repeat(image[..., None] / 3000, 3, axis=-1)
    pasted, more = crowded(picture, truths, np.random.default_rng(seed))
    assert more[0].max() > ndimage.label(more[0] > 0)[1] and more[0].max() > 6
    assert np.array_equal(more < 0, truths < 0)
    assert np.all(more[truths > 0] > 0)
    new = (more > 0) & (truths == 0)
    assert new[1].sum() > new[0].sum()
    assert pasted[new[0]].mean() > 2 * pasted[more[1] == 0].mean()
    assert crowded(picture, np.minimum(truths, 1), np.random.default_rng(0))[0] is picture


@pytest.mark.parametrize(("counted", "kept"), [(0, 2), (50, 3), (5000, 2)])
def test_a_round_that_is_lucky_on_few_objects_is_not_preferred(counted, kept):
    curve = [(0, 0.2), (0, 0.08), (0, 0.1)]
    assert Phase("", None, None, None, 1, 1, counted=counted, curve=curve)._best() == kept
