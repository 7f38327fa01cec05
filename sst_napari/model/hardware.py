"""The device and the precision that networks run at."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch


@cache
def best_device() -> torch.device:
    """Choose `SST_NAPARI_DEVICE` if it is set, else CUDA, Apple's MPS or the CPU."""
    if chosen := os.environ.get("SST_NAPARI_DEVICE"):
        return torch.device(chosen)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def uses_bfloat16() -> bool:
    """Tell whether to use bfloat16, which is slower than float32 without its instructions."""
    if best_device().type != "cpu" or os.environ.get("SST_NAPARI_FLOAT32"):
        return False
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def fast_precision() -> AbstractContextManager[object]:
    """Run convolutions and matrix products in bfloat16, where that pays."""
    return torch.autocast("cpu", torch.bfloat16) if uses_bfloat16() else nullcontext()


def feature_type() -> torch.dtype:
    """Return the type in which feature maps are held."""
    return torch.bfloat16 if uses_bfloat16() else torch.float32
