"""The three kinds of desk: an annotator's, a consensus, and the tour's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Literal, cast, get_args

from pydantic import TypeAdapter

from sst_napari.errors import ConflictError, InputError, validating
from sst_napari.metrics.agreement import Method
from sst_napari.metrics.glossary import SCORES
from sst_napari.study.items import Item
from sst_napari.study.study import Study
from sst_napari.web import wire
from sst_napari.web.classifying import predict_classes
from sst_napari.web.desk import Desk, Send
from sst_napari.web.layers import Layer
from sst_napari.web.messages import Back, Command, Edit, Flag, Jump, Message, Resume
from sst_napari.web.tour import tour_editor
from sst_napari.web.trees import Trees
from sst_napari.web.workers import Worker
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.classes import ClassDraft
from sst_napari.workflow.consensus import ConsensusDraft
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.references import Feedback
from sst_napari.workflow.tools import TOOLS

AHEAD = 3
"""How many of an annotator's next images have their trees prepared first."""
STARTS: TypeAdapter[Literal["sample", "best", "superpixels"]] = TypeAdapter(
    Literal["sample", "best", "superpixels"]
)


def _reporter(tell_all: Send) -> Callable[[str, float], None]:
    return lambda step, share: tell_all(wire.pack({"type": "busy", "step": step, "share": share}))


class AnnotatorDesk(Desk):
    """Renders an `Annotator`, which has no way to anyone else's labels."""

    def __init__(
        self, study: Study, name: str, trees: Trees, models: Worker, tell_all: Send
    ) -> None:
        super().__init__(tell_all)
        self._models = models
        self.annotator, self._trees = Annotator(study, name, trees), trees
        self._progress = _reporter(tell_all)

    def open(self, item: Item | None = None) -> None:
        self._move(lambda: self.annotator.open(item, self._progress))

    def _move(self, go: Callable[[], object]) -> None:
        """Show whatever the annotator has open afterwards, even if the move fails half way."""
        annotator, before = self.annotator, self.annotator.draft
        try:
            go()
        except BaseException:
            if annotator.draft is not before:
                self._open = None, {}
            raise
        layers = {"segments": Layer(annotator.draft)} if annotator.draft else {}
        if layers and annotator.study.settings.classes:
            try:
                layers["classes"] = Layer(annotator.open_class_map())
            except InputError as error:
                self.tell_all(wire.pack({"type": "notice", "text": str(error)}))
        self.show(annotator.draft.item if annotator.draft else None, layers)
        self._trees.prepare(annotator.upcoming[:AHEAD], soon=True)

    def describe(self) -> tuple[wire.Header, dict[str, bytes]]:
        annotator = self.annotator
        header: wire.Header = {
            "about": asdict(annotator.about),
            "counts": asdict(annotator.counts),
            "upcoming": [item.id for item in annotator.upcoming[:2]],
            "notices": annotator.take_notices(),
        }
        if marks := annotator.class_draft:
            names, classes = marks.legend.names, marks.legend.classes
            header["classes"] = [
                {"name": name, "colour": colour, "listed": name in classes.names}
                for name, colour in zip(names, classes.colours(names), strict=True)
            ]
        return header, {}

    def edit_elsewhere(self, edit: Edit) -> bool:
        earlier = self.annotator.draft
        self._save_before_leaving()
        self.open(self.annotator.study.item(edit.item))
        layer = self.layers.get(edit.layer)
        if layer is None or edit.number > layer.applied.get(edit.page, 0):
            return True
        self.save()
        self.open(earlier.item if earlier else None)
        return False

    def apply(self, layer: Layer, edit: Edit) -> None:
        if edit.tool == "restart":
            with validating("The start"):
                self.annotator.restart(STARTS.validate_python(edit.name))
        elif edit.tool == "predict" and isinstance(layer.draft, ClassDraft):
            self._predict(layer.draft)
        elif edit.tool == "label" and edit.layer == "classes" and edit.result is None:
            layer.mark_segment(edit, self.layers["segments"].editor.labels)
        else:
            layer.apply(edit)

    def _predict(self, draft: ClassDraft) -> None:
        annotator, classes = self.annotator, draft.legend.classes.names
        marks = draft.legend.class_map(draft.editor.labels, classes)
        asked = annotator.study, annotator.name, draft.item, marks, classes
        class_map, model = self._models.call(predict_classes, *asked)
        draft.accept(class_map, classes, model)

    def command(self, message: Message, reply: Send) -> None:
        annotator = self.annotator
        if isinstance(message, Flag):
            annotator.flag(message.comment)
            self.tell_all(wire.pack({"type": "about", "about": asdict(annotator.about)}))
        elif isinstance(message, Back):
            self._save_before_leaving()
            self._move(lambda: annotator.back(self._progress))
        elif isinstance(message, Jump):
            item = annotator.study.item(message.to)
            self._save_before_leaving()
            self.open(item)
        elif message.type == "skip":
            self._save_before_leaving()
            annotator.skip()
            self._open = None, {}
            self.open()
        elif message.type == "finish":
            self._finish()
        else:
            super().command(message, reply)

    def _finish(self) -> None:
        annotator = self.annotator
        if annotator.class_draft and annotator.class_draft.is_touched:
            annotator.class_draft.finish()
        feedback = annotator.finish()
        self.save()
        self._open = None, {}
        if feedback is None:
            self.open()
        else:
            self.tell_all(_feedback(feedback))

    def _save_before_leaving(self) -> None:
        try:
            self.save()
        except ConflictError as error:
            self.tell_all(wire.pack({"type": "notice", "text": str(error)}))
            self._save_before_leaving()

    def close(self) -> None:
        self.annotator.stop()


