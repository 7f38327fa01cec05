"""Running the U-Net on a plane or a volume of any size, at the zoom that suits its objects."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from sst_napari.arrays import Array
from sst_napari.model.config import FieldSettings, ModelConfig
from sst_napari.model.field.decoding import decode
from sst_napari.model.field.place import with_place
from sst_napari.model.field.targets import BOUNDARY, DEPTH, INSIDE, MAPS, border_distances
from sst_napari.model.field.tiles import cut_tiles
from sst_napari.model.field.unet import UNet
from sst_napari.model.field.zooming import (
    LARGEST,
    busiest_part,
    zoom_for,
    zooms_by_trial,
    zooms_in_depth,
)
from sst_napari.model.hardware import best_device
from sst_napari.model.repeatable import resize
from sst_napari.progress import Progress, silent, tracked
from sst_napari.tree.regions import Regions, Spacing
from sst_napari.tree.tree import Tree

BLOCKS = {2: (2048, 2048), 3: (48, 256, 256)}
REACHES = {2: (96, 96), 3: (16, 32, 32)}
"""By the number of axes, in working pixels: what the network takes at once, and how far it sees."""
Zoom = float | Sequence[float] | Array
"""One for all axes, or one for each."""


class Sight:
    """What a network sees in one 8-bit RGB picture. Each zoom's maps, and each tree, are made once.

    A network for planes sees a volume plane by plane, and one for volumes takes a plane for one.
    """

    def __init__(
        self,
        network: UNet,
        config: ModelConfig,
        picture: Array,
        spacing: Spacing = None,
        progress: Progress = silent,
    ) -> None:
        self.network, self.config, self.picture, self.progress = network, config, picture, progress
        self.settings, self.spacing = config.field or FieldSettings(), spacing
        self._maps: dict[float, Array] = {}
        self._trees: dict[tuple[object, ...], Tree] = {}

    @property
    def aspect(self) -> float:
        """The step between planes, in pixels; without a spacing, as in training."""
        if self.spacing is None or len(self.spacing) < 3:
            return self.settings.aspect or 1.0
        return float(self.spacing[0] / self.spacing[-1])

    def maps(self, zooms: Sequence[float]) -> Array:
        """Average the maps at these zooms."""
        for zoom in set(zooms) - set(self._maps):
            self._maps[zoom] = self._predict(zoom)
        maps = [self._maps[zoom] for zoom in zooms]
        return maps[0] if len(maps) == 1 else np.asarray(sum(maps) / len(maps))

    def tree(self, zooms: Sequence[float], superpixels: int | Regions | None = None) -> Tree:
        """Make the tree of the maps at these zooms."""
        if (key := (*zooms, superpixels)) not in self._trees:
            maps, kind, size = self.maps(zooms), self.config.kind, self.config.imaging.object_size
            self.progress("Making superpixels", 0.8)
            self._trees[key] = decode(maps, self.settings, kind, superpixels, self.spacing, size)
        return self._trees[key]

    def best_zooms(self) -> tuple[float, ...]:
        """Choose zooms for the model's object size or, if it has none, for the objects found."""
        if size := self.config.imaging.object_size:
            return (zoom_for(size, self.settings.least_zoom),)
        probe = busiest_part(self.picture.__getitem__, self.picture.shape[:-1])
        if probe.shape == self.picture.shape:
            return zooms_by_trial(lambda zoom: self.tree([zoom]), thorough=self.settings.mirrored)
        zooms = Sight(self.network, self.config, probe).best_zooms()
        return zooms if self.picture.ndim == 3 else zooms[:1]

    def _predict(self, zoom: float) -> Array:
        network, settings, picture = self.network, self.settings, self.picture
        if len(network.folds) == 3:
            zooms = zooms_in_depth(zoom, self.aspect, settings.aspect or 1)
            volume = picture.reshape(-1, *picture.shape[-3:])
            maps = predict_maps(network, settings, volume, zooms, progress=self.progress)
            return maps.reshape(len(MAPS), *picture.shape[:-1])
        if picture.ndim == 3:
            return predict_maps(network, settings, picture, zoom, progress=self.progress)
        maps = np.empty((len(MAPS), *picture.shape[:-1]), np.float32)
        for depth in tracked(range(len(picture)), "Finding objects", self.progress):
            maps[:, depth] = predict_maps(network, settings, picture[depth], zoom)
        if self.config.kind == "objects":
            deepen(maps, self.aspect, LARGEST / zoom)
        return maps


