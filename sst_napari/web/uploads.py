"""Files that a page sends, one to a request."""

import re
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from os import sep
from pathlib import Path
from tempfile import mkdtemp

import anyio
from starlette.requests import Request

from sst_napari.errors import InputError
from sst_napari.files import cache_folder, make_folder
from sst_napari.io.listing import find_images
from sst_napari.io.pairing import without_masks
from sst_napari.workflow.lead import Lead

NAME_BYTES = 160
"""A label file's name adds a plane and a date to its image's, and must stay within 255."""


class Uploads:
    """Keeps files apart from the study until their batch is whole.

    Some make sense only together: a mask beside its image, or a set of files that is one image.
    """

    def __init__(self, study_id: str) -> None:
        self._folder = cache_folder() / "uploads" / study_id
        self.close()

    def close(self) -> None:
        """Delete the batches that were never completed."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def batch(self, number: int) -> Path:
        """Give the folder of a batch that a page has numbered."""
        make_folder(folder := self._folder / str(number))
        return folder

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Make a folder for one request. Refusals name its files without it."""
        make_folder(self._folder)
        folder = Path(mkdtemp(dir=self._folder))
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}{sep}", "")) from None
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def add_batch(self, number: int, lead: Lead) -> tuple[int, list[str]]:
        """Add a batch's images to the study. Returns how many, and what became of the rest."""
        folder = self.batch(number)
        try:
            found = find_images([folder])
            images, masks = without_masks(found.images)
            added, notes = lead.add_images(images)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        notes += [
            f"Passed over {path}: {why}." for path, why in (found.passed_over | masks).items()
        ]
        return len(added), [note.replace(f"{folder}{sep}", "") for note in notes]


async def receive(request: Request, folder: Path, name: str) -> Path:
    """Stream a request's body to a file of this name. If that fails, no file is left."""
    name = unicodedata.normalize("NFC", name)
    if re.search(r"^\.|[/\\:\x00-\x1f]", name) or not 0 < len(name.encode()) <= NAME_BYTES:
        raise InputError(
            f"'{name[:NAME_BYTES]}' cannot name a file here; give it up to {NAME_BYTES} "
            "characters, with no slash or colon, and no dot at the start."
        )
    if (path := folder / name).exists():
        raise InputError(f"Two of these files are named {name}; add the second by itself.")
    try:
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path
