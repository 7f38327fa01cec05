"""The BSDS500 columns of the first paper's tables 1 and 2, after the checks on the metrics.

    python benchmarks/paper.py BSDS500

The folder needs `ucm2/{train,val,test}` beside `data`.
"""

from pathlib import Path

import numpy as np
import typer
from hierarchies import Case, Hierarchy, baselines, fit_network, sampled
from showing import show

import sst_napari as sst
from sst_napari.metrics.distribution import segmentation_hellinger
from sst_napari.metrics.segmentations import mean_scores, score_segmentation
from sst_napari.model.pipeline import pool_features, working_maps
from sst_napari.study.bsds import bsds_examples, read_ucm
from sst_napari.tree.truths import TruthSums
from sst_napari.tree.ucm import ucm_hierarchy, ucm_regions

PUBLISHED = {
    "Superpixels": (0.1451, 0.8107, 0.8107),
    "Boykov-Jolly": (0.1447, 0.8111, 0.8111),
    "UCM single": (0.1315, 0.8247, 0.8247),
    "UCM multiple, per sample": (0.1315, 0.8687, 0.8718),
    "UCM multiple, pooled": (0.1315, 0.8687, 0.8718),
    "SST-UTree": (0.0864, 0.8786, 0.8813),
    "SST-SwapTree": (0.0689, 0.9116, 0.9148),
}


def check_metrics(bsds: Path) -> list[list[object]]:
    """Rows of (what, ours, the reference). BSDS500's own figures pool all annotations."""
    rows, weights = [], []
    for example in bsds_examples(bsds, "test"):
        truths, ucm = (
            example.labels(),
            read_ucm(bsds / "ucm2" / "test" / f"{example.name}.mat"),
        )
        leaves = ucm_hierarchy(ucm)[0].labels
        others = [
            score_segmentation(t, [*truths[:k], *truths[k + 1 :]]) for k, t in enumerate(truths)
        ]
        cuts = {"covering": 0.20, "pri": 0.12, "voi": 0.29}
        rows.append(
            [
                segmentation_hellinger(leaves, truths),
                score_segmentation(leaves, truths)["pri"],
                *(
                    score_segmentation(ucm_regions(ucm, level), truths)[name]
                    for name, level in cuts.items()
                ),
                *(mean_scores(others)[name] for name in cuts),
            ]
        )
        weights.append(len(truths))
    ours = np.mean(rows, axis=0)
    ours[2] = np.average(np.array(rows)[:, 2], weights=weights)
    references = {
        "100 UCM regions: Hellinger": 0.1451,
        "100 UCM regions: PRI": 0.8107,
        "UCM at 0.20: covering": 0.588372,
        "UCM at 0.12: PRI": 0.827263,
        "UCM at 0.29: VOI": 1.68955,
        "People: covering": 0.722,
        "People: PRI": 0.877,
        "People: VOI": 1.169,
    }
    return [
        [name, value, reference]
        for (name, reference), value in zip(references.items(), ours, strict=True)
    ]


def cases(bsds: Path, split: str, model: str) -> list[Case]:
    """Only the model's frozen backbones are used, in place of the paper's VGG-19."""
    features, found = sst.load_model(model), []
    for example in bsds_examples(bsds, split):
        regions, children, levels = ucm_hierarchy(
            read_ucm(bsds / "ucm2" / split / f"{example.name}.mat")
        )
        truths = [truth.astype(np.int16) for truth in example.truths().values()]
        picture = features.config.imaging.picture_of(example.image())
        pooled = pool_features(working_maps(features.networks(), features.config, picture), regions)
        found.append(
            Case(
                Hierarchy(regions, children, levels, TruthSums(regions.labels, truths)),
                picture,
                pooled,
                truths,
            )
        )
    return found


def main(bsds: Path, model: str = "photo", checks_only: bool = False) -> None:
    show("Checks on the metrics", ["Check", "Ours", "Reference"], check_metrics(bsds), 6)
    if checks_only:
        return
    train, val, test = (cases(bsds, split, model) for split in ("train", "val", "test"))
    rows = baselines("UCM", val, test)
    for name, swapped in (("SST-UTree", False), ("SST-SwapTree", True)):
        rows.append(sampled(name, fit_network(train, val, swapped), test))
    both = [
        [name, *(x for pair in zip(ours, PUBLISHED[name], strict=True) for x in pair)]
        for name, *ours in rows
    ]
    show(
        "Tables 1 and 2",
        ["Method", "Hellinger", "paper", "MRI@50", "paper", "MRI@100", "paper"],
        both,
    )


if __name__ == "__main__":
    typer.run(main)
