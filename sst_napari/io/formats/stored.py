"""One image of a file, as its format stores it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.calibration import Affine, Step

type Key = tuple[int | slice, ...]
"""An index or a slice of step 1 for every axis."""


@dataclass(frozen=True)
class Stored:
    """What a file declares about one image, and a way to read its values. No file stays open."""

    axes: str
    """A letter an axis: T, Z, Y, X, C for channels, S for a pixel's samples, Q or I for one
    that the file does not explain. Any other letter counts planes."""
    shapes: tuple[tuple[int, ...], ...]
    """The shape at each level of its pyramid, finest first."""
    read: Callable[[int, Key], Array]
    """Reads part of a level."""
    name: str = ""
    steps: Mapping[str, Step] = field(default_factory=dict)
    affine: Affine = ()
    channel_names: Sequence[str] = ()
    channel_colours: Sequence[str] = ()
    """As "#rrggbb", or "" where there is none."""
    colour_space: str = ""
    """"RGB", "CMYK", "YCbCr" or "Lab" if the samples are colours; "inverted" if 0 is white."""
    palette: Array | None = None
    """The (N, 3) colours, if the values are indices into a picture's palette."""
    alpha: bool | None = False
    """Whether the last sample is alpha; None if the declaration cannot be trusted."""
    no_data: float | None = None
    orientation: int = 1
    """As in EXIF and TIFF."""
    has_loose_axes: bool = False
    """Whether writers of the format often get axes wrong, so that the user may overrule them."""
    is_joined: bool = False
    """Whether the first axis counts pictures that were written one after another."""
    files: Sequence[Path] = ()
    """All its files, the first one first, if it is spread over several."""
    left_out: Sequence[str] = ()
    """What else the file holds that is no image of its own, such as a thumbnail."""
    note: Mapping[str, Any] = field(default_factory=dict)
    """What this package noted in a Zarr store or NIfTI file that it wrote."""


def hex_colour(rgb: Sequence[int]) -> str:
    """Write a colour as "#rrggbb"."""
    return "#" + bytes(int(part) for part in rgb[:3]).hex()


def from_frames(read_frame: Callable[..., Array], lengths: Sequence[int], key: Key) -> Array:
    """Read along leading axes from a format that gives one frame for one index on each."""
    chosen = [np.arange(length)[index] for length, index in zip(lengths, key, strict=False)]
    places = np.meshgrid(*chosen, indexing="ij")
    indices = zip(*(place.ravel().tolist() for place in places), strict=True) if chosen else [()]
    frames = np.stack([read_frame(*index) for index in indices])
    return frames.reshape(*(n for index in chosen for n in index.shape), *frames.shape[1:])
