"""Work off the GUI thread. A newer job in a lane cancels the older, whose result is dropped."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from psygnal import Signal

from sst_napari.errors import InputError
from sst_napari.progress import Cancelled

type Post = Callable[[Callable[[], object]], object]
"""Runs a function on the GUI thread."""

REPORT_SECONDS = 0.1
EXPECTED = (InputError, OSError, MemoryError)
"""Errors that the user can do something about, and is told of in a sentence."""


@dataclass(eq=False)
class Job:
    """The progress callback of running work. It raises `Cancelled` once the work is not wanted."""

    lane: Lane
    step: str = ""
    share: float = 0.0
    began: float = field(default_factory=time.monotonic)
    reported: float = 0.0

    def __call__(self, step: str, share: float) -> None:
        if self.lane.job is not self:
            raise Cancelled
        now, is_new = time.monotonic(), step != self.step
        self.step, self.share, self.began = step, share, now if is_new else self.began
        if is_new or now - self.reported > REPORT_SECONDS:
            self.reported = now
            self.send(self.lane.jobs.progressed.emit)

    def send(self, action: Callable[[], object]) -> None:
        """Run `action` on the GUI thread, unless the job is cancelled by then."""
        self.lane.jobs.post(lambda: action() if self.lane.job is self else None)

    @property
    def seconds_left(self) -> float | None:
        """An estimate for this step, once there is enough to go by."""
        spent = time.monotonic() - self.began
        return spent * (1 - self.share) / self.share if self.share > 0.02 and spent > 2 else None


class Lane:
    """Runs one job at a time, on a thread of its own."""

    cancelled = Signal()

    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.executor = jobs, ThreadPoolExecutor(1, "sst-napari")
        self.job: Job | None = None

    @property
    def busy(self) -> bool:
        return self.job is not None

    def start[Result](
        self,
        work: Callable[[Job], Result],
        done: Callable[[Result], object] = lambda _: None,
        step: str = "",
    ) -> None:
        """Run `work`, then `done` on the GUI thread. With a `step` it shows in the progress bar."""
        self.job = job = Job(self, step)
        self.jobs.changed.emit()

        def end(future: Future[Result]) -> None:
            if self.job is job:
                self.job = None
                self.jobs.deliver(future, done)

        def run() -> Result:
            job(step, 0)
            return work(job)

        self.jobs.submit(self.executor, run, end)

    def cancel(self) -> None:
        """Drop the job. Its work stops at its next report of progress."""
        if self.busy:
            self.job = None
            self.cancelled.emit()
            self.jobs.changed.emit()


class Jobs:
    """The lanes and the saves of one window. Without `post`, as in a script, work runs at once."""

    changed = Signal()
    progressed = Signal()
    """For the progress bar alone: redrawing panels this often would starve the workers."""
    failed = Signal(Exception)
    told = Signal(str)

    def __init__(self, post: Post | None = None) -> None:
        self._post, self._saver = post, ThreadPoolExecutor(1, "sst-napari saves")
        self._saves, self._is_closed = 0, False
        self._last_save: Future[Any] = Future()
        self.lanes: list[Lane] = []

    def lane(self) -> Lane:
        self.lanes.append(Lane(self))
        return self.lanes[-1]

    def run[Result](
        self, work: Callable[[Job], Result], tell: Callable[[Result], str], step: str
    ) -> None:
        """Run a long job beside all others, and tell the user how it went."""
        self.lane().start(work, lambda result: self.told.emit(tell(result)), step)

    def save[Result](
        self, write: Callable[[], Result], done: Callable[[Result], object] = lambda _: None
    ) -> Future[Result]:
        """Run `write` after all earlier saves. Nothing cancels it, and Python waits for it."""

        def end(future: Future[Result]) -> None:
            self._saves -= 1
            self.deliver(future, done)

        self._saves += 1
        self._last_save = future = self.submit(self._saver, write, end)
        return future

    def post(self, action: Callable[[], object]) -> None:
        """Run `action` on the GUI thread, unless the window is gone by then."""
        if self._post is None:
            action()
        elif not self._is_closed:
            self._post(lambda: None if self._is_closed else action())

    def submit[Result](
        self,
        executor: ThreadPoolExecutor,
        work: Callable[[], Result],
        end: Callable[[Future[Result]], None],
    ) -> Future[Result]:
        """Run `work`, and give its outcome to `end` on the GUI thread."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)
            self.post(partial(end, outcome))  # From this thread, so behind all that it has sent.

        if self._post is None:
            run()
        else:
            executor.submit(run)
        return outcome

    def deliver[Result](self, future: Future[Result], done: Callable[[Result], object]) -> None:
        """Hand a result to `done`, or announce the error that the user should hear of."""
        try:
            done(future.result())
        except EXPECTED as error:
            self.failed.emit(error)
        finally:
            self.changed.emit()

    def close(self) -> None:
        """Cancel every job, and deliver nothing more."""
        self._is_closed = True
        for lane in self.lanes:
            lane.job = None

    def wait_for_saves(self) -> None:
        if self._saves and self._post is not None:
            wait([self._last_save])

    @property
    def idle(self) -> bool:
        return not self._saves and not any(lane.busy for lane in self.lanes)

    @property
    def shown(self) -> Job | None:
        """The job for the progress bar."""
        return next((lane.job for lane in self.lanes if lane.job and lane.job.step), None)
