"""A study's small JSON files: the lead's plan, and comments on single images."""

import json
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self, cast

from pydantic import BaseModel, ConfigDict, StringConstraints

from sst_napari.errors import check_version, reading, validating
from sst_napari.files import locked, write_whole

VERSION = 1
MAX_COMMENT = 2000
Role = Literal["practice", "check"]


class Document(BaseModel):
    """A versioned JSON file that is replaced whole."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: int = VERSION

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the file, or give the defaults if there is none."""
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return cls()
        return cast(Self, _parse(cls, path, content))

    @classmethod
    def change(cls, path: Path, change: Callable[[Self], dict[str, object]]) -> Self:
        """Apply one operation, under a lock, to what is in the file now."""
        with locked(path.parent):
            current = cls.read(path)
            with validating(path.name):
                changed = cls.model_validate(dict(current) | change(current))
            changed.write(path)
        return changed

    def write(self, path: Path) -> None:
        """Replace the file."""
        write_whole(path, self.model_dump_json(indent=1) + "\n")


@lru_cache(maxsize=256)
def _parse[Kind: "Document"](kind: type[Kind], path: Path, content: bytes) -> Kind:
    with reading(path, "JSON"), validating(path):
        values = json.loads(content)
        check_version(path, values.get("version", VERSION), VERSION)
        return kind.model_validate(values)


class Plan(Document):
    """What the lead has decided about single images, by their ids."""

    assignments: dict[str, tuple[str, ...]] = {}
    """Only these annotators get the image. An image that is not here is left to the queue."""
    roles: dict[str, Role] = {}


class Comment(Document):
    """An annotator's flag on an image, or the lead's reason for sending an annotation back."""

    text: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_COMMENT)] = ""
    written: datetime | None = None
    about: str = ""
    """The digest of the annotation that was sent back. Finishing another answers the comment."""
