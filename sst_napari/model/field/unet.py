"""A small U-Net for planes or volumes, which predicts three maps at the picture's resolution."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from operator import floordiv

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sst_napari.model.config import FIELD_WIDTHS
from sst_napari.model.field.bands import in_bands
from sst_napari.model.field.targets import MAPS


class UNet(nn.Module):
    """Maps pictures (B, 3, *shape) in [0, 1] to logits (B, 3, *shape), for any shape.

    Parameters
    ----------
    folds : the pixels along each axis that the first level takes as one. No layer works at full
        resolution, which is where most networks spend their time. Three folds make a 3D network.
    widths : the channels of each level; each has half the resolution of the one before
    inputs : the channels of a picture
    """

    def __init__(
        self, folds: Sequence[int] = (2, 2), widths: Sequence[int] = FIELD_WIDTHS, inputs: int = 3
    ) -> None:
        super().__init__()
        self.folds, self.widths = tuple(folds), tuple(widths)
        self.strides = tuple(fold * 2 ** (len(widths) - 1) for fold in folds)
        """Moving the picture by a multiple of these moves the maps, and changes nothing else."""
        flat = len(folds) == 2
        conv, norm = (nn.Conv2d, nn.BatchNorm2d) if flat else (nn.Conv3d, nn.BatchNorm3d)
        self.layout = torch.channels_last if flat else torch.channels_last_3d

        def layer(
            inputs: int, outputs: int, size: Sequence[int] | int = 3, step: Sequence[int] | int = 1
        ) -> nn.Sequential:
            weights = conv(inputs, outputs, size, step, 1, bias=False)  # type: ignore[arg-type]
            return nn.Sequential(weights, norm(outputs), nn.ReLU(inplace=True))

        first, last = widths[0], widths[-1]
        entries = [layer(inputs, first, [fold + 2 for fold in folds], self.folds)]
        entries += [layer(fine, coarse, step=2) for fine, coarse in pairwise(widths)]
        self.down = nn.ModuleList(
            nn.Sequential(entry, layer(width, width))
            for entry, width in zip(entries, widths, strict=True)
        )
        self.bottom = layer(last, last)
        # The idle dilation keeps torch on one kernel, whatever the number of threads.
        self.narrow = nn.ModuleList(
            conv(coarse, fine, 1, dilation=2) for fine, coarse in pairwise(widths)
        )
        self.up = nn.ModuleList(layer(width, width) for width in widths[:-1])
        self.head = conv(first, len(MAPS) * math.prod(folds), 3, padding=1)

    def forward(self, pictures: Tensor) -> Tensor:
        features = pictures.contiguous(memory_format=self.layout)
        shape = pictures.shape[2:]
        missing = [-size % stride for size, stride in zip(shape, self.strides, strict=True)]
        if any(missing):
            padding = [side for extra in reversed(missing) for side in (0, extra)]
            features = functional.pad(features, padding, mode="replicate")
        skips, sides = [], list(map(floordiv, features.shape[2:], self.folds, strict=True))
        for level, width in enumerate(self.widths):
            stage = partial(self._descend, level)
            skips.append(features := self._run(stage, [features], (len(features), width, *sides)))
            sides = [side // 2 for side in sides]
        features = skips.pop() + self.bottom(features)
        if not skips:
            features = self._unfolded(self.head(features))
        while skips:
            fine = skips.pop()
            features = self._run(partial(self._rise, len(skips)), [fine, features], fine.shape)
        return features[tuple(map(slice, (None, None, *shape)))]

    def _run(
        self, stage: Callable[..., Tensor], inputs: list[Tensor], shape: Sequence[int]
    ) -> Tensor:
        """Run a stage; in training whole, since its batch norms must see every row."""
        return stage(*inputs) if self.training else in_bands(stage, inputs, shape)

    def _descend(self, level: int, finer: Tensor) -> Tensor:
        """Compute a level's features on the way down; the first level's from the picture."""
        features: Tensor = self.down[level](finer if level else (finer * 2).sub_(1))
        return features

    def _rise(self, level: int, fine: Tensor, coarse: Tensor) -> Tensor:
        """Compute a level's features on the way up or, at the first level, the logits."""
        features: Tensor = self.up[level](_add_enlarged(fine, self.narrow[level](coarse)))
        return features if level else self._unfolded(self.head(features))

    def _unfolded(self, folded: Tensor) -> Tensor:
        """Do a pixel shuffle, in any number of dimensions."""
        count, coarse = len(self.folds), folded.shape[2:]
        blocks: Tensor = folded.unflatten(1, (len(MAPS), *self.folds))
        order = [axis for i in range(count) for axis in (2 + count + i, 2 + i)]
        shape = [size * fold for size, fold in zip(coarse, self.folds, strict=True)]
        return blocks.permute(0, 1, *order).reshape(len(folded), len(MAPS), *shape)

    @torch.no_grad()
    def start_from(self, flat: UNet) -> None:
        """Take a 2D network's weights where they fit, so that this one starts plane by plane."""
        known = flat.state_dict()
        for name, own in self.state_dict().items():
            given = known[name]
            if name.startswith("head."):
                maps = given.unflatten(0, (len(MAPS), 1, -1))
                given = maps.repeat_interleave(self.folds[0], 1).flatten(0, 2)
            if given.shape == own.shape:
                own.copy_(given)
            elif given.shape[:2] == own.shape[:2] and own.ndim == 5:
                middle = own.zero_()[:, :, (own.shape[2] - 1) // 2 : own.shape[2] // 2 + 1]
                middle.copy_(given[:, :, None] / middle.shape[2])

    def for_prediction(self) -> UNet:
        """Return a copy with each batch norm folded into its convolution. It cannot be trained."""
        network = copy.deepcopy(self).eval().requires_grad_(False)
        for module in list(network.modules()):
            if isinstance(module, nn.Sequential) and isinstance(module[-1], nn.ReLU):
                module[0] = fuse_conv_bn_eval(module[0], module[1])  # type: ignore[type-var,arg-type]
                module[1] = nn.Identity()
        return network.to(memory_format=self.layout)


def _add_enlarged(fine: Tensor, coarse: Tensor) -> Tensor:
    """Add maps of half the resolution to others."""
    return functional.interpolate(coarse, scale_factor=2).add_(fine)
