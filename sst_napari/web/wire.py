"""What goes to a page: a header of JSON, and arrays that are deflated. `wire.js` reads it.

Labels travel as runs along rows, so a gesture costs bytes by its outline and not by its area.
"""

import json
import zlib
from typing import Any

import numpy as np
from pydantic_core import to_json

from sst_napari.arrays import Array
from sst_napari.editing.runs import NEW, changed_runs, write_runs
from sst_napari.errors import InputError

Header = dict[str, Any]
WIDE = 2**30
"""A page holds 32 bits a label, so labels from here on are folded for it."""
FOLD = 2**30 - 35


def pack(header: Header, **parts: bytes) -> bytes:
    """Make a message: the header's length in four bytes, the header, and the parts in turn."""
    sizes = {"parts": {name: len(part) for name, part in parts.items()}} if parts else {}
    text = to_json(header | sizes, inf_nan_mode="null")
    return b"".join([len(text).to_bytes(4, "little"), text, *parts.values()])


def unpack(message: bytes) -> tuple[Header, dict[str, bytes]]:
    """Take a message apart again."""
    start = 4 + int.from_bytes(message[:4], "little")
    header, parts = json.loads(message[4:start]), {}
    for name, size in header.pop("parts", {}).items():
        parts[name], start = message[start : start + size], start + size
    return header, parts


def deflate(values: Array, kind: str = "<i4") -> bytes:
    """Compress numbers, with all their lowest bytes first, which brings like bytes together."""
    flat = np.ascontiguousarray(values, kind).reshape(-1, 1)
    return zlib.compress(flat.view(np.uint8).T.tobytes(), 6 if flat.size < 100_000 else 1)


def inflate(part: bytes, limit: int = 2**28) -> Array:
    """Undo `deflate` for 32-bit integers, of which no more than `limit` bytes are taken."""
    planes = np.frombuffer(zlib.decompressobj().decompress(part, limit), np.uint8).reshape(4, -1)
    return np.ascontiguousarray(planes.T).view("<i4").ravel()


def folded(labels: Array) -> Array:
    """Give labels as a page knows them."""
    return np.where(labels < WIDE, labels, WIDE + labels % FOLD)


def encode_runs(runs: Array) -> bytes:
    """Compress rows of (row, start, stop, label).

    They are sorted by label, and each is told by how it differs from the one before.
    """
    runs = np.column_stack([runs[:, :3], folded(runs[:, 3])])
    ordered = runs[np.argsort(runs[:, 3], kind="stable")]
    steps = np.diff(ordered, axis=0, prepend=0).astype(np.int32)
    return deflate(((steps << 1) ^ (steps >> 31)).T)  # Small steps of either sign stay small.


def decode_runs(part: bytes, shape: tuple[int, ...]) -> Array:
    """Undo `encode_runs`, and refuse runs that do not fit rows of this shape."""
    try:
        coded = inflate(part, 2**26).view(np.uint32).reshape(4, -1).T.astype(np.int64)
    except zlib.error, ValueError:
        raise InputError("An edit arrived damaged; make it again.") from None
    runs = np.cumsum((coded >> 1) ^ -(coded & 1), axis=0)
    if np.any((runs < (0, 0, 0, -1)) | (runs >= (shape[0], shape[1], shape[1] + 1, 2**31))):
        raise InputError("An edit does not fit this image; make it again.")
    if np.sum(np.abs(runs[:, 2] - runs[:, 1])) > shape[0] * shape[1]:
        raise InputError("An edit covers the image more than once; make it again.")
    return np.asarray(runs)


def encode_labels(labels: Array) -> bytes:
    """Compress whole labels, as their runs that are not 0."""
    labels = np.ascontiguousarray(labels, np.result_type(labels, np.int32))
    return encode_runs(_changes(np.zeros_like(labels), labels))


def encode_changes(told: Array, labels: Array) -> bytes:
    """Compress how labels differ from those that a page was told, and bring those up to date."""
    put_runs(told, runs := _changes(told, labels))
    return encode_runs(runs) if len(runs) else b""


def put_runs(labels: Array, runs: Array) -> None:
    """Write rows of (row, start, stop, label) into a plane or a volume."""
    write_runs(as_rows(labels), np.ascontiguousarray(runs), 3)


def _changes(old: Array, new: Array) -> Array:
    rows = as_rows(new)
    return changed_runs(as_rows(old), rows, 0, len(rows))[:, [0, 1, 2, NEW]]


def as_rows(labels: Array) -> Array:
    """View a volume with its planes one below the other, which is how runs count rows."""
    return labels.reshape(-1, labels.shape[-1])
