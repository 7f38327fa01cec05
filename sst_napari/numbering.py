"""Labels as ranks, runs and combinations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sst_napari.arrays import Array, compiled
from sst_napari.errors import InputError


def whole_numbers(values: ArrayLike, name: str) -> Array:
    """Make an integer array, from integers or from floats that are whole."""
    array = np.asarray(values)
    if array.dtype.kind in "iu":
        return array
    if array.dtype.kind not in "bf" or not np.all(np.isfinite(array) & (array == array // 1)):
        raise InputError(f"{name} must hold whole numbers; fractions or text were found.")
    return array.astype(np.int64)


def common_runs(*images: Array) -> tuple[Array, Array]:
    """Find the flat start and the length of each run of pixels in which no image changes."""
    changes = np.zeros(images[0].size, bool)
    changes[:1] = True
    for flat in map(np.ravel, images):
        changes[1:] |= flat[1:] != flat[:-1]
    starts = np.flatnonzero(changes)
    return starts, np.diff(starts, append=len(changes))


def combinations_of(columns: Sequence[Array]) -> tuple[Array, Array]:
    """Rank each row's combination of labels from 0. Also returns a row that has each."""
    kinds = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, ranks = renumber(column)
        kinds = renumber(kinds * len(values) + ranks)[1].astype(np.int64)
    members = np.empty(kinds.max() + 1, np.int64)
    members[kinds] = np.arange(len(kinds))
    return kinds, members


def renumber(labels: Array) -> tuple[Array, Array]:
    """Return the distinct values in order, and the array with each replaced by its rank."""
    if labels.size == 0:
        return labels.ravel(), labels.astype(np.int32)
    lowest, highest = int(labels.min()), int(labels.max())
    if highest - lowest > 4 * labels.size + 2**16 or max(-lowest, highest) >= 2**31:
        values, ranks = np.unique(labels, return_inverse=True)
        return values, ranks.reshape(labels.shape).astype(np.int32)
    flat, present = np.asarray(labels, np.int32).ravel(), np.zeros(highest - lowest + 1, bool)
    _mark(flat, lowest, present)
    table, ranks = np.cumsum(present, dtype=np.int32) - 1, np.empty(labels.size, np.int32)
    _look_up(flat, lowest, table, ranks)
    return np.flatnonzero(present) + lowest, ranks.reshape(labels.shape)


@compiled
def _mark(labels: Array, lowest: int, present: Array) -> None:
    for label in labels:
        present[label - lowest] = True


@compiled
def _look_up(labels: Array, lowest: int, table: Array, found: Array) -> None:
    for index in range(len(labels)):
        found[index] = table[labels[index] - lowest]


def renumber_from_background(labels: Array) -> tuple[Array, Array]:
    """`renumber` for labels that are not negative, in which 0 stays 0 whether it occurs or not."""
    values, ranks = renumber(np.insert(labels.ravel(), 0, 0))
    return values, ranks[1:].reshape(labels.shape)
