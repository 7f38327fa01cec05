"""Batches on a Dask scheduler whose workers are elsewhere, or missing."""

import distributed
import pytest
from making import scene_study

import sst_napari as sst
from sst_napari import batch

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


def test_a_scheduler_with_no_worker_gets_one_sentence(monkeypatch):
    monkeypatch.setattr(batch, "CONNECT_SECONDS", 2)
    with (
        distributed.LocalCluster(n_workers=0, **LOCAL) as cluster,
        pytest.raises(sst.InputError, match=r"no worker.*dask worker"),
    ):
        batch.run_all(max, 1, [2, 3], "Waiting", scheduler=cluster.scheduler_address)


def test_a_worker_in_another_folder_finds_a_study_given_by_a_relative_path(tmp_path, monkeypatch):
    scene_study(tmp_path / "study", 2, ["ana"], shape=(20, 30))
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as cluster:
        monkeypatch.chdir(tmp_path)
        shapes = batch.run_all(
            lambda _, example: (example.image().shape, example.labels()[0].shape),
            None,
            sst.Study("study").examples(),
            "Reading",
            scheduler=cluster.scheduler_address,
        )
    assert shapes == [((20, 30, 3), (20, 30))] * 2
