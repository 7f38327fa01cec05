"""An image as arrays that a viewer can slice, read only as far as they are shown."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import MAX_PIXELS
from sst_napari.io.images import LazyImage

LOADED_BYTES = 2**26
"""A smaller image is read at once."""
TILE, OVERVIEW_SIDE = 1024, 4096


def lazy_levels(image: LazyImage) -> list[Any]:
    """List an image's levels, channels last. If none could be shown, coarser ones are made up."""
    pixels = math.prod(image.stack_shape + image.shape) * len(image.channel_names)
    if not image.levels[1:] and pixels * image.dtype.itemsize <= LOADED_BYTES:
        return [_Planes(image).read_all()]
    import dask.array

    levels = []
    is_tiled = bool(image.levels[1:]) or math.prod(image.shape) > MAX_PIXELS
    for number in range(len(image.levels)):
        planes, side = _Planes(image.at_level(number)), TILE if is_tiled else -1
        chunks = (*(1 for _ in image.stack_shape), side, side, -1)
        empty = np.empty((0,) * planes.ndim, planes.dtype)
        levels.append(dask.array.from_array(planes, chunks, name=False, fancy=False, meta=empty))
    if math.prod(image.levels[-1]) > MAX_PIXELS:
        while max(levels[-1].shape[-3:-1]) > OVERVIEW_SIDE:
            levels.append(levels[-1][..., ::2, ::2, :])
    if is_tiled and not image.stack_shape and max(levels[-1].shape[:2]) <= OVERVIEW_SIDE:
        levels[-1] = np.asarray(levels[-1])  # napari reads it again for every thumbnail.
    return levels


class _Planes:
    """An image as the array that Dask reads its chunks from."""

    def __init__(self, image: LazyImage) -> None:
        self.image, self.dtype = image, image.dtype
        self.shape = (*image.stack_shape, *image.shape, len(image.channel_names))
        self.ndim = len(self.shape)
        self._read = lru_cache(maxsize=1)(self._read_part)  # Each channel's layer asks in turn.

    def __reduce__(self) -> tuple[Any, ...]:
        return _Planes, (self.image,)

    def read_all(self) -> Array:
        return np.stack([self.image.read(at) for at in self.image.planes()]).reshape(self.shape)

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        wanted = [np.arange(length)[index] for length, index in zip(self.shape, key, strict=True)]
        if not all(one.size for one in wanted):
            return np.empty([one.size for one in wanted if one.ndim], self.dtype)
        box = self._read(tuple((int(one.min()), int(one.max()) + 1) for one in wanted[:-1]))
        inner = (slice(None, None, cut.step) if isinstance(cut, slice) else 0 for cut in key[:-1])
        return np.array(box[(*inner, key[-1])])

    def _read_part(self, bounds: tuple[tuple[int, int], ...]) -> Array:
        *stack, rows, columns = (slice(*pair) for pair in bounds)
        first, counts = ([x.start for x in stack], [x.stop - x.start for x in stack])
        planes = [
            self.image.read(np.add(first, step).astype(int).tolist(), (rows, columns))
            for step in np.ndindex(*counts)
        ]
        return np.stack(planes).reshape(*counts, *planes[0].shape)
