"""How far a study is: by annotator, by image and by day."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path

import numpy as np

from sst_napari.errors import InputError
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, DRAFTS, FLAGS, PRACTICE
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.documents import Role
from sst_napari.study.label_files import LabelFile
from sst_napari.study.slots import Record, read_record
from sst_napari.study.study import Study
from sst_napari.workflow.comments import read_comments, returned_to
from sst_napari.workflow.queue import study_progress
from sst_napari.workflow.references import compare_with_reference


@dataclass
class AnnotatorStatus:
    """One annotator's progress."""

    name: str
    finished: int = 0
    drafts: int = 0
    seconds: list[float] = field(default_factory=list)
    """The time spent on each finished image that has a record of it."""
    last_saved: datetime | None = None
    checks: dict[str, dict[str, float]] = field(default_factory=dict)
    """Their scores against the reference, by check image, the leading score first."""
    practice: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def median_seconds(self) -> float | None:
        """The typical time per image."""
        return float(np.median(self.seconds)) if self.seconds else None

    @property
    def check_score(self) -> float | None:
        """The mean of the leading score over the check images, from 0 to 1."""
        leading = [next(iter(scores.values())) for scores in self.checks.values() if scores]
        return float(np.mean(leading)) if leading else None


@dataclass
class ImageStatus:
    """One image's progress."""

    id: str
    role: Role | None
    assigned: tuple[str, ...]
    has_consensus: bool
    finished: list[str] = field(default_factory=list)
    drafting: list[str] = field(default_factory=list)
    flags: dict[str, str] = field(default_factory=dict)
    """Annotators' comments."""
    returned: dict[str, str] = field(default_factory=dict)
    """The lead's comments that annotators have not yet answered by finishing again."""


@dataclass
class Status:
    """Made by `study_status`."""

    annotations: int
    needed: int
    annotators: dict[str, AnnotatorStatus]
    images: dict[str, ImageStatus]
    per_day: dict[date, int] = field(default_factory=dict)
    """Annotations by the day, in UTC, on which they were last finished."""
    problems: list[str] = field(default_factory=list)


def study_status(study: Study, progress: Progress = silent) -> Status:
    """Count everyone's work. A file is read again only if it has changed."""
    plan, agreed = study.plan, study.consensus_ids()
    names = {name for kind in (ANNOTATIONS, CLASS_MAPS, DRAFTS) for name in study.annotators(kind)}
    status = Status(
        *study_progress(study),
        {name: AnnotatorStatus(name) for name in sorted(names)},
        {
            name: ImageStatus(
                name, plan.roles.get(name), plan.assignments.get(name, ()), name in agreed
            )
            for name in study.images.by_id
        },
    )
    days: Counter[date] = Counter()
    for kind in (ANNOTATIONS, PRACTICE):
        files = [pair for own in study.label_files(kind).values() for pair in own.items()]
        for name, file in tracked(files, "Counting annotations", progress):
            person = status.annotators.setdefault(name, AnnotatorStatus(name))
            if (image := status.images.get(file.item.id)) is None:
                continue  # It was added while this ran.
            image.finished.append(name)
            try:
                if kind == PRACTICE:
                    person.practice[image.id] = _scores(study, file)
                    continue
                person.finished += 1
                record = _record(file.path, _stamp(file.path))
                if record.seconds:
                    person.seconds.append(record.seconds)
                if record.saved:
                    person.last_saved = max(record.saved, person.last_saved or record.saved)
                    days[record.saved.date()] += 1
                if image.role == "check":
                    person.checks[image.id] = _scores(study, file)
            except InputError as error:
                status.problems.append(str(error))
    status.per_day = dict(sorted(days.items()))
    _add_open_work(status, study)
    return status


def _add_open_work(status: Status, study: Study) -> None:
    drafts = study.labelled(DRAFTS)
    for name, person in status.annotators.items():
        for item_id in drafts.get(name, frozenset()) & status.images.keys():
            if name not in status.images[item_id].finished:
                status.images[item_id].drafting.append(name)
                person.drafts += 1
        for item_id, comment in read_comments(study, FLAGS, name).items():
            status.images[item_id].flags[name] = comment.text
        for item_id, comment in returned_to(study, name).items():
            status.images[item_id].returned[name] = comment.text


def _stamp(path: Path | None) -> tuple[int, ...]:
    found = path.stat() if path else None
    return (found.st_mtime_ns, found.st_size, found.st_ino) if found else ()


@lru_cache(maxsize=2**16)
def _record(path: Path, stamp: tuple[int, ...]) -> Record:
    return read_record(path)


def _scores(study: Study, file: LabelFile) -> dict[str, float]:
    stamps = _stamp(file.path), _stamp(study.consensus_slot(file.item).path), study.settings.zero
    return _known_scores(study, file, stamps)


@lru_cache(maxsize=2**12)
def _known_scores(study: Study, file: LabelFile, stamps: tuple[object, ...]) -> dict[str, float]:
    return compare_with_reference(study, file.item, study.as_truth(file.read())).scores
