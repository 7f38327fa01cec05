"""The second paper's experiments: each context, stack depth, k, and per-class scores.

    python benchmarks/stacking.py SCENES/train SCENES/test

Without a test folder it cross-validates on the training images, which is how defaults are chosen.
"""

from pathlib import Path
from typing import Annotated, get_args

import numpy as np
import typer
from showing import show

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.classes.context import Context
from sst_napari.classes.data import read_class_data
from sst_napari.classes.features import Scene
from sst_napari.classes.linear import fit_reduction
from sst_napari.classes.stack import StackOptions, fit_stack
from sst_napari.metrics.classes import accuracy, class_ious, confusion_of_choices, mean_iou

Data = tuple[list[Scene], list[Array]]
WINDOWS = ("window_above", "window_below")
PAPER = {"contexts": WINDOWS, "trained_on": "truth", "calibration": "logistic", "stacks": 1}
FOLDS, RESAMPLES = 4, 500

EXPERIMENTS: dict[str, dict[str, object]] = {
    "No stacking": {"stacks": 0},
    **{f"{name} alone": {"contexts": (name,), "stacks": 1} for name in get_args(Context)},
    "The paper's: both windows, true context, logistic": PAPER,
    "... with 3 stacks": PAPER | {"stacks": 3},
    "... on out-of-fold context": PAPER | {"trained_on": "predictions"},
    **{
        f"... with softmax, k = {k}": PAPER | {"calibration": "softmax", "temperature": k}
        for k in (0.1, 0.3, 1, 10, 1000)
    },
    "Neighbours, ancestors, similar": {
        "contexts": ("neighbours", "ancestors", "similar"),
        "stacks": 1,
    },
    **{
        f"All seven, {n} stack{'s' * (n > 1)}": {"contexts": get_args(Context), "stacks": n}
        for n in (1, 2)
    },
    "Default": {},
}


class Split:
    """Training and held-out scenes, with the reduction that all experiments share."""

    def __init__(self, train: Data, test: Data) -> None:
        self.train, self.test = train, test
        self.reduction = fit_reduction(
            np.concatenate([s.features for s in train[0]]), StackOptions().components
        )

    def confusions(self, options: StackOptions) -> list[Array]:
        stack = fit_stack(*self.train, options, reduction=self.reduction)
        return [
            confusion_of_choices(c, stack.predict(s)[-1].argmax(axis=1))
            for s, c in zip(*self.test, strict=True)
        ]


def folds(data: Data) -> list[Split]:
    def part(fold: int, held: bool) -> Data:
        return tuple(
            [x for k, x in enumerate(items) if (k % FOLDS == fold) == held] for items in data
        )

    return [Split(part(fold, False), part(fold, True)) for fold in range(FOLDS)]


def main(
    train: Path, test: Annotated[Path | None, typer.Argument()] = None, model: str = "photo"
) -> None:
    predictor, source = sst.load_model(model), read_class_data(train)
    rows, per_class = {name: [name] for name in EXPERIMENTS}, []
    for kind in ("backbone", "simple"):
        data = source.load(predictor, kind)
        splits = [Split(data, read_class_data(test).load(predictor, kind))] if test else folds(data)
        known, base = {}, None
        for name, changes in EXPERIMENTS.items():
            options = StackOptions(features=kind, **changes)
            if options not in known:
                known[options] = np.concatenate([split.confusions(options) for split in splits])
            tables, total = known[options], known[options].sum(axis=0)
            draws = np.random.default_rng(0).integers(len(tables), size=(RESAMPLES, len(tables)))
            resampled = np.array([mean_iou(tables[draw].sum(axis=0)) for draw in draws])
            base = base or (mean_iou(total), resampled)
            low, high = 100 * np.percentile(resampled - base[1], [2.5, 97.5])
            rows[name] += [
                mean_iou(total),
                f"{100 * (mean_iou(total) - base[0]):+.1f} ({low:+.1f} to {high:+.1f})",
            ]
            if name in ("No stacking", "Default"):
                per_class.append(
                    [
                        f"{kind}, {name.lower()}",
                        *class_ious(total),
                        mean_iou(total),
                        accuracy(total),
                    ]
                )
    header = ["Experiment", "Backbone features", "Gain", "Simple features", "Gain"]
    show(
        "Mean IoU, and the gain in points with its 95% paired bootstrap interval",
        header,
        list(rows.values()),
        3,
    )
    show("IoU per class", ["Features", *source.classes, "Mean", "Accuracy"], per_class, 3)


if __name__ == "__main__":
    typer.run(main)
