"""Calls that are put off, so that a burst of changes is drawn once."""

from collections.abc import Callable
from weakref import WeakSet

from superqt.utils import qdebounced

_WAITING: WeakSet[object] = WeakSet()


def debounced(action: Callable[[], object], milliseconds: int = 0) -> Callable[..., None]:
    """Return a slot for any signal that runs `action` once it has not been called for a while."""

    @qdebounced(timeout=milliseconds)
    def later() -> None:
        _WAITING.discard(later)
        action()

    def slot(*_: object) -> None:
        _WAITING.add(later)
        later()

    return slot


def is_waiting() -> bool:
    """Tell whether a debounced call has yet to run."""
    return bool(_WAITING)
