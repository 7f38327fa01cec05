"""The forward passes of the two frozen vision transformers, on their published weights.

Hugging Face's library gives the same values, and a test holds them to that. Importing it takes
longer than all else that a command does for a photo.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from sst_napari.model.hardware import best_device

DINO_PATCH, DINO_WIDTH, DINO_HEADS, DINO_GRID = 14, 384, 6, 37
HIERA_STAGES = ((8,), (8, 4), (4, 14, 0, 14, 0, 14, 0), (14, 7))
"""The side of each block's attention windows; 0 attends to the whole picture."""
HIERA_HEAD_WIDTH = 96


@dataclass(frozen=True)
class Weights:
    """The tensors of a checkpoint whose names begin with `prefix`."""

    tensors: dict[str, Tensor]
    prefix: str = ""

    @classmethod
    def read(cls, path: Path, prefix: str = "") -> Weights:
        """Load them onto the device."""
        with safe_open(path, "pt") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            return cls({name: file.get_tensor(name).to(best_device()) for name in names}, prefix)

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def part(self, name: str) -> Weights:
        """Return the weights of one block."""
        return Weights(self.tensors, f"{self.prefix}{name}.")

    def of(self, layer: str) -> tuple[Tensor, Tensor]:
        """Return a layer's weight and bias."""
        return self[f"{layer}.weight"], self[f"{layer}.bias"]

    def linear(self, layer: str, values: Tensor) -> Tensor:
        """Apply a linear layer."""
        return functional.linear(values, *self.of(layer))

    def norm(self, layer: str, values: Tensor) -> Tensor:
        """Apply a layer normalisation."""
        return functional.layer_norm(values, values.shape[-1:], *self.of(layer), eps=1e-6)


def dino_layers(weights: Weights, pixels: Tensor, wanted: Sequence[int]) -> list[Tensor]:
    """Run DINOv2 small (Oquab et al. 2023), and give the (N, h, w, C) patches after some layers."""
    embedding = weights.part("embeddings")
    patches = functional.conv2d(pixels, *embedding.of("patch_embeddings.projection"), DINO_PATCH)
    grid, learned = patches.shape[2:], embedding["position_embeddings"]
    places = learned[:, 1:].unflatten(1, (DINO_GRID, DINO_GRID)).permute(0, 3, 1, 2)
    places = functional.interpolate(places, grid, mode="bicubic")
    first = (embedding["cls_token"] + learned[:, :1]).expand(len(pixels), -1, -1)
    tokens, found = torch.cat([first, (patches + places).flatten(2).mT], dim=1), []
    for number in range(max(wanted)):
        layer = weights.part(f"encoder.layer.{number}")
        seen = layer.norm("norm1", tokens)
        asked = [layer.linear(f"attention.attention.{x}", seen) for x in ("query", "key", "value")]
        mixed = layer.linear("attention.output.dense", _attend(asked, DINO_WIDTH // DINO_HEADS))
        tokens = tokens + mixed * layer["layer_scale1.lambda1"]
        hidden = functional.gelu(layer.linear("mlp.fc1", layer.norm("norm2", tokens)))
        tokens = tokens + layer.linear("mlp.fc2", hidden) * layer["layer_scale2.lambda1"]
        if number + 1 in wanted:
            found.append(tokens[:, 1:].unflatten(1, grid))
    return found


def hiera_stages(weights: Weights, pixels: Tensor) -> list[Tensor]:
    """Run SAM 2.1 tiny's trunk (Ryali et al. 2023), and give each stage's (N, h, w, C) map."""
    patches = functional.conv2d(pixels, *weights.of("patch_embed.projection"), 4, 3)
    height, width = patches.shape[2:]
    places = functional.interpolate(weights["pos_embed"], (height, width), mode="bicubic")
    places = places + weights["pos_embed_window"].tile(height // 8, width // 8)
    tokens, found, number = (patches + places).permute(0, 2, 3, 1), [], 0
    for stage, sides in enumerate(HIERA_STAGES):
        for place, side in enumerate(sides):
            block = weights.part(f"blocks.{number}")
            tokens, number = _hiera_block(block, tokens, side, stage > 0 and place == 0), number + 1
        found.append(tokens)
    return found


def _hiera_block(block: Weights, tokens: Tensor, side: int, halves: bool) -> Tensor:
    """Run one block. The first of a stage pools its queries, which halves the map's sides."""
    seen = block.norm("layer_norm1", tokens)
    if halves:
        tokens = _pooled(block.linear("proj", seen))
    count, height, width, _ = seen.shape
    tall, wide = (side, side) if side else (height, width)
    padded = functional.pad(seen, (0, 0, 0, -width % wide, 0, -height % tall))
    windows = padded.unflatten(2, (-1, wide)).unflatten(1, (-1, tall)).transpose(2, 3)
    query, key, value = block.linear("attn.qkv", windows.flatten(0, 2).contiguous()).chunk(3, -1)
    query = _pooled(query) if halves else query
    mixed = _attend([part.flatten(1, 2) for part in (query, key, value)], HIERA_HEAD_WIDTH)
    mixed = block.linear("attn.proj", mixed).view(count, *windows.shape[1:3], *query.shape[1:])
    mixed = mixed.transpose(2, 3).flatten(3, 4).flatten(1, 2)
    tokens = tokens + mixed[:, : tokens.shape[1], : tokens.shape[2]]
    hidden = functional.gelu(block.linear("mlp.proj_in", block.norm("layer_norm2", tokens)))
    return tokens + block.linear("mlp.proj_out", hidden)


def _pooled(tokens: Tensor) -> Tensor:
    return functional.max_pool2d(tokens.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)


def _attend(parts: Sequence[Tensor], head_width: int) -> Tensor:
    """Apply multi-head attention to (N, tokens, C) queries, keys and values."""
    query, key, value = (part.unflatten(-1, (-1, head_width)).transpose(1, 2) for part in parts)
    mixed = functional.scaled_dot_product_attention(query, key, value, scale=head_width**-0.5)
    return mixed.transpose(1, 2).flatten(2)
