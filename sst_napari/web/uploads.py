"""Files that a page sends, one to a request."""

import re
import unicodedata
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
from starlette.requests import Request

from sst_napari.errors import InputError
from sst_napari.files import cache_folder, make_folder

NAME_BYTES = 160
"""A label file's name adds a plane and a date to its image's, and must stay within 255."""


@asynccontextmanager
async def received(request: Request, name: str) -> AsyncIterator[Path]:
    """Stream a request's body to a file of this name, which is deleted afterwards."""
    name = unicodedata.normalize("NFC", name)
    if re.search(r"^\.|[/\\:\x00-\x1f]", name) or not 0 < len(name.encode()) <= NAME_BYTES:
        raise InputError(
            f"'{name[:NAME_BYTES]}' cannot name a file here; give it up to {NAME_BYTES} "
            "characters, with no slash or colon, and no dot at the start."
        )
    make_folder(parent := cache_folder() / "uploads")
    with TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        async with await anyio.open_file(path := Path(folder, name), "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
