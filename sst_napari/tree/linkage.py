"""Average linkage over adjacent regions."""

import heapq

import numpy as np

from sst_napari.arrays import Array, compiled

TINY = 1e-30


@compiled
def small_region_bonus(smaller_area: Array, small_area: float, strength: float) -> Array:
    """What is added to the log-odds of a merge when one side is smaller than `small_area`."""
    bonus: Array = strength * np.log(np.maximum(small_area / smaller_area, 1.0))
    return bonus


@compiled
def link_regions(
    areas: Array,
    pairs: Array,
    adjacent: Array,
    against: Array,
    towards: Array,
    small_area: float,
    strength: float,
) -> tuple[Array, Array]:
    """Merge adjacent regions, cheapest first. Returns the children and each merge's cost.

    The cost is log(Σ against / Σ towards) over all `pairs` between two regions, less the
    small-region bonus. The adjacent pairs must connect all regions.
    """
    count = len(areas)
    areas, adjacent = areas.copy(), adjacent.copy()
    against, towards = against + TINY, towards + TINY
    nodes = np.arange(count)
    # Each region lists its links, chained through `following`; link i has ends 2i and 2i + 1.
    ends = pairs.copy().ravel()
    heads, following = np.full(count, -1), np.empty(len(ends), np.int64)
    degrees = np.zeros(count, np.int64)
    for end in range(len(ends)):
        following[end], heads[ends[end]] = heads[ends[end]], end
        degrees[ends[end]] += 1
    link_between = {
        min(pairs[i, 0], pairs[i, 1]) * count + max(pairs[i, 0], pairs[i, 1]): i
        for i in range(len(pairs))
    }
    alive = np.ones(len(pairs), np.bool_)

    def cost(link: int) -> float:
        smaller = min(areas[ends[2 * link]], areas[ends[2 * link + 1]])
        bonus = small_region_bonus(smaller, small_area, strength)
        return float(np.log(against[link] / towards[link]) - bonus)

    heap = [(cost(link), link) for link in range(len(pairs)) if adjacent[link]]
    heapq.heapify(heap)
    children, costs = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    for row in range(count - 1):
        while True:
            # Growth only raises a cost, so stale entries can wait until they come up.
            price, link = heapq.heappop(heap)
            if alive[link]:
                if cost(link) <= price:
                    break
                heapq.heappush(heap, (cost(link), link))
        kept, gone = ends[2 * link], ends[2 * link + 1]
        if degrees[kept] < degrees[gone]:
            kept, gone = gone, kept
        children[row, 0], children[row, 1], costs[row] = nodes[kept], nodes[gone], price
        alive[link], nodes[kept] = False, count + row
        areas[kept] += areas[gone]
        after = heads[gone]
        while after >= 0:
            end, after = after, following[after]
            link, other = end // 2, ends[end ^ 1]
            if not alive[link]:
                continue
            key = min(kept, other) * count + max(kept, other)
            if key in link_between:
                twin = link_between[key]
                against[twin] += against[link]
                towards[twin] += towards[link]
                adjacent[twin] |= adjacent[link]
                alive[link] = False
                if adjacent[twin]:
                    heapq.heappush(heap, (cost(twin), twin))
            else:
                link_between[key], ends[end] = link, kept
                following[end], heads[kept] = heads[kept], end
                degrees[kept] += 1
    return children, costs
