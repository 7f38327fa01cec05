from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import leaves_of, random_tree, random_truths
from scipy import ndimage

import sst_napari as sst
from sst_napari.tree.proposals import propose_swaps
from sst_napari.tree.structure import exchange
from sst_napari.tree.swaps import Refiner, why_not_allowed
from sst_napari.tree.truths import TruthSums

seeds = st.integers(0, 10**6)


def swapped(tree, one, other):
    """The tree after a swap that is allowed by the paper's two rules, or None."""
    if leaves_of(tree, one) & leaves_of(tree, other) or tree.parents[one] == tree.parents[other]:
        return None
    result = sst.Tree(
        tree.superpixels, exchange(tree.children, one, other)[0], np.ones(tree.leaf_count - 1)
    )
    masks = (
        np.isin(tree.superpixels, list(leaves_of(result, node)))
        for node in range(len(tree.parents))
    )
    return result if all(ndimage.label(mask)[1] == 1 for mask in masks) else None


@given(seeds)
def test_every_allowable_swap_is_found_and_scored(seed):
    tree = random_tree(seed)
    model, target = tree.affinities.scorer(), TruthSums(tree.superpixels, random_truths(seed))

    def overlap(children):
        predicted = model.node_sums(children)
        return np.sum(predicted / np.hypot(*predicted) * target.node_sums(children))

    expected = {}
    for pair in combinations(range(len(tree.parents)), 2):
        result = swapped(tree, *pair)
        assert (why_not_allowed(tree, *pair) is None) == (result is not None)
        if result is not None:
            expected[pair] = overlap(result.children) - overlap(tree.children)
    swaps, gains = propose_swaps(tree, model, target)
    assert dict(zip(map(tuple, swaps.tolist()), gains, strict=True)) == pytest.approx(
        expected, abs=1e-6
    )


@given(seeds)
def test_swaps_with_truths_never_harm(seed):
    tree, truths = random_tree(seed, count=12), random_truths(seed)
    before = sst.hellinger(tree, truths)
    for swap in Refiner(tree, truths).steps():
        assert swap.objective == pytest.approx(sst.hellinger(swap.tree, truths))
        assert swap.objective < before
        assert swap.tree.saw_truths
        before = swap.objective


def test_marginals_still_come_from_the_model(tree, truths):
    refined = tree.refine(truths=truths)
    assert sst.hellinger(refined, truths) < sst.hellinger(tree, truths)
    sums = tree.affinities.scorer().node_sums(refined.children)
    again = sst.Tree.from_sums(tree.regions, refined.children, sums, tree.evidence, False)
    assert np.array_equal(again.marginals, refined.marginals)


def test_the_model_alone_mends_a_poor_structure():
    tree = random_tree(0, count=15)
    refined = tree.refine()
    assert Refiner(refined).objective < Refiner(tree).objective
    assert not refined.saw_truths


def test_a_swap_names_its_nodes_before_and_after():
    tree = random_tree(3, count=12)
    swap = Refiner(tree).best()
    for old, new in zip(swap.nodes, swap.new_nodes, strict=True):
        assert leaves_of(tree, old) == leaves_of(swap.tree, new)


def test_a_large_tree_with_no_model_is_refined_at_its_top():
    tree, truths = random_tree(0, (60, 60), 900), random_truths(0, (60, 60))
    assert sst.hellinger(tree.refine(truths, max_swaps=3), truths) < sst.hellinger(tree, truths)


def test_a_forbidden_swap_says_why():
    refiner = Refiner(sst.Tree([[0, 1, 2, 3]], [[0, 1], [2, 3], [4, 5]], [0.9, 0.9, 0.1]))
    for nodes, reason in {
        (0, 4): "contains",
        (0, 1): "siblings",
        (0, 3): "do not touch",
        (1, 9): "from 0 to 6",
    }.items():
        with pytest.raises(sst.InputError, match=reason):
            refiner.preview(*nodes)


def test_swaps_with_truths_leave_no_confetti():
    trees = [
        (random_tree(s, (30, 30), 50).with_bias(0), random_truths(s, (30, 30))) for s in range(3)
    ]
    paid, free = (
        sum(Refiner(*pair, segment_cost=cost).run(25).expected_segments for pair in trees)
        for cost in (0.05, 0)
    )
    assert paid < free
