"""From the U-Net's maps to a tree, in any number of dimensions.

Superpixels are the hills of the depth map. Two are one object if the valley between them is
shallow, and an object is there if the network is sure of its pixels and finds a middle in it.
"""

import numpy as np
from scipy import ndimage
from scipy.special import expit

from sst_napari.arrays import Array, compiled
from sst_napari.errors import MAX_SUPERPIXELS
from sst_napari.model.config import FieldSettings, Kind
from sst_napari.model.field.targets import BOUNDARY, DEPTH, INSIDE, highest_in
from sst_napari.tree.evidence import Evidence
from sst_napari.tree.levels import level_tree
from sst_napari.tree.linkage import link_regions
from sst_napari.tree.pairs import Affinities
from sst_napari.tree.reconcile import lower_parents
from sst_napari.tree.regions import Regions, Spacing, connected_pieces, paint
from sst_napari.tree.structure import (
    common_ancestors,
    cut_into,
    marginals_of,
    segment_roots,
    subtree_sums,
)
from sst_napari.tree.tree import Tree
from sst_napari.tree.watershed import boundary_hierarchy, drain

BACKGROUND_CELL, THIN_CELL = 64, 24
"""The sides of the grids that cut what has no hills."""
FAINT = 0.2
"""What the network sees only this faintly is background, but keeps a superpixel of its own."""
DENSE_BORDER = 0.62
"""Where objects fill the picture and may have any shape, only a border this strong parts them."""
SMALL_DOUBT = 8.0
"""The log-odds that an object loses for each factor of e by which its area is under the least."""
SURE = 1 - 1e-6
TYPICAL_AREA = 400.0
"""For a picture in which no object was found."""


def decode(
    maps: Array,
    settings: FieldSettings,
    kind: Kind | None = "objects",
    superpixels: int | Regions | None = None,
    spacing: Spacing = None,
    object_size: float | None = None,
) -> Tree:
    """Make the tree of maps (3, *shape), over its own superpixels, a count of them, or others.

    `object_size` is the model's, in these maps' pixels.
    """
    if kind == "lesions":
        chances = maps[INSIDE]
        if not isinstance(superpixels, Regions):
            return level_tree(chances, superpixels, spacing)
        maps, kind = np.stack([chances, 4 * chances * (1 - chances), chances]), "thin"
    depth = _smoothed(maps[DEPTH])
    found = maps[INSIDE] > settings.level if settings.level else np.ones(depth.shape, bool)

    least_area = np.pi / 4 * ((settings.least_size or 0) * (object_size or 0)) ** 2

    def tree_over(regions: Regions) -> Tree:
        solid = regions.means(found.view(np.uint8)) > 0.5
        return _link(regions, solid, maps, depth, settings, kind, least_area)

    if isinstance(superpixels, Regions):
        return tree_over(superpixels)
    regions = Regions(
        connected_pieces(_pieces(maps, depth, found, settings.level, kind, spacing)), spacing
    )
    if superpixels and superpixels > regions.count:
        side = int((depth.size / superpixels) ** (1 / depth.ndim))
        cells = regions.labels.astype(np.int64) * 2**depth.ndim + _grid(depth.shape, max(side, 1))
        regions = Regions(connected_pieces(cells), spacing)
    count = superpixels or MAX_SUPERPIXELS
    if regions.count > count:
        solid = regions.means(found.view(np.uint8)) > 0.5
        children = _hierarchy(regions, solid, regions.means(maps[INSIDE]), maps, depth, kind)
        groups = cut_into(children, count)
        regions = Regions(paint(regions.labels, groups.astype(np.int32)), spacing)
    return tree_over(regions)


