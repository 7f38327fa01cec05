"""The commands `import` and `export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sst_napari.cli import console
from sst_napari.cli import masks as mask
from sst_napari.cli.console import finish, progress_bar
from sst_napari.cli.masks import mask_options
from sst_napari.errors import InputError
from sst_napari.io.layout import Format

import_app = typer.Typer(help="Bring finished segmentations into a study.", no_args_is_help=True)
AsStarts = Annotated[
    bool,
    typer.Option("--as-starts", help="They are a machine's: every annotator starts from them."),
]
NewStudy = Annotated[Path, typer.Argument(help="The study to create.")]


def export(
    study: console.StudyFolder,
    out: console.OutFolder,
    form: Annotated[
        Format,
        typer.Option(
            "--format",
            help="tiff and nifti are calibrated; mat is BSDS500's; coco has run lengths, and "
            "coco-polygons suits Label Studio and Detectron2; geojson is for QuPath; rois are "
            "ImageJ's zips; probabilities are each pixel's share of votes, and staple its chance "
            "by STAPLE.",
        ),
    ] = "png",
) -> None:
    """Write a study's annotations, class maps and consensus for other tools."""
    from sst_napari.study import exporting
    from sst_napari.study.study import Study

    with progress_bar() as progress:
        summary = exporting.export(Study(study), out, form, progress)
    finish(summary)


@import_app.command()
def masks(
    folder: Annotated[
        Path,
        typer.Argument(
            help="Label images, ImageJ ROI zips, QuPath's GeoJSON or Labelme's JSON, named after "
            "the study's images."
        ),
    ],
    study: console.StudyFolder,
    annotator: Annotated[str, typer.Option(help="The person who made them.")] = "",
    as_starts: AsStarts = False,
    background: mask.Background = None,
    unlabelled: mask.Unlabelled = None,
    threshold: mask.Threshold = None,
    ending: mask.Ending = "",
) -> None:
    """Add masks, ROI zips or GeoJSON to a study: a person's, or a machine's to be corrected."""
    from sst_napari.study.importing import import_masks
    from sst_napari.study.study import Study

    if bool(annotator) == as_starts:
        raise InputError(
            "Say whose the masks are: --annotator NAME for a person's finished ones, or "
            "--as-starts for a machine's."
        )
    options = mask_options(background, unlabelled, threshold)
    with progress_bar() as progress:
        summary = import_masks(
            Study(study),
            folder,
            annotator,
            progress,
            as_starts=as_starts,
            options=options,
            ending=ending,
        )
    finish(summary)


@import_app.command("folder")
def whole_folder(
    folder: Annotated[
        Path, typer.Argument(help="Images with their masks beside them, or images/ and masks/.")
    ],
    study: NewStudy,
    annotator: Annotated[str, typer.Option(help="The person who made the masks.")] = "imported",
    as_starts: AsStarts = False,
    model: Annotated[
        str | None, typer.Option(help="The model that suggests; by default the one that suits.")
    ] = None,
    background: mask.Background = None,
    unlabelled: mask.Unlabelled = None,
    threshold: mask.Threshold = None,
    ending: mask.Ending = "",
    foreground: mask.Foreground = False,
    volumes: Annotated[
        bool, typer.Option("--volumes", help="Annotate and train on z-stacks in 3D.")
    ] = False,
    channel_axis: console.Axis = None,
    level: console.Level = 0,
) -> None:
    """Make a study of images and their masks, as Cellpose and StarDist lay them out."""
    from sst_napari.model.choosing import DEFAULT
    from sst_napari.model.loading import load_model
    from sst_napari.study.study import Study
    from sst_napari.workflow.creating import choose_for_study

    if model is not None:
        load_model(model)  # A misspelt name is refused before anything is copied.
    settings: dict[str, Any] = {
        "model": str(Path(model).resolve()) if model and Path(model).is_dir() else model,
        "binary": "foreground" if foreground else None,
        "volumes": volumes or None,
        "channel_axis": console.channel_axis_of(channel_axis),
        "level": level or None,
    }
    summaries: list[Any] = []
    with progress_bar() as progress:
        made = Study.create(
            study,
            folder,
            progress,
            annotator=annotator,
            as_starts=as_starts,
            mask_options=mask_options(background, unlabelled, threshold),
            ending=ending,
            report=summaries.append,
            **{name: value for name, value in settings.items() if value is not None},
        )
        if "model" not in made.settings.model_fields_set:
            choice = choose_for_study(made, progress)
            summaries[0].remark(choice.summary())
            if choice.model != DEFAULT:
                made.configure(model=choice.model)
    finish(summaries[0])


@import_app.command()
def bsds(
    folder: Annotated[Path, typer.Argument(help="A BSDS500 folder.")],
    study: NewStudy,
    split: console.Split = "train",
) -> None:
    """Make a study of one split of BSDS500."""
    from sst_napari.study.bsds import import_bsds

    with progress_bar() as progress:
        summary = import_bsds(folder, split, study, progress)
    finish(summary)
