"""The window's count and table follow the edits."""

import csv

import numpy as np
import pytest
import tifffile
from making import field, random_regions, save
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

import sst_napari as sst
from sst_napari.io.outlines import segments_of
from sst_napari.io.rois import encode_rois, to_roi
from sst_napari.metrics.measurements import measure_objects
from sst_napari.study.measuring import measure_study
from sst_napari_plugin.state.session import Source
from sst_napari_plugin.state.workspace import Workspace

IMAGE, CELLS = field(0)


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_measuring_what_changed_equals_measuring_all(random):
    workspace, labels = Workspace(), random_regions(random, IMAGE.shape, 30).labels
    workspace.session.set_source(Source("a", lambda: IMAGE[..., None]))
    state, state.wants_table = workspace.measuring, True
    for label in (0, 3, 77, 3, 0, 12):
        top, left = random.integers(0, 90, 2)
        labels[top : top + 38, left : left + 38] = label
        state.follow(labels.copy)
        for name, column in measure_objects(labels, IMAGE).items():
            assert state.measured.columns[name] == pytest.approx(column), name


def test_the_table_follows_an_annotator(user, answer, tmp_path):
    (tmp_path / "study" / "images").mkdir(parents=True)
    calibration = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "study" / "images" / "a.tif", IMAGE, **calibration)
    save(tmp_path / "masks" / "a_masks.png", CELLS.astype(np.uint8))
    (study := sst.Study(tmp_path / "study")).configure(model="offline")
    user.annotate(study.folder, "ana")
    user.workspace.annotating.use_masks(tmp_path / "masks")
    user.settle()
    counter = user.bench.objects
    assert counter.count.text() == "14 objects"

    user.press(counter.measure)
    table = counter.table.table
    assert table.cells.header[:3] == ["label", "area (µm²)", "mean channel 0"]
    user.workspace.editing.editor.remove(tuple(np.argwhere(CELLS == 3)[9]))
    user.settle()
    assert counter.count.text() == "13 objects" and len(table.cells.rows) == 13

    titles = table.horizontalHeader()
    place = QPoint(titles.sectionViewportPosition(2) + 12, 8)
    QTest.mouseClick(titles.viewport(), Qt.MouseButton.LeftButton, pos=place)
    user.click_row(table, 0)
    means = {k: IMAGE[k == CELLS].mean() for k in range(1, 15) if k != 3}
    dimmest = min(means, key=means.get)
    centre = np.argwhere(dimmest == CELLS).mean(axis=0) / 2
    assert user.viewer.scene.camera.center[-2:] == pytest.approx(centre, abs=0.5)

    answer(tmp_path / "window.csv")
    user.press(counter.table.save)
    user.workspace.annotating.finish()
    user.settle()
    measure_study(study, tmp_path / "command.csv")
    by_brightness = sorted(rows(tmp_path / "command.csv"), key=lambda row: means[int(row["label"])])
    assert rows(tmp_path / "window.csv") == by_brightness


def test_rois_open_over_their_image_and_are_measured(user, tmp_path):
    calibration = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "a.tif", IMAGE, **calibration)
    (rois := tmp_path / "RoiSet.zip").write_bytes(encode_rois(map(to_roi, segments_of(CELLS))))
    user.bridge.opener.open_files([tmp_path / "a.tif"])
    user.settle()
    user.bridge.opener.open_files([rois])
    user.settle()
    for layer in (user.viewer.layers["RoiSet"], *user.viewer.open(rois, plugin="sst-napari")):
        assert np.array_equal(layer.data, CELLS) and list(layer.scale) == [0.5, 0.5]
    user.settle()
    user.press((counter := user.bench.objects).measure)
    assert sum(row[1] for row in counter.table.table.cells.rows) == np.sum(CELLS > 0) / 4


def test_a_labels_layer_is_measured(user):
    user.viewer.add_image(IMAGE)
    layer = user.viewer.add_labels((CELLS > 0).astype(np.uint8))
    user.settle()
    user.press((counter := user.bench.objects).measure)
    assert counter.table.table.cells.header[1] == "area"
    assert sum(row[1] for row in counter.table.table.cells.rows) == np.sum(CELLS > 0)
    layer.fill(tuple(np.argwhere(CELLS == 3)[9]), 0)
    user.settle()
    assert counter.count.text() == "13 objects"
    user.press(counter.measure)
    assert "Objects" not in user.viewer.window.dock_widgets


def test_a_samples_objects_come_with_their_intervals(user):
    user.viewer.add_image(IMAGE)
    user.session.configure(model_name="nuclei")
    user.segment()
    user.press((counter := user.bench.objects).measure)
    cells = counter.table.table.cells
    assert cells.header[1:5] == ["area", "area low", "area high", "whole chance"]
    assert np.mean([low <= area <= high for _, area, low, high, *_ in cells.rows]) > 0.8
    assert "90% interval" in counter.table.summary.text()
