"""Labels that someone drops beside an image that they are looking at."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.images import LazyImage
from sst_napari.io.labels import open_labels
from sst_napari.io.layout import ANNOTATIONS
from sst_napari.io.listing import stem_of
from sst_napari.io.masks import MaskOptions
from sst_napari.pictures import narrowed
from sst_napari.study.bsds import read_truths
from sst_napari.study.items import Item
from sst_napari.study.supplied import read_supplied


def read_truth_file(path: Path) -> dict[str, Array]:
    """Read the truths of a BSDS500 file or a label image. A study's is named by its maker."""
    if path.suffix.lower() == ".mat":
        return {name: narrowed(labels) for name, labels in read_truths(path).items()}
    file = open_labels(path, MaskOptions(pieces=True))
    labels = file.read_volume(file.samples.planes()).reshape(file.stack_shape + file.samples.shape)
    name = path.parent.name if path.parent.parent.name == ANNOTATIONS else stem_of(path)
    return {name: narrowed(labels)}


def read_outlines(path: Path, under: Item | LazyImage) -> tuple[Array, str]:
    """Draw a file's outlines at an image's size, and say which were left out or overlap."""
    if isinstance(under, Item):
        items: Sequence[Item] = [under]
        shape = under.shape()
    else:
        name, shape = under.name(stem_of(under.path)), under.stack_shape + under.shape
        items = [
            Item(name, under.path, at, under.channel_axis, under.scene) for at in under.planes()
        ]
    masks = [read_supplied(path, item) for item in items]
    remarks = dict.fromkeys(text for mask in masks for text in mask.remarks)
    return narrowed(np.stack([mask.labels for mask in masks]).reshape(shape)), "\n".join(remarks)
