"""`train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sst_napari.cli import console
from sst_napari.cli.console import progress_bar, say
from sst_napari.errors import validating


def train(
    data: console.Data,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    parent: Annotated[
        str | None, typer.Option("--from", help="The model to fine-tune; by default none.")
    ] = None,
    annotators: console.Annotators = None,
    kind: Annotated[
        Literal["scenes", "objects", "dense", "thin", "lesions"] | None,
        typer.Option(help="What the data is; by default told from the annotations."),
    ] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Only some objects are marked: 0 is not background.")
    ] = False,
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
    from sst_napari.model.preloading import import_without_triton
    from sst_napari.model.training import run
    from sst_napari.model.training.plan import Options

    import_without_triton()  # Nothing here needs it, and it prints a page about leaks at exit.

    with validating("The options"):
        options = Options.model_validate(
            {
                "seed": seed,
                "kind": kind,
                "partial": partial,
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
        console.show_scores(
            "Held out", {"before": outcome.before, "after": outcome.after}, list(outcome.after)
        )
    say(f"{outcome.summary()} Saved to {outcome.path}.")
