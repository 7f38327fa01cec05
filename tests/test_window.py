"""Layers and actions that break similar plugins."""

import gc
import subprocess
import sys
from threading import Event

import dask.array
import numpy as np
import pytest
from driving import User
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from making import field, random_tree, same_partition, save, scene_study
from napari.utils.key_bindings import coerce_keybinding
from napari.utils.shortcuts import default_shortcuts
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDockWidget, QLabel, QLineEdit, QPlainTextEdit, QPushButton

import sst_napari as sst
from sst_napari.drawing import PATH_COLOUR
from sst_napari.errors import DownloadError
from sst_napari.files import data_folder
from sst_napari.model.model import Model
from sst_napari.pictures import DISTINCT
from sst_napari.tree.regions import connected_pieces
from sst_napari.workflow.tools import TOOLS
from sst_napari_plugin import sources
from sst_napari_plugin.actions import ACTIONS
from sst_napari_plugin.edit_layers import MODES
from sst_napari_plugin.launch import open_in
from sst_napari_plugin.state.session import Source

CONTROL = Qt.KeyboardModifier.ControlModifier


def test_no_key_is_one_of_naparis():
    ours = [coerce_keybinding(action.key) for action in ACTIONS.values()]
    assert len(set(ours)) == len(ours)
    own = {coerce_keybinding(TOOLS[name].key) for name in MODES}
    assert set(ours) & {key for keys in default_shortcuts.values() for key in keys} <= own


def test_view_opens_the_sample_and_every_sample_opens(user):
    open_in(user.viewer, None, "offline")
    user.settle()
    assert [layer.name for layer in user.viewer.layers][:2] == ["coffee", "sample"]
    assert user.layer("outlines").data.any()
    user.viewer.open_sample("sst-napari", "nuclei")
    assert user.session.source.name == "colon nuclei"
    user.segment()
    assert user.viewer.layers.index("sample") > user.viewer.layers.index("colon nuclei")
    user.viewer.open_sample("sst-napari", "synthetic")
    user.settle()
    assert user.session.source.name == "synthetic scene"
    assert len(user.workspace.comparison.truths) == 4


def test_layers_that_are_not_needed_are_hidden_and_leave_with_their_image(user, picture):
    user.viewer.add_image(picture, name="mine")
    user.segment()
    user.tab("Train")
    assert [layer.name for layer in user.viewer.layers if layer.visible] == ["mine"]
    user.tab("Explore")
    assert {"mine", "sample", "outlines"} == {x.name for x in user.viewer.layers if x.visible}
    assert same_partition(user.layer("sample").data, user.session.labels())
    del user.viewer.layers["mine"]
    user.settle()
    assert not user.viewer.layers


def test_keys_are_borrowed_only_if_free_and_given_back(make_napari_viewer):
    viewer, pressed = make_napari_viewer(show=True), []
    viewer.bind_key("N", lambda viewer: pressed.append("N"))
    before = dict(viewer.keymap), list(viewer.mouse_drag_callbacks)
    process = gc.get_threshold(), list(gc.callbacks), sys.getswitchinterval()
    user = User(viewer)
    user.key(Qt.Key.Key_N)
    user.key(Qt.Key.Key_Period)
    assert (pressed, user.session.seed, user.session.bias) == (["N"], 0, 0.25)
    assert process == (gc.get_threshold(), gc.callbacks, sys.getswitchinterval())
    viewer.bind_key("K", theirs := lambda viewer: None, overwrite=True)
    viewer.window.remove_dock_widget(user.dock)
    assert viewer.keymap == before[0] | {coerce_keybinding("K"): theirs}
    assert viewer.mouse_drag_callbacks == before[1] and not viewer.window.dock_widgets
    user.settle()
    vars(user).clear()


