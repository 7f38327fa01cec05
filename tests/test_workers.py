"""The server's other processes, its trees, and its certificate."""

import os
import ssl
import subprocess
import threading

import distributed
import httpx2
import numpy as np
import pytest
from acting import act
from making import scene_study
from serving import PATIENCE, Server

import sst_napari as sst
from sst_napari.model.model import Model
from sst_napari.model.training import plan
from sst_napari.web import training, trees
from sst_napari.web.workers import Worker

SMALL = sst.Mixture([sst.Tree(np.indices((96, 144))[1] // 72, [[0, 1]], [0.5])])


def test_a_worker_reports_refuses_and_comes_back_after_dying():
    worker, steps = Worker(), []
    first = worker.call(act, "live", progress=lambda *step: steps.append(step))
    assert first != os.getpid() and steps == [("live", 0.5)]
    with pytest.raises(sst.InputError, match="No"):
        worker.call(act, "refuse")
    with pytest.raises(sst.InputError, match="ended before"):
        worker.call(act, "die")
    assert worker.call(act, "live") != first
    worker.close()


class HeldWorker:
    """Notes which images it is asked for, and answers only once it is let go."""

    def __init__(self):
        self.asked, self.has_begun, self.go = [], threading.Event(), threading.Event()

    def call(self, function, provider, item, progress):
        self.asked.append(item.id)
        self.has_begun.set()
        assert self.go.wait(PATIENCE)
        return SMALL


def test_an_awaited_tree_goes_first_and_a_stored_one_waits_for_none(tmp_path):
    study, worker = scene_study(tmp_path, 4), HeldWorker()
    provider, items = trees.Trees(study, worker), study.items
    provider.prepare(items[:3])
    assert worker.has_begun.wait(PATIENCE)
    provider.prepare(items[3:], soon=True)
    worker.go.set()
    provider(items[2], items[2].read())
    assert worker.asked[0] == "scene0" and len(worker.asked) == len(set(worker.asked))
    provider(items[1], items[1].read())
    assert worker.asked.index("scene3") < worker.asked.index("scene1")
    worker.go.clear()
    assert provider(items[0], items[0].read()).tree.leaf_count == 2
    assert len(worker.asked) == 4
    provider.close()


def test_trees_come_from_a_cluster(tmp_path, monkeypatch):
    threads = []
    monkeypatch.setattr(
        Model, "predict_mixture", lambda *_, **__: threads.append(distributed.get_worker()) or SMALL
    )
    study = scene_study(tmp_path, 1)
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        provider = trees.Trees(study, None, cluster.scheduler_address)
        for _ in range(2):
            assert provider(study.items[0], study.items[0].read()).tree.leaf_count == 2
        provider.close()
    assert len(threads) == 1


def test_training_tells_how_it_went_or_why_it_cannot_begin(tmp_path, monkeypatch):
    monkeypatch.setattr(Worker, "call", lambda self, f, *values, progress: f(*values, progress))
    monkeypatch.setattr(plan, "_budget", lambda *_: (1, 2, 2))
    done = threading.Semaphore(0)
    trainer = training.Trainer(scene_study(tmp_path, 1), None, done.release)
    trainer.start()
    assert done.acquire(timeout=PATIENCE) and "annotat" in trainer.state["problem"]
    scene_study(tmp_path, 1, ["ana"])
    trainer.start()
    assert done.acquire(timeout=PATIENCE) and "untested" in trainer.state["summary"]
    assert not trainer.state["in_use"] and sst.Study(tmp_path).settings.model == "offline"


def test_a_certificate_serves_https(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    options = "--certificate", certificate, "--key", key
    trust = ssl.create_default_context(cafile=certificate)
    with (
        Server(tmp_path / "study", tmp_path / "log", *options) as server,
        httpx2.Client(
            base_url=server.address, verify=trust, trust_env=False, timeout=PATIENCE
        ) as client,
    ):
        assert server.address.startswith("https://") and client.get("/").status_code == 401
        client.post("/api/join", json={"token": server.lead_link.partition("#")[2]})
        assert client.get("/api/status").json()["images"] == []
    assert (tmp_path / "log").read_text() == ""
