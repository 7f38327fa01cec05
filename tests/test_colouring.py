"""Neighbours never share a colour, and a region keeps its own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from making import random_tree

import sst_napari as sst
from sst_napari.colouring import coloured_alike, colours_like_tree
from sst_napari.pictures import DISTINCT, PALETTE
from sst_napari.workflow.edit_colours import colours_of
from sst_napari.workflow.sampling import Sample

IDS = st.sampled_from([-1, 0, *range(1, 30), 252, 65_537, 2**40])
SHAPES = array_shapes(min_dims=2, max_dims=3, max_side=7)


def seen(shown):
    return np.where(shown > 0, (shown.astype(int) - 1) % len(PALETTE) + 1, 0)


def assert_same_borders(labels, shown):
    """The same segments, no colour for the background, and another across every border."""
    labels, colours = labels.clip(0), seen(shown)
    assert np.array_equal(labels > 0, colours > 0)
    pairs = np.unique(np.c_[labels.ravel(), shown.ravel()], axis=0)
    assert len(pairs) == len(np.unique(labels)) == len(np.unique(shown))
    for axis in range(labels.ndim):
        assert np.array_equal(np.diff(labels, axis=axis) != 0, np.diff(colours, axis=axis) != 0)


def test_no_two_colours_are_the_same():
    assert len(np.unique((PALETTE * 255).round(), axis=0)) == len(PALETTE)


@given(SHAPES.flatmap(lambda shape: arrays(np.int64, (3, *shape), elements=IDS, fill=st.nothing())))
def test_neighbours_differ_in_any_labels(versions):
    for labels, colours in zip(versions, coloured_alike(list(versions)), strict=True):
        assert_same_borders(labels, colours)


def test_segments_that_all_touch_take_further_colours(random):
    labels = random.integers(1, 3 * DISTINCT, (200, 200))
    assert_same_borders(labels, *coloured_alike([labels]))


@given(st.integers(0, 1000))
def test_a_region_keeps_its_colour_under_other_numbers_and_borders(seed):
    labels = random_tree(seed, (40, 50), 60).superpixels + 1
    renumbered = np.random.default_rng(seed).permutation(1000)[labels] + 1
    same, other, cropped = map(
        seen, coloured_alike([labels, renumbered, renumbered * (labels % 3 > 0)])
    )
    assert np.array_equal(same, other)
    assert np.array_equal(cropped, same * (labels % 3 > 0))


@given(st.integers(0, 1000), st.sampled_from([-6, -1, 0, 2]))
def test_neighbours_differ_in_the_samples_of_any_mixture(seed, bias):
    mixture = sst.Mixture([random_tree(seed + k, (30, 40), 50) for k in range(2)]).with_bias(bias)
    for source in (mixture, None):
        for sample in (Sample(mixture.trees[0], source, draw) for draw in (None, seed)):
            assert_same_borders(sample.labels(), sample.colours[sample.pieces])


def test_regions_keep_their_colours_across_samples_biases_and_truths(offline, picture, truths):
    mixture = offline.predict_mixture(picture)
    tree = mixture.trees[0]
    best = Sample(tree, None, None)
    expected, regions = seen(best.colours[best.pieces]), best.labels()
    shown = [(labels, colours_like_tree(tree, labels).shown(labels)) for labels in truths]
    for seed, bias in np.ndindex(6, 3):
        sample = Sample(tree.with_bias(bias - 1), mixture.with_bias(bias - 1), seed)
        shown.append((sample.labels(), sample.colours[sample.pieces]))
    kept = []
    for labels, colours in shown:
        for region in (regions == k for k in np.unique(regions)):
            segment = labels == np.bincount(labels[region]).argmax()
            if (segment & region).sum() > 0.7 * (segment | region).sum():
                kept += [seen(colours)[segment][0] == expected[region][0]] * int(region.sum())
    assert np.mean(kept) > 0.99


@pytest.mark.parametrize("shape", [(30, 40), (6, 12, 14)])
def test_edits_recolour_only_what_they_bring_together(shape, random):
    cells = random.permutation(np.prod(np.floor_divide(shape, 2))).reshape([n // 2 for n in shape])
    leaves = np.kron(cells, np.ones((2,) * len(shape), int))
    children = np.arange(2 * leaves.max()).reshape(-1, 2)
    editor = sst.Editor(sst.Tree(leaves, children, np.zeros(len(children))), leaves + 1)
    for step in range(60):
        before, earlier = editor.labels.copy(), colours_of(editor)
        one, other = map(tuple, random.integers(shape, size=(2, len(shape))))
        if step % 4 == 3:
            editor.undo()
        elif step % 4 == 2:
            editor.labels[one] = editor.new_label()
            editor.commit()
        else:
            editor.merge(one, other)
        now = colours_of(editor)
        assert_same_borders(editor.labels, now.shown(editor.labels))
        stayed = np.intersect1d(before, editor.labels)
        assert np.sum(now.of(stayed) != earlier.of(stayed)) <= (3 if step % 4 < 2 else 0)


def test_beginning_again_from_a_sample_takes_its_colours(tree):
    editor, sample = sst.Editor(tree, tree.superpixels + 1), Sample(tree, None, 3)
    colours_of(editor)
    editor.replace(sample.labels())
    assert np.mean(colours_of(editor).of(editor.labels) == seen(sample.shown())) > 0.99
