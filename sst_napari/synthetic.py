"""A generated scene and a generated volume, with ground truths. No person made them."""

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array

PARTS = {
    "sky": (135, 185, 235),
    "sun": (255, 225, 110),
    "hill": (95, 140, 110),
    "field": (130, 175, 75),
    "pond": (60, 115, 170),
    "trunk": (100, 70, 45),
    "crown": (40, 105, 50),
    "wall": (225, 205, 170),
    "roof": (170, 65, 50),
    "door": (85, 55, 40),
}
READINGS = {
    "every part": (),
    "objects": (("trunk", "crown"), ("wall", "roof", "door")),
    "house in detail": (("sky", "sun"), ("hill", "field"), ("trunk", "crown")),
    "coarse": (
        ("sky", "sun"),
        ("hill", "field", "pond"),
        ("trunk", "crown"),
        ("wall", "roof", "door"),
    ),
}
"""For each ground truth, the parts that it joins."""
SPACING = (1.0, 0.4, 0.4)
"""Of the volume, in micrometres."""


def scene(seed: int = 0, shape: tuple[int, int] = (320, 480)) -> tuple[Array, dict[str, Array]]:
    """Generate an RGB picture and its ground truths. The seed moves things about."""
    random = np.random.default_rng(seed)
    y, x = np.indices(shape) / np.array(shape)[:, None, None] * [[[1]], [[1.5]]]
    tree, house, sun = random.uniform([0.2, 0.9, 0.5], [0.4, 1.2, 0.75])
    wave = np.sin(x * 5 + random.uniform(0, 6))
    masks = {
        "sun": np.hypot(y - 0.16, x - sun) < 0.08,
        "hill": y > 0.42 + 0.05 * wave,
        "field": y > 0.6 - 0.015 * wave,
        "pond": np.hypot((y - 0.85) * 3, x - 0.65) < 0.25,
        "trunk": (abs(x - tree) < 0.025) & (abs(y - 0.6) < 0.15),
        "crown": np.hypot(y - 0.37, x - tree) < 0.15,
        "wall": (abs(x - house) < 0.17) & (abs(y - 0.62) < 0.12),
        "roof": (y <= 0.5) & (y > 0.3 + 0.9 * abs(x - house)),
        "door": (abs(x - house) < 0.04) & (abs(y - 0.67) < 0.07),
    }
    numbers = {name: number for number, name in enumerate(PARTS)}
    parts = np.zeros(shape, np.int32)
    for name, mask in masks.items():
        parts[mask] = numbers[name]
    colours = ndimage.gaussian_filter(
        np.array(list(PARTS.values()), float)[parts], 0.6, axes=(0, 1)
    )
    texture = ndimage.gaussian_filter(random.normal(0, 14, shape), 1) * (parts > 1) - 20 * (y - 0.5)
    truths = {}
    for reading, groups in READINGS.items():
        labels = np.arange(1, len(PARTS) + 1, dtype=np.int32)
        for group in groups:
            labels[[numbers[name] for name in group]] = numbers[group[0]] + 1
        truths[reading] = labels[parts]
    return np.clip(colours + texture[..., None], 0, 255).astype(np.uint8), truths


def nuclei_volume(
    seed: int = 0, shape: tuple[int, int, int] = (32, 160, 160), count: int = 45
) -> tuple[Array, Array]:
    """Generate a 16-bit confocal z-stack of up to `count` nuclei, and their labels."""
    random = np.random.default_rng(seed)
    places = np.moveaxis(np.indices(shape, np.float32), 0, -1) * np.array(SPACING, np.float32)
    centres: list[Array] = []
    for centre in random.uniform(4, places[-1, -1, -1] - 4, (40 * count, 3)):
        if len(centres) < count and all(np.linalg.norm(centre - x) > 8.5 for x in centres):
            centres.append(centre)
    nearest, labels = np.ones(shape, np.float32), np.zeros(shape, np.uint16)
    for label, centre in enumerate(centres, 1):
        box = tuple(
            slice(max(0, int((at - 6) / step)), int((at + 6) / step) + 1)
            for at, step in zip(centre, SPACING, strict=True)
        )
        turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
        reach = np.linalg.norm((places[box] - centre) @ turn / random.uniform(3.4, 5.2, 3), axis=-1)
        labels[box][reach < nearest[box]] = label
        nearest[box] = np.minimum(nearest[box], reach)
    is_inner = ndimage.minimum_filter(labels, (1, 3, 3)) == ndimage.maximum_filter(
        labels, (1, 3, 3)
    )
    grain = 1 + 1.5 * ndimage.gaussian_filter(random.normal(size=shape), (0.6, 1.5, 1.5))
    stain = np.r_[0, random.uniform(60, 120, len(centres))][labels] * grain * (0.4 + 0.6 * is_inner)
    photons = random.poisson(6 + ndimage.gaussian_filter(stain.clip(0), (0.7, 0.8, 0.8)))
    return (100 + 12 * photons).astype(np.uint16), labels
