"""Generated fields, for what the Data Science Bowl lacks: crowds, textures and other channels."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.model.field.crops import Lesson
from sst_napari.model.field.targets import make_targets

SIZE = 224


def texture(rng: np.random.Generator, grain: float | tuple[float, float]) -> Array:
    noise = ndimage.gaussian_filter(
        rng.standard_normal((SIZE, SIZE), np.float32), grain, truncate=3
    )
    return noise / noise.std()


def shapes(rng: np.random.Generator, radius: float) -> Array:
    """Lumpy ellipses, which flatten where they press on each other."""
    labels, nearest = np.zeros((SIZE, SIZE), np.int32), np.ones((SIZE, SIZE))
    rows, columns = np.indices(labels.shape) + [
        texture(rng, radius * 0.7) * radius * rng.uniform(0.02, 0.13) for _ in range(2)
    ]
    clumps, bar = texture(rng, 20), rng.uniform(-2.5, 0.7)
    room, long, spread = rng.uniform(0.7, 1), rng.uniform(0.1, 0.45), rng.uniform(0.08, 0.3)
    placed = np.empty((0, 3))
    for y, x in rng.integers(
        0, SIZE, (int(np.exp(rng.uniform(-1.5, 1)) * (SIZE / radius) ** 2), 2)
    ):
        size = radius * np.exp(rng.normal(0, spread))
        crowded = np.hypot(*(placed[:, :2] - (y, x)).T) < room * (placed[:, 2] + size)
        if clumps[y, x] < bar or crowded.any():
            continue
        placed = np.vstack([placed, (y, x, size)])
        reach, angle, ratio = int(2.5 * size), rng.uniform(0, np.pi), np.exp(rng.uniform(0, long))
        box = np.s_[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
        turned = (rows[box] - y + 1j * (columns[box] - x)) * np.exp(1j * angle) / size
        distance = np.hypot(turned.real * ratio, turned.imag / ratio)
        labels[box][distance < nearest[box]] = len(placed)
        nearest[box] = np.minimum(nearest[box], distance)
    return labels


def generate(seed: int) -> Lesson:
    """One field. One in twenty is empty, so that noise alone yields no objects."""
    rng = np.random.default_rng(seed)
    radius = np.exp(rng.uniform(np.log(6), np.log(20)))
    labels = shapes(rng, radius) * (seed % 20 > 0)
    (inside, rim, depth), _ = make_targets(labels)
    glow = np.exp(rng.normal(0, rng.uniform(0.1, 0.5), labels.max() + 1))[labels] * inside
    profile = rng.choice([depth ** rng.uniform(0.1, 0.5), 1 - 0.4 * rim, 1.2 - 0.6 * depth**0.5])
    signal = glow * profile * np.exp(texture(rng, rng.uniform(0.7, 2.5)) * rng.uniform(0.03, 0.3))
    spots = (texture(rng, radius / rng.uniform(4, 9)) > 1.3) * (depth > 0.3)
    signal *= 1 + spots * rng.choice([0, -0.6, 0.9]) * rng.uniform(0.4, 1)
    halo = ndimage.gaussian_filter(inside, radius * rng.uniform(0.5, 1.2))
    body = halo.clip(0, 0.3) / 0.3 * np.exp(0.3 * texture(rng, (1, rng.uniform(1, 5))))
    signal += rng.uniform(0, 0.6) ** 2 * rng.choice([halo, body])
    channels = np.stack([signal] * 3)
    if rng.random() < 0.35:
        cytoplasm = body * (1 - rng.uniform(0.3, 0.9) * inside) * rng.uniform(0.3, 1)
        fibres = np.exp(-((texture(rng, radius * 0.6) * 6) ** 2)) * rng.uniform(0, 1) * (1 - inside)
        channels = rng.permutation([signal, cytoplasm, fibres * rng.integers(2)])
    blur = rng.uniform(0.5, 0.6 + radius / 12)
    channels = ndimage.gaussian_filter(channels, (0, blur, blur))
    channels += (
        np.sqrt(channels + 0.2) * texture(rng, rng.uniform(0.1, 0.8)) * rng.uniform(0.01, 0.2)
    )
    low, high = np.percentile(channels, [0.1, 99.9])
    picture = np.clip((channels - low) / (high - low) * 255, 0, 255).astype(np.uint8)
    return Lesson(np.ascontiguousarray(np.moveaxis(picture, 0, -1)), labels[None])
