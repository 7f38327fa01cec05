"""Gestures that a simulated annotator needs to bring a volume to a covering of 0.90, or another.

    python benchmarks/volume_annotation.py NEURONS/test MODEL

In 3D, one editor works on the whole volume. Plane by plane, each plane starts from its section of
the same segmentation and tree and is brought to the goal by itself; matching ids between planes is
left out of that count.
"""

from pathlib import Path

import numpy as np
import typer
from showing import show
from simulated_annotator import next_gesture

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.metrics.overlap import Overlap
from sst_napari.numbering import renumber
from sst_napari.tree.evidence import Evidence

MOST = 200


def gestures_to_goal(editor: sst.Editor, target: Array, goal: float) -> int:
    for count in range(MOST):
        if Overlap.of(editor.labels, target).covering() >= goal:
            return count
        gesture = next_gesture(editor.labels, target)
        getattr(editor, gesture.kind)(gesture.a, gesture.b)
    return MOST


def section(tree: sst.Tree, index: int) -> sst.Tree:
    """Keep of a tree only the supervoxels that one plane cuts through."""
    present, leaves = renumber(tree.superpixels[index])
    nodes = dict(zip(present.tolist(), range(len(present)), strict=True))
    children, marginals = [], []
    for node, pair in enumerate(tree.children.tolist(), tree.leaf_count):
        if len(kept := [nodes[child] for child in pair if child in nodes]) == 2:
            children.append(kept)
            marginals.append(tree.marginals[node])
            kept = [len(present) + len(children) - 1]
        if kept:
            nodes[node] = kept[0]
    boundary = tree.evidence.boundary
    evidence = Evidence(boundary=boundary[index * len(boundary) // len(tree.superpixels)])
    return sst.Tree(leaves, children, marginals, evidence=evidence)


def main(study: Path, model: str, goal: float = 0.9) -> None:
    rows = []
    for example in sst.Study(study).examples():
        tree, target = sst.load_model(model).predict_example(example), example.labels()[0]
        start = tree.segmentation()
        flat = [
            gestures_to_goal(sst.Editor(section(tree, k), start[k]), target[k], goal)
            for k in range(len(start))
        ]
        covering = Overlap.of(start, target).covering()
        rows.append(
            [example.name, covering, gestures_to_goal(sst.Editor(tree), target, goal), np.sum(flat)]
        )
    show(
        f"Gestures to covering {goal}",
        ["Volume", "Covering at first", "In 3D", "Plane by plane"],
        rows,
        3,
    )


if __name__ == "__main__":
    typer.run(main)
