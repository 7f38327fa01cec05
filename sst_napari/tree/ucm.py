"""Ultrametric contour maps (Arbeláez et al., 2011) as leaves and a starting tree."""

import numpy as np

from sst_napari.arrays import Array
from sst_napari.numbering import renumber
from sst_napari.tree.linkage import link_regions
from sst_napari.tree.regions import Regions, connected_pieces

PAPER_LEAVES = 100


def ucm_regions(ucm: Array, level: float) -> Array:
    """Label from 0 the regions that are left when contours up to `level` are erased."""
    return renumber(connected_pieces(ucm <= level)[1::2, 1::2])[1]


def ucm_hierarchy(ucm: Array, leaves: int = PAPER_LEAVES) -> tuple[Regions, Array, Array]:
    """Find the finest regions that are at most `leaves`, with their merges and their levels."""
    levels = np.unique(ucm)
    low, high = 0, len(levels) - 1
    while low < high:
        middle = (low + high) // 2
        few = ucm_regions(ucm, levels[middle]).max() < leaves
        low, high = (low, middle) if few else (middle + 1, high)
    regions = Regions(ucm_regions(ucm, levels[low]))
    one, other = (np.divmod(side, regions.labels.shape[1]) for side in regions.cracks)
    strengths = ucm[one[0] + other[0] + 1, one[1] + other[1] + 1]
    sums = np.bincount(regions.crack_edges, strengths, len(regions.edges)).astype(float)
    adjacent = np.ones(len(sums), bool)
    children, costs = link_regions(
        regions.areas, regions.edges, adjacent, sums, regions.edge_lengths, 1.0, 0.0
    )
    return regions, children, np.minimum(np.exp(costs), 1)
