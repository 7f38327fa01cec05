"""The zoom at which the U-Net sees a picture: a power of two, so that tiles line up."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from sst_napari.arrays import Array
from sst_napari.model.field.tiles import Box
from sst_napari.tree.tree import Tree

SMALLEST, LARGEST = 9.5, 36
"""The diameters of objects, in working pixels, that the network does best on."""
BLENDED = 26
"""Objects larger than this, in working pixels, are also looked at from twice as far."""
MIN_ZOOM, MAX_ZOOM = 1 / 16, 2.0
LEAST_SIDE, WIDEST = 112, 100
"""In working pixels: the side to leave a picture, as long as its objects are no wider than this."""
CHEAP_PIXELS = 512**2
"""A picture up to this size is enlarged even if only a fifth of its objects are too small."""
CONVINCING = 0.8
"""The mean chance of the objects found, above which no coarser zoom is tried."""
PROBE_SIDE, PROBES_A_SIDE = 1024, 4


def zoom_for(size: float, least: float | None = None) -> float:
    """Find the zoom nearest to 1 that brings objects of this diameter into the best range."""
    steps = max(np.ceil(np.log2(SMALLEST / size)), 0) + min(np.floor(np.log2(LARGEST / size)), 0)
    fewest = np.round(np.log2(least or MIN_ZOOM))
    return float(min(2 ** max(steps, fewest), MAX_ZOOM))


def least_zoom_for(size: float, side: float) -> float | None:
    """Find a higher zoom than the usual, if that would leave too little of a picture to learn from.

    `size` is the objects' diameter, and `side` the pictures' shorter side.
    """
    steps = min(np.ceil(np.log2(LEAST_SIDE / side)), np.floor(np.log2(WIDEST / size)), 0)
    return float(2**steps) if 2**steps > zoom_for(size) else None


def zooms_in_depth(zoom: float, aspect: float, trained: float) -> tuple[float, float, float]:
    """Find the zoom of each axis of a volume, whose planes are `aspect` pixels apart.

    Its planes end up about as far apart as in training, and never closer than its pixels.
    """
    steps = np.round(np.log2(aspect * zoom / max(trained * zoom, 1)))
    return float(np.clip(2**steps, MIN_ZOOM, MAX_ZOOM)), zoom, zoom


def zooms_by_trial(tree_at: Callable[[float], Tree], thorough: bool) -> tuple[float, ...]:
    """Measure the objects where they are found most surely, and give the zooms that suit them.

    Where two zooms suit large ones, the mean of both does better than either. At their own size
    it gains little, so a large picture then gets it only from a `thorough` model.
    """
    sureness, size = _measure(tree_at(1))
    for zoom in (1 / 4, 1 / 16):
        if sureness < CONVINCING or size * zoom > LARGEST / 4:
            sureness, size = max((sureness, size), _measure(tree_at(zoom)))
    if not size:
        return (1,)
    pixels = tree_at(1).superpixels.size
    if size < 1.4 * SMALLEST and pixels <= CHEAP_PIXELS:
        areas = object_chances(tree_at(1))[0]
        size = 2 * np.sqrt(np.percentile(areas, 20) / np.pi) if len(areas) else size
    zoom = zoom_for(size)
    is_worth_it = thorough or zoom < 1 or pixels <= 2 * CHEAP_PIXELS
    return (zoom, zoom / 2) if size * zoom > BLENDED and is_worth_it else (zoom,)


def object_chances(tree: Tree) -> tuple[Array, Array]:
    """List the area of each object of the best segmentation, and its chance of being there."""
    nodes, leaves = np.unique(tree.cut_nodes(), return_index=True)
    background = tree.evidence.background
    chances = np.ones(len(nodes)) if background is None else 1 - background[leaves]
    return tree.areas[nodes[chances > 0.5]], chances[chances > 0.5]


def _measure(tree: Tree) -> tuple[float, float]:
    """Measure the objects' mean chance, which is lower for very few, and their median diameter."""
    areas, chances = object_chances(tree)
    if not len(areas):
        return 0, 0
    return chances.sum() / (len(areas) + 0.3), float(2 * np.sqrt(np.median(areas) / np.pi))


def busiest_part(
    read: Callable[[Box], Array], shape: Sequence[int], side: int = PROBE_SIDE
) -> Array:
    """Read all of a small picture or, of a large one, the window with most contrast among a few.

    Of a volume, it is such a window in one of a few planes.
    """
    if len(shape) == 3:
        depths = np.unique(np.linspace(0, shape[0] - 1, 2 * PROBES_A_SIDE, dtype=int)).tolist()
        planes = (lambda box, z=z: read((slice(z, z + 1), *box))[0] for z in depths)
        return max((busiest_part(plane, shape[1:], side) for plane in planes), key=_contrast)
    if np.prod(shape) <= 2 * side**2:
        return read((slice(None),) * len(shape))
    starts = [
        np.linspace(0, max(size - side, 0), min(-(-size // side), PROBES_A_SIDE), dtype=int)
        for size in shape
    ]
    corners = itertools.product(*(line.tolist() for line in starts))
    return max((read(tuple(slice(at, at + side) for at in c)) for c in corners), key=_contrast)


def _contrast(window: Array) -> float:
    thinned = np.nan_to_num(window[::8, ::8].astype(np.float32), posinf=0, neginf=0)
    pixels = thinned.reshape(-1, window.shape[-1])
    return float(np.abs(np.diff(pixels, axis=0)).sum() / len(pixels))
