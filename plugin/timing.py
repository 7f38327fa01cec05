"""Calls that are put off, so that a burst of changes is drawn once."""

from collections.abc import Callable
from concurrent.futures import Future
from weakref import WeakSet

from superqt.utils import qdebounced

_CALLS: WeakSet[Future[object]] = WeakSet()


def debounced(action: Callable[[], object], milliseconds: int = 0) -> Callable[..., None]:
    """Return a slot for any signal that runs `action` once it has not been called for a while."""
    call = qdebounced(action, timeout=milliseconds)
    return lambda *_: _CALLS.add(call())


def is_waiting() -> bool:
    """Tell whether a debounced call has yet to run."""
    return not all(call.done() for call in _CALLS)
