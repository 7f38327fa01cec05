from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import leaves_of, pixel_marginals, random_regions, random_tree, same_partition, together
from scipy import ndimage
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import minimize
from skimage.measure import label

import sst_napari as sst
from sst_napari.tree import overlays
from sst_napari.tree.linkage import link_regions
from sst_napari.tree.pairs import choose_pairs
from sst_napari.tree.regions import connected_pieces
from sst_napari.tree.structure import marginals_of
from sst_napari.tree.ucm import ucm_hierarchy, ucm_regions

seeds = st.integers(0, 10**6)


@given(seeds)
def test_marginals_are_those_of_all_outcomes(seed):
    tree = random_tree(seed, count=6)
    leaves, found = tree.leaf_count, np.zeros(len(tree.marginals))
    for wishes in product([0, 1], repeat=leaves - 1):
        chances = tree.merge_probabilities[leaves:]
        whole = [1] * leaves
        for wish, (left, right) in zip(wishes, tree.children, strict=True):
            whole.append(wish and whole[left] and whole[right])
        found += np.prod(np.where(wishes, chances, 1 - chances)) * np.array(whole)
    assert found == pytest.approx(tree.marginals)


def test_sample_frequencies_follow_the_marginals():
    tree = random_tree(1).with_bias(1.5)
    frequencies = np.mean([together(sample) for sample in tree.sample(5000, seed=0)], axis=0)
    assert np.abs(frequencies - pixel_marginals(tree)).max() < 0.025
    assert tree.sample_leaves(5000, seed=1).max(axis=1).mean() == pytest.approx(
        tree.expected_segments, abs=0.08
    )


@given(seeds, st.integers(3, 40))
def test_reconciling_is_as_good_as_lbfgs(seed, count):
    random, shape = np.random.default_rng(seed), random_tree(seed, (20, 20), count)
    tree = sst.Tree(shape.superpixels, shape.children, random.beta(0.6, 0.4, shape.leaf_count - 1))
    leaves, weights = tree.leaf_count, tree.areas[tree.children].prod(axis=1)
    wanted = tree.predicted_marginals[leaves:]

    def distance(marginals):
        overlap = np.sqrt(marginals * wanted) + np.sqrt((1 - marginals) * (1 - wanted))
        return 1 - overlap @ weights / weights.sum()

    def from_angles(angles):
        return distance(
            marginals_of(tree.children, np.r_[np.ones(leaves), np.sin(angles) ** 2])[leaves:]
        )

    reference = minimize(from_angles, np.full(leaves - 1, 1.3), method="L-BFGS-B").fun
    assert distance(tree.marginals[leaves:]) <= reference + 2e-4
    assert np.all(tree.marginals[leaves:] <= tree.marginals[tree.children].prod(axis=1) + 1e-12)


def test_consistent_marginals_are_kept_exactly():
    tree = sst.Tree([[0, 1, 2, 3]], [[0, 1], [2, 3], [4, 5]], [1.0, 0.3, 0.0])
    assert tree.marginals.tolist() == [1, 1, 1, 1, 1, 0.3, 0]


@given(seeds)
def test_a_higher_bias_only_coarsens(seed):
    tree = random_tree(seed, (20, 20), 60)
    samples = [tree.with_bias(bias).sample_leaves(3, seed=seed) for bias in np.linspace(-7, 7, 59)]
    for finer, coarser in pairwise(samples):
        for fine, coarse in zip(finer, coarser, strict=True):
            assert not np.any(together(fine) & ~together(coarse))
    assert samples[0].max() > samples[-1].max()


def test_colours_stay_with_the_larger_region(tree):
    fine, coarse = (
        tree.stable_labels(tree.with_bias(b).sample_nodes(1, seed=3)[0]) for b in (-6, 3)
    )
    assert set(coarse) < set(fine)
    assert all(set(coarse[fine == label]) == {label} for label in set(coarse))


@pytest.mark.parametrize("wanted", [3, 20, 120])
def test_asking_for_a_number_of_segments(tree, wanted):
    assert tree.with_bias(tree.bias_for(wanted)).expected_segments == pytest.approx(wanted, abs=0.5)


def test_a_scipy_linkage_cuts_as_scipy_does(random):
    merges = linkage(random.random((12, 2)) / 3, "average")
    tree = sst.Tree(np.arange(12)[None], merges, (merges[:, 2] < 0.1).astype(float))
    assert same_partition(tree.segmentation()[0], fcluster(merges, 0.1, "distance"))
    assert sst.Tree(np.arange(1, 13)[None], merges).predicted_marginals[12:] == pytest.approx(
        1 - merges[:, 2]
    )


@pytest.mark.parametrize(
    ("superpixels", "children", "marginals", "cause"),
    [
        ([[0, 1, 2]], [[0, 1], [1, 3]], [1, 1], "not a binary tree"),
        ([[0, 1, 2]], [[2, 4], [0, 1]], [1, 1], "not a binary tree"),
        ([[0, 2, 2]], [[0, 1], [2, 3]], [1, 1], "at least once"),
        (0, [[0, 1]], [1], "pass an array"),
        ([[0, 1]], [[0, 1]], [np.nan], "probabilities"),
        ([[0, 0.5]], [[0, 1]], [1], "whole numbers"),
        ([[0, 1]], [[0, 1]], None, "needs marginals"),
    ],
)
def test_bad_arrays_name_their_fault(superpixels, children, marginals, cause):
    with pytest.raises(sst.InputError, match=cause):
        sst.Tree(superpixels, children, marginals)


