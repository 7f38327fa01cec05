"""The network that predicts, for pairs of superpixels, the chance of sharing a segment.

It works in stages. A stage's predictions give each superpixel a soft segment, and the next stage
also compares those.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sst_napari.model.cues import PAIR_CUES, REGION_CUES

DENSE_UP_TO = 1024
"""Superpixels. Up to here an M×M product is faster than gathering pair by pair."""
CHUNK = 8192
HEADS, HEAD_WIDTH, WIDTH = 8, 16, 48


class PairGraph:
    """Products and weighted means over a sparse set of pairs."""

    def __init__(self, cues: dict[str, Tensor]) -> None:
        self.first, self.second = cues["pairs"]
        self.areas, self.reach = cues["areas"], cues["reach"]
        self.count = len(self.areas)

    def dots(self, vectors: Tensor) -> Tensor:
        """(P, heads) inner products of (M, heads, width) vectors."""
        if self.count <= DENSE_UP_TO:
            by_head = vectors.transpose(0, 1)
            table = (by_head @ by_head.transpose(1, 2)).flatten(1)
            return table.index_select(1, self.first * self.count + self.second).T.float()
        chunks = zip(self.first.split(CHUNK), self.second.split(CHUNK), strict=True)
        return torch.cat([(vectors[one] * vectors[other]).sum(-1) for one, other in chunks]).float()

    def cosines(self, vectors: Tensor) -> Tensor:
        return self.dots(functional.normalize(vectors, dim=-1))

    def both(self, values: Tensor) -> Tensor:
        """The sum of the two superpixels' rows."""
        return values.index_select(0, self.first) + values.index_select(0, self.second)

    def gathered(self, affinities: Tensor, values: Tensor) -> Tensor:
        """Each superpixel's sum of `values` over its soft segment, weighted by area."""
        rows, columns = torch.cat([self.first, self.second]), torch.cat([self.second, self.first])
        weights = (affinities[:, None] * self.reach).T.flatten()
        total = self.areas[:, None] * values.float()
        if self.count <= DENSE_UP_TO:
            table = weights.new_zeros(self.count**2).scatter(0, rows * self.count + columns, weights)
            return total + table.view(self.count, self.count) @ values
        for row, column, weight in zip(*(x.split(CHUNK) for x in (rows, columns, weights)), strict=True):
            total.index_add_(0, row, weight[:, None] * values[column])
        return total


class PairNetwork(nn.Module):
    """`groups` are the widths of the backbone's feature groups."""

    def __init__(self, groups: list[int], stages: int = 3, dropout: float = 0.3) -> None:
        super().__init__()
        self.groups = groups
        self.drop = nn.Dropout(dropout)
        self.project = nn.Linear(sum(groups), HEADS * HEAD_WIDTH + WIDTH)
        self.describe = nn.Linear(REGION_CUES, WIDTH)
        self.compare = nn.Linear(PAIR_CUES + 2 * len(groups) + HEADS, WIDTH)
        self.stages = nn.ModuleList(_Stage(len(groups), stage > 0) for stage in range(stages))

    def forward(self, cues: dict[str, Tensor]) -> list[Tensor]:
        """Every stage's logits, of shape (P,). The last are the prediction."""
        graph = PairGraph(cues)
        features = cues["features"].float()
        centred = features - features.mean(0)
        keys, tokens = self.project(self.drop(features + centred) / 2).split(
            [HEADS * HEAD_WIDTH, WIDTH], dim=1
        )
        tokens = self.drop(tokens) + self.describe(cues["regions"].float())
        likeness = [
            graph.cosines(part[:, None])
            for table in (features, centred)
            for part in table.split(self.groups, dim=1)
        ]
        learned = graph.cosines(keys.unflatten(1, (HEADS, -1)))
        hidden = self.compare(torch.cat([cues["between"].float(), *likeness, learned], dim=1))
        logits: list[Tensor] = []
        for stage in self.stages:
            context = None
            if logits:
                context, tokens = self._context(stage, graph, cues, logits[-1], centred, keys, tokens)
            hidden, logit = stage(graph, hidden, tokens, context)
            logits.append(logit)
        return logits

    def _context(
        self,
        stage: nn.Module,
        graph: PairGraph,
        cues: dict[str, Tensor],
        logits: Tensor,
        centred: Tensor,
        keys: Tensor,
        tokens: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """How the two soft segments compare, and tokens that know their own."""
        affinities = logits.sigmoid()
        members = functional.one_hot(cues["groups"]).float()
        spread = graph.gathered(affinities, torch.cat([members, keys.float(), tokens.float()], 1))
        shares, keys, means = spread.split([members.shape[1], keys.shape[1], WIDTH], dim=1)
        sizes = shares.sum(1, keepdim=True)
        overlap = graph.dots((shares / (graph.areas @ members).float().sqrt())[:, None])
        one, other = sizes[graph.first], sizes[graph.second]
        with torch.no_grad():
            looks = graph.gathered(affinities**2, centred).split(self.groups, dim=1)
            likeness = [graph.cosines(part[:, None]) for part in looks]
        context = [
            logits[:, None] / 4,
            affinities[:, None],
            overlap / torch.minimum(one, other),
            overlap / torch.maximum(one, other),
            graph.cosines((shares / (graph.areas @ members).float().sqrt())[:, None]),
            graph.cosines(keys.unflatten(1, (HEADS, -1))),
            *likeness,
        ]
        known = torch.cat([tokens, means / sizes, sizes.log() / 2 + 1], dim=1)
        return torch.cat(context, dim=1), tokens + stage.get_submodule("update")(known)


class _Stage(nn.Module):
    def __init__(self, groups: int, with_context: bool) -> None:
        super().__init__()
        self.unary = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.decide = nn.Linear(WIDTH, 1)
        if with_context:
            self.context = nn.Linear(5 + HEADS + groups, WIDTH)
            self.update = nn.Sequential(
                nn.Linear(2 * WIDTH + 1, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)
            )

    def forward(
        self, graph: PairGraph, hidden: Tensor, tokens: Tensor, context: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        inputs = hidden + graph.both(self.unary(tokens))
        if context is not None:
            inputs = inputs + self.context(context)
        mixed = self.mix(inputs.relu())
        return hidden + mixed, self.decide(mixed.relu())[:, 0].float()
