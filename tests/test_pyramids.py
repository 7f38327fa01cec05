"""Studies and measurements at a coarser level of a pyramid."""

import csv
import json

import numpy as np
import pytest
import tifffile
from making import field, grid_trees, save

import sst_napari as sst
from sst_napari.workflow.annotator import Annotator

PICTURE, LABELS = field(0, (48, 72), count=4)


@pytest.fixture
def slides(tmp_path):
    """A pyramid whose second level is `PICTURE`, at 1 µm a pixel, beside a plain picture."""
    save(tmp_path / "slides" / "plain.png", PICTURE)
    with tifffile.TiffWriter(tmp_path / "slides" / "slide.ome.tif") as file:
        sizes = {"axes": "YX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
        file.write(PICTURE.repeat(4, 0).repeat(4, 1), subifds=1, metadata=sizes)
        file.write(PICTURE, subfiletype=1)
    return tmp_path / "slides"


@pytest.fixture
def study(slides, tmp_path):
    study = sst.Study.create(tmp_path / "study", slides, level=1)
    annotator = Annotator(study, "ana", grid_trees)
    annotator.open(study.items[1]).editor.replace(LABELS)
    annotator.finish()
    return study


def first_row(path):
    with path.open(encoding="utf-8-sig") as file:
        return next(csv.DictReader(file))


def test_a_study_reads_and_measures_at_its_level(study, tmp_path):
    assert [item.shape() for item in study.items] == [PICTURE.shape] * 2
    (example,) = study.examples()
    assert np.array_equal(example.image()[..., 0], PICTURE)
    sst.measure_study(study, tmp_path / "objects.csv")
    assert float(first_row(tmp_path / "objects.csv")["area"]) == np.sum(LABELS == 1)


def test_only_a_study_with_a_level_needs_version_3(study):
    assert study.settings.version == 3
    study.configure(level=None)
    assert study.settings.version == 1


def test_labels_of_another_level_name_it(study, slides, tmp_path):
    study.configure(level=0)
    with pytest.raises(sst.InputError, match="set level = 1"):
        study.examples()[0].labels()
    arguments = slides / "slide.ome.tif", study.examples()[0].sources[0], tmp_path / "objects.csv"
    assert "--level 1" in sst.measure_files(*arguments).failed[0]
    assert not sst.measure_files(*arguments, level=1).failed


def test_geojson_is_in_the_finest_levels_pixels(study, tmp_path):
    sst.export(study, tmp_path / "out", "geojson")
    (path,) = (tmp_path / "out").rglob("*.geojson")
    (ring,) = json.loads(path.read_bytes())["features"][0]["geometry"]["coordinates"]
    assert (
        np.max(ring, axis=0).tolist() == (4 * (np.argwhere(LABELS == 1).max(0) + 1))[::-1].tolist()
    )
    sst.import_masks(study, path.parent, "qupath")
    assert np.array_equal(study.files_of(study.items[1])["qupath"].read(), LABELS)


def test_coco_gets_a_picture_of_the_level(study, tmp_path):
    sst.export(study, tmp_path / "out", "coco")
    (entry,) = json.loads((tmp_path / "out" / "annotations" / "ana.json").read_bytes())["images"]
    assert sst.read_image(tmp_path / "out" / "images" / entry["file_name"]).shape[:2] == (48, 72)


def test_coco_gets_a_picture_of_a_format_that_its_readers_lack(slides, tmp_path):
    (slides / "slide.ome.tif").rename(slides / "slide.svs")
    save(tmp_path / "masks" / "slide.png", LABELS.repeat(4, 0).repeat(4, 1).astype(np.uint8))
    study = sst.Study.create(tmp_path / "study", slides)
    sst.import_masks(study, tmp_path / "masks", "ana")
    sst.export(study, tmp_path / "out", "coco")
    assert (tmp_path / "out" / "images" / "slide.png").is_file()
