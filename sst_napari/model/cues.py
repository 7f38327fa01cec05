"""What the pair network is told about superpixels, and about pairs of them."""

import numpy as np
import torch
from skimage.color import rgb2lab
from torch import Tensor

from sst_napari.arrays import Array, compiled
from sst_napari.model.config import ModelConfig
from sst_napari.model.decoder import BACKGROUND, BOUNDARY, DEPTH
from sst_napari.model.maps import Maps
from sst_napari.tree.pairs import Pairing, choose_pairs
from sst_napari.tree.regions import Regions
from sst_napari.tree.structure import common_ancestors, subtree_sums
from sst_napari.tree.watershed import BOUNDARY_FLOOR, boundary_hierarchy

REGION_CUES = 18
PAIR_CUES = 24
LENGTH = 400.0
"""The unit of distance, in working pixels: about the side of a scene."""


def gather_cues(
    maps: Maps, regions: Regions, config: ModelConfig
) -> tuple[Pairing, dict[str, Tensor]]:
    """Choose the pairs, and describe them."""
    boundary = maps.outputs[BOUNDARY]
    hierarchy = boundary_hierarchy(regions, boundary)
    pairing = choose_pairs(regions, hierarchy[0], far=not config.is_for_fields)
    colours = rgb2lab(
        np.column_stack([regions.means(maps.picture[..., c]) for c in range(3)]) / 255
    )
    perimeters = _around(regions, regions.edge_lengths) + 1
    own = _region_cues(maps, regions, colours, perimeters, config)

    first, second = pairing.pairs.T
    offsets = np.abs(regions.centres[first] - regions.centres[second])
    starts, stops = regions.boxes[:, :2], regions.boxes[:, 2:]
    gaps = np.maximum(np.maximum(starts[first] - stops[second], starts[second] - stops[first]), 0)
    shared = np.zeros((len(first), 5))
    lengths = regions.edge_lengths
    shared[pairing.edge_rows] = np.column_stack(
        [
            np.ones(len(lengths)),
            np.log(lengths) / 3,
            lengths / perimeters[regions.edges].min(axis=1),
            _log_strength(regions.edge_sums(boundary) / lengths),
            regions.edge_sums(maps.outputs[DEPTH]) / lengths * 2 * config.background,
        ]
    )
    crossed = np.empty((len(first), 2))
    _along_lines(boundary, regions.centres, pairing.pairs, crossed)
    by_size = boundary_hierarchy(regions, boundary, LENGTH**2, 0.3)
    between = np.column_stack(
        [
            offsets / LENGTH * 3,
            np.log1p(np.hypot(*offsets.T)) / 2 - 2,
            np.log1p(np.hypot(*gaps.T)) / 2 - 1,
            shared,
            _log_strength(crossed[:, 0]),
            np.log1p(crossed[:, 1]) - 1,
            _meeting(regions, pairing.pairs, *hierarchy),
            _meeting(regions, pairing.pairs, *by_size),
            np.sqrt(np.abs(colours[first] - colours[second])) / 3,
            np.abs(own[first, :4] - own[second, :4]),
        ]
    )
    floats = {"regions": own, "between": between, "reach": pairing.reach / LENGTH**2}
    return pairing, {
        **{name: torch.tensor(values, dtype=torch.float32) for name, values in floats.items()},
        "areas": torch.tensor(regions.areas / LENGTH**2, dtype=torch.float32),
        "features": maps.pool(regions),
        "pairs": torch.tensor(pairing.pairs.T.copy()),
        "groups": torch.tensor(pairing.groups),
    }


def _log_strength(strength: Array) -> Array:
    scaled: Array = np.log(strength + BOUNDARY_FLOOR) / 1.5 + 1.5
    return scaled


def _around(regions: Regions, edge_values: Array) -> Array:
    return np.bincount(regions.edges.ravel(), edge_values.repeat(2), regions.count)


def _region_cues(
    maps: Maps, regions: Regions, colours: Array, perimeters: Array, config: ModelConfig
) -> Array:
    shape, boundary = np.array(regions.labels.shape), maps.outputs[BOUNDARY]
    nothing = np.zeros((regions.count, 2))
    inside = [regions.means(maps.outputs[k]) * 2 for k in (BACKGROUND, DEPTH) if config.background]
    field = config.is_for_fields
    places = regions.centres / shape * 2 - 1
    return np.column_stack(
        [
            np.log(regions.areas) / 2 - 3,
            _log_strength(regions.means(boundary)),
            np.column_stack(inside) if inside else nothing,
            _log_strength(_around(regions, regions.edge_sums(boundary)) / perimeters),
            np.log(perimeters / np.sqrt(regions.areas)) - 1.5,
            np.log(regions.boxes[:, 2:] - regions.boxes[:, :2]) - 3.5,
            (colours - [50, 0, 0]) / 25,
            nothing if field else np.c_[places[:, 0], np.abs(places[:, 1])],
            regions.boxes[:, 0] == 0,
            regions.boxes[:, 2] == shape[0],
            (regions.boxes[:, 1] == 0) | (regions.boxes[:, 3] == shape[1]),
            np.full(
                (regions.count, 2), [field, 0 if field else np.log(boundary.mean() + 1e-3) + 3]
            ),
        ]
    )


def _meeting(regions: Regions, pairs: Array, children: Array, costs: Array) -> Array:
    """Find where each pair meets in a hierarchy: the border's strength, and both sizes."""
    rows = common_ancestors(children, pairs[:, 0], pairs[:, 1]) - regions.count
    sizes = np.sort(np.log(subtree_sums(children, regions.areas)[children]), axis=1) / 2 - 4.5
    meeting: Array = np.column_stack([costs / 1.5 + 1.5, np.minimum(sizes, 1.5)])[rows]
    return meeting


@compiled
def _along_lines(boundary: Array, centres: Array, pairs: Array, found: Array) -> None:
    """Find the highest and the summed boundary strength on the line between two centres."""
    for row in range(len(pairs)):
        top, left = centres[pairs[row, 0], 0], centres[pairs[row, 0], 1]
        bottom, right = centres[pairs[row, 1], 0], centres[pairs[row, 1], 1]
        steps = int(max(abs(bottom - top), abs(right - left)) / 2) + 1
        down, across = (bottom - top) / steps, (right - left) / steps
        highest = total = 0.0
        for step in range(steps + 1):
            strength = boundary[int(top + step * down + 0.5), int(left + step * across + 0.5)]
            highest, total = max(highest, strength), total + strength
        found[row, 0], found[row, 1] = highest, total
