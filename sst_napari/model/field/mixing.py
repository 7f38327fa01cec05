"""From a field's maps to a mixture of trees, which differ in how far the objects reach."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import expit, logit

from sst_napari.arrays import Array
from sst_napari.model.config import FieldSettings, ModelConfig
from sst_napari.model.field.targets import INSIDE
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.regions import Regions
from sst_napari.tree.tree import Tree

REACHES = {-3.0: 0.2, 2.0: 0.2}
"""For each further tree, what is added to the log-odds at which objects end, and its weight."""
MAX_MOVE = 2
"""The pixels by which a border moves at most."""
NEVER = 0.08
"""What is less likely than this to be an object is background in every sample."""


def field_mixture(
    first: Tree, maps: Array, config: ModelConfig, superpixels: int | Regions | None
) -> Mixture:
    """Make the mixture of the tree that `decode` made of these maps."""
    settings = config.field or FieldSettings()
    if config.kind == "lesions" or not settings.level:
        return Mixture([first])
    reaches = {} if isinstance(superpixels, Regions) else REACHES
    presence = 1 - np.asarray(first.evidence.background)
    evidence = replace(first.evidence, presence=np.where(presence < NEVER, 0, presence))
    chances, odds = np.ascontiguousarray(maps[INSIDE]), logit(settings.level)
    moved = (_moved(first.regions, chances, settings.level, expit(odds + x)) for x in reaches)
    trees = [
        Tree(regions, first.children, first.predicted_marginals, evidence=evidence)
        for regions in (first.regions, *moved)
    ]
    return Mixture(trees, [1 - sum(reaches.values()), *reaches.values()])


def _moved(regions: Regions, chances: Array, level: float, new_level: float) -> Regions:
    """Give the pixels between two levels to the superpixels across the border."""
    across = chances > level if new_level < level else chances <= level
    between = (chances > level) != (chances > new_level)
    between.ravel()[regions.inner_pixels] = False  # None may vanish.
    labels, strides = regions.labels.ravel().copy(), np.array(across.strides)
    waiting, across = np.flatnonzero(between), across.ravel()
    for _ in range(MAX_MOVE):
        places = np.unravel_index(waiting, chances.shape)
        givers = np.full(len(waiting), -1)
        for axis, step in product(np.flatnonzero(regions.scale < 2 * regions.scale.min()), (-1, 1)):
            inside = (places[axis] + step >= 0) & (places[axis] + step < chances.shape[axis])
            neighbours = waiting + step * strides[axis] * inside
            givers = np.where(across[neighbours], neighbours, givers)
        taken, waiting = waiting[givers >= 0], waiting[givers < 0]
        labels[taken], across[taken] = labels[givers[givers >= 0]], True
    return Regions(labels.reshape(chances.shape), regions.spacing)
