import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import field, random_tree
from scipy import ndimage

import sst_napari as sst
from sst_napari.editing.likeness import Likeness
from sst_napari.editing.links import links_of
from sst_napari.editing.patch import Patch, Piece
from sst_napari.editing.resemblance import NOISE
from sst_napari.editing.ties import Aim, Ties
from sst_napari.metrics.overlap import Overlap
from sst_napari.tree.evidence import APPEARANCE_UNIT, Evidence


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


def test_gestures_on_a_volume_are_obeyed_local_and_undone():
    random = np.random.default_rng(0)
    for shape in ((5, 9, 8), (30, 110, 120)):
        flat = random_tree(1, shape, 14)
        tree = sst.Tree(flat.superpixels, flat.children, flat.marginals, spacing=(3, 1, 1))
        editor = sst.Editor(tree, np.ones(shape, int))
        past = [editor.labels.copy()]
        for kind in ["split"] * 6 + ["move", "merge"] * 3:
            a, b = (tuple(random.integers(shape)) for _ in range(2))
            before = editor.labels.copy()
            if getattr(editor, kind)(a, b):
                past.append(editor.labels.copy())
            assert editor.labels[a] == before[a]
            assert set(np.unique(before[editor.labels != before])) <= {before[b]}
            assert (editor.labels[b] == before[a]) == (kind != "split")
        assert np.ptp(np.nonzero(past[1] != 1)[0]) > 0
        for labels in past[-2::-1]:
            assert editor.undo() and np.array_equal(editor.labels, labels)
        assert len(editor.next_doubt().point) == 3


def test_a_volume_of_one_plane_repeated_is_edited_as_that_plane():
    plane = random_tree(3, (20, 24), 12)
    volume = sst.Tree(np.stack([plane.superpixels] * 4), plane.children, plane.marginals)
    flat, deep = (
        sst.Editor(tree, np.ones(tree.superpixels.shape, int)) for tree in (plane, volume)
    )
    for edit in ("finer", "finer", "coarser", "finer", "remove"):
        getattr(flat, edit)((3, 20)), getattr(deep, edit)((2, 3, 20))
        assert np.array_equal(deep.labels, np.stack([flat.labels] * 4))


def blank_tree(shape, **evidence):
    """One superpixel, so that a gesture has only the pixels to go by."""
    return sst.Tree(np.zeros(shape, int), [], [], evidence=Evidence(**evidence))


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def test_a_sweep_merges_what_it_crosses_but_not_the_background():
    editor = sst.Editor(blank_tree((2, 7)), [[0, 4, 0, 5, 6, 7, 5], [8] * 7])
    assert editor.sweep([(0, 0), (0, 4)]) and editor.gestures == 1
    assert editor.labels.tolist() == [[0, 4, 0, 4, 4, 7, 4], [8] * 7]


@pytest.mark.parametrize("depth", [(), (21,)])
def test_a_short_and_shaky_line_cuts_along_the_border(depth):
    shape = (*depth, 60, 90)
    place = np.indices(shape) - np.reshape([10, 30, 45][-len(shape) :], (-1, *[1] * len(shape)))
    blob = np.linalg.norm(place.T / [9, 25, 40][-len(shape) :], axis=-1).T < 1
    boundary = (255 * np.exp(-((place[-1] + 5.5) ** 2) / 4)).astype(np.uint8)
    editor = sst.Editor(blank_tree(shape, boundary=boundary), blob * 7)
    assert editor.cut([(10, *point)[-len(shape) :] for point in [(12, 41), (30, 40), (48, 41)]])
    assert np.array_equal(editor.labels > 0, blob)
    assert iou(editor.labels == 8, blob & (place[-1] < -5)) > 0.95


