"""Who may come in. Only hashes of tokens are kept, outside the study, which people publish."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel

from sst_napari.errors import MAX_ANNOTATORS, InputError, check_version, reading
from sst_napari.files import data_folder, write_whole
from sst_napari.study.names import clean_name

VERSION = 1
LEAD_LINKS = 10
"""Each start prints a new link for the lead, and this many of the latest stay valid."""
Role = Literal["lead", "annotator"]


@dataclass(frozen=True)
class Person:
    role: Role
    name: str = ""


class _Keys(BaseModel):
    version: int = VERSION
    address: str = ""
    """Where the study was last served."""
    lead: list[str] = []
    annotators: dict[str, str | None] = {}
    """Each name's hash, or None once it is revoked."""


class Access:
    """The links of one study. Any process may change them, and a server follows at once."""

    def __init__(self, study: Path) -> None:
        self.id = _hash(str(study.resolve()))[:16]
        self.path = data_folder() / "access" / f"{self.id}.json"
        self._known: tuple[object, dict[str, Person]] = None, {}

    def holder(self, token: str) -> Person | None:
        """Find whose token this is, if it is valid."""
        status = self.path.stat() if self.path.exists() else None
        state = status and (status.st_mtime_ns, status.st_ino, status.st_size)
        if state != self._known[0]:
            keys = self._read()
            people = {
                key: Person("annotator", name) for name, key in keys.annotators.items() if key
            }
            self._known = state, people | dict.fromkeys(keys.lead, Person("lead"))
        return self._known[1].get(_hash(token))

    def invited(self) -> dict[str, bool]:
        """List the annotators who were ever invited, each with whether their link is valid."""
        return {name: key is not None for name, key in self._read().annotators.items()}

    def invite(self, name: str) -> str:
        """Make an annotator's token. Any earlier one of theirs stops working."""
        name, token = clean_name(name), secrets.token_urlsafe(32)
        with self._changing() as keys:
            if sum(key is not None for key in (keys.annotators | {name: ""}).values()) > (
                MAX_ANNOTATORS
            ):
                raise InputError(f"A study can have {MAX_ANNOTATORS} annotators; revoke one first.")
            keys.annotators[name] = _hash(token)
        return token

    def revoke(self, name: str) -> None:
        """Stop an annotator's token from working. Their work stays."""
        with self._changing() as keys:
            if name not in keys.annotators:
                raise InputError(f"'{name}' has no link; check the name.")
            keys.annotators[name] = None

    def invite_lead(self, *, replace: bool) -> str:
        """Make a token for the lead. With `replace`, the earlier ones stop working."""
        token = secrets.token_urlsafe(32)
        with self._changing() as keys:
            keys.lead = [*([] if replace else keys.lead), _hash(token)][-LEAD_LINKS:]
        return token

    def forget(self) -> None:
        """End every link, as when a new study takes the place of an old one."""
        self.path.unlink(missing_ok=True)

    @property
    def address(self) -> str:
        """Where the study was last served, or an empty string."""
        return self._read().address

    @address.setter
    def address(self, address: str) -> None:
        with self._changing() as keys:
            keys.address = address

    def _read(self) -> _Keys:
        if not self.path.exists():
            return _Keys()
        with reading(self.path, "a list of links"):
            keys = _Keys.model_validate_json(self.path.read_bytes())
        check_version(self.path, keys.version, VERSION)
        return keys

    @contextmanager
    def _changing(self) -> Iterator[_Keys]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            keys = self._read()
            yield keys
            write_whole(self.path, keys.model_dump_json(indent=1))


def link(address: str, token: str) -> str:
    """Make the link for a token. Browsers send no fragment, so it reaches no proxy's log."""
    return f"{address.rstrip('/')}/join#{token}"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
