"""Calls that are put off, so that a burst of changes is drawn once."""

from collections.abc import Callable
from weakref import WeakSet

from superqt.utils import QSignalDebouncer

_WAITING: WeakSet[object] = WeakSet()


def debounced(action: Callable[[], object], milliseconds: int = 0) -> Callable[..., None]:
    """Return a slot for any signal that runs `action` once it has not been called for a while."""
    debouncer = QSignalDebouncer()

    def run() -> None:
        _WAITING.discard(debouncer)
        action()

    def slot(*_: object) -> None:
        _WAITING.add(debouncer)
        debouncer.throttle()

    debouncer.setTimeout(milliseconds)
    debouncer.triggered.connect(run)
    return slot


def is_waiting() -> bool:
    """Tell whether a debounced call has yet to run."""
    return bool(_WAITING)
