"""A plane or a volume within a larger array, and the labels that lie over it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError


@dataclass(frozen=True)
class Cut:
    """Where a plane or a volume lies in an image's pyramid."""

    level: int
    key: tuple[int | slice, ...]
    """Selects it from that level, without an RGB axis."""
    channel_axis: int | None
    full_shape: tuple[int, ...]
    """The level's shape, without an RGB axis."""

    @property
    def axes(self) -> list[int]:
        """The image's axes that it spans."""
        spanned = (axis for axis, index in enumerate(self.key) if isinstance(index, slice))
        return [axis for axis in spanned if axis != self.channel_axis]

    @property
    def shape(self) -> tuple[int, ...]:
        """Its length along each of those."""
        spans: list[Any] = [self.key[axis] for axis in self.axes]
        return tuple(span.stop - span.start for span in spans)

    @property
    def position(self) -> tuple[int | None, ...]:
        """Its index on each axis that it does not span."""
        return tuple(None if isinstance(index, slice) else index for index in self.key)


def labels_over(
    levels: Sequence[Any], name: str, cut: Cut | None, shape: tuple[int, ...] | None
) -> Array:
    """Read a pyramid's labels over a cut or, without one, labels that must have a shape."""
    if cut is not None:
        spatial = [axis for axis in range(len(cut.key)) if axis != cut.channel_axis]
        for level in levels:
            for axes in (spatial[-level.ndim :], list(range(len(cut.key)))):
                if key := _key_into(level.shape, cut, axes):
                    return np.array(level[key])
        shape = cut.shape
    found = levels[0].shape
    if shape is None or [n for n in found if n > 1] == [n for n in shape if n > 1]:
        return np.array(levels[0]).reshape(shape or found)
    raise InputError(
        f"'{name}' has shape {found} and the image {shape}; "
        "labels are never resized, so choose labels of this image."
    )


def _key_into(shape: tuple[int, ...], cut: Cut, axes: list[int]) -> tuple[int | slice, ...] | None:
    """Make the cut's key for labels that have only some of the image's axes, if they fit those."""
    if shape != tuple(cut.full_shape[axis] for axis in axes) or not set(cut.axes) <= set(axes):
        return None
    return tuple(0 if axis == cut.channel_axis else cut.key[axis] for axis in axes)
