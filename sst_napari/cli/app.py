"""The `sst-napari` command. Commands import the engine when they run, so that --help is quick."""

import atexit
import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from sst_napari.cli import classify, evaluate, measure, report, segment, serve, train, transfer
from sst_napari.cli.console import Axis, channel_axis_of, say
from sst_napari.errors import InputError

app = typer.Typer(
    help="Explore, annotate and learn images that people segment differently.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def view(
    path: Annotated[
        Path | None,
        typer.Argument(help="An image, a saved tree or a study; by default a sample photo."),
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model to start with.")] = None,
    channel_axis: Axis = None,
) -> None:
    """Open napari with the panels."""
    # By name: the engine does not import the plugin.
    import_module("sst_napari_plugin.launch").launch(path, model, channel_axis_of(channel_axis))


for command in (
    serve.serve,
    serve.invite,
    segment.segment,
    measure.measure,
    train.train,
    evaluate.evaluate,
    report.report,
    transfer.export,
):
    app.command()(command)
app.add_typer(transfer.import_app, name="import")
app.add_typer(classify.app, name="classify")


@contextmanager
def _starting_quickly() -> Iterator[None]:
    """Spare a command that has its process to itself from searching torch for garbage.

    Full collections, while it is imported and again on exit, take a third of a short run.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(2000, 10, 200)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def main() -> None:
    """Run a command. Bad input ends it with one sentence and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # On Windows, a pipe cannot take every name.
    try:
        with nullcontext() if {"view", "serve"} & set(sys.argv[1:2]) else _starting_quickly():
            app()
    except InputError as error:
        say(str(error), error=True)
        sys.exit(1)
    except OSError as error:
        place = error.filename or "A file"
        say(
            f"{place} cannot be used ({error.strerror or error}); check the path and the disk.",
            error=True,
        )
        sys.exit(1)
