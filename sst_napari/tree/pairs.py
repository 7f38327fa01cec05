"""Sparse pairs of superpixels, and sums over them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.spatial import KDTree

from sst_napari.arrays import Array
from sst_napari.tree.regions import Regions, unique_pairs
from sst_napari.tree.structure import common_ancestors, cut_into

ALL_PAIRS_UP_TO = 320
FAR_PAIRS = 150_000
NEAR_PARTNERS = 10


class Scorer(Protocol):
    """Sums a = Σ√q and b = Σ√(1 - q) over pixel pairs, where q is their chance to be together."""

    def node_sums(self, children: Array) -> Array:
        """Sum over the pairs that each internal node merges, as (2, M - 1)."""

    def group_sums(self, groups: Array) -> Array:
        """Sum over the pairs between groups of superpixels, numbered from 0, as (2, G, G)."""


@dataclass(frozen=True)
class PairSums:
    """A scorer made of the sums, of shape (2, P), for each of P pairs of superpixels."""

    pairs: Array
    sums: Array

    def node_sums(self, children: Array) -> Array:
        """Sum over the pairs that each internal node merges."""
        rows = common_ancestors(children, self.pairs[:, 0], self.pairs[:, 1]) - len(children) - 1
        return np.stack([np.bincount(rows, part, len(children)) for part in self.sums]).astype(
            float
        )

    def group_sums(self, groups: Array) -> Array:
        """Sum over the pairs between groups of superpixels."""
        count = groups.max() + 1
        cells = groups[self.pairs[:, 0]] * count + groups[self.pairs[:, 1]]
        table = np.stack([np.bincount(cells, part, count**2) for part in self.sums])
        table = table.reshape(-1, count, count).astype(float)
        both_ways: Array = table + table.transpose(0, 2, 1)
        return both_ways


@dataclass(frozen=True)
class Affinities:
    """For some pairs of superpixels, the chance that they share a segment."""

    pairs: Array
    """(P, 2), with the lower superpixel first. Every adjacent pair is among them."""
    values: Array
    weights: Array
    """The number of pixel pairs that each stands for."""

    def scorer(self) -> PairSums:
        """Make the scorer whose q are these chances."""
        values = self.values.astype(float)
        return PairSums(self.pairs, self.weights * np.sqrt([values, 1 - values]))


@dataclass(frozen=True)
class Pairing:
    """Which pairs to look at, so that their number grows no faster than the superpixels'."""

    pairs: Array
    edge_rows: Array
    """The row in `pairs` of each of the regions' edges."""
    groups: Array
    """Each superpixel's group of neighbours, which one landmark stands for."""
    reach: Array
    """(P, 2): the area that the second stands for as seen from the first, and the reverse."""
    weights: Array
    """The number of pixel pairs that each stands for."""


def choose_pairs(regions: Regions, hierarchy: Array, *, far: bool = True) -> Pairing:
    """Choose all pairs of a few superpixels; among many, near pairs and pairs with landmarks.

    Landmarks are the largest superpixels of the groups in a cut of `hierarchy`. Without `far`
    there are none: small objects have nothing to do with distant ones.
    """
    count, areas = regions.count, regions.areas
    wanted = count if count <= ALL_PAIRS_UP_TO else int(np.clip(FAR_PAIRS // count, 8, 200))
    groups = cut_into(hierarchy, wanted if far else 1)
    by_size = np.lexsort((areas, groups))
    landmarks = by_size[np.cumsum(np.bincount(groups)) - 1] if far else by_size[:0]
    centres = regions.centres * regions.scale
    nearest = KDTree(centres).query(centres, min(NEAR_PARTNERS + 1, count))[1]
    partners = np.c_[nearest.reshape(count, -1), np.tile(landmarks, (count, 1))]
    own = np.broadcast_to(np.arange(count)[:, None], partners.shape)
    distinct = own != partners
    is_near = np.broadcast_to(np.arange(partners.shape[1]) < nearest.size // count, own.shape)
    one, other = np.r_[regions.edges, np.c_[own[distinct], partners[distinct]]].T
    pairs, rows = unique_pairs(one, other, count)
    near = np.bincount(rows, np.r_[np.ones(len(regions.edges)), is_near[distinct]], len(pairs)) > 0

    stands_for = np.zeros(count)
    stands_for[landmarks] = np.bincount(groups, areas)[groups[landmarks]]
    seen = pairs[:, ::-1]
    reach = np.maximum(stands_for[seen], near[:, None] * areas[seen])
    weights = (areas[pairs] * reach).sum(axis=1) / 2
    return Pairing(pairs, rows[: len(regions.edges)], groups, reach, weights)
