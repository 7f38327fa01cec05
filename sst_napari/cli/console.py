"""What the commands share: options, the progress bar, and how results are told."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import progress as bars
from rich.console import Console
from rich.table import Table

from sst_napari.errors import InputError
from sst_napari.progress import Progress

if TYPE_CHECKING:
    from sst_napari.io.batches import View
    from sst_napari.io.summary import Summary

Inputs = Annotated[
    list[Path], typer.Argument(help="Images, or folders of them.", metavar="INPUT...")
]
Data = Annotated[Path, typer.Argument(help="A study, or a BSDS500 folder.")]
StudyFolder = Annotated[Path, typer.Argument(help="A study's folder.")]
OutFolder = Annotated[Path, typer.Option(help="The folder to write to.")]
ModelName = Annotated[
    str, typer.Option(help="photo, offline, nuclei, tissue, or a folder that train wrote.")
]
Split = Annotated[str, typer.Option(help="For BSDS500: train, val or test.")]
Scheduler = Annotated[
    str | None,
    typer.Option(help="A Dask scheduler whose workers see the same files.", metavar="ADDRESS"),
]
Annotators = Annotated[
    list[str] | None, typer.Option("--annotator", help="Use only this annotator; may be repeated.")
]


def _imaging(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Images")


Axis = Annotated[
    str | None, _imaging("The TIFF axis of the channels; 'none' if all are planes.", "N")
]
Channels = Annotated[str | None, _imaging("The channels to use, such as DAPI or 0,2.", "LIST")]
Level = Annotated[int, _imaging("The level of a pyramid; 0 is the finest.", "N")]
Region = Annotated[
    str | None, _imaging("Rows and columns of that level: 0:5000,200:4000.", "ROWS,COLUMNS")
]
Percentiles = Annotated[
    str | None, _imaging("Those scaled to black and white: 0.1,99.9.", "LOW,HIGH")
]
ObjectSize = Annotated[float | None, _imaging("The objects' typical diameter.", "PIXELS")]


def view_of(channel_axis: str | None, level: int, region: str | None) -> View:
    """Turn the options that choose a part of each file into one value."""
    from sst_napari.io.batches import View

    if region is None:
        return View(channel_axis_of(channel_axis), level)
    if not (found := re.fullmatch(r"(\d*):(\d*),(\d*):(\d*)", region.replace(" ", ""))):
        raise InputError(f"'{region}' is not a region; pass rows and columns, as 0:5000,200:4000.")
    top, bottom, left, right = (int(bound) if bound else None for bound in found.groups())
    return View(channel_axis_of(channel_axis), level, (slice(top, bottom), slice(left, right)))


def channel_axis_of(text: str | None) -> Any:
    """Parse --channel-axis into a number, "none" or None."""
    if text is None or text == "none":
        return text
    if not text.removeprefix("-").isdecimal():
        raise InputError(f"'{text}' is not a channel axis; pass a number, or 'none'.")
    return int(text)


def say(text: str, *, error: bool = False) -> None:
    """Print one line, unwrapped and with no markup read into it."""
    typer.echo(text, err=error)


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose first column is text, and whose others are numbers."""
    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(title, justify="right" if place else "left", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False, width=400).print(table)


def show_scores(title: str, rows: dict[str, dict[str, float]], names: list[str]) -> None:
    """Print some of the scores of each row."""
    from sst_napari.metrics.glossary import SCORES

    show_table(
        [title, *(SCORES[name].title for name in names)],
        [
            [key, *(SCORES[name].show(row.get(name)) for name in names)]
            for key, row in rows.items()
            if row
        ],
    )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a bar on standard error or, where that is no terminal, a line for each step."""
    console = Console(stderr=True)
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn()
    timing = bars.TaskProgressColumn(), bars.TimeRemainingColumn()
    with bars.Progress(
        *columns, *timing, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)

        def report(step: str, share: float) -> None:
            if step != bar.tasks[0].description:
                bar.reset(task, description=step)
                if bar.disable:
                    say(f"{step}...", error=True)
            bar.update(task, completed=share)

        yield report


def finish(summary: Summary) -> None:
    """Say what was done and passed over, name each failure, and exit with 1 if there is one."""
    for line in summary.lines():
        say(line)
    fail_on(summary.failed)


def fail_on(errors: Sequence[str]) -> None:
    """Print any errors, and then exit with status 1."""
    for error in errors:
        say(error, error=True)
    if errors:
        raise typer.Exit(1)
