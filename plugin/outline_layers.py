"""ImageJ's ROIs, and QuPath's or Labelme's JSON, as a Labels layer over their image."""

from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.errors import InputError
from sst_napari.io.images import open_image
from sst_napari.io.listing import stem_of
from sst_napari.pictures import narrowed
from sst_napari.study.items import Item
from sst_napari.study.supplied import read_supplied
from sst_napari_plugin.file_layers import origin_of, placed
from sst_napari_plugin.metadata import LayerData


def outline_layer(path: Path, under: Any) -> tuple[LayerData, str]:
    """Draw a file's outlines at the size of a study's item, or of an image layer from a file.

    Also returns what the user should know of shapes that were left out or overlap.
    """
    settings: dict[str, Any] = {"name": stem_of(path)}
    if isinstance(under, Item):
        masks, shape = [read_supplied(path, under)], under.shape()
    else:
        origin = origin_of(under)
        if origin is None and (under is None or not under.source.path):
            raise InputError(f"{path} holds outlines and no image; open their image's file first.")
        image = origin.image if origin else open_image(under.source.path)
        name, shape = image.name(stem_of(image.path)), image.stack_shape + image.shape
        items = [
            Item(name, image.path, at, image.channel_axis, image.scene) for at in image.planes()
        ]
        masks = [read_supplied(path, item) for item in items]
        settings |= placed(image) if origin else {}
    labels = narrowed(np.stack([mask.labels for mask in masks]).reshape(shape))
    remarks = dict.fromkeys(text for mask in masks for text in mask.remarks)
    return (labels, settings, "labels"), "\n".join(remarks)
