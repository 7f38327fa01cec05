"""Segmenting a plane or a volume that is too large for memory, tile by tile and with no seams."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sst_napari.arrays import Array
from sst_napari.batch import run_all
from sst_napari.errors import MAX_TILED_PIXELS, InputError
from sst_napari.io.calibration import Calibration
from sst_napari.io.images import LazyImage
from sst_napari.io.planes import Scale, thinned
from sst_napari.metrics.intervals import Intervals
from sst_napari.model.field.mixing import field_mixture
from sst_napari.model.field.tiles import Box, Rim, Tile, core_labels, cut_tiles, join_tiles
from sst_napari.model.field.zooming import busiest_part
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent, tracked
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.regions import Regions, Spacing

SIDES = {2: (2048, 2048), 3: (48, 384, 384)}
MARGINS = {2: (96, 96), 3: (16, 64, 64)}
"""By the number of axes. Margins are in working pixels, and multiples of the network's stride."""
WHOLE_PIXELS = {2: 4096**2, 3: 80 * 512**2}
"""Up to this size, an image is one tile."""
SAMPLED_PLANES = 5


def needs_tiles(model: Model, shape: Sequence[int]) -> bool:
    """Tell whether this model takes a plane or a volume of this shape in tiles."""
    return model.runs_in_3d and math.prod(shape) > WHOLE_PIXELS[len(shape)]


@dataclass(frozen=True)
class Source:
    """One of an image's planes or volumes, read a box at a time."""

    image: LazyImage
    index: tuple[int, ...] = ()
    is_volume: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """Without the channels."""
        depth = self.image.depth_axis if self.is_volume else None
        return (
            self.image.shape
            if depth is None
            else (self.image.stack_shape[depth], *self.image.shape)
        )

    @property
    def calibration(self) -> Calibration:
        """Of its own axes."""
        at = self.image.depth_axis if self.is_volume else None
        return self.image.calibration.of("YX" if at is None else self.image.axes[at] + "YX")

    @property
    def spacing(self) -> Spacing:
        """A volume's, if its file declares one."""
        return self.calibration.spacing if self.is_volume and all(self.calibration.units) else None

    def read(self, box: Box) -> Array:
        """Read the pixels in a box, with the channels last."""
        if self.is_volume:
            return self.image.read_volume(self.index, (box[1], box[2]), box[0])
        return self.image.read(self.index, (box[0], box[1]))

    def sample(self) -> Array:
        """Read enough pixels from all over it to scale its intensities."""
        if (at := self.image.depth_axis) is None or not self.is_volume:
            return self.image.sample(self.index)
        depths = np.unique(np.linspace(0, self.shape[0] - 1, SAMPLED_PLANES + 2, dtype=int))
        planes = ((*self.index[:at], int(depth), *self.index[at:]) for depth in depths)
        return np.stack([thinned(self.image.sample(plane), 10**6) for plane in planes])


@dataclass(frozen=True)
class _Piece:
    """A tile's result, small enough to travel from a worker and to be kept."""

    planes: list[bytes]
    """The core's labels, compressed plane by plane."""
    rim: Rim
    boxes: Array
    """Of each label from 0: its first index along every axis of the whole, then its last ones."""
    areas: Array
    intervals: Intervals | None
    """If they were asked for; see `_core_intervals`."""


class TiledLabels:
    """The labels of a whole plane or volume, held compressed. It takes a slice for each axis."""

    def __init__(self, shape: tuple[int, ...], tiles: list[Tile], pieces: list[_Piece]) -> None:
        self.shape, self._tiles, self._pieces = shape, tiles, pieces
        self._tables = join_tiles(tiles, [piece.rim for piece in pieces])
        self.count = max(int(table.max()) for table in self._tables)
        """The objects have the labels 1 to this."""

    def __getitem__(self, box: Box) -> Array:
        wanted = np.array([span.indices(n)[:2] for span, n in zip(box, self.shape, strict=True)])
        labels = np.empty(wanted[:, 1] - wanted[:, 0], np.int32)
        for tile, piece, table in zip(self._tiles, self._pieces, self._tables, strict=True):
            core = np.array([(span.start, span.stop) for span in tile.core])
            shared = np.clip(wanted, core[:, :1], core[:, 1:])
            if np.all(shared[:, 0] < shared[:, 1]):
                *depths, rows, columns = _slices(shared - core[:, :1])
                packed = piece.planes[depths[0]] if depths else piece.planes
                planes = np.array([np.frombuffer(zlib.decompress(p), np.int32) for p in packed])
                planes = planes.reshape(-1, *np.diff(core[-2:]).ravel())[:, rows, columns]
                labels[_slices(shared - wanted[:, :1])] = table[planes]
        return labels

    def parts(self) -> Iterator[tuple[Box, Array, Intervals | None]]:
        """Yield boxes with their labels and intervals. Each object is whole in just one.

        An image with no objects has one empty part.
        """
        axes, intervals = len(self.shape), self._intervals()
        if not self.count:
            yield (corner := (slice(0, 1),) * axes), self[corner], intervals
        starts, stops = (
            np.full((self.count + 1, axes), 2**62),
            np.zeros((self.count + 1, axes), int),
        )
        owners = np.zeros(self.count + 1, int)
        for number, (piece, table) in reversed(
            [*enumerate(zip(self._pieces, self._tables, strict=True))]
        ):
            np.minimum.at(starts, table[1:], piece.boxes[1:, :axes])
            np.maximum.at(stops, table[1:], piece.boxes[1:, axes:])
            owners[table[1:]] = number + 1
        for owner in np.unique(owners[1:]):
            is_own = owners == owner
            box = _slices(np.c_[starts[is_own].min(axis=0), stops[is_own].max(axis=0)])
            labels = self[box]
            yield box, labels * is_own[labels], intervals and intervals.of_objects(is_own[1:])

    def _intervals(self) -> Intervals | None:
        """Join the tiles' intervals. An object's come from the tile that holds most of it."""
        each = [piece.intervals for piece in self._pieces if piece.intervals]
        if not each:
            return None
        labels = np.concatenate([table[1:] for table in self._tables])
        areas = np.concatenate([piece.areas[1:] for piece in self._pieces])
        order = np.argsort(-areas, kind="stable")
        rows = order[np.unique(labels[order], return_index=True)[1]]
        shares = np.concatenate([own.sampled_sizes for own in each])[rows]
        return Intervals(
            self.count,
            self.count + np.sum([own.sampled_counts for own in each], axis=0),
            shares * np.bincount(labels, areas)[1:, None],
            np.concatenate([own.whole_chances for own in each])[rows],
            each[0].is_field,
        )


