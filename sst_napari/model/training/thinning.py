"""Batches for the pair network: a few superpixels from each of several scenes.

All pairs of 48 superpixels cost a seventeenth of those of 200, and teach nearly as much. The
network also learns less by heart, since it never sees the same scene twice.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

KEPT, SCENES = 48, 4
"""The superpixels that are kept of a scene, and the scenes in a batch."""
HIDDEN_SHARE = 0.3
"""The share of the backbone's features that is hidden throughout a scene."""


def thinned(cues: dict[str, Tensor], random: np.random.Generator) -> dict[str, Tensor]:
    """Keep some superpixels, large ones more often. Each then also stands for those left out."""
    count, chances = len(cues["areas"]), cues["areas"].sqrt().numpy()
    for _ in range(4):  # What the surest superpixels cannot take goes to the others.
        chances = np.minimum(chances * KEPT / chances.sum(), 1)
    kept = torch.from_numpy(np.sort(np.argsort(random.random(count) / chances)[:KEPT]))
    numbers = torch.full((count,), -1).index_put((kept,), torch.arange(len(kept)))
    rows = torch.from_numpy(np.flatnonzero((numbers >= 0).numpy()[cues["pairs"].numpy()].all(0)))
    pairs, stands_for = cues["pairs"][:, rows], torch.from_numpy(1 / chances)
    features, mean = cues["features"][kept].float(), cues["features"].float().mean(0)
    shown = functional.dropout(torch.ones_like(mean), HIDDEN_SHARE)
    return {
        "pairs": numbers[pairs],
        "features": features * shown,
        "centred": (features - mean) * shown,
        "regions": cues["regions"][kept],
        "areas": (cues["areas"] * stands_for)[kept],
        "groups": cues["groups"][kept].unique(return_inverse=True)[1],
        "between": cues["between"][rows],
        "reach": cues["reach"][rows] * stands_for[pairs.flip(0).T],
        "sums": cues["sums"][:, rows] * stands_for[pairs].prod(0),
    }


def side_by_side(scenes: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Join the cues of several scenes, with no pairs between them."""
    starts = np.cumsum([0, *(len(scene["areas"]) for scene in scenes[:-1])]).tolist()
    moved = [
        scene | {name: scene[name] + start for name in ("pairs", "groups")}
        for scene, start in zip(scenes, starts, strict=True)
    ]
    return {
        name: torch.cat([scene[name] for scene in moved], dim=int(name in ("pairs", "sums")))
        for name in scenes[0]
    }
