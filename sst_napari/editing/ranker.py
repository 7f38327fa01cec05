"""A small graph network that gives each cell of a segment its log-odds of being meant.

`benchmarks/train_ranker.py` makes its weights.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from sst_napari.arrays import Array

WEIGHTS = Path(__file__).with_name("ranker.safetensors")
LAYERS, BLOCK = 3, 16
"""The layers in each of the two stages, and the rows that are multiplied at a time."""


@cache
def shipped_weights() -> dict[str, Array]:
    """Read the weights that come with the package."""
    return load_file(WEIGHTS)


def _in_blocks(rows: Array, matrix: Array) -> Array:
    """Multiply a few rows at a time, so that BLAS stays on one thread.

    On a busy machine its threads wait for each other, which makes a gesture ten times as slow.
    """
    whole, width = len(rows) // BLOCK * BLOCK, matrix.shape[1]
    product = np.empty((len(rows), width), np.float32)
    blocks = rows[:whole].reshape(-1, BLOCK, len(matrix))
    np.matmul(blocks, matrix, out=product[:whole].reshape(-1, BLOCK, width))
    np.matmul(rows[whole:], matrix, out=product[whole:])
    return product


def run_stage(
    stage: str,
    weights: Mapping[str, Any],
    links: Mapping[str, Any],
    cues: Any,
    cells: Any,
    multiply: Callable[[Any, Any], Any] = _in_blocks,
    rectify: Callable[[Any], Any] = lambda values: np.maximum(values, 0),
) -> tuple[Any, Any]:
    """Run half of the network on NumPy's arrays or, to train it, on torch's.

    Parameters
    ----------
    stage : "first" or "second"
    weights : the network's matrices
    links : sparse matrices, as from `links_of`, or those of several patches along a diagonal
    cues : (cells, cues) array
    cells : what the stage before returned first, or 0
    multiply, rectify : the matrix product, and what sets negative values to 0

    Returns
    -------
    cells : (cells, width) array
    logits : (cells,) array
    """

    def through(name: str, values: Any) -> Any:
        matrix = weights[f"{stage}.{name}"]
        return multiply(values.reshape(-1, len(matrix)), matrix)

    cells = cells + through("start", rectify(through("cues", cues) + weights[f"{stage}.bias"]))
    for k in range(LAYERS):
        shared = through(f"{k}.focus", links["focus"] @ cells) + weights[f"{stage}.{k}.bias"]
        wide = through(f"{k}.kin", links["kin"] @ (links["leaves"] @ cells))
        far = links["to_cells"] @ (wide + links["to_leaves"] @ shared)
        seen = through(f"{k}.sight", links["sight"] @ through(f"{k}.shown", cells))
        close = through(f"{k}.own", cells) + through(f"{k}.near", links["near"] @ cells)
        cells = cells + through(f"{k}.out", rectify(close + seen + far))
    return cells, through("score", cells)[:, 0]
