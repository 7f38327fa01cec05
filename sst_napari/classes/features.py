"""What a classifier knows of an image: its tree, and features for each superpixel."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab

from sst_napari.arrays import Array
from sst_napari.errors import reading
from sst_napari.files import replacing
from sst_napari.model.cache import cached, cached_tree
from sst_napari.model.model import Model
from sst_napari.pictures import fitted, resize_labels, resize_picture
from sst_napari.progress import Progress, silent
from sst_napari.tree.regions import Regions
from sst_napari.tree.storage import tree_arrays
from sst_napari.tree.tree import Tree, tree_from_arrays

Features = Literal["backbone", "simple"]
SIMPLE_SIDE = 640
"""Colour and texture are measured at no more than this size."""


@dataclass(frozen=True)
class Scene:
    """An image's tree, with features for each superpixel."""

    tree: Tree
    features: Array
    """(M, D)."""


def describe(
    model: Model, plane: Array, kind: Features = "backbone", progress: Progress = silent
) -> Scene:
    """Predict a plane's tree and measure its superpixels, or take both from the cache."""

    def compute() -> Scene:
        if model.config.field:
            # A U-Net has no backbone, but what it takes for an object is a feature too.
            tree = cached_tree(model, plane, None, progress)
            looks = _colour_and_texture(model.config.imaging.picture_of(plane), tree.regions)
            objects = tree.cut_nodes()
            return _scene(
                tree, np.c_[looks, tree.is_background[objects], np.log(tree.areas[objects])]
            )
        if kind == "simple":
            tree = describe(model, plane, "backbone", progress).tree
            return simple_scene(tree, model.config.imaging.picture_of(plane))
        networks = model.pair_networks(progress)
        from sst_napari.model import pipeline

        picture = model.config.imaging.picture_of(plane)
        maps = pipeline.working_maps(networks, model.config, picture, progress)
        tree = pipeline.tree_from_maps(networks, model.config, maps, picture, None, progress)
        return _scene(tree, pipeline.pool_features(maps, tree.regions).numpy())

    def save(scene: Scene, path: Path) -> None:
        with replacing(path) as file:
            np.savez(file, features=scene.features, **tree_arrays(scene.tree))

    def load(path: Path) -> Scene:
        with reading(path, "features"), np.load(path) as file:
            return Scene(tree_from_arrays(dict(file)), file["features"])

    return cached(["scene", kind, model.fingerprint, plane], compute, save, load)


def simple_scene(tree: Tree, picture: Array) -> Scene:
    """Measure any tree's superpixels in its 8-bit RGB picture, with no model."""
    return _scene(tree, _colour_and_texture(picture, tree.regions))


def _scene(tree: Tree, looks: Array) -> Scene:
    return Scene(tree, np.c_[looks, _geometry(tree.regions)].astype(np.float16))


def _geometry(regions: Regions) -> Array:
    shape = np.array(regions.labels.shape)
    centres = regions.centres / shape * 2 - 1
    heights = regions.boxes[:, ::2] / shape[0] * 2 - 1
    sizes = np.log(regions.areas / shape.prod()) / 2
    return np.column_stack([centres[:, 0], centres**2, heights, sizes])


def _colour_and_texture(picture: Array, regions: Regions) -> Array:
    """Measure the mean and spread of 17 filter responses, much as the second paper had."""
    small = resize_picture(picture, fitted(picture.shape, min(SIMPLE_SIDE, max(picture.shape[:2]))))
    lab, labels = rgb2lab(small) / 50, resize_labels(regions.labels, small.shape).ravel()
    light = lab[..., 0]
    responses = [
        *(ndimage.gaussian_filter(lab[..., c], sigma) for sigma in (1, 2, 4) for c in range(3)),
        *(ndimage.gaussian_laplace(light, sigma) * sigma**2 for sigma in (1, 2, 4, 8)),
        *(
            ndimage.gaussian_filter(light, s, order) * s
            for s in (2, 4)
            for order in ((0, 1), (1, 0))
        ),
    ]
    areas = np.maximum(np.bincount(labels, minlength=regions.count), 1)
    means, squares = (
        np.array(
            [np.bincount(labels, r.ravel() ** power, regions.count) / areas for r in responses]
        )
        for power in (1, 2)
    )
    return np.vstack([means, np.log(np.sqrt(np.maximum(squares - means**2, 0)) + 0.01)]).T
