"""How long jobs report. A callback stops its job by raising `Cancelled`."""

from collections.abc import Callable, Iterator, Sequence

type Progress = Callable[[str, float], None]
"""Receives what is being done, and the share of it that is done."""


class Cancelled(Exception):
    """Raised by a `progress` callback to stop its job."""


def silent(step: str, share: float) -> None:
    """Report nothing."""


def tracked[Item](items: Sequence[Item], step: str, progress: Progress) -> Iterator[Item]:
    """Yield the items, reporting before each."""
    for index, item in enumerate(items):
        progress(step, index / len(items))
        yield item
