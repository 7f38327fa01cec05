"""Telling nuclei, stained tissue and photos apart, by their colours and by what `nuclei` finds."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.color import rgb2hsv

from sst_napari.arrays import Array
from sst_napari.model.field.zooming import object_chances
from sst_napari.tree.tree import Tree


@dataclass(frozen=True)
class Look:
    """What a picture looks like."""

    objects: int
    sureness: float
    """The mean chance of the objects that `nuclei` finds."""
    edges: float
    shades: float
    """The shares of the picture's edges, and of its brightness's variance, that they explain."""
    is_blank: bool
    is_dark: bool
    is_grey: bool
    is_stained: bool
    """Whether it has the pinks and purples of haematoxylin and eosin."""

    def suited_model(self) -> str | None:
        """Name the shipped model for such a picture, or None if it could be either."""
        is_lone_colour = self.objects == 1 and not (self.is_dark or self.is_grey)
        if self.sureness > 0.87 and self.edges > 0.8 and not is_lone_colour:
            return "nuclei"
        has_objects = self.sureness > 0.7 and self.edges > 0.6
        if (self.is_dark or self.is_stained) and has_objects and self.shades > 0.45:
            return "nuclei"
        if self.is_stained:
            return "tissue" if self.objects >= 3 else None
        is_crowd = (self.is_dark or self.is_grey) and has_objects and self.objects >= 100
        if is_crowd or (self.sureness > 0.87 and self.edges > 0.4 and self.objects >= 10):
            return "nuclei"
        is_unclear = self.is_blank or (self.is_grey and (self.is_dark or self.edges > 0.6))
        return None if is_unclear else "photo"


def measure_look(picture: Array, tree: Tree) -> Look:
    """Measure an 8-bit RGB picture, given the tree that `nuclei` makes of it."""
    found, chances = tree.segmentation() > 0, object_chances(tree)[1]
    smooth = ndimage.gaussian_filter(picture.astype(np.float32), (1.5, 1.5, 0))
    energy = np.square(np.gradient(smooth, axis=(0, 1))).sum(axis=(0, -1))
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.corrcoef(smooth.sum(axis=-1).ravel(), found.ravel())[0, 1]
    hue, saturation, brightness = rgb2hsv(picture[::2, ::2]).reshape(-1, 3).T
    coloured, is_dark = saturation > 0.1, bool(np.median(brightness) < 0.2)
    purple = coloured & ((hue > 0.66) | (hue < 0.02))
    # A stain lets some of every colour through, which a channel that is shown in red does not.
    is_stained = purple.sum() > 0.9 * coloured.sum() and np.median(saturation) < 0.8
    return Look(
        objects=len(chances),
        sureness=float(chances.mean()) if len(chances) else 0.0,
        edges=float(energy[ndimage.maximum_filter(found, 7)].sum() / (energy.sum() + 1e-9)),
        shades=float(np.nan_to_num(likeness) ** 2),
        is_blank=bool(smooth.std(axis=(0, 1)).max() <= 0.3 * picture.std(axis=(0, 1)).max()),
        is_dark=is_dark,
        is_grey=not coloured.any(),
        is_stained=bool(is_stained and not is_dark and coloured.mean() > 0.1),
    )
