"""What the values of a mask from another program mean.

In this package 0 is background, a negative label is unlabelled, and every other value is a segment.
A mask that may follow another convention is refused, with the option that settles it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.numbering import common_runs

UNLABELLED = -1
WHITES = (255, 65535)
STRAY_LEVELS = 8
"""How far from black or white a painting program's stray values lie."""
ILASTIK_CLASSES = re.compile(r"simple[ _]segmentation", re.IGNORECASE)


@dataclass(frozen=True)
class MaskOptions:
    """What the values in another program's masks mean, for `import_masks` and `measure_files`.

    A mask that could mean two things is refused, and the message names the option that settles
    it. Files that this package wrote never need any.

    Examples
    --------
    >>> dark_objects_on_white = MaskOptions(background=255)
    """

    background: int | None = None
    """The value of the background, such as 255 for black objects on white."""
    unlabelled: int | Literal["none"] | None = None
    """The value of pixels that nobody labelled, such as 255; "none" if there is no such value."""
    threshold: float | None = None
    """The value from which a smoothed mask is white, which makes it binary."""
    pieces: bool = False
    """Whether a binary mask is read as its objects, and not as one foreground."""


def is_binary(labels: Array) -> bool:
    """Tell whether all the objects share one label."""
    highest = labels.max(initial=0)
    return bool(highest > 0 and not np.any((labels > 0) & (labels != highest)))


def as_objects(labels: Array) -> Array:
    """Split a binary mask into its connected pieces. Other labels stay as they are.

    Pixels that touch at a corner are connected: 8 neighbours in a plane, and 26 in a volume.
    """
    if not is_binary(labels):
        return labels
    pieces: Array = ndimage.label(labels > 0, np.ones((3,) * labels.ndim))[0]
    pieces[labels < 0] = UNLABELLED
    return pieces


def has_one_label(values: Array, options: MaskOptions) -> bool:
    """Tell whether a mask with these values is binary, after its options and stray values."""
    objects = set(values[values >= 0].tolist()) - {options.background or 0, options.unlabelled}
    return len(objects) == 1 or all(0 <= 255 - value <= STRAY_LEVELS for value in objects)


def distinct(labels: Array) -> Array:
    """List the distinct values as `np.unique` does, but quickly for images of large patches."""
    return np.unique(labels.ravel()[common_runs(labels)[0]])


def unlabelled_value(text: int | str | None) -> int | Literal["none"] | None:
    """Parse the option `unlabelled`, as someone typed it."""
    if text is None or isinstance(text, int):
        return text
    if text != "none" and not text.isdecimal():
        raise InputError(f"'{text}' cannot mark unlabelled pixels; pass a number, or 'none'.")
    return "none" if text == "none" else int(text)


def jpeg_error(path: Path) -> InputError:
    """Make the error that refuses a JPEG."""
    return InputError(
        f"{path} is JPEG-compressed, which smears labels into thousands of false segments; export "
        f"the mask again as PNG or TIFF, or for a binary mask give {_option('threshold', 128)}."
    )


def fractions_error(path: Path, values: Array) -> InputError:
    """Make the error that refuses fractions."""
    middle = f"{values.max(where=np.isfinite(values), initial=0) / 2:.1g}"
    return InputError(
        f"{path} holds fractions, as probabilities and masks with smoothed edges do, and labels "
        f"are whole numbers; for a binary mask give {_option('threshold', f'{float(middle):g}')}."
    )


