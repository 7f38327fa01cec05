import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import field, pixel_marginals, random_tree, random_truths, same_partition, together
from skimage.metrics import variation_of_information
from sklearn import metrics

import sst_napari as sst
from sst_napari.metrics import agreement, classes, distribution, segmentations
from sst_napari.metrics.diagnosis import diagnose
from sst_napari.metrics.overlap import Overlap
from sst_napari.tree.truths import TruthSums

seeds = st.integers(0, 10**6)


def brute_hellinger(marginals, truths):
    seen = sum(np.outer(truth.ravel() >= 0, truth.ravel() >= 0) for truth in truths)
    shares = sum(together(truth) & (truth.ravel() >= 0) for truth in truths) / np.maximum(seen, 1)
    overlap = np.sqrt(marginals * shares) + np.sqrt((1 - marginals) * (1 - shares))
    return 1 - overlap[np.triu(seen > 0, 1)].mean()


@given(seeds, st.booleans())
def test_hellinger_is_that_of_all_pixel_pairs(seed, partial):
    tree, truths, random = random_tree(seed), random_truths(seed), np.random.default_rng(seed)
    truths = [np.where(random.random(truth.shape) < 0.3 * partial, -1, truth) for truth in truths]
    assert sst.hellinger(tree, truths) == pytest.approx(
        brute_hellinger(pixel_marginals(tree), truths)
    )
    single = distribution.segmentation_hellinger(tree.superpixels, truths)
    assert single == pytest.approx(brute_hellinger(together(tree.superpixels), truths))


def test_the_papers_figure_3_has_distance_zero():
    tree = sst.Tree([[0, 1, 2, 3]], [[0, 1], [2, 3], [4, 5]], [0.5, 0.5, 0])
    assert sst.hellinger(tree, [[[1, 1, 2, 3]], [[1, 2, 3, 3]]]) == pytest.approx(0)


@given(seeds)
def test_overlap_scores_agree_with_other_libraries(seed):
    found, true, _ = random_truths(seed)
    overlap = Overlap.of(found.astype(int) * 10**10, true)
    assert overlap.rand() == pytest.approx(metrics.rand_score(true.ravel(), found.ravel()))
    assert overlap.adjusted_rand() == pytest.approx(
        metrics.adjusted_rand_score(true.ravel(), found.ravel())
    )
    assert overlap.voi() == pytest.approx(variation_of_information(true, found).sum())
    ious = [
        np.mean(true == t)
        * max(
            np.sum((true == t) & (found == f)) / np.sum((true == t) | (found == f))
            for f in np.unique(found)
        )
        for t in np.unique(true)
    ]
    assert overlap.covering() == pytest.approx(sum(ious))


def test_no_two_truths_share_their_matched_sample():
    assert distribution.matching_rand_index(np.array([[0.9, 0.8], [0.7, 0.1]])) == pytest.approx(
        0.75
    )
    assert distribution.matching_rand_index(np.array([[0.9, 0.7]])) == pytest.approx(0.8)


def test_sample_scores_are_those_of_the_pixels():
    tree, truths = random_tree(4).with_bias(2), random_truths(4)
    indices = distribution.rand_indices(
        tree.sample_leaves(4, seed=0), TruthSums(tree.superpixels, truths)
    )
    expected = [
        [metrics.rand_score(s.ravel(), t.ravel()) for t in truths] for s in tree.sample(4, seed=0)
    ]
    assert indices == pytest.approx(np.array(expected))
    gaps = pixel_marginals(tree) - np.mean([together(truth) for truth in truths], axis=0)
    energy = 2 * np.mean(gaps[np.triu_indices(len(gaps), 1)] ** 2)
    assert distribution.score_tree(tree, truths, samples=1500)["ged"] == pytest.approx(
        energy, abs=0.02
    )


def test_a_blank_mask_fools_only_the_pair_scores():
    truth = field(0, count=4)[1]
    scores = segmentations.score_segmentation(
        0 * truth, [truth], segmentations.mostly_background([truth])
    )
    assert list(scores.items())[:3] == [("dice", 0), ("object_f1", 0), ("boundary_f", 0)]
    assert scores["pri"] > 0.85


def test_object_scores_by_hand():
    truth = field(0, count=4)[1]
    missing = np.where(truth == 1, 0, truth)
    assert segmentations.object_f1(missing, truth) == pytest.approx(6 / 7)
    assert segmentations.object_f1(missing, (truth > 0).astype(int)) == pytest.approx(6 / 7)
    assert Overlap.of(missing, truth).dice() == pytest.approx(6 / 7)
    halves = np.arange(30) // 15 + np.ones((9, 1), int)
    shifted = [
        segmentations.boundary_f(np.roll(np.pad(halves, 9, "edge"), n, 1)[9:-9, 9:-9], halves)
        for n in (2, 5)
    ]
    assert shifted == [1, 0]


