"""OME-Zarr 0.1 to 0.5, with its plates and series, and plain Zarr arrays."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from sst_napari.arrays import Array
from sst_napari.io.formats.stored import Key, Stored
from sst_napari.io.planes import MAX_GUESSED_CHANNELS
from sst_napari.io.writing import NOTE_KEY

LETTERS = {"t": "T", "c": "C", "z": "Z", "y": "Y", "x": "X"}
KINDS = {"time": "T", "channel": "C"}


def read_headers(path: Path) -> list[Stored]:
    """Describe every image in the store: one, a series of them, or each field of each well."""
    return list(_images(zarr.open(path, mode="r")))


def _images(node: Any) -> Iterator[Stored]:
    if isinstance(node, zarr.Array):
        yield _plain(node)
        return
    said = node.attrs.get("ome", node.attrs)
    if "multiscales" in said:
        yield _multiscale(node, said)
        return
    listed = said.get("plate", {}).get("wells") or said.get("well", {}).get("images") or ()
    names = [one["path"] for one in listed] or sorted(node, key=lambda name: (len(name), name))
    for name in names:
        yield from _images(node[name])


def _multiscale(group: Any, said: Any) -> Stored:
    pyramid = said["multiscales"][0]
    levels = [group[one["path"]] for one in pyramid["datasets"]]
    listed = pyramid.get("axes") or "tczyx"[-levels[0].ndim :]
    axes = [{"name": one} if isinstance(one, str) else one for one in listed]
    letters = [
        KINDS.get(one.get("type", "")) or LETTERS.get(one["name"].lower(), "O") for one in axes
    ]
    scale = np.ones(len(axes))
    for holder in (pyramid["datasets"][0], pyramid):
        for step in holder.get("coordinateTransformations") or ():
            scale *= step.get("scale", 1)
    channels = said.get("omero", {}).get("channels", ())
    colours = [
        f"#{one['color'].lstrip('#').lower()}" if one.get("color") else "" for one in channels
    ]
    is_rgb = colours == ["#ff0000", "#00ff00", "#0000ff"] and levels[0].dtype == np.uint8
    return Stored(
        "".join(letters).replace("C", "S" if is_rgb else "C"),
        tuple(level.shape for level in levels),
        partial(_read, levels),
        name=group.path if "/" in group.path else (pyramid.get("name") or "").strip("/"),
        steps={a: (s, one.get("unit", "")) for a, s, one in zip(letters, scale, axes, strict=True)},
        channel_names=[one.get("label", "") for one in channels],
        channel_colours=colours,
        colour_space="RGB" if is_rgb else "",
        note=group.attrs.get(NOTE_KEY, {}),
        left_out=["labels"] if "labels" in group else [],
    )


def _plain(array: Any) -> Stored:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    axes = "".join(LETTERS.get(str(name).lower(), "Q") for name in names or ())
    if not {"Y", "X"} <= set(axes):
        has_samples = array.ndim > 2 and array.shape[-1] <= MAX_GUESSED_CHANNELS < array.shape[-3]
        axes = ("YXS" if has_samples else "YX")[: array.ndim].rjust(array.ndim, "Q")
    return Stored(axes, (array.shape,), partial(_read, [array]), array.path, has_loose_axes=True)


def _read(levels: list[Any], level: int, key: Key) -> Array:
    return np.asarray(levels[level][key])
