"""What swaps do to a model's trees.

python benchmarks/swaps.py BSDS500
"""

from pathlib import Path

import numpy as np
import typer
from showing import show

import sst_napari as sst
from sst_napari.model.cache import cached_tree
from sst_napari.study.bsds import bsds_examples


def main(bsds: Path, model: str = "photo", split: str = "test", every: int = 1) -> None:
    predictor, scores = sst.load_model(model), []
    for example in bsds_examples(bsds, split)[::every]:
        tree, truths = cached_tree(predictor, example.image()), example.labels()
        trees = tree, tree.refine(), tree.refine(truths)
        scores.append([[sst.hellinger(t, truths), t.expected_segments] for t in trees])
    distances, segments = np.array(scores).T
    names = "No swaps", "Guided by the model", "Guided by the truths"
    rows = [
        [
            name,
            own.mean(),
            f"{own.mean() / distances[0].mean() - 1:+.1%}",
            int(np.sum(own > distances[0] + 1e-12)),
            f"{count.mean():.1f}",
        ]
        for name, own, count in zip(names, distances, segments, strict=True)
    ]
    show(
        f"{len(scores)} images",
        ["Swaps", "Hellinger", "Change", "Images made worse", "Segments"],
        rows,
        5,
    )


if __name__ == "__main__":
    typer.run(main)
