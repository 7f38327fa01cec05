"""The commands `classify train`, `classify predict` and `classify evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from sst_napari.cli import console
from sst_napari.cli.console import finish, progress_bar, say
from sst_napari.errors import validating

app = typer.Typer(help="Give regions classes by stacked prediction.", no_args_is_help=True)
ClassData = Annotated[Path, typer.Argument(help="A study with class maps, or Stanford Background.")]
ClassifierFolder = Annotated[Path, typer.Option(help="A folder that classify train wrote.")]


@app.command()
def train(
    study: ClassData,
    out: Annotated[Path, typer.Option(help="The classifier folder to write.")],
    model: Annotated[
        str, typer.Option("--from", help="The model that gives superpixels and features.")
    ] = "photo",
    stacks: Annotated[int | None, typer.Option(help="Levels above the first.")] = None,
    contexts: Annotated[
        list[str] | None,
        typer.Option(
            "--context",
            help="layer_above, layer_below, window_above, window_below, neighbours, ancestors or "
            "similar; may be repeated.",
        ),
    ] = None,
    trained_on: Annotated[
        Literal["predictions", "truth"] | None, typer.Option(help="The context in training.")
    ] = None,
    calibration: Annotated[
        Literal["softmax", "logistic"] | None, typer.Option(help="From scores to probabilities.")
    ] = None,
    temperature: Annotated[float | None, typer.Option(help="The softmax's k.")] = None,
    features: Annotated[
        Literal["backbone", "simple"] | None, typer.Option(help="simple is colour and texture.")
    ] = None,
    scheduler: console.Scheduler = None,
    channels: console.Channels = None,
    percentiles: console.Percentiles = None,
    object_size: console.ObjectSize = None,
) -> None:
    """Learn the classes from class maps. The defaults are those that validated best."""
    from sst_napari.classes.batch import train_classifier
    from sst_napari.classes.classifier import CONFIG_FILE
    from sst_napari.classes.stack import StackOptions
    from sst_napari.files import check_destination
    from sst_napari.model.loading import load_model
    from sst_napari.study.data import chosen_channels

    given = {
        "stacks": stacks,
        "contexts": contexts,
        "trained_on": trained_on,
        "calibration": calibration,
        "temperature": temperature,
        "features": features,
    }
    with validating("The options"):
        options = StackOptions.model_validate({k: v for k, v in given.items() if v is not None})
    check_destination(out, CONFIG_FILE, "a classifier")
    used = channels or chosen_channels(study)
    chosen = load_model(model).with_options(
        channels=used,
        percentiles=percentiles,
        object_size=object_size,
    )
    with progress_bar() as progress:
        classifier = train_classifier(study, chosen, options, progress, scheduler)
    classifier.save(out)
    say(f"Saved to {out}. {classifier.caveat()}".strip())


@app.command()
def predict(
    inputs: console.Inputs,
    model: ClassifierFolder,
    out: console.OutFolder,
    scheduler: console.Scheduler = None,
    channel_axis: console.Axis = None,
    level: console.Level = 0,
    region: console.Region = None,
) -> None:
    """Write each image's class map, in which k is the k-th class."""
    from sst_napari.classes.batch import classify_files
    from sst_napari.classes.classifier import load_classifier

    classifier, view = load_classifier(model), console.view_of(channel_axis, level, region)
    with progress_bar() as progress:
        summary = classify_files(classifier, inputs, out, view, progress, scheduler)
    finish(summary)


@app.command()
def evaluate(
    study: ClassData,
    model: ClassifierFolder,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    scheduler: console.Scheduler = None,
) -> None:
    """Print each class's IoU, their mean and the pixel accuracy, over all labelled pixels."""
    from sst_napari.classes.batch import score_classifier
    from sst_napari.classes.classifier import load_classifier
    from sst_napari.metrics.classes import accuracy, class_ious, mean_iou

    with progress_bar() as progress:
        classes, table = score_classifier(load_classifier(model), study, progress, scheduler)
    rows = zip(classes, class_ious(table).tolist(), table.sum(axis=1).tolist(), strict=True)
    ious = {name: iou for name, iou, present in rows if present}
    if as_json:
        say(
            json.dumps(
                {"mean_iou": mean_iou(table), "accuracy": accuracy(table), "iou": ious}, indent=1
            )
        )
    else:
        console.show_table(["Class", "IoU"], [[name, f"{iou:.3f}"] for name, iou in ious.items()])
        say(f"Mean IoU {mean_iou(table):.3f}, pixel accuracy {accuracy(table):.3f}.")
