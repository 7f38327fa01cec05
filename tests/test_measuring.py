"""Measurements against values worked out by hand, and against scikit-image."""

import csv

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from making import field, random_regions, save
from skimage.measure import regionprops_table
from typer.testing import CliRunner

import sst_napari as sst
from sst_napari.cli.app import app
from sst_napari.metrics.measurements import measure_objects
from sst_napari.study.measuring import measure_files, measure_study
from sst_napari.study.slots import Record

LABELS = np.zeros((20, 30), np.uint16)
LABELS[2:6, 4:14], LABELS[17:, 27:] = 3, 4_000
RAMP = np.tile(np.arange(30, dtype=np.uint16), (20, 1))


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def first(columns):
    return {name: column[0] for name, column in columns.items()}


def test_a_rectangle_by_hand():
    found = measure_objects(LABELS, RAMP, spacing=(2, 0.5), unit="µm", channels=["DAPI"])
    assert first(found) == pytest.approx(
        {
            **{"label": 3, "area": 40, "row": 3.5, "column": 8.5},
            **{"area_um2": 40, "x_um": 4.25, "y_um": 7, "diameter_um": 2 * (40 / np.pi) ** 0.5},
            "major_axis_um": 4 * 2 * (15 / 12) ** 0.5,
            "minor_axis_um": 4 * 0.5 * (99 / 12) ** 0.5,
            "perimeter_um": 2 * (3 * 2 + 9 * 0.5),
            **{"circularity": 1, "eccentricity": (1 - 24.75 / 60) ** 0.5, "solidity": 1},
            **{"mean_DAPI": 8.5, "total_DAPI": 340, "touches_edge": False},
        }
    )
    assert found["touches_edge"].tolist() == [False, True] and found["label"][1] == 4_000


def test_a_ball_with_unequal_spacing():
    z, y, x = np.indices((21, 61, 61)) - np.array([10, 30, 30])[:, None, None, None]
    ball = (3 * z) ** 2 + y**2 + x**2 <= 27**2
    found = first(measure_objects(ball, spacing=(0.3, 0.1, 0.1), unit="mm"))
    assert found["volume_mm3"] == pytest.approx(4 / 3 * np.pi * 2.7**3, rel=0.02)
    assert [found[f"{axis}_mm"] for axis in "zyx"] == pytest.approx([3, 3, 3])
    for length in ("diameter_mm", "major_axis_mm", "minor_axis_mm"):
        assert found[length] == pytest.approx(5.4, rel=0.02)
    assert found["surface_mm2"] == pytest.approx(4 * np.pi * 2.7**2, rel=0.05)
    assert found["sphericity"] > 0.95


def test_a_box_is_measured_as_part_of_its_image():
    whole = first(measure_objects(LABELS, RAMP))
    box = {"origin": (2, 4), "whole_shape": LABELS.shape}
    assert first(measure_objects(LABELS[2:6, 4:14], RAMP[2:6, 4:14], **box)) == whole


def test_any_number_of_dimensions():
    found = first(measure_objects(np.ones((2, 3, 4, 5), int), np.ones((2, 3, 4, 5))))
    assert (found["volume"], found["axis_0"], found["total_channel_0"]) == (120, 0.5, 120)


@given(st.integers(0, 1000))
def test_scikit_image_agrees(seed):
    random = np.random.default_rng(seed)
    labels = random_regions(random, (24, 31), 14).labels % 9 * (random.random((24, 31)) > 0.1)
    image = random.random((24, 31))
    names = {
        **{"area_um2": "area", "y_um": "centroid-0", "x_um": "centroid-1"},
        **{"major_axis_um": "axis_major_length", "minor_axis_um": "axis_minor_length"},
        **{"perimeter_um": "perimeter", "diameter_um": "equivalent_diameter_area"},
        **{"eccentricity": "eccentricity", "solidity": "solidity"},
        "mean_channel_0": "intensity_mean",
    }
    wanted = {name.partition("-")[0] for name in names.values()}
    theirs = regionprops_table(labels, image, wanted, spacing=(0.25, 0.25))
    ours = measure_objects(labels, image, spacing=(0.25, 0.25), unit="µm")
    for own, other in names.items():
        assert ours[own] == pytest.approx(theirs[other], abs=1e-6), own


