"""Masks find their images, and every file that is left out is named."""

import json
import unicodedata
import zipfile

import numpy as np
import pytest
import tifffile
from making import field, same_partition, save, scene_study
from roifile import ROI_TYPE, ImagejRoi, roiwrite
from scipy import ndimage
from typer.testing import CliRunner

import sst_napari as sst
from sst_napari.cli.app import app
from sst_napari.io.masks import MaskOptions
from sst_napari.progress import Cancelled
from sst_napari.study.importing import import_masks
from sst_napari.study.review import review
from sst_napari.study.slots import Record
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.suggestions import ModelTrees

IMAGE, CELLS = field(0, (96, 128))
CELLS = CELLS.astype(np.uint16)
MASK = (CELLS > 0) * np.uint8(255)


def study_of(folder, *names):
    for name in names:
        save(folder / "study" / "images" / name, IMAGE)
    (folder / "masks").mkdir()
    return sst.Study(folder / "study")


def stored(study):
    return {example.name: example.labels()[0] for example in study.examples()}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("a.tif", "a_cp_masks.png"),
        ("a.tif", "A_MASK.TIF"),
        ("a.tif", "a.png"),
        ("a_img.tif", "a_masks.tif"),
        ("image_007.png", "mask_007.png"),
        ("a 0.5.tif", "a 0.5-labels.png"),
        ("a.tif", "MASK_a.tif"),
        ("a.tif", "Mask of a.tif"),
        ("a.tif", "Count Masks of a.tif"),
        ("a.tif", "a.tif_mask.png"),
        ("a.tif", "a-lbl.tif"),
        ("a.tif", "a_Simple Segmentation.tiff"),
        ("a.tif", "a_Object Identities.tif"),
        ("a.ome.tif", "a.ome_cp_masks.png"),
        ("a.ome.tif", "a_seg_mask.tif"),
        ("a.png", "a_json/label.png"),
        ("face_mask.png", "face_mask_mask.png"),
        ("é.tif", unicodedata.normalize("NFD", "É_gt.png")),
    ],
)
def test_names_that_other_programs_give(tmp_path, image, mask):
    study = study_of(tmp_path, image, "other.png")
    save(tmp_path / "masks" / mask, CELLS)
    summary = import_masks(study, tmp_path / "masks", "ana")
    assert np.array_equal(stored(study)[image.rpartition(".")[0]], CELLS)
    assert (summary.count, summary.remarks) == (1, ["No mask for other."])


def test_every_file_is_accounted_for_and_a_second_try_finishes(tmp_path):
    study, masks = study_of(tmp_path, *(f"{name}.tif" for name in "abcdef")), tmp_path / "masks"
    for name in ("a_masks.tif", "a_flows.tif", "b_masks.png", "b_cp_masks.png", "z_mask.png"):
        save(masks / name, CELLS)
    save(masks / "c_masks.png", CELLS[1:])
    save(masks / "d_masks.png", 255 - MASK)
    save(masks / "e.tif", IMAGE)
    for name in ("a", "f"):
        np.save(masks / f"{name}_seg.npy", {"masks": CELLS})
    (masks / "notes.txt").touch()
    done = CliRunner().invoke(
        app, ["import", "masks", str(masks), str(study.folder), "--annotator", "ana"]
    )
    assert done.exit_code == 1 and list(stored(study)) == ["a"]
    assert all(path.name in done.output for path in masks.iterdir() if path.name != "a_masks.tif")
    for cause in ("--ending", "never resized", "--background 255", "image itself", "pickle"):
        assert cause in done.output
    summary = import_masks(study, masks, "ana", ending="_masks", options=MaskOptions(255))
    assert "2 masks with 28 objects" in summary.headline and "1 there already" in summary.headline
    assert same_partition(stored(study)["d"], CELLS)
    save(masks / "a_masks.tif", CELLS * 2)
    assert "exists" in import_masks(study, masks, "ana", ending="_masks.tif").failed[0]
    assert np.array_equal(stored(study)["a"], CELLS)


def test_a_mask_for_two_images_or_for_other_planes_is_named(tmp_path):
    study = study_of(tmp_path, "a.png", "a.tif", "b.tif")
    tifffile.imwrite(study.folder / "images" / "c.tif", [IMAGE] * 2, metadata={"axes": "ZYX"})
    for name in ("a_mask.png", "c_mask.png"):
        save(tmp_path / "masks" / name, CELLS)
    tifffile.imwrite(tmp_path / "masks" / "b.tif", [CELLS] * 2)
    failed = import_masks(study, tmp_path / "masks", "ana").failed
    assert "could be the mask of a.png and a.tif" in failed[0]
    assert "has 2 planes" in failed[1] and "has 1 plane" in failed[2] and len(failed) == 3


