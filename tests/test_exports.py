"""Exports, as the programs that they are for read them."""

import errno
import json
import os

import numpy as np
import pytest
import roifile
import scipy.io
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from making import field, same_partition, save
from PIL import Image
from pycocotools.coco import COCO
from skimage.draw import polygon2mask

import sst_napari as sst
from sst_napari.io.coco import CocoFile
from sst_napari.io.outlines import segments_of
from sst_napari.study import exporting
from sst_napari.study.bsds import encode_truths, import_bsds
from sst_napari.study.exporting import export
from sst_napari.study.importing import import_masks
from sst_napari.study.measuring import measure_study
from sst_napari.study.review import review
from sst_napari.study.slots import Record

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
IMAGE, CELLS = field(0, (96, 128))
DRAWN = Record(start="best")


def awkward_labels():
    """Holes, an island in a hole, pieces apart, pixels that touch at a corner, and 0."""
    labels = CELLS * 100
    labels[60:90, 5:40], labels[64:80, 8:20], labels[68:72, 12:16] = 9, 0, 9
    labels[82:86, 10:30], labels[-1, -1], labels[2, 2], labels[3, 3] = 11, 7, 7, 7
    return labels


@pytest.fixture
def study(tmp_path):
    save(tmp_path / "study" / "images" / "a.png", IMAGE)
    study = sst.Study(tmp_path / "study")
    study.slot("annotations", "ana", study.items[0]).write(awkward_labels(), DRAWN)
    return study


@pytest.fixture
def movie(tmp_path):
    """A study of two frames of three slices, and their labels."""
    images, labels = (
        np.reshape(x, (2, 3, 128, 128)) for x in zip(*map(field, range(6)), strict=True)
    )
    (tmp_path / "study" / "images").mkdir(parents=True)
    metadata = {"axes": "TZYX", "unit": "um", "spacing": 3, "finterval": 10}
    path = tmp_path / "study" / "images" / "a.tif"
    tifffile.imwrite(path, images, imagej=True, resolution=(2, 2), metadata=metadata)
    study = sst.Study(tmp_path / "study")
    for item in study.items:
        study.slot("annotations", "ana", item).write(labels[item.plane], DRAWN)
    return study, labels


def from_coco(coco, image=1):
    return sum(coco.annToMask(a).astype(int) * a["label"] for a in coco.imgToAnns[image])


def filled(rings, shape):
    masks = [polygon2mask(shape, np.array(ring)[:, ::-1] - 0.5) for ring in rings]
    return np.logical_xor.reduce(masks)


def features(path):
    return json.loads(path.read_bytes())["features"]


@pytest.mark.parametrize(("form", "suffix"), [("png", "png"), ("tiff", "tif")])
def test_label_images_read_back(study, tmp_path, form, suffix):
    summary = export(study, out := tmp_path / "out", form)
    assert str(summary) == f"Exported 1 label image to {out}."
    with Image.open(out / "annotations" / "ana" / f"a.{suffix}") as picture:
        assert np.array_equal(picture, awkward_labels())
    with pytest.raises(sst.InputError, match="not empty"):
        export(study, out, form)


@pytest.mark.parametrize("form", ["coco", "coco-polygons"])
def test_coco_reads_back(study, tmp_path, form):
    export(study, tmp_path / "out", form)
    coco = COCO(tmp_path / "out" / "annotations" / "ana.json")
    assert np.array_equal(from_coco(coco), awkward_labels())
    assert all(a["area"] == coco.annToMask(a).sum() for a in coco.anns.values())
    assert isinstance(coco.anns[1]["segmentation"], dict if form == "coco" else list)


@given(st.integers(0, 1000), st.floats(0.3, 0.9))
def test_outlines_of_any_mask_are_exact(seed, share):
    mask = np.random.default_rng(seed).random((14, 17)) < share
    (segment,) = segments_of(mask.astype(int))
    assert segment.geometry().is_valid and segment.geometry().area == mask.sum()
    file, coco = CocoFile((), polygons=True), COCO()
    file.add({"id": 1, "height": 14, "width": 17}, [segment])
    coco.dataset = json.loads(file.to_json())
    coco.createIndex()
    assert np.array_equal(from_coco(coco), mask)


def test_geojson_reads_back(study, tmp_path):
    export(study, tmp_path / "out", "geojson")
    drawn, (y, x) = np.zeros_like(CELLS), np.indices(CELLS.shape) + 0.5
    for feature in features(tmp_path / "out" / "annotations" / "ana" / "a.geojson"):
        inside = shapely.contains_xy(shapely.geometry.shape(feature["geometry"]), x, y)
        drawn[inside] = int(feature["properties"]["name"])
    assert np.array_equal(drawn, awkward_labels())


