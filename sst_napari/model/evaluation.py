"""Scoring a model on a study or on BSDS500."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from sst_napari.batch import run_all
from sst_napari.errors import InputError, reading
from sst_napari.files import write_whole
from sst_napari.io import version1
from sst_napari.io.tables import to_csv
from sst_napari.metrics.distribution import score_annotators, score_tree
from sst_napari.metrics.glossary import SCORES
from sst_napari.metrics.segmentations import mean_scores, mostly_background
from sst_napari.model.cache import cached
from sst_napari.model.imaging import for_image
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent
from sst_napari.study.examples import Example

OBJECT_SCORES = ("dice", "object_f1", "boundary_f")


@dataclass(frozen=True)
class ImageScores:
    image: str
    truths: int
    trained_on: bool
    """Whether the model or an ancestor trained on the image, which flatters its scores."""
    mostly_background: bool
    scores: dict[str, float]
    annotators: dict[str, float]
    """The annotators' own agreement."""


@dataclass(frozen=True)
class Evaluation:
    """Scores per image, and their means."""

    model: str
    images: list[ImageScores]
    errors: list[str]

    def columns(self) -> list[str]:
        """The scores that apply. Object scores lead if most images are mostly background."""
        present = {name for image in self.images for name in image.scores}
        leading = 2 * sum(image.mostly_background for image in self.images) >= len(self.images)
        names = [name for name in SCORES if name in present]
        return names if leading else sorted(names, key=lambda name: name in OBJECT_SCORES)

    def totals(self) -> dict[str, dict[str, float]]:
        """Means over images: all, those that the model did not train on, and the annotators'."""
        rows = {"mean": [image.scores for image in self.images]}
        if any(image.trained_on for image in self.images):
            rows["mean_not_trained_on"] = [i.scores for i in self.images if not i.trained_on]
        rows["annotators"] = [image.annotators for image in self.images]
        means = {title: mean_scores(scores) for title, scores in rows.items()}
        return {
            t: {name: m[name] for name in self.columns() if name in m} for t, m in means.items()
        }

    def to_json(self) -> str:
        return json.dumps({**self.totals(), **asdict(self)}, indent=1)

    def to_csv(self) -> str:
        rows = [
            {"image": i.image, "truths": i.truths, "trained_on": i.trained_on, **i.scores}
            for i in self.images
        ]
        totals = [{"image": f"({title})", **scores} for title, scores in self.totals().items()]
        return to_csv([*rows, *totals], ["image", "truths", "trained_on", *self.columns()])


def evaluate(
    model: Model,
    examples: Sequence[Example],
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Evaluation:
    """Scores that are known for the same image, truths and model are not computed again."""
    if scheduler is None:
        model.download(progress)
    results = run_all(_score, model, examples, "Evaluating", progress, scheduler)
    scored = [result for result in results if not isinstance(result, InputError)]
    return Evaluation(model.name, scored, [str(r) for r in results if isinstance(r, InputError)])


def _score(model: Model, example: Example) -> ImageScores:
    image, plane, truths = example.open(), example.image(), list(example.scored_truths().values())
    model = for_image(model, plane, image.channel_names)

    def compute() -> ImageScores:
        sparse = mostly_background(truths)
        objects = sparse or (model.config.background and any((t == 0).any() for t in truths))
        scores = score_tree(model.predict(plane, channel_axis=-1), truths, objects=objects)
        own = score_annotators(truths, objects)
        known = model.config.trained_on
        is_known = model.has_trained_on(plane) or version1.is_among(image, example.plane, known)
        return ImageScores(example.name, len(truths), is_known, sparse, scores, own)

    def load(path: Path) -> ImageScores:
        with reading(path, "scores"):
            return ImageScores(**json.loads(path.read_bytes()))

    def save(result: ImageScores, path: Path) -> None:
        write_whole(path, json.dumps(asdict(result)))

    return cached(["scores", model.fingerprint, example.name, plane, *truths], compute, save, load)
