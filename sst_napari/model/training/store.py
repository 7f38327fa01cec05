"""Training views and their frozen features, kept on disk so that memory stays small."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from sst_napari.arrays import fingerprint
from sst_napari.files import write_whole
from sst_napari.model.backbones import STRIDES, as_input, pretrained
from sst_napari.model.config import ModelConfig
from sst_napari.model.hardware import best_device, fast_precision, feature_type
from sst_napari.model.training.targets import decoder_targets
from sst_napari.model.training.views import View, central_view, field_view, scene_view, working_view
from sst_napari.pictures import resize_labels
from sst_napari.study.examples import Example
from sst_napari.tree.regions import connected_pieces


@dataclass(frozen=True)
class StoredView:
    """A view's files. `features` is None for a backbone that is itself being trained."""

    path: Path
    features: Path | None

    def view(self) -> View:
        with safe_open(self.path, "np") as file:
            return View(file.get_tensor("picture"), file.get_tensor("truths").astype(np.int32))

    def pieces(self) -> np.ndarray:
        """Split the truths into connected pieces, since a tree's segments are connected."""
        return np.stack([np.where(t < 0, -1, connected_pieces(t)) for t in self.view().truths])

    def size(self) -> list[int]:
        """Read the height and width at which the backbone sees the view."""
        with safe_open(self.path, "pt") as file:
            return list(file.get_slice("pixels").get_shape()[:2])

    def crop(self, top: int, left: int, height: int, width: int) -> list[Tensor]:
        """Read, channels last, the pixels, the decoder's targets and any frozen feature maps."""
        with safe_open(self.path, "pt") as file:
            parts = [(file.get_tensor(name), 1) for name in ("pixels", "targets")]
        if self.features:
            maps = load_file(self.features)
            parts += [(maps[str(level)][0], stride) for level, stride in enumerate(STRIDES)]
        return [
            part[top // step : (top + height) // step, left // step : (left + width) // step]
            for part, step in parts
        ]

    def frozen_maps(self, pixels: Tensor) -> list[Tensor]:
        """Read the stored maps, in place of running the frozen backbone."""
        maps = self.crop(0, 0, *pixels.shape[2:])[2:]
        return [level[None].permute(0, 3, 1, 2).to(best_device(), feature_type()) for level in maps]


@dataclass(frozen=True)
class ViewMaker:
    """Stores an example's views. It is small, so that it can go to a worker."""

    config: ModelConfig
    count: int
    seed: int
    folder: Path

    def make(self, task: tuple[Example, bool]) -> list[StoredView]:
        """Store a training image's augmented views, or a held-out one's plain view."""
        (example, held_out), config = task, self.config
        plane, truths = example.image(), example.labels()
        working = working_view(
            config.imaging.picture_of(plane, example.open().channel_names),
            truths,
            config.imaging.object_size,
        )
        identity = int(fingerprint(plane), 16)
        generators = [np.random.default_rng([self.seed, n, identity]) for n in range(self.count)]
        if held_out:
            views: Iterable[View] = [central_view(working) if config.is_for_fields else working]
        elif config.is_for_fields:
            views = (field_view(working, random) for random in generators)
        else:
            views = (
                scene_view(working, number, random) for number, random in enumerate(generators)
            )
        frozen = config.backbone == "pretrained"
        return [store_view(view, self.folder, frozen, config.background) for view in views]


def store_view(view: View, folder: Path, frozen: bool, objects: bool) -> StoredView:
    """Write a view and its features, unless an interrupted run already has."""
    key = fingerprint(view.picture)
    stored = StoredView(
        folder / "views" / f"{fingerprint(key, view.truths, str(objects))}.safetensors",
        folder / "features" / f"{key}.safetensors" if frozen else None,
    )
    if not stored.path.exists():
        pixels = as_input(view.picture)[0].permute(1, 2, 0).cpu()
        stretched = np.stack([resize_labels(truth, pixels.shape) for truth in view.truths])
        tensors = {
            "picture": torch.tensor(view.picture),
            "truths": torch.tensor(
                view.truths, dtype=torch.int16 if view.truths.max() < 2**15 else None
            ),
            "pixels": pixels.half().contiguous(),
            "targets": torch.tensor(decoder_targets(stretched, objects)),
        }
        write_whole(stored.path, save(tensors))
    if stored.features and not stored.features.exists():
        with torch.no_grad(), fast_precision():
            maps = pretrained()(as_input(view.picture))
        last = [level.permute(0, 2, 3, 1).bfloat16().contiguous() for level in maps]
        write_whole(stored.features, save({str(k): level for k, level in enumerate(last)}))
    return stored
