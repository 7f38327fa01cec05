import csv
import io
import json
import re

import imageio.v3 as iio
import numpy as np
import pytest
import scipy.io
from making import field, same_partition, save, scene_study
from pycocotools.coco import COCO
from skimage.draw import polygon2mask
from sklearn.metrics import adjusted_rand_score

import sst_napari as sst
from sst_napari.study.exporting import export
from sst_napari.study.importing import import_bsds, import_masks
from sst_napari.study.report import write_report
from sst_napari.study.review import review
from sst_napari.study.slots import Record
from sst_napari.study.summary import summary_tables


@pytest.fixture
def study(tmp_path):
    return scene_study(tmp_path / "study", 3, ["fine", "objects", "house", "coarse"])


def test_each_score_uses_what_is_there(study):
    for name in ("fine", "objects", "house"):
        (study.folder / "annotations" / name / "scene2.png").unlink()
    (study.folder / "annotations" / "house" / "scene1.png").write_bytes(b"damaged")
    result = review(study.folder)
    pair, truths = result.by_pair()["coarse and fine"], study.examples()[0].truths()
    assert (pair.images, result.by_help()["all pairs"].pairs, len(result.annotations)) == (1, 6, 5)
    assert pair.scores["ari"].mean == pytest.approx(
        adjusted_rand_score(truths["fine"].ravel(), truths["coarse"].ravel())
    )
    assert "scene1.png" in result.problems[0]
    styles = {profile.name: profile.style.split()[0] for profile in result.profiles()}
    assert (styles["fine"], styles["coarse"]) == ("fine", "coarse")


def test_work_with_and_without_suggestions_is_apart(tmp_path, truths):
    study = scene_study(tmp_path, 2, shape=(160, 240))
    for name, labels in zip(("ana", "bo"), truths, strict=False):
        study.slot("annotations", name, study.items[0]).write(
            truths[0], Record(start="best", changed=0.1)
        )
        study.slot("annotations", name, study.items[1]).write(
            labels, Record(start="superpixels", changed=0.9)
        )
    result = review(tmp_path)
    scores = {kind: agreement.scores["ari"].mean for kind, agreement in result.by_help().items()}
    assert scores["with suggestions"] == 1 > scores["all pairs"] > scores["without suggestions"]
    assert result.profiles()[0].changed == pytest.approx(0.1)
    assert [name for name, _, _ in result.ranked_images()] == ["scene1", "scene0"]


def test_the_report_is_self_contained_and_names_stay_text(tmp_path):
    image, labels = field(0)
    save(tmp_path / "images" / "a.png", image)
    study = sst.Study(tmp_path)
    study.configure(classes=["<i>", "cell"])
    for name in ("<b>", "=1+1"):
        study.slot("annotations", name, study.items[0]).write(labels, Record())
        study.slot("class_maps", name, study.items[0]).write(
            (labels > (name == "<b>")) + 1, Record()
        )
    result = review(tmp_path)
    write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>" not in page and "<i>" not in page and "&lt;b&gt;" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert page.index("<th>Dice") < page.index("<th>PRI")
    assert [row["annotator"] for row in csv.DictReader(io.StringIO(result.to_csv()))] == [
        "<b>",
        "'=1+1",
    ]
    tables = {table.title: table for table in summary_tables(result)}
    assert tables["Classes"].rows[1][:2] == ["cell", f"{13 / 14:.3f}"]
    assert len(tables["Confusion"].rows) == 2


@pytest.fixture
def awkward(tmp_path, truths):
    """Labels with holes, with pieces apart, with pixels that touch at a corner, and with 0."""
    study = scene_study(tmp_path / "study", 1, shape=(160, 240))
    labels = truths[3] * 100
    labels[3:9, 3:9], labels[-1, -1], labels[20, 20], labels[21, 21] = 0, 7, 7, 7
    study.slot("annotations", "ana", study.items[0]).write(labels, Record())
    return study, labels, tmp_path / "out"


@pytest.mark.parametrize(("form", "suffix"), [("png", "png"), ("tiff", "tif")])
def test_label_images_read_back(awkward, form, suffix):
    study, labels, out = awkward
    export(study, out, form)
    assert np.array_equal(
        iio.imread(out / "annotations" / "ana" / f"scene0.{suffix}", plugin="pillow"), labels
    )
    with pytest.raises(sst.InputError, match="not empty"):
        export(study, out, form)


def test_coco_reads_back(awkward):
    study, labels, out = awkward
    export(study, out, "coco")
    coco = COCO(out / "annotations" / "ana.json")
    assert np.array_equal(
        sum(coco.annToMask(a).astype(int) * a["label"] for a in coco.anns.values()), labels
    )


def test_geojson_reads_back(awkward):
    study, labels, out = awkward
    export(study, out, "geojson")
    drawn = np.zeros_like(labels)
    for feature in json.loads((out / "annotations" / "ana" / "scene0.geojson").read_bytes())[
        "features"
    ]:
        shape = feature["geometry"]
        for rings in (
            shape["coordinates"] if shape["type"] == "MultiPolygon" else [shape["coordinates"]]
        ):
            masks = [polygon2mask(labels.shape, np.array(ring)[:, ::-1] - 0.5) for ring in rings]
            drawn[np.logical_xor.reduce(masks)] = int(feature["properties"]["name"])
    assert np.array_equal(drawn, labels)


def test_mat_files_read_back_and_import_as_bsds(awkward, tmp_path):
    study, labels, out = awkward
    export(study, out / "groundTruth" / "val", "mat")
    stored = scipy.io.loadmat(out / "groundTruth" / "val" / "scene0.mat")["groundTruth"][0, 0][0, 0]
    assert same_partition(stored["Segmentation"], labels)
    save(out / "images" / "val" / "scene0.jpg", study.items[0].read())
    assert same_partition(
        import_bsds(out, "val", tmp_path / "again").examples()[0].truths()["bsds-1"], labels
    )
    assert review(out, "val").anonymous


def test_masks_are_imported_whole_or_not_at_all(study, tmp_path):
    labels = study.examples()[0].truths()["fine"].astype(np.uint16) * 11
    save(tmp_path / "masks" / "scene0.png", study.items[0].read())
    save(tmp_path / "masks" / "scene0_cp_masks.tif", labels)
    bad = save(tmp_path / "masks" / "scene1_cp_masks.tif", labels[1:])
    with pytest.raises(sst.InputError, match="never resized"):
        import_masks(study, tmp_path / "masks", "dee")
    assert "dee" not in study.annotators()
    bad.unlink()
    assert import_masks(study, tmp_path / "masks", "dee") == 1
    assert np.array_equal(study.examples()[0].truths()["dee"], labels)
    with pytest.raises(sst.InputError, match="exists"):
        import_masks(study, tmp_path / "masks", "coarse")
