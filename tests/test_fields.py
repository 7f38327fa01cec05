"""The U-Net's pipeline: targets, decoding, zooms, tiles, volumes and the choice of a model."""

import csv

import numpy as np
import pytest
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from making import field, same_partition, save
from scipy import ndimage
from skimage import data, measure
from typer.testing import CliRunner

import sst_napari as sst
from sst_napari.cli.app import app
from sst_napari.io.labels import read_note
from sst_napari.metrics.intervals import Intervals
from sst_napari.metrics.segmentations import object_f1
from sst_napari.model import segmenting
from sst_napari.model.choosing import choose_model
from sst_napari.model.config import FieldSettings, ModelConfig
from sst_napari.model.field import bands, tiling
from sst_napari.model.field.decoding import decode
from sst_napari.model.field.mixing import field_mixture
from sst_napari.model.field.targets import border_distances, make_targets
from sst_napari.model.field.tiles import core_labels, cut_tiles, join_tiles
from sst_napari.model.field.unet import UNet
from sst_napari.model.segmenting import SegmentOptions, segment_files


@pytest.fixture(scope="module")
def nuclei():
    return sst.load_model("nuclei")


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def balls(shape=(24, 96, 96), step=2.0):
    """Nuclei in a z-stack whose planes are `step` pixels apart. Two lie one on the other."""
    centres = [(12, 24, 24), (31, 24, 24), (20, 30, 68), (26, 70, 40), (16, 72, 74)]
    points = np.indices(shape).T * (step, 1, 1)
    distances = np.array([np.linalg.norm(points - centre, axis=-1).T for centre in centres])
    labels = (distances.argmin(axis=0) + 1) * (distances.min(axis=0) < 10.5)
    glow = ndimage.gaussian_filter(2000.0 * (labels > 0), (0.5, 1, 1))
    return (glow + np.random.default_rng(0).normal(400, 60, shape)).astype(np.uint16), labels


@given(st.integers(0, 99), st.sampled_from([(7, 9), (1, 6), (4, 5, 3)]))
def test_border_distances_equal_brute_force(seed, shape):
    labels = np.random.default_rng(seed).choice([0, 1, 1, 1, 1, 1, 2, 2], shape).astype(np.int32)
    labels.flat[0] = 0
    points = np.indices(shape).reshape(len(shape), -1).T * [2.5, 1, 1][-len(shape) :]
    apart = np.linalg.norm(points[:, None] - points, axis=-1)
    nearest = np.where(labels.ravel()[:, None] != labels.ravel(), apart, 99).min(axis=1)
    assert np.allclose(border_distances(labels, 2.5).ravel(), nearest * (labels.ravel() > 0))


def test_an_unknown_pixel_is_no_border():
    assert border_distances(np.array([[0, 1, 1, 1, -1]], np.int32)).tolist() == [[0, 1, 2, 3, 0]]


@pytest.mark.parametrize("labels", [field(0, count=20)[1], balls(step=1.0, shape=(48, 96, 96))[1]])
def test_true_maps_decode_to_their_labels(labels):
    assert object_f1(decode(make_targets(labels)[0], FieldSettings()).segmentation(), labels) == 1


def test_superpixels_follow_thin_structures():
    rows, columns = np.indices((90, 120))
    vessels = (np.abs(rows - 40 - 25 * np.sin(columns / 15)) < 2) | (columns == 60)
    tree = decode(make_targets(vessels)[0], FieldSettings(), "thin")
    assert np.array_equal(tree.segmentation(), vessels)
    assert len(np.unique(tree.superpixels[vessels])) > 5


def test_a_network_for_volumes_starts_plane_by_plane():
    torch.manual_seed(0)
    flat, deep = UNet((2, 2), [8]).eval(), UNet((1, 2, 2), [8]).eval()
    deep.start_from(flat)
    volume = torch.rand(1, 3, 4, 9, 10)
    expected = flat(volume[0].movedim(1, 0)).movedim(0, 1)
    assert torch.allclose(deep.for_prediction()(volume)[0], expected, atol=1e-5)


@pytest.mark.parametrize("folds", [(2, 2), (1, 1)])
def test_bands_give_the_maps_of_the_whole(folds, monkeypatch):
    torch.manual_seed(0)
    network, picture = UNet(folds, [4, 6, 8]).for_prediction(), torch.rand(1, 3, 301, 21)
    whole = network(picture)
    monkeypatch.setattr(bands, "BAND_VALUES", 1)
    monkeypatch.setattr(bands, "FEWEST_ROWS", 7)
    assert torch.allclose(network(picture), whole, atol=1e-6)


@pytest.mark.parametrize("radius", [4, 10, 30, 70])
def test_nuclei_need_no_size(nuclei, radius):
    image, labels = field(1, (9 * radius, 12 * radius), 8, radius)
    assert object_f1(nuclei.predict(image).segmentation(), labels) > 0.9


