"""Joins one viewer to one workspace. It outlives the panels, so closing one loses nothing."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary, ref

from psygnal import Signal
from qtpy.QtCore import QCoreApplication, QTimer
from qtpy.QtWidgets import QOpenGLWidget, QWidget  # type: ignore[attr-defined]
from superqt.utils import ensure_main_thread

from sst_napari_plugin.actions import ACTIONS
from sst_napari_plugin.bindings import Bindings
from sst_napari_plugin.canvas import Canvas, on_click
from sst_napari_plugin.class_layers import ClassLayers
from sst_napari_plugin.edit_layers import EditLayers
from sst_napari_plugin.inputs import Inputs
from sst_napari_plugin.opening import Opener
from sst_napari_plugin.state.session import Session
from sst_napari_plugin.state.workspace import Workspace
from sst_napari_plugin.study_layers import StudyLayers
from sst_napari_plugin.timing import is_waiting
from sst_napari_plugin.tree_layers import TreeLayers

PLAY_MILLISECONDS, RETRY_MILLISECONDS = 450, 3000


class Bridge:
    """Get one with `bridge_for`. It lives as long as its viewer, whose theme it listens to."""

    theme_changed = Signal()

    def __init__(self, viewer: Any) -> None:
        self.viewer, self.bindings, self._is_attached = viewer, Bindings(viewer), False
        self.workspace: Workspace = Workspace(ensure_main_thread(lambda action: action()))
        workspace = self.workspace
        self.session: Session = workspace.session
        self.canvas = canvas = Canvas(viewer, workspace)
        self.study_layers = StudyLayers(canvas, workspace)
        self.tree_layers: TreeLayers = TreeLayers(canvas, workspace)
        self.edit_layers = EditLayers(canvas, workspace)
        self.class_layers = ClassLayers(canvas, workspace)
        self.inputs = Inputs(viewer, workspace)
        self.opener = Opener(self.inputs, canvas)
        self._surface: Callable[[], Any] = lambda: None
        self._player = QTimer()
        self._player.timeout.connect(self.session.resample)
        self.session.settings.events.playing.connect(self._play)
        self._retry = QTimer()
        self._retry.timeout.connect(self._retry_save)
        self._retry.start(RETRY_MILLISECONDS)
        viewer.events.theme.connect(lambda: self.theme_changed.emit())
        if (application := QCoreApplication.instance()) is not None:
            application.aboutToQuit.connect(workspace.close)

    def take_input(self) -> None:
        """Bind the keys and the mouse, for as long as a panel is open."""
        viewer, bindings, edits = self.viewer, self.bindings, self.edit_layers
        bindings.release()
        for name, action in ACTIONS.items():
            bindings.bind_key(action.key, partial(self.run, name))
        clicks = (self.tree_layers.select, self.class_layers.mark)
        for callback in (edits.on_press, *map(on_click, clicks)):
            bindings.bind_mouse(viewer.mouse_drag_callbacks, callback)
        bindings.bind_mouse(viewer.mouse_move_callbacks, edits.on_hover)
        bindings.bind_mouse(viewer.mouse_wheel_callbacks, edits.on_wheel)

    def attach(self, window: QWidget) -> None:
        """Look after the viewer's main window, once a panel is docked in it."""
        if self._is_attached:
            return
        self._is_attached = True
        # napari frees a removed layer's resources in whichever OpenGL context is current. After a
        # panel has been painted that is not the canvas's, and Mesa then crashes.
        if (canvas := window.findChild(QOpenGLWidget)) is not None:
            self._surface = weak = ref(canvas)
            self.viewer.layers.events.removing.connect(lambda: (x := weak()) and x.makeCurrent())
        # napari would import it on the GUI thread, for its first Labels layer.
        self.workspace.jobs.lane().start(lambda job: import_module("pandas"))
        window.destroyed.connect(self.workspace.close)

    def focus_canvas(self) -> None:
        """Send keys to the canvas again, after something was typed."""
        if (surface := self._surface()) is not None:
            surface.setFocus()

    @property
    def idle(self) -> bool:
        """Whether every job is done, and its result drawn."""
        return self.workspace.jobs.idle and not is_waiting()

    def run(self, name: str) -> None:
        """Do one of `ACTIONS`, if its panel is the open one."""
        if self.workspace.panel in ACTIONS[name].panels:
            self.workspace.attempt(partial(ACTIONS[name].run, self))

    def _retry_save(self) -> None:
        if self.workspace.annotating.save_error:
            self.workspace.annotating.save_soon()

    def _play(self, playing: bool) -> None:
        if playing:
            self._player.start(PLAY_MILLISECONDS)
        else:
            self._player.stop()


_BRIDGES: WeakValueDictionary[int, Bridge] = WeakValueDictionary()


def bridge_for(viewer: Any) -> Bridge:
    """Return the viewer's bridge, made on first use. Its `workspace` is what a script can drive."""
    # napari hands plugins a proxy, whose layers are new proxies each time and so have no identity.
    viewer = getattr(viewer, "__wrapped__", viewer)
    return _BRIDGES.get(id(viewer)) or _BRIDGES.setdefault(id(viewer), Bridge(viewer))
