"""Swaps on the open tree, with their history."""

import atexit
import time
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path

from psygnal import Signal

from sst_napari.errors import InputError
from sst_napari.files import data_folder
from sst_napari.tree.swaps import Refiner, Swap, why_not_allowed
from sst_napari.tree.tree import Tree
from sst_napari_plugin.state.comparison import Comparison
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.session import Session

CANDIDATES = 8
SHOW_SECONDS = 0.15


class Refinement:
    """`position` swaps of `swaps` are in force; the rest can be scrubbed to."""

    changed = Signal()

    def __init__(self, session: Session, comparison: Comparison, jobs: Jobs) -> None:
        self.session, self.comparison, self.jobs = session, comparison, jobs
        self.lane, self._lister = jobs.lane(), jobs.lane()
        self.origin: Tree | None = None
        self.swaps: list[Swap[Tree]] = []
        self.position = 0
        self.objectives: list[float] = []
        """Of the origin and after each swap, under the current guide."""
        self.candidates: list[Swap[Tree]] | None = None
        self.picks: tuple[int, ...] = ()
        self.wants_truths = self.active = self.unsaved = False
        session.tree_opened.connect(self._restart)
        comparison.truths_changed.connect(self._reguide)

    @property
    def uses_truths(self) -> bool:
        return self.wants_truths and bool(self.comparison.truths)

    def trees(self) -> list[Tree]:
        return [self.origin, *(swap.tree for swap in self.swaps)] if self.origin else []

    def activate(self, active: bool) -> None:
        self.active = active
        self._survey()

    def guide_by_truths(self, wanted: bool) -> None:
        self.wants_truths = wanted
        self._reguide()

    def run(self, count: int | None = None) -> None:
        """Apply this many of the best swaps, or go on until none helps."""
        self._apply(lambda refiner: refiner.steps(count))

    def stop(self) -> None:
        self.lane.cancel()
        self._survey()

    def swap(self, one: int, other: int) -> None:
        """Exchange two nodes, whether that helps or not."""
        if reason := why_not_allowed(self.session.need_tree(), one, other):
            raise InputError(reason)
        self._apply(lambda refiner: [refiner.preview(one, other)])

    def pick(self, node: int) -> None:
        """Choose the first node, then the second."""
        self.preview((*self.picks, node) if len(self.picks) == 1 else (node,))

    def preview(self, nodes: tuple[int, ...]) -> None:
        self.picks = nodes
        self.session.hold(nodes)
        self.changed.emit()

    def scrub(self, position: int) -> None:
        self.lane.cancel()
        self._show(position)
        self._survey()

    def save(self, path: Path) -> None:
        """Write the tree that is shown."""
        tree = self.session.need_tree()

        def done(_: None) -> None:
            if self.swaps and self.swaps[-1].tree.children is tree.children:
                self._mark(unsaved=False)
            self.changed.emit()

        self.jobs.save(partial(tree.save, path), done)

    def rescue(self) -> None:
        """Put the last tree where the user can find it, if its swaps were not saved."""
        if self.unsaved:
            self.jobs.save(partial(_keep, list(self.swaps)), self.jobs.told.emit)
            self._mark(unsaved=False)

    def _mark(self, *, unsaved: bool) -> None:
        self.unsaved = unsaved
        atexit.unregister(self._rescue_at_exit)
        if unsaved:
            atexit.register(self._rescue_at_exit)

    def _rescue_at_exit(self) -> None:
        print(_keep(self.swaps))

    def _restart(self) -> None:
        self.rescue()
        self.origin = self.session.tree
        self.swaps, self.position, self.picks = [], 0, ()
        self._reguide()

    def _reguide(self) -> None:
        self.objectives = []
        self.stop()

    def _refiner(self) -> Callable[[], Refiner[Tree]]:
        self.session.need_tree()
        truths = list(self.comparison.truths.values()) if self.uses_truths else None
        return partial(Refiner, self.trees()[self.position], truths)

    def _apply(self, choose: Callable[[Refiner[Tree]], Iterable[Swap[Tree]]]) -> None:
        make = self._refiner()
        self._lister.cancel()

        def work(job: Job) -> list[Swap[Tree]]:
            batch, shown = [], time.monotonic()
            for swap in choose(make()):
                job("Swapping", 0)
                batch.append(swap)
                if time.monotonic() - shown > SHOW_SECONDS:
                    job.send(partial(self._append, batch))
                    batch, shown = [], time.monotonic()
            return batch

        def done(batch: list[Swap[Tree]]) -> None:
            self._append(batch)
            self._survey()

        self.lane.start(work, done, "Swapping")

    def _append(self, batch: list[Swap[Tree]]) -> None:
        if not batch:
            return
        if self.position < len(self.swaps):
            self.rescue()
        if len(self.objectives) > self.position:
            self.objectives[self.position + 1 :] = [swap.objective for swap in batch]
        self.swaps[self.position :] = batch
        self._mark(unsaved=True)
        self._show(len(self.swaps))

    def _show(self, position: int) -> None:
        self.position, self.picks, self.candidates = position, (), None
        self.session.show_swapped(
            self.trees()[position], self.swaps[position - 1].new_nodes if position else ()
        )
        self.changed.emit()

    def _survey(self) -> None:
        """List the best swaps from here, and measure any tree that lacks its objective."""
        self.candidates = None
        self._lister.cancel()
        if self.active and self.origin is not None and not self.lane.busy:
            make, known, trees = self._refiner(), list(self.objectives), self.trees()

            def work(job: Job) -> tuple[list[float], list[Swap[Tree]]]:
                refiner = make()
                measured = [refiner.measure(tree.with_bias(0)) for tree in trees[len(known) :]]
                best = sorted(islice(refiner.candidates(), CANDIDATES), key=lambda swap: -swap.gain)
                return known + measured, best

            self._lister.start(work, self._take_survey)
        self.changed.emit()

    def _take_survey(self, found: tuple[list[float], list[Swap[Tree]]]) -> None:
        self.objectives, self.candidates = found
        self.changed.emit()


def _keep(swaps: list[Swap[Tree]]) -> str:
    """Save the last swap's tree among the user's data, and say how that went."""
    path = data_folder() / "unsaved trees" / f"{datetime.now():%Y-%m-%d %H-%M-%S-%f}.npz"
    try:
        swaps[-1].tree.save(path)
    except OSError as error:
        return f"{len(swaps)} unsaved swaps could not be kept ({error})."
    return f"The tree with {len(swaps)} unsaved swaps is kept as {path}."
