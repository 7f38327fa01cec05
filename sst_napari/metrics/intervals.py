"""How sure measurements are: their range over sampled segmentations."""

from collections.abc import Iterable, Iterator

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


class Intervals:
    """What samples say of the objects in one label image, and of their number.

    Make it with `from_mixture` or `from_samples`. An object's counterpart in a sample is the
    segment that overlaps it best, if at least half of the smaller of the two lies in the other.

    Attributes
    ----------
    count : int
        The objects in the labels.
    count_range : (int, int)
        The 90% interval of the number of objects in a sample.
    size_ranges : (objects, 2) array of float
        In the order of the labels: the 90% interval of the pixels in each object's counterpart,
        where it has one, and NaN if it never has.
    whole_chances : (objects,) array of float
        The share of samples in which one segment matches the object with an IoU above 0.5, so that
        it is neither missing, nor split, nor fused with another.
    """

    def __init__(self, overlaps: Iterable[Overlap]) -> None:
        counts, sizes, wholes = zip(*map(_counterparts, overlaps), strict=True)
        self.count = len(sizes[0])
        self.count_range = tuple(int(end) for end in _ends(np.array(counts, float)[:, None])[0])
        self.size_ranges = _ends(np.array(sizes))
        self.whole_chances: Array = np.mean(wholes, axis=0)

    @classmethod
    def from_mixture(cls, labels: Array, mixture: Mixture, samples: int = SAMPLES) -> "Intervals":
        """Draw samples for the objects in `labels`, which are those above 0."""
        _check_shape(labels, mixture.superpixels)
        (objects, pieces), areas = as_cells(labels, mixture.superpixels)
        objects = _ranks(objects)
        drawn = mixture.sample_leaves(samples, seed=0)
        return cls(Overlap.tally(row[pieces], objects, areas) for row in drawn)

    @classmethod
    def from_samples(cls, labels: Array, samples: Iterable[Array]) -> "Intervals":
        """Take the samples as label images, one at a time."""
        objects = _ranks(labels)

        def overlaps() -> Iterator[Overlap]:
            for sample in samples:
                _check_shape(labels, sample)
                yield Overlap.of(np.maximum(sample, 0), objects)

        return cls(overlaps())

    def columns(self, measured: dict[str, Array]) -> dict[str, Array]:
        """Give the columns that go with `measure_objects`'s, in each of its units of size."""
        names = [name for name in measured if name.split("_")[0] in ("area", "volume")]
        columns: dict[str, Array] = {}
        for name in names:
            low, high = self.size_ranges.T * measured[name] / measured[names[0]]
            columns |= {f"{name}_low": low, f"{name}_high": high}
        counts = {name: np.full(self.count, value) for name, value in self.counts().items()}
        return columns | {"whole_chance": self.whole_chances} | counts

    def counts(self) -> dict[str, int]:
        """Give the number of objects and its interval, as cells of a table."""
        low, high = self.count_range
        return {"count": self.count, "count_low": low, "count_high": high}


def _ranks(labels: Array) -> Array:
    return renumber_from_background(np.maximum(labels, 0))[1]


def _check_shape(labels: Array, sample: Array) -> None:
    if labels.shape != sample.shape:
        raise InputError(
            f"The labels have shape {labels.shape} and the samples {sample.shape}; "
            "take both from one image."
        )


def _counterparts(overlap: Overlap) -> tuple[int, Array, Array]:
    """A sample's count; and for each object its counterpart's size, and whether that matches."""
    found, true = overlap.found_areas[overlap.found], overlap.true_areas[overlap.true]
    fits = (overlap.found > 0) & (2 * overlap.counts >= np.minimum(found, true))
    cells = np.flatnonzero(fits)[np.argsort(overlap.ious[fits], kind="stable")]
    sizes, best = np.full(len(overlap.true_areas), np.nan), np.zeros(len(overlap.true_areas))
    sizes[overlap.true[cells]], best[overlap.true[cells]] = found[cells], overlap.ious[cells]
    return int(np.count_nonzero(overlap.found_areas[1:])), sizes[1:], best[1:] > 0.5


def _ends(values: Array) -> Array:
    """Each column's interval, as (columns, 2). Its ends are values that occur, and NaN is none."""
    last = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0)
    rows = np.array([np.floor(ENDS[0] * last), np.ceil(ENDS[1] * last)], int)
    return np.take_along_axis(np.sort(values, axis=0), rows, axis=0).T
