"""Which image an annotator gets next."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain

from sst_napari.arrays import fingerprint
from sst_napari.errors import InputError
from sst_napari.files import make_folder
from sst_napari.io.layout import ANNOTATIONS, DRAFTS, PRACTICE
from sst_napari.study.documents import Document
from sst_napari.study.index import Images
from sst_napari.study.items import Item
from sst_napari.study.names import clean_name, name_of
from sst_napari.study.study import Study
from sst_napari.workflow.comments import returned_to
from sst_napari.workflow.draft import is_outdated

CLAIM_FILE = "open.json"
CLAIM_LASTS = timedelta(minutes=30)
LISTED = 500
"""So many of the images to come are offered to jump to."""
CHECK_EVERY = 5
"""While there are check images left, one in this many is one."""
NOTHING: frozenset[str] = frozenset()


class Skips(Document):
    """The images that an annotator left for last, in that order."""

    skipped: tuple[str, ...] = ()


class Claim(Document):
    """The image that an annotator has open, which counts as taken before its first edit."""

    image: str = ""
    since: datetime | None = None


@dataclass(frozen=True)
class Counts:
    """How far an annotator and the study are."""

    finished: int
    pending: int
    annotations: int
    """Those of the study's annotations that it needs."""
    needed: int


def study_progress(study: Study) -> tuple[int, int]:
    """Tell how many annotations the study has of those that it needs, and how many it needs."""
    finished, plan, known = study.labelled(), study.plan, study.images.by_id
    wanted = study.settings.annotators_per_image
    planned = (plan.assignments.keys() | plan.roles.keys()) & known.keys()
    counts = Counter(chain.from_iterable(finished.values()))
    has = sum(min(count, wanted) for name, count in counts.items() if name not in planned)
    needs = wanted * (len(known) - len(planned))
    for name in planned - plan.roles.keys():
        has += sum(name in finished.get(person, NOTHING) for person in plan.assignments[name])
        needs += len(plan.assignments[name])
    return has, needs


