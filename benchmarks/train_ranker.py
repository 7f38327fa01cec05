"""Train the editor's ranker on gestures simulated on BSDS500's train and val images.

    python benchmarks/train_ranker.py BSDS500 --out sst_napari/editing/ranker.safetensors

Each round edits with the ranker of the round before, so that it learns from its own mistakes.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import typer
from safetensors.torch import save_file
from simulated_annotator import Gesture, next_gesture
from torch import nn

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.editing.editor import Proposal
from sst_napari.editing.ranker import score_candidates, with_context
from sst_napari.model.cache import cached_tree
from sst_napari.study.bsds import bsds_examples

GESTURES = 12
WIDTH, STEPS, BATCH = 96, 4000, 128


def rewards(proposal: Proposal, gesture: Gesture, target: Array) -> Array:
    """For each piece: the pixels that it mends less those it spoils, as a share of the patch."""
    patch = proposal.pieces[0].patch
    worth = np.where(target == target[gesture.b], 1.0, np.where(gesture.right, -1.0, -0.25))
    per_cell = np.bincount(patch.cells.labels.ravel(), worth[patch.grid].ravel())
    gains = np.array([piece.cells @ per_cell for piece in proposal.pieces])
    gains /= max(gesture.patch[patch.grid].sum(), gains.max(), 1)
    return np.where(gains < 0, np.tanh(gains), gains)


def simulate(
    tree: sst.Tree,
    target: Array,
    choose: Callable[[Array, Array], int],
    random: np.random.Generator,
) -> list[tuple[Array, Array, float]]:
    """The cues, rewards and importance of each move and split in one run."""
    start = None if random.random() < 0.75 else tree.sample(1, seed=int(random.integers(2**31)))[0]
    editor, records = sst.Editor(tree, start), []
    editor.ranker = lambda cues: np.zeros(len(cues))  # The shipped ranker has no say here.
    aim = random if random.random() < 0.35 else None
    for _ in range(GESTURES):
        gesture = next_gesture(editor.labels, target, aim)
        if gesture is None or gesture.patch.mean() < 0.0015:
            break
        if gesture.kind == "merge":
            editor.merge(gesture.a, gesture.b)
            continue
        proposal = getattr(editor, f"propose_{gesture.kind}")(gesture.a, gesture.b)
        worth = rewards(proposal, gesture, target)
        records.append((proposal.cues, worth, float(gesture.patch.mean() ** 0.3)))
        editor.apply(proposal, choose(proposal.cues, worth))
    return records


def fit(records: list[tuple[Array, Array, float]]) -> nn.ModuleList:
    """Regress the rewards, and raise the reward to expect from a softmax over the scores."""
    pad = nn.utils.rnn.pad_sequence
    cues = pad([torch.tensor(with_context(r[0])).float() for r in records], batch_first=True)
    worth = pad([torch.tensor(r[1]).float() for r in records], batch_first=True, padding_value=-9)
    weights = torch.tensor([r[2] for r in records])
    layers = nn.ModuleList(
        [nn.Linear(cues.shape[-1], WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1)]
    )
    network = nn.Sequential(layers[0], nn.ReLU(), nn.Dropout(0.1), layers[1], nn.ReLU(), layers[2])
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.multinomial(weights, BATCH, replacement=True)
        real, scores = worth[batch] > -9, network(cues[batch])[..., 0]
        expected = (scores * 8).masked_fill(~real, -1e9).softmax(1) * worth[batch]
        loss = ((scores - worth[batch])[real] ** 2).mean() - expected.sum(1).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return layers


def main(
    bsds: Path, out: Path = typer.Option(), model: str = "photo", rounds: int = 4, images: int = 300
) -> None:
    torch.manual_seed(0)
    random, predictor = np.random.default_rng(0), sst.load_model(model)
    examples = (bsds_examples(bsds, "val") + bsds_examples(bsds, "train"))[:images]
    records, layers = [], None

    def choose(cues: Array, worth: Array) -> int:
        if layers is None:
            return int(np.argmax(worth + random.normal(0, 0.2, len(worth))))
        return int(score_candidates(cues, weights).argmax())

    for number in range(rounds):
        fresh = []
        for example in examples:
            truths = example.labels()
            fresh += simulate(
                cached_tree(predictor, example.image()),
                truths[number % len(truths)],
                choose,
                random,
            )
        if layers is not None:
            reached = np.mean([worth[choose(cues, worth)] for cues, worth, _ in fresh])
            best = np.mean([worth.max() for _, worth, _ in fresh])
            print(f"Reward on new gestures {reached:.3f}; the best pieces {best:.3f}")
        records += fresh
        if number in (0, rounds // 2, rounds - 1):
            layers = fit(records)
            weights = {name: value.numpy() for name, value in layers.state_dict().items()}
            save_file(layers.state_dict(), out)
        print(f"Round {number + 1}: {len(records)} gestures", flush=True)


if __name__ == "__main__":
    typer.run(main)