def test_a_tree_of_one_superpixel(tmp_path):
    sst.Tree([[0]], [], [1]).with_bias(2).refine().save(tmp_path / "one.npz")
    assert sst.load_tree(tmp_path / "one.npz").sample(2).tolist() == [[[1]], [[1]]]


def test_saving_keeps_everything(tree, truths, tmp_path):
    saved = tree.refine(truths, max_swaps=2).with_bias(0.7)
    saved.save(tmp_path / "tree.npz")
    loaded = sst.Tree.load(tmp_path / "tree.npz")
    assert loaded.saw_truths
    assert np.array_equal(loaded.sample(5, seed=0), saved.sample(5, seed=0))
    assert np.array_equal(loaded.refine(max_swaps=3).children, saved.refine(max_swaps=3).children)
    assert np.array_equal(loaded.evidence.boundary, tree.evidence.boundary)


@given(seeds)
def test_pieces_are_those_of_scikit_image(seed):
    labels = np.random.default_rng(seed).integers(1, 4, (9, 11), dtype=np.int32)
    assert same_partition(connected_pieces(labels), label(labels, connectivity=1))


@given(seeds)
def test_linkage_always_takes_the_cheapest_adjacent_pair(seed):
    random = np.random.default_rng(seed)
    regions = random_regions(random, (9, 9), 10)
    pairs = np.column_stack(np.triu_indices(regions.count, 1))
    adjacent = np.array([pair in regions.edges.tolist() for pair in pairs.tolist()])
    against, towards = random.random((2, len(pairs)))
    children, _ = link_regions(regions.areas, pairs, adjacent, against, towards, 20.0, 0.5)
    groups = {leaf: [leaf] for leaf in range(regions.count)}

    def cost(one, other):
        across = np.isin(pairs, groups[one]).any(axis=1) & np.isin(pairs, groups[other]).any(axis=1)
        smaller = min(regions.areas[groups[one]].sum(), regions.areas[groups[other]].sum())
        value = np.log(against[across].sum() / towards[across].sum()) - 0.5 * np.log(
            max(20 / smaller, 1)
        )
        return value if adjacent[across].any() else np.inf

    for node, (left, right) in enumerate(children, regions.count):
        assert cost(left, right) == pytest.approx(
            min(cost(a, b) for a in groups for b in groups if a < b)
        )
        groups[node] = groups.pop(left) + groups.pop(right)


def test_pairs_grow_in_line_with_the_superpixels():
    tree = random_tree(0, (300, 300), 6000)
    pairing = choose_pairs(tree.regions, tree.children)
    assert len(pairing.pairs) < 40 * tree.leaf_count
    assert pairing.weights.sum() == pytest.approx(tree.superpixels.size**2 / 2, rel=0.05)


def test_uncertainty_is_the_expected_overlap_of_two_samples():
    tree = random_tree(2)
    chances = pixel_marginals(tree)
    expected = 1 - (chances**2).sum(axis=1) / chances.sum(axis=1)
    assert overlays.uncertainty(tree)[tree.superpixels.ravel()] == pytest.approx(expected)
    assert not overlays.tree_difference(tree, tree).any()
    assert overlays.tree_difference(tree, tree.with_bias(3)).min() > 0


def test_predicted_nodes_are_connected(tree):
    for node in range(len(tree.marginals)):
        assert ndimage.label(np.isin(tree.superpixels, list(leaves_of(tree, node))))[1] == 1


def test_a_contour_map_becomes_its_hierarchy():
    ucm = np.zeros((5, 9), np.float32)
    ucm[:, 2], ucm[:, 4], ucm[:, 6] = 0.1, 0.8, 0.3
    assert ucm_regions(ucm, 0.3).tolist() == [[0, 0, 1, 1]] * 2
    regions, children, levels = ucm_hierarchy(ucm, leaves=3)
    assert regions.labels[0].tolist() == [0, 0, 1, 2]
    assert np.sort(children).tolist() == [[1, 2], [0, 3]]
    assert levels == pytest.approx([0.3, 0.8])


def test_linkage_refuses_regions_that_do_not_touch():
    pairs, ones = np.array([[0, 1], [1, 2]]), np.ones(2)
    with pytest.raises(ValueError, match="connect"):
        link_regions(np.ones(3), pairs, np.array([True, False]), ones, ones, 1.0, 0.0)


@pytest.mark.parametrize("seed", range(5))
def test_a_dendrogram_rises_and_its_axis_reads_the_marginals(seed):
    tree = random_tree(seed).with_bias(0)
    heights = overlays.dendrogram_layout(tree)[:, 1]
    assert np.all(heights[tree.children].max(axis=1) <= heights[tree.leaf_count :] + 1e-9)
    assert not heights[: tree.leaf_count].any() and heights.max() <= 1
    for height, mark in overlays.axis_marks():
        assert np.array_equal(heights > height, tree.marginals < float(mark))
