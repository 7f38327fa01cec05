"""Passes over a binary tree held as `children`, where row k is node M + k."""

import numpy as np

from sst_napari.arrays import Array, compiled


@compiled
def parents_of(children: Array) -> Array:
    """Each node's parent, and -1 for the root."""
    leaves = len(children) + 1
    parents = np.full(2 * leaves - 1, -1)
    for row in range(leaves - 1):
        parents[children[row, 0]] = parents[children[row, 1]] = leaves + row
    return parents


def subtree_sums(children: Array, leaf_values: Array) -> Array:
    """For every node, the sum of its leaves' values, which may be rows."""
    sums = np.ascontiguousarray(np.concatenate((leaf_values, leaf_values[1:])))
    _sum_upwards(children, sums.reshape(len(sums), -1))
    return sums


@compiled
def _sum_upwards(children: Array, sums: Array) -> None:
    for row in range(len(children)):
        node, left, right = len(children) + 1 + row, children[row, 0], children[row, 1]
        for column in range(sums.shape[1]):
            sums[node, column] = sums[left, column] + sums[right, column]


@compiled
def marginals_of(children: Array, merge_probabilities: Array) -> Array:
    """Equation 3: a node's marginal is its merge probability times its children's marginals."""
    leaves = len(children) + 1
    marginals = merge_probabilities.copy()
    for row in range(leaves - 1):
        marginals[leaves + row] *= marginals[children[row, 0]] * marginals[children[row, 1]]
    return marginals


@compiled
def leaf_spans(children: Array) -> Array:
    """With the leaves laid out left to right, the half-open range of places under each node."""
    leaves = len(children) + 1
    spans = np.empty((2 * leaves - 1, 2), np.int64)  # Until the second pass, each starts at 0.
    for node in range(len(spans)):
        spans[node, 0], spans[node, 1], row = 0, 1, node - leaves
        if row >= 0:
            spans[node, 1] = spans[children[row, 0], 1] + spans[children[row, 1], 1]
    for row in range(leaves - 2, -1, -1):
        start = spans[leaves + row, 0]
        for child in (children[row, 0], children[row, 1]):
            spans[child, 0], spans[child, 1] = start, start + spans[child, 1]
            start = spans[child, 1]
    return spans


def leaves_under(children: Array, node: int) -> Array:
    """A mask over the leaves."""
    spans = leaf_spans(children)
    places = spans[: len(children) + 1, 0]
    under: Array = (places >= spans[node, 0]) & (places < spans[node, 1])
    return under


def path_to_root(parents: Array, node: int) -> list[int]:
    """The node, its parent, and so on up to the root."""
    path = [node]
    while parents[path[-1]] >= 0:
        path.append(int(parents[path[-1]]))
    return path


def common_ancestors(children: Array, first: Array, second: Array) -> Array:
    """The node at which each pair of leaves merges; for a leaf with itself, that leaf.

    One node lies between any two leaves that are laid out side by side. Parents have higher
    numbers than their children, so the answer is the maximum over a range of those seams.
    """
    leaves = len(children) + 1
    spans = leaf_spans(children)
    level_of = np.maximum(np.frexp(np.arange(leaves + 1))[1] - 1, 0).astype(np.int64)
    highest = np.zeros((level_of[leaves] + 1, leaves), np.int64)
    ancestors = np.empty(len(first), np.int64)
    _highest_seams(children, spans, level_of, highest, first, second, ancestors)
    return ancestors


@compiled
def _highest_seams(
    children: Array,
    spans: Array,
    level_of: Array,
    highest: Array,
    first: Array,
    second: Array,
    ancestors: Array,
) -> None:
    """Row k of `highest` gets the maximum over each 2^k seams, of which two cover any range."""
    leaves = len(children) + 1
    for row in range(leaves - 1):
        highest[0, spans[children[row, 0], 1] - 1] = leaves + row
    for level in range(1, len(highest)):
        half = 1 << (level - 1)
        for at in range(leaves - half):
            highest[level, at] = max(highest[level - 1, at], highest[level - 1, at + half])
    for pair in range(len(first)):
        one, other = spans[first[pair], 0], spans[second[pair], 0]
        start, stop = min(one, other), max(one, other)
        level = level_of[stop - start]
        seam = max(highest[level, start], highest[level, max(stop - (1 << level), 0)])
        ancestors[pair] = seam if stop > start else first[pair]


@compiled
def segment_roots(children: Array, merges: Array) -> Array:
    """For each row of choices to merge, the highest node that each leaf is merged into.

    Equation 2: a node merges only if it chooses to and both its children did.
    """
    leaves = len(children) + 1
    roots = np.empty((len(merges), leaves), np.int64)
    whole, top = np.empty(2 * leaves - 1, np.bool_), np.empty(2 * leaves - 1, np.int64)
    for draw in range(len(merges)):
        for node in range(len(top)):
            whole[node], top[node] = True, node
        for row in range(leaves - 1):
            left, right = children[row, 0], children[row, 1]
            whole[leaves + row] = merges[draw, row] and whole[left] and whole[right]
        for row in range(leaves - 2, -1, -1):
            if whole[leaves + row]:
                top[children[row, 0]] = top[children[row, 1]] = top[leaves + row]
        for leaf in range(leaves):
            roots[draw, leaf] = top[leaf]
    return roots


def cut_into(children: Array, count: int) -> Array:
    """Each leaf's group, numbered from 0, after the merges that leave `count` groups."""
    merges = np.arange(len(children)) < len(children) + 1 - count
    return np.unique(segment_roots(children, merges[None])[0], return_inverse=True)[1]


@compiled
def main_leaves(children: Array, node_areas: Array) -> Array:
    """For each node, the leaf reached by always stepping into the larger child."""
    leaves = len(children) + 1
    main = np.empty(2 * leaves - 1, np.int64)
    for leaf in range(leaves):
        main[leaf] = leaf
    for row in range(leaves - 1):
        left, right = children[row, 0], children[row, 1]
        main[leaves + row] = main[left if node_areas[left] >= node_areas[right] else right]
    return main


@compiled
def exchange(children: Array, one: int, other: int) -> tuple[Array, Array]:
    """Exchange two subtrees. Returns the new children, and each old node's new number."""
    leaves = len(children) + 1
    moved = np.where(children == one, other, np.where(children == other, one, children))
    parents = parents_of(moved)
    # A node's turn is its old place, or right after its later child if that comes later.
    numbers = np.full(2 * leaves - 1, -1)
    numbers[:leaves] = np.arange(leaves)
    result = np.empty_like(children)
    placed = 0
    for turn in range(leaves, 2 * leaves - 1):
        node = turn
        while leaves <= node <= turn:
            left, right = numbers[moved[node - leaves, 0]], numbers[moved[node - leaves, 1]]
            if left < 0 or right < 0:
                break
            numbers[node] = leaves + placed
            result[placed, 0], result[placed, 1] = left, right
            placed += 1
            node = parents[node]
    return result, numbers
