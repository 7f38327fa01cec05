"""Checks on the arrays that a tree is made from."""

import numpy as np
from numpy.typing import ArrayLike

from sst_napari.arrays import Array
from sst_napari.errors import MAX_SUPERPIXELS, MAX_VOXELS, InputError, check_pixels
from sst_napari.numbering import whole_numbers
from sst_napari.tree.regions import Regions, Spacing


def check_superpixel_count(count: int) -> None:
    """Refuse a count past the limit."""
    if not 1 <= count <= MAX_SUPERPIXELS:
        raise InputError(f"A tree takes 1 to {MAX_SUPERPIXELS:,} superpixels, not {count:,}.")


def check_draws(count: int, seed: int | None) -> None:
    """Refuse a negative number of samples, or seed."""
    if count < 0 or (seed is not None and seed < 0):
        raise InputError("The number of samples and the seed cannot be negative.")


def check_children(children: ArrayLike) -> Array:
    """Check children, or a SciPy linkage, and return them as (M - 1, 2) integers."""
    array = np.asarray(children)
    if array.size == 0:
        return np.empty((0, 2), np.int64)
    if array.ndim != 2 or array.shape[1] not in (2, 4):
        raise InputError(f"children has shape {array.shape}; pass (M-1, 2) or a SciPy linkage.")
    array = np.array(whole_numbers(array[:, :2], "children"), np.int64, order="C")
    leaves = len(array) + 1
    check_superpixel_count(leaves)
    in_order = np.all(array < leaves + np.arange(leaves - 1)[:, None])
    if not in_order or not np.array_equal(np.sort(array.ravel()), np.arange(2 * leaves - 2)):
        raise InputError(
            "children is not a binary tree; name every node but the root once, with row k as "
            "node M+k and children before their parents."
        )
    return array


def check_superpixels(superpixels: ArrayLike | Regions, leaves: int, spacing: Spacing) -> Regions:
    """Check superpixels that count from 0 or from 1, and return them as regions from 0."""
    if isinstance(superpixels, Regions):
        return superpixels if spacing is None else Regions(superpixels.labels, spacing)
    labels = whole_numbers(superpixels, "superpixels")
    if labels.ndim == 2:
        check_pixels("superpixels", *labels.shape)
    elif labels.ndim == 0 or not 0 < labels.size <= MAX_VOXELS:
        raise InputError(
            f"superpixels has shape {labels.shape}; pass an array of 1 to {MAX_VOXELS:,} voxels."
        )
    lowest, highest = int(labels.min()), int(labels.max())
    if lowest in (0, 1) and highest - lowest + 1 == leaves:
        regions = Regions((labels - 1 if lowest else labels).astype(np.int32), spacing)
        if regions.areas.all():
            return regions
    raise InputError(
        f"The tree has {leaves} leaves and superpixels runs from {lowest} to {highest}; "
        f"use each of 0 to {leaves - 1} at least once."
    )


def check_marginals(marginals: ArrayLike, leaves: int) -> Array:
    """Check the marginals of all nodes or of the internal ones, and return those of all."""
    array = np.array(marginals, float)
    if array.shape == (leaves - 1,):
        array = np.r_[np.ones(leaves), array]
    if array.shape != (2 * leaves - 1,) or not np.all((array >= 0) & (array <= 1)):
        raise InputError(
            f"marginals must be {2 * leaves - 1} probabilities, or {leaves - 1} for the internal "
            "nodes alone, each from 0 to 1."
        )
    array[:leaves] = 1
    return array
