"""Two small networks: one scores the cells of a segment, and one the candidate pieces.

`benchmarks/train_ranker.py` makes their weights.
"""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from sst_napari.arrays import Array

WEIGHTS = Path(__file__).with_name("ranker.safetensors")


@cache
def weights() -> dict[str, Array]:
    """The shipped weights. Training replaces them in this very dictionary."""
    return load_file(WEIGHTS)


def with_context(cues: Array) -> Array:
    """Each candidate's cues beside the mean of all, so that it is judged among its rivals."""
    return np.hstack([cues, np.broadcast_to(cues.mean(axis=0), cues.shape)])


def score_cells(cues: Array) -> Array:
    """Each cell's log-odds of belonging with a gesture's point."""
    return _run("cells", cues)


def score_candidates(cues: Array) -> Array:
    """Higher for a piece that is more likely what the gesture meant."""
    return _run("pieces", with_context(cues))


def _run(network: str, hidden: Array) -> Array:
    for layer in range(3):
        name = f"{network}.{layer}"
        hidden = hidden @ weights()[f"{name}.weight"].T + weights()[f"{name}.bias"]
        hidden = np.maximum(hidden, 0) if layer < 2 else hidden[:, 0]
    return hidden
