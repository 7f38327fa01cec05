import csv
import io
import json
import subprocess
import sys
import time
from threading import Thread

import distributed
import numpy as np
import psutil
import pytest
import tifffile
from making import class_study, field, save, scene_study

import sst_napari as sst
from sst_napari.cli.app import main


@pytest.fixture
def run(monkeypatch, capsys):
    def command(*words):
        monkeypatch.setattr(sys, "argv", ["sst-napari", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return command


def test_help_loads_nothing_heavy():
    code = "import sys, sst_napari.cli.app; print({'numpy', 'torch', 'napari'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_segment_writes_what_the_api_gives_and_skips_it_next_time(
    run, offline, picture, tree, tmp_path
):
    words = (
        "segment",
        save(tmp_path / "a.png", picture),
        "--out",
        tmp_path / "out",
        "--model",
        "offline",
    )
    assert run(*words, "--samples", 3, "--bias", 1, "--trees")[0] == 0
    assert np.array_equal(
        sst.read_labels(tmp_path / "out" / "a.png"), tree.with_bias(1).segmentation()
    )
    samples = [
        sst.read_labels(path) for path in sorted((tmp_path / "out" / "samples" / "a").iterdir())
    ]
    assert np.array_equal(samples, offline.predict_mixture(picture).with_bias(1).sample(3, seed=0))
    assert sst.load_tree(tmp_path / "out" / "trees" / "a.npz").bias == 1
    assert "Wrote 1" in run(*words)[1]
    assert "1 already done" in run(*words)[1]


def test_no_output_overwrites_an_input_or_another(run, picture, tmp_path):
    originals = {save(tmp_path / name, picture) for name in ("a.jpg", "a.png", "b.png", "c.jpg")}
    contents = {path: path.read_bytes() for path in originals}
    for _ in range(2):
        assert run("segment", tmp_path, "--out", tmp_path, "--model", "offline")[0] == 0
    assert {path.name for path in set(tmp_path.iterdir()) - originals} == {
        "a.jpg.png",
        "a.png.png",
        "b.png.png",
        "c.png",
    }
    assert (
        "is not an earlier result"
        in run("segment", tmp_path / "a.jpg", "--out", tmp_path, "--model", "offline")[2]
    )
    assert all(path.read_bytes() == content for path, content in contents.items())


def test_a_truncated_file_is_named_and_the_others_finish(run, picture, tmp_path):
    for name in ("a.jpg", "b.jpg", "c.png", "d.png"):
        path = save(tmp_path / "in" / name, picture)
        if name in ("b.jpg", "c.png"):
            path.write_bytes(path.read_bytes()[:2000])
    code, _, errors = run(
        "segment", tmp_path / "in", "--out", tmp_path / "out", "--model", "offline"
    )
    assert code == 1
    assert "b.jpg cannot be read" in errors and "c.png cannot be read" in errors
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.png", "d.png"]


def test_a_stack_is_segmented_plane_by_plane(run, offline, tmp_path):
    data = np.stack([[field(seed, (48, 64), 3)[0]] * 2 for seed in range(3)])
    tifffile.imwrite(tmp_path / "s.tif", data, imagej=True, metadata={"axes": "TCYX"})
    assert (
        run(
            "segment",
            tmp_path / "s.tif",
            "--out",
            tmp_path / "out",
            "--model",
            "offline",
            "--table",
            "--channels",
            "1",
        )[0]
        == 0
    )
    labels = tifffile.imread(tmp_path / "out" / "s.tif")
    assert np.array_equal(labels[2], offline.predict(data[2, 1]).segmentation())
    rows = list(
        csv.DictReader(io.StringIO((tmp_path / "out" / "tables" / "s.csv").read_text("utf-8-sig")))
    )
    assert sum(float(row["area"]) for row in rows) == labels.size
    assert {row["plane"] for row in rows} == {"0", "1", "2"}


def test_evaluate_as_a_table_csv_and_json(run, offline, tmp_path):
    study = scene_study(tmp_path, 2, ["ana", "bo"])
    expected = np.mean(
        [sst.hellinger(offline.predict(e.image()), e.labels()) for e in study.examples()]
    )
    words = "evaluate", tmp_path, "--model", "offline"
    assert json.loads(run(*words, "--json")[1])["mean"]["hellinger"] == pytest.approx(expected)
    assert float(
        list(csv.DictReader(io.StringIO(run(*words, "--csv")[1])))[2]["hellinger"]
    ) == pytest.approx(expected)
    assert f"{expected:.4f}" in run(*words)[1]


def test_classify_from_training_to_files(run, tmp_path):
    study, model = class_study(tmp_path / "study", 2), tmp_path / "classifier"
    assert (
        run(
            "classify",
            "train",
            study.folder,
            "--out",
            model,
            "--from",
            "offline",
            "--context",
            "window_above",
        )[0]
        == 0
    )
    assert (
        run(
            "classify",
            "predict",
            study.folder / "images",
            "--model",
            model,
            "--out",
            tmp_path / "out",
        )[0]
        == 0
    )
    agreement = np.mean(
        [
            sst.read_labels(p) == sst.read_labels(study.folder / "class_maps" / "ana" / p.name)
            for p in (tmp_path / "out").iterdir()
        ]
    )
    assert json.loads(run("classify", "evaluate", study.folder, "--model", model, "--json")[1])[
        "accuracy"
    ] == pytest.approx(agreement)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("segment {0}/missing.png --out {0}/out", "does not exist"),
        ("segment {0}/images --out {0}/out --model fotos", "no model 'fotos'"),
        ("segment {0}/images --out {0}/annotations/new --model offline", "people's work"),
        ("segment {0}/images --out {0}/out --model offline --channels GFP", "Channel 'GFP'"),
        ("segment {0}/images --out {0}/out --model offline --channels 5", "among red (0)"),
        ("segment {0}/images --out {0}/study.toml/x --model offline", "cannot be used"),
        ("segment {0}/images --out {0}/out --model offline --level 1", "has no level 1"),
        ("segment {0}/images --out {0}/out --model offline --region 5,5", "not a region"),
        ("evaluate {0}/images", "not a study"),
        ("evaluate {0} --annotator zed", "no annotator 'zed'"),
        ("report {0} --out {0}/images/scene0.png", "end the name in .html"),
        ("classify train {0} --out {0}/c", "no class maps"),
        ("classify predict {0}/images --model {0} --out {0}/out", "no classifier"),
        ("view {0}/study.toml", "not an image of a known format"),
    ],
)
def test_bad_input_gets_one_sentence(words, cause, run, tmp_path):
    scene_study(tmp_path, 1, ["ana"])
    code, _, errors = run(*(word.format(tmp_path) for word in words.split()))
    lines = [line for line in errors.splitlines() if not line.endswith("...")]
    assert code == 1
    assert len(lines) == 1 and cause in lines[0]


