"""Swaps on the open tree."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.tree.swaps import Refiner, Swap, why_not_allowed
from sst_napari.tree.tree import Tree
from sst_napari.workflow.swapping import SwapHistory, in_batches
from sst_napari_plugin.state.comparison import Comparison
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.session import Session


class Refinement:
    """Runs swaps, and lists the best next ones while it is `active`."""

    changed = Signal()

    def __init__(self, session: Session, comparison: Comparison, jobs: Jobs) -> None:
        self.session, self.comparison, self.jobs = session, comparison, jobs
        self.lane, self._lister = jobs.lane(), jobs.lane()
        self.history = SwapHistory(None, self._keep)
        self.candidates: list[Swap[Tree]] | None = None
        self.picks: tuple[int, ...] = ()
        self.wants_truths = self.active = False
        session.tree_opened.connect(self._restart)
        comparison.truths_changed.connect(self._reguide)

    @property
    def truths(self) -> list[Array] | None:
        """The ground truths that guide the swaps, if any do."""
        return list(self.comparison.truths.values()) or None if self.wants_truths else None

    def activate(self, active: bool) -> None:
        self.active = active
        self.preview(())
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

    def scrub(self, position: int) -> None:
        self.history.position = position
        self._show()
        self.stop()

    def save(self, path: Path) -> None:
        """Write the tree that is shown."""
        tree, history = self.session.need_tree(), self.history
        self.jobs.save(partial(tree.save, path), lambda _: history.note_saved(tree))

    def _keep(self, write: Callable[[], str]) -> None:
        self.jobs.save(write, self.jobs.told.emit)

    def _restart(self) -> None:
        self.history.rescue()
        self.history, self.picks = SwapHistory(self.session.tree, self._keep), ()
        self._reguide()

    def _reguide(self) -> None:
        self.history.objectives = []
        self.stop()

    def _apply(self, choose: Callable[[Refiner[Tree]], Iterable[Swap[Tree]]]) -> None:
        self.session.need_tree()
        self._lister.cancel()
        tree, truths = self.history.trees[self.history.position], self.truths

        def work(job: Job) -> None:
            for batch in in_batches(choose(Refiner(tree, truths)), job):
                job.send(partial(self._show, batch))

        self.lane.start(work, lambda _: self._survey(), "Swapping")

    def _show(self, new: list[Swap[Tree]] | None = None) -> None:
        history, self.picks, self.candidates = self.history, (), None
        if new:
            history.extend(new)
        self.session.show_swapped(history.trees[history.position], history.last_nodes)

    def _survey(self) -> None:
        def take(found: tuple[list[float], list[Swap[Tree]]]) -> None:
            self.history.objectives, self.candidates = found

        self.candidates = None
        self._lister.cancel()
        if self.active and self.history.origin is not None and not self.lane.busy:
            self._lister.start(self.history.surveyor(self.truths), take)
        self.changed.emit()