def deepen(maps: Array, aspect: float, size: float) -> None:
    """Give maps that were made plane by plane a depth that also falls between stacked objects.

    Each section has a depth of 1 in its middle, so the distance to a border in 3D scales it.
    """
    if aspect < 3:  # Planes this close show the same, with other noise.
        for part in maps:
            part[:] = ndimage.correlate1d(part, [0.25, 0.5, 0.25], axis=0)
    distances = border_distances((maps[INSIDE] > 0.5) & (maps[BOUNDARY] < 0.5), aspect) + 1
    window = [int(size / side / 3) * 2 + 1 for side in (aspect, 1, 1)]
    maps[DEPTH] *= (distances / ndimage.maximum_filter(distances, window)) ** 2


def predict_maps(
    network: UNet,
    settings: FieldSettings,
    picture: Array,
    zoom: Zoom = 1.0,
    progress: Progress = silent,
) -> Array:
    """Predict the maps (3, *shape) at the picture's size.

    They are made in float32 on every processor, so that a cluster's tiles agree at their seams.
    """
    shape, picture = picture.shape[:-1], with_place(picture, settings.frame)
    zooms = np.broadcast_to(zoom, len(shape))
    sides, margins = ((table[len(shape)] / zooms).astype(int) for table in (BLOCKS, REACHES))
    mirrors = [(-2, -1), (-2,), (-1,)] if len(shape) == 2 else [(-3, -2, -1)]
    mirrors = mirrors if settings.mirrored else []
    maps = np.empty((len(MAPS), *shape), np.float32)
    for tile in tracked(cut_tiles(shape, sides, margins), "Finding objects", progress):
        seen = rescale(as_batch(picture[tile.window]).to(best_device()), zooms, sharp=True)
        logits = network(seen)
        for axes in mirrors:
            logits += network(seen.flip(axes)).flip(axes)
        logits = rescale(logits.div_(1 + len(mirrors)) if mirrors else logits, 1 / zooms)
        part = logits[0].cpu().numpy()[:, *tile.inner]
        if part.shape == maps.shape:  # One tile needs no copy, whose memory is slow to touch.
            return _to_chances(np.ascontiguousarray(part))
        maps[:, *tile.core] = part
    return _to_chances(maps)


def _to_chances(logits: Array) -> Array:
    """Apply the sigmoid in place, as NumPy does it fastest and on any number of threads alike."""
    logits *= 0.5
    np.tanh(logits, out=logits)
    logits *= 0.5
    logits += 0.5
    return logits


def as_batch(picture: Array) -> Tensor:
    """Convert an 8-bit picture to what the network takes."""
    return torch.from_numpy(picture.astype(np.float32, order="C")).movedim(-1, 0)[None].div_(255)


def rescale(batch: Tensor, zooms: Array, sharp: bool = False) -> Tensor:
    """Zoom (B, C, *shape) by powers of two. The first corner stays, so that tiles line up."""
    if zooms.min() < 1:
        pool = functional.avg_pool2d if len(zooms) == 2 else functional.avg_pool3d
        blocks = np.clip(np.round(1 / zooms), 1, batch.shape[2:])
        batch = pool(batch, blocks.astype(int).tolist(), ceil_mode=True)
    if zooms.max() > 1:
        size = np.multiply(batch.shape[2:], np.maximum(zooms, 1))
        batch = resize(batch, size.astype(int).tolist(), sharp)
    return batch
