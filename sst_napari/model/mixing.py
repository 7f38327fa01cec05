"""From a scene's tree to a mixture of trees that differ as people's segmentations do.

People differ in what they group, in how much detail they draw, and in where their hands put a
border. So the trees come from two looks at the picture, are pushed to merge more or less, and have
borders that wander a little.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import torch
from scipy.special import expit, logit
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


@dataclass(frozen=True)
class Variant:
    """One more tree of the mixture."""

    mirror_share: float
    """How much its affinities rest on the mirror image."""
    shift: float
    """What is added to their log-odds."""
    wanders: bool = True


VARIANTS = (
    Variant(0.5, 0.0, wanders=False),
    Variant(1.0, 0.0),
    Variant(0.0, 0.5),
    Variant(1.0, 0.2),
    Variant(0.0, 0.2),
    Variant(1.0, 0.5),
    Variant(0.5, 0.0),
)
DETAIL = 0.5
"""The variants push small regions to merge only by this share of the model's strength."""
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
    variants = VARIANTS if networks.frozen else VARIANTS[:3]
    size = first.superpixels.size
    redrawn = 0 if isinstance(superpixels, Regions) else WANDER_PIXELS // size
    zoom = np.sqrt(size / maps.picture[..., 0].size)
    borders = cycle(
        [_wandered(first.regions, zoom, seed) for seed in range(min(redrawn, len(variants) - 1))]
        or [first.regions]
    )
    pairs, roots, weights = _side_by_side(first, mirror)
    trees = [first]
    for variant in variants:
        together, apart = np.tensordot([1 - variant.mirror_share, variant.mirror_share], roots, 1)
        values = expit(2 * logit(together / (together + apart)) + variant.shift)
        regions = next(borders) if variant.wanders else first.regions
        affinities = Affinities(pairs, values.astype(np.float32), weights)
        trees.append(_linked(first, regions, affinities))
    return Mixture(trees)


def _mirrored(networks: Networks, maps: Maps) -> Maps:
    """The maps of the mirror image. DINOv2's features hardly change, so they are only flipped."""

    def backbone(pixels: Tensor) -> list[Tensor]:
        if not networks.frozen or len(maps.tiles) > 1:
            return networks.backbone(pixels)
        return pretrained().mirrored(pixels, maps.tiles[0].features())

    picture = np.ascontiguousarray(maps.picture[:, ::-1])
    return compute_maps(picture, backbone, networks.dense["decoder"])


def _side_by_side(*trees: Tree) -> tuple[Array, Array, Array]:
    """The first tree's pairs; (trees, 2, pairs), the roots of q and 1 - q in each; the weights.

    A pair that a later tree did not look at keeps the first one's affinity.
    """
    own = trees[0].affinities
    values = np.tile(own.values.astype(float), (len(trees), 1))
    for row, tree in zip(values[1:], trees[1:], strict=True):
        both = np.vstack([own.pairs, tree.affinities.pairs])
        pairs, rows = unique_pairs(both[:, 0], both[:, 1], tree.leaf_count)
        table = np.empty(len(pairs))
        table[rows[: len(row)]] = row
        table[rows[len(row) :]] = tree.affinities.values
        row[:] = table[rows[: len(row)]]
    return own.pairs, np.sqrt(np.stack([values, 1 - values], axis=1)), own.weights


def _linked(first: Tree, regions: Regions, affinities: Affinities) -> Tree:
    if len(affinities.pairs) < regions.count * (regions.count - 1) // 2:
        affinities = with_edges(affinities, regions, first.regions)
    strength = DETAIL * first.evidence.small_strength
    evidence = replace(first.evidence, affinities=affinities, small_strength=strength)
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