def test_rois_read_back(study, tmp_path):
    export(study, tmp_path / "out", "rois")
    rois = roifile.roiread(tmp_path / "out" / "annotations" / "ana" / "a.zip")
    drawn = sum(filled(roi.coordinates(multi=True), CELLS.shape) * int(roi.name) for roi in rois)
    assert np.array_equal(drawn, awkward_labels())


@pytest.mark.parametrize("form", ["png", "tiff", "geojson", "rois"])
def test_a_stack_comes_back_through_import(movie, tmp_path, form):
    study, labels = movie
    export(study, tmp_path / "out", form)
    assert import_masks(study, tmp_path / "out" / "annotations" / "ana", "bo").count == 6
    assert np.array_equal([e.truths()["bo"] for e in study.examples()], np.concatenate(labels))


def test_a_stack_keeps_its_planes_axes_and_calibration(movie, tmp_path):
    study, labels = movie
    for form in ("tiff", "geojson", "rois", "coco"):
        export(study, tmp_path / form, form)
    with tifffile.TiffFile(tmp_path / "tiff" / "annotations" / "ana" / "a.tif") as file:
        said = file.imagej_metadata
        assert (file.series[0].axes, file.pages[0].resolution) == ("TZYX", (2, 2))
        assert (said["spacing"], said["finterval"], said["unit"]) == (3, 10, "micron")
        assert np.array_equal(file.asarray(), labels)
    places = [(t, z) for t, z in np.ndindex(2, 3) for _ in range(14)]
    planes = [f["geometry"]["plane"] for f in features(next(tmp_path.rglob("*.geojson")))]
    assert planes == [{"c": -1, "z": z, "t": t} for t, z in places]
    rois = roifile.roiread(next(tmp_path.rglob("*.zip")))
    assert [(roi.t_position - 1, roi.z_position - 1) for roi in rois] == places
    assert len({roi.name for roi in rois}) == len(places)
    coco = COCO(tmp_path / "coco" / "annotations" / "ana.json")
    assert coco.imgs[5]["file_name"] == "a.plane-1-1.png"
    assert np.array_equal(from_coco(coco, 5), labels[1, 1])
    assert sst.read_image(tmp_path / "coco" / "images" / "a.plane-1-1.png").shape[:2] == (128, 128)


def test_an_unfinished_stack_does_not_look_whole(movie, tmp_path):
    (movie[0].folder / "annotations" / "ana" / "a.plane-0-1.png").unlink()
    summary = export(movie[0], tmp_path / "out", "tiff")
    assert "Nothing is finished for a.plane-0-1." in summary.remarks
    assert len(list((tmp_path / "out").rglob("a.plane-*.tif"))) == 5
    assert not list((tmp_path / "out").rglob("a.tif"))


def test_classes_are_categories(study, tmp_path):
    study.configure(classes=["ring", "bar"])
    class_map = np.select([awkward_labels() == 9, awkward_labels() == 11], [1, 2])
    study.slot("class_maps", "ana", study.items[0]).write(class_map, DRAWN)
    export(study, tmp_path / "coco", "coco")
    coco = COCO(tmp_path / "coco" / "annotations" / "ana.json")
    names = {a["label"]: coco.cats[a["category_id"]]["name"] for a in coco.anns.values()}
    assert (names[9], names[11], names[7]) == ("ring", "bar", "segment")
    for form in ("geojson", "rois"):
        export(study, tmp_path / form, form)
        import_masks(study, tmp_path / form / "annotations" / "ana", form)
        stored = study.files_of(study.items[0], "class_maps")[form]
        assert np.array_equal(study.read_class_map(stored), class_map)


def test_boundaries_are_thin_as_in_bsds500(tmp_path):
    labels = np.array([[1, 1, 1, 2, 2], [1, 1, 1, 2, 2], [1, 1, 2, 2, 2], [1, 2, 2, 2, 2]])
    (tmp_path / "a.mat").write_bytes(encode_truths([labels]))
    found = scipy.io.loadmat(tmp_path / "a.mat")["groundTruth"][0, 0][0, 0]["Boundaries"]
    assert found.sum() <= 4 and found.any(axis=1)[:3].all()
    (tmp_path / "a.mat").write_bytes(encode_truths([np.tri(20, dtype=int)]))
    found = scipy.io.loadmat(tmp_path / "a.mat")["groundTruth"][0, 0][0, 0]["Boundaries"]
    assert found[2:-2].sum(axis=1).tolist() == [1] * 16


