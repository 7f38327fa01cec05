"""Passes over a binary tree held as `children`, where row k is node M + k."""

import numpy as np

from sst_napari.arrays import Array, compiled


def parents_of(children: Array) -> Array:
    """Find each node's parent, and -1 for the root."""
    leaves = len(children) + 1
    parents = np.full(2 * leaves - 1, -1)
    parents[children] = np.arange(leaves, 2 * leaves - 1)[:, None]
    return parents


def subtree_sums(children: Array, leaf_values: Array) -> Array:
    """Sum, for every node, its leaves' values, which may be rows."""
    sums = np.ascontiguousarray(np.concatenate((leaf_values, leaf_values[1:])))
    _sum_upwards(children, sums.reshape(len(sums), -1))
    return sums


@compiled
def _sum_upwards(children: Array, sums: Array) -> None:
    for row in range(len(children)):
        node, left, right = len(children) + 1 + row, children[row, 0], children[row, 1]
        for column in range(sums.shape[1]):
            sums[node, column] = sums[left, column] + sums[right, column]


def marginals_of(children: Array, merge_probabilities: Array) -> Array:
    """Multiply each node's merge probability by its children's marginals (equation 3)."""
    marginals = merge_probabilities.copy()
    _multiply_upwards(children, marginals)
    return marginals


@compiled
def _multiply_upwards(children: Array, values: Array) -> None:
    for row in range(len(children)):
        values[len(children) + 1 + row] *= values[children[row, 0]] * values[children[row, 1]]


def leaf_spans(children: Array) -> Array:
    """Lay the leaves out left to right, and find the half-open range of places under each node."""
    sizes = subtree_sums(children, np.ones(len(children) + 1)).astype(np.int64)
    starts = np.zeros_like(sizes)
    _place_downwards(children, sizes, starts)
    return np.column_stack([starts, starts + sizes])


@compiled
def _place_downwards(children: Array, sizes: Array, starts: Array) -> None:
    for row in range(len(children) - 1, -1, -1):
        left, right, start = children[row, 0], children[row, 1], starts[len(children) + 1 + row]
        starts[left], starts[right] = start, start + sizes[left]


def leaves_under(children: Array, node: int) -> Array:
    """Mark the leaves that lie under a node."""
    spans = leaf_spans(children)
    places = spans[: len(children) + 1, 0]
    under: Array = (places >= spans[node, 0]) & (places < spans[node, 1])
    return under


def path_to_root(parents: Array, node: int) -> list[int]:
    """List the node, its parent, and so on up to the root."""
    path = [node]
    while parents[path[-1]] >= 0:
        path.append(int(parents[path[-1]]))
    return path


def common_ancestors(children: Array, first: Array, second: Array) -> Array:
    """Find the node at which each pair of leaves merges; for a leaf with itself, that leaf.

    One node lies between any two leaves that are laid out side by side. Parents have higher
    numbers than their children, so the answer is the maximum over a range of those seams.
    """
    leaves = len(children) + 1
    spans = leaf_spans(children)
    # Row k holds the maximum over each 2^k seams, and two such stretches cover any range.
    highest = np.zeros((leaves.bit_length(), leaves), np.int64)
    highest[0, spans[children[:, 0], 1] - 1] = np.arange(leaves, 2 * leaves - 1)
    for level in range(1, len(highest)):
        below, half = highest[level - 1], 1 << (level - 1)
        np.maximum(below[:-half], below[half:], out=highest[level, :-half])
    level_of = np.frexp(np.arange(leaves))[1] - 1
    ancestors = np.array(first, np.int64)
    _highest_seams(spans, level_of, highest, ancestors, np.array(second, np.int64))
    return ancestors


@compiled
def _highest_seams(
    spans: Array, level_of: Array, highest: Array, nodes: Array, partners: Array
) -> None:
    """Replace each leaf in `nodes` with the highest seam between it and its partner."""
    for pair in range(len(nodes)):
        one, other = spans[nodes[pair], 0], spans[partners[pair], 0]
        start, stop = min(one, other), max(one, other)
        if stop > start:
            level = level_of[stop - start]
            nodes[pair] = max(highest[level, start], highest[level, stop - (1 << level)])


def segment_roots(children: Array, merges: Array) -> Array:
    """Find, for each row of choices to merge, the highest node that each leaf is merged into.

    Equation 2: a node merges only if it chooses to and both its children did.
    """
    leaves = len(children) + 1
    roots = np.empty((len(merges), leaves), np.int64)
    whole, top = np.ones(2 * leaves - 1, bool), np.empty(2 * leaves - 1, np.int64)
    _find_roots(children, np.ascontiguousarray(merges), whole, top, roots)
    return roots


@compiled
def _find_roots(children: Array, merges: Array, whole: Array, top: Array, roots: Array) -> None:
    draws, leaves = roots.shape
    for draw in range(draws):
        for row in range(leaves - 1):
            left, right = children[row, 0], children[row, 1]
            whole[leaves + row] = merges[draw, row] & whole[left] & whole[right]
        top[-1] = len(top) - 1
        for row in range(leaves - 2, -1, -1):
            left, right, node = children[row, 0], children[row, 1], leaves + row
            top[left], top[right] = (top[node], top[node]) if whole[node] else (left, right)
        for leaf in range(leaves):
            roots[draw, leaf] = top[leaf]


def cut_into(children: Array, count: int) -> Array:
    """Label each leaf's group from 0, after the merges that leave `count` groups."""
    merges = np.arange(len(children)) < len(children) + 1 - count
    return np.unique(segment_roots(children, merges[None])[0], return_inverse=True)[1]


def main_leaves(children: Array, node_areas: Array) -> Array:
    """Find, for each node, the leaf reached by always stepping into the larger child."""
    left, right = children.T
    larger = np.where(node_areas[left] >= node_areas[right], left, right)
    main: Array = np.r_[np.arange(len(children) + 1), larger]
    while main.max() > len(children):  # Each round goes twice as far down as the last.
        main = main[main]
    return main


def exchange(children: Array, one: int, other: int) -> tuple[Array, Array]:
    """Exchange two subtrees. Returns the new children, and each old node's new number."""
    leaves = len(children) + 1
    moved = np.where(children == one, other, np.where(children == other, one, children))
    numbers = np.r_[np.arange(leaves), np.full(leaves - 1, -1)]
    result = np.empty_like(children)
    _renumber_nodes(moved, parents_of(moved), numbers, result)
    return result, numbers


@compiled
def _renumber_nodes(children: Array, parents: Array, numbers: Array, result: Array) -> None:
    """Put each node in its old place, or right after its later child if that comes later."""
    leaves, placed = len(children) + 1, 0
    for turn in range(leaves, 2 * leaves - 1):
        node = turn
        while leaves <= node <= turn:
            left, right = numbers[children[node - leaves, 0]], numbers[children[node - leaves, 1]]
            if left < 0 or right < 0:
                break
            numbers[node] = leaves + placed
            result[placed, 0], result[placed, 1] = left, right
            placed += 1
            node = parents[node]