def _slices(bounds: Array) -> Box:
    return tuple(slice(start, stop) for start, stop in bounds.tolist())


@dataclass(frozen=True)
class _Job:
    """What every tile shares, so that all are seen alike."""

    model: Model
    source: Source
    scale: Scale
    zooms: tuple[float, ...]
    bias: float
    with_intervals: bool

    def run(self, tile: Tile) -> _Piece:
        sight = self.model.sight(
            self.scale.picture(self.source.read(tile.window)), self.source.spacing
        )
        tree = sight.tree(self.zooms)
        labels = tree.with_bias(self.bias).segmentation()
        (core, rim), intervals = core_labels(tile, labels), None
        if self.with_intervals:
            mixture = field_mixture(tree, sight.maps(self.zooms), self.model.config, None)
            intervals = _core_intervals(tile, labels, mixture.with_bias(self.bias))
        planes = [zlib.compress(plane.tobytes(), 1) for plane in core.reshape(-1, *core.shape[-2:])]
        regions, corner = Regions(core), [span.start for span in tile.core]
        return _Piece(planes, rim, regions.boxes + corner * 2, regions.areas, intervals)


def _core_intervals(tile: Tile, labels: Array, mixture: Mixture) -> Intervals:
    """Sample the objects that reach into a tile's core, which may go on past its window.

    So sizes are given as shares of those in `labels`, and counts as differences from theirs.
    """
    in_core = np.zeros(labels.shape, bool)
    in_core[tile.inner] = True
    areas = np.bincount(labels.ravel())[1:]
    shares = np.bincount(labels[in_core], minlength=len(areas) + 1)[1:] / areas
    found = Intervals.from_mixture(labels, mixture, counted=in_core)
    sizes, counts = found.sampled_sizes / areas[:, None], found.sampled_counts - shares.sum()
    return replace(found, sampled_sizes=sizes, sampled_counts=counts).of_objects(shares > 0)


def segment_in_tiles(
    model: Model,
    source: Source,
    bias: float = 0.0,
    progress: Progress = silent,
    scheduler: str | None = None,
    intervals: bool = False,
) -> TiledLabels:
    """Make the best segmentation of a plane or a volume, by a model for fields.

    The intensities' scale and the zoom are settled once, for all tiles. Memory holds one tile for
    each worker, and the compressed labels. With `intervals`, each tile is also sampled.

    Raises
    ------
    InputError
        If the image is past the limit, or a part of it cannot be read.
    """
    shape = source.shape
    if math.prod(shape) > MAX_TILED_PIXELS:
        raise InputError(
            f"{source.image.path} has {'×'.join(map(str, shape))} pixels, past the limit of "
            f"{MAX_TILED_PIXELS // 10**9} billion; choose a coarser --level, or a --region."
        )
    scale = model.config.imaging.scale_for(source.sample(), source.image.channel_names)
    zooms = model.sight(scale.picture(busiest_part(source.read, shape))).best_zooms()
    margins = np.array(MARGINS[len(shape)])
    if source.is_volume:
        zooms = zooms[:1]
        margins[1:] *= 2 if zooms[0] < 1 else 1
    else:
        margins = margins / min(*zooms, 1)
    tiles = cut_tiles(shape, SIDES[len(shape)], margins.astype(int).tolist())
    job = _Job(model, source, scale, zooms, bias, intervals)
    if scheduler is None:  # One at a time: torch spreads each over the cores.
        return TiledLabels(shape, tiles, [job.run(t) for t in tracked(tiles, "Tiles", progress)])
    pieces = []
    for result in run_all(_Job.run, job, tiles, "Tiles", progress, scheduler):
        if isinstance(result, InputError):
            raise result
        pieces.append(result)
    return TiledLabels(shape, tiles, pieces)
