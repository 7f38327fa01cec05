"""Agreement between a study's annotators, with the counts and intervals that a paper needs."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import TypeVar

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.metrics.agreement import bootstrap, pair_agreement
from sst_napari.metrics.classes import confusion
from sst_napari.metrics.glossary import SCORES
from sst_napari.metrics.segmentations import as_objects, mostly_background
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.bsds import bsds_examples, find_bsds
from sst_napari.study.examples import Example
from sst_napari.study.slots import Record
from sst_napari.study.study import CLASS_MAPS, Study
from sst_napari.study.tables import to_csv
from sst_napari.tree.regions import renumber

ASSISTED, UNASSISTED, UNKNOWN = "with suggestions", "without suggestions", "help not recorded"
MIXED = "one of each"
PROBED_IMAGES = 20
Item = TypeVar("Item")


@dataclass(frozen=True)
class PairScores:
    """Two annotators on one image."""

    image: str
    annotators: tuple[str, str]
    help: str
    scores: dict[str, float]


@dataclass(frozen=True)
class Work:
    """One annotation."""

    image: str
    annotator: str
    segments: int
    record: Record

    @property
    def help(self) -> str:
        return {"": UNKNOWN, "superpixels": UNASSISTED}.get(self.record.start, ASSISTED)


@dataclass(frozen=True)
class Estimate:
    """A mean over images, with its 95% bootstrap interval."""

    mean: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Agreement:
    """Of some set of pairs. Each image counts once, however many pairs it has."""

    images: int
    pairs: int
    scores: dict[str, Estimate]


@dataclass(frozen=True)
class Profile:
    """One annotator."""

    name: str
    images: int
    segments: float
    granularity: float | None
    """Their segments per segment of the others on the same images, as a geometric mean."""
    seconds: float | None
    gestures: float | None
    changed: float | None
    """The mean share of a suggestion's pixels that they changed."""
    with_rest: Agreement

    @property
    def style(self) -> str:
        if self.granularity is None:
            return "–"
        word = (
            "fine"
            if self.granularity > 1.2
            else "coarse"
            if self.granularity < 1 / 1.2
            else "typical"
        )
        return f"{word} (×{self.granularity:.2f})"


@dataclass
class Review:
    """Made by `review`."""

    name: str
    examples: dict[str, Example]
    images: int
    objects: bool
    """Whether the images are mostly background, so that object scores lead."""
    anonymous: bool = False
    """Whether a name stands for different people on different images, as in BSDS500."""
    works: list[Work] = field(default_factory=list)
    pairs: list[PairScores] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    classes: tuple[str, ...] = ()
    class_pixels: dict[str, Array] = field(default_factory=dict)
    """Per annotator, their pixels of each class."""
    confusions: dict[tuple[str, str], list[Array]] = field(default_factory=dict)
    """Per pair of annotators, the confusion matrix of each image."""

    @property
    def columns(self) -> list[str]:
        """The scores, the leading one first."""
        return [name for name in SCORES if self.pairs and name in self.pairs[0].scores]

    def agreement(self, pairs: Iterable[PairScores]) -> Agreement:
        by_image = _grouped(pairs, lambda pair: pair.image)
        scores = {}
        for name in self.columns if by_image else ():
            values = [
                float(np.mean([p.scores[name] for p in group])) for group in by_image.values()
            ]
            scores[name] = Estimate(float(np.mean(values)), bootstrap(values))
        return Agreement(len(by_image), sum(map(len, by_image.values())), scores)

    def by_help(self) -> dict[str, Agreement]:
        """All pairs, then apart by whether suggestions helped, which inflates agreement."""
        groups = {"all pairs": self.pairs} | _grouped(self.pairs, lambda pair: pair.help)
        return {
            title: self.agreement(pairs)
            for title, pairs in groups.items()
            if title != UNKNOWN or len(groups) > 2
        }

    def by_pair(self) -> dict[str, Agreement]:
        groups = _grouped(self.pairs, lambda pair: " and ".join(pair.annotators))
        return {names: self.agreement(pairs) for names, pairs in sorted(groups.items())}

    def ranked_images(self) -> list[tuple[str, int, dict[str, float]]]:
        """Each image with its number of annotators and its scores, the least agreed first."""
        rows = [
            (
                image,
                len({name for pair in pairs for name in pair.annotators}),
                {name: float(np.mean([p.scores[name] for p in pairs])) for name in self.columns},
            )
            for image, pairs in _grouped(self.pairs, lambda pair: pair.image).items()
        ]
        return sorted(rows, key=lambda row: row[2][self.columns[0]])

    def profiles(self) -> list[Profile]:
        by_image = _grouped(self.works, lambda work: work.image)
        profiles = []
        for name, works in sorted(_grouped(self.works, lambda work: work.annotator).items()):
            ratios = [
                np.log(max(work.segments, 1) / max(other.segments, 1))
                for work in works
                for other in by_image[work.image]
                if other is not work
            ]
            recorded = [work.record for work in works if work.help != UNKNOWN]
            suggested = [work.record.changed for work in works if work.help == ASSISTED]
            profiles.append(
                Profile(
                    name,
                    len(works),
                    float(np.mean([work.segments for work in works])),
                    float(np.exp(np.mean(ratios))) if ratios else None,
                    _mean([record.seconds for record in recorded]),
                    _mean([record.gestures + record.strokes for record in recorded]),
                    _mean([share for share in suggested if share is not None]),
                    self.agreement(pair for pair in self.pairs if name in pair.annotators),
                )
            )
        return profiles

    def to_csv(self) -> str:
        """A row for each annotation: who made it and how, and its agreement with the rest."""
        pairs = _grouped(self.pairs, lambda pair: pair.image)
        rows = []
        for work in self.works:
            own = [pair for pair in pairs.get(work.image, []) if work.annotator in pair.annotators]
            row = {
                "image": work.image,
                "annotator": work.annotator,
                "others": len(own),
                "segments": work.segments,
            }
            scores = {name: _mean([pair.scores[name] for pair in own]) for name in self.columns}
            kept = {"saved", "seconds", "gestures", "strokes", "model", "start", "changed"}
            made = work.record.model_dump(mode="json", include=kept) if work.help != UNKNOWN else {}
            rows.append(row | scores | {"help": work.help} | made)
        return to_csv(rows)


