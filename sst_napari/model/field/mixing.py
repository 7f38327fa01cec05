"""From a field's maps to a mixture of trees, which differ in how far the objects reach."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from sst_napari.arrays import Array
from sst_napari.model.config import FieldSettings, ModelConfig
from sst_napari.model.field.decoding import decode
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.regions import Regions
from sst_napari.tree.tree import Tree

REACHES = {-1.5: 0.2, 1.5: 0.2}
"""For each further tree, what is added to the log-odds at which objects end, and its weight."""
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
    trees = [first]
    for shift in reaches:
        moved = settings.model_copy(update={"level": expit(logit(settings.level) + shift)})
        trees.append(decode(maps, moved, config.kind, superpixels, first.spacing))
    weights = [1 - sum(reaches.values()), *reaches.values()]
    return Mixture([_with_presence(tree) for tree in trees], weights)


def _with_presence(tree: Tree) -> Tree:
    presence = 1 - np.asarray(tree.evidence.background)
    evidence = replace(tree.evidence, presence=np.where(presence < NEVER, 0, presence))
    return Tree(tree.regions, tree.children, tree.predicted_marginals, evidence=evidence)