def test_mat_files_import_as_bsds(study, tmp_path):
    labels = np.where(np.arange(128) > 100, -1, awkward_labels())
    study.slot("annotations", "ana", study.items[0]).watch().write(labels, DRAWN)
    export(study, (out := tmp_path / "out") / "groundTruth" / "val", "mat")
    stored = scipy.io.loadmat(out / "groundTruth" / "val" / "a.mat")["groundTruth"][0, 0][0, 0]
    assert same_partition(stored["Segmentation"], labels)
    assert np.array_equal(stored["Segmentation"] == 0, labels < 0)
    assert not stored["Boundaries"][:, 101:].any()
    save(out / "images" / "val" / "a.png", IMAGE)
    assert import_bsds(out, "val", tmp_path / "again").count == 1
    again = sst.Study(tmp_path / "again").examples()[0].truths()["bsds-1"]
    assert same_partition(again, labels) and np.array_equal(again < 0, labels < 0)
    assert review(out, "val").anonymous


@pytest.mark.parametrize(
    ("mask", "settings", "count"),
    [
        ((CELLS > 0) * 255, {}, 14),
        ((CELLS > 0) * 255, {"binary": "foreground"}, 1),
        ((CELLS == 0) * 255, {"mask_background": 255}, 14),
        (np.where(CELLS == 3, -1, CELLS), {}, 13),
        (CELLS, {"zero": "unlabelled"}, 14),
        (CELLS, {"zero": "segment"}, 15),
    ],
)
def test_labels_mean_the_same_everywhere(tmp_path, mask, settings, count):

    save(tmp_path / "study" / "images" / "a.png", IMAGE)
    (laid := tmp_path / "study" / "annotations" / "laid").mkdir(parents=True)
    tifffile.imwrite(laid / "a.tif", mask.astype(np.int16))
    (study := sst.Study(tmp_path / "study")).configure(**settings)
    assert f"{count} object" in import_masks(study, laid, "imported").headline
    for form in ("coco", "geojson", "rois", "png"):
        export(study, tmp_path / form, form)
    assert f"{2 * count} objects" in measure_study(study, tmp_path / "a.csv").headline
    for name, truth in study.examples()[0].truths().items():
        assert len(np.unique(truth[truth > 0])) == count
        assert len(COCO(tmp_path / "coco" / "annotations" / f"{name}.json").anns) == count
        assert len(features(tmp_path / "geojson" / "annotations" / name / "a.geojson")) == count
        assert len(roifile.roiread(tmp_path / "rois" / "annotations" / name / "a.zip")) == count
        path = next((tmp_path / "png" / "annotations" / name).iterdir())
        assert np.array_equal(study.as_truth(sst.read_labels(path)), truth)


@pytest.mark.parametrize("form", ["png", "tiff", "mat", "coco", "geojson", "rois"])
def test_a_bad_file_is_named_and_a_second_try_works(study, tmp_path, form):
    for name in ("0", "b"):
        save(study.folder / "images" / f"{name}.png", IMAGE)
        bad = save(study.folder / "annotations" / "ana" / f"{name}.png", CELLS.astype(np.uint8))
    good = bad.read_bytes()
    bad.write_bytes(good[:200])
    summary = export(study, out := tmp_path / "out", form)
    assert (summary.count, len(summary.failed)) == (2, 1) and "b.png" in summary.failed[0]
    assert "b.png" in (out / "INCOMPLETE.txt").read_text("utf-8") and not list(out.rglob("b.*"))
    bad.write_bytes(good)
    assert export(study, out, form).count == 3
    assert not (out / "INCOMPLETE.txt").exists()


def test_an_export_fills_the_working_folder_and_spares_other_files(study, tmp_path, monkeypatch):
    (out := tmp_path / "out").mkdir()
    monkeypatch.chdir(out)
    save(study.folder / "images" / "b.png", IMAGE)
    save(study.folder / "annotations" / "ana" / "b.png", IMAGE[1:])
    assert export(study, ".", "png").failed
    assert sorted(path.name for path in out.iterdir()) == ["INCOMPLETE.txt", "annotations"]
    os.utime(save(out / "mine.png", IMAGE), (0, 0))
    with pytest.raises(sst.InputError, match="not empty"):
        export(study, ".", "png")


def test_a_full_disk_or_a_kill_leaves_nothing(study, tmp_path, monkeypatch):
    def full(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(tmp_path / ".out.partial" / "left by a kill.png", IMAGE)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(exporting, "write_whole", full)
        export(study, tmp_path / "out", "png")
    assert [path.name for path in tmp_path.iterdir()] == ["study"]
    assert export(study, tmp_path / "out", "png").count == 1
