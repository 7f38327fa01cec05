"""`import` and `export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sst_napari.cli import console
from sst_napari.cli.console import progress_bar, say

import_app = typer.Typer(help="Bring finished segmentations into a study.", no_args_is_help=True)


def export(
    study: console.StudyFolder,
    out: console.OutFolder,
    form: Annotated[
        Literal["png", "tiff", "mat", "coco", "geojson"],
        typer.Option("--format", help="mat is BSDS500's; geojson is for QuPath."),
    ] = "png",
) -> None:
    """Write a study's annotations, class maps and consensus for other tools."""
    from sst_napari.study import exporting
    from sst_napari.study.study import Study

    with progress_bar() as progress:
        count = exporting.export(Study(study), out, form, progress)
    say(f"Exported {count} label images to {out}.")


@import_app.command()
def masks(
    folder: Annotated[Path, typer.Argument(help="Masks that are named after the study's images.")],
    study: console.StudyFolder,
    annotator: Annotated[str, typer.Option(help="The person who made them.")],
) -> None:
    """Add a person's masks. A machine's masks belong in the Annotate panel, as a starting point."""
    from sst_napari.study.importing import import_masks
    from sst_napari.study.study import Study

    with progress_bar() as progress:
        count = import_masks(Study(study), folder, annotator, progress)
    say(f"Imported {count} masks.")


@import_app.command()
def bsds(
    folder: Annotated[Path, typer.Argument(help="A BSDS500 folder.")],
    study: Annotated[Path, typer.Argument(help="The study to create.")],
    split: console.Split = "train",
) -> None:
    """Make a study of one split of BSDS500."""
    from sst_napari.study.importing import import_bsds

    with progress_bar() as progress:
        count = len(import_bsds(folder, split, study, progress).items)
    say(f"Imported {count} images to {study}.")
