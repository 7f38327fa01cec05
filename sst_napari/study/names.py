"""Annotators' names as folder names that are safe, and apart, on every file system."""

import re
import unicodedata
from collections.abc import Collection
from urllib.parse import quote, unquote

from sst_napari.arrays import fingerprint
from sst_napari.errors import InputError

MAX_NAME = 40
RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
UNSAFE = re.compile(r'[<>:"/\\|?*%~\x00-\x1f]|^\.|\.$')


def clean_name(name: str) -> str:
    """Normalise a name for storing and showing, and refuse one that is empty or too long."""
    name = unicodedata.normalize("NFC", name).strip()
    if not 1 <= len(name) <= MAX_NAME:
        raise InputError(f"An annotator's name needs 1 to {MAX_NAME} characters; enter another.")
    return name


def folder_for(name: str, existing: Collection[str]) -> str:
    """Name an annotator's folder: as they are called, or else escaped or tagged to stay apart."""
    name = clean_name(name)
    for folder in sorted(existing):
        if name_of(folder) == name:
            return folder
    folder = UNSAFE.sub(lambda found: quote(found[0], safe="").replace(".", "%2E"), name)
    if RESERVED.fullmatch(folder):
        folder = f"%{ord(folder[0]):02X}{folder[1:]}"
    if folder.casefold() in {other.casefold() for other in existing}:
        folder += _tag(name)
    return folder


def name_of(folder: str) -> str:
    """Read an annotator's name from their folder's. One that was named by hand stays as it is."""
    folder = unicodedata.normalize("NFC", folder)
    untagged = unquote(folder.rpartition("~")[0])
    return untagged if folder.endswith(_tag(untagged)) else unquote(folder)


def _tag(name: str) -> str:
    return "~" + fingerprint(name)[:6]
