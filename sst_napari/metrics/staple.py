"""STAPLE: a consensus of masks that weighs each reader by how reliable they prove to be."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sst_napari.arrays import Array

MAX_ROUNDS, TOLERANCE = 1000, 1e-8
TINY = 1e-12


class Staple(NamedTuple):
    """What STAPLE estimates."""

    chances: Array
    """Each cell's chance of being in the true mask."""
    sensitivities: Array
    specificities: Array
    """Each reader's chance of marking a pixel that is in it, and of sparing one that is not."""


def estimate_staple(readers: Array, areas: Array) -> Staple:
    """Estimate the true mask and the readers' reliability by expectation maximisation.

    As in ITK, the first estimate is the share of votes, and the prior is its mean.

    Parameters
    ----------
    readers : (readers, cells) array of int
        Above 0 is marked, and a negative value is unlabelled and counts for nothing.
    areas : (cells,) array of float
        The pixels in each cell.

    References
    ----------
    S. Warfield, K. Zou and W. Wells, "Simultaneous Truth and Performance Level Estimation
    (STAPLE)", IEEE Transactions on Medical Imaging 23(7), 2004.
    """
    marked, spared = (readers > 0).astype(float), (readers == 0).astype(float)
    known = marked + spared
    seen = known.any(axis=0)
    chances = marked.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    prior = chances @ areas / max(seen @ areas, 1)
    rates = np.zeros((2, len(readers)))
    for _ in range(MAX_ROUNDS):
        inside, outside, before = chances * areas, (1 - chances) * areas, rates
        hits = [marked @ inside, spared @ outside]
        chances_to_hit = [known @ inside, known @ outside]
        rates = np.clip(np.divide(hits, np.maximum(chances_to_hit, TINY)), TINY, 1 - TINY)
        for_marked, for_spared = np.log(rates / (1 - rates[::-1]))
        chances = expit(logit(prior) + for_marked @ marked - for_spared @ spared) * seen
        if np.abs(rates - before).max() < TOLERANCE:
            break
    return Staple(chances, *rates)
