"""The pieces that a gesture could mean, and the likeliest of them."""

from collections.abc import Mapping

import numpy as np

from sst_napari.arrays import Array
from sst_napari.editing.links import links_of
from sst_napari.editing.memory import Memory
from sst_napari.editing.patch import Piece
from sst_napari.editing.ranker import run_stage
from sst_napari.editing.ties import Ties

CRUMB = 0.03
"""A part that is smaller than this share of a piece neither goes nor stays by itself."""
SAME = 0.97
"""The IoU above which two pieces are not both worth offering."""


class Reading:
    """The network's reading of a gesture. Half way, it is told the shape of its first guess."""

    def __init__(self, ties: Ties, memory: Memory, weights: Mapping[str, Array]) -> None:
        self.ties, self.links, inside = ties, links_of(ties), ties.patch.in_source
        self.cues, self.logits = ties.cues(memory), np.full(len(inside), -np.inf)
        cells, self.logits[inside] = run_stage("first", weights, self.links, self.cues, 0)
        self.guess_cues = ties.guess_cues(self.logits)
        self.logits[inside] = run_stage("second", weights, self.links, self.guess_cues, cells)[1]

    def likeliest(self) -> Array:
        """Choose the cells that are more likely meant than not, taking and leaving no crumbs."""
        ties, allowed = self.ties, self.ties.allowed
        taken = allowed & (self.logits > min(0, self.logits[ties.start] - 0.7))
        parts = ties.layout.parts(taken)
        crumb = CRUMB * (taken @ ties.areas)
        taken &= (np.bincount(parts, ties.areas)[parts] > crumb) | (parts == parts[ties.start])
        left = ties.patch.in_source & ~taken
        parts = ties.layout.parts(left)
        touches = np.zeros(len(taken))
        touches[ties.patch.cells.edges[ties.layout.rim(taken)]] = 1
        sizes, touched, anchored, chances = (
            np.bincount(parts, x)[parts]
            for x in (ties.areas, touches, ~allowed, ties.areas * (self.logits > -1.5))
        )
        is_crumb = (sizes < crumb) & (touched > 0) & (anchored == 0) & (2 * chances > sizes)
        return np.asarray(taken | (left & is_crumb))

    def pieces(self) -> tuple[list[Piece], int]:
        """List the pieces to offer, from the smallest, and give the likeliest one's index."""
        ties = self.ties
        masks = np.vstack([self.likeliest(), ties.level_sets(self.logits), *ties.families[:2]])
        shared = np.einsum("ac,bc->ab", masks * ties.areas, masks * 1.0)  # Not on BLAS's threads.
        sizes = shared.diagonal()
        is_same = shared > SAME * (sizes + sizes[:, None] - shared)
        kept = np.flatnonzero(~np.tril(is_same, -1).any(axis=1))
        kept = kept[np.argsort(sizes[kept], kind="stable")]
        return [Piece(ties.patch, mask) for mask in masks[kept]], int(kept.argmin())
