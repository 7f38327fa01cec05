"""Average linkage over adjacent regions.

A link joins two regions that have pairs between them. Link i has the ends 2i and 2i + 1, and each
region lists the ends that it holds. The lists, the hash table of links and their priority queue
are plain arrays, because Numba's own containers take over a second to compile.
"""

import numpy as np

from sst_napari.arrays import Array, compiled, kernel_helper

TINY = 1e-30
NONE = -1


@kernel_helper
def small_region_bonus(smaller_area: Array, small_area: float, strength: float) -> Array:
    """Compute what is added to the log-odds of a merge when one side is under `small_area`."""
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
    degrees = np.bincount(ends, minlength=count)
    regions = areas.astype(float), np.arange(count), np.full(count, NONE), degrees
    odds = against.astype(float) + TINY, towards.astype(float) + TINY
    links = ends, np.empty_like(ends), adjacent.astype(bool), np.ones(len(pairs), bool), *odds
    table = np.full(1 << len(pairs).bit_length(), NONE), np.empty(len(pairs), np.int64)
    queue = np.full(len(pairs) + 1, np.inf), np.full(2 * len(pairs) + 2, NONE)
    children, costs = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    if not _link(regions, links, table, queue, float(small_area), float(strength), children, costs):
        raise ValueError("The adjacent pairs do not connect all regions.")
    return children, costs


@compiled
def _link(
    regions: tuple[Array, ...],
    links: tuple[Array, ...],
    table: tuple[Array, Array],
    queue: tuple[Array, Array],
    small_area: float,
    strength: float,
    children: Array,
    costs: Array,
) -> bool:
    areas, nodes, first_ends, degrees = regions
    ends, next_ends, adjacent, alive, against, towards = links
    first_links, next_links = table
    prices, cheapest = queue
    for end in range(len(ends)):
        next_ends[end], first_ends[ends[end]] = first_ends[ends[end]], end
    for link in range(len(alive)):
        bucket = _bucket(ends[2 * link], ends[2 * link + 1], len(first_links))
        next_links[link], first_links[bucket] = first_links[bucket], link
        if adjacent[link]:
            _set_price(prices, cheapest, link, -np.inf)

    row = 0
    while row < len(costs):
        link = cheapest[1]
        if prices[link] == np.inf:
            return False
        kept, gone = ends[2 * link], ends[2 * link + 1]
        bonus = small_region_bonus(min(areas[kept], areas[gone]), small_area, strength)
        cost = np.log(against[link] / towards[link]) - bonus
        if cost > prices[link]:  # A price is a lower bound, made exact only when it comes up.
            _set_price(prices, cheapest, link, cost)
            continue
        if degrees[kept] < degrees[gone]:
            kept, gone = gone, kept
        children[row, 0], children[row, 1], costs[row] = nodes[kept], nodes[gone], cost
        alive[link], nodes[kept] = False, len(areas) + row
        _set_price(prices, cheapest, link, np.inf)
        areas[kept] += areas[gone]
        row += 1

        after = first_ends[gone]
        while after != NONE:
            end, after = after, next_ends[after]
            link, other = end >> 1, ends[end ^ 1]
            if not alive[link]:
                continue
            bucket = _bucket(kept, other, len(first_links))
            twin = first_links[bucket]
            while twin != NONE and not _joins(ends[2 * twin], ends[2 * twin + 1], kept, other):
                twin = next_links[twin]
            if twin == NONE:
                _unlist(first_links, next_links, _bucket(gone, other, len(first_links)), link)
                next_links[link], first_links[bucket] = first_links[bucket], link
                next_ends[end], first_ends[kept], ends[end] = first_ends[kept], end, kept
                degrees[kept] += 1
            else:
                against[twin] += against[link]
                towards[twin] += towards[link]
                adjacent[twin] |= adjacent[link]
                alive[link] = False
                _set_price(prices, cheapest, link, np.inf)
                if adjacent[twin]:
                    _set_price(prices, cheapest, twin, -np.inf)
    return True


@kernel_helper
def _set_price(prices: Array, cheapest: Array, link: int, price: float) -> None:
    """Update the priority queue, a binary tree that holds the cheapest link under each node.

    Node 1 is the root, and node k has the children 2k and 2k + 1. A tie goes to the lower link.
    The last price, which `NONE` looks up, stays infinite.
    """
    node = len(prices) + link
    prices[link], cheapest[node] = price, link
    while node > 1:
        own, rival = cheapest[node], cheapest[node ^ 1]
        wins = (prices[own] < prices[rival]) | ((prices[own] == prices[rival]) & (own < rival))
        node, winner = node >> 1, own if wins else rival
        if winner == cheapest[node] and winner != link:
            break
        cheapest[node] = winner


@kernel_helper
def _bucket(one: int, other: int, buckets: int) -> int:
    """Hash two regions, in either order, into one of a power of two of buckets."""
    return (((one + other) * 2_246_822_519 + (one ^ other) * 2_654_435_761) >> 8) & (buckets - 1)


@kernel_helper
def _joins(first: int, second: int, one: int, other: int) -> bool:
    return ((first == one) & (second == other)) | ((first == other) & (second == one))


@kernel_helper
def _unlist(first_links: Array, next_links: Array, bucket: int, link: int) -> None:
    """Take a link out of its bucket of the hash table."""
    before = first_links[bucket]
    if before == link:
        first_links[bucket] = next_links[link]
        return
    while next_links[before] != link:
        before = next_links[before]
    next_links[before] = next_links[link]
