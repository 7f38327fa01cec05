"""Telling from the annotations what kind of data they are, and how large its objects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.masks import as_objects
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.config import Kind, ModelConfig
from sst_napari.model.field.targets import DEEPEST, border_distances, highest_in
from sst_napari.model.field.zooming import SMALLEST
from sst_napari.model.training.partial import without_scraps
from sst_napari.numbering import renumber

BACKGROUND_SHARE = 0.25
"""Truths with more label 0 than this teach a background."""
PARTIAL_SHARE = 0.3
"""Truths with more unlabelled pixels than this are partial."""
THIN_LENGTH = 15
"""A structure that is this many times longer than it is thick is thin."""
TANGLED_SHARE = 0.1
"""Where more of the long objects touch another, as worms do, they are told apart all the same."""
STEADY_RANGE = 2.2
"""Up to this ratio between the images' object sizes, one size serves for all."""
CLOSE_UP = 4
"""An image that is only this many objects wide has too few for their size to be found in it."""
SAME_MASKS = 0.95
"""Annotators whose masks have a higher Dice than this leave no doubt worth learning."""
TOUCHING_SHARE = 0.02
"""Where more of the objects touch another, telling them apart is the task."""


@dataclass
class Survey:
    """Counts over a set of annotations."""

    pixels: int = 0
    labelled: int = 0
    zeros: int = 0
    sizes: list[float] = field(default_factory=list)
    ratios: list[float] = field(default_factory=list)
    lengths: list[float] = field(default_factory=list)
    """For each image measured: its objects' size, its side in such objects, and their length."""
    diameters: list[float] = field(default_factory=list)
    """Of every object measured: that of the disc of its area."""
    shapes: Counter[tuple[int, ...]] = field(default_factory=Counter)
    agreements: list[float] = field(default_factory=list)
    """For each image measured that has several annotators, the mean Dice of their masks."""
    aspects: list[float] = field(default_factory=list)
    """For each volume, the step between its planes in pixels."""
    clumps: int = 0
    """The pieces that the objects measured form together."""

    def add(self, truths: Sequence[Array], measure: bool, aspect: float = 1.0) -> None:
        """Count one image's truths, and measure the objects of the first that has any.

        Planes of a volume that nobody labelled do not count.
        """
        self.shapes[truths[0].shape] += 1
        if truths[0].ndim == 3:
            self.aspects.append(aspect)
            marked = np.flatnonzero(np.max(truths, axis=(0, 2, 3)) >= 0)
            truths = [truth[marked] for truth in truths]
        overlaps = (Overlap.of(*pair) for pair in combinations(truths[:5] if measure else (), 2))
        if dices := [overlap.dice() for overlap in overlaps if overlap.has_objects]:
            self.agreements.append(float(np.mean(dices)))
        for truth in truths:
            self.pixels += truth.size
            self.labelled += int(np.count_nonzero(truth >= 0))
            self.zeros += int(np.count_nonzero(truth == 0))
            if measure and truth.max(initial=0) > 0:
                size, length = measure_objects(truth := without_scraps(truth))
                self.sizes.append(size)
                self.ratios.append(min(truth.shape) / size)
                self.lengths.append(length)
                values, ranks = renumber(as_objects(truth))
                self.diameters += list(2 * np.sqrt(np.bincount(ranks.ravel())[values > 0] / np.pi))
                self.clumps += int(as_objects((truth > 0).astype(np.int32)).max())
                measure = False

    @property
    def is_partial(self) -> bool:
        """Whether much is unlabelled."""
        return self.labelled < (1 - PARTIAL_SHARE) * self.pixels

    @property
    def shows_doubt(self) -> bool:
        """Whether several annotators differ, on most images, about objects that lie apart."""
        return (
            2 * len(self.agreements) > len(self.sizes)
            and float(np.mean(self.agreements)) < SAME_MASKS
            and self.clumps >= (1 - TOUCHING_SHARE) * len(self.diameters)
            and self.zeros > BACKGROUND_SHARE * self.labelled
            and not self.is_partial
        )

    @property
    def frame(self) -> tuple[int, ...] | None:
        """The shape of the images, if they are many, small and alike, as cut-outs are."""
        (shape, count), *others = self.shapes.items()
        return shape if not others and count >= 50 and max(shape) <= 512 else None

    def kind(self, expects_objects: bool) -> Kind:
        """Tell what the data is. A parent that knows objects takes a mosaic for dense ones."""
        if not (expects_objects or self.aspects) and self.zeros <= BACKGROUND_SHARE * self.labelled:
            return "scenes"
        if not (self.zeros or self.is_partial):
            return "dense"
        is_long = self.lengths and np.median(self.lengths) > THIN_LENGTH
        return "thin" if is_long and not self._has_tangles() else "objects"

    def _has_tangles(self) -> bool:
        """Tell whether many objects touch, have their own labels, and are thick enough to part."""
        count = len(self.diameters)
        is_parted = count >= 4 * len(self.sizes) and self.clumps < (1 - TANGLED_SHARE) * count
        return bool(is_parted and np.median(self.sizes) >= SMALLEST)

    def steady_size(self, kind: Kind) -> float | None:
        """Find the objects' typical size, unless it differs too much between the images."""
        low, middle, high = np.percentile(self.sizes, [10, 50, 90])
        is_field = not self.aspects and np.median(self.ratios) > CLOSE_UP
        if kind == "objects" and high > STEADY_RANGE * low and is_field:
            return None
        if kind == "dense":  # Their borders must stay sharp, so they are shrunk less.
            middle = min(middle, max(middle / 2, 24))
        return round(max(float(middle), {"thin": 12, "lesions": 16}.get(kind, 1)), 1)

    def least_diameter(self) -> float:
        """Estimate how small a true object may be. The fewer are marked, the more room is left."""
        logs = np.log(self.diameters)
        room = max(logs.std(), 0.2) / np.sqrt(len(logs))
        return float(np.exp(np.percentile(logs, 1, method="lower") - room))


def measure_objects(truth: Array) -> tuple[float, float]:
    """Measure the median size, and the length in thicknesses of the object at a typical pixel.

    The size is the diameter, or about twice the thickness where that is less. A volume's objects
    are measured in its sections.
    """
    if truth.ndim == 3:
        planes = [plane for plane in truth if plane.max() > 0]
        sizes, lengths = zip(*map(measure_objects, planes[:: len(planes) // 8 + 1]), strict=True)
        return float(np.median(sizes)), float(np.median(lengths))
    labels = renumber(np.maximum(as_objects(truth), 0))[1] + np.int32(truth.min() > 0)
    inside = labels > 0
    ranks = labels[inside] - 1
    areas = np.bincount(ranks)
    radii = highest_in(ranks, border_distances(labels)[inside], len(areas))
    diameters = 2 * np.sqrt(areas / np.pi)
    # Distances are measured only so far, so an object that reaches that is not thin.
    radii = np.where(radii < DEEPEST, radii, diameters / 2)
    lengths = areas / (2 * radii) ** 2
    return float(np.median(np.minimum(diameters, 4 * radii))), float(np.median(lengths[ranks]))


def described(config: ModelConfig) -> str:
    """Put a model's kind of data into words."""
    size = config.imaging.object_size
    if config.kind == "objects":
        return f"objects of about {size:.0f} pixels" if size else "objects"
    if config.kind == "dense":
        return "objects that fill the image"
    if config.kind == "lesions":
        return "objects whose presence and extent the annotators differ on"
    return "thin structures" if config.kind == "thin" else "scenes"
