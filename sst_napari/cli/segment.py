"""The command `segment`."""

from typing import Annotated, Literal

import typer

from sst_napari.cli import console
from sst_napari.cli.console import finish, progress_bar, say


def segment(
    inputs: console.Inputs,
    out: console.OutFolder,
    model: Annotated[
        str | None,
        typer.Option(
            help="photo, offline, nuclei, tissue, or a folder that train wrote; "
            "by default the one that suits the images."
        ),
    ] = None,
    planes: Annotated[
        bool, typer.Option("--planes", help="Keep a z-stack's planes apart.")
    ] = False,
    samples: Annotated[
        int, typer.Option(min=0, help="Also write this many samples, to samples/.")
    ] = 0,
    bias: Annotated[float, typer.Option(help="Above 0 merges more; below, less.")] = 0.0,
    seed: Annotated[int, typer.Option(min=0, help="For the samples.")] = 0,
    superpixels: Annotated[
        int | None, typer.Option(min=1, help="How many; by default the model's.")
    ] = None,
    table: Annotated[
        bool, typer.Option("--table", help="Also measure objects, to tables/ and counts/.")
    ] = False,
    trees: Annotated[bool, typer.Option("--trees", help="Also save each tree, to trees/.")] = False,
    probabilities: Annotated[
        bool,
        typer.Option(
            "--probabilities", help="Also write each pixel's chance of being in an object."
        ),
    ] = False,
    form: Annotated[
        Literal["auto", "tiff", "zarr", "nifti"],
        typer.Option("--format", help="Of the labels; by default PNG, and TIFF for stacks."),
    ] = "auto",
    scheduler: console.Scheduler = None,
    channel_axis: console.Axis = None,
    level: console.Level = 0,
    region: console.Region = None,
    channels: console.Channels = None,
    percentiles: console.Percentiles = None,
    object_size: console.ObjectSize = None,
) -> None:
    """Write each image's best segmentation. What is already done is skipped."""
    from sst_napari.io.channels import typed_channels
    from sst_napari.model.loading import load_model
    from sst_napari.model.segmenting import SegmentOptions, choose_for_files, segment_files

    view = console.view_of(channel_axis, level, region)
    if model is None:
        with progress_bar() as progress:
            wanted = typed_channels(channels) if channels else None
            choice = choose_for_files(inputs, out, view, wanted, progress)
        say(choice.summary())
        model = choice.model
    chosen = load_model(model).with_options(
        channels=channels, percentiles=percentiles, object_size=object_size
    )
    options = SegmentOptions(
        samples, bias, seed, superpixels, view, table, trees, form, planes, probabilities
    )
    with progress_bar() as progress:
        summary = segment_files(chosen, inputs, out, options, progress, scheduler)
    finish(summary)
