"""From several readers' masks to a report, a consensus, a model and measurements."""

import csv
import json

import numpy as np
import pytest
import tifffile
from making import lesion_study, lesions
from scipy import ndimage
from typer.testing import CliRunner

import sst_napari as sst
from sst_napari.cli.app import app
from sst_napari.metrics.agreement import marked_chances
from sst_napari.model.training.kinds import Survey
from sst_napari.model.training.plan import Options
from sst_napari.study.review import review
from sst_napari.study.summary import summary_tables
from sst_napari.tree.levels import level_tree
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.suggestions import Suggestion


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return lesion_study(tmp_path_factory.mktemp("lesions"), 10)


def test_only_separate_objects_that_readers_differ_on_are_taken_for_lesions():
    def shows_doubt(truths):
        survey = Survey()
        survey.add(truths, measure=True)
        return survey.shows_doubt

    masks = [mask.astype(int) for mask in lesions(0)[1].values()]
    assert shows_doubt(masks) and shows_doubt([ndimage.label(mask)[0] for mask in masks])
    assert not shows_doubt(masks[-1:]) and not shows_doubt([masks[-1]] * 2)
    assert not shows_doubt([mask * (1 + np.arange(64) // 3) for mask in masks])


def test_the_report_leads_with_the_scores_of_masks(study, tmp_path):
    table = summary_tables(review(study.folder))[0]
    assert table.header[1:5] == ["Energy distance", "Matched IoU", "Dice", "Calibration"]
    sensitivities = [float(row[5]) for row in table.rows[1:]]
    assert table.rows[0][0] == "all readers" and sensitivities == sorted(sensitivities)
    run("report", study.folder, "--out", tmp_path / "report.html")
    assert "<figcaption>STAPLE" in (tmp_path / "report.html").read_text("utf-8")


def test_probabilities_are_exported_and_staple_is_offered(study, tmp_path):
    masks = list(lesions(0)[1].values())
    chances = {"probabilities": np.mean(masks, axis=0), "staple": marked_chances(masks, "staple")}
    for form, expected in chances.items():
        run("export", study.folder, "--out", tmp_path / form, "--format", form)
        assert tifffile.imread(tmp_path / form / "case0.tif") == pytest.approx(expected)
    help_ = Suggestion(level_tree(chances["probabilities"]))
    draft = Lead(study).edit_consensus(study.item("case0"), lambda *_: help_)
    draft.take_consensus("staple")
    assert np.array_equal(draft.editor.labels > 0, chances["staple"] >= 0.5)


def test_readers_masks_train_a_model_whose_samples_are_scored_and_measured(study, tmp_path):
    model, images = tmp_path / "model", study.folder / "images"
    outcome = sst.train(study.folder, model, options=Options(effort=0.03))
    assert "presence and extent" in outcome.summary() and "Energy distance" in outcome.summary()
    scores = json.loads(run("evaluate", study.folder, "--model", model, "--json", "--mixture"))
    assert list(scores["mean"])[:4] == ["iou_ged", "matched_iou", "dice", "calibration"]
    assert scores["mean"]["iou_ged"] < 0.4 and len(scores["dice_by_reader"]) == 4

    out, extras = tmp_path / "out", ["--samples", 20, "--table", "--probabilities"]
    run("segment", images / "case0.png", "--out", out, "--model", model, *extras)
    samples = [sst.read_labels(path) > 0 for path in (out / "samples" / "case0").iterdir()]
    chances = tifffile.imread(out / "probabilities" / "case0.tif")
    assert np.abs(np.mean(samples, axis=0) - chances).mean() < 0.02 < chances.mean()
    run("measure", images / "case0.png", out / "case0.png", "--out", tmp_path / "beside.csv")
    run("measure", study.folder, "--model", model, "--out", tmp_path / "study.csv")
    for path in out / "tables" / "case0.csv", tmp_path / "beside.csv", tmp_path / "study.csv":
        row = max(rows_of(path), key=lambda row: float(row["whole_chance"]))
        assert float(row["area_low"]) < float(row["area"]) < float(row["area_high"])
    assert len(rows_of(tmp_path / "study-counts.csv")) == 40
    assert int(rows_of(out / "counts" / "case0.csv")[0]["count_high"]) >= 1
    run("segment", images / "case0.png", "--out", out, "--model", model)
    assert [path.name for path in out.rglob("*.*")] == ["case0.png"]
