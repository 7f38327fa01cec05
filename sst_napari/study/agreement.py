"""Agreement between a study's annotators, with the counts and intervals that a paper needs."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.tables import to_csv
from sst_napari.metrics.agreement import bootstrap
from sst_napari.metrics.glossary import SCORES
from sst_napari.study.examples import Example
from sst_napari.study.label_files import LabelFile
from sst_napari.study.readers import Readings
from sst_napari.study.slots import Record

ASSISTED, UNASSISTED, UNKNOWN = "with suggestions", "without suggestions", "help not recorded"
MIXED = "one of each"
TYPICAL_RATIO = 1.2


@dataclass(frozen=True)
class PairScores:
    """Two annotators on one image."""

    image: str
    annotators: tuple[str, str]
    help: str
    scores: dict[str, float]


@dataclass(frozen=True)
class Annotation:
    """One annotation."""

    image: str
    annotator: str
    segments: int
    record: Record

    @property
    def help(self) -> str:
        """Whether suggestions helped, in words."""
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
        """Whether they segment more finely than the others, in words."""
        if self.granularity is None:
            return "–"
        word = "fine" if self.granularity > 1 else "coarse"
        if 1 / TYPICAL_RATIO <= self.granularity <= TYPICAL_RATIO:
            word = "typical"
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
    annotations: list[Annotation] = field(default_factory=list)
    pairs: list[PairScores] = field(default_factory=list)
    disjoint_pairs: int = 0
    """Pairs that share no labelled pixel. They are in no score."""
    empty_pairs: int = 0
    """Pairs in which neither marked an object. They are in no score either."""
    consensus: dict[str, LabelFile] = field(default_factory=dict)
    """The stored ones, by image."""
    with_consensus: list[PairScores] = field(default_factory=list)
    """Each annotation against the stored consensus, with the annotator's name first."""
    readings: Readings = field(default_factory=Readings)
    """Of the images whose annotations are several readers' masks."""
    problems: list[str] = field(default_factory=list)
    classes: tuple[str, ...] = ()
    class_pixels: dict[str, Array] = field(default_factory=dict)
    """Per annotator, their pixels of each class."""
    confusions: dict[tuple[str, str], list[Array]] = field(default_factory=dict)
    """Per pair of annotators, the confusion matrix of each image."""

    @property
    def has_masks(self) -> bool:
        """Whether most compared images have readers' masks, whose own scores then lead."""
        return self.objects and 2 * self.readings.images > len({p.image for p in self.pairs})

    @property
    def columns(self) -> list[str]:
        """The scores, the leading one first."""
        scored = self.pairs or self.with_consensus
        return [name for name in SCORES if scored and name in scored[0].scores]

    def agreement(self, pairs: Iterable[PairScores]) -> Agreement:
        """Average some pairs' scores within each image, then over the images."""
        by_image = _grouped(pairs, lambda pair: pair.image)
        scores = {}
        for name in self.columns if by_image else ():
            values = [
                float(np.mean([p.scores[name] for p in group])) for group in by_image.values()
            ]
            scores[name] = Estimate(float(np.mean(values)), bootstrap(values))
        return Agreement(len(by_image), sum(map(len, by_image.values())), scores)

    def by_help(self) -> dict[str, Agreement]:
        """Average all pairs, and then apart by whether suggestions helped."""
        groups = {"all pairs": self.pairs} | _grouped(self.pairs, lambda pair: pair.help)
        return {
            title: self.agreement(pairs)
            for title, pairs in groups.items()
            if title != UNKNOWN or len(groups) > 2
        }

    def by_pair(self) -> dict[str, Agreement]:
        """Average the scores of each two annotators."""
        groups = _grouped(self.pairs, lambda pair: " and ".join(pair.annotators))
        return {names: self.agreement(pairs) for names, pairs in sorted(groups.items())}

    def by_consensus(self) -> dict[str, Agreement]:
        """Average each annotator's scores against the stored consensus."""
        groups = _grouped(self.with_consensus, lambda pair: pair.annotators[0])
        return {name: self.agreement(pairs) for name, pairs in sorted(groups.items())}

    def ranked_images(self) -> list[tuple[str, int, dict[str, float]]]:
        """List each image with its number of annotators and its scores, the least agreed first."""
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
        """Sum up each annotator's style, effort and agreement with the rest, by name."""
        by_image = _grouped(self.annotations, lambda own: own.image)
        profiles = []
        for name, annotations in sorted(
            _grouped(self.annotations, lambda own: own.annotator).items()
        ):
            ratios = [
                np.log(max(own.segments, 1) / max(other.segments, 1))
                for own in annotations
                for other in by_image[own.image]
                if other is not own
            ]
            recorded = [own.record for own in annotations if own.help != UNKNOWN]
            suggested = [own.record.changed for own in annotations if own.help == ASSISTED]
            profiles.append(
                Profile(
                    name,
                    len(annotations),
                    float(np.mean([own.segments for own in annotations])),
                    float(np.exp(np.mean(ratios))) if ratios else None,
                    _mean([record.seconds for record in recorded]),
                    _mean([record.gestures + record.strokes for record in recorded]),
                    _mean([share for share in suggested if share is not None]),
                    self.agreement(pair for pair in self.pairs if name in pair.annotators),
                )
            )
        return profiles

    def to_csv(self) -> str:
        """Write a row for each annotation: who made it and how, and its agreement with the rest."""
        pairs = _grouped(self.pairs, lambda pair: pair.image)
        rows = []
        for own in self.annotations:
            shared = [pair for pair in pairs.get(own.image, []) if own.annotator in pair.annotators]
            row = {
                "image": own.image,
                "annotator": own.annotator,
                "others": len(shared),
                "segments": own.segments,
            }
            scores = {name: _mean([pair.scores[name] for pair in shared]) for name in self.columns}
            kept = {"saved", "seconds", "gestures", "strokes", "model", "start", "changed"}
            made = own.record.model_dump(mode="json", include=kept) if own.help != UNKNOWN else {}
            rows.append(row | scores | {"help": own.help} | made)
        return to_csv(rows)


def _grouped[Value](items: Iterable[Value], key: Callable[[Value], str]) -> dict[str, list[Value]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