def _feedback(feedback: Feedback) -> bytes:
    scores = [
        {"title": SCORES[name].title, "text": SCORES[name].show(value), "tip": SCORES[name].meaning}
        for name, value in feedback.scores.items()
    ]
    header = {"type": "feedback", "item": feedback.item.id, "scores": scores}
    own, reference = map(wire.encode_labels, feedback.colours)
    return wire.pack(header, own=own, reference=reference)


class ConsensusDesk(Desk):
    """The lead's edits to one image's consensus."""

    def __init__(self, lead: Lead, item: Item, trees: Trees, tell_all: Send) -> None:
        super().__init__(tell_all)
        self._begin = partial(lead.edit_consensus, item, trees, _reporter(tell_all))
        self._draft: ConsensusDraft | None = None

    def open(self) -> None:
        self._draft = self._begin()
        self.show(self._draft.item, {"segments": Layer(self._draft)})

    def describe(self) -> tuple[wire.Header, dict[str, bytes]]:
        truths = self._draft.truths if self._draft else {}
        parts = {f"version {name}": wire.encode_labels(labels) for name, labels in truths.items()}
        return {"versions": list(truths)}, parts

    def apply(self, layer: Layer, edit: Edit) -> None:
        if edit.tool == "take" and edit.result is None and self._draft:
            self._draft.take_version(edit.name, layer.pixel(edit))
        elif edit.tool in get_args(Method) and edit.result is None and self._draft:
            self._draft.take_consensus(cast(Method, edit.tool))
        else:
            layer.apply(edit)

    def command(self, message: Message, reply: Send) -> None:
        if self._draft is None or not isinstance(message, Command) or message.type == "skip":
            return super().command(message, reply)
        self._draft.finish() if message.type == "finish" else self._draft.discard()
        self.save()
        self._open, self._draft = (None, {}), None
        self.tell_all(wire.pack({"type": "closed"}))

    def close(self) -> None:
        with suppress(ConflictError):  # Both versions are on disk.
            self.save()


@dataclass(frozen=True)
class _Sample:
    id: str = "tour"


class TourDesk(Desk):
    """A sample picture to try the gestures on. Nothing of it is stored."""

    def open(self) -> None:
        self.show(_Sample(), {"segments": Layer(tour_editor())})

    def handle(self, message: Message, reply: Send) -> None:
        self.open() if isinstance(message, Resume) else super().handle(message, reply)


def warm_up() -> None:
    """Use each tool once, so that nobody's first edit waits for its loops to be compiled."""
    layer, points = Layer(tour_editor()), [(20, 20), (300, 40), (380, 500)]
    layer.whole()
    for tool in TOOLS:
        with suppress(InputError):
            layer.apply(Edit(type="edit", item="", page="-", number=1, tool=tool, points=points))
    layer.changes()
