"""The open tree against ground truths, and against a pinned tree."""

from functools import partial
from pathlib import Path

from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.tree import Tree, load_tree
from sst_napari.workflow.findings import ANNOTATORS, Findings, compare
from sst_napari_plugin.state.jobs import Jobs
from sst_napari_plugin.state.session import Session


class Comparison:
    """Scores are computed only while `active`."""

    changed = Signal()
    truths_changed = Signal()

    def __init__(self, session: Session, jobs: Jobs) -> None:
        self.session, self.lane, self._reader = session, jobs.lane(), jobs.lane()
        self.truths: dict[str, Array] = {}
        self.pinned: Tree | None = None
        self.pinned_name = ""
        self.findings: Findings | None = None
        self.active = False
        self.overlay = ""
        """One of error, differences, oracle and pinned, or none."""
        self.chosen = 0
        """The ground truth that the overlay is about."""
        self._annotators: dict[str, float] | None = None
        self._mixture: Mixture | None = None
        session.source_changed.connect(self._forget)
        session.tree_changed.connect(self._outdate)
        session.sample_changed.connect(self.update)

    def set_truths(self, truths: dict[str, Array]) -> None:
        self.truths, self.chosen, self._annotators = truths, 0, None
        self._outdate()
        self.truths_changed.emit()
        self.update()

    def pin(self, tree: Tree | None, name: str = "") -> None:
        shown = self.session.tree
        if tree and shown and tree.superpixels.shape != shown.superpixels.shape:
            raise InputError(f"{name} is of an image of another size; pin a tree of this one.")
        self.pinned, self.pinned_name = tree, name
        self._outdate()
        self.update()

    def pin_file(self, path: Path) -> None:
        self._reader.start(lambda job: load_tree(path), lambda tree: self.pin(tree, path.stem))

    def show(self, overlay: str, chosen: int | None = None) -> None:
        self.overlay, self.chosen = overlay, self.chosen if chosen is None else chosen
        self.changed.emit()

    def activate(self, active: bool) -> None:
        self.active = active
        self.update()
        self.changed.emit()

    def _forget(self) -> None:
        self._reader.cancel()
        self.pinned = None
        self.set_truths({})

    def _outdate(self) -> None:
        self.lane.cancel()
        self.findings = None
        self.changed.emit()

    def update(self) -> None:
        tree, truths, pinned = self.session.tree, self.truths, self.pinned
        if not self.active or tree is None or not truths:
            return
        mixture, self._mixture = self._mixture, self.session.mixture
        is_stale = self.findings is None or self.findings.tree.bias != tree.bias
        if is_stale or (mixture is None) != (self._mixture is None):
            work = partial(compare, tree, truths, pinned, self._annotators, mixture=self._mixture)
            self.lane.start(work, self._take)
        else:
            self.lane.cancel()

    def _take(self, findings: Findings) -> None:
        self.findings, self._annotators = findings, findings.scores[ANNOTATORS]
        self.changed.emit()