def test_with_no_border_the_cut_follows_the_line_and_spares_other_segments():
    labels = np.ones((40, 60), int)
    labels[30:] = 2
    editor = sst.Editor(blank_tree(labels.shape), labels)
    editor.cut([(0, 5), (33, 38)])
    rows, columns = np.indices(labels.shape)
    assert iou(editor.labels == 3, (rows < 30) & (columns < rows + 5)) > 0.93
    assert np.all(editor.labels[30:] == 2)


def test_a_box_takes_the_object_in_it(tree, truths):
    pond = truths[0] == 5
    rows, columns = np.nonzero(pond)
    editor = sst.Editor(tree, np.ones(pond.shape, int))
    assert editor.box((rows.min() - 2, columns.max() + 3), (rows.max() + 1, columns.min() - 3))
    assert iou(editor.labels == 2, pond) > 0.9


@pytest.mark.parametrize("depth", [(), (3,)])
def test_a_box_follows_the_borders_of_an_object_that_the_tree_lacks(depth):
    rows, columns = np.indices((60, 60))
    away = np.abs(rows - 30) / 1.2 + np.hypot(rows - 30, columns - 28)
    boundary = np.broadcast_to(255 * np.exp(-((away - 16) ** 2) / 4), (*depth, 60, 60))
    tree = blank_tree(boundary.shape, boundary=boundary.astype(np.uint8), object_area=300.0)
    editor, plane = sst.Editor(tree, np.zeros(boundary.shape, int)), (1,) * len(depth)
    editor.box((*plane, 18, 9), (*plane, 42, 47))
    assert iou(editor.labels[plane] > 0, away < 16) > 0.85


@pytest.mark.parametrize("sign", [1, -1])
def test_a_trace_follows_a_winding_vessel_at_its_width(sign, random):
    rows, columns = np.indices((120, 200))
    middle = 60 + 25 * np.sin(columns / 25)
    vessel = np.abs(rows - middle) / np.hypot(1, np.cos(columns / 25)) < 2.5
    image = np.dstack([sign * 30 * vessel + columns / 4, 0 * rows]) + random.normal(
        0, 6, (120, 200, 2)
    )
    editor = sst.Editor(blank_tree(vessel.shape), 0 * rows, image)
    for start, stop in ((0, 90), (90, 199)):
        editor.trace(*((round(middle[0, at]), at) for at in (start, stop)))
    assert editor.labels.max() == 1 and iou(editor.labels > 0, vessel) > 0.8


@pytest.mark.parametrize("gesture", ["add", "box"])
def test_a_faint_speck_that_the_model_missed_is_taken_alone(gesture, random):
    speck = np.hypot(*(np.indices((120, 120)).T - (50, 70)).T) < 5
    tree = blank_tree(speck.shape, boundary=np.zeros((8, 8), np.uint8), object_area=300.0)
    editor = sst.Editor(tree, 0 * speck, 30 * speck + random.normal(400, 6, speck.shape))
    editor.add((51, 69)) if gesture == "add" else editor.box((43, 63), (57, 77))
    assert iou(editor.labels > 0, speck) > 0.75
    editor.add((100, 20))
    assert 0 < np.sum(editor.labels == 2) < 300


def test_strays_are_found_and_absorbed():
    labels = np.ones((60, 60), int)
    labels[:, 30:], labels[5, 5], labels[20:23, 8:12], labels[40:46, 8:14] = 2, 9, 2, 3
    editor = sst.Editor(blank_tree(labels.shape), labels)
    assert [labels[point] for point in editor.strays()] == [9, 2]
    assert editor.tidy() and not editor.strays()
    assert np.bincount(editor.labels.ravel()).tolist() == [0, 1800 - 36, 1800, 36]


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_an_outline_painted_in_two_planes_is_carried_between(axis):
    planes, rows, columns = np.indices((13, 50, 50))
    cone = np.hypot(rows - 12 - 2 * planes, columns - 25) < 5 + planes / 3
    editor = sst.Editor(
        blank_tree(np.moveaxis(cone, 0, axis).shape), np.moveaxis(0 * rows, 0, axis)
    )
    labels = np.moveaxis(editor.labels, axis, 0)
    for index in (1, 11):
        with pytest.raises(sst.InputError, match="two planes"):
            editor.carry()
        labels[index][cone[index]] = 4
        editor.commit()
    assert editor.carry()
    assert iou(labels[1:12] == 4, cone[1:12]) > 0.9 and not labels[[0, 12]].any()


