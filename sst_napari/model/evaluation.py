"""Scoring a model on a study or on BSDS500."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.batch import run_all
from sst_napari.errors import InputError, reading
from sst_napari.files import write_whole
from sst_napari.io.tables import to_csv
from sst_napari.metrics.distribution import SAMPLES, score_annotators, score_tree
from sst_napari.metrics.glossary import SCORES
from sst_napari.metrics.masks import (
    MASK_SCORES,
    as_cells,
    as_marks,
    calibration_bins,
    calibration_error,
    score_readers,
)
from sst_napari.metrics.overlap import Overlap
from sst_napari.metrics.segmentations import mean_scores, mostly_background
from sst_napari.model.cache import cached
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent
from sst_napari.study.examples import Example
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.tree import Tree

OBJECT_SCORES = (*MASK_SCORES, "object_f1", "boundary_f")


@dataclass(frozen=True)
class ImageScores:
    """One image's row."""

    image: str
    truths: int
    trained_on: bool
    """Whether the model or an ancestor trained on the image, which flatters its scores."""
    mostly_background: bool
    scores: dict[str, float]
    annotators: dict[str, float]
    """The annotators' own agreement."""
    dice_by_reader: dict[str, float] = field(default_factory=dict)
    calibration_bins: dict[str, list[list[float]]] = field(default_factory=dict)
    """For several readers' masks: the bins of the model's `scores`, and of the `annotators`."""


@dataclass(frozen=True)
class Evaluation:
    """Scores per image, and their means."""

    model: str
    images: list[ImageScores]
    errors: list[str]

    def columns(self) -> list[str]:
        """List the scores that apply. Object scores lead if most images are mostly background."""
        present = {name for image in self.images for name in image.scores}
        leading = 2 * sum(image.mostly_background for image in self.images) >= len(self.images)
        names = [name for name in SCORES if name in present]
        if 2 * sum("iou_ged" in image.scores for image in self.images) < len(self.images):
            names = [name for name in names if name == "dice" or name not in MASK_SCORES]
        return names if leading else sorted(names, key=lambda name: name in OBJECT_SCORES)

    def totals(self) -> dict[str, dict[str, float]]:
        """Average over all images, over those not trained on, and for the annotators."""
        groups = {"mean": ("scores", self.images)}
        if any(image.trained_on for image in self.images):
            groups["mean_not_trained_on"] = "scores", [i for i in self.images if not i.trained_on]
        groups["annotators"] = "annotators", self.images
        totals = {}
        for title, (part, images) in groups.items():
            means = mean_scores([getattr(image, part) for image in images])
            if bins := [image.calibration_bins[part] for image in images if image.calibration_bins]:
                means |= calibration_error(np.sum(bins, axis=0))
            totals[title] = {name: means[name] for name in self.columns() if name in means}
        return totals

    def dice_by_reader(self) -> dict[str, float]:
        """Average the best segmentation's Dice against each reader, if there are several."""
        return dict(sorted(mean_scores([image.dice_by_reader for image in self.images]).items()))

    def to_json(self) -> str:
        """Give the totals, and then every image's scores."""
        readers = {"dice_by_reader": self.dice_by_reader()} if self.dice_by_reader() else {}
        return json.dumps({**self.totals(), **readers, **asdict(self)}, indent=1)

    def to_csv(self) -> str:
        """Give a row for each image, and then the totals."""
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
    *,
    mixture: bool = False,
) -> Evaluation:
    """Score a model on annotated images. Scores that are known are not computed again.

    Parameters
    ----------
    model : Model
    examples : sequence of Example
        Such as `Study.examples()`.
    progress : callable, optional
        Called with each step. It may raise `Cancelled`.
    scheduler : str, optional
        The address of a Dask scheduler.
    mixture : bool, optional
        Whether the model's mixture is scored, and not its one tree.

    Returns
    -------
    Evaluation
        An image that cannot be read is named in its `errors`, and the rest are scored.

    Raises
    ------
    InputError
        If the model's backbones cannot be fetched, or the scheduler cannot be reached.

    Examples
    --------
    >>> result = evaluate(load_model("nuclei"), Study("study").examples())  # doctest: +SKIP
    >>> result.totals()["mean"]["object_f1"]  # doctest: +SKIP
    """
    if scheduler is None:
        model.download(progress)
    work = partial(_score, mixture=mixture)
    results = run_all(work, model, examples, "Evaluating", progress, scheduler)
    scored = [result for result in results if not isinstance(result, InputError)]
    return Evaluation(model.name, scored, [str(r) for r in results if isinstance(r, InputError)])


def _score(model: Model, example: Example, mixture: bool) -> ImageScores:
    plane, named = example.image(), example.scored_truths()
    truths = list(named.values())

    def compute() -> ImageScores:
        sparse = mostly_background(truths)
        objects = sparse or (model.config.background and any((t == 0).any() for t in truths))
        found = (model.predict_example_mixture if mixture else model.predict_example)(example)
        scores, own = score_tree(found, truths, objects=objects), score_annotators(truths, objects)
        row = ImageScores(
            example.name, len(truths), model.has_trained_on(plane), sparse, scores, own
        )
        if "iou_ged" in scores:
            _add_details(row, found, named)
        return row

    def load(path: Path) -> ImageScores:
        with reading(path, "scores"):
            return ImageScores(**json.loads(path.read_bytes()))

    def save(result: ImageScores, path: Path) -> None:
        write_whole(path, json.dumps(asdict(result)))

    key = f"scores {mixture} {example.name} {list(named)}"
    return cached([key, model.fingerprint, plane, *truths], compute, save, load)


def _add_details(row: ImageScores, found: Tree | Mixture, named: dict[str, Array]) -> None:
    """Add what only several readers' masks have."""
    best, truths = found.segmentation(), list(named.values())
    overlaps = {name: Overlap.of(best, truth) for name, truth in named.items()}
    row.dice_by_reader.update({name: o.dice() for name, o in overlaps.items() if o.has_objects})
    (leaves, *readers), areas = as_cells(found.superpixels, *map(as_marks, truths))
    chances = (found.sample_leaves(SAMPLES, seed=0) > 0).mean(axis=0)[leaves]
    row.calibration_bins["scores"] = calibration_bins(chances, np.array(readers), areas).tolist()
    row.calibration_bins["annotators"] = np.sum(score_readers(truths)[1], axis=0).tolist()
