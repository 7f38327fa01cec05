"""How sure measurements are: their range over sampled segmentations."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.metrics.masks import as_cells
from sst_napari.metrics.overlap import Overlap
from sst_napari.numbering import renumber_from_background
from sst_napari.tree.mixture import Mixture

SAMPLES = 200
ENDS = (0.05, 0.95)
"""The quantiles of a 90% interval."""
UNSEEN_OBJECTS, UNSEEN_SIZE = 0.13, 0.04
"""The shares by which a field's intervals reach past its samples; fitted on held-out nuclei."""


@dataclass(frozen=True)
class Intervals:
    """What samples say of the objects in one label image, and of their number.

    Make it with `from_mixture` or `from_samples`. An object's counterpart in a sample is the
    segment that overlaps it best, if at least half of the smaller of the two lies in the other.

    Attributes
    ----------
    count : int
        The objects in the labels.
    sampled_counts : (samples,) array of int
    sampled_sizes : (objects, 2) array of float
        In the order of the labels: the 90% range of the pixels in each object's counterpart,
        where it has one, and NaN if it never has.
    whole_chances : (objects,) array of float
        The share of samples in which one segment matches the object with an IoU above 0.5, so that
        it is neither missing, nor split, nor fused with another.
    is_field : bool
        Whether the samples are of a model for fields. No such sample has an object, or a part of
        one, that the network does not see, so the intervals allow for those.
    """

    count: int
    sampled_counts: Array
    sampled_sizes: Array
    whole_chances: Array
    is_field: bool = False

    @classmethod
    def from_mixture(
        cls, labels: Array, mixture: Mixture, samples: int = SAMPLES, counted: Array | None = None
    ) -> Intervals:
        """Draw samples for the objects in `labels`, which are those above 0.

        With `counted`, a mask, a sample's segment counts by the share of it that lies there.
        """
        _check_shape(labels, mixture.superpixels)
        (objects, pieces), areas = as_cells(labels, mixture.superpixels)
        objects, drawn = _ranks(objects), mixture.sample_leaves(samples, seed=0)
        overlaps = (Overlap.tally(row[pieces], objects, areas) for row in drawn)
        intervals = cls._from_overlaps(overlaps, is_of_field(mixture))
        if counted is None:
            return intervals
        inside = np.bincount(mixture.superpixels[counted], minlength=len(mixture.areas))
        shares = (np.bincount(r, inside)[1:] / np.bincount(r, mixture.areas)[1:] for r in drawn)
        return replace(intervals, sampled_counts=np.array([share.sum() for share in shares]))

    @classmethod
    def from_samples(
        cls, labels: Array, samples: Iterable[Array], is_field: bool = False
    ) -> Intervals:
        """Take the samples as label images, one at a time."""
        objects = _ranks(labels)

        def overlaps() -> Iterator[Overlap]:
            for sample in samples:
                _check_shape(labels, sample)
                yield Overlap.of(np.maximum(sample, 0), objects)

        return cls._from_overlaps(overlaps(), is_field)

    @classmethod
    def _from_overlaps(cls, overlaps: Iterable[Overlap], is_field: bool) -> Intervals:
        counts, sizes, wholes = map(np.array, zip(*map(_counterparts, overlaps), strict=True))
        return cls(sizes.shape[1], counts, _ends(sizes), wholes.mean(axis=0), is_field)

    @property
    def count_range(self) -> tuple[int, int]:
        """The 90% interval of the number of objects."""
        low, high = map(round, _ends(self.sampled_counts[:, None])[0].tolist())
        return low, high + math.ceil(self.is_field * UNSEEN_OBJECTS * high)

    @property
    def size_ranges(self) -> Array:
        """The 90% interval of each object's size in pixels, as (objects, 2)."""
        margin = self.is_field * UNSEEN_SIZE
        return np.asarray(np.round(self.sampled_sizes * [1 - margin, 1 + margin]))

    def of_objects(self, rows: Array) -> Intervals:
        """Return the intervals of some of the objects, with the count of all."""
        sizes, chances = self.sampled_sizes[rows], self.whole_chances[rows]
        return replace(self, sampled_sizes=sizes, whole_chances=chances)

    def columns(self, measured: dict[str, Array]) -> dict[str, Array]:
        """Give the columns that go with `measure_objects`'s, in each of its units of size."""
        names = [name for name in measured if name.split("_")[0] in ("area", "volume")]
        columns: dict[str, Array] = {}
        for name in names:
            low, high = self.size_ranges.T * measured[name] / measured[names[0]]
            columns |= {f"{name}_low": low, f"{name}_high": high}
        counts = {
            name: np.full(len(self.whole_chances), value) for name, value in self.counts().items()
        }
        return columns | {"whole_chance": self.whole_chances} | counts

    def counts(self) -> dict[str, int]:
        """Give the number of objects and its interval, as cells of a table."""
        low, high = self.count_range
        return {"count": self.count, "count_low": low, "count_high": high}


def is_of_field(mixture: Mixture) -> bool:
    """Tell whether a model for fields made this mixture; see `Intervals.is_field`."""
    return mixture.trees[0].evidence.presence is not None


def _ranks(labels: Array) -> Array:
    return renumber_from_background(np.maximum(labels, 0))[1]


def _check_shape(labels: Array, sample: Array) -> None:
    if labels.shape != sample.shape:
        raise InputError(
            f"The labels have shape {labels.shape} and the samples {sample.shape}; "
            "take both from one image."
        )


def _counterparts(overlap: Overlap) -> tuple[int, Array, Array]:
    """Count a sample; give each object its counterpart's size, and whether that matches."""
    found, true = overlap.found_areas[overlap.found], overlap.true_areas[overlap.true]
    fits = (overlap.found > 0) & (2 * overlap.counts >= np.minimum(found, true))
    cells = np.flatnonzero(fits)[np.argsort(overlap.ious[fits], kind="stable")]
    sizes, best = np.full(len(overlap.true_areas), np.nan), np.zeros(len(overlap.true_areas))
    sizes[overlap.true[cells]], best[overlap.true[cells]] = found[cells], overlap.ious[cells]
    return int(np.count_nonzero(overlap.found_areas[1:])), sizes[1:], best[1:] > 0.5


def _ends(values: Array) -> Array:
    """Find each column's interval, (columns, 2). Its ends are values that occur, and never NaN."""
    last = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0)
    rows = np.array([np.floor(ENDS[0] * last), np.ceil(ENDS[1] * last)], int)
    return np.take_along_axis(np.sort(values, axis=0), rows, axis=0).T
