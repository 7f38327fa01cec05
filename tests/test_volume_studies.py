"""A study of volumes stores, imports, exports and measures each as a whole."""

import csv

import nibabel
import numpy as np
import pytest
import tifffile
from making import field, same_partition, save
from skimage.measure import label

import sst_napari as sst
from sst_napari.io.linking import are_linked, linked
from sst_napari.study.exporting import export
from sst_napari.study.importing import import_masks
from sst_napari.study.measuring import measure_files, measure_study
from sst_napari.study.report import write_report
from sst_napari.study.review import review
from sst_napari.study.slots import Record

BOXES = np.zeros((6, 30, 40), np.uint16)
BOXES[2:6, 2:10, 2:12], BOXES[0:4, 15:25, 5:15], BOXES[1:5, 12:20, 25:35] = 5, 9, 300
APART = np.stack([label(plane) for plane in BOXES]).astype(np.uint16)


def write_stack(path, stack):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "TZYX"[-stack.ndim :], "unit": "um", "spacing": 2}
    tifffile.imwrite(path, stack, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def volume_study(folder, stack=BOXES + 10):
    write_stack(folder / "images" / "a.tif", stack)
    (study := sst.Study(folder)).configure(volumes=True)
    return study


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_each_time_point_is_one_volume(tmp_path):
    study = volume_study(tmp_path, np.stack([BOXES, BOXES + 1]))
    write_stack(tmp_path / "annotations" / "ana" / "a.tif", np.stack([BOXES, BOXES * 2]))
    assert [item.id for item in study.items] == ["a.volume-0", "a.volume-1"]
    example = study.examples()[1]
    assert example.is_volume and example.spacing == (2, 0.5, 0.5)
    assert np.array_equal(example.image(), BOXES[..., None] + 1)
    assert np.array_equal(example.labels(), [BOXES * 2])
    path = study.slot("annotations", "ana", study.items[1]).watch().write(BOXES, Record())
    assert np.array_equal(study.examples()[1].labels(), [BOXES])
    with tifffile.TiffFile(path) as file:
        assert (file.series[0].axes, file.imagej_metadata["spacing"]) == ("ZYX", 2)


def test_volumes_can_be_turned_off_again(tmp_path):
    study = volume_study(tmp_path)
    write_stack(tmp_path / "masks" / "a_masks.tif", BOXES)
    import_masks(study, tmp_path / "masks", "ana")
    study.configure(volumes=False)
    assert np.array_equal([example.labels()[0] for example in study.examples()], BOXES)


def test_a_few_planes_make_a_volume_that_is_unlabelled_elsewhere(tmp_path):
    study = volume_study(tmp_path)
    for z in (1, 2, 3):
        save(tmp_path / "annotations" / "ana" / f"a.plane-{z}.png", APART[z])
    (truth,) = study.examples()[0].labels()
    assert same_partition(truth[1:4], BOXES[1:4]) and np.all(truth[[0, 4, 5]] == -1)
    assert not study.orphans()


def test_planes_are_linked_only_where_their_labels_disagree():
    assert linked(BOXES) is BOXES and not are_linked(APART)
    assert same_partition(linked(APART), BOXES)
    assert not are_linked(np.stack([field(seed, count=5)[1] for seed in range(3)]))


def test_a_binary_volume_and_nifti_labels(tmp_path):
    study = volume_study(tmp_path)
    write_stack(tmp_path / "annotations" / "ana" / "a.tif", (BOXES > 0).astype(np.uint8))
    assert same_partition(study.examples()[0].labels()[0], BOXES)
    affine = np.array([[0, -2, 0, 9], [1, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1.0]])
    for folder in ("images", "annotations/ana"):
        nibabel.save(nibabel.Nifti1Image(BOXES, affine), tmp_path / folder / "b.nii.gz")
    export(study, tmp_path / "out", "nifti")
    exported = nibabel.load(tmp_path / "out" / "annotations" / "ana" / "b.nii.gz")
    assert np.array_equal(exported.dataobj, BOXES) and np.allclose(exported.affine, affine)
    example = study.examples()[1]
    assert np.array_equal(example.labels()[0], example.image()[..., 0])


@pytest.mark.parametrize("form", ["png", "tiff", "nifti", "geojson", "rois"])
def test_a_volume_comes_back_from_an_export(tmp_path, form):
    study = volume_study(tmp_path / "study")
    study.slot("annotations", "ana", study.items[0]).write(BOXES, Record())
    export(study, tmp_path / "out", form)
    assert import_masks(study, tmp_path / "out" / "annotations" / "ana", "bo").count == 1
    assert np.array_equal(study.examples()[0].truths()["bo"], BOXES)


def test_volumes_are_reviewed_and_measured(tmp_path):
    study = volume_study(tmp_path)
    for name, labels in (("ana", BOXES), ("bo", BOXES * (BOXES != 9))):
        study.slot("annotations", name, study.items[0]).write(labels, Record())
    write_report(result := review(tmp_path), tmp_path / "report.html")
    assert result.pairs[0].scores["object_f1"] == pytest.approx(0.8)
    assert "Image, plane " in (tmp_path / "report.html").read_text("utf-8")
    assert "5 objects in 2 volumes" in measure_study(study, tmp_path / "a.csv").headline
    first = rows(tmp_path / "a.csv")[0]
    assert (first["volume"], first["volume_um3"], first["z_um"]) == ("320", "160", "7")


def test_a_stack_is_measured_as_its_labels_are(tmp_path):
    image, out = write_stack(tmp_path / "a.tif", BOXES), tmp_path / "a.csv"
    for labels, volumes, count in ((BOXES, None, 3), (APART, None, 12), (BOXES, False, 12)):
        measure_files(image, write_stack(tmp_path / "m.tif", labels), out, volumes=volumes)
        assert len(rows(out)) == count
