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
    count, ends = len(areas), pairs.astype(np.int64).ravel()
    regions = areas.astype(float), np.arange(count), np.full(count, -1), np.zeros(count, np.int64)
    odds = against.astype(float) + TINY, towards.astype(float) + TINY
    links = ends, np.empty_like(ends), adjacent.astype(bool), np.ones(len(pairs), bool), *odds
    children, costs = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    _link(regions, links, float(small_area), float(strength), children, costs)
    return children, costs


@compiled
def _link(
    regions: tuple[Array, ...],
    links: tuple[Array, ...],
    small_area: float,
    strength: float,
    children: Array,
    costs: Array,
) -> None:
    # Each region lists its links, chained through `following`; link i has ends 2i and 2i + 1.
    areas, nodes, heads, degrees = regions
    ends, following, adjacent, alive, against, towards = links
    count = len(areas)
    for end in range(len(ends)):
        following[end], heads[ends[end]] = heads[ends[end]], end
        degrees[ends[end]] += 1
    link_between = {
        min(ends[2 * i], ends[2 * i + 1]) * count + max(ends[2 * i], ends[2 * i + 1]): i
        for i in range(len(alive))
    }

    def cost(link: int) -> float:
        smaller = min(areas[ends[2 * link]], areas[ends[2 * link + 1]])
        bonus = small_region_bonus(smaller, small_area, strength)
        return float(np.log(against[link] / towards[link]) - bonus)

    heap = [(cost(link), link) for link in range(len(alive)) if adjacent[link]]
    heapq.heapify(heap)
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