def review(folder: str | Path, split: str = "val", progress: Progress = silent) -> Review:
    """Read every finished annotation of a study, or of one split of BSDS500. Drafts never count."""
    folder = Path(folder)
    study = None if find_bsds(folder) else Study(folder)
    examples = study.examples() if study else bsds_examples(folder, split)
    files = {item.id: own for item, own in study.label_files().items()} if study else {}
    name, images = (study.name, len(study.items)) if study else (f"BSDS500 {split}", len(examples))
    result = Review(
        name, {e.name: e for e in examples}, images, _is_sparse(examples), study is None
    )
    for example in tracked(examples, "Comparing annotators", progress):
        try:
            records = {name: file.record() for name, file in files.get(example.name, {}).items()}
            _add_image(result, example.name, example.truths(), records)
        except InputError as error:
            result.problems.append(str(error))
    if study:
        result.problems += [
            f"{path} has no image; restore or rename it." for path in study.orphans()
        ]
        _add_class_maps(result, study, progress)
        result.problems = [text.replace(f"{study.folder}{os.sep}", "") for text in result.problems]
    return result


def _is_sparse(examples: list[Example]) -> bool:
    votes = []
    for example in examples[:: len(examples) // PROBED_IMAGES + 1]:
        try:
            votes.append(mostly_background(example.labels()))
        except InputError:
            continue  # It is reported when its turn comes.
    return 2 * sum(votes) > len(votes)


def _add_image(
    result: Review, image: str, truths: dict[str, Array], records: dict[str, Record]
) -> None:
    works = []
    for name, labels in sorted(truths.items()):
        values = renumber(as_objects(labels) if result.objects else labels)[0]
        works.append(Work(image, name, int(np.sum(values > 0)), records.get(name, Record())))
    result.works += works
    for one, other in combinations(works, 2):
        helps = {one.help, other.help}
        kind = UNKNOWN if UNKNOWN in helps else MIXED if len(helps) > 1 else one.help
        scores = pair_agreement(truths[one.annotator], truths[other.annotator], result.objects)
        result.pairs.append(PairScores(image, (one.annotator, other.annotator), kind, scores))


def _add_class_maps(result: Review, study: Study, progress: Progress) -> None:
    result.classes = study.settings.classes
    count = len(result.classes)
    for files in tracked(
        list(study.label_files(CLASS_MAPS).values()), "Comparing classes", progress
    ):
        try:
            maps = {name: study.read_class_map(file) for name, file in sorted(files.items())}
        except InputError as error:
            result.problems.append(str(error))
            continue
        for name, labels in maps.items():
            pixels = np.bincount(labels.ravel(), minlength=count + 1)[1:]
            result.class_pixels[name] = result.class_pixels.get(name, 0) + pixels
        for one, other in combinations(maps, 2):
            result.confusions.setdefault((one, other), []).append(
                confusion(maps[one], maps[other], count)
            )


def _grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
