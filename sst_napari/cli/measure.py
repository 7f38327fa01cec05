"""The command `measure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sst_napari.cli import console, masks
from sst_napari.cli.console import progress_bar
from sst_napari.errors import InputError

if TYPE_CHECKING:
    from sst_napari.study.measuring import Sampler


def measure(
    images: Annotated[
        Path, typer.Argument(help="An image or a folder of them; or a study.", metavar="IMAGES")
    ],
    out: Annotated[Path, typer.Option(help="The file to write.", metavar="FILE.csv")],
    labels: Annotated[
        Path | None,
        typer.Argument(
            help="Their label images, ImageJ ROI zips or GeoJSON: a file, or a folder of files "
            "named after the images. A study needs none.",
            metavar="LABELS",
        ),
    ] = None,
    volumes: Annotated[
        bool | None,
        typer.Option(
            "--volumes/--planes",
            help="Measure stacks in 3D, or plane by plane. By default, as the labels are.",
            show_default=False,
        ),
    ] = None,
    pixel_size: Annotated[
        float | None,
        typer.Option(min=1e-9, help="In µm, for images that declare none.", metavar="SIZE"),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="Give sizes and counts 90% intervals, from this model's samples."),
    ] = None,
    background: masks.Background = None,
    unlabelled: masks.Unlabelled = None,
    threshold: masks.Threshold = None,
    ending: masks.Ending = "",
    foreground: masks.Foreground = False,
    channel_axis: console.Axis = None,
    level: console.Level = 0,
) -> None:
    """Write each object's size, position, shape and intensities to one CSV file."""
    from sst_napari.study.measuring import measure_files, measure_study
    from sst_napari.study.study import Study

    axis = console.channel_axis_of(channel_axis)
    options = masks.mask_options(background, unlabelled, threshold, not foreground)
    as_usual = masks.mask_options(None, None, None)
    if labels is None and images.exists() and not _is_study(images):
        raise InputError(
            f"{images} is not a study; name the labels after the images, even if they share a "
            "folder: measure IMAGES LABELS."
        )
    if labels is None and (ending or level or volumes is not None or options != as_usual):
        raise InputError("A study says in study.toml how its labels are read; set that there.")
    sampler = None if model is None else _sampler(model)
    with progress_bar() as progress:
        if labels is None:
            study = Study(images, axis)
            summary = measure_study(study, out, progress, pixel_size=pixel_size, sampler=sampler)
        else:
            summary = measure_files(
                images,
                labels,
                out,
                progress,
                options=options,
                ending=ending,
                channel_axis=axis,
                level=level,
                pixel_size=pixel_size,
                volumes=volumes,
                sampler=sampler,
            )
    console.finish(summary)


def _sampler(name: str) -> Sampler:
    from sst_napari.model.loading import load_model
    from sst_napari.workflow.suggestions import ModelTrees

    return ModelTrees(load_model(name)).mixture_of


def _is_study(folder: Path) -> bool:
    return (folder / "images").is_dir() and not (folder / "masks").is_dir()
