"""The optimisation loop that every network here is trained by: rounds, early stopping, resuming."""

import copy
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from sst_napari.files import replacing
from sst_napari.model.field.fitting import Muon
from sst_napari.progress import Progress, silent

ROUNDS = 10
PATIENCE = 4
NOISE = 0.01


@dataclass
class Phase:
    """One network's training, in rounds that each end with validation and a checkpoint."""

    name: str
    network: nn.Module
    loss: Callable[[np.random.Generator], Tensor]
    """The loss on one random batch."""
    validate: Callable[[], float] | None
    """Lower is better. Without it, the last round's weights are kept."""
    steps: int
    rate: float
    decay: float = 0.05
    counted: int = 0
    """If the score is a share of objects that are wrong: of how many."""
    orthogonal: Sequence[Tensor] = ()
    """The weights that Muon changes; AdamW changes the others."""
    curve: list[tuple[float, float | None]] = field(default_factory=list)
    """Each round's mean training loss and its validation score."""

    def fit(
        self,
        seed: int,
        checkpoint: Path | None = None,
        progress: Progress = silent,
        on_round: Callable[[Phase], None] = lambda phase: None,
    ) -> None:
        """Train, and leave the network with the weights that validated best."""
        optimisers = self.optimisers()
        best = copy.deepcopy(self.network.state_dict())
        if checkpoint and checkpoint.exists():
            best = self._resume(checkpoint, optimisers)
            on_round(self)
        each = max(1, self.steps // ROUNDS)
        # The rate is still high in the first half, so a plateau there means little.
        while (
            len(self.curve) < ROUNDS and len(self.curve) - max(self._best(), ROUNDS // 2) < PATIENCE
        ):
            random = np.random.default_rng([seed, len(self.curve)])
            torch.manual_seed(int(random.integers(2**31)))
            self.network.train()
            total = 0.0
            for step in range(len(self.curve) * each, (len(self.curve) + 1) * each):
                share = (step + 0.5) / (each * ROUNDS)
                progress(self.name, share)
                total += self.take_step(optimisers, step, share, random)
            self.network.eval()
            with torch.no_grad():
                self.curve.append((total / each, self.validate() if self.validate else None))
            if self._best() == len(self.curve):
                best = copy.deepcopy(self.network.state_dict())
            if checkpoint:
                self._save(checkpoint, optimisers, best)
            on_round(self)
        self.network.load_state_dict(best)
        self.network.eval()

    def optimisers(self) -> Sequence[Optimizer]:
        """Make the optimisers; a checkpoint holds their state."""
        rest = [x for x in self.network.parameters() if not any(x is y for y in self.orthogonal)]
        adam = AdamW(rest, self.rate, (0.9, 0.98), weight_decay=self.decay, fused=True)
        return [adam, Muon(self.orthogonal)] if self.orthogonal else [adam]

    def take_step(
        self, optimisers: Sequence[Optimizer], step: int, share: float, random: np.random.Generator
    ) -> float:
        """Learn from one batch, `share` of the way through the run, and return its loss."""
        warm_cosine = min(share / 0.03, 1) * (1 + math.cos(math.pi * share)) / 2
        loss = self.loss(random)
        self.network.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = self.rate * warm_cosine
            optimiser.step()
        return loss.item()

    def _best(self) -> int:
        """Find the last round, counted from 1, that validated about as well as any.

        A few images give noisy scores, and a later round has settled further.
        """
        scores = [score or 0 for _, score in self.curve]
        least = max(min(scores, default=0), 0)
        standard_error = math.sqrt(least / self.counted) if self.counted else 0
        limit = (1 + NOISE) * least + standard_error
        good = [n for n, score in enumerate(scores, 1) if score <= limit]
        return max(good, default=0)

    def _save(self, path: Path, optimisers: Sequence[Optimizer], best: dict[str, Tensor]) -> None:
        parts = {"now": self.network.state_dict(), "best": best}
        for number, optimiser in enumerate(optimisers):
            parts |= {
                f"{number}.{i}": state for i, state in optimiser.state_dict()["state"].items()
            }
        arrays: dict[str, Any] = {
            f"{part}/{name}": value.cpu().numpy()
            for part, values in parts.items()
            for name, value in values.items()
        }
        # Not as safetensors, whose writer would hold up the window's thread.
        with replacing(path) as file:
            np.savez(file, curve=json.dumps(self.curve), **arrays)

    def _resume(self, path: Path, optimisers: Sequence[Optimizer]) -> dict[str, Tensor]:
        parts: dict[str, dict[str, Tensor]] = {}
        with np.load(path) as file:
            self.curve = [(loss, score) for loss, score in json.loads(file["curve"].item())]
            for key in set(file) - {"curve"}:
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = torch.from_numpy(file[key])
        self.network.load_state_dict(parts.pop("now"))
        best = parts.pop("best")
        for number, optimiser in enumerate(optimisers):
            state = {int(key[2:]): part for key, part in parts.items() if key[0] == str(number)}
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
            # The fused optimiser needs its moments laid out in memory as the weights are.
            for weight, moments in optimiser.state.items():
                for name in set(moments) - {"step"}:
                    moments[name] = torch.empty_like(weight).copy_(moments[name])
        return best
