import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import field, random_tree
from scipy import ndimage

import sst_napari as sst
from sst_napari.metrics.overlap import Overlap


def innermost(mask):
    return np.unravel_index(
        ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1].argmax(), mask.shape
    )


@pytest.fixture(scope="module")
def large():
    return random_tree(0, (700, 900), 60)


@pytest.mark.parametrize("which", ["tree", "large"])
def test_every_gesture_is_obeyed_and_local(which, request):
    tree, random = request.getfixturevalue(which), np.random.default_rng(0)
    editor, shape = (
        sst.Editor(tree, tree.with_bias(3).segmentation()),
        np.array(tree.superpixels.shape),
    )
    for turn in range(90):
        a = tuple(random.integers(shape))
        b = tuple(
            np.clip(a + random.integers(-3, 4, 2), 0, shape - 1)
            if turn % 2
            else random.integers(shape)
        )
        kind, before = random.choice(["merge", "move", "split", "split"]), editor.labels.copy()
        getattr(editor, kind)(a, b)
        changed = editor.labels != before
        assert editor.labels[a] == before[a]
        assert set(before[changed]) <= {before[b]}
        if kind != "split":
            assert editor.labels[b] == before[a]
        elif a != b:
            assert editor.labels[b] not in before
        if kind == "merge" and before[a] != before[b]:
            assert before[b] not in editor.labels


def test_one_drag_splits_off_an_object(tree, truths):
    editor, pond = sst.Editor(tree, np.ones(tree.superpixels.shape, int)), truths[0] == 5
    editor.split((5, 5), innermost(pond))
    assert Overlap.of(editor.labels, pond + 1).covering() > 0.98


def test_candidates_grow_and_each_can_be_applied(tree):
    editor = sst.Editor(tree, np.ones(tree.superpixels.shape, int))
    proposal = editor.propose_split((5, 5), (110, 60))
    areas = [piece.area for piece in proposal.pieces]
    assert areas == sorted(areas)
    assert areas[-1] > 20 * areas[0]
    editor.apply(proposal, 0)
    for choice, piece in enumerate(proposal.pieces):
        editor.revise(proposal, choice)
        assert np.sum(editor.labels != 1) == piece.area
    assert editor.gestures == 1
    assert editor.undo() and not editor.undo()


@given(
    st.lists(st.sampled_from(["split", "merge", "paint", "undo", "redo"]), max_size=25),
    st.integers(0, 999),
)
def test_one_history_covers_gestures_and_paint(actions, seed):
    random, editor = np.random.default_rng(seed), sst.Editor(random_tree(seed, (12, 14), 9))
    past, future = [editor.labels.copy()], []
    for action in actions:
        a, b = random.integers(12, size=(2, 2))
        if action == "paint":
            editor.labels[a[0], : a[1]] = 70_000
            editor.commit()
        elif action in ("split", "merge"):
            getattr(editor, action)(a, b)
        elif action == "undo":
            assert editor.undo() == (len(past) > 1)
            future += [past.pop()] if len(past) > 1 else []
        else:
            assert editor.redo() == bool(future)
            past += [future.pop()] if future else []
        if action in ("undo", "redo"):
            assert np.array_equal(editor.labels, past[-1])
        elif not np.array_equal(editor.labels, past[-1]):
            past, future = [*past, editor.labels.copy()], []


@pytest.mark.parametrize("highest", [255, 65_535, 4_000_000_000])
def test_masks_keep_their_ids_and_nothing_wraps(tree, highest):
    masks = np.full(tree.superpixels.shape, highest, np.min_scalar_type(highest))
    editor = sst.Editor(tree, masks)
    editor.split((5, 5), (150, 200))
    assert np.unique(editor.labels).tolist() == [highest, highest + 1]


def test_finer_and_coarser_follow_the_tree():
    tree = sst.Tree(np.repeat([[0, 1, 2, 3]], 4, axis=0), [[0, 1], [2, 3], [4, 5]], [0.9, 0.8, 0.1])
    editor = sst.Editor(tree, np.ones((4, 4), int))
    editor.finer((0, 0))
    editor.finer((0, 3))
    assert len(set(editor.labels[0])) == 3
    assert editor.labels[0, 0] == editor.labels[0, 1]
    assert not editor.finer((0, 3))
    editor.coarser((0, 2))
    assert editor.labels[0, 1] != editor.labels[0, 2] == editor.labels[0, 3]


def test_doubts_come_once_and_the_worst_first():
    editor = sst.Editor(sst.Tree([[0, 1, 2, 3]], [[0, 1], [2, 3], [4, 5]], [0.6, 0.3, 0.01]))
    doubts = [editor.next_doubt() for _ in range(3)]
    assert [(d.node, d.is_drawn) for d in doubts[:2]] == [(4, False), (5, True)]
    assert doubts[2] is None


def test_one_click_adds_or_removes_an_object():
    image, labels = field(0)
    tree = sst.load_model("nuclei").predict(image)
    editor, point = sst.Editor(tree, (labels > 0).astype(int)), innermost(labels == 3)
    editor.remove(point)
    assert np.array_equal(editor.labels > 0, (labels > 0) & (labels != 3))
    editor.add(point)
    assert Overlap.of(editor.labels == 2, labels == 3).object_f1() == 1


def test_a_point_off_the_image_is_refused(tree):
    with pytest.raises(sst.InputError, match="row, column"):
        sst.Editor(tree).merge((0, 0), (-1, 5))
