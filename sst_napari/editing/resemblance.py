"""How much a patch's cells look alike. Unlike affinities, this varies within a superpixel."""

import numpy as np
from scipy import sparse

from sst_napari.arrays import Array
from sst_napari.editing.layout import Layout
from sst_napari.tree.evidence import APPEARANCE_MAPS, APPEARANCE_UNIT

NOISE = 0.08
"""Differences in appearance that are smaller than this hardly count."""


class Resemblance:
    """Each cell's mean of the tree's maps of appearance. Without maps, all cues are 0."""

    def __init__(self, layout: Layout) -> None:
        self.layout, patch = layout, layout.patch
        self._means = [self._pooled(known) for known in patch.tree.evidence.appearance]
        offsets = layout.centres - layout.place(patch.point)
        self._away = np.linalg.norm(offsets, axis=1)

    def _pooled(self, known: Array) -> Array:
        patch, cells = self.layout.patch, self.layout.patch.cells
        axes = zip(patch.grid, patch.tree.superpixels.shape, known.shape, strict=False)
        places = [np.arange(*part.indices(full)) * size // full for part, full, size in axes]
        flat = np.ravel_multi_index(np.ix_(*places), known.shape[:-1]).ravel()
        table = known.reshape(-1, known.shape[-1]).astype(np.float32)
        entries = np.ones(len(flat), np.float32), (cells.labels.ravel(), flat)
        sums = sparse.coo_array(entries, (cells.count, len(table))) @ table
        return np.asarray(sums.reshape(cells.count, -1) / (APPEARANCE_UNIT * cells.areas[:, None]))

    def cues(self, rivals: Array) -> list[Array]:
        """Compare each cell with the point, the segment, its neighbours and the `rivals`.

        Those are the cells that the piece would join, or the one that it must leave.
        """
        layout, patch = self.layout, self.layout.patch
        areas, rim = patch.cells.areas, layout.rim(rivals)
        is_start, own = np.arange(len(areas)) == patch.cell_at(patch.point), areas * patch.in_source
        sets = is_start, own / (self._away + 3) ** 4, own, areas * rivals / (self._away + 5) ** 2
        cues: list[Array] = []
        for means in self._means:
            start, near, whole, rival = (_unlikeness(means, weights) for weights in sets)
            gaps = np.linalg.norm(means[layout.one] - means[layout.other], axis=1)
            cues += [start, near, whole, rival, 2 * (near - whole), 2 * (near - rival)]
            cues += [np.log(layout.mean_along(gaps, True) + NOISE), layout.mean_along(gaps, rim)]
        return cues or [np.zeros_like(self._away)] * 8 * APPEARANCE_MAPS

    def guess_cues(self, meant: Array, others: Array) -> list[Array]:
        """Compare each cell with a guess and what lies round it, each an area in every cell."""
        cues: list[Array] = []
        for means in self._means:
            inner = _unlikeness(means, meant)
            outer = _unlikeness(means, others / (self._away + 5) ** 2)
            cues += [inner, outer, 2 * (inner - outer)]
        return cues or [np.zeros_like(self._away)] * 3 * APPEARANCE_MAPS


def _unlikeness(means: Array, weights: Array) -> Array:
    """Measure the log distance from each cell to a weighted mean of cells."""
    centre = np.einsum("c,cf->f", weights / (weights.sum() + 1e-12), means)
    return np.asarray(np.log(np.linalg.norm(means - centre, axis=1) + NOISE))
