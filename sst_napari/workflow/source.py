"""The image that someone is looking at, and where it lies in their viewer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.calibration import unit_named
from sst_napari.io.planes import thinned, to_colour
from sst_napari.pictures import fitted, middle, resize_picture
from sst_napari.study.items import Item

THUMBNAIL_SIDE = 160


@dataclass(eq=False)
class Source:
    """A plane or volume, with its channels last. It is read by the first job that needs it."""

    name: str
    read: Callable[[], Array]
    placement: Array = field(default_factory=lambda: np.eye(3))
    """From (row, column, 1) to the viewer's world, along `axes`."""
    item: Item | None = None
    """Set for an image of the open study."""
    axes: tuple[int, ...] = (-2, -1)
    """The viewer's axes that it spans, ascending, and counted from the end."""
    units: tuple[Any, ...] | None = None
    """The world's units along those."""
    channel_names: tuple[str, ...] = ()
    is_inverted: bool = False
    """Whether its file says that 0 is white, so that the stored values are the opposite."""

    @classmethod
    def of(cls, item: Item, plane: Array) -> Source:
        """Make the source of a study's image, with its pixel size, and ready to be shown."""
        unit = item.calibration().unit if set(item.spacing) != {1} else ""
        axes, names = tuple(range(1 - plane.ndim, 0)), item.open().channel_names
        placement, units = np.diag([*item.spacing, 1.0]), (unit or "pixel",) * len(axes)
        source = cls(item.id, lambda: plane, placement, item, axes, units, names)
        _ = source.picture, source.thumbnail
        return source

    @cached_property
    def plane(self) -> Array:
        return self.read()

    @cached_property
    def picture(self) -> Array:
        """The plane as one layer can show it: grey as it is, or else as 8-bit RGB."""
        if self.plane.shape[-1] == 1:
            return self.plane[..., 0]
        is_rgb = self.plane.shape[-1] == 3 and self.plane.dtype == np.uint8
        return self.plane if is_rgb else to_colour(self.plane)

    @property
    def pixel_size(self) -> tuple[list[float], str]:
        """A pixel's size along each axis, and its unit, which is "" if it is unknown."""
        units = {unit_named(unit) for unit in self.units or [""]}
        unit = units.pop() if len(units) == 1 else ""
        return np.linalg.norm(self.placement[:-1, :-1], axis=0).tolist(), unit

    def forget(self) -> None:
        """Read the plane again when it is next needed."""
        vars(self).pop("plane", None)

    @cached_property
    def thumbnail(self) -> Array:
        picture = to_colour(thinned(middle(self.plane, 3), 100_000))
        return resize_picture(picture, fitted(picture.shape, THUMBNAIL_SIDE))
