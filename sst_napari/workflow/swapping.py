"""A tree with the swaps that were made on it, through which one can go back."""

import atexit
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice

from sst_napari.arrays import Array
from sst_napari.files import data_folder
from sst_napari.io.summary import counted
from sst_napari.metrics.glossary import SAW_TRUTHS
from sst_napari.progress import Progress
from sst_napari.tree.swaps import Refiner, Swap
from sst_napari.tree.tree import Tree

CANDIDATES = 8
BATCH_SECONDS = 0.15


class SwapHistory:
    """`position` of `swaps` are in force. Unsaved ones are never dropped, not even at exit.

    `tell` is given a function that writes swaps which would be lost, and says where they went.
    """

    def __init__(self, origin: Tree | None, tell: Callable[[Callable[[], str]], object]) -> None:
        self.origin, self._tell = origin, tell
        self.swaps: list[Swap[Tree]] = []
        self.position, self.unsaved = 0, False
        self.objectives: list[float] = []
        """Of the origin and after each swap, as far as they are measured."""

    @property
    def trees(self) -> list[Tree]:
        """The origin, and the tree after each swap."""
        return [self.origin, *(swap.tree for swap in self.swaps)] if self.origin else []

    @property
    def last_nodes(self) -> tuple[int, ...]:
        """The two nodes that the last swap in force exchanged."""
        return self.swaps[self.position - 1].new_nodes if self.position else ()

    def summary(self, guided: bool) -> str:
        """Say how many swaps are in force, and how far they have lowered the objective."""
        count = f"{self.position} of {counted(len(self.swaps), 'swap')}" if self.swaps else ""
        words = (count or "No swaps yet") + (", not saved." if self.unsaved else ".")
        if self.position >= len(self.objectives):
            return words
        ends = " → ".join(f"{self.objectives[at]:.4f}" for at in sorted({0, self.position}))
        target = "the ground truths" if guided else "the model's affinities"
        mark = f" ({SAW_TRUTHS})" if self.trees[self.position].saw_truths else ""
        return f"{words} Hellinger to {target}: {ends}{mark}."

    def extend(self, swaps: list[Swap[Tree]]) -> None:
        """Put swaps in place of those past `position`, and go to the last."""
        if self.position < len(self.swaps):
            self.rescue()
        if len(self.objectives) > self.position:
            self.objectives[self.position + 1 :] = [swap.objective for swap in swaps]
        self.swaps[self.position :] = swaps
        self.position = len(self.swaps)
        self._mark(unsaved=True)

    def note_saved(self, tree: Tree) -> None:
        """Note that a tree has been written."""
        if self.swaps and self.swaps[-1].tree.children is tree.children:
            self._mark(unsaved=False)

    def rescue(self) -> None:
        """Put the last tree among the user's data, if its swaps were not saved."""
        if self.unsaved:
            swaps = list(self.swaps)
            self._mark(unsaved=False)
            self._tell(lambda: _keep(swaps))

    def surveyor(
        self, truths: list[Array] | None
    ) -> Callable[[Progress], tuple[list[float], list[Swap[Tree]]]]:
        """Return a job for any thread, which gives all `objectives` and the best next swaps."""
        known, trees, position = list(self.objectives), self.trees, self.position

        def survey(progress: Progress) -> tuple[list[float], list[Swap[Tree]]]:
            refiner = Refiner(trees[position], truths)
            measured = [refiner.measure(tree.with_bias(0)) for tree in trees[len(known) :]]
            best = sorted(islice(refiner.candidates(), CANDIDATES), key=lambda swap: -swap.gain)
            return known + measured, best

        return survey

    def _mark(self, *, unsaved: bool) -> None:
        self.unsaved = unsaved
        atexit.unregister(self._rescue_at_exit)
        if unsaved:
            atexit.register(self._rescue_at_exit)

    def _rescue_at_exit(self) -> None:
        print(_keep(self.swaps))


def in_batches(swaps: Iterable[Swap[Tree]], progress: Progress) -> Iterator[list[Swap[Tree]]]:
    """Group swaps as they are found, so that a view redraws a few times a second."""
    batch, began = [], time.monotonic()
    for swap in swaps:
        progress("Swapping", 0)
        batch.append(swap)
        if time.monotonic() - began > BATCH_SECONDS:
            yield batch
            batch, began = [], time.monotonic()
    if batch:
        yield batch


def _keep(swaps: list[Swap[Tree]]) -> str:
    path = data_folder() / "unsaved trees" / f"{datetime.now():%Y-%m-%d %H-%M-%S-%f}.npz"
    try:
        swaps[-1].tree.save(path)
    except OSError as error:
        return f"{len(swaps)} unsaved swaps could not be kept ({error})."
    return f"The tree with {len(swaps)} unsaved swaps is kept as {path}."
