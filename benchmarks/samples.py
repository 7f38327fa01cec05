"""Whether samples of scenes vary as people's segmentations do.

    python benchmarks/samples.py BSDS500 [--pictures FOLDER]

The distance is the variation of information. Samples are scored on every fifth image, with twelve
of each; Hellinger and the best segmentation's covering on all.
"""

from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path
from time import perf_counter

import numpy as np
import typer
from PIL import Image
from showing import show

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.colouring import coloured_alike
from sst_napari.metrics.overlap import Overlap
from sst_napari.metrics.segmentations import score_segmentation
from sst_napari.model.cache import cached_mixture
from sst_napari.pictures import tinted
from sst_napari.study.bsds import bsds_examples

SAMPLES, EVERY, TIMED = 12, 5, 7


def spread(segmentations: Sequence[Array]) -> float:
    return float(np.mean([Overlap.of(*pair).voi() for pair in combinations(segmentations, 2)]))


def sample_scores(samples: Sequence[Array], truths: Sequence[Array]) -> list[float]:
    overlaps = [Overlap.of(*pair) for pair in product(samples, truths)]
    apart, own = np.mean([overlap.voi() for overlap in overlaps]), spread(samples)
    covering = np.mean([overlap.covering() for overlap in overlaps])
    counts = [sample.max() for sample in samples]
    return [2 * apart - own - spread(truths), own, covering, np.mean(counts), max(counts)]


def seconds_for(model: sst.Model, image: Array) -> tuple[float, float]:
    """Time the first tree, and the whole mixture."""
    clock = [perf_counter()]
    model.predict_mixture(image, on_first_tree=lambda _: clock.append(perf_counter()))
    return clock[1] - clock[0], perf_counter() - clock[0]


def main(
    bsds: Path,
    model: str = "photo",
    split: str = "test",
    unseen: bool = typer.Option(False, help="Only images that the model did not train on, all."),
    pictures: Path | None = typer.Option(None, help="Draw samples beside people's into this."),
) -> None:
    predictor, examples = sst.load_model(model), bsds_examples(bsds, split)
    examples = [e for e in examples if not (unseen and predictor.has_trained_on(e.image()))]
    sampled, best, people = [], [], []
    for number, example in enumerate(examples):
        image, truths = example.image(), example.labels()
        mixture = cached_mixture(predictor, image)
        both = mixture.trees[0], mixture
        cuts = [score_segmentation(found.segmentation(), truths) for found in both]
        best.append(
            [[sst.hellinger(f, truths), *c.values()] for f, c in zip(both, cuts, strict=True)]
        )
        if unseen or number % EVERY == 0:
            samples = [found.sample(SAMPLES, seed=number) for found in both]
            sampled.append([sample_scores(list(own), truths) for own in samples])
            people.append([spread(truths), np.mean([truth.max() for truth in truths])])
            if pictures:
                alike = coloured_alike([*truths[:4], *samples[1][:4]])
                rows = [[tinted(image, x) for x in row] for row in (alike[:4], alike[4:])]
                pictures.mkdir(parents=True, exist_ok=True)
                sheet = np.vstack([np.hstack(row) for row in rows])
                Image.fromarray(sheet).save(pictures / f"{example.name}.jpg")

    (their_spread, their_count), names = np.mean(people, axis=0), ("One tree", "Mixture")
    show(
        f"Samples of {len(sampled)} images. People draw {their_count:.1f} segments.",
        ["", "Energy distance", "Spread / people's", "Covering", "Segments", "Most in 12"],
        [
            [name, energy, own / their_spread, covering, f"{count:.1f}", f"{most:.0f}"]
            for name, (energy, own, covering, count, most) in zip(
                names, np.mean(sampled, axis=0), strict=True
            )
        ],
        3,
    )
    seconds = np.median([seconds_for(predictor, e.image()) for e in examples[:TIMED]], axis=0)
    show(
        f"All {len(best)} images",
        ["", "Hellinger", "PRI", "Covering", "VOI", "Time"],
        [
            [name, *row, f"{time / seconds[0]:.2f}×"]
            for name, row, time in zip(names, np.mean(best, axis=0), seconds, strict=True)
        ],
    )


if __name__ == "__main__":
    typer.run(main)
