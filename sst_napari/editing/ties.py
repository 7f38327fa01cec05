"""How each cell of a segment is tied to a gesture: the cues that the network reads."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from sst_napari.arrays import Array
from sst_napari.editing.layout import TOLL, Layout
from sst_napari.editing.likeness import Kinship, Likeness, meetings
from sst_napari.editing.memory import Memory
from sst_napari.editing.patch import Patch, Point
from sst_napari.editing.resemblance import Resemblance
from sst_napari.tree.structure import subtree_sums
from sst_napari.tree.watershed import boundary_hierarchy

GROWTH = 1.25
"""Of nested sets, each is at least this much larger than the one before."""
CHANCE_LEVELS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02)
FIELD_SIDE = 12
"""In a field, lengths are measured against this many object widths, not the image's side."""
Cues = list[Array | float]
"""Each is a value for every cell of the patch, or one for all."""


@dataclass(frozen=True)
class Aim:
    """What a gesture says besides its patch's point."""

    anchor: Point | None = None
    """Its other point."""
    joined: int | None = None
    """The label that the piece would join, if that is not a new one."""


class Ties:
    """Measures every cell of a patch against a gesture."""

    def __init__(self, patch: Patch, likeness: Likeness, aim: Aim) -> None:
        self.patch, self.likeness, self.aim = patch, likeness, aim
        cells, tree, axes = patch.cells, likeness.tree, len(patch.point)
        self.areas = cells.areas * patch.in_source
        field = (tree.evidence.object_area or np.inf) * FIELD_SIDE**axes
        self.whole = float(min(tree.superpixels.size, field) / np.prod(patch.steps))
        """The area that others are measured against."""
        self.side = self.whole ** (1 / axes)
        self.layout = Layout(patch, 3 * self.side)
        self.resemblance = Resemblance(self.layout)
        self.kinship = Kinship(likeness, patch.cell_leaves)
        self.start, self.allowed = patch.cell_at(patch.point), patch.in_source.copy()
        if patch.avoid is not None:
            self.allowed[patch.cell_at(patch.avoid)] = False
        self.allowed[self.start] = True
        self.is_joined = patch.cell_labels == (-1 if aim.joined is None else aim.joined)
        self.rivals = self.is_joined
        """The cells that the piece would join, or the one that it must leave."""
        if patch.avoid is not None:
            self.rivals = np.arange(cells.count) == patch.cell_at(patch.avoid)

        # With everything off the segment raised, cells merge inside it first.
        walled = np.where(patch.labels == patch.source, patch.boundary, np.float32(1e3))
        self._hierarchy, levels = boundary_hierarchy(cells, walled)
        self._levels = np.r_[np.full(cells.count, -4.6), np.minimum(levels, 0)] / 2 + 1.5
        self._to_point, self._by_tree = self._from(patch.point)
        self._to_anchor, self._anchor_by_tree = self._from(aim.anchor or patch.point)
        self._by_border = meetings(self._hierarchy, self.start, np.arange(cells.count))
        # A move is drawn to its anchor, so what resembles the anchor goes too; a split is repelled.
        pull = 0 if aim.anchor is None else -0.5 if aim.joined is None else 0.3
        unlike = -_odds(self._to_point) - pull * _odds(self._to_anchor)
        self.families = [self._nested(x) for x in (self._by_tree, self._by_border, unlike)]
        """Nested sets round the point: by the tree, by the strength of borders and by affinity."""

    def _from(self, pixel: Point) -> tuple[Array, Array]:
        """Find each cell's affinity to a pixel, and the node of the tree at which the two join."""
        leaf, leaves = self.patch.tree.superpixels[pixel], self.patch.cell_leaves
        return self.likeness.to_leaf(leaf)[leaves], self.likeness.meetings(leaf, leaves)

    def _nested(self, levels: Array) -> Array:
        """List the sets of cells up to each level, at steps of `GROWTH` and the big jumps."""
        distinct, ranks = np.unique(levels, return_inverse=True)
        sizes = np.cumsum(np.bincount(ranks, self.areas))
        steps = np.floor(np.log(np.maximum(sizes, self.whole / 2000)) / np.log(GROWTH))
        return self.connected(levels <= distinct[np.r_[steps[1:] != steps[:-1], True], None])

    def connected(self, masks: Array) -> Array:
        """Keep, of each of some growing sets, what a piece may take that hangs on the point."""
        masks = masks & self.allowed
        masks[:, self.start] = True
        return self.layout.reached(masks, self.start)

    def level_sets(self, logits: Array) -> Array:
        """List the connected sets of the cells whose chances pass each of `CHANCE_LEVELS`."""
        return self.connected(logits > logit(CHANCE_LEVELS)[:, None])

    def cues(self, memory: Memory) -> Array:
        """Tabulate the cues, with a row for each cell of the segment."""
        patch, evidence = self.patch, self.patch.tree.evidence
        background = 0 if evidence.background is None else evidence.background[patch.cell_leaves]
        return self._table(
            *self._affinity_cues(),
            *self._border_cues(),
            *self._distance_cues(),
            *self._memory_cues(memory),
            *self.resemblance.cues(self.rivals),
            *(cue for family in self.families for cue in self._centrality_cues(family)),
            background,
            self._size(patch.cells.areas) + 2,
            self._size(self.areas.sum()) - 1,
            self.aim.joined is None,
            self.aim.joined == 0,
            patch.source == 0,
            patch.avoid is None,
            evidence.object_area is not None,
            evidence.affinities is None,
            evidence.boundary is None,
            not evidence.appearance,
        )

    def guess_cues(self, logits: Array) -> Array:
        """Tabulate more cues, on how well a first guess fits the gesture."""
        layout, sets = self.layout, self.level_sets(logits)
        guess, chances = sets[CHANCE_LEVELS.index(0.5)], expit(logits)
        own, deepest, apart = layout.centrality(guess[None], self.patch.point)[:, 0]
        depths = layout.to_nearest(layout.centres, layout.middles[layout.rim(guess)])
        depths = np.where(guess, np.minimum(depths, layout.to_frame(layout.centres)), -depths)
        away = layout.to_nearest(layout.centres, layout.place(self.patch.point)[None])
        shares = self.areas * chances, self.areas * (1 - chances)
        return self._table(
            guess,
            sets.mean(axis=0),
            np.arcsinh(depths / (own + 1)),
            np.tanh(3 * (depths - own) / (own + 1)),
            np.log((away + 1) / (own + 1)),
            np.log((deepest + 1) / (own + 1)) * 3,
            np.log1p(apart / (deepest + 1)),
            self._length(own),
            self._size(guess @ self.areas),
            *self._to_sets(*shares),
            *self.resemblance.guess_cues(*shares),
            *self._centrality_cues(sets),
        )

    def _affinity_cues(self) -> Cues:
        tree, leaves = self.likeness.tree, self.patch.cell_leaves
        pooled = subtree_sums(tree.children, np.bincount(leaves, self.areas, tree.leaf_count))
        outside = self.patch.cells.areas * ~(self.patch.in_source | self.is_joined)
        to_sets = self._to_sets(self.areas, self.patch.cells.areas * self.is_joined, outside)
        return [
            _odds(self._to_point),
            _odds(self._to_anchor),
            2 * self._to_point - 1,
            2 * self._to_anchor - 1,
            _odds(tree.marginals[self._by_tree]),
            _odds(tree.marginals[self._anchor_by_tree]),
            np.sign(self._anchor_by_tree - self._by_tree),
            self._size(pooled[self._by_tree]),
            leaves == leaves[self.start],
            *to_sets,
            *(cue - cue[self.start] for cue in to_sets[:2]),
        ]

    def _border_cues(self) -> Cues:
        patch, layout, cells = self.patch, self.layout, self.patch.cells
        sums = subtree_sums(self._hierarchy, self.areas)
        rival = self._by_border
        if patch.avoid is not None:
            rival = meetings(self._hierarchy, patch.cell_at(patch.avoid), np.arange(cells.count))

        contacts = layout.rim(self.is_joined), layout.rim(patch.in_source)
        return [
            self._size(sums[self._by_border]),
            self._levels[self._by_border],
            self._levels[rival],
            np.sign(rival - self._by_border),
            np.sqrt(cells.means(patch.boundary)) * 3,
            *(3 * layout.mean_along(edges, True) for edges in contacts),
            *(2 * layout.mean_along(np.sqrt(layout.strengths), edges) for edges in contacts),
        ]

    def _distance_cues(self) -> Cues:
        patch, layout, numbers = self.patch, self.layout, np.arange(self.patch.cells.count)
        ends = layout.place(np.array([patch.point, self.aim.anchor or patch.point]))
        places = np.vstack([layout.centres, ends])
        to_rim, to_joined = (
            layout.to_nearest(places, layout.middles[layout.rim(cells)])
            for cells in (patch.in_source, self.is_joined)
        )
        depths = np.minimum(to_rim, layout.to_frame(places)) + 1
        offsets = layout.centres - ends[:, None]
        away, from_anchor = np.linalg.norm(offsets, axis=2) + 1
        (walk, rival_walk), (climb, rival_climb) = (
            layout.walks([numbers == self.start, self.rivals], toll) + 1 for toll in (0, TOLL)
        )
        of_split = [
            np.log(from_anchor / depths[-1]),
            np.tanh(3 * np.log(depths[:-2] / depths[-1])),
            np.log(from_anchor / away),
            np.log(rival_walk / walk),
            np.log(rival_climb / climb),
            np.log(depths[-1] / depths[:-2][patch.in_source].max()),
        ]
        of_move = [
            self._length(to_joined[:-2]),
            self._length(to_joined[-2]),
            np.log((to_joined[:-2] + 1) / (to_joined[-2] + 1)),
            np.log(away / (to_joined[-2] + 1)),
            self._length(rival_climb),
            np.log(rival_climb / rival_walk),
        ]
        return [
            *map(self._length, (away, walk, climb, depths[:-2], depths[-2], to_rim[:-2])),
            np.log(climb / walk),
            np.log(away / depths[-2]),
            np.log(depths[:-2] / depths[-2]),
            np.tanh(3 * np.log(depths[:-2] / depths[-2])),
            offsets[0] @ (ends[1] - ends[0]) / away / (np.linalg.norm(ends[1] - ends[0]) + 1),
            *(cue * (patch.avoid is not None) for cue in of_split),
            *(cue * self.is_joined.any() for cue in of_move),
        ]

    def _memory_cues(self, memory: Memory) -> Cues:
        patch, layout, tree = self.patch, self.layout, self.patch.tree
        places = np.unravel_index(patch.cells.inner_pixels, patch.labels.shape)
        pixels = np.transpose(places) * patch.steps + patch.origin
        former, ages = memory.changes(np.vstack([pixels, patch.point]))
        recent = np.array(memory.recent_areas() or [tree.superpixels.size]) / np.prod(patch.steps)
        cues: Cues = [
            1 / ages[:-1] ** 0.5,
            former[:-1] == (-1 if self.aim.joined is None else self.aim.joined),
            (former[:-1] == former[-1]) & (ages[:-1] == ages[-1]),
            self._size(recent.max()) - 1,
            self._size(recent[-1]) - 1,
            np.log1p(min(len(memory.history.steps()), 20)) - 1,
        ]
        pins = memory.pins()
        labels = memory.history.labels[tuple(pins.T)]
        for own in (pins[labels == patch.source], pins[labels == self.aim.joined]):
            counts = np.bincount(tree.superpixels[tuple(own.T)], minlength=tree.leaf_count)
            near = layout.to_nearest(layout.centres, layout.place(own))
            alike = self.kinship.to_sets(counts)
            cues += [self._length(near) - 3, _odds(alike) * bool(len(own))]
        return cues

    def _centrality_cues(self, family: Array) -> Cues:
        """Measure how central the points are in the sets that hold a cell. People aim so."""
        own, deepest, apart = self.layout.centrality(family, self.patch.point)
        fit = np.log((own + 1) / (deepest + 1))
        rival_fit = np.zeros(len(family))
        if self.patch.avoid is not None:
            depths = self.layout.centrality(self.patch.in_source & ~family, self.patch.avoid)
            rival_fit = np.log((depths[0] + 1) / (depths[1] + 1))
        strays = np.log1p(apart / (deepest + 1))
        scores = np.exp([4 * fit - strays, 4 * (fit + rival_fit) - strays])
        from_here = np.maximum.accumulate(scores[:, ::-1], axis=1)[:, ::-1]
        table = np.c_[2 * fit, strays, 2 * rival_fit, 2 * from_here.T, self._length(own)]
        table = np.c_[table, np.ones(len(family))]
        first = len(family) - family.sum(axis=0)
        return list(np.vstack([table, np.zeros(table.shape[1])])[first].T)

    def _to_sets(self, *sets: Array) -> list[Array]:
        """Average each cell's affinity to sets, which are given as an area in every cell."""
        leaves, count = self.patch.cell_leaves, self.patch.tree.leaf_count
        pooled = np.column_stack([np.bincount(leaves, areas, count) for areas in sets])
        return list(_odds(self.kinship.to_sets(pooled)).T)

    def _length(self, lengths: Array) -> Array:
        return np.asarray(np.log(lengths / self.side + 0.004) + 2)

    def _size(self, areas: Array) -> Array:
        return np.asarray(np.log((areas + 1) / self.whole) / 2 + 2)

    def _table(self, *cues: Array | float) -> Array:
        table = np.empty((len(cues), self.patch.cells.count), np.float32)
        for row, cue in zip(table, cues, strict=True):
            row[:] = cue
        return np.asarray(table.T[self.patch.in_source])


def _odds(chances: Array) -> Array:
    return np.asarray(logit(np.clip(chances, 0.002, 0.998)) / 3)
