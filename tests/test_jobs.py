"""Work off the GUI thread."""

from threading import Event

import pytest
from superqt.utils import ensure_main_thread

from sst_napari.errors import InputError
from sst_napari_plugin.state.jobs import Jobs
from sst_napari_plugin.state.workspace import Workspace


@pytest.fixture
def jobs(qtbot):
    return Jobs(ensure_main_thread(lambda action: action()))


def test_a_newer_job_drops_the_older_ones_result(jobs, qtbot):
    lane, release, results = jobs.lane(), Event(), []
    lane.start(lambda job: release.wait(30) and "older", results.append)
    lane.start(lambda job: "newer", results.append)
    release.set()
    qtbot.waitUntil(lambda: jobs.idle, timeout=60_000)
    assert results == ["newer"]


def test_saves_land_in_order_and_a_failed_one_is_told(jobs, qtbot):
    release, written, errors = Event(), [], []
    jobs.failed.connect(errors.append)

    def fail():
        raise OSError("full")

    jobs.save(lambda: release.wait(30) and written.append(0))
    jobs.save(fail)
    for number in range(1, 20):
        jobs.save(lambda number=number: written.append(number))
    release.set()
    qtbot.waitUntil(lambda: jobs.idle, timeout=60_000)
    assert written == list(range(20)) and str(errors[0]) == "full"


@pytest.mark.parametrize(
    "wrong", [{"predict": 1}, {"model_nam": "photo"}, {"superpixels": -5}, {"overlays": {"x"}}]
)
def test_configure_refuses_a_wrong_name_or_value_and_sets_nothing(wrong):
    session = Workspace().session
    with pytest.raises(InputError, match=next(iter(wrong))):
        session.configure(model_name="offline", **wrong)
    assert session.model_name != "offline" and callable(session.predict)
