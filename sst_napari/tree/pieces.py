"""Several sets of superpixels of one image, laid over each other."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from sst_napari.arrays import Array
from sst_napari.numbering import combinations_of, common_runs
from sst_napari.tree.regions import Regions


class CommonPieces:
    """The pieces that all the sets cut an image into. Nothing is computed until it is needed."""

    def __init__(self, sets: Sequence[Regions]) -> None:
        self._sets = sets

    @cached_property
    def has_first_borders(self) -> list[bool]:
        """Whether each set is the same as the first."""
        first = self._sets[0].labels
        return [own.labels is first or np.array_equal(own.labels, first) for own in self._sets]

    @property
    def regions(self) -> Regions:
        """The pieces, which need not be connected."""
        return self._cut[0]

    @property
    def leaves(self) -> list[Array]:
        """For each set, the superpixel that each piece lies in."""
        return self._cut[1]

    @cached_property
    def main_leaves(self) -> list[Array]:
        """For each set, the superpixel that covers most of each one of the first set."""
        tables = (sparse.csr_array((self.regions.areas, (self.leaves[0], x))) for x in self.leaves)
        return [table.argmax(axis=1) for table in tables]

    @cached_property
    def _cut(self) -> tuple[Regions, list[Array]]:
        first = self._sets[0]
        if all(self.has_first_borders):
            return first, [np.arange(first.count)] * len(self._sets)
        starts, lengths = common_runs(*(own.labels for own in self._sets))
        columns = [own.labels.ravel()[starts] for own in self._sets]
        pieces, members = combinations_of(columns)
        labels = pieces.astype(np.int32).repeat(lengths).reshape(first.labels.shape)
        return Regions(labels, first.spacing), [column[members] for column in columns]
