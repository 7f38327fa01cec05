"""What a scene looks like from place to place, in few enough numbers to keep with its tree."""

import numpy as np
import torch
from torch import Tensor

from sst_napari.arrays import Array
from sst_napari.model.maps import Maps
from sst_napari.tree.evidence import APPEARANCE_UNIT

COMPONENTS = {0: 12, 2: 24}
"""How many are kept of the backbone's finest map, and of the one at a stride of 16."""
SAMPLED, ITERATIONS = 300, 3


def appearance_of(maps: Maps) -> tuple[Array, ...]:
    """Reduce two of the backbone's maps to their principal components; see `Evidence`."""
    if len(maps.tiles) > 1:
        return ()
    features = maps.tiles[0].features()
    return tuple(_reduced(features[level][0], count) for level, count in COMPONENTS.items())


def _reduced(features: Tensor, count: int) -> Array:
    """Project (C, H, W) features on their main subspace, which power iteration finds.

    In double precision, the rounded result does not depend on the number of threads.
    """
    table = features.permute(1, 2, 0).flatten(0, 1).to(torch.float64, copy=True)
    table -= table.mean(dim=0)
    sample = table[:: max(len(table) // SAMPLED, 1)]
    basis = torch.from_numpy(np.random.default_rng(0).standard_normal((len(features), count)))
    for _ in range(ITERATIONS):
        basis = torch.linalg.qr(sample.T @ (sample @ basis)).Q
    reduced = table @ basis
    reduced *= APPEARANCE_UNIT / (reduced.square().sum(dim=1).mean().sqrt() + 1e-6)
    rounded = reduced.round().clamp(-127, 127).unflatten(0, features.shape[1:])
    return np.asarray(rounded.numpy(), np.int8)
