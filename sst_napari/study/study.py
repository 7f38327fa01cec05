"""A study: a plain folder of images and several annotators' labels. See docs/formats.md."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import MAX_ANNOTATORS, InputError
from sst_napari.io.images import ChannelAxis
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, CONSENSUS, DRAFTS, IMAGES, STARTS
from sst_napari.io.masks import MaskOptions
from sst_napari.io.summary import Summary, some_of
from sst_napari.progress import Progress, silent
from sst_napari.study.creating import fill_study, warn_of_failures
from sst_napari.study.documents import Plan
from sst_napari.study.examples import Example
from sst_napari.study.importing import store_masks
from sst_napari.study.index import ImageIndex, Images, LabelIndex
from sst_napari.study.items import Item
from sst_napari.study.label_files import LabelFile, grouped_classes, match_classes
from sst_napari.study.names import folder_for, name_of
from sst_napari.study.settings import Settings, change_settings, read_settings
from sst_napari.study.slots import Slot

PLAN_FILE = "plan.json"


class Study:
    """A folder of images with each annotator's labels, which others may change at any moment.

    Settings, images and labels are looked up as they are now. Any thread may ask.

    Parameters
    ----------
    folder : str or Path
        It holds `images/`, and whatever else the manual's page on formats lists.
    channel_axis : int or "none", optional
        The axis of the channels, in place of the one in `study.toml`.

    Raises
    ------
    InputError
        If the folder is no study, or its settings are faulty.

    Examples
    --------
    >>> for example in Study("study").examples():  # doctest: +SKIP
    ...     print(example.name, list(example.truths()))
    """

    def __init__(self, folder: str | Path, channel_axis: ChannelAxis = None) -> None:
        self.folder = Path(folder).expanduser().absolute()
        if not (self.folder / IMAGES).is_dir():
            cause = "is not a study" if self.folder.exists() else "does not exist"
            raise InputError(f"{folder} {cause}; pass the study's folder, which holds 'images'.")
        self._settings = read_settings(self.folder)
        self._channel_axis = channel_axis
        self._images = ImageIndex(self.folder / IMAGES)
        self._labels: dict[Path, LabelIndex] = {}

    def __reduce__(self) -> tuple[type[Study], tuple[Path, ChannelAxis]]:
        return Study, (self.folder, self._channel_axis)

    @classmethod
    def create(
        cls,
        folder: str | Path,
        images: str | Path,
        progress: Progress = silent,
        *,
        annotator: str | None = "imported",
        as_starts: bool = False,
        mask_options: MaskOptions | None = None,
        ending: str = "",
        report: Callable[[Summary], object] = warn_of_failures,
        **settings: Any,
    ) -> Study:
        """Make a study with a copy of a folder's images, and import any masks that come with them.

        A run that is cancelled or killed leaves nothing that opens as a study.

        Parameters
        ----------
        folder : str or Path
            The study to make.
        images : str or Path
            A folder of images. Masks may lie beside them, as Cellpose has it; or it holds
            `images/` and `masks/`, as StarDist has it.
        progress : callable, optional
            It is called with each step and the share done, and may raise `Cancelled`.
        annotator : str or None, optional
            Whose annotations the masks become. None leaves them out.
        as_starts, mask_options, ending : optional
            As `as_starts`, `options` and `ending` for `import_masks`.
        report : callable, optional
            It receives the summary of what was read and passed over. By default, each mask that
            could not be used gives a warning.
        **settings
            Those of `study.toml`.

        Returns
        -------
        Study

        Raises
        ------
        InputError
            If there are no images, a setting is faulty, or the folder is a study already.
        """
        folder, source = Path(folder).expanduser(), Path(images).expanduser()
        store = partial(
            store_masks, annotator=None if as_starts else annotator, options=mask_options
        )
        is_wanted = as_starts or annotator is not None
        report(
            fill_study(
                cls, folder, source, settings, store if is_wanted else None, ending, progress
            )
        )
        return cls(folder)

    @property
    def settings(self) -> Settings:
        """What `study.toml` says now or, while someone has left it faulty, what it last said."""
        with suppress(InputError):
            self._settings = read_settings(self.folder)
        return self._settings

    def configure(self, **changes: Any) -> None:
        """Set some settings in `study.toml`, and keep the others as they are there now."""
        self.change(lambda _: changes)

    def change(self, change: Callable[[Settings], Mapping[str, Any]]) -> None:
        """Apply one operation to the settings in the file, with no other change in between."""

        def keeping_meanings(current: Settings) -> Mapping[str, Any]:
            changes, numbered = dict(change(current)), current.numbered_classes
            shifts = tuple(changes.get("classes", numbered))[: len(numbered)] != numbered
            if shifts and (current.class_numbers or self._has_unnamed_class_maps()):
                changes.setdefault("class_numbers", numbered)
            return changes

        self._settings = change_settings(self.folder, keeping_meanings)

    def _has_unnamed_class_maps(self) -> bool:
        for files in self.label_files(CLASS_MAPS).values():
            for file in files.values():
                with suppress(InputError):
                    if not file.record().classes:
                        return True
        return False

    @property
    def name(self) -> str:
        """The name that annotators see."""
        return self.settings.name or self.folder.resolve().name

    @property
    def channel_axis(self) -> ChannelAxis:
        """The axis of the channels, for files that do not say."""
        return self.settings.channel_axis if self._channel_axis is None else self._channel_axis

    @property
    def plan(self) -> Plan:
        """The lead's assignments, and the practice and check images."""
        return Plan.read(self.folder / PLAN_FILE)

    @property
    def images(self) -> Images:
        """The items with their lookups. It is the same object until a file comes or goes."""
        settings = self.settings
        return self._images.current(self.channel_axis, settings.volumes, settings.level)

    @property
    def items(self) -> list[Item]:
        """Every plane, or volume, of every image. A damaged file fails when it is opened."""
        return self.images.items

    def item(self, item_id: str) -> Item:
        """Find an item by its id."""
        if (found := self.images.by_id.get(item_id)) is None:
            raise InputError(f"{self.name} has no image '{item_id}'; check the name.")
        return found

    def folders(self, kind: str) -> list[Path]:
        """List each annotator's folder of one kind, such as their annotations or their drafts."""
        parent = self.folder / kind
        paths = sorted(parent.iterdir()) if parent.is_dir() else []
        return [path for path in paths if not path.name.startswith(".") and path.is_dir()]

    def annotators(self, kind: str = ANNOTATIONS) -> list[str]:
        """List the names of those who have a folder of this kind."""
        return [name_of(folder.name) for folder in self.folders(kind)]

    def own_folder(self, kind: str, annotator: str) -> Path:
        """Find an annotator's folder of one kind, relative to the study.

        Raises
        ------
        InputError
            For a newcomer to a study that has its greatest number of annotators.
        """
        taken = {path.name for k in (ANNOTATIONS, CLASS_MAPS, DRAFTS) for path in self.folders(k)}
        folder = folder_for(annotator, taken)
        if folder not in taken and len(taken) >= MAX_ANNOTATORS:
            raise InputError(
                f"{self.name} has its limit of {MAX_ANNOTATORS} annotators, and '{annotator}' is "
                "not one of them; check the name, or split the study."
            )
        return Path(kind, folder)

    def _index(self, folder: Path) -> LabelIndex:
        return self._labels.get(folder) or self._labels.setdefault(folder, LabelIndex(folder))

    def slot(self, kind: str, annotator: str, item: Item) -> Slot:
        """Find where an annotator's annotation, class map or draft of an item is kept."""
        return self._slot(self.own_folder(kind, annotator), item)

    def consensus_slot(self, item: Item) -> Slot:
        """Find where an item's consensus is kept, which is its reference for practice too."""
        return self._slot(Path(CONSENSUS), item)

    def consensus_file(self, item: Item) -> LabelFile | None:
        """Find an item's stored consensus, if it has one."""
        self._index(self.folder / CONSENSUS).refresh()
        path = self.consensus_slot(item).path
        return LabelFile(item, path, self.mask_options()) if path else None

    def start_slot(self, item: Item) -> Slot:
        """Find where the mask is kept that everyone starts an item from, if one is supplied."""
        return self._slot(Path(STARTS), item)

    def _slot(self, folder: Path, item: Item) -> Slot:
        found = self._index(self.folder / folder).find(item)
        options = self.mask_options(folder.parts[0])
        return Slot(self.folder, folder / item.id, found, options, item.calibration)

    def mask_options(self, kind: str = ANNOTATIONS) -> MaskOptions:
        """Say how other programs' files of this kind are read, by the settings."""
        now = self.settings
        if kind == CLASS_MAPS:
            return MaskOptions(0, now.mask_unlabelled)
        # Where 0 is a segment like any other, there is no background and so no binary mask.
        has_background = now.zero != "segment"
        background = now.mask_background if has_background else 0
        pieces = has_background and now.binary != "foreground"
        return MaskOptions(background, now.mask_unlabelled, now.mask_threshold, pieces)

    def labelled(self, kind: str = ANNOTATIONS) -> dict[str, frozenset[str]]:
        """List, for each annotator, the ids of the items that they have such labels for."""
        images = self.images
        found: dict[str, frozenset[str]] = {}
        for folder in self.folders(kind):
            name, ids = name_of(folder.name), self._index(folder).item_ids(images)
            found[name] = found[name] | ids if name in found else ids
        return found

    def consensus_ids(self) -> frozenset[str]:
        """List the ids of the items that have a consensus."""
        return self._index(self.folder / CONSENSUS).item_ids(self.images)

    def files_of(self, item: Item, kind: str = ANNOTATIONS) -> dict[str, LabelFile]:
        """Find each annotator's file for one item. One TIFF of a stack serves all its planes."""
        return self._files([item], kind)[item]

    def label_files(self, kind: str = ANNOTATIONS) -> dict[Item, dict[str, LabelFile]]:
        """Find each annotator's file for every item."""
        return self._files(self.items, kind)

    def _files(self, items: list[Item], kind: str) -> dict[Item, dict[str, LabelFile]]:
        found: dict[Item, dict[str, LabelFile]] = {item: {} for item in items}
        images, by_id = self.images, {item.id: item for item in items}
        options = self.mask_options(kind)
        for folder in self.folders(kind):
            index, name = self._index(folder), name_of(folder.name)
            for item_id in by_id.keys() & index.item_ids(images):
                if path := index.find(item := by_id[item_id]):
                    found[item][name] = LabelFile(item, path, options)
        return found

    def orphans(self) -> list[Path]:
        """List the label files whose image is missing or renamed."""
        folders = self.folders(ANNOTATIONS) + self.folders(CLASS_MAPS)
        return [path for folder in folders for path in self._index(folder).orphans(self.images)]

    def as_truth(self, labels: Array) -> Array:
        """Give labels this study's meaning of 0, as the metrics take them."""
        zero = self.settings.zero
        if zero == "segment":
            return np.where(labels < 0, -1, labels.astype(np.int64) + 1)
        return np.where(labels == 0, -1, labels) if zero == "unlabelled" else labels

    def classes_in(self, file: LabelFile) -> tuple[str, ...]:
        """Say what the labels from 1 on mean in a class map's file."""
        return file.record().classes or self.settings.numbered_classes

    def read_class_map(self, file: LabelFile) -> Array:
        """Read a class map in which k is today's `classes[k - 1]`, and a removed class 0."""
        return match_classes(file.read(), file.path, self.classes_in(file), self.settings.classes)

    def examples(self, annotators: list[str] | None = None) -> list[Example]:
        """List the items that have finished annotations, or class maps to derive truths from.

        Parameters
        ----------
        annotators : list of str, optional
            Whose labels to use; by default everyone's.

        Returns
        -------
        list of Example
            Each reads its `image()` and its `truths()` when it is asked, as `evaluate` does.
        """
        annotated = self.label_files()
        classed = self.label_files(CLASS_MAPS) if self.settings.groupings else {}
        known = self.annotators() + self.annotators(CLASS_MAPS)
        if unknown := set(annotators or ()) - set(known):
            choice = some_of(sorted(set(known)))
            raise InputError(
                f"{self.folder} has no annotator '{min(unknown)}'; choose among {choice}."
            )
        wanted, examples = set(annotators or known), []
        keeps_scores = self.settings.binary is None
        for item in annotated:
            files, maps = (
                {name: file for name, file in table.get(item, {}).items() if name in wanted}
                for table in (annotated, classed)
            )
            if sources := tuple(file.path for file in (*files.values(), *maps.values())):
                truths = partial(self._read_truths, files, maps)
                whole_masks = partial(truths, whole=True) if keeps_scores else None
                examples.append(Example(item, truths, sources, whole_masks))
        return examples

    def _read_truths(
        self, files: dict[str, LabelFile], maps: dict[str, LabelFile], whole: bool = False
    ) -> dict[str, Array]:
        if whole:
            options = replace(self.mask_options(), pieces=False)
            files = {name: replace(file, options=options) for name, file in files.items()}
        truths = {name: self.as_truth(file.read()) for name, file in files.items()}
        settings = self.settings
        for name, file in maps.items():
            classes = self.read_class_map(file)
            for grouping, groups in settings.groupings.items():
                truths[f"{name}: {grouping}"] = grouped_classes(settings.classes, groups)[classes]
        return truths
