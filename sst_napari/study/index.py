"""The one lookup of a study's files. A folder is read again only once it has changed."""

import os
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from sst_napari.io.images import ChannelAxis
from sst_napari.io.listing import distinct_names, list_images
from sst_napari.io.pairing import name_key, without_masks
from sst_napari.study.items import Item, items_of, label_files_named
from sst_napari.study.slots import LABEL_SUFFIXES, newest

SETTLED_NANOSECONDS = 3 * 10**9
"""Some file systems date a change to two seconds, so a younger date may hide a second change."""


class Listing:
    """The names in a folder, which need not exist."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: tuple[int | None, list[str]] = None, []

    def names(self) -> list[str]:
        """List the names now: the very same list for as long as they stay the same."""
        changed, names = self._known
        try:
            date = self.folder.stat().st_mtime_ns
            if date == changed:
                return names
            is_settled = time.time_ns() - date > SETTLED_NANOSECONDS
            found = os.listdir(self.folder)  # noqa: PTH208 - a Path for each would take ten times as long.
        except FileNotFoundError, NotADirectoryError:
            is_settled, found = False, []
        names = names if found == names else found
        self._known = date if is_settled else None, names
        return names


@dataclass(frozen=True, eq=False)
class Images:
    """A study's items at one moment."""

    items: list[Item]
    by_id: dict[str, Item]
    by_key: dict[str, list[str]]
    """The ids that a label file with this `name_key` is for: one, or all the planes of a stack."""


class ImageIndex:
    """The items in a folder of images. Each file's header is read once."""

    def __init__(self, folder: Path) -> None:
        self._listing = Listing(folder)
        self._known: tuple[list[str], tuple[ChannelAxis, bool, int], Images] | None = None
        self._files: dict[tuple[object, ...], list[Item]] = {}

    def current(self, channel_axis: ChannelAxis, volumes: bool, level: int) -> Images:
        """List the items as they are now."""
        names, known, how = self._listing.names(), self._known, (channel_axis, volumes, level)
        if known and known[0] is names and known[1] == how:
            return known[2]
        paths, files = list_images(self._listing.folder), {}
        masks = without_masks(paths)[1]
        for name, path in zip(distinct_names(paths), paths, strict=True):
            if path in masks and not label_files_named(path, name):
                continue
            key: tuple[object, ...] = name, path.name, path.stat().st_size, how
            files[key] = self._files.get(key) or items_of(name, path, *how)
        items = [item for planes in files.values() for item in planes]
        by_key = defaultdict(list)
        for item in items:
            for name in item.label_names:
                by_key[name_key(name)].append(item.id)
        images = Images(items, {item.id: item for item in items}, dict(by_key))
        self._files, self._known = files, (names, how, images)
        return images


class LabelIndex:
    """The label files in one folder, such as an annotator's."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._listing = folder, Listing(folder)
        self._known: tuple[list[str], dict[str, list[str]]] | None = None
        self._ids: tuple[object, Images, frozenset[str]] | None = None

    def refresh(self) -> dict[str, list[str]]:
        """Look at the folder again, and give its files' names by `name_key`."""
        names, known = self._listing.names(), self._known
        if known is None or known[0] is not names:
            files: dict[str, list[str]] = {}
            for name in names:
                if name.lower().endswith(LABEL_SUFFIXES) and not name.startswith("."):
                    cut = -len(".nii.gz") if name[-3:].lower() == ".gz" else name.rindex(".")
                    files.setdefault(name_key(name[:cut]), []).append(name)
            self._known = known = names, files
        return known[1]

    def find(self, item: Item) -> Path | None:
        """Find the file with the first of an item's `label_names`, as of the last `refresh`."""
        files = self._known[1] if self._known else self.refresh()
        names = next(filter(None, (files.get(name_key(stem)) for stem in item.label_names)), [])
        return newest([self.folder / name for name in names])

    def item_ids(self, images: Images) -> frozenset[str]:
        """List the items that have labels here now."""
        files, known = self.refresh(), self._ids
        if known is None or known[0] is not files or known[1] is not images:
            ids = frozenset(name for key in files for name in images.by_key.get(key, ()))
            self._ids = known = files, images, ids
        return known[2]

    def orphans(self, images: Images) -> list[Path]:
        """List the files that are named after no image."""
        files = self.refresh()
        strays = (name for key in files.keys() - images.by_key.keys() for name in files[key])
        return [self.folder / name for name in sorted(strays)]
