"""Nikon's ND2, through `nd2`. Each stage position is a scene."""

from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import nd2
import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.calibration import Step
from sst_napari.io.formats.stored import Key, Stored, from_frames, hex_colour


def read_headers(path: Path) -> list[Stored]:
    """Describe each position."""
    file: Any = nd2.ND2File(path)
    with file:
        loops = {axis: length for axis, length in file.sizes.items() if axis not in "CYXS"}
        frame = tuple(file.sizes.get(axis, 1) for axis in "CYXS")
        channels = [one.channel for one in file.metadata.channels or ()]
        steps, is_rgb = _steps(file), file.is_rgb
        points = [x.parameters.points for x in file.experiment if x.type == "XYPosLoop"]
    names = dict(enumerate(point.name or "" for point in (points[0] if points else ())))
    stack = {axis: length for axis, length in loops.items() if axis != "P"}
    lock = Lock()

    def read(position: int, level: int, key: Key) -> Array:
        def read_frame(*index: int) -> Array:
            place = dict(zip(stack, index, strict=True), P=position)
            number = np.ravel_multi_index([place[axis] for axis in loops], [*loops.values()])
            pixels = file.read_frame(number).reshape(frame)[..., ::-1]  # Colour is stored as BGR.
            return np.array(pixels[key[len(stack) :]])

        with lock, file:
            return from_frames(read_frame, [*stack.values()], key)

    return [
        Stored(
            "".join(stack) + "CYXS",
            ((*stack.values(), *frame),),
            partial(read, position),
            name=names.get(position, ""),
            steps=steps,
            channel_names=[channel.name for channel in channels],
            channel_colours=[hex_colour(channel.color) for channel in channels],
            colour_space="RGB" if is_rgb else "",
        )
        for position in range(loops.get("P", 1))
    ]


def _steps(file: Any) -> dict[str, Step]:
    steps: dict[str, Step] = {}
    for channel in (file.metadata.channels or ())[:1]:
        volume = channel.volume
        known = zip("XYZ", volume.axesCalibration, volume.axesCalibrated, strict=True)
        steps = {axis: (size, "µm") for axis, size, is_known in known if is_known}
    for loop in file.experiment:
        phases = loop.parameters.periods if loop.type == "NETimeLoop" else [loop.parameters]
        if "Time" in loop.type and len({phase.periodMs for phase in phases}) == 1:
            steps["T"] = (phases[0].periodMs or phases[0].periodDiff.avg, "ms")
    return steps