LAYOUTS = {
    "cellpose": ("{}.tif", "{}_masks.tif", "{}_flows.tif"),
    "cellpose with a filter": ("{}_img.png", "{}_masks.png"),
    "cellpose in folders": ("{}.tif", "masks/{}_cp_masks.png"),
    "stardist": ("images/{}.tif", "masks/{}.tif"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("exists", [False, True])
def test_a_folder_of_images_with_masks_in_one_step(tmp_path, layout, exists):
    for name in "abc":
        image, *others = (tmp_path / "in" / form.format(name) for form in LAYOUTS[layout])
        for path in [image] * (name != "c") + others:
            save(path, IMAGE if path == image else CELLS)
    if exists:
        (tmp_path / "new").mkdir()
    said = []
    study = sst.Study.create(tmp_path / "new", tmp_path / "in", report=said.append, name="Mine")
    assert [item.id[0] for item in study.items] == ["a", "b"] and study.name == "Mine"
    assert np.array_equal(list(stored(study).values()), [CELLS] * 2)
    assert len(list((study.folder / "images").iterdir())) == 2
    assert others[0].name in str(said[0]) and "2 masks with 28 objects" in said[0].headline


def test_a_cancelled_import_is_no_study_and_splits_are_not_mixed(tmp_path):
    for part in ("train/images", "train/masks", "test/images"):
        save(tmp_path / "in" / part / "a.png", CELLS if "masks" in part else IMAGE)
    with pytest.raises(sst.InputError, match=r"choose one.*train"):
        sst.Study.create(tmp_path / "new", tmp_path / "in")

    def cancel(step, share):
        if step == "Importing masks":
            raise Cancelled

    with pytest.raises(Cancelled):
        sst.Study.create(tmp_path / "new", tmp_path / "in" / "train", cancel)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    line = ["import", "folder", str(tmp_path / "in" / "train"), str(tmp_path / "new")]
    assert "1 mask with 14 objects" in CliRunner().invoke(app, line).output


def test_a_machines_masks_are_everyones_start(tmp_path, offline):
    save(tmp_path / "in" / "a.png", IMAGE)
    save(tmp_path / "in" / "a_cp_masks.png", CELLS)
    line = ["import", "folder", str(tmp_path / "in"), str(tmp_path / "new"), "--as-starts"]
    assert "as starting points" in CliRunner().invoke(app, line).output
    study = sst.Study(tmp_path / "new")
    draft = Annotator(study, "ana", ModelTrees(offline)).open(None)
    assert np.array_equal(draft.editor.labels, CELLS) and draft.record.start == "masks"
    assert not study.examples()


def test_a_mask_among_the_images_is_not_queued_unless_it_was_annotated(tmp_path):
    study = study_of(tmp_path, "a.tif", "a_gt.tif", "b.tif")
    for name in ("a_masks.tif", "b_mask.png", "face_label.png"):
        save(study.folder / "images" / name, CELLS)
    save(study.folder / "annotations" / "ana" / "b_mask.png", CELLS)
    assert [item.id for item in study.items] == ["a", "a_gt", "b", "b_mask", "face_label"]


def test_a_stored_study_keeps_its_scores_until_it_says_otherwise(tmp_path):
    study = study_of(tmp_path, "a.png")
    save(study.folder / "annotations" / "ana" / "a.png", MASK)
    save(study.folder / "annotations" / "bo" / "a.png", np.roll(MASK, 1, 0))
    assert same_partition(stored(study)["a"], CELLS)
    covering = {}
    for binary in (None, "foreground", "objects"):
        study.configure(binary=binary)
        covering[binary] = review(study.folder).pairs[0].scores["ari"]
    assert covering[None] == covering["foreground"] != covering["objects"]


def test_one_object_that_was_drawn_in_two_pieces_stays_one(tmp_path):
    study = study_of(tmp_path, "a.png")
    study.slot("annotations", "ana", study.items[0]).write(MASK, Record(start="best"))
    assert np.array_equal(stored(study)["a"], MASK)


def test_imagejs_shapes(tmp_path):
    study = study_of(tmp_path, "a.png")
    rois = [
        ImagejRoi(roitype=ROI_TYPE.RECT, left=2, top=3, right=12, bottom=8, name="box"),
        ImagejRoi(roitype=ROI_TYPE.OVAL, left=20, top=20, right=30, bottom=30, name="oval"),
        ImagejRoi.frompoints([[50, 10], [60, 10], [50, 15]], name="wedge"),
        ImagejRoi(roitype=ROI_TYPE.RECT, left=110, top=60, right=140, bottom=90, name="past edge"),
        ImagejRoi(roitype=ROI_TYPE.RECT, left=112, top=70, right=114, bottom=72, name="inner"),
        ImagejRoi(roitype=ROI_TYPE.LINE, x1=1, y1=1, x2=9, y2=9, name="line"),
    ]
    roiwrite(path := tmp_path / "masks" / "a_RoiSet.zip", rois)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/._box.roi", b"")
    said = str(import_masks(study, tmp_path / "masks", "ana"))
    labels = stored(study)["a"]
    assert np.bincount(labels.ravel())[1:].tolist() == [50, 80, 25, 18 * 30 - 4, 4]
    assert np.all(labels[3:8, 2:12] == 1) and "1 line" in said and "overlap in 4 pixels" in said
    roiwrite(path, [ImagejRoi.frompoints([[500, 10], [600, 10], [500, 15]])], mode="w")
    assert "outside" in import_masks(study, tmp_path / "masks", "bo").failed[0]


def test_cellposes_rois_keep_their_outermost_pixels(tmp_path):
    study, rois = study_of(tmp_path, "a.png"), []
    for label in range(1, 15):
        points = np.argwhere((label == CELLS) & ~ndimage.binary_erosion(label == CELLS))[:, ::-1]
        order = np.argsort(np.arctan2(*(points - points.mean(axis=0)).T))
        rois.append(ImagejRoi.frompoints(points[order], name=str(label)))
    roiwrite(tmp_path / "masks" / "a_rois.zip", rois)
    import_masks(study, tmp_path / "masks", "ana")
    assert np.array_equal(stored(study)["a"], CELLS)


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]


def feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


@pytest.mark.parametrize("as_collection", [False, True])
def test_qupaths_objects_and_classes(tmp_path, as_collection):
    study, tumour = study_of(tmp_path, "a.png"), {"name": "Tumor", "color": [200, 0, 0]}
    features = [
        feature("Polygon", [square(0, 0, 60)], objectType="annotation"),
        feature("Polygon", [square(5, 5, 10)], objectType="cell", classification=tumour),
        feature("Polygon", [square(70, 5, 20), square(75, 10, 5)], objectType="annotation"),
        feature(
            "MultiPolygon",
            [[square(20.2, 20.2, 4)], [square(30, 30, 2)]],
            objectType="detection",
            classification={"names": ["Stroma", "Positive"]},
        ),
        feature("Point", [3, 3], objectType="annotation"),
    ]
    content = {"type": "FeatureCollection", "features": features} if as_collection else features
    (tmp_path / "masks" / "a.geojson").write_text(json.dumps(content), "utf-8-sig")
    said = str(import_masks(study, tmp_path / "masks", "ana"))
    assert np.bincount(stored(study)["a"].ravel())[1:].tolist() == [100, 375, 20]
    assert "1 point and 1 enclosing annotation" in said
    assert study.settings.classes == ("Tumor", "Stroma: Positive")
    class_map = study.read_class_map(study.files_of(study.items[0], "class_maps")["ana"])
    assert np.bincount(class_map.ravel())[1:].tolist() == [100, 20]


def test_labelmes_shapes_beside_their_image(tmp_path):
    save(tmp_path / "in" / "a.png", IMAGE)
    shapes = [
        {"label": "car", "points": [[12, 8], [2, 3]], "shape_type": "rectangle", "group_id": 1},
        {"label": "car", "points": square(20, 20, 4), "shape_type": "polygon", "group_id": 1},
        {"label": "ball", "points": [[60, 60], [63, 64]], "shape_type": "circle", "group_id": None},
    ]
    content = {"shapes": shapes, "imageHeight": 96, "imageWidth": 128}
    (tmp_path / "in" / "a.json").write_text(json.dumps(content))
    study = sst.Study.create(tmp_path / "new", tmp_path / "in")
    assert np.bincount(stored(study)["a"].ravel())[1:].tolist() == [66, 80]
    assert study.settings.classes == ("car", "ball")


def test_masks_without_an_object_are_named(tmp_path):
    study = scene_study(tmp_path / "study", 2, shape=(20, 30))
    save(tmp_path / "masks" / "scene0.png", np.zeros((20, 30), np.uint8))
    save(tmp_path / "masks" / "scene1.png", np.eye(20, 30, dtype=np.uint8))
    assert "all background: scene0." in str(sst.import_masks(study, tmp_path / "masks", "ana"))
