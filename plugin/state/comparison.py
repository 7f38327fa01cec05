"""The open tree against ground truths, and against a pinned tree."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.metrics.diagnosis import Diagnosis, diagnose
from sst_napari.metrics.distribution import (
    SAMPLES,
    match_samples,
    rand_indices,
    score_annotators,
    score_tree,
)
from sst_napari.metrics.glossary import SAW_TRUTHS
from sst_napari.metrics.segmentations import mostly_background
from sst_napari.tree.tree import Tree, load_tree
from sst_napari.tree.truths import TruthSums, check_truths
from sst_napari_plugin.state.jobs import Job, Jobs
from sst_napari_plugin.state.session import Session


@dataclass(frozen=True, eq=False)
class Match:
    """A ground truth's sample."""

    name: str
    truth: Array
    leaves: Array
    rand: float


@dataclass(frozen=True, eq=False)
class Findings:
    tree: Tree
    scores: dict[str, dict[str, float]]
    """By column title: this tree, the pinned one, and the annotators."""
    diagnosis: Diagnosis
    matches: list[Match]


def marked(title: str, tree: Tree) -> str:
    """A tree's title wherever its scores are shown."""
    return f"{title}\n({SAW_TRUTHS})" if tree.saw_truths else title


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
        self._annotators: tuple[dict[str, Array], dict[str, float]] | None = None
        session.source_changed.connect(self._forget)
        session.tree_changed.connect(self._outdate)
        session.sample_changed.connect(self.update)

    def set_truths(self, truths: dict[str, Array]) -> None:
        self.truths, self.chosen = truths, 0
        self._outdate()
        self.truths_changed.emit()
        self.update()

    def pin(self, tree: Tree | None, name: str = "") -> None:
        shown = self.session.tree
        if (
            tree is not None
            and shown is not None
            and tree.superpixels.shape != shown.superpixels.shape
        ):
            raise InputError(
                f"{name} is the tree of an image of another size; pin one of this image."
            )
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
        if self.findings is None or self.findings.tree.bias != tree.bias:
            self.lane.start(lambda job: self._compare(job, tree, truths, pinned), self._take)
        else:
            self.lane.cancel()

    def _take(self, findings: Findings) -> None:
        self.findings = findings
        self.changed.emit()

    def _compare(
        self, job: Job, tree: Tree, named: dict[str, Array], pinned: Tree | None
    ) -> Findings:
        truths = check_truths(list(named.values()), tree.superpixels.shape)
        objects = mostly_background(truths)
        scores = {marked("This tree", tree): score_tree(tree, truths, objects=objects)}
        job("", 0)
        if pinned is not None:
            scores[marked("Pinned", pinned)] = score_tree(pinned, truths, objects=objects)
        if self._annotators is None or self._annotators[0] is not named:
            self._annotators = named, score_annotators(truths, objects)
        scores["Annotators"] = self._annotators[1]
        job("", 0)
        nodes = tree.sample_nodes(SAMPLES, seed=0)
        drawn = np.array([tree.stable_labels(row) for row in nodes])
        indices = rand_indices(drawn, TruthSums(tree.superpixels, truths))
        matches = [
            Match(name, truths[column], drawn[row], float(indices[row, column]))
            for column, (name, row) in enumerate(zip(named, match_samples(indices), strict=True))
        ]
        return Findings(tree, scores, diagnose(tree, truths), matches)
