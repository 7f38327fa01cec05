"""The command `evaluate`."""

from typing import Annotated

import typer

from sst_napari.cli import console
from sst_napari.cli.console import progress_bar, say
from sst_napari.errors import InputError


def evaluate(
    data: console.Data,
    model: console.ModelName = "photo",
    split: console.Split = "test",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    mixture: Annotated[
        bool, typer.Option("--mixture", help="Score the mixture of trees, and not one tree.")
    ] = False,
    annotators: console.Annotators = None,
    scheduler: console.Scheduler = None,
    channel_axis: console.Axis = None,
    channels: console.Channels = None,
    percentiles: console.Percentiles = None,
    object_size: console.ObjectSize = None,
) -> None:
    """Score a model against the annotations, per image and in total."""
    from sst_napari.io.summary import counted
    from sst_napari.metrics.masks import MASK_SCORES
    from sst_napari.model import evaluation
    from sst_napari.model.loading import load_model
    from sst_napari.study.data import chosen_channels, read_examples

    if as_json and as_csv:
        raise InputError("Give either --json or --csv.")
    chosen = load_model(model).with_options(
        channels=channels or chosen_channels(data), percentiles=percentiles, object_size=object_size
    )
    examples = read_examples(data, split, annotators, console.channel_axis_of(channel_axis))
    with progress_bar() as progress:
        result = evaluation.evaluate(chosen, examples, progress, scheduler, mixture=mixture)
    if as_json or as_csv:
        say(result.to_json() if as_json else result.to_csv().rstrip("\n"))
    elif result.images:
        rows = {
            f"{one.image} ({one.truths}){' *' if one.trained_on else ''}": one.scores
            for one in result.images
        }
        totals = {title.replace("_", " "): scores for title, scores in result.totals().items()}
        # Readers' masks have scores of their own; --json and --csv keep the rest.
        names = result.columns()
        names = [name for name in names if name in MASK_SCORES] if "iou_ged" in names else names
        console.show_scores("Image (truths)", rows | totals, names)
        if readers := result.dice_by_reader():
            console.show_scores("Against", {k: {"dice": v} for k, v in readers.items()}, ["dice"])
        say(
            f"Scored the model '{chosen.name}' on {counted(len(result.images), 'image')}. "
            "'annotators' scores each against the others."
        )
        if seen := sum(image.trained_on for image in result.images):
            say(f"* The model or an ancestor trained on these {seen}, which flatters their scores.")
    console.fail_on(result.errors)
