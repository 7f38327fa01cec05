import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from making import field, same_partition
from scipy import ndimage
from scipy.spatial.distance import pdist

import sst_napari as sst
from sst_napari.errors import DownloadError
from sst_napari.files import cache_folder
from sst_napari.metrics.segmentations import object_f1
from sst_napari.model import download, maps, pair_network
from sst_napari.model.appearance import appearance_of
from sst_napari.model.cache import cached_tree
from sst_napari.model.maps import Maps, Tile
from sst_napari.model.model import Model
from sst_napari.progress import Cancelled
from sst_napari.tree.regions import Regions, connected_pieces
from sst_napari_plugin.sample_data.synthetic import scene


def is_valid(tree, shape):
    pieces = connected_pieces(tree.superpixels).max() + 1
    return (
        tree.superpixels.shape == shape
        and pieces == tree.leaf_count
        and np.isfinite(tree.marginals).all()
    )


def test_the_offline_model_is_small_and_segments_a_scene(offline, tree, truths):
    assert len(offline.weights) < 5e6
    assert tree.leaf_count == 200
    assert is_valid(tree, truths[0].shape)
    assert sst.hellinger(tree, truths) < 0.6 * sst.hellinger(tree.with_bias(-28), truths)


def test_the_photo_model_segments_a_scene():
    picture, truths = scene(1)
    assert sst.hellinger(sst.load_model("photo").predict(picture), list(truths.values())) < 0.06


def test_the_nuclei_model_finds_cells_and_nothing_in_noise(random):
    model = sst.load_model("nuclei")
    for image, labels in (field(0), field(1, (300, 300), 1), field(2, (700, 640), 400)):
        assert object_f1(model.predict(image).segmentation(), labels) > 0.95
    assert not model.predict(random.poisson(200, (200, 200))).segmentation().any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (3, 4000), (50, 60), (700, 900)])
def test_any_size_gives_a_valid_tree(offline, shape, random):
    for image in (np.zeros(shape), random.random(shape)):
        assert is_valid(offline.predict(image), shape)


def test_channels_may_come_first(offline, picture):
    tree = offline.predict(picture)
    first = np.moveaxis(picture, -1, 0).astype(">u2") * 200
    assert np.array_equal(offline.predict(first, channel_axis=0).marginals, tree.marginals)
    for volume in (first, np.zeros((20, 30, 40))):
        with pytest.raises(sst.InputError, match=r"not one plane.*channel_axis"):
            offline.predict(volume)


def test_the_count_of_superpixels_is_kept(offline, picture):
    assert [offline.predict(picture, superpixels=n).leaf_count for n in (1, 40, 5000)] == [
        1,
        40,
        5000,
    ]
    with pytest.raises(sst.InputError, match="100,000"):
        offline.predict(picture, superpixels=10**6)


