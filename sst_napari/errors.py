"""Errors that are meant for the user, and the limits on input."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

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
def validating(subject: object) -> Iterator[None]:
    """Turn pydantic's report into one sentence about its first finding."""
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        finding = error.errors()[0]
        setting = ".".join(map(str, finding["loc"])) or "a setting"
        cause = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            cause = "there is no such setting"
        raise InputError(f"{subject}: '{setting}' is not valid ({cause}); correct it.") from None
