"""Work off the GUI thread, and the queue that brings it back."""

from threading import Event

import numpy as np
from making import scene_study

from sst_napari.workflow.queue import Queue
from sst_napari.workflow.work import open_annotation
from sst_napari_plugin import timing
from sst_napari_plugin.state.jobs import Jobs


def test_the_courier_keeps_order_and_runs_what_is_waiting_once(qtbot):
    courier, ran = timing.Courier(), []
    first, second = lambda: ran.append(1), lambda: ran.append(2)
    for action in (first, second, first):
        courier.post(action)
    assert not ran
    qtbot.waitUntil(lambda: courier.idle)
    assert ran == [1, 2]


def test_a_save_is_neither_cancelled_nor_silenced(qtbot):
    jobs, release, written, errors = Jobs(timing.Courier().post), Event(), [], []
    jobs.failed.connect(errors.append)
    lane = jobs.lane()

    def fail():
        raise OSError("full")

    lane.start(lambda job: release.wait(30), written.append)
    lane.save(lambda: written.append("saved"), written.append)
    lane.save(fail, written.append)
    lane.cancel()
    release.set()
    qtbot.waitUntil(lambda: bool(written and errors))
    assert written == ["saved"] and str(errors[0]) == "full"


def test_an_edit_made_while_finishing_is_kept_as_a_draft(tmp_path, offline, monkeypatch):
    queue = Queue(scene_study(tmp_path, 1), "ana")
    work = open_annotation(queue, queue.pending()[0], offline)
    write = work.final.write

    def write_slowly(labels, record):
        work.editor.labels[:3] = 777
        work.close()
        return write(labels, record)

    monkeypatch.setattr(work.final, "write", write_slowly)
    work.finish()
    work.close()
    assert 777 not in work.final.read()[0]
    assert np.all(work.draft.read()[0][:3] == 777)
