"""Trees over volumes and other numbers of dimensions, against brute force."""

from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import pixel_marginals, random_tree, random_truths, same_partition, together
from scipy import ndimage
from test_metrics import brute_hellinger
from test_swaps import swapped

import sst_napari as sst
from sst_napari.metrics.distribution import score_tree
from sst_napari.metrics.segmentations import boundary_f
from sst_napari.tree.proposals import propose_swaps
from sst_napari.tree.regions import Regions, connected_pieces
from sst_napari.tree.watershed import drain, make_superpixels

VOLUME, SPACING = (3, 4, 5), (2.5, 1.0, 0.8)
seeds = st.integers(0, 10**6)
shapes = st.lists(st.integers(1, 4), min_size=1, max_size=4).map(tuple)


def neighbours(shape):
    """Every two pixels that share a side, and the axis that they lie along."""
    for place in np.ndindex(shape):
        for axis in range(len(shape)):
            if place[axis] + 1 < shape[axis]:
                yield place, (*place[:axis], place[axis] + 1, *place[axis + 1 :]), axis


@given(seeds, shapes)
def test_pieces_are_those_of_scipy(seed, shape):
    labels = np.random.default_rng(seed).integers(0, 2, shape, dtype=np.int32)
    expected = ndimage.label(labels)[0] - ndimage.label(1 - labels)[0]
    assert same_partition(connected_pieces(labels), expected)


@given(seeds, shapes)
def test_regions_are_measured_with_their_spacing(seed, shape):
    random = np.random.default_rng(seed)
    labels = connected_pieces(random.integers(0, 3, shape, dtype=np.int32))
    spacing, values = random.uniform(0.2, 3, len(shape)), random.random(shape)
    regions, sides = Regions(labels, spacing), spacing / spacing.prod() ** (1 / len(shape))
    contacts, sums = Counter(), Counter()
    for one, other, axis in neighbours(shape):
        if labels[one] != labels[other]:
            pair, face = tuple(sorted((labels[one], labels[other]))), np.delete(sides, axis).prod()
            contacts[pair] += face
            sums[pair] += face * max(values[one], values[other])
    edges = list(map(tuple, regions.edges))
    assert dict(zip(edges, regions.edge_lengths, strict=True)) == pytest.approx(dict(contacts))
    assert dict(zip(edges, regions.edge_sums(values), strict=True)) == pytest.approx(dict(sums))
    for label in range(regions.count):
        places = np.argwhere(labels == label)
        assert regions.areas[label] == len(places)
        assert regions.centres[label] == pytest.approx(places.mean(axis=0))
        assert regions.boxes[label].tolist() == [*places.min(axis=0), *places.max(axis=0) + 1]
        assert regions.means(values)[label] == pytest.approx(values[labels == label].mean())
        inner = np.unravel_index(regions.inner_pixels[label], shape)
        gaps = np.linalg.norm((np.vstack([inner, places]) - places.mean(axis=0)) * spacing, axis=1)
        assert labels[inner] == label and gaps[0] == pytest.approx(gaps.min())


@given(seeds, shapes)
def test_water_takes_the_steepest_way_down(seed, shape):
    random = np.random.default_rng(seed)
    heights, spacing = random.random(shape, np.float32), random.uniform(0.2, 3, len(shape))
    ways = {place: [(0, place)] for place in np.ndindex(shape)}
    for one, other, axis in neighbours(shape):
        slope = (heights[one] - heights[other]) / spacing[axis]
        ways[one].append((slope, other))
        ways[other].append((-slope, one))
    for place, end in np.ndenumerate(drain(heights, spacing)):
        while max(ways[place])[1] != place:
            place = max(ways[place])[1]
        assert end == np.ravel_multi_index(place, shape)


def test_supervoxels_follow_a_wall_and_fill_a_flat_volume():
    boundary = np.zeros((12, 20, 20), np.float32)
    boundary[6] = 1
    halves = make_superpixels(boundary, 2, spacing=SPACING)
    assert len(np.unique(halves.labels[:6])) == len(np.unique(halves.labels[7:])) == 1
    assert halves.count == 2 and halves.spacing == SPACING
    many = make_superpixels(0 * boundary, 30, spacing=SPACING)
    assert many.count == 30 and same_partition(many.labels, connected_pieces(many.labels))


def test_samples_of_a_volume_follow_the_marginals_and_coarsen():
    tree = random_tree(1, VOLUME, spacing=SPACING).with_bias(1.5)
    samples = tree.sample(4000, seed=0)
    assert samples.shape == (4000, *VOLUME)
    frequencies = np.mean([together(sample) for sample in samples], axis=0)
    assert np.abs(frequencies - pixel_marginals(tree)).max() < 0.03
    steps = [tree.with_bias(bias).sample(1, seed=2)[0] for bias in np.linspace(-7, 7, 15)]
    assert not any(np.any(together(a) & ~together(b)) for a, b in pairwise(steps))
    assert steps[0].max() > steps[-1].max()


@given(seeds)
def test_scores_of_a_volume_are_those_of_all_voxel_pairs(seed):
    tree, truths = random_tree(seed, VOLUME, spacing=SPACING), random_truths(seed, VOLUME)
    assert sst.hellinger(tree, truths) == pytest.approx(
        brute_hellinger(pixel_marginals(tree), truths)
    )
    line = sst.Tree(tree.superpixels.ravel(), tree.children, tree.predicted_marginals)
    assert score_tree(tree, truths, samples=4) == pytest.approx(
        score_tree(line, [truth.ravel() for truth in truths], samples=4)
    )


def test_the_tolerance_of_a_border_is_a_distance():
    lower, upper = (np.arange(12)[:, None, None] // cut + np.ones((4, 4), int) for cut in (6, 8))
    assert boundary_f(lower, upper) == 1
    assert boundary_f(lower, upper, spacing=(3, 1, 1)) == 0


@pytest.mark.parametrize("seed", range(4))
def test_swaps_keep_nodes_connected_through_the_planes(seed):
    tree, truths = random_tree(seed, VOLUME, spacing=SPACING), random_truths(seed, VOLUME)
    model = tree.affinities.scorer()
    allowed = {pair for pair in combinations(range(len(tree.parents)), 2) if swapped(tree, *pair)}
    assert set(map(tuple, propose_swaps(tree, model, model)[0].tolist())) == allowed
    refined = tree.refine(truths)
    assert brute_hellinger(pixel_marginals(refined), truths) < sst.hellinger(tree, truths)
    assert refined.spacing == SPACING


def test_a_volume_is_saved_with_its_spacing(tmp_path):
    tree = random_tree(0, VOLUME, spacing=SPACING).with_bias(1)
    tree.save(tmp_path / "tree.npz")
    loaded = sst.load_tree(tmp_path / "tree.npz")
    assert loaded.spacing == SPACING and np.load(tmp_path / "tree.npz")["version"] == 2
    assert np.array_equal(loaded.sample(5, seed=0), tree.sample(5, seed=0))


@pytest.mark.parametrize("spacing", [(1, 1), (1, 0, 1), (1, np.nan, 1)])
def test_a_spacing_must_fit(spacing):
    with pytest.raises(sst.InputError, match="3 positive numbers"):
        sst.Tree([[[0, 1]]], [[0, 1]], [1], spacing=spacing)
