"""Scores between two segmentations, all from their table of overlaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sst_napari.arrays import Array
from sst_napari.numbering import common_runs, renumber, renumber_from_background


@dataclass(frozen=True)
class Overlap:
    """The non-empty cells: `counts` pixels lie in segment `found` and in truth segment `true`."""

    found: Array
    true: Array
    counts: Array

    @classmethod
    def tally(cls, found: Array, true: Array, counts: Array) -> Overlap:
        """Add up cells that may repeat. Labels are small and not negative."""
        width = int(true.max(initial=0)) + 1
        cells, rows = renumber(found.astype(np.int64) * width + true)
        return cls(cells // width, cells % width, np.bincount(rows, counts).astype(float))

    @classmethod
    def of(cls, found: Array, true: Array) -> Overlap:
        """Count the overlaps of two label images, where neither is unlabelled. 0 stays 0."""
        found, true = found.ravel(), true.ravel()
        starts, lengths = common_runs(found, true)
        known = (found[starts] >= 0) & (true[starts] >= 0)
        found, true = (renumber_from_background(side[starts[known]])[1] for side in (found, true))
        return cls.tally(found, true, lengths[known])

    @property
    def has_pixels(self) -> bool:
        """Whether the two label any pixel in common."""
        return len(self.counts) > 0

    @property
    def has_objects(self) -> bool:
        """Whether either has anything but background on those pixels."""
        return bool(self.found.any() or self.true.any())

    def flipped(self) -> Overlap:
        """Exchange the found segmentation and the true one."""
        return Overlap(self.true, self.found, self.counts)

    @cached_property
    def found_areas(self) -> Array:
        """The area of each found segment."""
        return np.bincount(self.found, self.counts, 1)

    @cached_property
    def true_areas(self) -> Array:
        """The area of each true segment."""
        return np.bincount(self.true, self.counts, 1)

    @cached_property
    def ious(self) -> Array:
        """Each cell's intersection over union."""
        unions = self.found_areas[self.found] + self.true_areas[self.true] - self.counts
        ious: Array = self.counts / unions
        return ious

    def _pairs(self) -> list[float]:
        parts = self.counts, self.found_areas, self.true_areas, self.counts.sum(keepdims=True)
        return [float(part @ (part - 1)) / 2 for part in parts]

    def rand(self) -> float:
        """Compute the Rand index: the share of pixel pairs on which the two agree."""
        both, found, true, total = self._pairs()
        return 1 - (found + true - 2 * both) / total if total else 1.0

    def adjusted_rand(self) -> float:
        """Compute the Rand index corrected for chance (Hubert and Arabie, 1985)."""
        both, found, true, total = self._pairs()
        chance = found * true / max(total, 1)
        return 1.0 if found == true == both else (both - chance) / ((found + true) / 2 - chance)

    def covering(self) -> float:
        """Average each true segment's best IoU with a found one, weighted by its area."""
        best = np.zeros(len(self.true_areas))
        np.maximum.at(best, self.true, self.ious)
        return float(best @ self.true_areas / self.counts.sum()) if len(self.counts) else 1.0

    def voi(self) -> float:
        """Compute the variation of information, in bits."""
        spread = self.found_areas[self.found] * self.true_areas[self.true] / self.counts**2
        return float(self.counts @ np.log2(spread) / max(self.counts.sum(), 1))

    def dice(self) -> float:
        """Compute the Dice overlap of everything that is not background."""
        both = self.counts[(self.found > 0) & (self.true > 0)].sum()
        total = self.found_areas[1:].sum() + self.true_areas[1:].sum()
        return float(2 * both / total) if total else 1.0

    def object_f1(self) -> float:
        """Compute the F1 of objects that match at an IoU above 0.5, where a match is unique."""
        matches = np.sum((self.ious > 0.5) & (self.found > 0) & (self.true > 0))
        total = np.count_nonzero(self.found_areas[1:]) + np.count_nonzero(self.true_areas[1:])
        return float(2 * matches / total) if total else 1.0
