"""The scores of several readers' masks, STAPLE, and measurements with intervals."""

from itertools import permutations

import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from making import field, random_truths
from test_metrics import brute_hellinger
from test_mixture import hills, random_mixture

import sst_napari as sst
from sst_napari.metrics import masks
from sst_napari.metrics.agreement import consensus, marked_chances
from sst_napari.metrics.distribution import score_annotators, score_tree
from sst_napari.metrics.intervals import Intervals
from sst_napari.metrics.measurements import measure_objects
from sst_napari.metrics.staple import estimate_staple
from sst_napari.tree.levels import level_tree

seeds = st.integers(0, 10**6)


def iou(one, other):
    return np.sum(one & other) / np.sum(one | other) if np.any(one | other) else 1.0


def mean_distance(some, others):
    return np.mean([1 - iou(one, other) for one in some for other in others])


@given(seeds)
def test_mask_scores_are_those_of_their_definitions(seed):
    random = np.random.default_rng(seed)
    drawn = random.random((6, 5, 5)) < random.choice([0, 0.3, 0.6], (6, 1, 1))
    samples, readers = drawn[:4], drawn[4:]
    rows, areas = masks.as_cells(*drawn.astype(int))
    scores = masks.score_masks(np.array(rows[:4]), np.array(rows[4:]), areas)
    own = mean_distance(samples, samples) + mean_distance(readers, readers)
    assert scores["iou_ged"] == pytest.approx(2 * mean_distance(samples, readers) - own)
    assert scores["iou_spread"] == pytest.approx(mean_distance(samples, samples) * 4 / 3)
    matchings = permutations([*readers, *readers])
    assert scores["matched_iou"] == pytest.approx(
        max(np.mean(list(map(iou, samples, order, strict=True))) for order in matchings)
    )
    chances, shares = (part.mean(axis=0)[drawn.any(axis=0)] for part in (samples, readers))
    gaps = [abs(np.sum((chances - shares)[chances == value])) for value in np.unique(chances)]
    assert scores.get("calibration", 0) == pytest.approx(sum(gaps) / max(len(chances), 1))


@pytest.mark.parametrize("centre", [(8, 8), (6, 8, 8)])
def test_a_tree_of_the_readers_own_votes_scores_as_they_do(centre):
    heights = hills((13, 16, 16)[-len(centre) :], (centre, 1.0))
    readers = [(heights > level).astype(int) for level in (0.1, 0.4, 0.7, 2)]
    scores = score_tree(level_tree(np.mean(readers, axis=0)), readers, samples=400)
    assert list(scores)[:4] == ["iou_ged", "matched_iou", "dice", "calibration"]
    assert scores["iou_ged"] < 0.01 and scores["matched_iou"] > 0.95
    assert scores["calibration"] < 0.04
    spread = mean_distance(np.array(readers) > 0, np.array(readers) > 0)
    assert scores["iou_spread"] == pytest.approx(spread, abs=0.03)
    assert score_annotators(readers)["iou_spread"] == pytest.approx(spread * 4 / 3)


def test_objects_that_touch_are_not_scored_as_masks():
    cells = field(0)[1]
    assert masks.are_masks([cells, 0 * cells])
    assert not masks.are_masks([cells])
    assert not masks.are_masks([cells, np.where(cells > 0, 1 + np.arange(128) % 2, 0)])


@given(seeds, st.booleans())
def test_a_mixtures_hellinger_is_that_of_all_pixel_pairs(seed, partial):
    mixture, random = random_mixture(seed), np.random.default_rng(seed)
    truths = [np.where(random.random(t.shape) < 0.3 * partial, -1, t) for t in random_truths(seed)]
    marginals = mixture.pair_marginals(*np.indices((56, 56)).reshape(2, -1)).reshape(56, 56)
    assert score_tree(mixture, truths, samples=3)["hellinger"] == pytest.approx(
        brute_hellinger(marginals, truths)
    )


def test_a_large_mixtures_hellinger_is_estimated_closely(tree, truths, monkeypatch):
    monkeypatch.setattr("sst_napari.tree.mixture.LEVELS", (0, 1))
    monkeypatch.setattr("sst_napari.tree.mixture.SHARPNESS", 1)
    exact = sst.hellinger(tree, truths)
    assert sst.hellinger(sst.Mixture([tree]), truths) == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize(("seed", "shape"), [(0, (30, 30)), (1, (30, 30)), (2, (14, 20, 20))])
def test_staple_is_that_of_simpleitk(seed, shape):
    random = np.random.default_rng(seed)
    heights = hills(shape, (np.array(shape) / 2, 1.0))
    readers = [
        (heights + random.normal(0, noise, shape) > level).astype(np.uint8)
        for noise, level in ((0.1, 0.3), (0.2, 0.5), (0.4, 0.5), (0.1, 0.8), (0, 2))[: 3 + seed]
    ]
    peer = SimpleITK.STAPLEImageFilter()
    expected = SimpleITK.GetArrayFromImage(
        peer.Execute([*map(SimpleITK.GetImageFromArray, readers)])
    )
    assert marked_chances(readers, "staple") == pytest.approx(expected, abs=1e-4)
    assert np.array_equal(consensus(readers, "staple") > 0, expected >= 0.5)
    rows, areas = masks.as_cells(*readers)
    found = estimate_staple(np.array(rows), areas)
    assert found.sensitivities == pytest.approx(peer.GetSensitivity(), abs=1e-4)
    assert found.specificities == pytest.approx(peer.GetSpecificity(), abs=1e-4)


@pytest.mark.parametrize("method", ["majority", "staple"])
def test_readers_who_agree_or_mark_nothing_are_their_own_consensus(method):
    cells = field(0)[1]
    for labels in cells, 0 * cells, 0 * cells + 1:
        assert np.array_equal(marked_chances([labels, labels], method).round(3), labels > 0)
    assert np.array_equal(consensus([cells, 0 * cells - 1], method) > 0, cells > 0)


def test_intervals_by_hand():
    labels = np.array([[5, 5, 5, 5, 0, 9, 9, 0]])
    usual, larger = [1, 1, 1, 1, 0, 2, 2, 0], [1, 1, 1, 1, 1, 0, 0, 0]
    samples = np.array([usual] * 6 + [larger] * 2 + [[1, 1, 2, 3, 0, 4, 4, 0]] * 2)[:, None]
    intervals = Intervals.from_samples(labels, samples)
    columns = intervals.columns(measure_objects(labels, spacing=(2, 2), unit="mm"))
    assert intervals.counts() == {"count": 2, "count_low": 1, "count_high": 4}
    assert columns["area_low"].tolist() == [2, 2] and columns["area_mm2_high"].tolist() == [20, 8]
    assert columns["whole_chance"].tolist() == [0.8, 0.8]


def test_a_mixtures_intervals_are_those_of_its_samples():
    mixture = sst.Mixture([level_tree(hills((16, 30), ((8, 8), 0.9), ((8, 22), 0.6)))])
    labels = mixture.segmentation()
    labels[0, :2] = 7  # No sample has it.
    quick = Intervals.from_mixture(labels, mixture, 50)
    slow = Intervals.from_samples(labels, mixture.sample(50, seed=0))
    assert quick.counts() == slow.counts() and np.isnan(quick.size_ranges[2]).all()
    assert np.array_equal(quick.size_ranges, slow.size_ranges, equal_nan=True)
    assert Intervals.from_mixture(0 * labels, mixture).counts()["count_high"] == 2