def test_nuclei_may_be_dark_or_in_any_channel(nuclei):
    image, labels = field(2)
    for variant in (4000 - image, *(image[..., None] * np.eye(3)[k] for k in range(3))):
        assert object_f1(nuclei.predict(variant).segmentation(), labels) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (3, 900), (1, 5, 5), (9, 1, 2)])
def test_any_size_gives_a_tree(nuclei, shape, random):
    for image in (np.zeros(shape), random.random(shape)):
        tree = nuclei.predict(image, axes="ZYX"[-len(shape) :])
        assert tree.segmentation().shape == tree.sample(1)[0].shape == shape


def test_a_count_of_superpixels_or_the_users_own_are_obeyed(nuclei):
    image, labels = field(3)
    for superpixels, count in ((20, 20), (300, 300), (labels, 15)):
        tree = nuclei.predict(image, superpixels=superpixels)
        assert tree.leaf_count == count
        assert object_f1(tree.segmentation(), labels) == 1


@given(st.integers(0, 99), st.sampled_from([(23, 31), (9, 14, 11)]))
def test_tiles_join_into_the_labels_of_the_whole(seed, shape):
    mask = np.random.default_rng(seed).random(shape) < 1.1 / len(shape)
    tiles = cut_tiles(shape, [4] * len(shape), [1] * len(shape))
    cores, rims = zip(
        *(core_labels(t, ndimage.label(mask[t.window])[0]) for t in tiles), strict=True
    )
    joined = np.zeros(shape, int)
    for tile, core, table in zip(tiles, cores, join_tiles(tiles, rims), strict=True):
        joined[tile.core] = table[core]
    whole, count = ndimage.label(mask)
    assert same_partition(joined, whole) and np.array_equal(joined > 0, mask)
    assert joined.max() == count


def test_a_plane_past_the_limit_has_no_seams_and_one_row_an_object(nuclei, tmp_path, monkeypatch):
    image, _ = field(4, (600, 560), 450)
    expected = nuclei.predict(image).segmentation()
    monkeypatch.setitem(tiling.SIDES, 2, (192, 192))
    monkeypatch.setitem(tiling.WHOLE_PIXELS, 2, 1000)
    monkeypatch.setattr(segmenting, "MAX_PIXELS", 1000)
    path = save(tmp_path / "slide.tif", image)
    assert not segment_files(nuclei, [path], tmp_path / "out", SegmentOptions(table=True)).failed
    found = tifffile.imread(tmp_path / "out" / "slide.tif")
    assert object_f1(found, expected) == 1 and np.mean((found > 0) != (expected > 0)) < 1e-4
    rows = read_rows(tmp_path / "out/tables/slide.csv")
    measured = sorted([float(row[name]) for name in ("label", "area", "row")] for row in rows)
    assert np.allclose(
        measured, [[x.label, x.area, x.centroid[0]] for x in measure.regionprops(found)], atol=0.01
    )
    whole = Intervals.from_mixture(found, nuclei.predict_mixture(image))
    (counts,) = read_rows(tmp_path / "out/counts/slide.csv")
    for name, value in whole.counts().items():
        assert int(counts[name]) == pytest.approx(value, rel=0.01)
    ranges = sorted(
        [float(row[name]) for name in ("label", "area_low", "area_high")] for row in rows
    )
    assert np.isclose(np.array(ranges)[:, 1:], whole.size_ranges, rtol=0.02).mean() > 0.9
    refused = segment_files(nuclei, [path], tmp_path / "more", SegmentOptions(samples=1))
    assert "leave out --samples" in str(refused)


def test_a_tiled_image_with_no_objects_has_a_count(nuclei, tmp_path, monkeypatch):
    monkeypatch.setitem(tiling.WHOLE_PIXELS, 2, 1000)
    path = save(tmp_path / "empty.png", np.zeros((64, 64), np.uint8))
    assert not segment_files(nuclei, [path], tmp_path / "out", SegmentOptions(table=True)).failed
    assert read_rows(tmp_path / "out/counts/empty.csv")[0]["count"] == "0"


def test_doubtful_objects_vanish_one_by_one():
    labels = field(0, count=20)[1]
    maps = make_targets(labels)[0] * np.array([0.75, 1, 1], np.float32)[:, None, None]
    tree = decode(maps, FieldSettings())
    mixture = field_mixture(tree, maps, ModelConfig(field=FieldSettings()), None)
    counts, chance = (
        mixture.sample_leaves(300, seed=0).max(axis=1),
        1 - tree.evidence.background.min(),
    )
    assert counts.mean() == pytest.approx(20 * chance, rel=0.05)
    assert counts.var() == pytest.approx(20 * chance * (1 - chance), rel=0.3)


