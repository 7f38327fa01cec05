"""What a model knew when it made a tree. Swaps and the editor work from it, with no model."""

from dataclasses import dataclass

import numpy as np

from sst_napari.arrays import Array
from sst_napari.tree.linkage import TINY, link_regions, small_region_bonus
from sst_napari.tree.pairs import Affinities
from sst_napari.tree.regions import Regions

APPEARANCE_MAPS, APPEARANCE_UNIT = 2, 48


@dataclass(frozen=True)
class Evidence:
    """Every part is optional: a researcher's own tree has none."""

    affinities: Affinities | None = None
    boundary: Array | None = None
    """The chance of a border, as 0 to 255, at the model's working scale."""
    background: Array | None = None
    """Each superpixel's chance of being background."""
    threshold: float = 0.5
    """The marginal at which the one best segmentation is cut."""
    small_area: float = 1.0
    small_strength: float = 0.0
    """Regions under `small_area` pixels rarely stand alone: see `small_region_bonus`."""
    object_area: float | None = None
    """In a field of small objects, the area past which a region weighs no more."""
    presence: Array | None = None
    """Each superpixel's chance that its object is there at all, which a mixture draws."""
    seeds: Array | None = None
    """Whether each superpixel is one that an object of uncertain extent grows from.

    With seeds, a segment is an object only if it holds one and has grown beyond it.
    """
    appearance: tuple[Array, ...] = ()
    """None, or `APPEARANCE_MAPS` 8-bit maps of features, fine and coarse, with channels last.

    Only the distances between places mean anything. A typical place lies `APPEARANCE_UNIT` from 0.
    """

    @property
    def is_scene(self) -> bool:
        """Whether the tree parts a whole picture, as opposed to finding objects on a background."""
        return self.object_area is None and self.seeds is None

    def logits(self, sums: Array, child_areas: Array) -> Array:
        """Compute each internal node's predicted logit: that of a² / (a² + b²), and the bonus."""
        bonus = small_region_bonus(child_areas.min(axis=1), self.small_area, self.small_strength)
        logits: Array = 2 * np.log((sums[0] + TINY**2) / (sums[1] + TINY)) + bonus
        return logits

    def node_weights(self, child_areas: Array) -> Array:
        """Weigh each internal node for reconciling, by the pixel pairs that it merges."""
        weights: Array = np.minimum(child_areas, self.object_area or np.inf).prod(axis=1)
        return weights

    def link(self, regions: Regions, affinities: Affinities) -> Array:
        """Merge adjacent regions by the highest logit, and return the tree's children."""
        key = [regions.count, 1]
        adjacent = np.isin(affinities.pairs @ key, regions.edges @ key)
        towards, against = affinities.scorer().sums
        strength = self.small_strength / 2  # Costs are half logits.
        return link_regions(
            regions.areas, affinities.pairs, adjacent, against, towards, self.small_area, strength
        )[0]
