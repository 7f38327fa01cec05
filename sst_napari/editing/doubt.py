"""Which border to look at next."""

from dataclasses import dataclass

import numpy as np

from sst_napari.arrays import Array
from sst_napari.tree.overlays import border_probabilities
from sst_napari.tree.tree import Tree

MIN_DOUBT = 0.1


@dataclass(frozen=True)
class Doubt:
    """The border between one node's children."""

    node: int
    pixels: Array
    """(N, dimensions), along the border."""
    is_drawn: bool
    """Whether the labels have a border there."""
    chance_wrong: float

    @property
    def point(self) -> tuple[int, ...]:
        """The pixel of the border that is nearest to its centre."""
        distances = np.square(self.pixels - self.pixels.mean(axis=0)).sum(axis=1)
        return tuple(self.pixels[distances.argmin()].tolist())


def most_doubtful(tree: Tree, labels: Array, seen: set[int]) -> Doubt | None:
    """Find the unseen border with the most length that the model would decide the other way."""
    regions, flat = tree.regions, labels.ravel()
    drawn = flat[regions.cracks[0]] != flat[regions.cracks[1]]
    wrong = np.abs(drawn - border_probabilities(tree.with_bias(0))[regions.crack_edges])
    nodes = tree.edge_nodes[regions.crack_edges]
    totals, lengths = (np.bincount(nodes, weights, len(tree.areas)) for weights in (wrong, None))
    chances = totals / np.maximum(lengths, 1)
    chances[list(seen)] = 0
    if chances.max() < MIN_DOUBT:
        return None
    node = int(np.argmax(chances * np.sqrt(lengths) * (chances >= MIN_DOUBT)))
    pixels = np.column_stack(np.unravel_index(regions.cracks[0][nodes == node], labels.shape))
    return Doubt(node, pixels, bool(drawn[nodes == node].mean() > 0.5), float(chances[node]))
