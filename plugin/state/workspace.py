"""Everything that one window's panels show."""

from collections.abc import Callable
from pathlib import Path

from psygnal import Signal

from sst_napari.errors import DownloadError
from sst_napari.model.segmenting import SegmentOptions, segment_files
from sst_napari_plugin.state.annotating import Annotating
from sst_napari_plugin.state.classing import Classing
from sst_napari_plugin.state.comparison import Comparison
from sst_napari_plugin.state.editing import Editing
from sst_napari_plugin.state.jobs import EXPECTED, Jobs, Post, describe_batch
from sst_napari_plugin.state.refinement import Refinement
from sst_napari_plugin.state.reviewing import Reviewing
from sst_napari_plugin.state.session import Session
from sst_napari_plugin.state.training import Training

TREE_PANELS = ("Explore", "Refine", "Compare")
EDITING_PANELS = ("Annotate", "Review")


class Workspace:
    """A script can drive one with no window: without `post`, every job runs at once."""

    panel_changed = Signal()
    message_changed = Signal()

    def __init__(self, post: Post | None = None) -> None:
        self.jobs = jobs = Jobs(post)
        self.session = Session(jobs)
        self.comparison = Comparison(self.session, jobs)
        self.refinement = Refinement(self.session, self.comparison, jobs)
        self.editing = Editing()
        self.annotating = Annotating(self.session, self.editing, jobs)
        self.reviewing = Reviewing(self.annotating, jobs)
        self.classing = Classing(self.annotating, jobs)
        self.training = Training(self.annotating, jobs)
        self._batch = jobs.lane()
        self.panel = "Explore"
        self.message = ""
        self.error: Exception | None = None
        jobs.failed.connect(self.fail)
        for signal in (self.refinement.rescued, self.reviewing.told, self.classing.told):
            signal.connect(self.tell)
        self.annotating.study_changed.connect(self._keep_blind)
        self.annotating.changed.connect(self._note_help)

    def show_panel(self, name: str) -> None:
        self.panel = name
        self.session.configure(playing=False)
        self.refinement.preview(())
        self.comparison.activate(name == "Compare")
        self.refinement.activate(name == "Refine")
        self.classing.activate(name == "Classes")
        self._note_help()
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

    def close(self) -> None:
        """Stop all jobs and wait for the saves, for when the window goes."""
        self.jobs.close()

    def attempt(self, action: Callable[[], object]) -> None:
        """Do what the user asked. Bad input becomes the message, never a traceback."""
        if self.error is not None and not self.annotating.save_error:
            self.tell("")
        try:
            action()
        except EXPECTED as error:
            self.fail(error)

    def tell(self, message: str, error: Exception | None = None) -> None:
        self.message, self.error = message, error
        self.message_changed.emit()

    def fail(self, error: Exception) -> None:
        if isinstance(error, MemoryError):
            self.tell("There is not enough memory; work on a smaller region.", error)
        elif isinstance(error, OSError):
            self.tell(f"A file cannot be used ({error}); check the path and the disk.", error)
        else:
            self.tell(str(error), error)

    @property
    def offers_offline(self) -> bool:
        return isinstance(self.error, DownloadError)

    def use_offline(self) -> None:
        """Take up the offer after a failed download."""
        self.session.configure(model_name="offline")
        if self.annotating.queue is not None and self.annotating.work is None:
            self.annotating.go_to(None)
        elif self.session.source is not None:
            self.session.predict()

    def segment_folder(self, folder: Path, out: Path) -> None:
        """As `sst-napari segment`, with the current model and bias."""
        session, model = self.session, self.session.model()
        count = session.settings.superpixel_count
        options = SegmentOptions(
            bias=session.bias, superpixels=count, table=model.config.background
        )

        self._batch.start(
            lambda job: segment_files(model, [folder], out, options, job),
            lambda results: self.tell(describe_batch(results, out)),
            "Segmenting",
        )

    def _keep_blind(self) -> None:
        if self.annotating.is_blind:
            self.comparison.set_truths({})

    def _note_help(self) -> None:
        """Someone who looks at the model's samples no longer works without suggestions."""
        work = self.annotating.work
        if work and self.panel in TREE_PANELS and work.record.start == "superpixels":
            work.note(start="superpixels, with samples seen")
