"""Mixtures of trees, and trees of objects whose presence and extent are uncertain."""

import pickle
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import field, random_tree, random_truths, same_partition, together
from scipy import ndimage

import sst_napari as sst
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.cache import cached_mixture
from sst_napari.tree.best_cut import best_cut
from sst_napari.tree.evidence import Evidence
from sst_napari.tree.levels import level_tree
from sst_napari.tree.regions import connected_pieces
from sst_napari.tree.structure import segment_roots

seeds = st.integers(0, 10**6)
both_shapes = pytest.mark.parametrize("shape", [(7, 8), (3, 4, 5)])


def random_mixture(seed, shape=(7, 8)):
    return sst.Mixture([random_tree(seed + k, shape) for k in range(3)], [3, 2, 1])


def hills(shape, *peaks):
    """A map of chances, with a round hill of each (centre, height)."""
    places = np.moveaxis(np.indices(shape), 0, -1)
    distances = [np.linalg.norm(places - centre, axis=-1) for centre, _ in peaks]
    slopes = [np.clip((6 - distance) / 4, 0, 1) for distance in distances]
    return sum(slope * height for slope, (_, height) in zip(slopes, peaks, strict=True))


@pytest.fixture(scope="module")
def mixture(offline, picture):
    return offline.predict_mixture(picture)


@both_shapes
def test_sample_frequencies_follow_the_pair_marginals(shape):
    mixture = random_mixture(0, shape).with_bias(1.5)
    samples = mixture.sample(3000, seed=0)
    first, second = np.indices((samples[0].size,) * 2).reshape(2, -1)
    frequencies = np.mean([together(sample) for sample in samples], axis=0).ravel()
    assert np.abs(frequencies - mixture.pair_marginals(first, second)).max() < 0.035
    assert samples.reshape(3000, -1).max(1).mean() == pytest.approx(mixture.expected_segments, 0.03)
    assert np.array_equal(mixture.sample_leaves(5, seed=0)[:, mixture.superpixels], samples[:5])
    assert same_partition(mixture.colours(0)[mixture.superpixels], samples[0])


@given(seeds)
def test_a_higher_bias_only_coarsens(seed):
    mixture = random_mixture(seed)
    steps = [mixture.with_bias(bias).sample(3, seed=seed) for bias in np.linspace(-7, 7, 15)]
    for finer, coarser in pairwise(steps):
        assert not any(
            np.any(together(a) & ~together(b)) for a, b in zip(finer, coarser, strict=True)
        )


@given(seeds)
def test_the_best_cut_is_the_best_of_all_cuts(seed):
    tree, random = random_tree(seed, count=6), np.random.default_rng(seed)
    voters, weights = random.integers(3, size=(3, tree.leaf_count)), random.random(3)

    def merit(nodes):
        overlaps = (Overlap.tally(nodes, voter, tree.regions.areas) for voter in voters)
        return weights @ [overlap.counts @ overlap.ious for overlap in overlaps]

    choices = np.array(list(product([False, True], repeat=tree.leaf_count - 1)))
    found, nodes = best_cut(tree.children, tree.regions.areas, voters, weights)
    assert [found, merit(nodes)] == pytest.approx(
        [max(map(merit, segment_roots(tree.children, choices)))] * 2
    )


@both_shapes
def test_a_mixture_is_saved_whole(shape, tmp_path):
    mixture = random_mixture(0, shape)
    mixture = sst.Mixture([*mixture.trees, mixture.trees[0].refine()], [4, 3, 2, 1]).with_bias(0.7)
    mixture.save(tmp_path / "mixture.npz")
    for loaded in sst.load_mixture(tmp_path / "mixture.npz"), pickle.loads(pickle.dumps(mixture)):
        assert loaded.bias == 0.7 and loaded.weights == pytest.approx([0.4, 0.3, 0.2, 0.1])
        assert np.array_equal(loaded.sample(20, seed=0), mixture.sample(20, seed=0))
        assert np.array_equal(loaded.segmentation(), mixture.segmentation())
    assert np.array_equal(
        sst.load_tree(tmp_path / "mixture.npz").children, loaded.trees[0].children
    )
    mixture.trees[1].save(tmp_path / "tree.npz")
    assert len(sst.Mixture.load(tmp_path / "tree.npz").trees) == 1


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, np.nan]])
def test_weights_must_fit(weights):
    with pytest.raises(sst.InputError, match="2 weights"):
        sst.Mixture([random_tree(0)] * 2, weights)
    with pytest.raises(sst.InputError, match="one image"):
        sst.Mixture([random_tree(0), random_tree(0, (8, 8))])


