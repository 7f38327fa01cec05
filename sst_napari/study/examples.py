"""An image with its ground truths: what training and evaluation run over."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sst_napari.arrays import Array
from sst_napari.io.images import ChannelAxis, LazyImage, open_image


@dataclass(frozen=True)
class Example:
    """One plane and its truths. Nothing is read until asked for, so it can go to a worker."""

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
        """The plane, as (height, width, channels)."""
        return self.open().read(self.plane)
