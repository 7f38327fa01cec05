"""A model's torch modules, and their weights as safetensors."""

from collections.abc import Callable
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from sst_napari.errors import InputError
from sst_napari.model.backbones import GROUPS, Compact, pretrained
from sst_napari.model.config import FieldSettings, ModelConfig
from sst_napari.model.decoder import Decoder
from sst_napari.model.field.unet import UNet
from sst_napari.model.hardware import best_device
from sst_napari.model.node_network import NodeNetwork
from sst_napari.model.pair_network import PairNetwork


class Networks(nn.Module):
    """The trained parts. The frozen backbones are not among its weights."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        groups = GROUPS[config.backbone]
        widths = [width for level in groups for width in level]
        self.dense = nn.ModuleDict({"decoder": Decoder([sum(level) for level in groups])})
        if config.backbone == "compact":
            self.dense["backbone"] = Compact()
        self.merges = (
            PairNetwork(widths, config.members)
            if config.network == "pairs"
            else NodeNetwork(sum(widths))
        )

    @property
    def frozen(self) -> bool:
        """Whether the backbone is the pretrained one."""
        return "backbone" not in self.dense

    def backbone(self, pixels: Tensor) -> list[Tensor]:
        maps: list[Tensor] = (pretrained() if self.frozen else self.dense["backbone"])(pixels)
        return maps


def to_bytes(network: nn.Module) -> bytes:
    """Serialise the weights in half precision, except batch statistics, which can overflow it."""
    state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    return save(state | {name: state[name].half() for name, _ in network.named_parameters()})


def ready_networks(config: ModelConfig, weights: bytes) -> Networks | UNet:
    """Build the networks of either family, ready to predict."""
    if config.field is None:
        return build_networks(config, weights)
    return build_unet(config.field, weights).for_prediction().to(best_device())


def build_unet(settings: FieldSettings, weights: bytes) -> UNet:
    """Build a field model's network with its weights, as training takes it."""
    return _filled(lambda: UNet(settings.folds, settings.widths, settings.inputs), weights)


def build_networks(config: ModelConfig, weights: bytes) -> Networks:
    """Build the networks with their weights, ready to predict."""
    networks = _filled(lambda: Networks(config), weights)
    if networks.frozen:
        pretrained()
    return place(networks)


class _WithoutFirstValues(TorchFunctionMode):
    """Skips `torch.nn.init` in this thread. On the meta device it would import all of SymPy."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", "") == nn.init.__name__:
            return kwargs["tensor"]
        return func(*args, **kwargs or {})


def _filled[Network: nn.Module](build: Callable[[], Network], weights: bytes) -> Network:
    # Building draws random numbers, which must not disturb a training run in another thread.
    with torch.device("meta"), _WithoutFirstValues():
        network = build()
    try:
        state = {k: v.float() if v.is_floating_point() else v for k, v in load(weights).items()}
        # A model that is tuned from an ensemble may keep only its first members.
        network.load_state_dict({name: state[name] for name in network.state_dict()}, assign=True)
    except SafetensorError, RuntimeError, KeyError:
        raise InputError("The model's weights do not fit its settings; copy it again.") from None
    return network


def place(networks: Networks) -> Networks:
    """Move the networks to the device, ready to predict."""
    networks.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return networks.eval()
