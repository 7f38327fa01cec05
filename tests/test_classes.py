from typing import get_args

import numpy as np
import pytest
from making import class_study, pixel_marginals, random_tree, save

import sst_napari as sst
from sst_napari.classes.batch import score_classifier, train_classifier
from sst_napari.classes.classifier import Classifier, class_uncertainty, load_classifier
from sst_napari.classes.context import Context, averagings
from sst_napari.classes.data import read_class_data
from sst_napari.classes.features import Scene, describe
from sst_napari.classes.stack import StackOptions, fit_stack
from sst_napari.metrics.classes import accuracy
from sst_napari_plugin.sample_data.synthetic import scene


def test_layers_and_windows_look_the_right_way():
    stripes = np.repeat([0, 1, 2], [200, 3, 117])[:, None].repeat(4, axis=1)
    tree = sst.Tree(stripes, [[0, 1], [2, 3]], [0.5, 0.1])
    above, below, window = (
        f(np.eye(3))
        for f in averagings(tree, np.eye(3), ["layer_above", "layer_below", "window_above"])
    )
    assert above.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    assert below.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert window[2, 1] == pytest.approx(np.mean([3 / depth for depth in range(5, 11)]))


def test_ancestors_are_weighted_by_their_marginals(random):
    tree = random_tree(0).with_bias(2)
    chances, leaves = random.dirichlet([1, 1, 1], tree.leaf_count), tree.superpixels.ravel()
    weights = pixel_marginals(tree) * (leaves[:, None] != leaves)
    expected = weights @ chances[leaves] / (weights.sum(axis=1) + 0.2 * tree.areas[leaves])[:, None]
    assert averagings(tree, chances, ["ancestors"])[0](chances)[leaves] == pytest.approx(expected)


@pytest.mark.parametrize("changes", [{}, {"calibration": "logistic"}, {"trained_on": "truth"}])
def test_context_mends_noisy_features(changes, random):
    scenes, counts = [], []
    for seed in range(12):
        tree = random_tree(seed, (40, 40), 80)
        truth = np.eye(2)[(tree.regions.centres[:, seed % 2] > 20).astype(int)]
        scenes.append(Scene(tree, truth + random.normal(0, 0.8, truth.shape)))
        counts.append(truth)
    options = StackOptions(**{"contexts": get_args(Context), "stacks": 2, **changes})
    stack = fit_stack(scenes[:8], counts[:8], options)
    levels = np.concatenate([stack.predict(one) for one in scenes[8:]], axis=1)
    right = (levels.argmax(axis=2) == np.concatenate(counts[8:]).argmax(axis=1)).mean(axis=1)
    assert levels.sum(axis=2) == pytest.approx(1)
    assert right[-1] > right[0] + 0.05


@pytest.mark.parametrize("features", ["backbone", "simple"])
def test_a_classifier_learns_saves_and_loads(features, offline, tmp_path):
    trained = train_classifier(
        class_study(tmp_path / "train", 3).folder, offline, StackOptions(features=features)
    )
    trained.save(tmp_path / "classifier")
    loaded, (picture, truths) = load_classifier(tmp_path / "classifier"), scene(9, (96, 144))
    assert np.array_equal(loaded.predict(picture), trained.predict(picture))
    assert np.mean(loaded.predict(picture) == truths["every part"]) > 0.9
    assert accuracy(score_classifier(loaded, tmp_path / "train")[1]) > 0.95


def test_one_class_and_missing_classes(offline, picture):
    described, counts = describe(offline, picture), np.zeros((200, 3))
    with pytest.raises(sst.InputError, match="mark some"):
        fit_stack([described], [counts], StackOptions())
    for marks, found, caveat in (([1], {2}, "Only 'b'"), ([0, 2], {1, 3}, "examples: b")):
        counts[:] = 0
        counts[[0, 199][: len(marks)], marks] = 5
        classifier = Classifier(
            ("a", "b", "c"), offline, fit_stack([described], [counts], StackOptions())
        )
        assert set(classifier.predict(picture).ravel()) == found
        assert caveat in classifier.caveat()


def test_uncertainty_is_where_samples_change_the_class():
    tree = sst.Tree([[0, 0, 0, 1, 2]], [[0, 1], [2, 3]], [0.5, 0])
    doubt = class_uncertainty(tree, np.eye(2)[[0, 1, 1]])
    assert doubt[0] == doubt[2] == 0
    assert doubt[1] == pytest.approx(0.5, abs=0.2)


def test_the_stanford_layout_is_read(picture, truths, tmp_path):
    save(tmp_path / "images" / "0001.jpg", picture)
    (tmp_path / "labels").mkdir()
    np.savetxt(tmp_path / "labels" / "0001.regions.txt", truths[3] - 2, "%d")
    data = read_class_data(tmp_path)
    assert data.classes[0] == "sky"
    assert np.array_equal(next(iter(data.maps.values()))[0](), truths[3] - 1)
