"""An image with its ground truths: what training and evaluation run over."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sst_napari.arrays import Array
from sst_napari.io.images import LazyImage
from sst_napari.study.items import Item


@dataclass(frozen=True)
class Example:
    """A plane or a volume with its truths. Nothing is read until asked for, so it can be sent."""

    item: Item
    truths: Callable[[], dict[str, Array]]
    """Reads each annotator's labels: 0 is background, and -1 is unlabelled."""
    sources: tuple[Path, ...]
    """The files that the truths come from."""
    whole_masks: Callable[[], dict[str, Array]] | None = None
    """Reads the truths with each binary mask in one piece, if the study is scored that way."""

    @property
    def name(self) -> str:
        """Its item's id."""
        return self.item.id

    @property
    def path(self) -> Path:
        """Its image's file."""
        return self.item.path

    @property
    def is_volume(self) -> bool:
        """Whether it is a volume, whose image and truths have their depth first."""
        return self.item.is_volume

    @property
    def volume(self) -> Item | None:
        """Its item, if that is a volume."""
        return self.item if self.is_volume else None

    @property
    def spacing(self) -> tuple[float, ...]:
        """The size of a step along each axis of its truths."""
        return self.item.spacing if self.is_volume else (1.0, 1.0)

    def labels(self) -> list[Array]:
        """Read the truths without their annotators' names."""
        return list(self.truths().values())

    def scored_truths(self) -> dict[str, Array]:
        """Read the truths to score against, by which a study keeps the scores of version 1."""
        return (self.whole_masks or self.truths)()

    def open(self) -> LazyImage:
        """Open its scene, which knows the calibration and the channels' names."""
        return self.item.open()

    def image(self) -> Array:
        """Read the plane, as (height, width, channels); a volume has its depth first."""
        return self.item.read()
