"""The first paper's semantic experiments (tables 1 and 2, figures 6 and 7), on Clothing Co-Parsing.

    python benchmarks/semantic.py PEOPLE --work DIR

PEOPLE holds the studies `train` and `test`, with that set's 59 classes.
"""

import shutil
from pathlib import Path

import numpy as np
import typer
from hierarchies import Case, Hierarchy, baselines, fit_network, sampled
from showing import show
from skimage.segmentation import slic

import sst_napari as sst
from sst_napari.arrays import Array, fingerprint
from sst_napari.io.layout import CLASS_MAPS
from sst_napari.metrics.classes import accuracy, class_counts, class_ious, confusion_of_choices
from sst_napari.model import pipeline
from sst_napari.model.model import Model
from sst_napari.model.training.plan import Options
from sst_napari.pictures import resize_picture
from sst_napari.study.examples import Example
from sst_napari.tree.truths import TruthSums
from sst_napari.tree.watershed import boundary_hierarchy

COUNTS = (30, 50, 80, 100)
SAMPLES = 100
GROUPINGS = {
    "every part": {},
    "regions": {
        "background": ["background"],
        "hair": ["hair", "hat"],
        "skin": ["skin", "glasses", "sunglasses", "earrings"],
        "lower body": [
            "jeans",
            "leggings",
            "panties",
            "pants",
            "shorts",
            "skirt",
            "stockings",
            "tights",
        ],
        "shoes": [
            "boots",
            "clogs",
            "flats",
            "heels",
            "loafers",
            "pumps",
            "sandals",
            "shoes",
            "sneakers",
            "socks",
            "wedges",
        ],
        "bags": ["bag", "purse", "wallet"],
        "upper body": ["*"],
    },
    "body and clothes": {"background": ["background"], "body": ["hair", "skin"], "clothes": ["*"]},
    "person": {"background": ["background"], "person": ["*"]},
}


def grouped(source: Path, folder: Path) -> sst.Study:
    """Copy a study, with four ground truths from each of its class maps."""
    shutil.copytree(source, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    folder.chmod(0o755)
    study = sst.Study(folder)
    study.configure(groupings=GROUPINGS)
    return study


def case_of(model: Model, example: Example) -> tuple[Case, sst.Tree]:
    """Let the model's superpixels and boundary hierarchy stand in for UCM's."""
    picture, truths = (
        model.config.imaging.picture_of(example.image()),
        example.labels(),
    )
    maps = pipeline.working_maps(model.networks(), model.config, picture)
    tree = pipeline.tree_from_maps(model.networks(), model.config, maps, picture)
    children, costs = boundary_hierarchy(
        tree.regions, resize_picture(maps.outputs[0], picture.shape)
    )
    contours = Hierarchy(tree.regions, children, np.exp(costs), TruthSums(tree.superpixels, truths))
    return Case(contours, picture, pipeline.pool_features(maps, tree.regions), truths), tree


def oracle(runs: list[tuple[Array, Array]]) -> str:
    """From each image's class counts and rows of leaf labels: segments, accuracy and mean IoU."""
    table, segments = 0, []
    for counts, rows in runs:
        for row in rows:
            votes = np.zeros((row.max() + 1, counts.shape[1]))
            np.add.at(votes, row, counts)
            table = table + confusion_of_choices(counts, votes.argmax(axis=1)[row]) / len(rows)
            segments.append(len(np.unique(row)))
    parts = class_ious(table)[1:][table.sum(axis=1)[1:] > 0]
    return f"{accuracy(table):.3f} / {parts.mean():.3f} ({np.mean(segments):.0f})"


def figures(
    test: list[Case], trees: dict[str, list[sst.Tree]], maps: list[Array], classes: int
) -> list[list[str]]:
    """As in the paper, one bias or threshold serves all images. The mean count sets it."""
    counts = [
        class_counts(case.contours.regions.labels, truth, classes)
        for case, truth in zip(test, maps, strict=True)
    ]
    rows = []
    biases = np.arange(-14, 4, 0.125)
    for name, group in trees.items():
        sizes = np.array(
            [np.mean([tree.with_bias(bias).expected_segments for tree in group]) for bias in biases]
        )
        chosen = [biases[np.abs(sizes - count).argmin()] for count in COUNTS]
        drawn = (
            [tree.with_bias(bias).sample_leaves(SAMPLES, seed=0) for tree in group]
            for bias in chosen
        )
        rows.append([name, *(oracle(list(zip(counts, leaves, strict=True))) for leaves in drawn)])
    for name, kind in (("Boundary hierarchy", "contours"), ("Boykov-Jolly", "boykov_jolly")):
        group = [getattr(case, kind) for case in test]
        levels = np.sort(np.concatenate([h.levels for h in group]))[::-1]
        cuts = ([h.cuts(levels[(count - 1) * len(test)]) for h in group] for count in COUNTS)
        rows.append([name, *(oracle(list(zip(counts, leaves, strict=True))) for leaves in cuts)])
    cells = []
    for count in COUNTS:
        labels = [
            slic(case.picture, round(count * 1.2), compactness=20, start_label=0) for case in test
        ]
        tables = [
            class_counts(own, truth, classes) for own, truth in zip(labels, maps, strict=True)
        ]
        cells.append(oracle([(table, np.arange(len(table))[None]) for table in tables]))
    return [*rows, ["SLIC", *cells]]


def main(
    people: Path, work: Path = typer.Option(), parent: str = "photo", effort: float = 0.3
) -> None:
    training, testing = (grouped(people / split, work / split) for split in ("train", "test"))
    if not (work / "model").exists():
        print(
            sst.train(
                training.folder, work / "model", parent=parent, options=Options(effort=effort)
            ).summary()
        )
    model = sst.load_model(work / "model")
    train, val = [], []
    for example in training.examples():
        (val if fingerprint(example.image()) in model.config.held_out else train).append(
            case_of(model, example)[0]
        )
    own = dict(case_of(model, example) for example in testing.examples())
    test, plain = list(own), fit_network(train, val, False)
    rows = baselines("Boundary hierarchy", val, test)
    rows += [
        sampled("SST-UTree", plain, test),
        sampled("SST-SwapTree", fit_network(train, val, True), test),
    ]
    show(
        "Tables 1 and 2",
        ["Method", "Hellinger", "MRI@50", "MRI@100"],
        [*rows, sampled("Pair network", own.get, test)],
    )
    maps = [
        testing.read_class_map(next(iter(files.values())))
        for files in testing.label_files(CLASS_MAPS).values()
    ]
    trees = {"SST, pair network": list(own.values()), "SST-UTree": [plain(case) for case in test]}
    rows = figures(test, trees, maps, len(testing.settings.classes))
    show(
        "Figures 6 and 7: oracle accuracy / mean IoU (segments)",
        ["Method", *map(str, COUNTS)],
        rows,
    )


if __name__ == "__main__":
    typer.run(main)
