"""Gestures that a simulated annotator needs. With --sam, `sam_peer.py` runs too.

    python benchmarks/annotation.py BSDS500

Every fourth image is used; the n-th of them aims at its annotation n modulo their number.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import typer
from showing import show
from simulated_annotator import LEVELS, MAX_GESTURES, drawn_gesture, gestures_needed, next_gesture

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.cache import cached_mixture
from sst_napari.study.bsds import bsds_examples


def annotate(
    trees: sst.Mixture,
    target: Array,
    random: np.random.Generator | None = None,
    draws: bool = False,
) -> list[float]:
    """List the covering at the start and after each gesture. The editor sees the points alone."""
    editor = sst.Editor(trees.trees[0], trees.segmentation())
    coverings = [Overlap.of(editor.labels, target).covering()]
    while len(coverings) <= MAX_GESTURES and coverings[-1] < LEVELS[-1]:
        gesture = next_gesture(editor.labels, target, random)
        name, points = gesture.kind, [gesture.a, gesture.b]
        if draws and (len(coverings) < 2 or coverings[-1] > coverings[-2]):
            name, points = drawn_gesture(editor.labels, target, gesture)
        getattr(editor, name)(*points)
        coverings.append(Overlap.of(editor.labels, target).covering())
    return coverings


def main(
    bsds: Path, model: str = "photo", split: str = "test", sam: bool = False, every: int = 4
) -> None:
    predictor, random = sst.load_model(model), np.random.default_rng(0)

    def editor(**options: object) -> Callable[[Array, Array], list[float]]:
        return lambda image, target: annotate(cached_mixture(predictor, image), target, **options)

    methods = {
        "Editor, innermost points": editor(),
        "Editor, random points": editor(random=random),
        "Editor, with sweep, cut and box": editor(draws=True),
    }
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
    if sam:
        import sam_peer

        sam_peer.main(bsds, split, every)


if __name__ == "__main__":
    typer.run(main)
