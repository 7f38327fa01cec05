"""A small network that scores candidate pieces. `benchmarks/train_ranker.py` makes its weights."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from sst_napari.arrays import Array

WEIGHTS = Path(__file__).with_name("ranker.safetensors")


@cache
def _shipped() -> dict[str, Array]:
    return load_file(WEIGHTS)


def with_context(cues: Array) -> Array:
    """Each candidate's cues beside the mean of all, so that it is judged among its rivals."""
    return np.hstack([cues, np.broadcast_to(cues.mean(axis=0), cues.shape)])


def score_candidates(cues: Array, weights: dict[str, Array] | None = None) -> Array:
    """Higher for a piece that is more likely what the gesture meant."""
    weights, hidden = weights or _shipped(), with_context(cues)
    for layer in (0, 1):
        hidden = np.maximum(hidden @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"], 0)
    scores: Array = hidden @ weights["2.weight"][0]
    return scores
