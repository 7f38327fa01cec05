import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import sst_napari as sst
from sst_napari_plugin.sample_data.synthetic import scene

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
    database=None,
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's cache and data."""
    folder = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("SST_NAPARI_CACHE", str(folder / "cache"))
    monkeypatch.setenv("SST_NAPARI_DATA", str(folder / "data"))


@pytest.fixture(scope="session")
def offline():
    return sst.load_model("offline")


@pytest.fixture(scope="session")
def picture():
    return scene(0, (160, 240))[0]


@pytest.fixture(scope="session")
def truths():
    return list(scene(0, (160, 240))[1].values())


@pytest.fixture(scope="session")
def tree(offline, picture):
    return offline.predict(picture)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def user(make_napari_viewer_proxy):
    """Someone at a real window, with the panels open and the offline model chosen."""
    from driving import User

    someone = User(make_napari_viewer_proxy(show=True))
    someone.session.configure(model_name="offline")
    yield someone
    someone.workspace.annotating.stop()
    someone.workspace.refinement.history.rescue()
    someone.settle()
    vars(someone).clear()  # napari checks that nothing still holds its window.


@pytest.fixture
def answer(monkeypatch):
    """Queues the paths that the user picks in file dialogs."""
    from qtpy.QtWidgets import QFileDialog

    paths = []
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *args: str(paths.pop(0)))
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *args: ([str(paths.pop(0))], ""))
    monkeypatch.setattr(QFileDialog, "exec", lambda dialog: True)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: [str(paths.pop(0))])
    return lambda *chosen: paths.extend(chosen)
