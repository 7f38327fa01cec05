"""From a scene's tree to a mixture of trees that differ as people's segmentations do.

People differ in what they group, and in where their hands put a border. So the trees come from two
looks at the picture, and have borders that wander a little. How much detail people draw is left to
the mixture's sampler.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, cycle

import numpy as np
import torch
from torch import Tensor

from sst_napari.arrays import Array, compiled
from sst_napari.model.backbones import pretrained
from sst_napari.model.config import ModelConfig
from sst_napari.model.maps import Maps, compute_maps
from sst_napari.model.networks import Networks
from sst_napari.model.pipeline import tree_from_maps, with_edges, working_maps
from sst_napari.model.upsampling import absorb_strays
from sst_napari.pictures import resize_picture
from sst_napari.progress import Progress, silent
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.pairs import Affinities
from sst_napari.tree.regions import Regions, unique_pairs
from sst_napari.tree.tree import Tree

MIRROR_SHARES: tuple[float, ...] = (0.5, 1.0, 0.0, 1.0, 0.0, 1.0, 0.5)
"""How much each further tree rests on the mirror image. All but the first of them wander."""
WANDER, WANDER_KNOTS = 2.0, 18
"""In working pixels: the spread of a border's random shifts, and the distance between them."""
WANDER_PIXELS = 1_000_000
"""The pixels that may be redrawn in all. The borders of a large image stay on its own edges."""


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
    flipped = Regions(first.superpixels[:, ::-1])
    mirror = tree_from_maps(networks, config, _mirrored(networks, maps), picture, flipped)
    # Where the second look costs as much as the first, there is time for fewer trees.
    shares = MIRROR_SHARES if networks.frozen else MIRROR_SHARES[:3]
    size = first.superpixels.size
    redrawn = 0 if isinstance(superpixels, Regions) else min(WANDER_PIXELS // size, len(shares) - 1)
    zoom = np.sqrt(size / maps.picture[..., 0].size)
    wandered = [_wandered(first.regions, zoom, seed) for seed in range(redrawn)]
    if not wandered:
        shares = shares[:2]
    own, other = first.affinities.values.astype(float), _on_pairs_of(first, mirror)
    trees = [first]
    for share, regions in zip(
        shares, chain([first.regions], cycle(wandered or [first.regions])), strict=False
    ):
        # The mean of the roots is what suits the Hellinger distance best.
        roots = (1 - share) * np.sqrt([own, 1 - own]) + share * np.sqrt([other, 1 - other])
        values = (roots[0] ** 2 / (roots**2).sum(axis=0)).astype(np.float32)
        trees.append(_linked(first, regions, replace(first.affinities, values=values)))
    return Mixture(trees)


def _mirrored(networks: Networks, maps: Maps) -> Maps:
    """The maps of the mirror image. DINOv2's features hardly change, so they are only flipped."""

    def backbone(pixels: Tensor) -> list[Tensor]:
        if not networks.frozen or len(maps.tiles) > 1:
            return networks.backbone(pixels)
        return pretrained().mirrored(pixels, maps.tiles[0].features())

    picture = np.ascontiguousarray(maps.picture[:, ::-1])
    return compute_maps(picture, backbone, networks.dense["decoder"])


def _on_pairs_of(first: Tree, second: Tree) -> Array:
    """The second tree's affinities for the first one's pairs, or the first's where it has none."""
    own, other = first.affinities, second.affinities
    one, another = np.vstack([own.pairs, other.pairs]).T
    pairs, rows = unique_pairs(one, another, first.leaf_count)
    table = np.empty(len(pairs))
    table[rows[: len(own.pairs)]] = own.values
    table[rows[len(own.pairs) :]] = other.values
    return table[rows[: len(own.pairs)]]


def _linked(first: Tree, regions: Regions, affinities: Affinities) -> Tree:
    if len(affinities.pairs) < regions.count * (regions.count - 1) // 2:
        affinities = with_edges(affinities, regions, first.regions)
    evidence = replace(first.evidence, affinities=affinities)
    children = evidence.link(regions, affinities)
    sums = affinities.scorer().node_sums(children)
    return Tree.from_sums(regions, children, sums, evidence, False)


def _wandered(regions: Regions, zoom: float, seed: int) -> Regions:
    """The same superpixels, each in one piece, with borders that a smooth random field moves."""
    shape = regions.labels.shape
    knots = [int(length / zoom / WANDER_KNOTS) + 2 for length in shape]
    noise = np.random.default_rng(seed).normal(0, WANDER * zoom, (2, *knots)).astype(np.float32)
    labels = _moved(regions.labels, *(resize_picture(part, shape) for part in noise))
    labels.ravel()[regions.inner_pixels] = np.arange(regions.count)  # None may vanish.
    return Regions(absorb_strays(labels))


@compiled
def _moved(labels: Array, down: Array, across: Array) -> Array:
    height, width = labels.shape
    moved = np.empty_like(labels)
    for row in range(height):
        for column in range(width):
            y = min(max(int(row + down[row, column] + 0.5), 0), height - 1)
            x = min(max(int(column + across[row, column] + 0.5), 0), width - 1)
            moved[row, column] = labels[y, x]
    return moved