def test_a_correction_is_carried_and_the_object_keeps_its_shape():
    place = np.indices((21, 40, 40)).T - (10, 20, 20)
    ball = np.linalg.norm(place, axis=-1).T < 10
    spill = (
        np.sqrt(np.maximum(100 - place.T[0] ** 2, 0)) + 3
        > np.linalg.norm(place[..., 1:], axis=-1).T
    )
    editor = sst.Editor(blank_tree(ball.shape), spill * 5)
    for index in (3, 17):
        editor.labels[index][~ball[index]] = 0
        editor.commit()
    editor.carry()
    assert iou(editor.labels[3:18] > 0, ball[3:18]) > 0.9


def test_a_trace_beside_the_rim_of_the_field_of_view_keeps_to_its_vessel(random):
    rows, columns = np.indices((100, 160))
    vessel = np.abs(rows - 28 - 14 * np.sin(columns / 50)) < 2.5
    image = np.where(rows < 18, 0, 150 - 15 * vessel) + random.normal(0, 3, vessel.shape)
    editor = sst.Editor(blank_tree(vessel.shape), 0 * rows, image)
    editor.trace((28, 0), (28, 159))
    assert iou(editor.labels > 0, vessel) > 0.8
    flat = sst.Editor(blank_tree(vessel.shape), 0 * rows, 0 * image)
    assert flat.trace((5, 5), (5, 60)) and flat.labels[5, 5:61].all() and not flat.labels[9:].any()
    assert flat.trace((50, 50), (50, 50))


def test_an_undone_gesture_has_no_say_in_the_next(tree):
    fresh, used = (sst.Editor(tree, np.ones(tree.superpixels.shape, int)) for _ in range(2))
    used.split((110, 70), (20, 150))
    used.undo()
    one, other = (x._read((110, 60), Aim((5, 5))).logits for x in (fresh, used))
    assert np.array_equal(one, other)
    used.redo()
    assert len(used._memory.pins()) == 2


def test_memory_knows_each_pixels_last_change(random):
    editor = sst.Editor(blank_tree((3, 6, 7)), np.ones((3, 6, 7), int))
    former, ages = editor.labels.copy(), np.full(editor.labels.shape, np.inf)
    for label in range(2, 8):
        painted = random.random(former.shape) < 0.15
        former[painted], ages[painted], editor.labels[painted] = editor.labels[painted], 0, label
        ages += editor.commit()
    found = editor._memory.changes(np.argwhere(former > 0))
    assert np.array_equal(found, [former.ravel(), ages.ravel()])


def test_depths_in_sets_of_cells_are_near_the_distance_transform(tree, truths):
    labels, point = np.ones(tree.superpixels.shape, int), innermost(truths[0] == 5)
    ties = Ties(Patch(tree, labels, point), Likeness(tree), Aim())
    masks = ties.families[0]
    for mask, own, deepest, _ in zip(masks, *ties.layout.centrality(masks, point), strict=True):
        piece = Piece(ties.patch, mask).mask
        depths = ndimage.distance_transform_edt(np.pad(piece, 1))[1:-1, 1:-1]
        assert ndimage.label(piece)[1] == 1
        assert own == pytest.approx(depths[ties.patch.place(point)], rel=0.15, abs=1.5)
        assert deepest == pytest.approx(depths.max(), rel=0.2, abs=1.5)


