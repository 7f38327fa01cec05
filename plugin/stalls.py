"""What would stall the window whatever runs: Python's lock and collector, and first uses."""

import gc
import sys
import time

import numba
import numpy as np
from napari.layers import Labels, Layer
from qtpy.compat import isalive
from qtpy.QtCore import QTimer
from vispy.visuals.line.dash_atlas import DashAtlas

from sst_napari_plugin.state.jobs import Post

MANY_MODULES = 100
SLOW_COLLECTION_SECONDS = 0.07
DUE, POSTPONED = 10, 200
"""Younger collections until a full one is posted, and until Python would make one itself."""
USUAL_THRESHOLDS = gc.get_threshold()
SWITCH_SECONDS = 0.0005
USUAL_SWITCH_SECONDS = sys.getswitchinterval()


def favour_window(busy: bool) -> None:
    """After each call into Qt or NumPy, the GUI thread waits this long for a busy worker."""
    sys.setswitchinterval(SWITCH_SECONDS if busy else USUAL_SWITCH_SECONDS)


class Collector:
    """Keeps full garbage collections short, and out of other work's turns.

    Once torch is imported, one would take half a second, walking its modules. So as a large import
    goes on, all that exists is exempted from collection. So is all that survives a slow one, which
    is mostly what Numba keeps from compiling.
    """

    def __init__(self, post: Post) -> None:
        self._modules, self._thawed = 0, False
        self._post, self._timer = post, QTimer()
        self._timer.timeout.connect(self._collect_if_due)

    def start(self) -> None:
        gc.callbacks.append(self._after_collection)
        gc.set_threshold(*USUAL_THRESHOLDS[:2], POSTPONED)
        self._timer.start(250)

    def stop(self) -> None:
        if isalive(self._timer):
            self._timer.stop()
        gc.set_threshold(*USUAL_THRESHOLDS)
        gc.callbacks.remove(self._after_collection)
        gc.unfreeze()

    def _collect_if_due(self) -> None:
        if gc.get_count()[2] > DUE:
            self._post(self._collect)

    def _collect(self) -> None:
        start = time.monotonic()
        gc.collect()
        if time.monotonic() - start > SLOW_COLLECTION_SECONDS:
            gc.freeze()

    def thaw(self) -> None:
        """For when a layer goes, whose memory the next full collection must free."""
        self._modules, self._thawed = 0, True
        gc.unfreeze()

    def _after_collection(self, phase: str, info: dict[str, int]) -> None:
        if phase == "stop":
            self._thawed &= info["generation"] < 2
            if not self._thawed and len(sys.modules) > self._modules + MANY_MODULES:
                self._modules = len(sys.modules)
                gc.freeze()


def warm_layers() -> None:
    """Have napari do now, in a worker, the imports and tables that its first layers set off."""
    numba.get_num_threads()  # This picks Numba's pool, one kind of which only one thread may use.
    is_safe = numba.threading_layer() != "workqueue"  # type: ignore[attr-defined]
    DashAtlas()
    Layer.create(np.zeros((2, 2), np.uint8), {}, "image")
    Labels(np.zeros((2, 2), np.int32 if is_safe else np.uint8))
