"""Training the U-Net: kinds of data, partial annotations, volumes, and corrections."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
from making import field, save
from scipy import ndimage
from test_fields import balls

import sst_napari as sst
from sst_napari.metrics.segmentations import object_f1
from sst_napari.model import correcting, download
from sst_napari.model.config import FieldSettings
from sst_napari.model.field.decoding import decode
from sst_napari.model.field.targets import make_targets
from sst_napari.model.training.partial import marked_overlap, with_rims, without_scraps
from sst_napari.model.training.plan import Options, make_plan
from sst_napari.progress import Cancelled, silent


def study_of(folder, pairs):
    for number, (image, labels) in enumerate(pairs):
        save(folder / "images" / f"{number}.png", image)
        save(folder / "annotations" / "ana" / f"{number}.png", labels.astype(np.uint8))
    return folder


def vessels(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(128, 128)), 12)
    mask = np.abs(noise) < 1.5 * np.hypot(*np.gradient(noise))
    return (200 - 90 * ndimage.gaussian_filter(mask * 1.0, 0.7)).astype(np.uint8), mask


def worms(seed):
    labels = np.zeros((128, 128), int)
    labels[20:56, 4:124] = np.arange(36)[:, None] // 6 + 1
    return np.roll(labels * 30, seed).astype(np.uint8), np.roll(labels, seed)


def mosaic(seed):
    image, labels = field(seed, count=20)
    return image, labels[tuple(ndimage.distance_transform_edt(labels == 0, return_indices=True)[1])]


def stripes(seed):
    """Objects that differ from the background only in the direction of their texture."""
    labels, (rows, columns) = field(seed, count=12, radius=10)[1], np.indices((128, 128))
    return (np.where(labels > 0, (rows + columns) % 2, rows // 3 % 2) * 200).astype(
        np.uint8
    ), labels


@pytest.mark.parametrize(
    ("make", "kind"), [(field, "objects"), (vessels, "thin"), (worms, "objects"), (mosaic, "dense")]
)
def test_the_kind_is_told_from_the_annotations(make, kind, tmp_path):
    study, nuclei = study_of(tmp_path, map(make, range(2))), sst.load_model("nuclei")
    assert make_plan(study, nuclei, Options(), silent).config.kind == kind
    assert make_plan(study, nuclei, Options(kind="thin"), silent).config.kind == "thin"
    assert (make_plan(study, None, Options(), silent).config.field is None) == (kind == "dense")


def test_vessels_are_judged_by_dice_and_a_run_resumes(tmp_path):
    study = study_of(tmp_path / "study", map(vessels, range(5)))
    run = {"parent": "nuclei", "options": Options(effort=0.025)}
    whole = sst.train(study, tmp_path / "whole", **run)
    assert "thin structures. Dice on" in whole.summary()
    assert whole.before["dice"] < whole.after["dice"] > 0.7

    def interrupt(step, share):
        if step == "Learning objects" and share > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        sst.train(study, tmp_path / "resumed", progress=interrupt, **run)
    assert sst.train(study, tmp_path / "resumed", **run).model.weights == whole.model.weights


def test_unmarked_objects_are_noticed_and_need_not_be_taught_as_background(tmp_path):
    pairs = [(image, labels * (labels <= 3)) for image, labels in map(field, range(2))]
    study, out = study_of(tmp_path / "study", pairs), tmp_path / "model"
    first = sst.train(study, out, parent="nuclei", options=Options(effort=0.01))
    assert "taught as background" in first.summary() and "--partial" in first.summary()

    second = sst.train(study, out, parent="nuclei", options=Options(effort=0.03, partial=True))
    image, labels = field(9)
    assert object_f1(second.model.predict(image).segmentation(), labels) > 0.95
    assert second.path.name == "model-untested" and "is kept" in second.summary()
    assert sst.load_model(out).weights == first.model.weights


def test_only_objects_that_were_marked_one_by_one_get_a_rim():
    labels = field(0)[1]
    single = with_rims(np.where(labels == 1, 1, -1))
    assert np.array_equal(single > 0, labels == 1)
    assert np.all(single[ndimage.binary_dilation(labels == 1)] >= 0)
    region = np.where(np.arange(128) < 80, labels, -1)
    assert np.array_equal(with_rims(region), region)


def test_a_region_that_cuts_most_of_its_objects_gets_no_rim():
    labels = np.kron(np.arange(1, 10).reshape(3, 3), np.pad(np.ones((18, 18), int), 1))
    region = np.pad(labels[10:50, 10:50], 10, constant_values=-1)
    assert np.array_equal(with_rims(region), region)
    assert np.unique(without_scraps(region)).tolist() == [-1, 0, 2, 4, 5, 6, 8]


def test_a_partial_truth_counts_fused_objects_and_not_unmarked_neighbours():
    truth = with_rims(np.pad(np.ones((6, 6), int), ((3, 3), (3, 15)), constant_values=-1))
    found = np.zeros_like(truth)
    found[3:9, 3:9], found[3:9, 9:20] = 7, 4
    assert marked_overlap(found, truth).object_f1() == 1
    assert marked_overlap(np.sign(found), truth).object_f1() == 0


def test_an_object_far_smaller_than_any_marked_is_doubted():
    labels = field(0)[1]
    labels[:4, :4] = 99
    maps, settings = make_targets(labels)[0], FieldSettings(least_size=0.7)
    assert decode(maps, FieldSettings(), object_size=14).segmentation()[0, 0]
    assert object_f1(decode(maps, settings, object_size=14).segmentation(), labels % 99) == 1


def test_a_close_up_is_not_shrunk_to_nothing(tmp_path):
    distances = np.hypot(*np.indices((300, 300)) - 150)
    discs = [((distances < r) * np.uint8(200), distances < r) for r in (40, 90, 130)]
    config = make_plan(
        study_of(tmp_path, discs), sst.load_model("nuclei"), Options(), silent
    ).config
    assert (round(config.imaging.object_size), config.field.least_zoom) == (180, 0.5)


def test_a_volume_is_learned_from_a_few_of_its_planes(tmp_path):
    volume, labels = balls()
    sparse = np.where(np.arange(24)[:, None, None] % 3 == 0, labels, -1).astype(np.int16)
    said = {"axes": "ZYX", "spacing": 0.4, "unit": "um"}
    for name, array in (("images", volume), ("annotations/ana", sparse)):
        (tmp_path / name).mkdir(parents=True)
        tifffile.imwrite(
            tmp_path / name / "a.tif", array, imagej=True, resolution=(5, 5), metadata=said
        )
    (tmp_path / "study.toml").write_text("volumes = true")
    model = sst.train(tmp_path, tmp_path / "m", parent="nuclei", options=Options(effort=0.04)).model
    assert (model.config.field.folds, model.config.field.aspect) == ((1, 2, 2), 2)
    assert object_f1(model.predict(volume, axes="ZYX").segmentation(), labels) > 0.6
    assert model.predict(volume[6]).superpixels.shape == (96, 96)


def test_a_few_corrections_improve_the_rest_and_are_kept():
    nuclei, (image, labels) = sst.load_model("nuclei"), stripes(0)
    suggested = np.zeros_like(labels)
    suggested[:6, :6] = 5
    corrected = np.where(labels <= 3, labels * 100, 0)
    better = correcting.learn_from_corrections(nuclei, image[..., None], suggested, corrected)
    assert np.array_equal(better.kept, (suggested > 0) | (corrected > 0))
    assert np.array_equal(better.labels[better.kept], corrected[better.kept])
    assert object_f1(nuclei.predict(image).segmentation(), labels) < 0.7
    assert object_f1(better.labels, labels) > 0.8
    again = correcting.corrected_pixels(better.labels, better.labels, better.kept)
    assert np.array_equal(again, better.kept)
    with pytest.raises(sst.InputError, match="Nothing is corrected"):
        correcting.learn_from_corrections(nuclei, image[..., None], suggested, suggested)


def test_a_truncated_backbone_is_named_with_the_remedy(tmp_path, monkeypatch):
    folder = tmp_path / "repository" / "snapshots" / "revision"
    folder.mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_bytes(sst.load_model("offline").weights[:-100])
    monkeypatch.setattr(download, "_fetch", lambda _, __, name, ___: folder / name)
    with pytest.raises(sst.InputError, match=r"damaged; delete the folder .*repository and"):
        sst.load_model("photo").download()


def test_compiled_code_runs_where_it_cannot_be_cached():
    code = "from sst_napari.arrays import compiled; print(compiled(lambda x: x + 1)(1))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "2"


def test_a_folder_that_cannot_be_written_to_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(sst.InputError, match="cannot be written to; choose another --out"):
        sst.train(tmp_path, tmp_path / "file" / "model", parent="nuclei")
