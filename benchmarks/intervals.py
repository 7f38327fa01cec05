"""How often the 90% intervals of a model's measurements hold people's values.

    python benchmarks/intervals.py STUDY MODEL

The objects are those of the best segmentation, and each annotator of each image counts once.
Images that the model trained on are left out.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import typer
from showing import show

import sst_napari as sst
from sst_napari.metrics.intervals import Intervals

CHANCES = (0, 0.6, 0.8, 0.95, 1.001)


def main(study: Path, model: str) -> None:
    predictor, counts, objects = sst.load_model(model), [], []
    for example in sst.Study(study).examples():
        if predictor.has_trained_on(example.image()):
            continue
        mixture = predictor.predict_example_mixture(example)
        labels = mixture.segmentation()
        ours, areas = Intervals.from_mixture(labels, mixture), np.bincount(labels.ravel())[1:]
        for truth in example.labels():
            theirs = Intervals.from_samples(labels, [truth])
            counts.append([*ours.count_range, theirs.count_range[0], max(ours.count, 1)])
            sizes = ours.size_ranges, theirs.size_ranges[:, 0], areas
            objects.append(np.column_stack([*sizes, ours.whole_chances, theirs.whole_chances]))
    table, rows = np.vstack(objects), []
    for name, values in {"Count": np.array(counts), "Size": table[:, :4]}.items():
        low, high, true, own = values[~np.isnan(values[:, 2])].T
        shares = [np.mean(x) for x in ((low <= true) & (true <= high), true < low, true > high)]
        width = np.nanmedian((high - low) / own)
        rows.append([name, len(true), *(f"{share:.0%}" for share in (*shares, width))])
    show("Intervals", ["Of", "Values", "Held", "Below", "Above", "Median width"], rows)
    chances, wholes = table[:, 4:].T
    show(
        "The chance of being one whole object",
        ["Chance", "Objects", "Mean chance", "Whole for people"],
        [
            [f"{low:g} to {min(high, 1):g}", int(at.sum()), chances[at].mean(), wholes[at].mean()]
            for low, high in pairwise(CHANCES)
            if (at := (low <= chances) & (chances < high)).any()
        ],
        2,
    )


if __name__ == "__main__":
    typer.run(main)
