"""The ways that the ranker's messages take among the cells of a segment."""

from typing import Any

import numpy as np
from scipy import sparse

from sst_napari.arrays import Array
from sst_napari.editing.patch import Patch
from sst_napari.editing.ties import Ties

HALF_OPEN = 0.1
"""The strength of a border that lets half of a message through."""
KIN = 12
"""A superpixel hears from this many of those that are most like it."""
RAYS = ((-1,), (0.25, 0.5, 0.7, 0.85), (1.2, 1.5))
"""Places opposite a cell, before it and behind it, as multiples of its offset from the point."""
AROUND, LEAST_AROUND = 0.35, 5
"""How far a cell looks along each axis: a share of that offset, and at least some grid steps."""


def links_of(ties: Ties) -> dict[str, sparse.csr_array]:
    """Build the ways that messages take among the cells of the segment and its superpixels.

    A cell hears its neighbours (`near`), apart for weak and strong borders, and places in line with
    the point or round itself (`sight`). A superpixel sums up its cells (`leaves`), and hears
    itself, those like it and those beside it (`kin`). All hear the gesture's two cells, the whole
    segment and the point's surroundings (`focus`). A receiver's kinds of message are consecutive
    rows.
    """
    patch, layout, inside = ties.patch, ties.layout, ties.patch.in_source
    ranks, areas = np.cumsum(inside) - 1, patch.cells.areas[inside]
    present, leaves = np.unique(patch.cell_leaves[inside], return_inverse=True)
    count, numbers, leaf_areas = len(areas), np.arange(len(areas)), np.bincount(leaves, areas)

    inner = inside[layout.one] & inside[layout.other]
    edges = ranks[patch.cells.edges[inner]]
    heads, tails = np.r_[edges, edges[:, ::-1]].T
    lengths = np.tile(patch.cells.edge_lengths[inner], 2)
    passing = np.tile(HALF_OPEN / (HALF_OPEN + layout.strengths[inner]), 2)
    shares = lengths / np.bincount(heads, lengths)[heads]
    near = [(heads, tails, shares * passing), (heads, tails, shares * (1 - passing))]

    own = np.arange(len(present))
    listeners, speakers, alike = ties.kinship.closest(present, KIN)
    kin = [
        (own, own, np.ones(len(own))),
        _means(listeners, speakers, alike**2 * np.sqrt(leaf_areas[speakers]), 1.0),
        _means(leaves[heads], leaves[tails], lengths * passing * (leaves[heads] != leaves[tails])),
    ]
    away = layout.to_nearest(layout.centres[inside], layout.place(patch.point)[None])
    anchor = -1 if patch.avoid is None else ranks[patch.cell_at(patch.avoid)]
    foci = numbers == ranks[ties.start], numbers == anchor, areas, areas / (away + 3) ** 3
    return {
        "near": _matrix(near, count, count),
        "sight": _sight(patch, ranks),
        "leaves": _matrix([_means(leaves, numbers, areas)], len(own), count),
        "kin": _matrix(kin, len(own), len(own)),
        "focus": _matrix([_means(0 * numbers, numbers, x) for x in foci], 1, count),
        "to_leaves": _matrix([(own, 0 * own, np.ones(len(own)))], len(own), 1),
        "to_cells": _matrix([(numbers, leaves, np.ones(count))], count, len(own)),
    }


def _sight(patch: Patch, ranks: Array) -> sparse.csr_array:
    """Link each cell to the places in `RAYS` and `AROUND`. Those off the segment stay silent."""
    cells, inside, here = patch.cells, patch.in_source, np.array(patch.place(patch.point))
    offsets, axes = (cells.centres[inside] - here)[:, None], np.diag(1 / cells.scale)
    away = np.linalg.norm(offsets * cells.scale, axis=2, keepdims=True)
    around = offsets + np.maximum(AROUND * away, LEAST_AROUND) * np.r_[axes, -axes]
    on_rays = offsets * np.concatenate(RAYS)[:, None]
    places = np.rint(here + np.concatenate([on_rays, around], axis=1)).astype(np.intp)
    on_grid = np.clip(places, 0, np.array(cells.labels.shape) - 1)
    senders = cells.labels[*np.moveaxis(on_grid, 2, 0)]
    sizes = np.array([*map(len, RAYS), 2 * len(here)])
    weights = (inside[senders] & (places == on_grid).all(axis=2)) / sizes.repeat(sizes)
    starts = np.r_[0, np.tile(sizes, len(senders)).cumsum()].astype(np.int32)
    columns = ranks[senders].clip(0).astype(np.int32)
    entries = weights.astype(np.float32).ravel(), columns.ravel(), starts
    return sparse.csr_array(entries, (len(starts) - 1, len(senders)))


def _means(rows: Array, columns: Array, weights: Array, slack: float = 1e-9) -> tuple[Array, ...]:
    return rows, columns, weights / (np.bincount(rows, weights)[rows] + slack)


def _matrix(kinds: list[Any], receivers: int, senders: int) -> sparse.csr_array:
    """Interleave several kinds of message, each given as rows, columns and weights."""
    entries = [(rows * len(kinds) + kind, *rest) for kind, (rows, *rest) in enumerate(kinds)]
    rows, columns, weights = map(np.concatenate, zip(*entries, strict=True))
    used = weights > 0
    places = rows[used].astype(np.int32), columns[used].astype(np.int32)
    shape = receivers * len(kinds), senders
    return sparse.csr_array((weights[used].astype(np.float32), places), shape)
