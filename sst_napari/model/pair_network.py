"""The network that predicts, for pairs of superpixels, the chance of sharing a segment.

Its first stage's predictions give each superpixel a soft segment, and the second stage also
compares those.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sst_napari.model.cues import PAIR_CUES, REGION_CUES
from sst_napari.model.repeatable import sigmoid

DENSE_UP_TO = 1024
"""Superpixels. Up to here an M×M product is faster than gathering pair by pair."""
CHUNK = 1024
HEADS, HEAD_WIDTH, WIDTH = 8, 16, 48


class PairGraph:
    """Products and weighted means over a sparse set of pairs."""

    def __init__(self, cues: dict[str, Tensor]) -> None:
        self.first, self.second = cues["pairs"]
        self.areas, self.reach = cues["areas"], cues["reach"]
        self.count = len(self.areas)

    def dots(self, vectors: Tensor) -> Tensor:
        """Compute the (P, heads) inner products of (M, heads, width) vectors."""
        if self.count <= DENSE_UP_TO:
            by_head = vectors.transpose(0, 1)
            table = (by_head @ by_head.transpose(1, 2)).flatten(1)
            return table.index_select(1, self.first * self.count + self.second).T.float()
        chunks = zip(self.first.split(CHUNK), self.second.split(CHUNK), strict=True)
        return torch.cat([(vectors[one] * vectors[other]).sum(-1) for one, other in chunks]).float()

    def cosines(self, vectors: Tensor) -> Tensor:
        return self.dots(functional.normalize(vectors, dim=-1))

    def by_group(self, features: Tensor, groups: list[int]) -> Tensor:
        """Compute, as (P, groups), the cosine within each group of features."""
        return torch.cat([self.cosines(part[:, None]) for part in features.split(groups, dim=1)], 1)

    def both(self, values: Tensor) -> Tensor:
        """Add the rows of each pair's two superpixels."""
        return values.index_select(0, self.first) + values.index_select(0, self.second)

    def gathered(self, affinities: Tensor, values: Tensor) -> Tensor:
        """Sum `values` over each superpixel's soft segment, weighted by area."""
        rows, columns = torch.cat([self.first, self.second]), torch.cat([self.second, self.first])
        weights = (affinities[:, None] * self.reach).T.flatten()
        total = self.areas[:, None] * values.float()
        if self.count <= DENSE_UP_TO:
            table = weights.new_zeros(self.count**2).scatter(
                0, rows * self.count + columns, weights
            )
            return total + table.view(self.count, self.count) @ values
        for row, column, weight in zip(
            *(x.split(CHUNK) for x in (rows, columns, weights)), strict=True
        ):
            total.index_add_(0, row, weight[:, None] * values[column])
        return total


class PairNetwork(nn.Module):
    """An ensemble. `groups` are the widths of the backbone's feature groups."""

    def __init__(self, groups: list[int], members: int) -> None:
        super().__init__()
        self.groups = groups
        self.members = nn.ModuleList(_Member(groups) for _ in range(members))

    def inner_matrices(self) -> list[Tensor]:
        """List the weights between hidden layers, leaving out those that read the backbone."""
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Linear))
        return [
            x.weight for x in layers if x.in_features != sum(self.groups) and x.out_features > 1
        ]

    def forward(self, cues: dict[str, Tensor]) -> list[Tensor]:
        """Compute (P,) logits: in training, both stages' of one member; else the ensemble's."""
        graph = PairGraph(cues)
        features = cues["features"].float()
        # A batch of several scenes comes with each centred on its own mean.
        centred = cues["centred"] if "centred" in cues else features - features.mean(0)
        likeness = [graph.by_group(table, self.groups) for table in (features, centred)]
        between = torch.cat([cues["between"].float(), *likeness], dim=1)
        inputs = graph, cues, features, centred, between
        if self.training:
            return list(self.members[int(torch.randint(len(self.members), ()))](*inputs))
        # The mean of the roots is what suits the Hellinger distance best.
        logits = torch.stack([member(*inputs)[-1] for member in self.members])
        together, apart = ((functional.logsigmoid(s * logits) / 2).logsumexp(0) for s in (1, -1))
        return [2 * (together - apart)]


class _Member(nn.Module):
    def __init__(self, groups: list[int]) -> None:
        super().__init__()
        self.groups = groups
        hidden = min(256, sum(groups) // 2)
        self.drop = nn.Dropout(0.45)
        self.project = nn.Sequential(
            nn.Linear(sum(groups), hidden),
            nn.LayerNorm(hidden),
            nn.GELU(),
            nn.Dropout(0.2),
            nn.Linear(hidden, HEADS * HEAD_WIDTH + WIDTH),
        )
        self.describe = nn.Linear(REGION_CUES, WIDTH)
        self.compare = nn.Linear(PAIR_CUES + 2 * len(groups) + HEADS, WIDTH)
        self.first, self.second = _Stage(), _Stage()
        self.context = nn.Linear(5 + HEADS + len(groups), WIDTH)
        self.update = nn.Sequential(
            nn.Linear(2 * WIDTH + 1, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)
        )

    def forward(
        self,
        graph: PairGraph,
        cues: dict[str, Tensor],
        features: Tensor,
        centred: Tensor,
        between: Tensor,
    ) -> tuple[Tensor, Tensor]:
        projected = self.project(self.drop((features + centred).div_(2)))
        keys, tokens = projected.split([HEADS * HEAD_WIDTH, WIDTH], dim=1)
        tokens = self.drop(tokens) + self.describe(cues["regions"].float())
        learned = graph.cosines(keys.unflatten(1, (HEADS, -1)))
        hidden = self.compare(torch.cat([between, learned], dim=1))
        mixed, logits = self.first(graph, hidden, tokens)

        affinities = sigmoid(logits)
        members = functional.one_hot(cues["groups"]).float()
        spread = graph.gathered(affinities, torch.cat([members, keys.float(), tokens.float()], 1))
        shares, keys, means = spread.split([members.shape[1], keys.shape[1], WIDTH], dim=1)
        sizes = shares.sum(1, keepdim=True)
        footprints = (shares / (graph.areas @ members).float().sqrt())[:, None]
        overlap, one, other = graph.dots(footprints), sizes[graph.first], sizes[graph.second]
        with torch.no_grad():
            looks = graph.by_group(graph.gathered(affinities**2, centred), self.groups)
        context = [
            logits[:, None] / 4,
            affinities[:, None],
            overlap / torch.minimum(one, other),
            overlap / torch.maximum(one, other),
            graph.cosines(footprints),
            graph.cosines(keys.unflatten(1, (HEADS, -1))),
            looks,
        ]
        tokens = tokens + self.update(
            torch.cat([tokens, means / sizes, sizes.log() / 2 + 1], dim=1)
        )
        hidden = hidden + mixed + self.context(torch.cat(context, dim=1))
        return logits, self.second(graph, hidden, tokens)[1]


class _Stage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.unary = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.decide = nn.Linear(WIDTH, 1)

    def forward(self, graph: PairGraph, hidden: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        mixed = self.mix((hidden + graph.both(self.unary(tokens))).relu())
        return mixed, self.decide(mixed.relu())[:, 0].float()
