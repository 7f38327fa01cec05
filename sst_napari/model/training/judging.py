"""The end of a run: the threshold, before and after on held-out images, and where to save."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sst_napari.errors import InputError
from sst_napari.io.summary import counted
from sst_napari.metrics.distribution import score_tree
from sst_napari.metrics.glossary import SCORES
from sst_napari.metrics.segmentations import mean_scores, score_segmentation
from sst_napari.model.loading import load_model
from sst_napari.model.model import CONFIG_FILE, Model
from sst_napari.model.training.kinds import described
from sst_napari.model.training.notes import annotation_notes
from sst_napari.model.training.partial import marked_overlap
from sst_napari.model.training.plan import MIN_IMAGES_TO_VALIDATE, Plan
from sst_napari.progress import Progress, tracked

THRESHOLDS = np.linspace(0.15, 0.75, 13)
MIN_IMAGES_FOR_THRESHOLD = 10
LEADING: dict[str | None, str] = {"thin": "dice", "lesions": "dice", "dense": "voi"}
"""The score that judges a kind of data, where it is not object F1."""


@dataclass(frozen=True)
class Outcome:
    """What a run made. `before` and `after` are empty if nothing could be held out."""

    model: Model
    """The trained model."""
    path: Path
    """The folder that it was saved to."""
    trained_on: int
    """The number of images that it learned from."""
    held_out: int
    """The number of images that it was scored on."""
    before: dict[str, float]
    """The parent's scores."""
    after: dict[str, float]
    """Its own scores. The one that judges this kind of data comes first."""
    worse: bool
    """Whether it lost to its parent, or to the model that it was to replace."""
    notes: tuple[str, ...] = ()
    """What else the user should know of the run, each in a sentence or two."""

    def summary(self) -> str:
        """Describe the run in a few sentences."""
        images, held_out = (
            counted(self.trained_on, "image"),
            counted(self.held_out, "held-out image"),
        )
        took = f"Trained on {images}, taken for {described(self.model.config)}"
        if not self.after:
            result = (
                f"{took}, with none to validate on, so the model is untested; that takes "
                f"{MIN_IMAGES_TO_VALIDATE} images, some new to the parent."
            )
        else:
            name = next(iter(self.after))
            change = " → ".join(
                SCORES[name].show(row.get(name)) for row in (self.before, self.after) if row
            )
            result = f"{took}. {SCORES[name].title} on {held_out}: {change}."
        verdict = ["It got worse, so it does not replace the model in use."] if self.worse else []
        return " ".join([result, *verdict, *self.notes])


def judge(model: Model, parent: Model | None, plan: Plan, out: Path, progress: Progress) -> Outcome:
    """Finish the model, score it and save it."""
    before: dict[str, float] = {}
    after: dict[str, float] = {}
    worse = False
    if plan.held_out:
        if len(plan.held_out) >= MIN_IMAGES_FOR_THRESHOLD and not model.config.field:
            model = model.with_config(threshold=_best_threshold(model, plan, progress))
        after = _score(model, plan, progress)
        model = model.with_config(
            validation={name: round(value, 5) for name, value in after.items()}
        )
        rivals = [parent] if parent else []
        if (in_place := _model_at(out)) and in_place.fingerprint not in [
            r.fingerprint for r in rivals
        ]:
            rivals.append(in_place)
        channels = plan.config.imaging.channels
        scores = [_score(rival.with_options(channels=channels), plan, progress) for rival in rivals]
        before = scores[0] if parent else {}
        worse = any(_merit(score, after) > _merit(after, after) for score in scores)
    notes, path = annotation_notes(plan, progress), out
    if _model_at(out) and (worse or not after):
        path = _beside(out, "worse" if worse else "untested")
        if not worse:
            notes.append(f"The model that was at {out} is kept.")
    model.save(path)
    counts = len(plan.training), len(plan.held_out)
    return Outcome(load_model(path), path, *counts, before, after, worse, tuple(notes))


def _beside(folder: Path, reason: str) -> Path:
    """Name a folder that holds no model yet: an earlier one beside it may have come into use."""
    name = f"{folder.resolve().name}-{reason}"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for path in map(folder.resolve().with_name, names) if not path.exists())


def _model_at(folder: Path) -> Model | None:
    try:
        return load_model(folder / CONFIG_FILE)
    except InputError:
        return None


def _merit(scores: dict[str, float], judged: dict[str, float]) -> float:
    """Rate scores by the one that leads in `judged`; higher is better."""
    name = next(iter(judged), "")
    return scores.get(name, 0) * (1 if name in ("dice", "object_f1") else -1)


def _score(model: Model, plan: Plan, progress: Progress) -> dict[str, float]:
    """Score on the held-out images. The score that suits the kind of data comes first."""
    objects, rows = plan.config.background or plan.config.field is not None, []
    for example in tracked(plan.held_out, f"Scoring {model.name}", progress):
        tree, truths = model.predict_example(example), example.labels()
        if plan.is_partial and plan.config.background:
            overlaps = [marked_overlap(tree.segmentation(), truth) for truth in truths]
            rows += [
                {"object_f1": o.object_f1(), "dice": o.dice()} for o in overlaps if o.has_objects
            ]
        else:
            rows.append(score_tree(tree, truths, objects=objects))
    scores = mean_scores(rows)
    leading = LEADING.get(plan.config.kind, "object_f1") if objects else "hellinger"
    leading = "iou_ged" if plan.config.kind == "lesions" and "iou_ged" in scores else leading
    return {name: scores[name] for name in (leading, *scores) if name in scores}


def _best_threshold(model: Model, plan: Plan, progress: Progress) -> float:
    """Find the top of a parabola through the scores, which is steadier than the best of them."""
    merits = np.zeros(len(THRESHOLDS))
    for example in tracked(plan.held_out, "Choosing the threshold", progress):
        tree, truths = model.predict_example(example), example.labels()
        for index, threshold in enumerate(THRESHOLDS):
            score = score_segmentation(tree.segmentation(threshold), truths, plan.config.background)
            if score:
                regions = score["covering"] + score["pri"] - score["voi"] / 10
                name = "dice" if plan.config.kind == "thin" else "object_f1"
                merits[index] += score.get(name, regions)
    fine = np.linspace(THRESHOLDS[0], THRESHOLDS[-1], 61)
    return round(float(fine[np.polyval(np.polyfit(THRESHOLDS, merits, 2), fine).argmax()]), 2)
