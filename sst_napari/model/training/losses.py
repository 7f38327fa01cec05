"""The losses of the decoder and of the pair network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sst_napari.model.hardware import best_device, fast_precision, feature_type
from sst_napari.model.training.store import StoredView

CROP, BATCH = 192, 4
ENTROPY = 0.1
"""The weight of the cross-entropy beside the Hellinger distance, for scenes."""


def border_loss(
    decoder: nn.Module,
    backbone: nn.Module | None,
    views: Sequence[StoredView],
    objects: bool,
    random: np.random.Generator | None = None,
) -> Tensor:
    """Compute the cross-entropy on a crop of each view or, without `random`, on a whole one."""
    sizes = np.array([view.size() for view in views])
    size = np.minimum(sizes.min(axis=0), CROP) if random else sizes[0]
    # Corners are drawn past the edges and clipped, so that the rim is seen often enough.
    corners = 32 * random.integers(-1, (sizes - size) // 32 + 2) if random else 0 * sizes
    corners = np.clip(corners, 0, sizes - size)
    crops = [view.crop(*corner, *size) for view, corner in zip(views, corners, strict=True)]
    pixels, targets, *maps = (
        torch.stack(part).permute(0, 3, 1, 2).to(best_device()) for part in zip(*crops, strict=True)
    )
    pixels, targets = pixels.to(feature_type()), targets / 255
    with fast_precision():
        features = backbone(pixels) if backbone else [level.to(feature_type()) for level in maps]
        logits = decoder(pixels, features)
    used = 3 if objects else 1
    errors = functional.binary_cross_entropy_with_logits(
        logits[:, :used].float(), targets[:, :used], reduction="none"
    )
    return (errors * targets[:, 3:]).sum() / targets[:, 3:].sum().clamp(min=1)


def hellinger_loss(logits: Tensor, sums: Tensor) -> Tensor:
    """Compute the squared Hellinger distance, given weighted sums a, b and the weight itself."""
    together, apart = ((functional.logsigmoid(sign * logits) / 2).exp() for sign in (1, -1))
    return (sums[2] - sums[0] * together - sums[1] * apart).sum() / sums[2].sum().clamp(min=1e-12)


def pair_loss(network: nn.Module, cues: dict[str, Tensor], entropy: float = 0.0) -> Tensor:
    """Compute the last stage's distance.

    Training adds some of the earlier stages', and `entropy` times the cross-entropy.
    """
    cues = {name: value.to(best_device()) for name, value in cues.items()}
    with fast_precision():
        stages = network(cues)
    if not network.training:
        return hellinger_loss(stages[-1], cues["sums"])
    *earlier, last = (
        hellinger_loss(logits, cues["sums"]) + entropy * _cross_entropy(logits, cues["sums"])
        for logits in stages
    )
    return last + 0.3 * sum(earlier)


def _cross_entropy(logits: Tensor, sums: Tensor) -> Tensor:
    """Compute the cross-entropy, which still has a slope where the network is sure and wrong."""
    best = sums[0] ** 2 / (sums[0] ** 2 + sums[1] ** 2).clamp(min=1e-30)
    total = functional.binary_cross_entropy_with_logits(logits, best, sums[2], reduction="sum")
    return total / sums[2].sum().clamp(min=1e-12)
