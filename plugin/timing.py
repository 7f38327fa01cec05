"""Running things later, on the GUI thread."""

from collections.abc import Callable

from qtpy.QtCore import QObject, Qt, QTimer, Signal  # type: ignore[attr-defined]


class Courier(QObject):
    """Carries functions from any thread to the one that made it."""

    _arrived = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._arrived.connect(self._run, Qt.ConnectionType.QueuedConnection)

    def post(self, action: Callable[[], object]) -> None:
        self._arrived.emit(action)

    def _run(self, action: Callable[[], object]) -> None:
        action()


def debounced(action: Callable[[], object], milliseconds: int) -> Callable[[], None]:
    """A function that runs `action` once it has not been called for a while."""
    timer = _single_shot(action, milliseconds)
    return lambda: timer.start()


def coalesced(action: Callable[[], object], milliseconds: int = 0) -> Callable[[], None]:
    """A function that runs `action` soon, and once for all the calls until then."""
    timer = _single_shot(action, milliseconds)
    return lambda: None if timer.isActive() else timer.start()


def _single_shot(action: Callable[[], object], milliseconds: int) -> QTimer:
    timer = QTimer()
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(action)
    return timer
