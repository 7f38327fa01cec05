"""An image with its ground truths: what training and evaluation run over."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sst_napari.arrays import Array
from sst_napari.io.images import ChannelAxis, LazyImage, open_image
from sst_napari.study.items import Item


@dataclass(frozen=True)
class Example:
    """A plane or a volume with its truths. Nothing is read until asked for, so it can be sent."""

    name: str
    path: Path
    truths: Callable[[], dict[str, Array]]
    """Reads each annotator's labels: 0 is background, and -1 is unlabelled."""
    sources: tuple[Path, ...]
    """The files that the truths come from."""
    plane: tuple[int, ...] = ()
    channel_axis: ChannelAxis = None
    scene: int = 0
    whole_masks: Callable[[], dict[str, Array]] | None = None
    """Reads the truths with each binary mask in one piece, if the study is scored that way."""
    volume: Item | None = None
    """If it is a volume. Its image and its truths then have their depth first."""

    @property
    def is_volume(self) -> bool:
        return self.volume is not None

    @property
    def spacing(self) -> tuple[float, ...]:
        """The size of a step along each axis of its truths."""
        return self.volume.spacing if self.volume else (1.0, 1.0)

    def labels(self) -> list[Array]:
        """The truths without their annotators' names."""
        return list(self.truths().values())

    def scored_truths(self) -> dict[str, Array]:
        """The truths to score against, by which a study keeps the scores of version 1."""
        return (self.whole_masks or self.truths)()

    def open(self) -> LazyImage:
        """Open its scene, which knows the calibration and the channels' names."""
        return open_image(self.path, self.channel_axis, self.scene)

    def image(self) -> Array:
        """The plane, as (height, width, channels); a volume has its depth first."""
        return self.volume.read() if self.volume else self.open().read(self.plane)
