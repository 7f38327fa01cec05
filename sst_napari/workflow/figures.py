"""The tables and small pictures that explain a tree, its samples and its scores."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sst_napari.arrays import Array
from sst_napari.colouring import piece_colours
from sst_napari.metrics.glossary import SAW_TRUTHS, SCORES
from sst_napari.metrics.segmentations import differences
from sst_napari.pictures import PALETTE, fitted, heat, resize_labels, resize_picture, tinted
from sst_napari.tree.structure import leaf_spans, path_to_root
from sst_napari.tree.swaps import Swap, why_not_allowed
from sst_napari.tree.tree import Tree
from sst_napari.workflow.exploring import Findings, Match, describe_node
from sst_napari.workflow.sampling import Sample

LISTED_NODES = 100
CLEAR_GAP = 0.15
"""A node whose marginal is nearer than this to the best has only error that no change removes."""
HEAT_STEPS = 12
FORMULA = re.compile(r"^(?=[=@]|[-+]\D)")
SMALL_FILL = 0.4
DIFFERENT = np.array([255, 40, 40], np.uint8)


class Rows(NamedTuple):
    """A table of text, with an explanation for each row if there is one."""

    header: list[str]
    rows: list[list[str]]
    tips: tuple[str, ...] = ()


def sort_key(cell: object) -> tuple[float, str]:
    """Order a table's cells by the number that each starts with, and then by its text."""
    try:
        return float(str(cell).partition(" ")[0].replace(",", "").rstrip("%")), ""
    except ValueError:
        return float("inf"), str(cell).casefold()


def as_text(rows: Iterable[Iterable[object]]) -> str:
    """Join a table's cells for pasting into a spreadsheet, which must take none for a formula."""
    cells = ([" ".join(str(cell).split()) for cell in row] for row in rows)
    return "\n".join("\t".join(FORMULA.sub("'", cell) for cell in row) for row in cells)


