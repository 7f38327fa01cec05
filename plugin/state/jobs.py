"""Work off the GUI thread. A newer job in a lane cancels the older, whose result is dropped."""

import atexit
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import RLock, Thread
from typing import TypeAlias, TypeVar
from weakref import WeakSet

from psygnal import Signal

from sst_napari.errors import InputError
from sst_napari.progress import Cancelled

Result = TypeVar("Result")
Post: TypeAlias = Callable[[Callable[[], object]], None]
"""Runs a function on the GUI thread, later."""

REPORT_SECONDS = 0.05
EXPECTED = (InputError, OSError, MemoryError)
"""Errors that the user can do something about, and is told of in a sentence."""


@dataclass(eq=False)
class Job:
    """What running work holds: call it to report progress."""

    lane: "Lane"
    step: str = ""
    share: float = 0.0
    began: float = 0.0
    reported: float = 0.0
    is_save: bool = False

    def __call__(self, step: str, share: float) -> None:
        if self.lane.job is not self:
            raise Cancelled
        now, is_new = time.monotonic(), step != self.step
        self.step, self.share, self.began = step, share, now if is_new else self.began
        if is_new or now - self.reported > REPORT_SECONDS:
            self.reported = now
            self.send(self.lane.jobs.changed.emit)

    def send(self, action: Callable[[], object]) -> None:
        """Run `action` on the GUI thread, unless the job is cancelled by then."""
        self.lane.jobs.post(lambda: action() if self.lane.job is self else None)

    @property
    def seconds_left(self) -> float | None:
        """In this step, once there is enough to go by."""
        spent = time.monotonic() - self.began
        return spent * (1 - self.share) / self.share if self.share > 0.02 and spent > 2 else None


class Lane:
    """Runs one job at a time."""

    def __init__(self, jobs: "Jobs") -> None:
        self.jobs, self.running = jobs, RLock()
        self.job: Job | None = None
        _LANES.add(self)

    @property
    def busy(self) -> bool:
        return self.job is not None

    def start(
        self, work: Callable[[Job], Result], done: Callable[[Result], object], step: str = ""
    ) -> None:
        """A job with a `step` shows in the progress bar and can be cancelled there."""
        self._launch(Job(self, step, began=time.monotonic()), work, done)

    def save(self, write: Callable[[], Result], done: Callable[[Result], object]) -> None:
        """Like `start`, but neither a newer job nor quitting stops it or hides its failure."""
        self._launch(Job(self, is_save=True), lambda job: write(), done)

    def _launch(
        self, job: Job, work: Callable[[Job], Result], done: Callable[[Result], object]
    ) -> None:
        self.job = job
        self.jobs.changed.emit()

        def end(then: Callable[[], object]) -> None:
            self.job = None if self.job is job else self.job
            try:
                then()
            except EXPECTED as error:
                self.jobs.failed.emit(error)
            finally:
                self.jobs.changed.emit()

        def run() -> None:
            with self.running:
                try:
                    if self.job is job or job.is_save:
                        result = work(job)
                        job.send(lambda: end(lambda: done(result)))
                except Cancelled:
                    pass
                except Exception as error:
                    report = self.jobs.post if job.is_save else job.send
                    report(partial(end, partial(_throw, error)))

        if self.jobs.threaded:
            Thread(target=run, daemon=not job.is_save).start()
        else:
            run()

    def cancel(self) -> None:
        if self.busy:
            self.job = None
            self.jobs.changed.emit()


class Jobs:
    """The lanes of one window. Without `post`, as in a script, work runs at once."""

    changed = Signal()
    failed = Signal(Exception)

    def __init__(self, post: Post | None = None) -> None:
        self.threaded = post is not None
        self.post: Post = post or _at_once
        self.lanes: list[Lane] = []

    def lane(self) -> Lane:
        self.lanes.append(Lane(self))
        return self.lanes[-1]

    def cancel_all(self) -> None:
        """For when the window is gone, so nobody is told."""
        for lane in self.lanes:
            lane.job = None

    @property
    def idle(self) -> bool:
        return not any(lane.busy for lane in self.lanes)

    @property
    def shown(self) -> Job | None:
        """The job for the progress bar."""
        return next((lane.job for lane in self.lanes if lane.job and lane.job.step), None)


def describe_batch(results: list[bool | InputError], out: Path) -> str:
    """How many images are done, and what went wrong with the first few others."""
    errors = [str(result) for result in results if isinstance(result, InputError)]
    done = f"{len(results) - len(errors)} of {len(results)} images are labelled in {out}."
    return " ".join([done, *errors[:3]])


def _at_once(action: Callable[[], object]) -> None:
    action()


def _throw(error: Exception) -> None:
    raise error


_LANES: WeakSet[Lane] = WeakSet()


@atexit.register
def _stop_all() -> None:
    """A thread that is still inside torch when Python ends would abort the process."""
    for lane in list(_LANES):
        lane.job = None
    for lane in list(_LANES):
        lane.running.acquire(timeout=10)
