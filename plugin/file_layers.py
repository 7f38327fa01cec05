"""An image file as napari's layers: calibrated, named, and read only as far as it is shown."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import MAX_PIXELS, InputError
from sst_napari.io.axes import NO_CHANNELS, UnclearAxesError
from sst_napari.io.images import ChannelAxis, LazyImage, open_image, open_images
from sst_napari.io.labels import read_note
from sst_napari.io.listing import stem_of
from sst_napari.io.planes import MAX_GUESSED_CHANNELS, fit_scale
from sst_napari.io.pyramid import lazy_levels
from sst_napari.study.items import Item
from sst_napari.workflow.dropped_labels import read_outlines
from sst_napari_plugin.metadata import LayerData

ORIGIN = "sst_origin"
"""The key of a layer's `Origin` in its metadata."""
MAX_LAYERS = 24
"""The scenes of a file that would take more are opened only when they are chosen."""
COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue", "bop orange", "bop purple")


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a layer's pixels come from."""

    image: LazyImage
    scenes: tuple[LazyImage, ...]
    """All of its file's."""
    channel: int | None = None
    """None if the layer has them all: as RGB, or along its first axis."""
    is_unclear: bool = False
    """Whether an axis that it shows as planes may hold channels."""

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The names of the layer's channels."""
        names = self.image.channel_names
        return names if self.channel is None else (names[self.channel],)


def origin_of(layer: Any) -> Origin | None:
    """Return a layer's origin, if it was made here."""
    origin = None if layer is None else layer.metadata.get(ORIGIN)
    return origin if isinstance(origin, Origin) else None


def title_of(image: LazyImage, scenes: tuple[LazyImage, ...]) -> str:
    """Name a scene for the layer list."""
    stem = stem_of(image.path).removesuffix(".ome")
    return f"{stem} [{image.scene_name or f'scene {image.scene}'}]" if scenes[1:] else stem


def file_layers(path: Path, channel_axis: ChannelAxis = None) -> list[LayerData]:
    """Describe the layers of a file's scenes, of which the first is visible."""
    try:
        scenes, is_unclear = tuple(open_images(path, channel_axis)), False
    except UnclearAxesError:
        scenes, is_unclear = tuple(open_images(path, NO_CHANNELS)), True
    if read_note(path):
        return [_own_labels(scenes[0])]
    layers: list[LayerData] = []
    for image in scenes:
        if layers and len(layers) + len(_channels_apart(image)) > MAX_LAYERS:
            break
        layers += scene_layers(Origin(image, scenes, None, is_unclear), visible=not layers)
    return layers


def describe_unopened(layers: list[LayerData]) -> str:
    """Say how to reach the scenes that `file_layers` left for later, if there are any."""
    last = layers[-1][1].get("metadata", {}).get(ORIGIN)
    if last is None or last.image is last.scenes[-1]:
        return ""
    return (
        f"Opened {last.image.scene + 1} of the {len(last.scenes)} images in "
        f"{last.image.path.name}; choose any other under Image in Explore."
    )


def scene_layers(origin: Origin, *, visible: bool = True) -> list[LayerData]:
    """Describe one scene's layers: one for each channel, unless it is RGB or has very many."""
    image, title = origin.image.as_stored(), title_of(origin.image, origin.scenes)
    levels, names = lazy_levels(image), image.channel_names
    middle = np.asarray(levels[-1][tuple(length // 2 for length in levels[-1].shape[:-3])])
    layers: list[LayerData] = []
    for channel in _channels_apart(image):
        settings = {"name": title, "rgb": False, "visible": visible, **placed(image)}
        settings["metadata"] = {
            ORIGIN: Origin(origin.image, origin.scenes, channel, origin.is_unclear)
        }
        if channel is not None:
            data = [level[..., channel] for level in levels]
            settings |= _look(image, channel, middle[..., [channel]])
            label = f"channel {channel}" if names[channel] == str(channel) else names[channel]
            settings["name"] = f"{title} {label}" if names[1:] else title
        elif image.is_rgb:
            data, settings["rgb"] = levels, True
        else:
            data = [np.moveaxis(level, -1, 0) for level in levels]
            settings |= _look(image, None, middle.max(axis=-1, keepdims=True))
            # napari wants one kind of unit on an axis, and another scene may have its Z here.
            for key, first in {
                "axis_labels": "C",
                "scale": 1,
                "units": settings["units"][-1],
            }.items():
                settings[key] = [first, *settings[key]]
        layers.append((data if data[1:] else data[0], settings, "image"))
    return layers


def outline_layer(path: Path, under: Any) -> tuple[LayerData, str]:
    """Describe `read_outlines` as a layer over a study's item, or over an image from a file."""
    origin = None if isinstance(under, Item) else origin_of(under)
    if not (origin or isinstance(under, Item)):
        if under is None or not under.source.path:
            raise InputError(f"{path} holds outlines and no image; open their image's file first.")
        under = open_image(under.source.path)
    labels, remark = read_outlines(path, origin.image if origin else under)
    settings = {"name": stem_of(path)} | (placed(origin.image) if origin else {})
    return (labels, settings, "labels"), remark


def placed(image: LazyImage) -> dict[str, Any]:
    """Return the layer arguments that give an image's axes their names, spacing and units."""
    calibration = image.calibration
    scale = list(calibration.spacing)
    if "Z" in image.axes and calibration.step("Z") == (1, ""):
        scale[image.axes.index("Z")] = scale[-1]  # Cubes are the best guess for a view.
    units = [{"": "pixel", "Å": "angstrom"}.get(unit, unit) for unit in calibration.units]
    labels = ["plane" if axis == "Q" else axis for axis in image.axes]
    return {"axis_labels": labels, "scale": scale, "units": units}


def _channels_apart(image: LazyImage) -> list[int | None]:
    count = len(image.channel_names)
    is_picture = image.is_rgb and image.dtype == np.uint8
    return [None] if is_picture or count > MAX_GUESSED_CHANNELS else list(range(count))


def _look(image: LazyImage, channel: int | None, sample: Array) -> dict[str, Any]:
    low, _, high = fit_scale(sample).ranges[0]
    look: dict[str, Any] = {"contrast_limits": (low, high if high > low else low + 1)}
    if channel is None or len(image.channel_names) == 1:
        return look | {"colormap": "gray_r" if image.stored.colour_space == "inverted" else "gray"}
    colour = image.channel_names[channel] if image.is_rgb else image.channel_colours[channel]
    blending = "additive" if channel else "translucent_no_depth"
    return look | {"colormap": colour or COLOURS[channel], "blending": blending}


def _own_labels(image: LazyImage) -> LayerData:
    """Open as labels a file that this package wrote."""
    is_small = math.prod(image.stack_shape + image.shape) <= MAX_PIXELS
    levels = [level[..., 0] for level in lazy_levels(image)]
    data = np.array(levels[0]) if is_small else levels if levels[1:] else levels[0]
    return data, {"name": f"{stem_of(image.path)} labels", **placed(image)}, "labels"
