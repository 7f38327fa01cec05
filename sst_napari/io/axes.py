"""Which axes of a stored image hold channels, and which count planes."""

import re
from pathlib import Path

from sst_napari.errors import InputError
from sst_napari.io.formats.stored import Stored
from sst_napari.io.planes import MAX_GUESSED_CHANNELS

NO_CHANNELS = "none"
"""As a channel axis: every axis but the rows and columns counts planes."""

ChannelAxis = int | str | None


class UnclearAxesError(InputError):
    """A file does not say whether an axis holds channels or planes."""


def roles_of(path: Path, stored: Stored, channel_axis: ChannelAxis) -> str:
    """Give each axis a letter: T, Z, Y, X, C for channels, Q for other planes, 1 for length one.

    `channel_axis` overrules a file whose axes are loose. Without it, a short axis that such a
    file does not explain is refused.
    """
    shape, axes = stored.shapes[0], stored.axes
    if not {"Y", "X"} <= set(axes):
        raise InputError(f"{path} has shape {shape} and no rows and columns; save it as an image.")
    is_unsaid = stored.has_loose_axes and re.fullmatch("[QI]+YX", axes)
    if is_unsaid and shape[-1] <= MAX_GUESSED_CHANNELS < shape[-3]:
        axes = axes[:-3] + "YXC"  # An array with channels last, saved without saying so.
    roles = [_role(axis, length) for axis, length in zip(axes, shape, strict=True)]
    if not stored.has_loose_axes or len(shape) == 2:
        return "".join(roles)
    if stored.is_joined and "C" in roles and channel_axis != NO_CHANNELS:
        return "".join(roles)  # The user counts the axes of one picture, which are clear.
    if channel_axis is not None:
        roles = ["Q" if role == "C" else role for role in roles]
        if isinstance(channel_axis, int):
            if not -len(shape) <= channel_axis < len(shape) or roles[channel_axis] in "YX":
                raise InputError(
                    f"Axis {channel_axis} of {path}, of shape {shape}, cannot hold channels; "
                    "choose another."
                )
            roles[channel_axis] = "C"
    elif "C" not in roles:
        for at, length in enumerate(shape):
            if axes[at] in "QI" and 1 < length <= MAX_GUESSED_CHANNELS:
                raise UnclearAxesError(
                    f"{path} has shape {shape} and does not say whether axis {at} holds channels "
                    f"or planes; set the channel axis to {at} or to '{NO_CHANNELS}'."
                )
    return "".join(roles)


def _role(axis: str, length: int) -> str:
    if axis in "YX":
        return axis
    if length == 1:
        return "1"
    return "C" if axis in "CS" else axis if axis in "TZ" else "Q"
