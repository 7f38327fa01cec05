"""The network that turns feature maps into per-pixel maps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sst_napari.model.backbones import convolution
from sst_napari.model.repeatable import pointwise

BOUNDARY, BACKGROUND, DEPTH = range(3)
"""The output channels. Depth rises from an object's rim to its middle."""
WIDTHS = (48, 64, 96, 96)
FINE_WIDTH = 24


class Decoder(nn.Module):
    """Goes from the coarsest map to the finest, and ends on the picture's own pixels."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.inlets = nn.ModuleList(
            pointwise(inputs, width) for inputs, width in zip(channels, WIDTHS, strict=True)
        )
        self.blocks = nn.ModuleList(convolution(width, width) for width in WIDTHS)
        self.narrow = nn.ModuleList(
            pointwise(width, finer)
            for width, finer in zip(WIDTHS, (FINE_WIDTH, *WIDTHS), strict=False)
        )
        self.stem = convolution(12, FINE_WIDTH)
        self.fine = convolution(FINE_WIDTH, FINE_WIDTH)
        self.outlet = nn.Conv2d(FINE_WIDTH, 3 * 4, 3, padding=1)
        self.drop = nn.Dropout2d(0.15)

    def forward(self, pixels: Tensor, maps: list[Tensor]) -> Tensor:
        """Compute logits of shape (N, 3, H, W)."""
        above: Tensor | float = 0.0
        for level in reversed(range(len(maps))):
            hidden = self.drop(self.inlets[level](maps[level])) + above
            hidden = self.narrow[level](hidden + self.blocks[level](hidden))
            above = functional.interpolate(hidden, scale_factor=2, mode="bilinear")
        packed = functional.pixel_unshuffle(pixels, 2).contiguous(memory_format=torch.channels_last)
        return functional.pixel_shuffle(self.outlet(self.fine(self.stem(packed) + above)), 2)
