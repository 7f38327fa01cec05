"""Saving in the background, soon after each change."""

from collections.abc import Callable
from threading import Lock, Timer

from psygnal import Signal

from sst_napari.errors import ConflictError, InputError

DELAY, RETRY = 0.4, 3.0
"""Seconds."""


class Autosave:
    """Calls `save` from a thread after `touch`. A save that fails is tried again."""

    finished = Signal(str)
    """Why a save failed, or an empty string if it worked."""

    def __init__(self, save: Callable[[], object]) -> None:
        self._save = save
        self._saving, self._timing = Lock(), Lock()
        self._timer: Timer | None = None
        self.unsaved = False

    @property
    def is_behind(self) -> bool:
        """Whether `flush` would take time."""
        return self.unsaved or self._saving.locked()

    def touch(self) -> None:
        """Note a change."""
        self.unsaved = True
        self._schedule(DELAY)

    def flush(self) -> None:
        """Save now if there is anything to save, and raise if that fails."""
        with self._saving:
            if not self.unsaved:
                return
            self.unsaved = False
            try:
                self._save()
            except ConflictError:
                raise  # This version has been written beside the other.
            except BaseException:
                self.unsaved = True
                raise

    def _schedule(self, delay: float, *, at_exit: bool = True) -> None:
        with self._timing:
            if self._timer is None or (at_exit and self._timer.daemon):
                # Python waits for a timer that is no daemon, so quitting loses nothing.
                self._timer = Timer(delay, self._run)
                self._timer.daemon = not at_exit
                self._timer.start()

    def _run(self) -> None:
        with self._timing:
            self._timer = None
        self.attempt()

    def attempt(self) -> None:
        """`flush`, but tell of the outcome through `finished`."""
        try:
            self.flush()
        except (OSError, InputError) as error:
            self.finished.emit(str(error))
            if self.unsaved:
                self._schedule(RETRY, at_exit=False)
        else:
            self.finished.emit("")
