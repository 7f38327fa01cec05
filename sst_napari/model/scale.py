"""The working scale: the size at which the networks see a picture."""

import numpy as np

from sst_napari.errors import InputError

SCENE_PIXELS = 481 * 321
OBJECT_DIAMETER = 24.0
"""The diameter in working pixels that small objects are brought to."""
OBJECT_AREA = np.pi * OBJECT_DIAMETER**2 / 4
MAX_ZOOM = 3.0
MAX_WORKING_PIXELS = 160_000_000


def working_shape(shape: tuple[int, ...], object_size: float | None) -> tuple[int, int]:
    """Find the shape that gives a scene a fixed area, or a field a fixed object diameter."""
    height, width = shape[:2]
    if object_size is None:
        # The second term bounds the length of a thin strip.
        zoom = min(np.sqrt(SCENE_PIXELS / (height * width)), 2048 / max(height, width))
    else:
        zoom = min(OBJECT_DIAMETER / object_size, MAX_ZOOM)
        if height * width * zoom**2 > MAX_WORKING_PIXELS:
            raise InputError(
                f"With objects of {object_size:g} pixels, an image may have up to "
                f"{MAX_WORKING_PIXELS / zoom**2 / 1e6:.0f} megapixels; crop it."
            )
    if abs(zoom - 1) < 0.08:
        zoom = 1
    return max(8, round(height * zoom)), max(8, round(width * zoom))
