"""What the pair network, or the paper's, trains on: a view's cues beside the truths' sums."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor

from sst_napari.arrays import Array
from sst_napari.files import write_whole
from sst_napari.model.config import ModelConfig
from sst_napari.model.cues import gather_cues
from sst_napari.model.decoder import BOUNDARY
from sst_napari.model.maps import Maps, compute_maps
from sst_napari.model.networks import Networks
from sst_napari.model.node_network import node_cues
from sst_napari.model.pipeline import find_superpixels, pair_weights
from sst_napari.model.training.store import StoredView
from sst_napari.tree.regions import Regions
from sst_napari.tree.truths import TruthSums
from sst_napari.tree.watershed import boundary_hierarchy

EVEN_SHARE = 0.25
"""The part of a scene's loss that is weighted by the root of the pixel pairs, for small regions."""


def view_maps(networks: Networks, view: StoredView) -> Maps:
    """Compute the decoder's maps of a view, from its stored features if it has them."""
    backbone = view.frozen_maps if view.features else networks.backbone
    return compute_maps(view.view().picture, backbone, networks.dense["decoder"])


def store_cues(networks: Networks, config: ModelConfig, view: StoredView, path: Path) -> Path:
    """Write a view's cues and sums, unless an interrupted run already has."""
    if not path.exists():
        maps = view_maps(networks, view)
        regions = find_superpixels(config, maps, maps.picture)
        sums = TruthSums(regions.labels, view.pieces())
        if config.network == "paper":
            children, _ = boundary_hierarchy(regions, maps.outputs[BOUNDARY])
            cues = node_training_cues(maps.pool(regions), regions, children, sums)
        else:
            cues = _pair_training_cues(config, maps, regions, sums)
        halved = {name: cues[name].half() for name in ("features", "between") if name in cues}
        write_whole(path, save({k: cue.contiguous() for k, cue in (cues | halved).items()}))
    return path


def node_training_cues(
    features: Tensor, regions: Regions, children: Array, sums: TruthSums
) -> dict[str, Tensor]:
    """Gather what the paper's network trains on, for any hierarchy."""
    totals = sums.counted_node_sums(children) / regions.labels.size**2
    return node_cues(features, regions, children) | {"sums": torch.tensor(totals).float()}


def _pair_training_cues(
    config: ModelConfig, maps: Maps, regions: Regions, sums: TruthSums
) -> dict[str, Tensor]:
    pairing, cues = gather_cues(maps, regions, config)
    weights = pair_weights(config, regions, pairing)
    weights = weights / max(weights.sum(), 1)
    if not config.is_for_fields:
        even = np.sqrt(weights) / max(np.sqrt(weights).sum(), 1e-9)
        weights = (1 - EVEN_SHARE) * weights + EVEN_SHARE * even
    means = sums.pair_sums(pairing.pairs) / regions.areas[pairing.pairs].prod(axis=1)
    return cues | {"sums": torch.tensor(means * weights).float()}