def test_a_scenes_mixture_starts_with_its_tree_and_varies_more(offline, picture, tree, mixture):
    seen = []
    cached_mixture(offline, picture, on_first_tree=seen.append)
    again = cached_mixture(offline, picture, on_first_tree=seen.append)
    assert np.array_equal(again.sample(4, seed=0), mixture.sample(4, seed=0))
    assert [first.marginals.tolist() for first in seen] == [tree.marginals.tolist()]
    assert all(connected_pieces(t.superpixels).max() + 1 == t.leaf_count for t in mixture.trees)
    assert not np.array_equal(mixture.trees[-1].superpixels, tree.superpixels)
    assert mixture.with_bias(mixture.bias_for(9)).expected_segments == pytest.approx(9, abs=0.3)


def test_what_is_edited_follows_the_first_trees_borders(mixture):
    first = mixture.trees[0]
    for seed in range(6):
        start = mixture.sample_to_edit(seed)
        assert len(Overlap.of(first.superpixels, start).counts) == first.leaf_count
        assert Overlap.of(start, mixture.sample(1, seed=seed)[0]).covering() > 0.85
    assert len(Overlap.of(first.superpixels, mixture.segmentation()).counts) == first.leaf_count


@pytest.mark.parametrize("superpixels", [1, 400, random_truths(0, (160, 240))[0]])
def test_a_mixture_keeps_the_superpixels_that_were_asked_for(offline, picture, superpixels):
    mixture = offline.predict_mixture(picture, superpixels=superpixels)
    count = superpixels if np.isscalar(superpixels) else superpixels.max()
    assert {tree.leaf_count for tree in mixture.trees} == {count}
    assert np.isscalar(superpixels) or same_partition(mixture.superpixels, superpixels)


def test_a_doubtful_object_is_there_as_often_as_its_presence_says():
    evidence = Evidence(object_area=1, presence=np.array([0, 0.7, 0.3]))
    tree = sst.Tree([[0, 1, 0, 2]], [[0, 2], [3, 1]], [0.7, 0.2], evidence=evidence)
    assert sst.Mixture([tree]).probabilities(3000)[0] == pytest.approx([0, 0.7, 0, 0.3], abs=0.03)


def test_samples_of_a_field_differ_in_size_and_not_in_count():
    image, labels = field(0)
    samples = sst.load_model("nuclei").predict_mixture(image).sample(20, seed=0)
    assert np.median(samples.max(axis=(1, 2))) == labels.max()
    assert len({np.count_nonzero(sample) for sample in samples}) > 2


@pytest.mark.parametrize("centres", [[(8, 8), (8, 22)], [(6, 8, 8), (6, 8, 22)]])
def test_each_object_has_its_own_presence_and_extent(centres):
    chances = hills((13, 16, 30)[-len(centres[0]) :], (centres[0], 0.8), (centres[1], 0.4))
    tree = level_tree(chances)
    marked = tree.sample(1500, seed=0) > 0
    assert np.abs(marked.mean(axis=0) - chances).max() < 0.09
    assert np.abs(sst.Mixture([tree]).probabilities() - chances).max() < 0.07
    areas = np.array([[half.sum() for half in np.split(mask, 2, axis=-1)] for mask in marked])
    assert (areas > 0).mean(axis=0) == pytest.approx([0.8, 0.4], abs=0.04)
    assert abs(np.corrcoef(areas.T)[0, 1]) < 0.07
    assert all(ndimage.label(mask)[1] <= 2 for mask in marked[:50])


def test_the_bias_runs_from_the_most_cautious_reader_to_the_most_generous(tmp_path):
    chances = hills((16, 30), ((8, 8), 1.0), ((8, 22), 0.4))
    level_tree(chances).save(tmp_path / "tree.npz")
    tree = sst.load_tree(tmp_path / "tree.npz")
    steps = [tree.with_bias(bias).sample(4, seed=1) > 0 for bias in (-30, *range(-8, 9), 30)]
    assert not any(np.any(less & ~more) for less, more in pairwise(steps))
    assert np.all(steps[0] == (chances >= 0.9)) and np.all(steps[-1] == (chances > 0.03))
    assert tree.with_bias(30).segmentation().max() == 2
    assert tree.refine().segmentation().max() == 1


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_map_may_be_blank_or_full(value):
    tree = level_tree(np.full((5, 6), value))
    assert np.all(tree.sample(3) == value)
    assert np.all(sst.Mixture([tree]).probabilities() == value)
