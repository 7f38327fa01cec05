"""Running the backbone and the decoder over a picture of any size, tile by tile."""

import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product
from tempfile import TemporaryFile
from typing import IO

import numpy as np
import torch
from safetensors.torch import load, save
from scipy import sparse
from torch import Tensor, nn

from sst_napari.arrays import Array
from sst_napari.model.backbones import as_input
from sst_napari.model.hardware import fast_precision
from sst_napari.model.repeatable import resize, sigmoid
from sst_napari.numbering import renumber
from sst_napari.progress import Progress, silent, tracked
from sst_napari.tree.regions import Regions

TILE_CORE = 576
TILE_MARGIN = 32
TILES_IN_MEMORY = 16
"""A large field's feature maps take gigabytes, and wait on disk."""
WHOLE_UP_TO = 640 * 640
"""Pixels. A larger picture is tiled."""

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Tile:
    """The backbone's maps over `window`, which speak for the pixels in `core`."""

    window: Window
    core: Window
    features: Callable[[], list[Tensor]]


@dataclass(frozen=True)
class Maps:
    """What the networks see in a picture at the working scale."""

    picture: Array
    outputs: Array
    """(3, H, W): the decoder's probabilities."""
    tiles: list[Tile]

    def pool(self, regions: Regions) -> Tensor:
        """Compute each region's mean of every backbone feature."""
        widths = [level.shape[1] for level in self.tiles[0].features()]
        pooled = np.zeros((regions.count, sum(widths)), np.float32)
        for tile in self.tiles:
            present, local = renumber(regions.labels[tile.core])
            # Runs along rows, cut every other pixel, stand in for single pixels.
            starts = np.ones(local.shape, bool)
            starts[:, 1::2] = local[:, 1::2] != local[:, :-1:2]
            rows, columns = np.nonzero(starts)
            lengths = np.diff(np.flatnonzero(starts), append=local.size).astype(np.float32)
            parts = []
            for level in tile.features():
                down, across = (
                    (np.arange(core.start, core.stop) - window.start)
                    * cells
                    // (window.stop - window.start)
                    for core, window, cells in zip(
                        tile.core, tile.window, level.shape[2:], strict=True
                    )
                )
                table = level[0].permute(1, 2, 0).flatten(0, 1).float().numpy()
                cells = down[rows] * level.shape[3] + across[columns]
                shape = len(present), len(table)
                parts.append(sparse.csr_array((lengths, (local[starts], cells)), shape) @ table)
            pooled[present] += np.concatenate(parts, axis=1)
        pooled /= regions.areas[:, None]
        return torch.from_numpy(pooled)


@torch.no_grad()
def compute_maps(
    picture: Array,
    backbone: Callable[[Tensor], list[Tensor]],
    decoder: nn.Module,
    progress: Progress = silent,
) -> Maps:
    """Run the networks on overlapping tiles, whose outputs fade into each other."""
    height, width = picture.shape[:2]
    whole = height * width <= WHOLE_UP_TO
    spans = [_spans(length, length if whole else TILE_CORE) for length in (height, width)]
    outputs = np.zeros((3, height, width), np.float32)
    tiles: list[Tile] = []
    result = Maps(picture, outputs, tiles)
    spill = None
    if len(spans[0]) * len(spans[1]) > TILES_IN_MEMORY:
        spill = TemporaryFile()  # noqa: SIM115
        weakref.finalize(result, spill.close)
    for down, across in tracked(list(product(*spans)), "Finding borders", progress):
        core, window = (down[0], across[0]), (down[1], across[1])
        pixels = as_input(picture[window])
        with fast_precision():
            features = backbone(pixels)
            logits = decoder(pixels, features)
        chances = sigmoid(resize(logits, picture[window].shape[:2])[0])
        outputs[:, *window] += chances.cpu().numpy() * np.outer(down[2], across[2])
        kept = [level.cpu().bfloat16() for level in features]
        tiles.append(Tile(window, core, kept.copy if spill is None else _spilled(kept, spill)))
    return result


def _spilled(features: list[Tensor], file: IO[bytes]) -> Callable[[], list[Tensor]]:
    """Append maps to a file, and return their reader."""
    start = file.seek(0, os.SEEK_END)
    length = file.write(
        save({str(k): x.permute(0, 2, 3, 1).contiguous() for k, x in enumerate(features)})
    )

    def read() -> list[Tensor]:
        file.seek(start)
        return [x.permute(0, 3, 1, 2) for _, x in sorted(load(file.read(length)).items())]

    return read


def _spans(length: int, core: int) -> list[tuple[slice, slice, Array]]:
    """Cut one axis into tiles' cores, windows and weights, which sum to 1 across tiles."""
    cuts = np.linspace(0, length, -(-length // core) + 1)
    cuts[1:-1] = np.round(cuts[1:-1] / 32) * 32
    spans = []
    for start, stop in pairwise(cuts.astype(int).tolist()):
        window = slice(max(start - TILE_MARGIN, 0), min(stop + TILE_MARGIN, length))
        places = np.arange(window.start, window.stop) + 0.5
        rise = np.clip((places - start) / TILE_MARGIN + 0.5, 0, 1) if start else 1
        fall = np.clip((stop - places) / TILE_MARGIN + 0.5, 0, 1) if stop < length else 1
        weights = (np.ones(len(places)) * rise * fall).astype(np.float32)
        spans.append((slice(start, stop), window, weights))
    return spans