def settle_values(
    labels: Array,
    white: int | None,
    options: MaskOptions,
    path: Path,
    stack_values: Callable[[], Array] | None = None,
) -> Array:
    """Convert one plane of a mask to this package's convention.

    `white` is the label that a viewer shows as white, if the file has colours that tell. A plane
    that looks doubtful is judged by the values of its whole stack.
    """
    values = distinct(labels)

    def holds(test: Callable[[Array], bool]) -> bool:
        return test(values) and (stack_values is None or test(stack_values()))

    if holds(_is_near_binary) and (snapped := _without_strays(labels, values)) is not None:
        labels, values = snapped, distinct(snapped)
    if _looks_smoothed(labels, values):
        if len(values) > 16 and _solid(labels).mean() < 0.1:
            raise InputError(
                f"{path} looks like an image and not like labels; pass its mask, or make a binary "
                "one of it with --threshold."
            )
        raise InputError(
            f"{path} has smoothed edges, whose in-between values would count as segments; export "
            "it again without anti-aliasing and resize only by nearest neighbour, or for a binary "
            f"mask give {_option('threshold', 2**15 if 2**15 < values[-1] < 2**16 else 128)}."
        )
    top = int(values[-1])
    if white is None and top in WHITES:
        white = top
    if options.background is None and options.unlabelled in (None, "none"):
        _check_background(labels, values, white, path)
    if options.unlabelled is None and options.background != top and holds(_looks_void):
        raise InputError(
            f"{path} has labels up to {values[-2]} and then {top}, which often marks void pixels; "
            f"say whether it does with {_option('unlabelled', top)} or --unlabelled none."
        )
    if isinstance(options.unlabelled, int):
        labels = np.where(labels == options.unlabelled, UNLABELLED, labels)
    if options.background:
        # A mask's white is 255 to its maker, whatever its depth or palette.
        value = white if options.background == 255 and white else options.background
        chosen = labels == value
        # A folder may hold ordinary masks too, in which that value is one of many labels, or none.
        is_rare = len(values) > 2 and 10 * chosen.sum() < np.sum(labels == 0)
        if len(values) == 1 or (chosen.any() and not is_rare):
            labels = with_background(labels, chosen)
    return labels


def with_background(labels: Array, background: Array) -> Array:
    """Put 0 at `background` alone; a 0 elsewhere becomes a label of its own."""
    spare = labels.max(where=~background, initial=0) + 1
    return np.where(background, 0, np.where(labels == 0, spare, labels))


def _option(name: str, value: object) -> str:
    return f"--{name} {value} (in study.toml, mask_{name} = {value})"


def _check_background(labels: Array, values: Array, white: int | None, path: Path) -> None:
    if len(values) > 1 and values[0] > 0 and ILASTIK_CLASSES.search(path.stem):
        raise InputError(
            f"{path} has ilastik's classes {values[0]} to {values[-1]}, and none is known to be "
            f"the background; name it with {_option('background', _commonest_at_edge(labels))}, "
            "or keep them all with --background 0."
        )
    if white and len(values) > 1 and _surrounds(labels == white):
        raise InputError(
            f"{path} looks like dark objects on white, and black is the background here; say "
            f"which is with {_option('background', 255)} or --background 0."
        )


def _edge(plane: Array) -> Array:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def _commonest_at_edge(labels: Array) -> int:
    values, counts = np.unique(_edge(labels), return_counts=True)
    return int(values[counts.argmax()])


def _surrounds(white: Array) -> bool:
    """Tell whether the white part is like a background: large, at the edge, and full of gaps."""
    at_edge = _edge(white).mean()
    if at_edge < 0.3 or white.mean() < 0.4:
        return False
    pieces, gaps = (ndimage.label(part, np.ones((3, 3)))[1] for part in (white, ~white))
    return bool(at_edge > 0.9 or gaps > pieces * (1 if at_edge > 0.5 else 4))


def _looks_void(values: Array) -> bool:
    """Tell whether white follows labels that count up from 0, and not evenly spread greys."""
    counted = values[values > 0][:-1]
    if values[-1] not in WHITES or not len(counted):
        return False
    return bool(counted[-1] < max(64, min(2 * len(counted), values[-1] - STRAY_LEVELS)))


def _is_near_binary(values: Array) -> bool:
    is_extreme = (values <= STRAY_LEVELS) | (values >= 255 - STRAY_LEVELS)
    return bool(
        values[-1] == 255 and values[0] >= 0 and is_extreme.all() and np.sum(values > 0) > 1
    )