def _smoothed(values: Array) -> Array:
    """Average over 3×3 pixels of each plane, several times faster than SciPy does."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(1, 1)] * 2, "edge")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :]
    rows += padded[..., 2:, :]
    means: Array = rows[..., :-2] + rows[..., 1:-1]
    means += rows[..., 2:]
    means /= 9
    return means


def _grid(shape: tuple[int, ...], side: int) -> Array:
    """Make a chequerboard in which no two neighbouring cells have the same value."""
    cells = np.zeros((1,) * len(shape), np.int32)
    for index in np.ix_(*(np.arange(size, dtype=np.int32) for size in shape)):
        cells = cells * 2 + index // side % 2
    return cells


def _pieces(
    maps: Array, depth: Array, found: Array, level: float, kind: Kind | None, spacing: Spacing
) -> Array:
    """Label the pixels so that the connected pieces of each label are the superpixels."""
    if kind == "dense":
        return drain(ndimage.uniform_filter(maps[BOUNDARY], 3) - 0.3 * depth, spacing)
    pieces = -1 - _grid(depth.shape, BACKGROUND_CELL)
    if kind == "thin":
        seen = found | (maps[INSIDE] > FAINT)
        return np.where(seen, 2 * _grid(depth.shape, THIN_CELL) + found, pieces)
    # Most of a field is background, whose pixels need not be followed to their hills' tops.
    seen = np.flatnonzero(found | (maps[INSIDE] > FAINT / 2))
    tops, chances = drain(-depth, spacing, seen), maps[INSIDE].ravel()[seen]
    highest = highest_in(tops, chances, depth.size)[tops]
    is_faint = (highest > FAINT) & (highest <= level) & (chances > highest / 2)
    kept = is_faint | found.ravel()[seen]
    pieces.ravel()[seen[kept]] = tops[kept]
    return pieces


def _hierarchy(
    regions: Regions, solid: Array, chances: Array, maps: Array, depth: Array, kind: Kind | None
) -> Array:
    """Join the background first, then pieces of objects, and last the objects to the background."""
    if kind == "dense":
        return boundary_hierarchy(regions, maps[BOUNDARY])[0]
    lengths, sides = regions.edge_lengths, solid[regions.edges]
    towards = 1.001 * lengths - regions.edge_sums(1 - depth)
    against = 1.002 * lengths - towards + regions.edge_sums(maps[BOUNDARY])
    sureness = (chances * solid)[regions.edges].max(axis=1)
    against = np.where(sides.all(axis=1), against, 1e9 * sides.any(axis=1) * sureness * lengths)
    towards = np.where(sides.all(axis=1), towards, lengths)
    return link_regions(regions.areas, regions.edges, lengths > 0, against, towards, 1.0, 0.0)[0]


def _link(
    regions: Regions,
    solid: Array,
    maps: Array,
    depth: Array,
    settings: FieldSettings,
    kind: Kind | None,
    least_area: float,
) -> Tree:
    """Make the tree over regions, of which the `solid` ones are parts of objects."""
    count, chances = regions.count, regions.means(maps[INSIDE])
    children = _hierarchy(regions, solid, chances, maps, depth, kind)
    rows = common_ancestors(children, *regions.edges.T) - count
    areas = subtree_sums(children, regions.areas)
    is_solid = subtree_sums(children, (~solid).astype(float)) == 0
    inside = subtree_sums(children, chances * regions.areas) / areas
    peaks = _subtree_highest(children, highest_in(regions.labels.ravel(), depth.ravel(), count))

    merges: Array
    if kind == "thin":
        merges, presence = np.full(count - 1, SURE), expit(20 * (inside - settings.level))
    else:
        crossings = np.minimum(*(depth.ravel()[side] for side in regions.cracks))
        saddles = highest_in(rows[regions.crack_edges], crossings, count - 1)
        sums = np.bincount(rows, regions.edge_sums(maps[BOUNDARY]), count - 1)
        border = sums / np.bincount(rows, regions.edge_lengths, count - 1)
        lower = peaks[children].min(axis=1)
        odds = (
            30 * (DENSE_BORDER - border) if kind == "dense" else merge_odds(lower, saddles, border)
        )
        merges = expit(odds + settings.merging)
        doubt = SMALL_DOUBT * np.log(np.maximum(least_area / areas, 1))
        presence = expit(presence_odds(inside, peaks) + settings.presence - doubt)
    merges = np.where(is_solid[count:], merges, 0)
    objects = segment_roots(children, (_feasible(children, merges)[count:] > 0.5)[None])[0]
    presence = np.where(solid, presence[objects], np.minimum(inside[:count], 0.45))
    if not settings.level:
        presence = np.ones(count)

    # A group of objects joins the background if even its likeliest one is not there.
    likeliest = _subtree_highest(children, presence) * is_solid
    absent = np.minimum(1 - likeliest[children].max(axis=1), SURE)
    merges = np.where(is_solid[count:], merges, absent)
    sizes = areas[np.unique(objects[presence > 0.5])]
    object_area = float(np.median(sizes)) if len(sizes) else TYPICAL_AREA
    weights = np.minimum(regions.areas, object_area)[regions.edges].prod(axis=1)
    evidence = Evidence(
        Affinities(regions.edges, merges[rows].astype(np.float32), weights),
        (maps[BOUNDARY] * 255 + 0.5).astype(np.uint8),
        1 - presence if settings.level else None,
        object_area=object_area,
    )
    return Tree(regions, children, _feasible(children, merges), evidence=evidence)


def merge_odds(peaks: Array, saddles: Array, border: Array) -> Array:
    """Compute the log-odds that two pieces are one object, by a logistic fit on held-out nuclei.

    It takes the lower of their tops, the highest point between them, and their border's strength.
    """
    ratios = np.minimum(saddles / (peaks + 1e-6), 1)
    return np.asarray(5 * ratios - 0.7 * np.log(1.01 - ratios) - 6.8 * border - 1.2)


def presence_odds(inside: Array, peaks: Array) -> Array:
    """Compute the log-odds that an object is there, from its mean chance and its greatest depth."""
    return np.asarray(15.5 * inside + 3 * peaks - 13.3)


def _subtree_highest(children: Array, leaf_values: Array) -> Array:
    highest = np.concatenate((leaf_values, leaf_values[1:]), dtype=float)
    _highest_upwards(children, highest)
    return highest.astype(leaf_values.dtype)


@compiled
def _highest_upwards(children: Array, highest: Array) -> None:
    for row in range(len(children)):
        highest[len(children) + 1 + row] = max(highest[children[row, 0]], highest[children[row, 1]])


def _feasible(children: Array, chances: Array) -> Array:
    """Make marginals obey equation 3 by lowering parents only, so that objects stay independent."""
    return marginals_of(children, lower_parents(children, chances))
