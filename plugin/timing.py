"""Running things later, on the GUI thread."""

import time
from collections.abc import Callable
from threading import Lock

from qtpy.QtCore import QObject, QTimer, Signal  # type: ignore[attr-defined]

TURN_SECONDS, SLOW_SECONDS = 0.003, 0.02
PAUSE_MILLISECONDS = 5


class Courier(QObject):
    """Runs functions from any thread on the one that made it, in the order of their posting.

    It hands back to the event loop between slow ones, so work that is posted in parts never stalls
    the window for longer than one part. A function that is waiting already is not added again.
    """

    _arrived = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._waiting: dict[Callable[[], object], None] = {}
        self._lock = Lock()
        self._timer = _single_shot(self._run, 0)
        self._arrived.connect(self._wake)

    @property
    def idle(self) -> bool:
        return not self._waiting

    def post(self, action: Callable[[], object]) -> None:
        with self._lock:
            self._waiting[action] = None
        self._arrived.emit()

    def clear(self) -> None:
        """For when the window is gone."""
        with self._lock:
            self._waiting.clear()

    def _wake(self) -> None:
        if not self._timer.isActive():
            self._timer.start(0)

    def _run(self) -> None:
        end = time.monotonic() + TURN_SECONDS
        try:
            while self._waiting and time.monotonic() < end:
                with self._lock:
                    del self._waiting[action := next(iter(self._waiting))]
                action()
        finally:
            if self._waiting:
                # After a slow turn, repainting what it changed gets a turn of its own.
                was_slow = time.monotonic() > end + SLOW_SECONDS
                self._timer.start(PAUSE_MILLISECONDS if was_slow else 0)


def debounced(action: Callable[[], object], milliseconds: int) -> Callable[[], None]:
    """A function that runs `action` once it has not been called for a while."""
    timer = _single_shot(action, milliseconds)
    return lambda: timer.start()


def _single_shot(action: Callable[[], object], milliseconds: int) -> QTimer:
    timer = QTimer()
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(action)
    return timer
