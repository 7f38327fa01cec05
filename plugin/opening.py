"""Files as layers, read as the commands read them, and off the GUI thread."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from napari.layers import Image, Labels

from sst_napari.errors import InputError
from sst_napari.io.formats import ZARR_FILES
from sst_napari.io.images import ChannelAxis
from sst_napari.io.pairing import OUTLINE_SUFFIXES
from sst_napari.progress import tracked
from sst_napari_plugin import sources
from sst_napari_plugin.canvas import Canvas, transform
from sst_napari_plugin.file_layers import (
    Origin,
    describe_unopened,
    file_layers,
    origin_of,
    outline_layer,
    scene_layers,
    title_of,
)
from sst_napari_plugin.inputs import Inputs
from sst_napari_plugin.metadata import TRUTH, LayerData
from sst_napari_plugin.reader import get_reader, truth_layers
from sst_napari_plugin.sources import shape_of
from sst_napari_plugin.state.jobs import Job
from sst_napari_plugin.timing import debounced

OWN_SUFFIXES = (".npz", ".mat")


class Opener:
    """Adds layers. Their pixels are read in a worker, and they are made on the GUI thread."""

    def __init__(self, inputs: Inputs, canvas: Canvas) -> None:
        self.canvas, self.inputs, self.viewer = canvas, inputs, inputs.viewer
        self.workspace = inputs.workspace
        self._rereader, self._reread_last = self.workspace.jobs.lane(), None
        self._fitted: tuple[int, Any] = 0, None
        inputs.changed.connect(self._reread_if_needed)
        inputs.changed.connect(debounced(self._fit_if_moved))
        self.viewer.layers.events.inserted.connect(lambda event: self._lay_on_image(event.value))
        self._reread_if_needed()

    def images(self) -> dict[str, Any]:
        """Name what `choose` takes: a layer for each image, and the scenes that have none yet."""
        found: dict[str, Any] = {}
        origins = [origin for x in self.inputs.layers(Image) if (origin := origin_of(x))]
        for layer in self.inputs.layers(Image):
            origin, group = origin_of(layer), self.inputs.channel_layers(layer)
            if origin is None or layer.source.parent is not None or not group[1:]:
                found[layer.name] = layer
            elif layer is (self.inputs.image if self.inputs.image in group else group[0]):
                title = title_of(origin.image, origin.scenes)
                found[layer.name if title in found else title] = layer
        opened = {origin.image for origin in origins}
        for scenes in dict.fromkeys(origin.scenes for origin in origins):
            found |= {title_of(x, scenes): Origin(x, scenes) for x in scenes if x not in opened}
        return found

    def choose(self, choice: Any) -> None:
        """Work on one of `images`."""
        if isinstance(choice, Origin):
            self._open([choice.image.path], lambda _: scene_layers(choice))
        else:
            self.inputs.choose_image(choice)

    def open_files(
        self,
        paths: list[Path],
        channel_axis: ChannelAxis = None,
        then: Callable[[], object] = lambda: None,
    ) -> None:
        """Add images, outlines, trees and BSDS500 files."""
        self._open(paths, partial(_read_file, channel_axis=channel_axis), then)

    def open_truths(self, paths: list[Path]) -> None:
        """Add label images or BSDS500 files, as ground truths of the open image."""
        self._open(paths, truth_layers)

    def _open(
        self,
        paths: list[Path],
        read: Callable[[Path], list[LayerData]],
        then: Callable[[], object] = lambda: None,
    ) -> None:
        source = self.workspace.session.source
        under = source.item if source and source.item else self.inputs.image

        def work(job: Job) -> None:
            for path in tracked(paths, "Opening", job):
                try:
                    if path.suffix.lower() not in OUTLINE_SUFFIXES:
                        self._send(job, read(path))
                        continue
                    layer, remark = outline_layer(path, under)
                    layer[1]["metadata"] = {TRUTH: read is truth_layers}
                    self._send(job, [layer])
                    job.send(partial(self.workspace.tell, remark))
                except InputError as error:  # The other files still open.
                    job.send(partial(self.workspace.jobs.failed.emit, error))

        self.workspace.jobs.lane().start(work, lambda _: then(), "Opening")

    def _send(self, job: Job, layers: list[LayerData]) -> None:
        """Add one layer a turn, so that the window stays live."""
        for place, layer in enumerate(layers):
            job.send(
                partial(self.workspace.attempt, partial(self._add, *layer, is_first=not place))
            )
            job.send((added := Event()).set)
            added.wait(1)  # A cancelled job never sets it.
        if layers and (remark := describe_unopened(layers)):
            job.send(partial(self.workspace.tell, remark))

    def _add(self, data: Any, settings: dict[str, Any], kind: str, *, is_first: bool) -> None:
        if kind == "image":
            layer = self.viewer.add_image(data, **settings)
            if is_first:
                self.inputs.choose_image(layer)
            return
        is_ours = TRUTH in settings.get("metadata", {})  # A truth, or outlines.
        if is_ours and data.shape == self.workspace.session.shape and self.inputs.image is None:
            data, placement = self.canvas.placed(data)
            settings = settings | placement
        self._lay_on_image(labels := Labels(data, **settings), is_opened=True)
        self.canvas.add(labels)

    def _lay_on_image(self, layer: Any, *, is_opened: bool = False) -> None:
        """Give a mask from a file that has no pixel size the place of the image that it fits."""
        image = self.inputs.image
        is_from_file = is_opened or layer.source.path or origin_of(layer)
        if not (is_from_file and isinstance(layer, Image | Labels) and _is_unplaced(layer)):
            return
        if not image or _is_unplaced(image) or shape_of(image)[-layer.ndim :] != shape_of(layer):
            return
        whole = sources.cut_of(image, self.viewer, range(image.ndim)[-layer.ndim :], level=0)
        settings = transform(sources.placement_of(image, self.viewer, whole))
        settings["units"] = sources.world_units(image, self.viewer)[-layer.ndim :]
        for name, value in settings.items():
            setattr(layer, name, value)

    def _fit_if_moved(self) -> None:
        """Turn the view to a newly chosen image, unless it lies where the last one did."""
        image, (last, extent) = self.inputs.image, self._fitted
        if image is not None and id(image) != last:
            self._fitted = id(image), image.extent.world[:, -2:]
            is_next = last or self.workspace.annotating.study
            if is_next and not np.array_equal(extent, self._fitted[1]):
                self.canvas.fit_view(shape=self.inputs.shape)

    def _reread_if_needed(self) -> None:
        """napari's own reader ignores what a file declares, so the image in use is read again."""
        layer = self.inputs.image
        if layer is None or layer is self._reread_last or layer.source.reader_plugin != "napari":
            return
        self._reread_last = layer
        if origin_of(layer) is None and layer.source.parent is None and _is_unplaced(layer):
            self._rereader.start(partial(_reread, layer), partial(self._replace, layer), "Opening")

    def _replace(self, old: Any, layers: list[LayerData]) -> None:
        if not layers or old is not self.inputs.image:
            return
        then = self.inputs.segment if self.inputs.follows else lambda: None
        self.viewer.layers.remove(old)
        self._open([Path(old.source.path)], lambda _: layers, then)