def _without_strays(labels: Array, values: Array) -> Array | None:
    """Round off a binary mask's few almost black or white pixels; None for any other mask."""
    white = labels >= 255 - STRAY_LEVELS
    specks = (labels > 0) & ~white
    if _solid(labels)[specks].any() or specks.sum() > white.sum() / 20:
        return None  # They are objects with low labels.
    counts = np.bincount(labels[white])
    pieces = ndimage.label(white, np.ones((3, 3)))[1]
    if counts.max() < 0.9 * counts.sum() and pieces <= np.sum(values > STRAY_LEVELS):
        return None  # They are objects with high labels.
    return white * np.int32(255)


def _solid(labels: Array) -> Array:
    """Mark the pixels that lie in a 2×2 block of one value."""
    corner = labels[:-1, :-1]
    blocks = (corner == labels[1:, :-1]) & (corner == labels[:-1, 1:]) & (corner == labels[1:, 1:])
    padded = np.pad(blocks, 1)
    solid: Array = padded[1:, 1:] | padded[1:, :-1] | padded[:-1, 1:] | padded[:-1, :-1]
    return solid


def _looks_smoothed(labels: Array, values: Array) -> bool:
    if len(values) < 3 or not (thin := ~_solid(labels)).any():
        return False
    if values[-1] >= max(32, 3 * len(values)) and _is_one_slope(labels, thin):
        return True
    return len(values) >= 5 and (_is_dust(labels, values, thin) or _has_ramps(labels, thin))


def _is_one_slope(labels: Array, thin: Array) -> bool:
    """Tell whether all the values but 0 and the highest only lead from one to the other."""
    middle = (labels > 0) & (labels < labels.max())
    if not middle.any() or thin[middle].mean() < 0.8:
        return False
    return bool(_between_neighbours(labels)[middle].mean() > 0.5)


def _is_dust(labels: Array, values: Array, thin: Array) -> bool:
    """Tell whether most values are scattered, and hardly anywhere two pixels thick."""
    starts, lengths = common_runs(labels)
    areas = np.bincount(np.searchsorted(values, labels.ravel()[starts]), lengths)
    dusty = np.bincount(np.searchsorted(values, labels[thin]), None, len(values)) > 0.8 * areas
    if dusty.sum() < len(values) / 2:
        return False
    from skimage.measure import label

    ranks = np.searchsorted(values, labels)
    pieces, count = label(ranks, background=-1, return_num=True, connectivity=2)
    owners = np.zeros(count + 1, np.intp)
    owners[pieces] = ranks
    scattered = np.bincount(owners[1:], minlength=len(values)) >= 2
    return bool(np.sum(dusty & scattered) >= len(values) / 2)


def _has_ramps(labels: Array, thin: Array) -> bool:
    """Tell whether borders are lined with thin strips, of values between those on either side."""
    borders = np.sum(labels[1:] != labels[:-1]) + np.sum(labels[:, 1:] != labels[:, :-1])
    if thin.sum() < borders / 10:
        return False
    strips, count = ndimage.label(thin, np.ones((3, 3)))
    low, high = np.full(count + 1, labels.max()), np.full(count + 1, labels.min())
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        for inside, beside in ((one, other), (other, one)):
            touching = thin[inside] & ~thin[beside]
            np.minimum.at(low, strips[inside][touching], labels[beside][touching])
            np.maximum.at(high, strips[inside][touching], labels[beside][touching])
    strip, value = strips[thin], labels[thin]
    between = (low[strip] < value) & (value < high[strip])
    # A thin object has one value along its length, and a ramp has several.
    levels = np.unique(np.c_[strip, value][between], axis=0)[:, 0]
    ramps = np.bincount(levels, minlength=count + 1) >= 3
    steps = _between_neighbours(labels)[thin]
    return bool(np.sum(between & ramps[strip] & steps) >= borders / 10)


def _between_neighbours(labels: Array) -> Array:
    """Mark the pixels with a lower neighbour on one side and a higher one opposite."""
    found = np.zeros(labels.shape, bool)
    for plane, marks in ((labels, found), (labels.T, found.T)):
        rising, falling = plane[1:] > plane[:-1], plane[1:] < plane[:-1]
        marks[1:-1] |= (rising[1:] & rising[:-1]) | (falling[1:] & falling[:-1])
    return found
