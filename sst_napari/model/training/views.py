"""Augmented views of the training images, at the working scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageEnhance
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.io.planes import to_colour
from sst_napari.model.scale import working_shape
from sst_napari.model.training.crowding import crowded, ground_colour
from sst_napari.numbering import renumber
from sst_napari.pictures import resize_labels, resize_picture

FIELD_SIDE = 256
"""The side of a view into a field of objects, in working pixels."""
VALIDATION_SIDE = 640
EMPTY_SHARE, CROWDED_SHARE = 0.04, 0.85


@dataclass(frozen=True)
class View:
    """A picture and its ground truths, of shape (annotators, height, width)."""

    picture: Array
    truths: Array


def working_view(picture: Array, truths: list[Array], object_size: float | None) -> View:
    """Bring the whole image to the scale at which a model sees it."""
    shape = working_shape(picture.shape, object_size)
    small = np.stack([resize_labels(truth, shape) for truth in truths])
    if small.max() >= 2**15:
        small = np.where(small > 0, renumber(small)[1] + 1, small)
    return View(resize_picture(picture, shape), small.astype(np.int32))


def central_view(working: View) -> View:
    """Cut out the middle of a large field, for the checks during training."""
    starts = (max(side - VALIDATION_SIDE, 0) // 2 for side in working.picture.shape[:2])
    window = [slice(start, start + VALIDATION_SIDE) for start in starts]
    return View(working.picture[*window].copy(), working.truths[:, *window].copy())


def scene_view(view: View, number: int, random: np.random.Generator) -> View:
    """Make a view: 0 is the scene, 1 its mirror image, and others are tilted, tinted crops."""
    shape = view.picture.shape[0], view.picture.shape[1]
    if number >= 2:
        zoom = random.uniform(1.03, 1.45)
        view = _warp(view, shape, zoom, random.uniform(-1, 1) * min((zoom - 1) / 2, 0.1), random)
        tinted = Image.fromarray(view.picture)
        for kind in (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness):
            tinted = kind(tinted).enhance(random.uniform(0.75, 1.25))
        view = View(np.array(tinted), view.truths)
    return View(view.picture[:, ::-1].copy(), view.truths[..., ::-1].copy()) if number % 2 else view


def field_view(working: View, random: np.random.Generator) -> View:
    """Cut a window into a field at its working scale: zoomed, turned, crowded and imaged anew."""
    height, width = (min(FIELD_SIDE, -(-side // 32) * 32) for side in working.picture.shape[:2])
    if random.random() < EMPTY_SHARE:
        return _empty_field((height, width), random)
    zoom = np.exp(random.uniform(-0.35, 0.4))
    angle = random.uniform(-0.8, 0.8) * (random.random() < 0.3)
    view = _warp(working, (height, width), zoom, angle, random)
    picture, truths = view.picture / 255, view.truths
    for axis in (0, 1):
        if random.random() < 0.5:
            picture, truths = np.flip(picture, axis), np.flip(truths, axis + 1)
    if random.random() < 0.5:
        picture, truths = picture.swapaxes(0, 1), truths.swapaxes(1, 2)
    if random.random() < CROWDED_SHARE:
        picture, truths = crowded(picture, truths, random)
    picture = _reimaged(picture, ground_colour(picture, truths), random)
    return View(np.clip(picture * 255, 0, 255).astype(np.uint8, order="C"), truths.copy())


def _reimaged(picture: Array, ground: Array | None, random: np.random.Generator) -> Array:
    """Change the stain, focus, lamp and camera. Hues stay, as they may tell objects apart."""
    if ground is not None and random.random() < 0.4:
        strength = np.exp(np.minimum(0.6 * _smooth(picture.shape, (5, 5), random) - 0.3, 0.2))
        picture = ground + (picture - ground) * strength
    if random.random() < 0.25:
        picture = ndimage.gaussian_filter(picture, random.uniform(0.5, 1.5), axes=(0, 1))
    picture = np.clip(picture, 0, 1) ** np.exp(random.uniform(-0.4, 0.4)) * random.uniform(0.6, 1.3)
    if random.random() < 0.25:
        glow = _smooth(picture.shape, random.integers(2, 6, 2), random)
        picture = picture + np.abs(glow) * random.uniform(0, 0.2)
    if random.random() < 0.15:
        picture = 1 - np.clip(picture, 0, 1)
    if random.random() < 0.5:
        grey = picture.mean(axis=-1, keepdims=True)
        picture = grey + (picture - grey) * random.uniform(0.3, 1.3)
    if random.random() < 0.4:
        noise = _noise(picture.shape, random) * random.uniform(0, 0.07)
        picture = picture + random.uniform(0, 0.1) + noise
    return np.asarray(picture)


def _smooth(shape: tuple[int, ...], cells: ArrayLike, random: np.random.Generator) -> Array:
    """Draw a grid of normal values, stretched over a picture."""
    return resize_picture(random.standard_normal(np.asarray(cells), np.float32), shape)[..., None]


def _noise(shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Draw sensor noise, as it looks after zooming to the working scale."""
    return _smooth(shape, (np.array(shape[:2]) / random.uniform(0.8, 3)).astype(int) + 1, random)


def _empty_field(shape: tuple[int, int], random: np.random.Generator) -> View:
    """Draw noise alone, which is stretched to full contrast and must still be background."""
    noise = _noise(shape, random)
    noise = noise + np.linspace(0, random.uniform(-3, 3), shape[0])[:, None, None]
    return View(
        to_colour(np.exp(noise * random.uniform(0.01, 0.4))), np.zeros((1, *shape), np.int32)
    )


def _warp(
    view: View, shape: tuple[int, int], zoom: float, angle: float, random: np.random.Generator
) -> View:
    """Cut a zoomed, turned window at a random place. What is outside the image is unlabelled."""
    cos, sin = np.cos(angle) / zoom, np.sin(angle) / zoom
    matrix = np.array([[cos, sin], [-sin, cos]])
    half, source = np.array(shape[::-1]) / 2, np.array(view.picture.shape[1::-1])
    slack = np.maximum(source / 2 - np.abs(matrix) @ half, 0)
    offset = source / 2 + random.uniform(-slack, slack) - matrix @ half
    affine = (shape[::-1], Image.Transform.AFFINE, np.c_[matrix, offset].ravel().tolist())
    picture = Image.fromarray(view.picture).transform(*affine, Image.Resampling.BICUBIC)
    truths = [Image.fromarray(truth).transform(*affine, fillcolor=-1) for truth in view.truths]
    return View(np.array(picture), np.array(truths))
