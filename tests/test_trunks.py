"""The frozen backbones give the values of Hugging Face's implementations."""

import json

import torch
from transformers import Dinov2Model, Sam2HieraDetConfig, Sam2HieraDetModel

from sst_napari.model.backbones import pretrained
from sst_napari.model.download import DINO, SAM, folder_of
from sst_napari.model.hardware import best_device
from sst_napari.model.trunks import dino_layers, hiera_stages


def pixels(*shape):
    values = torch.randn(2, 3, *shape, generator=torch.Generator().manual_seed(0))
    return values.to(best_device(), memory_format=torch.channels_last)


@torch.no_grad()
def test_dino():
    theirs = Dinov2Model.from_pretrained(folder_of(DINO)).to(best_device())
    layers = theirs(pixels(56, 84), output_hidden_states=True).hidden_states
    ours = dino_layers(pretrained().dino, pixels(56, 84), (6, 12))
    torch.testing.assert_close([x.flatten(1, 2) for x in ours], [layers[k][:, 1:] for k in (6, 12)])


@torch.no_grad()
def test_hiera():
    settings = json.loads((folder_of(SAM) / "config.json").read_bytes())["vision_config"]
    theirs, weights = (
        Sam2HieraDetModel(Sam2HieraDetConfig(**settings["backbone_config"])),
        pretrained().sam,
    )
    theirs.to(best_device()).load_state_dict({name: weights[name] for name in theirs.state_dict()})
    stages = theirs.eval()(pixels(64, 256)).intermediate_hidden_states
    torch.testing.assert_close(hiera_stages(weights, pixels(64, 256)), list(stages))
