"""The first paper's three-layer network (3.3), which predicts each node's marginal."""

import numpy as np
import torch
from torch import Tensor, nn

from sst_napari.arrays import Array
from sst_napari.tree.regions import Regions
from sst_napari.tree.structure import subtree_sums

GEOMETRY = 6
WIDTH = 128


def node_cues(features: Tensor, regions: Regions, children: Array) -> dict[str, Tensor]:
    """Compute each node's mean features, centroid, spread and size from its children's."""
    places = regions.centres / regions.labels.shape * 2 - 1
    weighted = np.c_[np.ones(regions.count), places, places**2, features.float().numpy()]
    sums = subtree_sums(children, weighted * regions.areas[:, None])
    shares, means = sums[:, :1] / regions.labels.size, sums[:, 1:] / sums[:, :1]
    spread = np.sqrt(np.maximum(means[:, 2:4] - means[:, :2] ** 2, 0))
    table = np.c_[
        np.log(shares) / 2 + 2, 3 * np.sqrt(shares), means[:, :2], 3 * spread, means[:, 4:]
    ]
    return {
        "features": torch.tensor(table, dtype=torch.float32),
        "children": torch.tensor(children),
    }


class NodeNetwork(nn.Module):
    """Shared weights for both children; both with their squared difference; one sigmoid unit."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first = nn.Sequential(
            nn.Linear(GEOMETRY + features, WIDTH), nn.ReLU(), nn.Dropout(0.1)
        )
        self.second = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.ReLU(), nn.Dropout(0.3))
        self.third = nn.Linear(WIDTH, 1)
        # A few geometric inputs would drown among thousands of visual ones.
        self.gains = [4.0] * GEOMETRY + [0.5] * features

    def forward(self, cues: dict[str, Tensor]) -> list[Tensor]:
        """Predict one stage of (M - 1,) logits: the mean over both orders of the children."""
        features = cues["features"].float()
        left, right = self.first(features * features.new_tensor(self.gains))[cues["children"].T]
        orders = torch.stack([torch.cat([left, right], 1), torch.cat([right, left], 1)])
        joined = torch.cat([orders, ((left - right) ** 2).expand(2, -1, -1)], dim=2)
        return [self.third(self.second(joined)).float().mean(0)[:, 0]]
