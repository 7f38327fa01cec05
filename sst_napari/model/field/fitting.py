"""The steps that train a U-Net on crops."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sst_napari.model.field.crops import Lesson, Lighting, cut_crop, relight
from sst_napari.model.field.targets import INSIDE, make_targets
from sst_napari.model.field.unet import UNet
from sst_napari.model.hardware import best_device, fast_precision

GUESSED = 0.25
"""A pixel that weighs less than this is a guess."""
Draw = Callable[[np.random.Generator], tuple[Lesson, float]]
"""Chooses the lesson of the next crop, and its zoom."""


@dataclass(frozen=True)
class Recipe:
    """How a network is trained."""

    steps: int
    crop: tuple[int, ...] = (128, 128)
    batch: int = 4
    rate: float = 0.004
    lighting: Lighting = Lighting()  # noqa: RUF009
    map_weights: tuple[float, float, float] = (1.0, 1.0, 3.0)
    favour_small: bool = True
    """Weigh pixels in and near small objects more. Without it, the maps are calibrated shares."""
    wide_borders: bool = True
    """Without them, even the thinnest object has an inside."""
    fade_guesses: bool = False
    """Drop a guess that the network contradicts, lest it learn by heart which few were marked."""
    seed: int = 0


class Fitting:
    """A run of training. Each step's crops depend only on the seed and the step, so it resumes."""

    def __init__(self, network: UNet, draw: Draw, recipe: Recipe) -> None:
        network.to(best_device(), memory_format=network.layout)  # type: ignore[call-overload]
        self.network, self.draw, self.recipe = network, draw, recipe
        inner = [p for p in network.parameters() if p.ndim > 1 and p is not network.head.weight]
        rest = [p for p in network.parameters() if p.ndim == 1 or p is network.head.weight]
        self.optimizers = Muon(inner), torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0)

    def loss(self, rng: np.random.Generator, draw: Draw | None = None) -> Tensor:
        """Compute the maps' cross-entropy, on a batch of the run's own lessons or of others."""
        pictures, targets, weights = (
            part.to(best_device()) for part in make_batch(draw or self.draw, self.recipe, rng)
        )
        with fast_precision():
            logits = self.network(pictures)
        if self.recipe.fade_guesses:
            doubt = (logits[:, [INSIDE]].detach().float().sigmoid() - targets[:, [INSIDE]]).abs()
            weights = torch.where(weights < GUESSED, weights * (1 - doubt) ** 4, weights)
        losses = functional.binary_cross_entropy_with_logits(
            logits.float(), targets, weights, reduction="none"
        )
        by_map = losses.flatten(2).mean((0, 2))
        return by_map @ by_map.new_tensor(self.recipe.map_weights)

    def step(self, index: int) -> float:
        """Take the step with this number, and return its loss."""
        recipe = self.recipe
        self.network.train().zero_grad()
        loss = self.loss(np.random.default_rng([recipe.seed, index]))
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        warm_up = min(100, recipe.steps / 20)
        share = min(1, (index + 1) / warm_up, (1 - index / recipe.steps) / 0.7)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = recipe.rate * share
            optimizer.step()
        return loss.item()


def make_batch(draw: Draw, recipe: Recipe, rng: np.random.Generator) -> Sequence[Tensor]:
    """Draw pictures, targets and weights. A target is the mean over the annotators who know it."""
    rows = []
    for _ in range(recipe.batch):
        lesson, zoom = draw(rng)
        picture, masks, trust = cut_crop(lesson, recipe.crop, zoom, rng)
        maps, radii = zip(
            *(make_targets(m, lesson.z_step, recipe.wide_borders) for m in masks), strict=True
        )
        votes = (masks >= 0).sum(0, dtype=np.float32)
        targets = torch.from_numpy(sum(maps) / np.maximum(votes, 1))
        weights = trust * torch.from_numpy(np.maximum(votes > 0, lesson.trust is not None))
        if recipe.favour_small:
            weights *= _emphasis(torch.from_numpy(np.max(radii, axis=0)))
        rows.append((relight(picture, recipe.lighting, rng), targets, weights[None]))
    return [torch.stack(column) for column in zip(*rows, strict=True)]


def _emphasis(radii: Tensor) -> Tensor:
    """Weigh a small object, and what lies round it, nearly as much as a large one."""
    weights = torch.where(radii > 0, (10 / radii).clamp(1, 4), 0.6)
    for axis in range(radii.ndim):
        for _ in range(2):
            weights = weights.maximum(weights.roll(1, axis)).maximum(weights.roll(-1, axis))
    return weights


class Muon(torch.optim.Optimizer):
    """Momentum whose update is made orthogonal (Jordan et al. 2024), for convolutions and matrices.

    torch's own takes only matrices, and works in bfloat16 even where that is very slow.
    """

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.1)
            update = weight.grad.lerp(momentum, 0.9).flatten(1)
            update = update / (update.norm() + 1e-12)
            with fast_precision():
                for _ in range(4):
                    gram = update @ update.T
                    mix = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                    update = torch.addmm(update, mix, update, beta=3.4445)
            weight.mul_(1 - 0.05 * group["lr"])
            weight.sub_(update.view(weight.shape), alpha=3 * group["lr"])
