"""A small graph network that gives each cell of a segment its log-odds of being meant.

`benchmarks/train_ranker.py` makes its weights.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from scipy import sparse

from sst_napari.arrays import Array
from sst_napari.editing.ties import Ties

WEIGHTS = Path(__file__).with_name("ranker.safetensors")
LAYERS, BLOCK = 4, 16
HALF_OPEN = 0.1
"""The strength of a border that lets half of a message through."""
KIN = 12
"""A superpixel hears from this many of those that are most like it."""


@cache
def shipped_weights() -> dict[str, Array]:
    """Read the weights that come with the package."""
    return load_file(WEIGHTS)


def _in_blocks(rows: Array, matrix: Array) -> Array:
    """Multiply a few rows at a time, so that BLAS stays on one thread.

    On a busy machine its threads wait for each other, which makes a gesture ten times as slow.
    """
    whole = len(rows) // BLOCK * BLOCK
    blocks = rows[:whole].reshape(-1, BLOCK, len(matrix)) @ matrix
    return np.concatenate([blocks.reshape(-1, matrix.shape[1]), rows[whole:] @ matrix])


def score_cells(
    weights: Mapping[str, Any],
    links: Mapping[str, Any],
    cues: Any,
    multiply: Callable[[Any, Any], Any] = _in_blocks,
    rectify: Callable[[Any], Any] = lambda values: np.maximum(values, 0),
) -> Any:
    """Run the network on NumPy's arrays or, to train it, on torch's.

    Parameters
    ----------
    weights : the network's matrices
    links : sparse matrices, as from `links_of`, or those of several patches along a diagonal
    cues : (cells, cues) array
    multiply, rectify : the matrix product, and what sets negative values to 0
    """

    def through(name: str, values: Any) -> Any:
        return multiply(values.reshape(-1, len(weights[name])), weights[name])

    cells = through("start", rectify(through("cues", cues) + weights["cues.bias"]))
    for layer in range(LAYERS):
        shared = through(f"{layer}.focus", links["focus"] @ cells) + weights[f"{layer}.bias"]
        wide = through(f"{layer}.kin", links["kin"] @ (links["leaves"] @ cells))
        far = links["to_cells"] @ (wide + links["to_leaves"] @ shared)
        close = through(f"{layer}.own", cells) + through(f"{layer}.near", links["near"] @ cells)
        cells = cells + through(f"{layer}.out", rectify(close + far))
    return through("score", cells)[:, 0]


def links_of(ties: Ties) -> dict[str, sparse.csr_array]:
    """Build the ways that messages take among the cells of the segment and its superpixels.

    A cell hears its neighbours (`near`), apart for weak and strong borders. A superpixel sums up
    its cells (`leaves`), and hears itself, those like it and those beside it (`kin`). All hear the
    gesture's two cells, the whole segment and the point's surroundings (`focus`). A receiver's
    kinds of message are consecutive rows.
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
        "leaves": _matrix([_means(leaves, numbers, areas)], len(own), count),
        "kin": _matrix(kin, len(own), len(own)),
        "focus": _matrix([_means(0 * numbers, numbers, x) for x in foci], 1, count),
        "to_leaves": _matrix([(own, 0 * own, np.ones(len(own)))], len(own), 1),
        "to_cells": _matrix([(numbers, leaves, np.ones(count))], count, len(own)),
    }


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