def middle(array: Array, ndim: int = 2) -> Array:
    """Return a volume's middle plane, or a plane itself, which has `ndim` axes."""
    return array if array.ndim == ndim else np.asarray(array[len(array) // 2])


def node_rows(tree: Tree, selected: int | None) -> Rows:
    """List the nodes from the selected one to the root, or else the top of the tree."""
    top = range(len(tree.parents) - 1, -1, -1)
    nodes = top if selected is None else path_to_root(tree.parents, selected)
    header = ["Node", "Merge", "Marginal", "Predicted", "Pixels"]
    return Rows(header, [describe_node(tree, node) for node in nodes[:LISTED_NODES]])


def score_rows(columns: dict[str, dict[str, float]], corner: str = "") -> Rows:
    """Lay out columns of scores, in the order of the first."""
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    rows = [[SCORES[n].title, *(SCORES[n].show(c.get(n)) for c in columns.values())] for n in names]
    return Rows([corner, *columns], rows, tuple(SCORES[name].meaning for name in names))


def worst_node_rows(findings: Findings) -> Rows:
    """List the nodes with the most error, among those whose marginal is clearly wrong."""
    errors, best = findings.diagnosis.node_errors, findings.diagnosis.best_marginals
    marginals, total = findings.tree.marginals, max(errors.sum(), 1e-12)
    wrong = np.flatnonzero(np.abs(marginals - best) > CLEAR_GAP)
    rows = [
        [
            str(node),
            f"{errors[node] / total:.1%}",
            f"{marginals[node]:.2f}",
            f"{best[node]:.2f}",
            "merge" if best[node] > marginals[node] else "part",
        ]
        for node in wrong[np.argsort(-errors[wrong])[:LISTED_NODES]]
    ]
    error = f"Error\n({SAW_TRUTHS})" if findings.tree.saw_truths else "Error"
    return Rows(["Node", error, "Marginal", "Best", "Should"], rows)


def describe_picks(tree: Tree | None, picks: tuple[int, ...]) -> tuple[bool, str]:
    """Tell whether the picked nodes can be swapped, with a sentence that says why or what next."""
    if tree is None or not picks:
        return False, "Click a row, or two nodes in the dendrogram or the image."
    if len(picks) == 1:
        return False, f"Node {picks[0]} is picked; click another."
    reason = why_not_allowed(tree, *picks)
    return not reason, reason or f"Nodes {picks[0]} and {picks[1]} can be swapped."


def swap_rows(tree: Tree | None, swaps: list[Swap[Tree]]) -> Rows:
    """List some swaps of a tree, with what each would change."""
    rows = [
        [
            " ↔ ".join(map(str, swap.nodes)),
            " ↔ ".join(f"{tree.areas[node]:,.0f}" for node in swap.nodes),
            f"{-swap.gain:+.6f}",
        ]
        for swap in swaps
        if tree
    ]
    return Rows(["Nodes", "Pixels", "Change"], rows)


def sample_picture(sample: Sample, picture: Array, side: int) -> Array:
    """Draw a sample over its image, small."""
    pieces = resize_labels(middle(sample.pieces), shape := fitted(sample.pieces.shape[-2:], side))
    return tinted(resize_picture(picture, shape), sample.colours[pieces], SMALL_FILL)


def match_picture(tree: Tree, match: Match, picture: Array, side: int) -> Array:
    """Draw a ground truth, its matched sample in like colours, and their differences, in a row."""
    shape = fitted(tree.superpixels.shape[-2:], side)
    picture, truth = resize_picture(picture, shape), resize_labels(middle(match.truth), shape)
    leaves = resize_labels(middle(tree.superpixels), shape)
    marked = np.where(differences(match.leaves[leaves], truth)[..., None], DIFFERENT, picture // 2)
    sides = (
        match.truth_colours.shown(truth),
        piece_colours(tree, tree.regions, match.leaves)[leaves],
    )
    return np.concatenate([*(tinted(picture, side, SMALL_FILL) for side in sides), marked], axis=1)


def branches(tree: Tree, places: Array, nodes: Array) -> Array:
    """Return (N, 4, 2): the corners of the ∏ from each node's one child to its other."""
    left, right = places[tree.children[nodes - tree.leaf_count]].transpose(1, 0, 2)
    top = places[nodes, 1]
    return np.stack([left, np.c_[left[:, 0], top], np.c_[right[:, 0], top], right], axis=1)


def stems(tree: Tree, places: Array, nodes: list[int]) -> Array:
    """Return (N, 3, 2): the line from each node up and across to its parent."""
    below = np.array([node for node in nodes if tree.parents[node] >= 0], int)
    start, stop = places[below], places[tree.parents[below]]
    return np.stack([start, np.c_[start[:, 0], stop[:, 1]], stop], axis=1)


def inner_nodes_under(tree: Tree, node: int) -> Array:
    """List a node and all below it, without the leaves."""
    spans = leaf_spans(tree.children)
    nodes = np.flatnonzero((spans[:, 0] >= spans[node, 0]) & (spans[:, 1] <= spans[node, 1]))
    return nodes[nodes >= tree.leaf_count]


def segment_shades(sample: Sample) -> tuple[Array, Array]:
    """Shade each node that lies in one segment by that segment's colour, and the others by 0.

    Returns each node's shade, and each shade's RGB.
    """
    spans = leaf_spans(sample.tree.children)
    labels = sample.leaf_colours[np.argsort(spans[: sample.tree.leaf_count, 0])]
    runs, first = np.cumsum(np.r_[0, labels[1:] != labels[:-1]]), labels[spans[:, 0]]
    is_whole = (runs[spans[:, 0]] == runs[spans[:, 1] - 1]) & (first > 0)
    shades = np.where(is_whole, (first - 1) % len(PALETTE) + 1, 0)
    return shades, np.r_[[[0, 0, 0]], PALETTE * 230].astype(int)


def error_shades(findings: Findings) -> tuple[Array, Array]:
    """Shade each node by its error, in the same form as `segment_shades`."""
    errors = np.maximum(findings.diagnosis.node_errors, 0)
    shares = errors / errors[findings.tree.leaf_count :].max(initial=1e-12)
    shades = np.round(np.sqrt(np.minimum(shares, 1)) * HEAT_STEPS).astype(int)
    return shades, heat(0.3 + 0.55 * np.linspace(0, 1, HEAT_STEPS + 1))
