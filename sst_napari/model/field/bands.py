"""Running a few convolutions on a large picture in bands of rows, which gives the same result.

The system hands out a large tensor's memory anew each time, and touching it first can take as long
as the convolution. A band's memory is used again.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from sst_napari.model.field.tiles import cut_tiles

BAND_VALUES = 2**20
"""The numbers in a band of features."""
MARGIN = 2
"""The rows of features that two 3×3 convolutions see."""
FEWEST_ROWS = 32
"""In narrower bands, the margins would cost more than is gained."""


def in_bands(
    stage: Callable[..., Tensor], inputs: Sequence[Tensor], shape: Sequence[int]
) -> Tensor:
    """Return `stage(*inputs)`, for a stage that works on features of this (B, C, H, W) shape.

    Its inputs and its result may have half or twice as many rows. A volume is taken whole.
    """
    rows = shape[2]
    height = max(BAND_VALUES * rows // math.prod(shape), FEWEST_ROWS)
    if len(shape) != 4 or rows < 2 * height or not inputs[0].is_cpu:
        return stage(*inputs)

    def part(batch: Tensor, span: slice, of: int = rows) -> Tensor:
        return batch[:, :, span.start * batch.shape[2] // of : span.stop * batch.shape[2] // of]

    even_height = 2 * math.ceil(rows / math.ceil(rows / height) / 2)
    for band in cut_tiles([rows], [even_height], [MARGIN]):
        (window,), (core,), (inner,) = band.window, band.core, band.inner
        found = stage(*(part(each, window) for each in inputs))
        seen = window.stop - window.start
        if window.start == 0:
            result = _empty_like(found, found.shape[2] * rows // seen)
        part(result, core).copy_(part(found, inner, seen))
    return result


def _empty_like(batch: Tensor, rows: int) -> Tensor:
    """Allocate with NumPy, which asks for large pages, and those are quick to touch."""
    count, channels, _, columns = batch.shape
    if batch.stride(1) != 1:
        return torch.from_numpy(np.empty((count, channels, rows, columns), np.float32))
    return torch.from_numpy(np.empty((count, rows, columns, channels), np.float32)).movedim(-1, 1)
