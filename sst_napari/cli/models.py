"""`segment`, `train` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sst_napari.cli import console
from sst_napari.cli.console import progress_bar, say
from sst_napari.errors import validating


def segment(
    inputs: console.Inputs,
    out: console.OutFolder,
    model: console.ModelName = "photo",
    samples: Annotated[
        int, typer.Option(min=0, help="Also write this many samples, to samples/.")
    ] = 0,
    bias: Annotated[float, typer.Option(help="Above 0 merges more; below, less.")] = 0.0,
    seed: Annotated[int, typer.Option(min=0, help="For the samples.")] = 0,
    superpixels: Annotated[
        int | None, typer.Option(min=1, help="How many; by default the model's.")
    ] = None,
    table: Annotated[
        bool, typer.Option("--table", help="Also measure each object, to tables/.")
    ] = False,
    trees: Annotated[bool, typer.Option("--trees", help="Also save each tree, to trees/.")] = False,
    scheduler: console.Scheduler = None,
    channel_axis: console.Axis = None,
    channels: console.Channels = None,
    percentiles: console.Percentiles = None,
    object_size: console.ObjectSize = None,
) -> None:
    """Write each image's best segmentation. What is already done is skipped."""
    from sst_napari.model.loading import load_model
    from sst_napari.model.segmenting import SegmentOptions, segment_files

    chosen = load_model(model).with_options(
        channels=channels, percentiles=percentiles, object_size=object_size
    )
    options = SegmentOptions(
        samples, bias, seed, superpixels, console.channel_axis_of(channel_axis), table, trees
    )
    with progress_bar() as progress:
        results = segment_files(chosen, inputs, out, options, progress, scheduler)
    console.finish_batch(results, out)


def train(
    data: console.Data,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    parent: Annotated[
        str | None, typer.Option("--from", help="The model to fine-tune; by default none.")
    ] = None,
    annotators: console.Annotators = None,
    backbone: Annotated[
        Literal["pretrained", "compact"] | None, typer.Option(help="compact needs no download.")
    ] = None,
    network: Annotated[
        Literal["pairs", "paper"] | None,
        typer.Option(help="paper is the first paper's three layers."),
    ] = None,
    held_out: Annotated[int | None, typer.Option(min=0, help="How many images validate.")] = None,
    effort: Annotated[float, typer.Option(help="Scales the training time.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
    scheduler: console.Scheduler = None,
    channel_axis: console.Axis = None,
    channels: console.Channels = None,
    percentiles: console.Percentiles = None,
    object_size: console.ObjectSize = None,
) -> None:
    """Train or fine-tune a model. Run it again to resume."""
    from sst_napari.model.training import run
    from sst_napari.model.training.plan import Options

    with validating("The options"):
        options = Options.model_validate(
            {
                "seed": seed,
                "backbone": backbone,
                "network": network,
                "imaging": {
                    "channels": channels,
                    "percentiles": percentiles,
                    "object_size": object_size,
                },
                "annotators": annotators,
                "channel_axis": console.channel_axis_of(channel_axis),
                "held_out": held_out,
                "effort": effort,
            }
        )
    with progress_bar() as progress:
        outcome = run.train(
            data, out, parent=parent, options=options, progress=progress, scheduler=scheduler
        )
    if outcome.after:
        _show_scores(
            "Held out", {"before": outcome.before, "after": outcome.after}, list(outcome.after)
        )
    say(f"{outcome.summary()} Saved to {outcome.path}.")


def evaluate(
    data: console.Data,
    model: console.ModelName = "photo",
    split: console.Split = "test",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    annotators: console.Annotators = None,
    scheduler: console.Scheduler = None,
    channel_axis: console.Axis = None,
    channels: console.Channels = None,
    percentiles: console.Percentiles = None,
    object_size: console.ObjectSize = None,
) -> None:
    """Score a model against the annotations, per image and in total."""
    from sst_napari.model import evaluation
    from sst_napari.model.loading import load_model
    from sst_napari.study.data import read_examples

    chosen = load_model(model).with_options(
        channels=channels, percentiles=percentiles, object_size=object_size
    )
    examples = read_examples(data, split, annotators, console.channel_axis_of(channel_axis))
    with progress_bar() as progress:
        result = evaluation.evaluate(chosen, examples, progress, scheduler)
    if as_json or as_csv:
        say(result.to_json() if as_json else result.to_csv().rstrip("\n"))
    elif result.images:
        rows = {f"{i.image} ({i.truths})" + " *" * i.trained_on: i.scores for i in result.images}
        totals = {title.replace("_", " "): scores for title, scores in result.totals().items()}
        _show_scores("Image (truths)", rows | totals, result.columns())
        say(f"{len(result.images)} images. 'annotators' scores each against the others.")
        if seen := sum(image.trained_on for image in result.images):
            say(f"* The model or an ancestor trained on these {seen}, which flatters their scores.")
    console.fail_on(result.errors)


def _show_scores(title: str, rows: dict[str, dict[str, float]], names: list[str]) -> None:
    from sst_napari.metrics.glossary import SCORES

    console.show_table(
        [title, *(SCORES[name].title for name in names)],
        [
            [key, *(SCORES[name].show(row.get(name)) for name in names)]
            for key, row in rows.items()
            if row
        ],
    )
