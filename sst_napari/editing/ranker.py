"""A small network that scores candidate pieces. `benchmarks/train_ranker.py` makes its weights."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from sst_napari.arrays import Array

WEIGHTS = Path(__file__).with_name("ranker.safetensors")


@cache
def _layers() -> list[tuple[Array, Array]]:
    weights = load_file(WEIGHTS)
    return [(weights[f"{k}.weight"], weights[f"{k}.bias"]) for k in range(len(weights) // 2)]


def with_context(cues: Array) -> Array:
    """Each candidate's cues beside the mean of all, so that it is judged among its rivals."""
    return np.c_[cues, np.broadcast_to(cues.mean(axis=0), cues.shape)]


def score_candidates(cues: Array) -> Array:
    """Higher for a piece that is more likely what the gesture meant."""
    hidden = with_context(cues)
    for weight, bias in _layers()[:-1]:
        hidden = np.maximum(hidden @ weight.T + bias, 0)
    scores: Array = hidden @ _layers()[-1][0][0]
    return scores
