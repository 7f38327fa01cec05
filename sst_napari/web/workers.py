"""Slow work in another process, so that it never holds up a gesture."""

import logging
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from threading import Lock, Thread
from typing import Any, cast

from sst_napari.errors import InputError
from sst_napari.progress import Progress, silent

NICENESS = 5


class Worker:
    """A process of low priority that runs one call at a time. It starts when it is first needed."""

    def __init__(self) -> None:
        self._turn = Lock()
        self._running: tuple[BaseProcess, Connection] | None = None
        self._is_closed = False

    def call[Result](
        self, function: Callable[..., Result], *arguments: object, progress: Progress = silent
    ) -> Result:
        """Run `function(*arguments, progress)` there, and wait for its result or its error."""
        with self._turn:
            if self._is_closed:
                raise InputError("The work was stopped.")
            if self._running is None or not self._running[0].is_alive():
                self._running = _start()
            pipe = self._running[1]
            try:
                pipe.send((function, arguments))
                while (reply := pipe.recv())[0] == "progress":
                    progress(*reply[1])
            except EOFError, OSError:
                self._stop()
                raise InputError(
                    "The work ended before it was done, perhaps for lack of memory; try again."
                ) from None
        if reply[0] == "error":
            raise reply[1]
        return cast(Result, reply[1])

    def close(self) -> None:
        """End the process, and any call that is under way, for good."""
        self._is_closed = True
        self._stop()

    def _stop(self) -> None:
        running, self._running = self._running, None
        if running is not None:
            running[0].kill()
            running[0].join()


def describe_error(error: Exception) -> str:
    """Say what went wrong, for a page. An error that nobody expected is logged instead."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"The server cannot use a file ({error.strerror or error}); check its disk."
    logging.getLogger(__name__).error("A request failed.", exc_info=error)
    return "Something went wrong on the server; its terminal says what."


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the server's to handle.
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    Thread(target=_end_with_parent, daemon=True).start()
    sending = Lock()

    def send(kind: str, value: Any) -> None:
        with sending:
            pipe.send((kind, value))

    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return
        try:
            send("result", function(*arguments, lambda *report: send("progress", report)))
        except (InputError, OSError) as error:
            send("error", error)
        except Exception:
            send("error", RuntimeError(traceback.format_exc()))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
