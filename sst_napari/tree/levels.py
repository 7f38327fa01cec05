"""Objects of uncertain presence and extent, as a tree over the level sets of a probability map.

Each object is a chain. Its first merge joins a seed pixel with its core, and so decides whether it
is there; each later one adds a ring. A node's marginal is then the chance that its ring is marked,
and the paper's sampler draws presence and extent for each object by itself.
"""

import numpy as np

from sst_napari.arrays import Array, compiled
from sst_napari.errors import MAX_SUPERPIXELS, InputError
from sst_napari.numbering import renumber
from sst_napari.tree.evidence import Evidence
from sst_napari.tree.regions import Regions, Spacing, find_root, paint
from sst_napari.tree.tree import Tree
from sst_napari.tree.watershed import drain

FLOOR = 0.03
"""No sample reaches a pixel that is less likely than this, and all mark one as near to 1."""
RINGS = 32
CORE = 0.9
"""An object that is there has at least the pixels with this share of its peak's chance."""
FAINTEST = 0.08
"""The least peak that is an object."""
VALLEY = 0.5
"""Two peaks are two objects if the way between them falls below this share of the lower."""


def level_tree(chances: Array, count: int | None = None, spacing: Spacing = None) -> Tree:
    """Make the tree in whose samples each pixel is marked with about the given chance.

    Parameters
    ----------
    chances : array of float, of any number of dimensions
        Each pixel's chance of being marked.
    count : int, optional
        About the most superpixels, which are rings and so need not be connected. Each object keeps
        at least two.
    spacing : sequence of float, optional

    Returns
    -------
    Tree
        A higher bias marks more objects, and more of each.

    Raises
    ------
    InputError
        If there are more objects than a tree can hold.
    """
    where, objects, peaks = _objects(chances, spacing)
    if 2 * len(peaks) >= MAX_SUPERPIXELS:
        raise InputError(f"The image has {len(peaks):,} objects, too many for a tree; crop it.")
    rings = int(np.clip(((count or MAX_SUPERPIXELS) - 1) // max(len(peaks), 1) - 1, 1, RINGS))
    values = chances.ravel()[where]
    outwards = 1 - np.minimum(values / (CORE * chances.ravel()[peaks][objects]), 1)
    steps = np.minimum(np.ceil(outwards * (rings - 1)), rings - 1).astype(np.int64) + 1
    steps[np.searchsorted(where, peaks)] = 0
    keys = np.full(chances.size, -1, np.int32)
    keys[where] = objects * (rings + 1) + steps
    leaf_keys, labels = renumber(keys.reshape(chances.shape))
    regions = Regions(labels, spacing)

    means = regions.means(chances)
    seeds = (leaf_keys >= 0) & (leaf_keys % (rings + 1) == 0)
    # An object is there as often as its peak is marked, so its core has the seed's chance.
    grown = np.where(np.roll(seeds, 1), np.roll(means, 1), means)
    children, marginals = _chains(seeds, np.where(grown > 1 - FLOOR, 1.0, grown))
    sizes = np.bincount(objects, values)
    evidence = Evidence(
        boundary=(np.clip(4 * chances * (1 - chances), 0, 1) * 255).astype(np.uint8),
        background=1 - means,
        object_area=max(float(np.median(sizes)), 1.0) if len(sizes) else None,
        seeds=seeds,
    )
    return Tree(regions, children, marginals, evidence=evidence)


def _objects(chances: Array, spacing: Spacing) -> tuple[Array, Array, Array]:
    """Find the flat index of each pixel that may be marked, its object, and each object's peak."""
    flat = chances.ravel()
    tops, labels = renumber(np.where(chances > FLOOR, drain(-chances, spacing), -1))
    hills, heights = Regions(labels), np.where(tops < 0, 0, flat[tops])
    passes = np.zeros(len(hills.edges))
    np.maximum.at(passes, hills.crack_edges, np.minimum(*(flat[side] for side in hills.cracks)))
    order = np.argsort(-passes, kind="stable")[: np.count_nonzero(passes > FLOOR)]
    highest = _join_hills(heights, hills.edges[order], passes[order])
    is_kept = (heights[highest] >= FAINTEST) & (np.bincount(highest, hills.areas)[highest] > 1)
    where = np.flatnonzero(paint(hills.labels, is_kept))
    kept, objects = renumber(highest[hills.labels.ravel()[where]])
    return where, objects, tops[kept]


@compiled
def _join_hills(heights: Array, edges: Array, passes: Array) -> Array:
    """Find for each hill the highest one of its object. The highest passes are looked at first."""
    links = np.arange(len(heights))
    for row in range(len(edges)):
        low, high = find_root(links, edges[row, 0]), find_root(links, edges[row, 1])
        if heights[low] > heights[high]:
            low, high = high, low
        if passes[row] >= VALLEY * heights[low]:
            links[low] = high
    for hill in range(len(links)):
        links[hill] = find_root(links, hill)
    return links


def _chains(seeds: Array, chances: Array) -> tuple[Array, Array]:
    """Join each seed with the leaves up to the next one; then, with no chance, all the chains."""
    count, children, marginals, tops = len(seeds), [], [], [0]
    for leaf in range(1, count):
        if seeds[leaf]:
            tops.append(leaf)
        else:
            children.append((tops[-1], leaf))
            marginals.append(chances[leaf])
            tops[-1] = count + len(children) - 1
    root = tops[0]
    for top in tops[1:]:
        children.append((root, top))
        marginals.append(0.0)
        root = count + len(children) - 1
    return np.array(children, np.int64), np.array(marginals)
