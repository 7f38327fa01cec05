"""Running the server."""

import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from sst_napari.errors import InputError
from sst_napari.files import make_folder
from sst_napari.io.layout import IMAGES
from sst_napari.web import limits
from sst_napari.web.access import Access, link
from sst_napari.web.address import Listening
from sst_napari.web.app import create_app
from sst_napari.web.demo import demo_study
from sst_napari.web.site import Site

SWITCH_SECONDS = 0.001
"""Python's threads take turns this often. At the usual 5 ms, a gesture waits at every step."""


def serve(
    folder: Path | None,
    listening: Listening,
    say: Callable[[str], None],
    *,
    scheduler: str | None = None,
    on_ready: Callable[[str], object] = lambda lead_link: None,
) -> None:
    """Serve a study, a new one if its folder is missing or empty, or the demo, until Ctrl+C."""
    with listening.listen() as listener:
        address = listening.address(listener.getsockname()[1])
        place = demo_study() if folder is None else folder.expanduser()
        if not place.exists() or (place.is_dir() and not any(place.iterdir())):
            make_folder(place / IMAGES)
            Access(place).forget()
            say(f"There was no study in {place}, so this is a new one; upload its images.")
        site = Site(place, address, scheduler=scheduler, is_demo=folder is None)
        config = uvicorn.Config(
            create_app(site),
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws_max_size=limits.MESSAGE_BYTES,
            ws_per_message_deflate=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=2,
            ssl_certfile=listening.certificate,
            ssl_keyfile=listening.key,
        )
        try:
            config.load()
        except (ssl.SSLError, FileNotFoundError) as error:
            raise InputError(
                f"{listening.certificate} and its key cannot be used ({error.strerror}); "
                "pass them as PEM files, with --certificate and --key."
            ) from None
        site.access.address = address
        lead_link = link(address, site.access.invite_lead(replace=False))
        say(f"Serving {site.study.name}, from {site.study.folder}. Ctrl+C stops it.")
        say(f"The lead's link, which opens everything, so keep it to yourself:\n\n  {lead_link}\n")
        on_ready(lead_link)
        sys.setswitchinterval(SWITCH_SECONDS)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
