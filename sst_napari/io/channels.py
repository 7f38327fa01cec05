"""Choosing channels by name or by number."""

from collections.abc import Sequence

from sst_napari.errors import InputError
from sst_napari.io.planes import Scale

Channels = tuple[int | str, ...]


def typed_channels(text: str) -> Channels | None:
    """Read a list as it is typed: "DAPI, FITC BP", "0,2" or "0 2". An empty one is no choice."""
    words = text.replace(",", " ").split()
    parts = words if all(map(str.isdecimal, words)) else [part.strip() for part in text.split(",")]
    return tuple(int(part) if part.isdecimal() else part for part in parts if part) or None


def find_channels(wanted: Sequence[int | str], names: Sequence[str]) -> tuple[int, ...]:
    """Find the number of each wanted channel among an image's names, whatever their case.

    A number counts from 0. One that is too large for that may be a name, as 488 often is.
    """
    keys = [name.casefold() for name in names]
    found = []
    for channel in wanted:
        key = " ".join(str(channel).split()).casefold()
        if key in keys and not (isinstance(channel, int) and channel < len(names)):
            found.append(keys.index(key))
        elif key.isdecimal() and int(key) < len(names):
            found.append(int(key))
        else:
            choice = [n if n == str(k) else f"{n} ({k})" for k, n in enumerate(names)]
            raise InputError(
                f"Channel '{channel}' was asked for and the image has {len(names)}; "
                f"choose among {', '.join(choice)}."
            )
    return tuple(found)


def describe_channels(scale: Scale, names: Sequence[str]) -> str:
    """Say which channels a picture was made from, and which were passed over and why."""
    used = ", ".join(names[channel] for channel in scale.channels)
    text = f"channel {used}" if len(scale.channels) == 1 else f"channels {used}"
    others = ", ".join(f"{names[k]} ({reason})" for k, reason in scale.passed_over.items())
    return f"{text}; not {others}" if others else text