def test_a_fields_intervals_allow_for_what_no_sample_has_even_from_files(nuclei, tmp_path):
    path = save(tmp_path / "a.png", field(0)[0])
    segment_files(nuclei, [path], tmp_path / "out", SegmentOptions(samples=20, table=True))
    sst.measure_files(path, tmp_path / "out/a.png", tmp_path / "again.csv")
    for table in ("out/counts/a.csv", "again-counts.csv"):
        (row,) = read_rows(tmp_path / table)
        assert (row["count"], row["count_high"]) == ("14", "16")


def test_nuclei_joins_planes_into_objects(nuclei, offline):
    volume, labels = balls()
    tree = nuclei.predict(volume, axes="ZYX", spacing=(0.4, 0.2, 0.2))
    assert object_f1(tree.segmentation(), labels) == 1
    turned = nuclei.predict(volume.T[None], axes="CXYZ", spacing=(2, 1, 1))
    assert np.array_equal(turned.superpixels, tree.superpixels)
    with pytest.raises(sst.InputError, match="one time point at a time"):
        nuclei.predict(volume, axes="TYX")
    with pytest.raises(sst.InputError, match="takes no volumes"):
        offline.predict(volume, axes="ZYX")


@pytest.mark.parametrize("blocks", [False, True])
def test_segment_takes_depth_for_depth_and_never_time(nuclei, tmp_path, monkeypatch, blocks):
    volume, labels = balls()
    if blocks:
        monkeypatch.setitem(tiling.SIDES, 3, (12, 48, 48))
        monkeypatch.setitem(tiling.MARGINS, 3, (5, 16, 16))
        monkeypatch.setitem(tiling.WHOLE_PIXELS, 3, 1000)
    said = {"imagej": True, "resolution": (5, 5)}
    for name, axes, pixels in (
        ("both", "TZYX", [volume, volume[::-1]]),
        ("movie", "TYX", volume[5:8]),
    ):
        metadata = {"axes": axes, "spacing": 0.4, "unit": "um"}
        tifffile.imwrite(tmp_path / f"{name}.tif", np.array(pixels), metadata=metadata, **said)
    out = tmp_path / "out"
    assert not segment_files(nuclei, [tmp_path], out).failed
    first, second = tifffile.imread(out / "both.tif")
    assert object_f1(first, labels) == object_f1(second[::-1], labels) == 1
    assert read_note(out / "both.tif")["volumes"] and not read_note(out / "movie.tif")["volumes"]
    if not blocks:
        segment_files(nuclei, [tmp_path / "both.tif"], out, SegmentOptions(planes=True))
        assert not read_note(out / "both.tif")["volumes"]


def stained(seed):
    """Purple nuclei on pink, fibrous tissue."""
    random, inside = np.random.default_rng(seed), field(seed, (256, 256), 60)[1][..., None] > 0
    fibres = ndimage.gaussian_filter(random.normal(0, 14, (256, 256, 1)), (1, 3, 0)).clip(-1.5, 1)
    colours = np.where(inside, [150, 100, 170], [215, 150, 190] + fibres * [40, 90, 50])
    return (colours + random.normal(0, 6, colours.shape)).clip(0, 255).astype(np.uint8)


def test_the_model_that_suits_the_pictures_is_chosen():
    cells = {f"cells{seed}": field(seed)[0][..., None] for seed in range(2)}
    blank = {"blank": np.zeros((64, 64, 1))}
    assert choose_model(cells | blank).model == "nuclei"
    assert choose_model({"slide": stained(0)}).model == "tissue"
    photos = {"coffee": data.coffee(), "camera": data.camera()[..., None]}
    assert choose_model(photos).model == choose_model(blank).model == "photo"
    assert choose_model(photos, volumes=True).summary().endswith("'nuclei', which runs in 3D.")
    assert choose_model({"slide": stained(0)}, volumes=True).model == "tissue"
    mixed = choose_model(cells | photos)
    assert mixed.model == "photo" and "'nuclei' suits cells0, cells1" in mixed.summary()


def test_segment_says_and_records_the_model_that_it_chose(tmp_path):
    image, labels = field(0)
    path = save(tmp_path / "cells.png", image)
    result = CliRunner().invoke(app, ["segment", str(path), "--out", str(tmp_path / "out")])
    assert "Using the model 'nuclei'" in result.output
    assert read_note(tmp_path / "out" / "cells.png")["model"] == "nuclei"
    assert object_f1(sst.read_labels(tmp_path / "out" / "cells.png"), labels) == 1


def test_a_cluster_with_one_thread_shares_out_the_tiles(nuclei, tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setitem(tiling.SIDES, 2, (96, 96))
    monkeypatch.setitem(tiling.WHOLE_PIXELS, 2, 1000)
    image, labels = field(5, (100, 380), 50)
    path = save(tmp_path / "strip.png", image)
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, dashboard_address=None
    ) as cluster:
        assert not segment_files(
            nuclei, [path], tmp_path / "out", scheduler=cluster.scheduler_address
        ).failed
        assert cluster.scheduler.n_tasks > 4
    assert object_f1(sst.read_labels(tmp_path / "out" / "strip.png"), labels) == 1