def test_a_cluster_that_loses_a_worker_gives_the_local_results(run, tmp_path, monkeypatch):
    study = scene_study(tmp_path / "study", 6, ["ana"])
    words = "segment", study.folder / "images", "--model", "offline", "--out"
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        victim = psutil.Process(cluster.workers[0].pid)

        def kill_once_under_way():
            deadline = time.monotonic() + 120
            while not any((tmp_path / "cluster").glob("*.png")) and time.monotonic() < deadline:
                time.sleep(0.01)
            victim.kill()

        (killer := Thread(target=kill_once_under_way)).start()
        assert run(*words, tmp_path / "cluster", "--scheduler", cluster.scheduler_address)[0] == 0
        killer.join()
        assert not victim.is_running()
        evaluating = "evaluate", study.folder, "--model", "offline", "--json"
        remote = json.loads(run(*evaluating, "--scheduler", cluster.scheduler_address)[1])
    monkeypatch.setenv("SST_NAPARI_CACHE", str(tmp_path / "another cache"))
    assert json.loads(run(*evaluating)[1]) == remote
    run(*words, tmp_path / "local")
    for path in (tmp_path / "local").iterdir():
        assert path.read_bytes() == (tmp_path / "cluster" / path.name).read_bytes()


def test_results_go_to_a_folder_of_their_own(run, tmp_path):
    study = scene_study(tmp_path / "study", 1, ["ana"], shape=(20, 30))
    words = "segment", save(tmp_path / "scene0.jpg", np.zeros((20, 30), np.uint8)), "--model"
    assert "images of a study" in run(*words, "offline", "--out", study.folder / "images")[2]
    assert "names a file" in run(*words, "offline", "--out", tmp_path / "labels.png")[2]
    assert "people's work" in run("export", study.folder, "--out", study.folder / "drafts")[2]


def test_an_imported_folder_gets_the_model_that_suits_it(run, tmp_path):
    words = "import", "folder", save(tmp_path / "in" / "a.png", field(0)[0]).parent
    assert "no model 'nucli'" in run(*words, tmp_path / "study", "--model", "nucli")[2]
    assert "Using the model 'nuclei'" in run(*words, tmp_path / "study")[1]
    assert sst.Study(tmp_path / "study").settings.model == "nuclei"


def test_a_reports_table_is_marked_as_utf8_for_excel(run, tmp_path):
    study = scene_study(tmp_path / "study", 1, ["Zoë", "ana"], shape=(20, 30))
    run("report", study.folder, "--out", tmp_path / "a.html", "--csv", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfimage,")