@given(seeds)
def test_the_diagnosis_adds_up(seed):
    tree, truths = random_tree(seed), random_truths(seed)
    found, total, size = diagnose(tree, truths), sst.hellinger(tree, truths), tree.superpixels.size
    assert found.node_errors.sum() == pytest.approx(total)
    assert sum(found.split.values()) == pytest.approx(total)
    assert found.leaf_errors @ tree.regions.areas / (size - 1) == pytest.approx(total)
    assert found.calibration[:, 2].sum() == pytest.approx(1)


def test_the_consensus_follows_the_majority(truths):
    assert same_partition(agreement.consensus([truths[0], truths[1], truths[1]]), truths[1])
    shaky = [np.roll(truths[3], shift, (0, 1)) for shift in (-1, 0, 1)]
    merged = agreement.consensus(shaky)
    assert len(np.unique(merged)) == len(np.unique(truths[3]))
    assert Overlap.of(merged, truths[3]).covering() > 0.98
    cells = field(0)[1]
    assert np.array_equal(agreement.consensus([cells, cells, 0 * cells]) > 0, cells > 0)


@given(seeds)
def test_disagreement_is_one_minus_dice(seed):
    one, other, _ = random_truths(seed)
    a, b = together(one), together(other)
    expected = 1 - 2 * (a & b).sum(axis=1) / (a.sum(axis=1) + b.sum(axis=1))
    assert agreement.disagreement_map([one, other]).ravel() == pytest.approx(expected, abs=1e-6)


def test_the_bootstrap_interval_is_about_two_standard_errors(random):
    values = random.normal(size=200)
    expected = values.mean() + np.array([-1.96, 1.96]) * values.std() / np.sqrt(200)
    assert agreement.bootstrap(values.tolist()) == pytest.approx(expected, abs=0.015)
    assert agreement.bootstrap([0.5]) is None


def test_class_scores_agree_with_scikit_learn(random):
    true, found = random.integers(0, 4, (20, 20)), random.integers(1, 4, (20, 20))
    table, pair = classes.confusion(true, found, 3), (true[true > 0], found[true > 0])
    assert classes.mean_iou(table) == pytest.approx(metrics.jaccard_score(*pair, average="macro"))
    assert classes.kappa(table) == pytest.approx(metrics.cohen_kappa_score(*pair))
    oracle = classes.oracle_labelling(np.array([[1, 1, 1, 2, 3]]), np.array([[7, 7, 5, 5, 0]]))
    assert oracle.tolist() == [[7, 7, 7, 5, 0]]


def test_truths_of_another_size_are_refused(tree):
    with pytest.raises(sst.InputError, match=r"\(3, 3\) and the image \(160, 240\)"):
        sst.hellinger(tree, [np.ones((3, 3))])


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_sums_by_subsets_of_truths_equal_those_by_kinds(count, seed, monkeypatch):
    tree, random = random_tree(seed, (20, 30), 40), np.random.default_rng(seed)
    truths = random.integers(6, size=(count, 5, 6)).repeat(4, 1).repeat(5, 2)
    truths[:, :3] = -1
    sums = TruthSums(tree.superpixels, truths)
    by_kinds = sums.counted_node_sums(tree.children)
    monkeypatch.setattr("sst_napari.tree.truths.KINDS_PER_SUBSET", 0)
    monkeypatch.setattr("sst_napari.tree.truths._at_nodes", None)
    assert sums.counted_node_sums(tree.children) == pytest.approx(by_kinds, rel=1e-9, abs=1e-9)


def test_a_pair_is_left_out_of_the_scores_that_it_cannot_inform():
    cells = field(0)[1]
    left, right = (np.where(np.arange(128) // 64 == half, cells, -1) for half in (0, 1))
    assert agreement.pair_agreement(left, right, True) == {}
    assert agreement.pair_agreement(0 * cells, 0 * cells, True) == {}
    assert agreement.pair_agreement(0 * cells, cells, True)["dice"] == 0
    assert list(distribution.score_annotators([left, right])) == ["segments"]
    assert segmentations.score_segmentation(0 * cells, [0 * cells, cells], True)["dice"] == 0
    tree, truths = random_tree(0), random_truths(0)
    with_blank = distribution.score_tree(tree, [*truths, 0 * truths[0] - 1])
    assert with_blank == distribution.score_tree(tree, truths)
