"""Running the U-Net on a picture of any size, at the zoom that suits its objects."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sst_napari.arrays import Array
from sst_napari.model.config import FieldSettings, ModelConfig
from sst_napari.model.field.decoding import decode
from sst_napari.model.field.mixing import field_mixture
from sst_napari.model.field.place import with_place
from sst_napari.model.field.tiles import cut_tiles
from sst_napari.model.field.unet import UNet
from sst_napari.model.field.zooming import busiest_part, zoom_for, zooms_by_trial
from sst_napari.model.hardware import best_device
from sst_napari.model.repeatable import resize, sigmoid
from sst_napari.progress import Progress, silent, tracked
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.regions import Regions
from sst_napari.tree.tree import Tree

BLOCK, REACH = 1536, 96
"""In working pixels: how much the network takes at once, and how far it sees."""


def predict_field(
    network: UNet,
    config: ModelConfig,
    picture: Array,
    superpixels: int | Regions | None = None,
    progress: Progress = silent,
    zooms: Sequence[float] | None = None,
) -> Tree:
    """The tree of an 8-bit RGB picture; see `Model.predict`."""
    sight = Sight(network, config, picture, progress)
    zooms = zooms or sight.best_zooms()
    progress("Making superpixels", 0.8)
    return sight.tree(zooms, superpixels)


def predict_field_mixture(
    network: UNet,
    config: ModelConfig,
    picture: Array,
    superpixels: int | Regions | None,
    on_first_tree: Callable[[Tree], None],
    progress: Progress = silent,
) -> Mixture:
    """The mixture of an 8-bit RGB picture; see `Model.predict_mixture`."""
    sight = Sight(network, config, picture, progress)
    zooms = sight.best_zooms()
    on_first_tree(first := sight.tree(zooms, superpixels))
    progress("Varying the tree", 0.9)
    return field_mixture(first, sight.maps(zooms), config, superpixels)


class Sight:
    """What a network sees in one picture. Each zoom's maps, and each tree, are made once."""

    def __init__(
        self, network: UNet, config: ModelConfig, picture: Array, progress: Progress = silent
    ) -> None:
        self.network, self.config, self.picture, self.progress = network, config, picture, progress
        self.settings = config.field or FieldSettings()
        self._maps: dict[float, Array] = {}
        self._trees: dict[tuple[object, ...], Tree] = {}

    def maps(self, zooms: Sequence[float]) -> Array:
        """The mean of the maps at these zooms."""
        for zoom in set(zooms) - set(self._maps):
            self._maps[zoom] = predict_maps(
                self.network, self.settings, self.picture, zoom, progress=self.progress
            )
        maps = [self._maps[zoom] for zoom in zooms]
        return maps[0] if len(maps) == 1 else np.asarray(sum(maps) / len(maps))

    def tree(self, zooms: Sequence[float], superpixels: int | Regions | None = None) -> Tree:
        """The tree of those maps."""
        if (key := (*zooms, superpixels)) not in self._trees:
            self._trees[key] = decode(
                self.maps(zooms), self.settings, self.config.kind, superpixels
            )
        return self._trees[key]

    def best_zooms(self) -> tuple[float, ...]:
        """From the model's object size or, if it has none, from the objects that are found."""
        if size := self.config.imaging.object_size:
            return (zoom_for(size),)
        probe = busiest_part(self.picture.__getitem__, self.picture.shape[:-1])
        if probe.shape != self.picture.shape:
            return Sight(self.network, self.config, probe).best_zooms()
        return zooms_by_trial(lambda zoom: self.tree([zoom]))


def predict_maps(
    network: UNet,
    settings: FieldSettings,
    picture: Array,
    zoom: float = 1.0,
    mirror: Sequence[int] = (),
    progress: Progress = silent,
) -> Array:
    """The maps (3, *shape) at the picture's size, with the axes in `mirror` seen reversed.

    They are made in float32 on every processor, so that a cluster's tiles agree at their seams.
    """
    shape, picture = picture.shape[:-1], with_place(picture, settings.frame)
    sides, margins = ([int(length / zoom)] * len(shape) for length in (BLOCK, REACH))
    maps = np.empty((3, *shape), np.float32)
    for tile in tracked(cut_tiles(shape, sides, margins), "Finding objects", progress):
        seen = rescale(as_batch(picture[tile.window]).to(best_device()), zoom)
        views = [(), (0, 1), (0,), (1,)] if settings.mirrored else [()]
        logits = torch.zeros(())
        for view in views:
            axes = [2 + axis for axis in {*view} ^ {*mirror}]
            logits = logits + (network(seen.flip(axes)).flip(axes) if axes else network(seen))
        logits = rescale(logits / len(views), 1 / zoom)
        maps[:, *tile.core] = sigmoid(logits[0, :, *tile.inner].float()).cpu().numpy()
    return maps


def as_batch(picture: Array) -> Tensor:
    """An 8-bit picture as the network takes it."""
    return torch.from_numpy(picture.astype(np.float32, order="C")).movedim(-1, 0)[None] / 255


def rescale(batch: Tensor, zoom: float) -> Tensor:
    """Zoom (B, C, H, W) by a power of two. The top left corner stays, so that tiles line up."""
    if zoom < 1:
        return functional.avg_pool2d(batch, round(1 / zoom), ceil_mode=True)
    return batch if zoom == 1 else resize(batch, [round(size * zoom) for size in batch.shape[2:]])
