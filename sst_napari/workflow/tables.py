"""The tables that explain a tree, its swaps and its scores."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sst_napari.metrics.glossary import SAW_TRUTHS, SCORES
from sst_napari.tree.structure import path_to_root
from sst_napari.tree.swaps import Swap, why_not_allowed
from sst_napari.tree.tree import Tree
from sst_napari.workflow.findings import Findings

LISTED_NODES = 100
CLEAR_GAP = 0.15
"""A node whose marginal is nearer than this to the best has only error that no change removes."""
LEAST_ERROR = 0.0005
"""A smaller share of the error would be listed as 0.0%."""
FORMULA = re.compile(r"^(?=[=@]|[-+]\D)")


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
    wrong = np.flatnonzero((np.abs(marginals - best) > CLEAR_GAP) & (errors >= LEAST_ERROR * total))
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


def describe_node(tree: Tree, node: int) -> list[str]:
    """Give a node's number, merge probability, reconciled and predicted marginals, and area."""
    chances = (tree.merge_probabilities, tree.marginals, tree.predicted_marginals)
    return [str(node), *(f"{values[node]:.3f}" for values in chances), f"{tree.areas[node]:,.0f}"]
