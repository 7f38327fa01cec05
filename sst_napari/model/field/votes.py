"""Training a U-Net to predict the share of annotators who mark each pixel."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sst_napari.model.field.crops import Lighting, cut_crop, relight
from sst_napari.model.field.fitting import Draw, Fitting, Recipe
from sst_napari.model.field.targets import INSIDE
from sst_napari.model.hardware import best_device, fast_precision

CROSS_ENTROPY = 10.0
"""Its weight beside the energy distance."""
LEVELS, SOFTNESS = 8, 0.3
"""The level sets that stand in for samples, and the width of their edges in log-odds."""
PLACE_HIDDEN = 0.1
"""The share of crops whose place is not told, so that pictures of any size can be segmented."""


def votes_recipe(images: int, object_size: float) -> Recipe:
    """Choose how to train: longer on more images, and on smaller crops for smaller objects."""
    side, batch = (64, 16) if object_size <= 24 else (128, 4)
    steps = int(np.clip(2.5 * images, 1500, 6000))
    return Recipe(steps, (side, side), batch, lighting=Lighting(0.3))


class VoteFitting(Fitting):
    """A run whose loss adds the energy distance of the samples to the pixels' cross-entropy.

    Cross-entropy alone is ruled by the large objects. The energy distance counts each crop once,
    and sees whether an object is there at all.
    """

    def loss(self, rng: np.random.Generator, draw: Draw | None = None) -> Tensor:
        pictures, marks, known = [], [], []
        for _ in range(self.recipe.batch):
            lesson, zoom = (draw or self.draw)(rng)
            picture, masks, trust = cut_crop(lesson, self.recipe.crop, zoom, rng)
            place = picture[3:] * (rng.random() > PLACE_HIDDEN)
            pictures.append(torch.cat([relight(picture[:3], self.recipe.lighting, rng), place]))
            marks.append(torch.from_numpy(masks > 0).flatten(1).float())
            known.append((torch.from_numpy(masks >= 0) * trust).flatten(1))
        with fast_precision():
            logits = self.network(torch.stack(pictures).to(best_device()))
        logits = logits[:, INSIDE].flatten(1).float()
        marked, weights = (
            torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(logits.device)
            for rows in (marks, known)
        )
        votes = weights.sum(1)
        shares = (marked * weights).sum(1) / votes.clamp(min=1e-6)
        entropy = functional.binary_cross_entropy_with_logits(logits, shares, votes.clamp(max=1))
        return CROSS_ENTROPY * entropy + soft_energy(logits, marked, weights)


def soft_energy(logits: Tensor, marked: Tensor, weights: Tensor) -> Tensor:
    """Compute the energy distance on 1 - IoU between a map's level sets and the annotators' masks.

    `logits` is (crops, pixels), and the others are (crops, annotators, pixels). The annotators'
    distance from each other is left out, since no network changes it.
    """
    levels = torch.logit((torch.arange(LEVELS, device=logits.device) + 0.5) / LEVELS)
    logits = logits.masked_fill(weights.amax(1) == 0, -1e2)
    sets = torch.sigmoid(((logits[:, None] - levels[:, None]) / SOFTNESS).clamp(min=-30))
    there = torch.sigmoid((logits.amax(1)[:, None] - levels) / SOFTNESS)
    marked = marked * weights
    shared, seen, sizes = sets @ marked.mT, sets @ weights.mT, marked.sum(2)[:, None]
    apart = torch.where(sizes > 0, 1 - shared / (seen + sizes - shared + 1e-6), there[..., None])
    readers = weights.amax(2)
    to_annotators = (apart.mean(1) * readers).sum(1) / readers.sum(1).clamp(min=1e-6)
    # Level sets are nested, so the IoU of two is the ratio of their areas.
    areas = sets.sum(2)
    between = (there[..., None] * (1 - areas[:, None] / (areas[..., None] + 1e-6))).triu(1)
    return 2 * (to_annotators.mean() - between.mean())
