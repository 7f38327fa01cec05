"""Running one function over many inputs on Dask, locally or on a cluster."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from sst_napari.errors import DownloadError, InputError
from sst_napari.progress import Progress, silent, tracked

CONNECT_SECONDS = 10
RESTART_SECONDS = 120
"""How long a cluster that has lost all its workers may take to start another."""
POLL_SECONDS = 0.1


def run_all[Shared, Task, Result](
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Sequence[Task],
    step: str,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> list[Result | InputError]:
    """Run every task, and give its result or its `InputError`; the others still finish.

    `shared` goes to each worker once. Paths must be absolute, and the same for the workers.
    """
    if len(tasks) < 2 and scheduler is None:
        return [
            _attempt(function, _Opaque(shared), _Opaque(t)) for t in tracked(tasks, step, progress)
        ]
    from dask import base
    from dask.delayed import delayed

    # Part of the graph, not scattered, so that a lost worker's copy can be made again.
    common = delayed(_Opaque(shared), traverse=False)
    jobs = [delayed(_attempt)(function, common, _Opaque(task)) for task in tasks]
    progress(step, 0)
    if scheduler is not None:
        return _on_cluster(jobs, step, progress, scheduler)
    finished = []

    def report(key: object, *_: object) -> None:
        finished.append(key)
        progress(step, min(len(finished) / len(jobs), 1))

    # torch already spreads one image over a few cores.
    threads = max(1, (os.cpu_count() or 1) // 4)
    hooks = [(None, None, None, report, None)]  # The fourth runs after each task.
    kind = "threads" if threads > 1 else "sync"
    return list(base.compute(*jobs, scheduler=kind, num_workers=threads, callbacks=hooks))


class _Opaque:
    """Keeps Dask from looking inside a value for collections of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _attempt[Result](
    function: Callable[[Any, Any], Result], shared: _Opaque, task: _Opaque
) -> Result | InputError:
    try:
        return function(shared.value, task.value)
    except DownloadError:
        raise
    except InputError as error:
        return InputError(str(error))


def _on_cluster(jobs: list[Any], step: str, progress: Progress, scheduler: str) -> list[Any]:
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}; start one, or check the address."
        ) from None
    with client:
        _wait_for_worker(client, scheduler, CONNECT_SECONDS)
        futures = client.compute(jobs, optimize_graph=False)
        while (done := sum(future.done() for future in futures)) < len(futures):
            progress(step, done / len(jobs))
            time.sleep(POLL_SECONDS)
            _wait_for_worker(client, scheduler, RESTART_SECONDS)
        results = []
        for number, future in enumerate(futures, 1):
            try:
                results.append(future.result())
            except distributed.KilledWorker:
                results.append(
                    InputError(f"Input {number} killed its workers; give them more memory.")
                )
        return results


def _wait_for_worker(client: Any, scheduler: str, seconds: float) -> None:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        raise InputError(
            f"The Dask scheduler at {scheduler} has no worker; start one with "
            f"`dask worker {scheduler} --nthreads 1`, and run this again."
        ) from None
