"""From a plane to its tree: maps, superpixels, affinities, linkage."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sst_napari.arrays import Array
from sst_napari.errors import MAX_SUPERPIXELS
from sst_napari.model.appearance import appearance_of
from sst_napari.model.config import ModelConfig
from sst_napari.model.cues import gather_cues
from sst_napari.model.decoder import BACKGROUND, BOUNDARY, DEPTH
from sst_napari.model.hardware import best_device, fast_precision
from sst_napari.model.maps import Maps, compute_maps
from sst_napari.model.networks import Networks
from sst_napari.model.node_network import node_cues
from sst_napari.model.repeatable import sigmoid
from sst_napari.model.scale import OBJECT_AREA, working_shape
from sst_napari.model.upsampling import upsample_labels
from sst_napari.numbering import renumber
from sst_napari.pictures import resize_labels, resize_picture
from sst_napari.progress import Progress, silent
from sst_napari.tree.evidence import Evidence
from sst_napari.tree.pairs import Affinities, Pairing
from sst_napari.tree.regions import Regions, unique_pairs
from sst_napari.tree.tree import Tree
from sst_napari.tree.watershed import boundary_hierarchy, make_superpixels


def working_maps(
    networks: Networks, config: ModelConfig, picture: Array, progress: Progress = silent
) -> Maps:
    """Compute the networks' maps of a full-size picture."""
    small = resize_picture(picture, working_shape(picture.shape, config.imaging.object_size))
    return compute_maps(small, networks.backbone, networks.dense["decoder"], progress)


def predict_tree(
    networks: Networks,
    config: ModelConfig,
    picture: Array,
    superpixels: int | Regions | None = None,
    progress: Progress = silent,
) -> Tree:
    """Predict the tree of an 8-bit RGB picture; see `Model.predict`."""
    maps = working_maps(networks, config, picture, progress)
    return tree_from_maps(networks, config, maps, picture, superpixels, progress)


def tree_from_maps(
    networks: Networks,
    config: ModelConfig,
    maps: Maps,
    picture: Array,
    superpixels: int | Regions | None = None,
    progress: Progress = silent,
) -> Tree:
    """Make the tree of these maps. Networks see the superpixels at the working scale."""
    progress("Making superpixels", 0.6)
    if isinstance(superpixels, Regions):
        regions = superpixels
    else:
        regions = find_superpixels(config, maps, picture, superpixels)
    present, working = _at_working_scale(maps, regions)
    evidence = _evidence(config, maps, regions, working, present)

    progress("Predicting merges", 0.8)
    if config.network == "paper":
        return _paper_tree(networks, maps, regions, evidence)
    pairing, cues = gather_cues(maps, working, config)
    values = predict_merges(networks, cues)
    found = Affinities(present[pairing.pairs], values, pair_weights(config, working, pairing))
    evidence = replace(evidence, affinities=(affinities := with_edges(found, regions, working)))
    children = evidence.link(regions, affinities)
    return Tree.from_sums(
        regions, children, affinities.scorer().node_sums(children), evidence, False
    )


@torch.no_grad()
def predict_merges(networks: Networks, cues: dict[str, Tensor]) -> Array:
    """Predict probabilities with the pair network, or with the paper's."""
    with fast_precision():
        stages = networks.merges({name: cue.to(best_device()) for name, cue in cues.items()})
    return sigmoid(stages[-1]).cpu().numpy()


def pair_weights(config: ModelConfig, working: Regions, pairing: Pairing) -> Array:
    """Count pixel pairs. Among small objects, a region counts for at most one object."""
    if not config.is_for_fields:
        return pairing.weights
    capped: Array = np.minimum(working.areas, OBJECT_AREA)[pairing.pairs].prod(axis=1)
    return capped


def find_superpixels(
    config: ModelConfig, maps: Maps, picture: Array, count: int | None = None
) -> Regions:
    """Make superpixels at the picture's size. A field's default count follows its content."""
    heights, object_area = maps.outputs[BOUNDARY], None
    grown = picture[..., 0].size / heights.size
    inside = 1 - maps.outputs[BACKGROUND] if config.background else np.ones_like(heights)
    if config.is_for_fields:
        needed = int(2.5 * inside.sum() / OBJECT_AREA + heights.size / 4000 + 24)
        count = count or min(needed, MAX_SUPERPIXELS)
        object_area = OBJECT_AREA * min(grown, 1)
    if config.background:
        heights = heights + 0.25 * inside * (1 - maps.outputs[DEPTH])
    count = count or config.superpixels
    seen = picture if grown <= 1 else maps.picture
    texture = None if config.is_for_fields else seen
    small = make_superpixels(resize_picture(heights, seen.shape), count, object_area, texture)
    if grown <= 1:
        return small
    regions = Regions(upsample_labels(small.labels, maps.picture, picture))
    whole = regions.count == small.count and regions.areas.all()
    return regions if whole else Regions(renumber(regions.labels)[1])


def pool_features(maps: Maps, regions: Regions) -> Tensor:
    """Pool the backbone's features over full-size regions. Unseen ones get the image's mean."""
    present, working = _at_working_scale(maps, regions)
    pooled = maps.pool(working)
    features = pooled.mean(0).repeat(regions.count, 1)
    features[present] = pooled
    return features


def _at_working_scale(maps: Maps, regions: Regions) -> tuple[Array, Regions]:
    """Find the regions that can be seen at the working scale, and those regions there."""
    if regions.labels.shape == maps.picture.shape[:2]:
        return np.arange(regions.count), regions
    labels = resize_labels(regions.labels, maps.picture.shape)
    if labels.shape[0] >= regions.labels.shape[0] and labels.shape[1] >= regions.labels.shape[1]:
        return np.arange(regions.count), Regions(labels)
    present, labels = renumber(labels)
    return present, Regions(labels)


def _evidence(
    config: ModelConfig, maps: Maps, regions: Regions, working: Regions, present: Array
) -> Evidence:
    boundary = np.round(maps.outputs[BOUNDARY] * 255).astype(np.uint8)
    background = None
    if config.background:
        background = np.full(regions.count, 0.5)
        background[present] = working.means(maps.outputs[BACKGROUND])
    size, object_area = regions.labels.size, None
    small_area = config.small_share * size
    if config.is_for_fields:
        object_area = OBJECT_AREA * size / working.labels.size
        small_area = object_area / 10
    settings = config.threshold, max(small_area, 1.0), config.small_strength, object_area
    appearance = () if config.is_for_fields else appearance_of(maps)
    return Evidence(None, boundary, background, *settings, appearance=appearance)


def with_edges(found: Affinities, regions: Regions, working: Regions) -> Affinities:
    """Add, as even odds of no weight, the borders that exist only at full size."""
    if working is regions:
        return found
    one, other = np.vstack([found.pairs, regions.edges]).T
    pairs, rows = unique_pairs(one, other, regions.count)
    values, weights = np.full(len(pairs), 0.5, np.float32), np.full(len(pairs), 1e-3)
    values[rows[: len(found.pairs)]], weights[rows[: len(found.pairs)]] = (
        found.values,
        found.weights,
    )
    return Affinities(pairs, values, weights)


def _paper_tree(networks: Networks, maps: Maps, regions: Regions, evidence: Evidence) -> Tree:
    """Make the boundary hierarchy, with marginals from the paper's network."""
    boundary = resize_picture(maps.outputs[BOUNDARY], regions.labels.shape)
    children, _ = boundary_hierarchy(regions, boundary)
    cues = node_cues(pool_features(maps, regions), regions, children)
    return Tree(regions, children, predict_merges(networks, cues), evidence=evidence)
