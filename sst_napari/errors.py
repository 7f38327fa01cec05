"""Errors that are meant for the user, and the limits on input."""

import difflib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAX_PIXELS = 150_000_000
MAX_VOXELS = 500_000_000
MAX_TILED_PIXELS = 10_000_000_000
MAX_SUPERPIXELS = 100_000
MAX_ANNOTATORS = 100


class InputError(ValueError):
    """Bad input: a file, an array or an option that cannot be used as it is.

    The message is one sentence that names the cause and the remedy, fit to show to a user.
    """


class DownloadError(InputError):
    """A model's backbones could not be fetched."""


class ConflictError(InputError):
    """A file was changed by someone else since it was read."""


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a decoder raises on a missing or damaged file into an `InputError`."""
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path.")
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:160].rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} cannot be read as {kind} ({cause}); restore it or save it again."
        ) from error


def check_version(path: Path, found: object, supported: int) -> None:
    """Refuse a file from a later release."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path} has version {found!r}; write a bare whole number, such as 1.")
    if found > supported:
        raise InputError(
            f"{path} has format version {found!r} and this release reads up to {supported}; "
            "upgrade sst-napari."
        )


def check_pixels(name: object, height: int, width: int) -> None:
    """Refuse a plane that is empty or past the limit."""
    if height * width == 0:
        raise InputError(f"{name} is empty; the smallest size is 1×1.")
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{name} has {height}×{width} pixels, past the limit of {MAX_PIXELS // 10**6} "
            "megapixels a plane; crop or downscale it."
        )


def check_voxels(name: object, shape: Sequence[int]) -> None:
    """Refuse a volume that is too large to be held whole."""
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{name} has {'×'.join(map(str, shape))} voxels, past the limit of "
            f"{MAX_VOXELS // 10**6} million a volume; take a region or a coarser level, or work "
            "plane by plane."
        )


@contextmanager
def validating(subject: object, settings: Iterable[str] = ()) -> Iterator[None]:
    """Turn pydantic's report into one sentence about its first finding.

    A setting that does not exist is answered with the nearest of `settings`.
    """
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        # A number that may also be a word fails as both, each under the name of its type.
        alike = [found for found in error.errors() if found["loc"][:-1] == first["loc"][:-1]]
        is_union = len(alike) > 1 and first["loc"][-1:] in (("int",), ("constrained-int",))
        place = first["loc"][:-1] if is_union else first["loc"]
        causes = (_cause(found, settings) for found in (alike if is_union else [first]))
        cause = ", or ".join(causes).replace(", or it should be", ", or")
        if place:
            cause = f"'{'.'.join(map(str, place))}' is not valid ({cause})"
        raise InputError(f"{subject}: {cause}; correct it.") from None


_EXPECTED = {
    "tuple_type": 'a list, such as ["a", "b"]',
    "string_type": "text in quotes",
    "int_parsing": "a whole number",
    "float_parsing": "a number, such as 0.5",
    "bool_parsing": "true or false",
}


def _cause(finding: Mapping[str, Any], settings: Iterable[str]) -> str:
    if finding["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(str(finding["loc"][-1]).lower(), list(settings), 1)
        return "there is no such setting" + "".join(f", but there is '{x}'" for x in nearest)
    if expected := _EXPECTED.get(finding["type"]):
        return f"it should be {expected}"
    return str(finding["msg"]).removeprefix("Value error, ").replace("Input should", "it should")