def _is_unplaced(layer: Any) -> bool:
    points = np.r_[np.eye(layer.ndim), np.zeros((1, layer.ndim))]
    is_in_pixels = all(str(unit) == "pixel" for unit in layer.units)
    return is_in_pixels and np.allclose([layer.data_to_world(point) for point in points], points)


def _reread(layer: Any, job: Job) -> list[LayerData]:
    """Open a file's layers, unless they would add nothing or would lose a change to its pixels."""
    from napari_builtins.io import magic_imread

    path = Path(layer.source.path)
    with suppress(InputError):
        layers = file_layers(path)
        data, settings, kind = layers[0]
        is_plain = kind == "image" and not layers[1:] and settings["axis_labels"][-3:] == ["Y", "X"]
        is_plain = is_plain and settings["units"][-1] == "pixel" and not isinstance(data, list)
        if is_plain and (not isinstance(data, np.ndarray) or np.array_equal(data, layer.data)):
            return []
        if not isinstance(layer.data, np.ndarray):
            return layers if path.is_dir() else []  # A lazy stack of several files stays.
        is_float = layer.data.dtype.kind == "f"
        return layers if np.array_equal(magic_imread([str(path)]), layer.data, is_float) else []
    return []


def _read_file(path: Path, channel_axis: ChannelAxis) -> list[LayerData]:
    if path.suffix.lower() not in OWN_SUFFIXES:
        return file_layers(path.parent if path.name in ZARR_FILES else path, channel_axis)
    reader = get_reader(str(path))
    if reader is None:
        raise InputError(f"{path} holds no tree, ground truth or contour map; choose another file.")
    return reader(str(path))
