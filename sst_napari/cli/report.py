"""The command `report`."""

from pathlib import Path
from typing import Annotated

import typer

from sst_napari.cli import console
from sst_napari.cli.console import progress_bar, say
from sst_napari.errors import InputError


def report(
    study: console.Data,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    csv: Annotated[Path | None, typer.Option(help="Also write the scores per image here.")] = None,
    split: console.Split = "test",
) -> None:
    """Write the annotators' agreement as one self-contained page."""
    from sst_napari.files import write_whole
    from sst_napari.io.tables import encode_csv
    from sst_napari.study.report import write_report
    from sst_napari.study.review import review
    from sst_napari.study.summary import overview

    if csv and csv.suffix.lower() != ".csv":
        raise InputError(f"{csv} is not named as a table; end the name in .csv.")
    with progress_bar() as progress:
        result = review(study, split, progress)
        write_report(result, out, progress)
    if csv:
        write_whole(csv, encode_csv(result.to_csv()))
    say(f"{overview(result)} Wrote {out}.")
    console.fail_on(result.problems)
