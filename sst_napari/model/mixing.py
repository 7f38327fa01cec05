"""From a scene's tree to a mixture of trees that differ as people's segmentations do.

People differ in what they group, and in where their hands put a border. So the trees come from two
looks at the picture, and have borders that wander a little. How much detail people draw is left to
the mixture's sampler.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from sst_napari.arrays import Array, compiled
from sst_napari.model.backbones import pretrained
from sst_napari.model.config import ModelConfig
from sst_napari.model.decoder import BOUNDARY
from sst_napari.model.maps import Maps, compute_maps
from sst_napari.model.networks import Networks
from sst_napari.model.pipeline import tree_from_maps, with_edges, working_maps
from sst_napari.model.upsampling import absorb_strays
from sst_napari.pictures import resize_picture
from sst_napari.progress import Progress, silent
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.regions import Regions
from sst_napari.tree.tree import Tree

WANDERING = {True: 12, False: 2}
"""The trees whose borders wander: with the frozen backbones, and with the far quicker one."""
WANDER_PIXELS = 2_000_000
"""The pixels that may be redrawn in all. The borders of a large image stay on its own edges."""
SHARP, FAINT = 1.0, 4.0
"""In working pixels: the spread of the random shifts of a sharp border, and of a faint one."""
SHARP_FROM = 0.6
"""The boundary map's value from which a border counts as sharp."""
KNOTS, NEAR = 14, 9
"""In working pixels: the distance between independent shifts, and the width of a border."""


@torch.no_grad()
def predict_scene_mixture(
    networks: Networks,
    config: ModelConfig,
    picture: Array,
    superpixels: int | Regions | None,
    on_first_tree: Callable[[Tree], None],
    progress: Progress = silent,
) -> Mixture:
    """Predict the mixture of an 8-bit RGB picture; see `Model.predict_mixture`."""
    maps = working_maps(networks, config, picture, progress)
    first = tree_from_maps(networks, config, maps, picture, superpixels, progress)
    on_first_tree(first)
    if config.is_for_fields or first.leaf_count == 1:
        return Mixture([first])
    progress("Varying the tree", 0.9)
    count = min(WANDER_PIXELS // first.superpixels.size, WANDERING[networks.frozen])
    if isinstance(superpixels, Regions):
        count = 0
    # The second look draws borders of its own, where there is time for that.
    wanted = superpixels if count and networks.frozen else _flipped(first.regions)
    seen = picture if isinstance(wanted, Regions) else np.ascontiguousarray(picture[:, ::-1])
    mirror = tree_from_maps(networks, config, _mirrored(networks, maps), seen, wanted)
    regions = first.regions if isinstance(wanted, Regions) else _flipped(mirror.regions)
    upright = first.evidence
    evidence = replace(mirror.evidence, boundary=upright.boundary, appearance=upright.appearance)
    looks = first, Tree(regions, mirror.children, mirror.predicted_marginals, evidence=evidence)
    shifts = islice(_shifts(maps.outputs[BOUNDARY], first.superpixels.shape), count)
    return Mixture([*looks, *map(_wandered, cycle(looks), shifts)])


def _flipped(regions: Regions) -> Regions:
    return Regions(regions.labels[:, ::-1])


def _mirrored(networks: Networks, maps: Maps) -> Maps:
    """Compute the mirror image's maps. DINOv2's features hardly change, so are only flipped."""

    def backbone(pixels: Tensor) -> list[Tensor]:
        if not networks.frozen or len(maps.tiles) > 1:
            return networks.backbone(pixels)
        return pretrained().mirrored(pixels, maps.tiles[0].features())

    picture = np.ascontiguousarray(maps.picture[:, ::-1])
    return compute_maps(picture, backbone, networks.dense["decoder"])


def _shifts(boundary: Array, shape: tuple[int, ...]) -> Iterator[list[Array]]:
    """Draw smooth random shifts, down and across. They are least where a border is sharp."""
    strength = ndimage.uniform_filter(ndimage.maximum_filter(boundary, NEAR), NEAR)
    spreads = FAINT + (SHARP - FAINT) * np.minimum(strength / SHARP_FROM, 1)
    spreads = resize_picture(spreads, shape) * (math.prod(shape) / boundary.size) ** 0.5
    knots, random = [length // KNOTS + 2 for length in boundary.shape], np.random.default_rng(0)
    while True:
        noise = random.standard_normal((2, *knots), np.float32)
        yield [resize_picture(part, shape) * spreads for part in noise]


def _wandered(tree: Tree, shifts: list[Array]) -> Tree:
    """Move a tree's borders, with each superpixel left in one piece, and link the tree anew."""
    labels = np.empty_like(tree.superpixels)
    _move(tree.superpixels, shifts[0], shifts[1], labels)
    labels.ravel()[tree.regions.inner_pixels] = np.arange(tree.leaf_count)  # None may vanish.
    regions, affinities = Regions(absorb_strays(labels)), tree.affinities
    if len(affinities.pairs) < regions.count * (regions.count - 1) // 2:
        affinities = with_edges(affinities, regions, tree.regions)
    evidence = replace(tree.evidence, affinities=affinities)
    children = evidence.link(regions, affinities)
    sums = affinities.scorer().node_sums(children)
    return Tree.from_sums(regions, children, sums, evidence, False)


@compiled
def _move(labels: Array, down: Array, across: Array, moved: Array) -> None:
    height, width = labels.shape
    for row in range(height):
        for column in range(width):
            y = min(max(int(row + down[row, column] + 0.5), 0), height - 1)
            x = min(max(int(column + across[row, column] + 0.5), 0), width - 1)
            moved[row, column] = labels[y, x]
