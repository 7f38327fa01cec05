"""Joins one viewer to one workspace. It outlives the panels, so closing one loses nothing."""

from functools import partial
from typing import Any
from weakref import WeakValueDictionary, ref

from napari.utils.theme import get_theme
from psygnal import Signal
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QOpenGLWidget, QWidget  # type: ignore[attr-defined]

from sst_napari_plugin.actions import ACTIONS
from sst_napari_plugin.canvas import Canvas
from sst_napari_plugin.class_layers import ClassLayers
from sst_napari_plugin.edit_layers import EditLayers
from sst_napari_plugin.inputs import Inputs
from sst_napari_plugin.opening import Opener
from sst_napari_plugin.stalls import Collector, favour_window, warm_layers
from sst_napari_plugin.state.session import Session
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.study_layers import StudyLayers
from sst_napari_plugin.timing import Courier
from sst_napari_plugin.tree_layers import TreeLayers

PLAY_MILLISECONDS = 450


class Bridge:
    """Get one with `bridge_for`. The viewer's key bindings keep it alive."""

    theme_changed = Signal()
    workspace: Workspace
    session: Session
    inputs: Inputs
    tree_layers: TreeLayers

    def __init__(self, viewer: Any) -> None:
        self.viewer, self._is_attached = viewer, False
        self.courier = Courier()
        self.workspace = workspace = Workspace(self.courier.post)
        self.session = workspace.session
        self.canvas = canvas = Canvas(viewer, workspace.jobs)
        self.study_layers, self.tree_layers = (
            StudyLayers(canvas, workspace),
            TreeLayers(canvas, workspace),
        )
        self.edit_layers, self.class_layers = (
            EditLayers(canvas, workspace),
            ClassLayers(canvas, workspace),
        )
        self.inputs = Inputs(viewer, workspace)
        self.opener = Opener(self.inputs, canvas)
        workspace.jobs.changed.connect(self._follow_jobs)
        self._player = QTimer()
        self._player.timeout.connect(self.session.resample)
        self.session.settings_changed.connect(self._follow_playing)
        self.session.tree_opened.connect(self._follow_playing)
        viewer.events.theme.connect(lambda: self.theme_changed.emit())
        for name, action in ACTIONS.items():
            viewer.bind_key(action.key, self._key_for(name), overwrite=True)

    def attach(self, window: QWidget) -> None:
        """Look after the viewer's main window, once a panel is docked in it."""
        if self._is_attached:
            return
        self._is_attached = True
        # napari 0.10 frees a removed layer's resources in whichever OpenGL context is current.
        # After a panel has been painted that is not the canvas's, and Mesa then crashes.
        if (canvas := window.findChild(QOpenGLWidget)) is not None:
            weak = ref(canvas)
            self.viewer.layers.events.removing.connect(
                lambda: (live := weak()) and live.makeCurrent()
            )
        window.destroyed.connect(self.workspace.jobs.cancel_all)
        window.destroyed.connect(self.courier.clear)
        collector = Collector(self.courier.post)
        collector.start()

        def on_removing(event: Any) -> None:
            # A spare layer is empty, and not worth the full collection that napari would make.
            if not self.canvas.is_spare(self.viewer.layers[event.index]):
                collector.thaw()

        self.viewer.layers.events.removing.connect(on_removing)
        window.destroyed.connect(lambda: collector.stop())
        self.workspace.jobs.lane().start(lambda job: warm_layers(), lambda _: None)

    @property
    def idle(self) -> bool:
        """Whether every job is done, and its result drawn."""
        return self.workspace.jobs.idle and self.courier.idle

    def run(self, name: str) -> None:
        """Do one of `ACTIONS`, if its panel is the open one."""
        if self.workspace.panel in ACTIONS[name].panels:
            self.workspace.attempt(partial(ACTIONS[name].run, self))

    def colour(self, role: str) -> str:
        """A colour of napari's current theme, such as text or background."""
        return str(getattr(get_theme(self.viewer.theme), role).as_hex())

    def _key_for(self, name: str) -> Any:
        def press(viewer: Any) -> None:
            self.run(name)

        return press

    def _follow_jobs(self) -> None:
        favour_window(not self.workspace.jobs.idle)

    def _follow_playing(self) -> None:
        if not self.session.playing:
            self._player.stop()
        elif not self._player.isActive():
            self._player.start(PLAY_MILLISECONDS)


_BRIDGES: WeakValueDictionary[int, Bridge] = WeakValueDictionary()


def bridge_for(viewer: Any) -> Bridge:
    """The viewer's bridge, made on first use. Its `workspace` is what a script can drive."""
    # napari hands plugins a proxy, whose layers are new proxies each time and so have no identity.
    viewer = getattr(viewer, "__wrapped__", viewer)
    return _BRIDGES.get(id(viewer)) or _BRIDGES.setdefault(id(viewer), Bridge(viewer))