@given(st.integers(0, 50))
def test_growing_sets_keep_what_hangs_on_the_point(seed):
    tree, random = random_tree(seed, (20, 24), 12), np.random.default_rng(seed)
    ties = Ties(Patch(tree, np.ones((20, 24), np.int32), (9, 9)), Likeness(tree), Aim())
    masks = random.random(len(ties.areas)) < np.linspace(0.2, 0.9, 6)[:, None]
    masks[:, ties.start], cells = True, ties.patch.cells.labels
    for mask, kept in zip(masks, ties.connected(masks), strict=True):
        pieces = ndimage.label(mask[cells])[0]
        assert np.array_equal(kept[cells], pieces == pieces[9, 9])
        parts = ties.layout.parts(mask)
        assert np.array_equal(kept, parts == parts[ties.start])


def test_a_cell_hears_the_place_opposite_it(tree):
    labels, point = tree.segmentation().astype(np.int32), np.array(tree.superpixels.shape) // 2
    ties = Ties(patch := Patch(tree, labels, tuple(point)), Likeness(tree), Aim())
    own, opposite = np.flatnonzero(patch.in_source), links_of(ties)["sight"].toarray()[::4]
    assert opposite.any()
    for heard, centre in zip(opposite, patch.cells.centres[own], strict=True):
        place = np.rint(2 * np.array(patch.place(patch.point)) - centre).astype(int)
        is_on_grid = np.all((place >= 0) & (place < patch.labels.shape))
        assert np.array_equal(heard, own == (patch.cells.labels[*place] if is_on_grid else -1))


def test_cells_are_compared_by_their_mean_appearance(random):
    plain = random_tree(1, (24, 32), 10)
    maps = tuple(random.integers(-99, 99, (24 // k, 32 // k, 3), np.int8) for k in (2, 8))
    tree = sst.Tree(
        plain.regions, plain.children, plain.marginals, evidence=Evidence(appearance=maps)
    )
    ties = Ties(Patch(tree, np.ones((24, 32), np.int32), (5, 7)), Likeness(tree), Aim())
    cues, cells = ties.resemblance.cues(ties.rivals), ties.patch.cells.labels
    for known, step, to_point in zip(maps, (2, 8), cues[::8], strict=True):
        pixels = known.repeat(step, 0).repeat(step, 1) / APPEARANCE_UNIT
        means = np.array([pixels[cells == cell].mean(axis=0) for cell in range(cells.max() + 1)])
        expected = np.linalg.norm(means - means[ties.start], axis=1)
        assert np.exp(to_point) - NOISE == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("saved", [False, True])
def test_a_tree_is_edited_alike_from_its_file_and_well_with_no_appearance(
    tree, truths, saved, tmp_path
):
    tree.save(tmp_path / "tree.npz")
    entries = {
        k: x for k, x in np.load(tmp_path / "tree.npz").items() if saved or "appear" not in k
    }
    np.savez(tmp_path / "tree.npz", **entries)
    editors = [
        sst.Editor(x, 0 * truths[0] + 1) for x in (tree, sst.load_tree(tmp_path / "tree.npz"))
    ]
    for editor in editors:
        editor.split((5, 5), innermost(truths[0] == 5))
    assert len(editors[1].tree.evidence.appearance) == 2 * saved
    assert Overlap.of(editors[1].labels, editors[0].labels).covering() >= (1 if saved else 0.98)
    np.savez(tmp_path / "tree.npz", **entries | {"fine_appearance": np.zeros(3)})
    with pytest.raises(sst.InputError, match="appearance"):
        sst.load_tree(tmp_path / "tree.npz")


def test_add_does_not_take_a_gap_that_other_objects_enclose(random):
    away = np.hypot(*(np.indices((120, 120)) - 60))
    boundary = (255 * np.exp(-((away - 20) ** 2) / 4)).astype(np.uint8)
    tree = blank_tree(away.shape, boundary=boundary, background=np.ones(1), object_area=300.0)
    editor = sst.Editor(tree, (away > 20) * 1, 30 * (away < 4) + random.normal(400, 4, away.shape))
    editor.add((60, 60))
    assert iou(editor.labels == 2, away < 4) > 0.7
