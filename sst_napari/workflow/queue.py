"""Which image an annotator gets next."""

import json
from collections.abc import Mapping

from sst_napari.arrays import fingerprint
from sst_napari.errors import reading
from sst_napari.files import write_whole
from sst_napari.io.layout import DRAFTS
from sst_napari.study.items import Item
from sst_napari.study.names import clean_name
from sst_napari.study.study import Study


class Queue:
    """One annotator's way through a study. It sees colleagues' progress, never their labels."""

    def __init__(self, study: Study, annotator: str) -> None:
        self.study, self.annotator = study, clean_name(annotator)
        folder = study.folder / study.own_folder(DRAFTS, self.annotator)
        folder.mkdir(parents=True, exist_ok=True)  # Claims the folder's name.
        self._skips = folder / "skipped.json"
        self.priority: Mapping[str, float] = {}
        """By item id; higher comes first."""
        self._order = sorted(study.items, key=lambda item: fingerprint(self.annotator, item.id))

    def skipped(self) -> list[str]:
        if not self._skips.exists():
            return []
        with reading(self._skips, "a list of skipped images"):
            return list(json.loads(self._skips.read_bytes())["skipped"])

    def skip(self, item: Item) -> None:
        """Send an item to the end of the queue."""
        skipped = [name for name in self.skipped() if name != item.id]
        write_whole(self._skips, json.dumps({"version": 1, "skipped": [*skipped, item.id]}))

    def pending(self) -> list[Item]:
        """Own drafts, then what needs annotators, then what others have open, then the skipped."""
        finished, drafts = self.study.label_files(), self.study.label_files(DRAFTS)
        needed = self.study.settings.annotators_per_image
        skips = {name: place for place, name in enumerate(self.skipped(), 1)}

        def wanted(item: Item) -> bool:
            short = self.annotator not in finished[item] and len(finished[item]) < needed
            return short or self.annotator in drafts[item]

        def urgency(item: Item) -> tuple[int, bool, bool, float]:
            covered = len(finished[item].keys() | drafts[item].keys()) >= needed
            fresh = self.annotator not in drafts[item]
            return skips.get(item.id, 0), fresh, covered, -self.priority.get(item.id, 0)

        return sorted(filter(wanted, self._order), key=urgency)

    def finished(self) -> list[Item]:
        """The annotator's own, the latest last."""
        own = [
            files[self.annotator]
            for files in self.study.label_files().values()
            if self.annotator in files
        ]
        return [file.item for file in sorted(own, key=lambda file: file.path.stat().st_mtime_ns)]

    def study_progress(self) -> tuple[int, int]:
        """How many annotations the study has, of how many it needs."""
        needed, files = self.study.settings.annotators_per_image, self.study.label_files()
        return sum(min(len(own), needed) for own in files.values()), needed * len(files)

    def is_unassisted(self, item: Item) -> bool:
        """Whether the item is among those that everyone starts from bare superpixels."""
        ranked = sorted(self.study.items, key=lambda other: fingerprint(other.id))
        return item in ranked[: int(self.study.settings.unassisted_share * len(ranked) + 0.5)]