BESIDE_MESA = """
import ctypes, sys
ctypes.CDLL.LLVMContextCreate = None  # As if Mesa had been loaded.
from sst_napari.model.preloading import preload_torch
preload_torch()
import torch
torch.optim.AdamW([torch.zeros(1, requires_grad=True)]).step()
assert "triton" not in sys.modules and "triton" not in sys.argv
import triton
assert "triton" in sys.argv
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Mesa's LLVM is not shared there.")
def test_torch_does_without_triton_beside_mesa_and_others_may_import_it(tmp_path):
    (tmp_path / "triton.py").write_text("import sys; sys.argv.append('triton')")
    subprocess.run([sys.executable, "-c", BESIDE_MESA], cwd=tmp_path, check=True)


def test_the_brush_makes_a_new_object_on_background_and_grows_one_from_inside(user, tmp_path):
    user.annotate(scene_study(tmp_path, 1).folder, "ana")
    editor = user.workspace.editing.editor
    editor.replace(np.pad(np.ones((20, 20), int), ((0, 76), (0, 124))))
    user.click("Brush")
    user.drag((70, 100), (70, 120))
    user.drag((10, 10), (10, 50))
    assert editor.labels[70, 110] > 1 and editor.labels[10, 45] == 1
    user.click("Sweep")
    user.drag((10, 10), (70, 110))
    assert editor.labels[70, 110] == 1


def test_a_volume_is_drawn_and_edited_in_any_view(user):
    leaves = np.arange(8).reshape(2, 2, 2).repeat(4, 0).repeat(15, 1).repeat(20, 2)
    tree = sst.Tree(leaves, np.arange(14).reshape(7, 2), [1, 1, 1, 1, 0, 0, 0], spacing=(3, 1, 1))
    volume = Source("volume", lambda: leaves[..., None], np.diag([3.0, 1, 1, 1]), axes=(-3, -2, -1))
    user.session.set_source(volume)
    user.session.adopt(tree, "own")
    user.settle()
    user.press(user.tab("Annotate").edit)
    editor, dims = user.workspace.editing.editor, user.viewer.dims
    dims.order = (1, 0, 2)
    user.bridge.canvas.fit_view()
    dims.set_point(1, 20)
    user.key(Qt.Key.Key_Q)
    assert user.layer("outlines").data.shape[1] == 1 and user.layer("outlines").data.any()
    assert editor.labels[0, 29, 0] != editor.labels[7, 29, 39]
    user.drag((1, 20, 5), (6, 20, 30))
    assert editor.labels[0, 29, 0] == editor.labels[7, 29, 39] != editor.labels[7, 0, 39]
    dims.ndisplay = 3
    user.settle()
    assert user.layer("annotation").visible and not user.layer("outlines").visible


def test_the_fills_have_the_colours_of_the_outlines_after_an_edit(user, tmp_path):
    user.annotate(scene_study(tmp_path, 1).folder, "ana")
    editor = user.workspace.editing.editor
    editor.replace(1 + DISTINCT * np.tile(np.arange(144) // 48, (96, 1)))
    user.settle()
    fills = user.layer("annotation").colormap.map(editor.labels[0, ::48])[:, :3]
    assert np.any(np.diff(fills, axis=0), axis=1).all()
    assert all(user.drawn((fill * 255).astype(np.uint8)).any() for fill in fills)


def test_a_tab_that_was_hidden_from_an_annotator_can_be_shown_at_once(user, tmp_path):
    user.annotate(scene_study(tmp_path, 1, ["bo"]).folder, "ana")
    user.workspace.annotating.stop()
    user.workspace.show_panel("Review")
    user.settle()
    assert user.bench.panel("Review").isVisible()


def test_the_view_turns_to_the_next_image_and_stays_fitted(user, picture):
    user.viewer.add_image(picture)
    user.settle()
    user.viewer.add_image(picture[:20, :30], rgb=True, translate=(500, 500))
    user.segment()
    camera = user.viewer.scene.camera
    assert camera.center[-2:] == pytest.approx((509.5, 514.5), abs=0.1)
    user.press(user.bench.layers)
    filled = max(camera.zoom * np.array([20, 30]) / user.viewer.canvas.size)
    assert filled == pytest.approx(0.96, abs=0.01)


def test_naparis_docks_make_room_and_come_back(user):
    user.press(user.bench.layers)
    assert user.canvas.width() > 900
    user.viewer.window.remove_dock_widget(user.dock)
    assert {"layer list", "layer controls"} <= {
        dock.objectName() for dock in user.window.findChildren(QDockWidget) if dock.isVisible()
    }


def test_the_dendrogram_saves_as_a_figure(user, picture, answer, tmp_path):
    user.viewer.add_image(picture)
    user.segment()
    answer(tmp_path / "tree.png", tmp_path / "tree.svg")
    for action in user.bench.tree_view.view.actions() * 2:
        action.trigger()
    assert len(np.unique(sst.read_image(tmp_path / "tree.png"))) > 10
    assert (tmp_path / "tree.svg").read_text().count("<path") > 5


def test_overlays_and_clicks_follow_a_transformed_layer(user, picture):
    layer = user.viewer.add_image(picture, scale=(2, 3), translate=(50, -20), rotate=25)
    user.segment()
    assert user.layer("sample").data_to_world((30, 200)) == pytest.approx(
        layer.data_to_world((30, 200))
    )
    user.viewer.reset_view()
    user.drag((30, 200))
    assert user.session.selected == user.session.tree.superpixels[30, 200]


def test_a_lazy_stack_loads_only_the_planes_that_are_shown(user, picture):
    loaded = set()

    def plane(block_id):
        loaded.add(block_id[0])
        return np.roll(picture[None, ..., 1], 20 * block_id[0], axis=2)

    stack = dask.array.map_blocks(
        plane, chunks=((1,) * 9, 160, 240), meta=np.empty((0, 0, 0), np.uint8)
    )
    user.viewer.add_image(stack, contrast_limits=(0, 255))
    user.segment()
    user.viewer.dims.set_current_step(0, 7)
    user.settle()
    assert loaded <= {0, 4, 7}
    assert np.array_equal(user.session.source.plane[..., 0], np.roll(picture[..., 1], 140, axis=1))
    assert user.session.tree is not None


def test_a_multiscale_layer_gives_one_level(user, picture, monkeypatch):
    monkeypatch.setattr(sources, "LEVEL_PIXELS", 10_000)
    user.viewer.add_image([picture, picture[::2, ::2], picture[::4, ::4]], multiscale=True)
    user.segment()
    assert user.session.tree.superpixels.shape == (80, 120)
    assert user.layer("sample").data_to_world((10, 10)) == pytest.approx((20.5, 20.5))


def test_split_channels_and_own_superpixels(user, picture, truths):
    layers = user.viewer.add_image(picture, channel_axis=-1)
    inputs = user.bridge.inputs
    inputs.choose_image(inputs.viewer.layers[0])
    inputs.configure(channels=list(inputs.viewer.layers[1 : len(layers)]))
    user.segment()
    assert np.array_equal(user.session.source.plane, picture)
    user.viewer.add_labels(truths[0], name="mine")
    user.click("▸ MORE")
    user.choose(user.bench.panel("Explore").own, "mine")
    user.segment()
    assert same_partition(user.session.tree.superpixels, connected_pieces(truths[0]))


def test_a_late_result_is_not_shown_on_the_next_image(user, picture, monkeypatch):
    release, predict = Event(), Model.predict
    monkeypatch.setattr(
        Model, "predict", lambda model, plane, **_: release.wait(30) and predict(model, plane)
    )
    user.viewer.add_image(picture, name="first")
    user.settle()
    explore = user.bench.panel("Explore")
    user.press(explore.segment, settle=False)
    user.viewer.add_image(picture[::-1], name="second")
    assert user.session.source.name == "second"
    release.set()
    user.session.lane.executor.submit(int).result()
    user.settle()
    assert user.session.tree is None and user.layer("sample") is None


def test_the_offline_model_is_offered_and_never_substituted(user, picture, monkeypatch):
    def download(model, progress):
        if model.name == "photo":
            raise DownloadError("No connection.")

    monkeypatch.setattr(Model, "download", download)
    user.viewer.add_image(picture)
    user.choose(user.bench.panel("Explore").model, "photo")
    user.segment()
    assert (user.session.tree, user.bench.message.text()) == (None, "No connection.")
    user.press(user.bench.offline)
    assert user.session.tree_name == "offline"


def test_an_own_tree_opens_in_every_panel_with_no_model(user, tmp_path, monkeypatch):
    monkeypatch.setattr(Model, "networks", None)
    shape = random_tree(0, (200, 300), 5000)
    np.savez(
        tmp_path / "own.npz",
        superpixels=shape.superpixels,
        children=shape.children,
        marginals=shape.predicted_marginals,
    )
    user.viewer.open(str(tmp_path / "own.npz"), plugin="sst-napari")
    user.viewer.add_labels(np.arange(300) // 100 + np.ones((200, 1), int), name="truth")
    user.settle()
    assert user.bench.panel("Explore").nodes.cells.header[2:4] == ["Marginal", "Predicted"]
    user.viewer.add_image(np.random.default_rng(0).random((200, 300)))
    user.bridge.inputs.choose_truths([user.bridge.viewer.layers["truth"]])
    assert user.tab("Compare").scores.cells.rows
    refine = user.tab("Refine")
    user.choose(refine.guide, "1 ground")
    user.press(refine.step)
    user.press(user.tab("Annotate").edit)
    user.key(Qt.Key.Key_G)
    user.drag((5, 5), (100, 100))
    assert user.workspace.editing.editor.gestures == 1
    user.type(user.tab("Classes").name, "all")
    user.drag((5, 5), (100, 100))
    assert user.layer("classes").data.all()

    user.bridge.inputs.choose_image(None)
    user.settle()
    (rescued,) = (data_folder() / "unsaved trees").iterdir()
    assert str(rescued) in user.workspace.message
    assert sst.load_tree(rescued).saw_truths


def test_the_wheel_and_keys_step_through_pieces(user, tmp_path):
    user.annotate(scene_study(tmp_path, 1, start="best").folder, "ana")
    editing, camera = user.workspace.editing, user.viewer.scene.camera
    view, before = (camera.center, camera.zoom), editing.editor.labels.copy()
    user.key(Qt.Key.Key_G)
    user.drag((3, 3), (12, 130), release=False)
    best = editing.choice
    user.wheel((12, 130), turn := -1 if best else 1)
    assert editing.choice == best + turn
    previewed = editing.proposal.pieces[editing.choice].mask.sum()
    assert np.array_equal(editing.editor.labels, before)
    user.mouse("release", (12, 130))
    assert np.sum(editing.editor.labels != before) == previewed
    user.key(Qt.Key.Key_J)
    assert np.sum(editing.editor.labels != before) > previewed
    assert (camera.center, camera.zoom) == view
    user.key(Qt.Key.Key_Z, CONTROL)
    assert np.array_equal(editing.editor.labels, before)
    user.key(Qt.Key.Key_Q)
    user.drag((3, 3), (90, 3), release=False)
    user.key(Qt.Key.Key_Escape)
    user.mouse("release", (90, 3))
    assert np.array_equal(editing.editor.labels, before)
    user.drag((3, 3), (90, 3))
    user.key(Qt.Key.Key_U)
    assert user.drawn(PATH_COLOUR).any()


def test_a_draft_outlives_a_new_tree_and_a_closed_panel(user, tmp_path):
    user.annotate(scene_study(tmp_path, 1).folder, "ana")
    editor = user.workspace.editing.editor
    user.key(Qt.Key.Key_P)
    user.layer("annotation").selected_label = 300
    user.drag((10, 10), (10, 60))
    draft = editor.labels.copy()
    assert (draft[10, 30], editor.strokes) == (300, 1)
    user.tab("Explore").count.setValue(50)
    user.segment()
    user.viewer.window.remove_dock_widget(user.dock)
    again = User(user.viewer, "Review")
    again.tab("Explore")
    again.key(Qt.Key.Key_N)
    assert (again.session.seed, editor.tree.leaf_count) == (1, 50)
    assert np.array_equal(again.workspace.editing.editor.labels, draft)
    assert len(again.viewer.window.dock_widgets) == 2


def test_a_large_image_is_edited_and_left_with_its_draft(user, tmp_path):
    user.annotate(scene_study(tmp_path, 2, shape=(600, 900)).folder, "ana")
    state, work = user.workspace.annotating, user.workspace.annotating.work
    assert np.shares_memory(user.layer("annotation").data, work.editor.labels)
    work.editor.split((5, 5), (500, 800))
    state.skip()
    user.settle()
    assert state.work.item != work.item
    assert np.shares_memory(user.layer("annotation").data, state.work.editor.labels)
    assert np.array_equal(sst.read_labels(work.slot.path), work.editor.labels)


def test_random_actions_lose_nothing(user, tmp_path_factory):
    state, viewer = user.workspace.annotating, user.bridge.viewer
    points = st.tuples(st.integers(0, 39), st.integers(0, 59))

    class Annotator(RuleBasedStateMachine):
        """The reference keeps whole label images: all of the open item, the last of others."""

        def __init__(self):
            super().__init__()
            self.folder = scene_study(tmp_path_factory.mktemp("study"), 3, shape=(40, 60)).folder
            self.known, self.finished = {}, {}
            self.reopen()

        def arrive(self):
            user.settle()
            if state.work is None:
                state.back()
                user.settle()
            self.past, self.future = (
                [self.known.get(state.work.item.id, state.work.editor.labels.copy())],
                [],
            )

        def note(self):
            user.settle()
            if not np.array_equal(labels := state.work.editor.labels.copy(), self.past[-1]):
                self.past, self.future = [*self.past, labels], []

        def layer(self):
            user.bridge.edit_layers.use_tool("move")
            return user.layer("annotation")

        @rule(tool=st.sampled_from(["merge", "move", "split", "remove"]), a=points, b=points)
        def gesture(self, tool, a, b):
            editing = user.workspace.editing
            editing.choose_tool(tool)
            editing.press(a)
            editing.drag(b)
            editing.release()
            self.note()

        @rule(
            point=points,
            label=st.sampled_from([0, 256, 65_536]),
            kind=st.sampled_from(["paint", "fill"]),
        )
        def brush(self, point, label, kind):
            getattr(self.layer(), kind)(point, label)
            assert state.work.editor.labels[point] == label
            self.note()

        @rule()
        def undo(self):
            self.layer().undo()
            self.future += [self.past.pop()] if len(self.past) > 1 else []

        @rule()
        def redo(self):
            self.layer().redo()
            self.past += [self.future.pop()] if self.future else []

        @rule(index=st.integers(0, 2))
        def navigate(self, index):
            state.go_to(state.study.items[index])
            self.arrive()

        @rule()
        def finish(self):
            self.finished[state.work.item.id] = self.past[-1]
            state.finish()
            self.arrive()

        @rule(index=st.integers(0, 9), what=st.sampled_from(["delete", "rename", "move"]))
        def meddle(self, index, what):
            index %= len(self.layer() and viewer.layers)
            if what == "rename":
                viewer.layers[index].name = "mine"
            elif what == "move":
                viewer.layers.move(index, 0)
            else:
                del viewer.layers[index]

        @rule()
        def reopen(self):
            state.open_study(self.folder)
            user.settle()
            state.start("ana")
            self.arrive()

        @invariant()
        def nothing_is_lost(self):
            assert np.array_equal(state.work.editor.labels, self.past[-1])
            self.known[state.work.item.id] = self.past[-1]
            stored = {example.name: example.truths()["ana"] for example in state.study.examples()}
            assert stored.keys() == self.finished.keys()
            assert all(
                np.array_equal(stored[name], labels) for name, labels in self.finished.items()
            )
            assert user.workspace.error is None

    user.tab("Annotate")
    run_state_machine_as_test(Annotator, settings=settings(max_examples=5, stateful_step_count=30))


def test_a_dialog_keeps_its_answers_when_they_are_refused(user, answer, tmp_path, monkeypatch):
    save(tmp_path / "plate" / "well.png", field(0)[0])
    sst.Study.create(tmp_path / "plate study", tmp_path / "plate")

    def answer_twice(dialog):
        go = next(x for x in dialog.findChildren(QPushButton) if x.text() == "Create")
        dialog.findChild(QPlainTextEdit).setPlainText("Mark every nucleus.")
        for folder, refusal in {"plate study": "a study already", "": "needs a folder"}.items():
            dialog.findChild(QLineEdit).setText(folder and str(tmp_path / folder))
            go.click()
            assert any(refusal in label.text() for label in dialog.findChildren(QLabel))
            assert not dialog.result()
        dialog.findChild(QLineEdit).setText(str(tmp_path / "other"))
        go.click()
        return dialog.result()

    monkeypatch.setattr(QDialog, "exec", answer_twice)
    annotate, tabs = user.tab("Annotate"), user.bench.tabs
    answer(tmp_path / "plate")
    user.click("New study")
    assert sst.Study(tmp_path / "other").settings.instructions == "Mark every nucleus."
    user.type(annotate.name, "Kim")
    offered = [tabs.tabText(k) for k in range(tabs.count()) if tabs.isTabVisible(k)]
    assert offered == ["Explore", "Annotate", "Classes"]


def test_a_cut_may_begin_and_end_beside_the_image(user, tmp_path):
    annotate = user.annotate(scene_study(tmp_path / "study").folder, "Kim")
    editor = user.workspace.editing.editor
    editor.replace(np.ones_like(editor.labels))
    user.press(annotate.tools.buttons["cut"])
    user.drag((-4, 70), (len(editor.labels) + 3, 70))
    assert editor.labels[0, 0] == editor.labels[-1, 0] != editor.labels[0, -1]
