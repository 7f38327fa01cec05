"""Gestures that a simulated annotator needs, beside SAM's clicks.

    python benchmarks/annotation.py BSDS500

Every fourth image is used; the n-th of them aims at its annotation n modulo their number.
"""

from pathlib import Path

import numpy as np
import typer
from showing import show
from simulated_annotator import LEVELS, MAX_GESTURES, gestures_needed, next_gesture

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.cache import cached_tree
from sst_napari.study.bsds import bsds_examples


def annotate(tree: sst.Tree, target: Array, random: np.random.Generator | None) -> list[float]:
    """The covering at the start and after each gesture. The editor sees the points alone."""
    editor = sst.Editor(tree)
    coverings = [Overlap.of(editor.labels, target).covering()]
    while len(coverings) <= MAX_GESTURES and coverings[-1] < LEVELS[-1]:
        gesture = next_gesture(editor.labels, target, random)
        getattr(editor, gesture.kind)(gesture.a, gesture.b)
        coverings.append(Overlap.of(editor.labels, target).covering())
    return coverings


def main(
    bsds: Path, model: str = "photo", split: str = "test", sam: bool = True, every: int = 4
) -> None:
    predictor, random = sst.load_model(model), np.random.default_rng(0)
    methods = {
        "Editor, innermost points": lambda image, target: annotate(
            cached_tree(predictor, image), target, None
        ),
        "Editor, random points": lambda image, target: annotate(
            cached_tree(predictor, image), target, random
        ),
    }
    if sam:
        from sam_peer import Sam

        methods["SAM 2.1 tiny"] = Sam().annotate
    examples, rows = bsds_examples(bsds, split)[::every], []
    for name, method in methods.items():
        needed = []
        for number, example in enumerate(examples):
            truths = example.labels()
            needed.append(gestures_needed(method(example.image(), truths[number % len(truths)])))
        rows.append([name, *np.mean(needed, axis=0)])
    show(
        f"Mean gestures on {len(examples)} images",
        ["Covering", *(f"{level:.2f}" for level in LEVELS)],
        rows,
        2,
    )


if __name__ == "__main__":
    typer.run(main)