def test_own_superpixels_are_kept_even_if_too_small_to_see(offline):
    picture = scene(0, (900, 1200))[0]
    own = np.add.outer(np.arange(900) // 150 * 8, np.arange(1200) // 150) + 5
    own[10:500:50, 10] = 999
    tree = offline.predict(picture, superpixels=own)
    assert same_partition(tree.superpixels, connected_pieces(own))


def test_borders_follow_a_large_image(offline):
    picture, truths = scene(0, (1600, 2400))
    door = truths["every part"] == 10
    found = offline.predict(picture).superpixels
    covered = np.isin(
        found, np.flatnonzero(ndimage.mean(door, found, np.arange(found.max() + 1)) > 0.5)
    )
    assert np.mean(covered != door) / door.mean() < 0.02


def test_tiles_leave_no_seam(offline, monkeypatch):
    networks, picture = offline.networks(), scene(0, (320, 640))[0]
    whole = maps.compute_maps(picture, networks.backbone, networks.dense["decoder"]).outputs
    monkeypatch.setattr(maps, "WHOLE_UP_TO", 0)
    tiled = maps.compute_maps(picture, networks.backbone, networks.dense["decoder"])
    assert len(tiled.tiles) == 2
    assert np.abs(tiled.outputs[0] - whole[0])[:, 288:352].mean() < 0.01
    monkeypatch.setattr(maps, "TILES_IN_MEMORY", 1)
    spilled = maps.compute_maps(picture, networks.backbone, networks.dense["decoder"])
    stripes = Regions(np.arange(640) // 50 + np.zeros((320, 1), int))
    assert torch.equal(spilled.pool(stripes), tiled.pool(stripes))


def test_sparse_and_dense_pair_products_agree(offline, picture, monkeypatch):
    monkeypatch.setenv("SST_NAPARI_FLOAT32", "1")
    dense = offline.predict(picture, superpixels=60).affinities.values
    monkeypatch.setattr(pair_network, "DENSE_UP_TO", 0)
    assert offline.predict(picture, superpixels=60).affinities.values == pytest.approx(
        dense, abs=1e-3
    )


def test_the_cache_answers_only_for_the_same_everything(offline, picture, monkeypatch):
    calls, predict = [], Model.predict
    monkeypatch.setattr(Model, "predict", lambda *a, **k: calls.append(1) or predict(*a, **k))
    first, again = cached_tree(offline, picture), cached_tree(offline, picture.copy())
    assert len(calls) == 1
    assert np.array_equal(first.marginals, again.marginals)
    cached_tree(offline, picture, 50)
    cached_tree(offline.with_options(channels=[1]), picture)
    for path in (cache_folder() / "results").iterdir():
        path.write_bytes(b"damaged")
    cached_tree(offline, picture)
    monkeypatch.setenv("SST_NAPARI_CACHE_MB", "0.9")
    cached_tree(offline, picture[::-1])
    assert len(calls) == 5
    assert 0 < sum(path.stat().st_size for path in (cache_folder() / "results").iterdir()) < 0.9e6


def test_a_failed_download_offers_the_offline_model(picture, monkeypatch):
    def refuse(*args, **options):
        raise OSError("no route")

    monkeypatch.setattr(download, "try_to_load_from_cache", lambda *args, **options: None)
    monkeypatch.setattr(download, "hf_hub_download", refuse)
    with pytest.raises(DownloadError, match=r"no route.*'offline'"):
        sst.load_model("photo").predict(picture)


def test_a_prediction_can_be_cancelled(offline, picture):
    def progress(step, share):
        if step == "Making superpixels":
            raise Cancelled

    with pytest.raises(Cancelled):
        offline.predict(picture, progress=progress)


def test_a_model_loads_by_path_and_runs_no_code(offline, picture, tmp_path):
    tree = offline.predict(picture)
    offline.save(tmp_path / "copy")
    assert np.array_equal(
        sst.load_model(tmp_path / "copy").predict(picture).marginals, tree.marginals
    )

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    Model("", offline.config, pickle.dumps(Trap())).save(tmp_path / "trap")
    with pytest.raises(sst.InputError, match="do not fit"):
        sst.load_model(tmp_path / "trap").predict(picture)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(sst.InputError, match="photo, offline, nuclei"):
        sst.load_model("fotos")


def test_the_manifest_and_the_panels_load_no_torch():
    code = """
import json, sys, npe2
manifest = npe2.PluginManifest.from_distribution("sst-napari")
manifest.validate_imports()
import sst_napari_plugin.widgets.explore
print(json.dumps([len(manifest.contributions.widgets), "torch" in sys.modules]))"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) == [7, False]


def test_building_networks_does_without_sympy():
    code = "import sys, sst_napari as s; s.load_model('offline').networks(); print(*sys.modules)"
    assert "sympy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_the_device_follows_what_is_present(monkeypatch):
    from sst_napari.model.hardware import best_device

    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    for has_cuda, kind in ((True, "cuda"), (False, "mps")):
        monkeypatch.setattr(torch.cuda, "is_available", lambda has_cuda=has_cuda: has_cuda)
        assert best_device.__wrapped__().type == kind


def test_appearance_keeps_the_distances_between_features(random):
    table = random.normal(size=(1500, 8)) @ random.normal(size=(8, 96))
    features = torch.tensor(table.T.reshape(1, 96, 30, 50))
    tile = Tile(np.s_[:, :], np.s_[:, :], lambda: [features] * 4)
    for reduced in appearance_of(Maps(None, None, [tile])):
        distances = pdist(reduced.reshape(1500, -1)[:200]), pdist(table[:200])
        assert np.corrcoef(distances)[0, 1] > 0.999


@pytest.mark.parametrize("name", ["offline", "photo", "nuclei"])
def test_the_number_of_threads_does_not_change_a_tree(name, picture):
    model, before, trees = sst.load_model(name), torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            trees.append(model.predict(picture, superpixels=400))
    finally:
        torch.set_num_threads(before)
    assert np.array_equal(trees[0].superpixels, trees[1].superpixels)
    assert np.array_equal(trees[0].marginals, trees[1].marginals)
    assert all(map(np.array_equal, *(tree.evidence.appearance for tree in trees), strict=True))
