import csv
import io
import re

import pytest
from making import field, save, scene_study
from sklearn.metrics import adjusted_rand_score

import sst_napari as sst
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
