"""Networks that turn a picture into feature maps at strides 4, 8, 16 and 32."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sst_napari.arrays import Array
from sst_napari.model.download import DINO, SAM, folder_of
from sst_napari.model.hardware import best_device, feature_type
from sst_napari.model.repeatable import resize
from sst_napari.model.trunks import DINO_PATCH, Weights, dino_layers, hiera_stages

STRIDES = (4, 8, 16, 32)
DINO_LAYERS = (6, 9, 12)
IMAGENET_STATISTICS = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)

GROUPS = {
    "pretrained": ((96,), (192,), (384, 384, 384, 384), (768,)),
    "compact": ((32,), (64,), (96,), (128,)),
}
"""For each backbone and stride, the widths of the feature groups that are stacked there."""


def as_input(picture: Array) -> Tensor:
    """Turn an 8-bit RGB picture into a normalised batch of one, stretched to multiples of 32."""
    pixels = torch.tensor(picture, device=best_device()).permute(2, 0, 1)[None].float()
    size = [-(-length // STRIDES[-1]) * STRIDES[-1] for length in picture.shape[:2]]
    pixels = functional.interpolate(pixels, size, mode="bicubic")
    mean, deviation = (pixels.new_tensor(x)[:, None, None] for x in IMAGENET_STATISTICS)
    return torch.div(pixels - mean, deviation).contiguous(memory_format=torch.channels_last)


class Pretrained:
    """The trunk of SAM 2.1 tiny beside DINOv2 small, both frozen."""

    def __init__(self) -> None:
        self.dino = Weights.read(folder_of(DINO) / "model.safetensors")
        # SAM's file holds a whole video model, of which only the trunk is read.
        self.sam = Weights.read(folder_of(SAM) / "model.safetensors", "vision_encoder.backbone.")

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        stages = hiera_stages(self.sam, pixels)
        size = [length * DINO_PATCH for length in stages[2].shape[1:3]]
        smaller = resize(pixels, size).contiguous(memory_format=torch.channels_last)
        return _stacked(stages, dino_layers(self.dino, smaller, DINO_LAYERS))

    def mirrored(self, pixels: Tensor, features: list[Tensor]) -> list[Tensor]:
        """Compute a mirror image's maps in half the time, by flipping DINOv2's."""
        tokens = features[2].to(pixels.device).float().flip(3).permute(0, 2, 3, 1)
        stages = hiera_stages(self.sam, pixels)
        return _stacked(stages, tokens.split(list(GROUPS["pretrained"][2]), -1)[1:])


def _stacked(stages: Sequence[Tensor], tokens: Sequence[Tensor]) -> list[Tensor]:
    groups = [[stages[0]], [stages[1]], [stages[2], *tokens], [stages[3]]]
    normalised = [
        [functional.layer_norm(part, part.shape[-1:]).to(feature_type()) for part in group]
        for group in groups
    ]
    return [torch.cat(group, -1).permute(0, 3, 1, 2) for group in normalised]


@cache
def pretrained() -> Pretrained:
    """Load the frozen backbones, which every model in the process shares."""
    return Pretrained()


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """Build a 3×3 convolution, batch normalisation and a ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


class Compact(nn.Module):
    """A small convolutional backbone that trains with the decoder and ships in the package."""

    def __init__(self) -> None:
        super().__init__()
        widths = [16, *(group[0] for group in GROUPS["compact"])]
        self.stem = convolution(3, widths[0], 2)
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(before, after, 2), convolution(after, after))
            for before, after in pairwise(widths)
        )

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = [self.stem(pixels)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]
