"""Files as layers, read as the commands read them, and off the GUI thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Labels

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.images import ChannelAxis, open_image
from sst_napari.io.labels import read_labels
from sst_napari.pictures import narrowed
from sst_napari.progress import tracked
from sst_napari.study.bsds import read_truths
from sst_napari_plugin.canvas import Canvas, transform
from sst_napari_plugin.inputs import Inputs
from sst_napari_plugin.metadata import TRUTH, LayerData
from sst_napari_plugin.reader import get_reader
from sst_napari_plugin.state.jobs import Job

OWN_SUFFIXES = (".npz", ".mat")


class Opener:
    def __init__(self, inputs: Inputs, canvas: Canvas) -> None:
        self.canvas = canvas
        self.inputs, self.viewer, self.jobs = inputs, inputs.viewer, inputs.workspace.jobs

    def open_files(
        self,
        paths: list[Path],
        channel_axis: ChannelAxis = None,
        then: Callable[[], object] = lambda: None,
    ) -> None:
        """Add images, trees and BSDS500 files."""
        self._open(paths, partial(_read_file, channel_axis=channel_axis), then)

    def open_truths(self, paths: list[Path]) -> None:
        """Add label images or BSDS500 files, as ground truths of the open image."""
        self._open(paths, partial(_read_truths, placement=self.inputs.session.placement))

    def _open(
        self,
        paths: list[Path],
        read: Callable[[Path], list[LayerData]],
        then: Callable[[], object] = lambda: None,
    ) -> None:
        def work(job: Job) -> None:
            for path in tracked(paths, "Opening", job):
                for layer in read(path):
                    job.send(partial(self.inputs.workspace.attempt, self._adder(*layer)))

        self.jobs.lane().start(work, lambda _: then(), "Opening")

    def _adder(self, data: Any, settings: dict[str, Any], kind: str) -> Callable[[], None]:
        """What is left to do on the GUI thread."""
        if kind == "labels":
            return lambda: self.canvas.add(Labels(data, **settings))
        if "channel_axis" in settings:
            return lambda: self._choose(*self.viewer.add_image(data, **settings))
        return lambda: self._choose(self.viewer.add_image(data, **settings))

    def _choose(self, image: Any, *channels: Any) -> None:
        if self.inputs.image is not image:
            self.inputs.choose_image(image)
        self.inputs.configure(channels=list(channels))


def _read_file(path: Path, channel_axis: ChannelAxis) -> list[LayerData]:
    if path.suffix.lower() not in OWN_SUFFIXES:
        return [_read_image(path, channel_axis)]
    reader = get_reader(str(path))
    if reader is None:
        raise InputError(f"{path} holds no tree, ground truth or contour map; choose another file.")
    return reader(str(path))


def _read_image(path: Path, channel_axis: ChannelAxis) -> LayerData:
    file = open_image(path, channel_axis)
    data: Any = file.read((0,) * len(file.stack_shape))
    if file.stack_shape:
        import dask.array
        from dask.delayed import delayed

        lazy = [
            dask.array.from_delayed(delayed(file.read)(plane), data.shape, data.dtype)
            for plane in file.planes()
        ]
        data = dask.array.stack(lazy).reshape(file.stack_shape + data.shape)
    if data.shape[-1] == 3 and data.dtype == np.uint8:
        return data, {"name": path.stem, "rgb": True}, "image"
    if data.shape[-1] == 1:
        return data[..., 0], {"name": path.stem, "rgb": False}, "image"
    names = [f"{path.stem} channel {k}" for k in range(data.shape[-1])]
    colours = {"colormap": ["red", "green", "blue"]} if len(names) == 3 else {}
    return data, {"name": names, "channel_axis": -1, "rgb": False, **colours}, "image"


def _read_truths(path: Path, placement: Array) -> list[LayerData]:
    found = read_truths(path) if path.suffix.lower() == ".mat" else {path.stem: read_labels(path)}
    settings = {"visible": False, **transform(placement)}
    return [
        (narrowed(labels), {"name": name, "metadata": {TRUTH: True}, **settings}, "labels")
        for name, labels in found.items()
    ]
