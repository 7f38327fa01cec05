"""The commands `serve` and `invite`."""

import webbrowser
from pathlib import Path
from typing import Annotated, Any

import typer

from sst_napari.cli import console
from sst_napari.cli.console import say
from sst_napari.errors import InputError
from sst_napari.web.address import DEFAULT_HOST, DEFAULT_PORT, Listening, check_url


def _network(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Serving to a network")


def serve(
    study: Annotated[
        Path | None, typer.Argument(help="A study, or a folder for a new one; by default a demo.")
    ] = None,
    host: Annotated[str, typer.Option(help="The interface to listen on.")] = DEFAULT_HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    scheduler: console.Scheduler = None,
    open_: Annotated[bool, typer.Option("--open", help="Open the lead's link too.")] = False,
    certificate: Annotated[Path | None, _network("A TLS certificate, as PEM.", "FILE")] = None,
    key: Annotated[Path | None, _network("The certificate's private key.", "FILE")] = None,
    url: Annotated[str | None, _network("The address to put in links.", "URL")] = None,
    proxy: Annotated[str | None, _network("The https address of your proxy.", "URL")] = None,
) -> None:
    """Serve a study to browsers, and print the lead's link."""
    if url and proxy:
        raise InputError("--proxy gives the address for links already; leave out --url.")
    listening = Listening(host, port, certificate, key, proxy or url, proxy is not None)
    from sst_napari.web import server

    on_ready = webbrowser.open if open_ else lambda link: None
    server.serve(study, listening, say, scheduler=scheduler, on_ready=on_ready)


def invite(
    study: console.StudyFolder,
    name: Annotated[str | None, typer.Argument(help="The annotator's name.")] = None,
    url: Annotated[
        str | None,
        typer.Option(help="The server's address; by default its last one.", metavar="BASE"),
    ] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="End their link instead.")] = False,
    lead: Annotated[bool, typer.Option("--lead", help="Replace the lead's links instead.")] = False,
) -> None:
    """Print an annotator's personal link, which replaces any that they had."""
    from sst_napari.study.names import clean_name
    from sst_napari.study.study import Study
    from sst_napari.web.access import Access, link
    from sst_napari.workflow.lead import Lead

    if (name is None) != lead or (lead and revoke):
        raise InputError("Give either an annotator's name or --lead.")
    opened = Study(study)
    access = Access(opened.folder)
    address = check_url(url) if url else access.address or Listening().address(DEFAULT_PORT)
    if name is None:
        say(link(address, access.invite_lead(replace=True)))
    elif revoke:
        access.revoke(clean_name(name))
        say(f"The link of {clean_name(name)} no longer works. Their work stays.")
    else:
        say(link(address, access.invite(Lead(opened).add_annotator(name))))