def test_odd_values_and_no_objects():
    image = RAMP.astype(np.float32)
    image[2:6, 4:9], image[17:, 27:] = np.nan, np.inf
    found = measure_objects(np.where(RAMP == 0, -1, LABELS.astype(int)), image)
    assert (found["mean_channel_0"][0], found["total_channel_0"][0]) == (11, 220)
    assert np.isnan(found["mean_channel_0"][1]) and np.isnan(found["total_channel_0"][1])
    bright = measure_objects(np.ones((300, 300), int), np.full((300, 300), 65535, np.uint16))
    assert bright["total_channel_0"].tolist() == [65535 * 90_000]
    assert measure_objects(0 * LABELS, RAMP).keys() == measure_objects(LABELS, RAMP).keys()
    with pytest.raises(sst.InputError, match="shape"):
        measure_objects(LABELS, RAMP.T)


def test_files_give_one_table_with_units_and_named_channels(tmp_path):
    for folder in ("in", "labels"):
        (tmp_path / folder).mkdir()
    movie = np.stack([[RAMP + time, 2 * RAMP] for time in range(2)])
    metadata = {"axes": "TCYX", "Channel": {"Name": ["DAPI", "=GFP"]}, "TimeIncrement": 30}
    metadata |= {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter(tmp_path / "in" / "é.ome.tif") as file:
        for well in ("A1", "B2"):
            file.write(movie, metadata=metadata | {"Name": well})
    for name in ("é.ome", "é.ome.scene-1"):
        tifffile.imwrite(tmp_path / "labels" / f"{name}.tif", [LABELS] * 2)
    tifffile.imwrite(tmp_path / "in" / "inverted.tif", RAMP, photometric="miniswhite")
    save(tmp_path / "labels" / "inverted_mask.png", LABELS > 0)
    for name in ("in/bad.png", "labels/bad.png", "in/alone.png"):
        save(tmp_path / name, RAMP if "in" in name else LABELS[1:])
    line = ["measure", str(tmp_path / "in"), str(tmp_path / "labels")]
    done = CliRunner().invoke(app, [*line, "--out", str(out := tmp_path / "objects.csv")])
    assert done.exit_code == 1 and "10 objects in 5 planes" in done.output
    assert "bad.png is 19×30" in done.output and "No mask for alone" in done.output
    plain, last = rows(out)[0], rows(out)[-2]
    assert (plain["mean_channel_0"], plain["perimeter_px"], plain["area_um2"]) == ("8.5", "24", "")
    expected = {"file": "é.ome.tif", "scene": "1", "scene_name": "B2", "plane": "1", "t_s": "30"}
    expected |= {"area_um2": "10", "mean_DAPI": "9.5", "total_=GFP": "680", "touches_edge": "False"}
    assert expected.items() <= last.items()


def test_a_study_gives_annotators_and_classes(tmp_path):
    image, labels = field(0)
    save(tmp_path / "images" / "a.png", image)
    (study := sst.Study(tmp_path)).configure(classes=["small", "big"])
    item, drawn = study.items[0], Record(start="best")
    study.slot("annotations", "=1+1", item).write(labels, drawn)
    study.slot("class_maps", "=1+1", item).write((labels == 2) * 2, drawn)
    study.slot("class_maps", "bo", item).write((labels > 12) * 1, drawn)
    study.slot("drafts", "cy", item).write(labels, drawn)
    study.consensus_slot(item).write(labels == 5, drawn)
    summary = measure_study(study, out := tmp_path / "a.csv", pixel_size=2)
    found = [(row["annotator"], row["class"]) for row in rows(out)]
    assert found[:2] == [("'=1+1", ""), ("'=1+1", "big")] and "1 draft" in str(summary)
    assert found[14:] == [("bo", "small"), ("bo", "small"), ("(consensus)", "")]
    assert float(rows(out)[0]["area_um2"]) == 4 * np.sum(labels == 1)


def test_masks_beside_their_images_and_no_input_is_replaced(tmp_path):
    image, mask = save(tmp_path / "a.tif", RAMP), save(tmp_path / "a_masks.png", LABELS)
    summary = measure_files(tmp_path, tmp_path, tmp_path / "a.csv")
    assert summary.count == 1 and not summary.passed_over
    with pytest.raises(sst.InputError, match="CSV"):
        measure_files(image, mask, mask)


def test_a_segment_numbered_0_keeps_its_label_and_its_class(tmp_path):
    save(tmp_path / "images" / "a.png", RAMP)
    study = sst.Study(tmp_path)
    study.configure(zero="segment", classes=["wall", "door"])
    labels = np.repeat([-1, 0, 1], [5, 10, 15]) * np.ones((20, 1), int)
    study.slot("annotations", "ana", study.items[0]).write(labels, Record())
    study.slot("class_maps", "ana", study.items[0]).write(labels + 1, Record())
    measure_study(study, tmp_path / "objects.csv")
    found = [(row["label"], row["class"], row["area"]) for row in rows(tmp_path / "objects.csv")]
    assert found == [("0", "wall", "200"), ("1", "door", "300")]