class Queue:
    """One annotator's order of images. It sees colleagues' progress, never their labels."""

    def __init__(self, study: Study, annotator: str) -> None:
        self.study, self.annotator = study, clean_name(annotator)
        self._folder = study.folder / study.own_folder(DRAFTS, self.annotator)
        make_folder(self._folder)  # Takes the folder's name, and a place in the study.
        self.priority: Mapping[str, float] = {}
        """By item id; higher comes first."""
        self._shuffled: tuple[Images, list[str]] | None = None

    def skipped(self) -> tuple[str, ...]:
        """List the ids of the images that were left for last."""
        return Skips.read(self._folder / "skipped.json").skipped

    def skip(self, item: Item) -> None:
        """Send an item to the end of the queue."""
        Skips.change(
            self._folder / "skipped.json",
            lambda now: {"skipped": [*(name for name in now.skipped if name != item.id), item.id]},
        )

    def claim(self, item: Item | None) -> None:
        """Tell colleagues' queues which image is open here, so that they pass it by."""
        with suppress(OSError):  # Without it, an image may get one annotator too many.
            if item is None:
                (self._folder / CLAIM_FILE).unlink(missing_ok=True)
            else:
                Claim(image=item.id, since=datetime.now(UTC)).write(self._folder / CLAIM_FILE)

    def is_practice(self, item: Item) -> bool:
        """Tell whether the work on an item is practice, which no score or model uses."""
        if self.study.slot(ANNOTATIONS, self.annotator, item).path:
            return False
        return self.study.plan.roles.get(item.id) == "practice" or bool(
            self.study.slot(PRACTICE, self.annotator, item).path
        )

    def may_open(self, item: Item) -> bool:
        """Tell whether the item is the annotator's own already, or not assigned to others alone."""
        plan = self.study.plan
        if item.id in plan.roles or self.annotator in plan.assignments.get(
            item.id, [self.annotator]
        ):
            return True
        return any(item.id in self._own(kind) for kind in (ANNOTATIONS, DRAFTS, PRACTICE))

    def pending(self) -> list[Item]:
        """List the images left to do, in order.

        First come those that were sent back, own drafts, practice and assignments. Then those
        that still need annotators, the nearest to complete first, and those that others have
        open. Check images are dealt in among them, and skipped ones come last.
        """
        study, me, images = self.study, self.annotator, self.study.images
        finished, plan, claims = study.labelled(), study.plan, self._claims()
        drafts, needed = study.labelled(DRAFTS), study.settings.annotators_per_image
        done = finished.get(me, NOTHING) | self._own(PRACTICE)
        returned = returned_to(study, me)
        mine = {name for name in drafts.get(me, NOTHING) if name not in done or self._revises(name)}
        counts = Counter(chain.from_iterable(finished.values()))
        begun = counts + Counter(
            name
            for person in (drafts.keys() | claims.keys()) - {me}
            for name in {*drafts.get(person, NOTHING), claims.get(person, "")}
            if name not in finished.get(person, NOTHING)
        )

        def is_wanted(name: str) -> bool:
            if name in plan.roles:
                return True
            return (
                me in plan.assignments[name] if name in plan.assignments else counts[name] < needed
            )

        def urgency(name: str) -> tuple[float, ...]:
            if name in returned or name in mine or name == claims.get(me):
                return 0, name != claims.get(me), name not in returned
            if name in plan.assignments or name in plan.roles:
                return 1, plan.roles.get(name) != "practice", -self.priority.get(name, 0)
            others = begun.get(name, 0)
            return 2, others >= needed, -self.priority.get(name, 0), -others

        names = [
            name
            for name in self._order(images)
            if name in mine or name in returned or (name not in done and is_wanted(name))
        ]
        names.sort(key=urgency)
        skips = [name for name in self.skipped() if name not in returned]
        last = set(skips).intersection(names)
        names = [name for name in names if name not in last]
        urgent = mine | returned.keys() | {claims.get(me, "")}
        checks = {name for name, role in plan.roles.items() if role == "check"} - urgent
        ahead = sum(name in urgent or plan.roles.get(name) == "practice" for name in names)
        names = _deal_in(names, checks, len(done), ahead) + [name for name in skips if name in last]
        return [images.by_id[name] for name in names]

    def finished(self) -> list[Item]:
        """List the annotator's own finished images, the latest last."""
        files = [
            own[self.annotator]
            for kind in (ANNOTATIONS, PRACTICE)
            for own in self.study.label_files(kind).values()
            if self.annotator in own
        ]
        return [file.item for file in sorted(files, key=lambda file: file.path.stat().st_mtime_ns)]

    def listing(self) -> dict[Item, bool]:
        """List the next images and then the finished ones, with whether each is finished."""
        pending = dict.fromkeys(self.pending()[:LISTED], False)
        return pending | {item: True for item in self.finished()[::-1] if item not in pending}

    def counts(self, pending: int | None = None) -> Counts:
        """Count what is done and left. `pending` saves working out the queue again."""
        done = len(self._own(ANNOTATIONS) | self._own(PRACTICE))
        left = len(self.pending()) if pending is None else pending
        return Counts(done, left, *study_progress(self.study))

    def _own(self, kind: str) -> frozenset[str]:
        return self.study.labelled(kind).get(self.annotator, NOTHING)

    def _revises(self, item_id: str) -> bool:
        """Tell whether the draft of a finished image is later than its finished labels."""
        item = self.study.item(item_id)
        kind = PRACTICE if self.is_practice(item) else ANNOTATIONS
        return not is_outdated(*(self.study.slot(k, self.annotator, item) for k in (DRAFTS, kind)))

    def _order(self, images: Images) -> list[str]:
        """Give each annotator an order of their own, so that fatigue spreads over the images."""
        if self._shuffled is None or self._shuffled[0] is not images:
            order = sorted(images.by_id, key=lambda name: fingerprint(self.annotator, name))
            self._shuffled = images, order
        return self._shuffled[1]

    def _claims(self) -> dict[str, str]:
        claims, oldest = {}, datetime.now(UTC) - CLAIM_LASTS
        for folder in self.study.folders(DRAFTS):
            with suppress(InputError, OSError):
                claim = Claim.read(folder / CLAIM_FILE)
                if claim.since and claim.since > oldest:
                    claims[name_of(folder.name)] = claim.image
        return claims


def _deal_in(names: list[str], checks: set[str], done: int, ahead: int) -> list[str]:
    """Move the checks to even places behind the first `ahead`, counted from the study's start."""
    rest = [name for name in names if name not in checks]
    first = ahead + (CHECK_EVERY // 2 - done - ahead) % CHECK_EVERY
    for number, name in enumerate(name for name in names if name in checks):
        rest.insert(first + number * CHECK_EVERY, name)
    return rest
