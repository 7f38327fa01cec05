"""Random crops of annotated pictures: moved, turned, zoomed, bent and lit anew."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sst_napari.arrays import Array


@dataclass(frozen=True)
class Lesson:
    """A picture (*shape, 3) of 8 bits, with each annotator's mask (annotators, *shape).

    In a mask, 0 is background and a negative label is unknown, which teaches nothing.
    """

    picture: Array
    masks: Array
    trust: Array | None = None
    """Each pixel's weight, from 0 to 1, where some labels are only guesses. By default 1."""
    z_step: float = 1.0
    """Between a volume's planes, in pixels."""

    @cached_property
    def anchors(self) -> Array:
        """Positions (N, axes) to centre crops on: a few in each object, whatever its size."""
        guessed = self.trust is not None and self.trust.min() < 1
        where = np.flatnonzero((self.masks >= 0) & (self.trust == 1) if guessed else self.masks > 0)
        if not len(where):
            return np.array([[size // 2 for size in self.masks.shape[1:]]])
        labels = self.masks.ravel()[where]
        chances = np.bincount(labels)[labels] ** -0.75
        chosen = np.random.default_rng(0).choice(where, 2000, p=chances / chances.sum())
        return np.stack(np.unravel_index(chosen, self.masks.shape)[1:], axis=1)


@dataclass(frozen=True)
class Lighting:
    """How far a crop's intensities are changed."""

    strength: float = 0.5
    """Scales the changes of contrast, shading, sharpness and noise."""
    inverted: float = 0.0
    recoloured: float = 0.0
    """The shares of crops that are inverted, and whose signal moves to other channels."""


def cut_crop(
    lesson: Lesson, shape: Sequence[int], zoom: float, rng: np.random.Generator
) -> tuple[Tensor, Array, Tensor]:
    """Cut a picture (3, *shape) in [0, 1], its masks, and its trust, which is 0 in padding."""
    size = np.array(lesson.masks.shape[1:])
    offsets = _offsets(shape, zoom, rng)
    axes = tuple(range(len(shape)))
    reach = offsets.abs().amax(axes).numpy()
    centre = rng.uniform(0, size)
    if rng.random() < 0.7:
        centre = rng.choice(lesson.anchors) + rng.uniform(-0.8, 0.8, len(size)) * reach
    margin = np.minimum(np.minimum(reach, np.array(shape) / 2 / zoom), size / 2)
    centre = np.clip(centre, margin, size - margin).round()
    start = np.maximum(centre - reach - 2, 0).astype(int)
    stop = np.minimum(centre + reach + 3, size).astype(int)
    window = tuple(map(slice, start, stop, strict=True))
    scale = torch.tensor(2 / (stop - start), dtype=torch.float32)
    grid = ((offsets + torch.tensor(centre - start, dtype=torch.float32)) * scale - 1).flip(-1)

    picture = torch.tensor(lesson.picture[window]).movedim(-1, 0)[None].float() / 255
    if zoom < 0.7:
        smaller = np.ceil((stop - start) * min(1, 1.3 * zoom)).astype(int).tolist()
        mode = "bilinear" if len(shape) == 2 else "area"
        picture = functional.interpolate(picture, smaller, mode=mode, antialias=len(shape) == 2)
    picture = functional.grid_sample(picture, grid[None], "bilinear", "reflection", False)

    def nearest(planes: Array) -> Tensor:
        values = torch.tensor(planes[(slice(None), *window)], dtype=torch.float32)
        return functional.grid_sample(values[None], grid[None], "nearest", "reflection", False)[0]

    trust = (grid.abs().amax(-1) <= 1).float()
    if lesson.trust is not None:
        trust *= nearest(lesson.trust[None])[0]
    return picture[0], nearest(lesson.masks).numpy().astype(np.int32), trust


def _offsets(shape: Sequence[int], zoom: float, rng: np.random.Generator) -> Tensor:
    """Draw each crop pixel's offset from the centre, (*shape, axes). The last two axes turn."""
    count = len(shape)
    matrix = np.diag(rng.choice([-1.0, 1.0], count) / zoom)
    # A crop at its own size is not interpolated, so that the network also sees true noise.
    plain = zoom == 1
    angle = rng.uniform(0, 2 * np.pi)
    if plain or rng.random() < 0.5:
        angle = rng.integers(4) * np.pi / 2
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = 1 if plain else np.exp(rng.normal(0, 0.1))
    matrix[-2:, -2:] = turn @ matrix[-2:, -2:] * [stretch, 1 / stretch]
    lines = [torch.arange(size) - (size - 1) / 2 for size in shape]
    offsets = torch.stack(torch.meshgrid(*lines, indexing="ij"), -1)
    if not plain and rng.random() < 0.4:
        offsets = offsets + 3 * smooth_noise(count, shape, 5, rng).movedim(0, -1)
    return offsets @ torch.tensor(matrix.T, dtype=torch.float32)


def smooth_noise(count: int, shape: Sequence[int], knots: int, rng: np.random.Generator) -> Tensor:
    """Draw Gaussian noise (count, *shape), smooth between `knots` places along each axis."""
    coarse = torch.from_numpy(rng.standard_normal((1, count, *[knots] * len(shape)), np.float32))
    mode = "bilinear" if len(shape) == 2 else "trilinear"
    return functional.interpolate(coarse, tuple(shape), mode=mode, align_corners=True)[0]


def relight(picture: Tensor, lighting: Lighting, rng: np.random.Generator) -> Tensor:
    """Show the picture as another microscope, stain or exposure might have shown it."""
    shape, strength = picture.shape[1:], lighting.strength
    grey = torch.equal(picture[0], picture[1]) and torch.equal(picture[0], picture[2])
    if grey or rng.random() < lighting.recoloured / 2:
        picture = picture.mean(0, keepdim=True)

    def draw(spread: float, count: int = 1) -> Tensor:
        values = rng.normal(0, spread * strength, (count, *[1] * len(shape)))
        return torch.tensor(values, dtype=torch.float32)

    def noise(count: int) -> Tensor:
        return torch.from_numpy(rng.standard_normal((count, *shape), np.float32))

    if rng.random() < 0.8:
        channels = len(picture)
        picture = picture.clamp(min=1e-4) ** (draw(0.22) + draw(0.1, channels)).exp()
        middle = picture.mean()
        picture = (picture - middle) * (draw(0.3) + draw(0.08, channels)).exp()
        picture += middle * draw(0.1, channels).exp() + draw(0.05).abs()
    if rng.random() < 0.3:
        gain, haze = smooth_noise(2, shape, int(rng.integers(2, 6)), rng)
        picture = picture * (gain * draw(0.3)).exp() + (haze * draw(0.08)).abs()
    if rng.random() < 0.15 * strength:
        coarse = [max(1, round(size / rng.uniform(1.3, 2.5))) for size in shape]
        mode = "bilinear" if len(shape) == 2 else "trilinear"
        picture = functional.interpolate(picture[None], coarse, mode=mode)
        picture = functional.interpolate(picture, tuple(shape), mode=mode)[0]
    if rng.random() < 0.3:
        shot = (picture.clamp(min=0) + rng.uniform(0.02, 0.5)).sqrt()
        picture = picture + noise(len(picture)) * shot * draw(0.4) * picture.std().clamp(0.03, 0.2)
    if rng.random() < lighting.recoloured:
        if len(picture) == 1:
            tint = np.where(rng.random(3) < 0.3, rng.random(3), 0)
            tint[rng.integers(3)] = 1
            tints = torch.tensor(tint, dtype=torch.float32).reshape(3, *[1] * len(shape))
            picture = picture * tints
            if rng.random() < 0.4:
                picture += (noise(3) * draw(0.1, 3) + draw(0.2, 3).abs()) * (tints == 0)
        else:
            picture = picture[rng.permutation(3)]
    picture = picture.clamp(0, 1).expand(3, *shape)
    return 1 - picture if rng.random() < lighting.inverted else picture
