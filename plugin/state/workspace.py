"""Everything that one window's panels show."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from psygnal import Signal

from sst_napari.arrays import Array
from sst_napari.model.segmenting import SegmentOptions
from sst_napari.workflow.figures import Name, draw_figure, view_figure, write_figure
from sst_napari.workflow.gestures import Gestures
from sst_napari.workflow.maps import LEGENDS, MapLegend
from sst_napari.workflow.sampling import segment_folder
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.classing import Classing
from sst_napari_plugin.state.comparison import Comparison
from sst_napari_plugin.state.jobs import EXPECTED, Jobs, Post
from sst_napari_plugin.state.learning import Learning
from sst_napari_plugin.state.measuring import Measuring
from sst_napari_plugin.state.refinement import Refinement
from sst_napari_plugin.state.reviewing import Reviewing
from sst_napari_plugin.state.session import Session
from sst_napari_plugin.state.training import Training

TREE_PANELS = ("Explore", "Refine", "Compare")
EDITING_PANELS = ("Annotate", "Review")


class Workspace:
    """A script can drive one with no window: without `post`, every job runs at once."""

    panel_changed = Signal()
    changed = Signal()
    """Anything that a panel shows."""

    def __init__(self, post: Post | None = None) -> None:
        self.jobs = jobs = Jobs(post)
        self.session = Session(jobs)
        self.comparison = Comparison(self.session, jobs)
        self.refinement = Refinement(self.session, self.comparison, jobs)
        self.editing = Gestures()
        self.annotating = Annotating(self.session, self.editing, jobs)
        self.learning = Learning(self.annotating, jobs)
        self.reviewing = Reviewing(self.annotating, jobs)
        self.classing = Classing(self.annotating, jobs)
        self.measuring = Measuring(self.classing, jobs)
        self.training = Training(self.annotating, jobs)
        self.panel = "Explore"
        self.message = self._save_error = ""
        self.error: Exception | None = None
        session, editing = self.session, self.editing
        parts = jobs, editing, self.comparison, self.refinement, self.annotating, self.reviewing
        for signal in (
            *(part.changed for part in (*parts, self.classing, self.measuring, self.training)),
            *(session.source_changed, session.sample_changed, session.focus_changed),
            *(session.settings.events.all, self.annotating.study_changed, self.panel_changed),
        ):
            signal.connect(lambda: self.changed.emit())
        session.settings.events.one_tree.connect(self._choose_sampler)
        jobs.failed.connect(self.fail)
        jobs.told.connect(self.tell)
        self.session.source_changed.connect(lambda: self._drop_error() if session.source else None)
        self.annotating.study_changed.connect(self._keep_blind)
        self.annotating.changed.connect(self._follow_work)

    def show_panel(self, name: str) -> None:
        self.panel = name
        if self.error is None:
            self.message = ""
        self.session.configure(playing=False)
        self._choose_sampler()
        self.comparison.activate(name == "Compare")
        self.refinement.activate(name == "Refine")
        self.classing.activate(name == "Classes")
        self._follow_work()
        self.panel_changed.emit()

    @property
    def overlays(self) -> frozenset[str]:
        """What is drawn of the tree. A map of Compare's takes the place of most of it."""
        overlays: frozenset[str] = self.session.settings.overlays
        if self.panel == "Compare" and self.comparison.overlay:
            return overlays & {"superpixels"} | {self.comparison.overlay}
        return overlays

    @property
    def map_name(self) -> str:
        """The one of `overlays` that is a map, if any is."""
        return min(self.overlays - {"sample", "superpixels", "tree", "borders"}, default="")

    @property
    def legend(self) -> MapLegend | None:
        """What the colours of the map in view mean."""
        name = ""
        if self.panel in TREE_PANELS and self.session.tree is not None:
            name = self.map_name or min(self.overlays & {"borders", "tree"}, default="")
        elif self.panel == "Classes" and self.classing.prediction is not None:
            name = self.classing.settings.view
        elif self.panel == "Review" and (versions := self.reviewing.versions):
            name = "" if self.annotating.work or versions.disagreement is None else "disagreement"
        return LEGENDS.get(name)

    def close(self) -> None:
        """Stop all jobs and save the drafts, for when the window goes."""
        self.jobs.close()
        try:
            self.annotating.close_drafts()
            if self.annotating.seat is not None:
                self.annotating.seat.stop()
        except EXPECTED as error:
            print(f"The draft is not saved: {error}", file=sys.stderr)

    def attempt(self, action: Callable[[], object]) -> None:
        """Do what the user asked. Bad input becomes the message, never a traceback."""
        self._drop_error()
        try:
            action()
        except EXPECTED as error:
            self.fail(error)

    def _drop_error(self) -> None:
        if self.error is not None and not self.annotating.save_error:
            self.tell("")

    def tell(self, message: str, error: Exception | None = None) -> None:
        self.message, self.error = message, error
        self.changed.emit()

    def fail(self, error: Exception) -> None:
        if isinstance(error, MemoryError):
            self.tell("There is not enough memory; work on a smaller region.", error)
        elif isinstance(error, OSError):
            self.tell(f"A file cannot be used ({error}); check the path and the disk.", error)
        else:
            self.tell(str(error), error)

    def use_offline(self) -> None:
        """Take up the offer after a failed download."""
        self.session.configure(model_name="offline")
        if self.annotating.annotator is not None and self.annotating.work is None:
            self.annotating.go_to(None)
        elif self.session.source is not None:
            self.session.predict()

    def segment_folder(self, folder: Path, out: Path) -> None:
        """As `sst-napari segment`, with the current model and bias."""
        settings = self.session.settings
        model = self.annotating.model() if settings.model_name else None
        options = SegmentOptions(bias=self.session.bias, superpixels=settings.superpixel_count)
        work = partial(segment_folder, model, settings.imaging, folder, out, options)
        self.jobs.run(work, str, "Segmenting")

    def offers(self, panel: str) -> bool:
        """Tell whether a panel has a tab now. Someone who annotates blind gets those they need."""
        if (study := self.annotating.study) is None or not self.annotating.is_blind:
            return True
        is_alone = study.settings.annotators_per_image == 1
        return panel in ("Explore", "Annotate", "Classes") or (panel == "Train" and is_alone)

    def can_draw(self, figure: str) -> bool:
        """Tell whether there is anything to show in a figure."""
        has_tree = self.session.tree is not None and self.panel in TREE_PANELS
        lacks_swaps = figure == "swaps" and not self.refinement.history.position
        return figure == "view" or (has_tree and not lacks_swaps)

    def save_figure(self, name: Name, path: Path, view: Array | None = None) -> None:
        """Write one of the tree's figures, or else a picture of the view with its legend."""
        if view is not None:
            draw = partial(view_figure, view, self.legend)
        else:
            session, sample = self.session, self.session.need_sample()
            plane = session.source.plane if session.source else session.thumbnail()
            origin = self.refinement.history.trees[0]
            draw = partial(draw_figure, name, plane, sample, self.comparison.truths, origin)
        self.jobs.run(lambda job: write_figure(draw(), path), lambda _: f"Wrote {path}.", "Drawing")

    def _choose_sampler(self) -> None:
        self.session.use_mixture(not self.session.settings.one_tree and self.panel != "Refine")

    def _keep_blind(self) -> None:
        if self.annotating.is_blind:
            self.comparison.set_truths({})

    def _follow_work(self) -> None:
        annotating = self.annotating
        if annotating.work is not None and self.panel in TREE_PANELS:
            annotating.work.note_samples_seen()
        if self._save_error and self.message == self._save_error != annotating.save_error:
            self.tell("")
        self._save_error = annotating.save_error
