"""Train the editor's two networks on simulated gestures.

    python benchmarks/train_ranker.py BSDS500 --field NUCLEI --out ranker.safetensors

It uses BSDS500's train and val images with `photo`, and each study given as --field with `nuclei`.
The first rounds teach the cells' network and the others the pieces'. Each edits with what the
rounds before have learned, so that the networks learn from their own mistakes.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import typer
from safetensors.numpy import save_file
from simulated_annotator import Gesture, next_gesture
from torch import nn

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.editing import ranker, ties
from sst_napari.editing.editor import Proposal
from sst_napari.model.cache import cached_tree
from sst_napari.study.bsds import bsds_examples

GESTURES, CELLS_KEPT = 12, 150
CELL_ROUNDS, PIECE_ROUNDS = 3, 4


@dataclass
class Lesson:
    """One move or split."""

    cell_cues: Array
    cell_targets: Array
    cues: Array
    rewards: Array
    importance: float


def lesson_of(
    proposal: Proposal,
    gesture: Gesture,
    target: Array,
    cell_cues: Array,
    random: np.random.Generator,
) -> Lesson:
    """A piece's reward is the pixels it mends less those it spoils, as a share of the patch."""
    patch = proposal.pieces[0].patch
    is_meant = (target == target[gesture.b])[patch.grid]
    worth = np.where(is_meant, 1.0, np.where(gesture.right[patch.grid], -1.0, -0.25))
    per_cell = np.bincount(patch.cells.labels.ravel(), worth.ravel())
    gains = np.array([piece.cells @ per_cell for piece in proposal.pieces])
    gains /= max(gesture.patch[patch.grid].sum(), gains.max(), 1)
    areas, shares = (x[patch.in_source] for x in (patch.cells.areas, patch.cells.means(is_meant)))
    kept = random.choice(len(areas), CELLS_KEPT, p=areas / areas.sum())
    rewards = np.where(gains < 0, np.tanh(gains), gains)
    return Lesson(
        cell_cues[kept], shares[kept], proposal.cues, rewards, gesture.patch.mean() ** 0.3
    )


def simulate(tree: sst.Tree, target: Array, random: np.random.Generator) -> list[Lesson]:
    start = None if random.random() < 0.75 else tree.sample(1, seed=int(random.integers(2**31)))[0]
    editor, lessons, seen = sst.Editor(tree, start), [], []
    is_taught = "pieces.0.bias" in ranker.weights()
    if not is_taught:
        editor.ranker = lambda cues: np.zeros(len(cues))

    def score_cells(cues: Array) -> Array:
        seen.append(cues)
        return SCORE_CELLS(cues) if "cells.0.bias" in ranker.weights() else 2 * cues[:, 0]

    ties.ranker.score_cells = score_cells
    aim = random if random.random() < 0.5 else None
    for _ in range(GESTURES):
        gesture = next_gesture(editor.labels, target, aim)
        if gesture is None or gesture.patch.mean() < 0.0015:
            break
        if gesture.kind == "merge":
            editor.merge(gesture.a, gesture.b)
            continue
        proposal = getattr(editor, f"propose_{gesture.kind}")(gesture.a, gesture.b)
        lessons.append(lesson := lesson_of(proposal, gesture, target, seen[-1], random))
        noisy = lesson.rewards + random.normal(0, 0.15, len(lesson.rewards))
        editor.apply(proposal, None if is_taught else int(noisy.argmax()))
    return lessons


SCORE_CELLS = ranker.score_cells


def fit(
    name: str,
    cues: torch.Tensor,
    loss_of,
    lessons: list[Lesson],
    width: int,
    batch: int,
    steps: int,
) -> None:
    layers = nn.ModuleList(
        [nn.Linear(cues.shape[-1], width), nn.Linear(width, width), nn.Linear(width, 1)]
    )
    network = nn.Sequential(layers[0], nn.ReLU(), nn.Dropout(0.05), layers[1], nn.ReLU(), layers[2])
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    importance = torch.tensor([lesson.importance for lesson in lessons])
    for rows in torch.multinomial(importance, steps * batch, replacement=True).view(steps, batch):
        loss = loss_of(network(cues[rows])[..., 0], rows)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    ranker.weights().update({f"{name}.{k}": v.numpy() for k, v in layers.state_dict().items()})


def fit_cells(lessons: list[Lesson]) -> None:
    cues = torch.tensor(np.stack([lesson.cell_cues for lesson in lessons]))
    targets = torch.tensor(np.stack([lesson.cell_targets for lesson in lessons])).float()

    def loss_of(scores: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        return nn.functional.binary_cross_entropy_with_logits(scores, targets[rows])

    fit("cells", cues, loss_of, lessons, 64, 24, 4000)


def fit_pieces(lessons: list[Lesson]) -> None:
    """Regress the rewards, and raise the reward to expect from a softmax over the scores."""
    pad = nn.utils.rnn.pad_sequence
    cues = pad([torch.tensor(ranker.with_context(x.cues)).float() for x in lessons], True)
    rewards = pad([torch.tensor(x.rewards).float() for x in lessons], True, -9)

    def loss_of(scores: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        worth = rewards[rows]
        expected = (scores * 8).masked_fill(worth == -9, -1e9).softmax(1) * worth
        return ((scores - worth)[worth > -9] ** 2).mean() - expected.sum(1).mean()

    fit("pieces", cues, loss_of, lessons, 96, 64, 3000)


def main(
    bsds: Path, out: Path = typer.Option(), field: list[Path] | None = None, held_out: int = 0
) -> None:
    """The first `held_out` val images are left out, to compare rankers on."""
    torch.manual_seed(0)
    random, photo, nuclei = np.random.default_rng(0), *map(sst.load_model, ("photo", "nuclei"))
    work = [
        (photo, x) for x in (bsds_examples(bsds, "val") + bsds_examples(bsds, "train"))[held_out:]
    ]
    work += [(nuclei, x) for folder in field or () for x in sst.Study(folder).examples()]
    ranker.weights().clear()
    lessons: list[Lesson] = []
    for number in range(CELL_ROUNDS + PIECE_ROUNDS):
        lessons = [] if number == CELL_ROUNDS else lessons
        for model, example in work:
            truths = example.labels()
            tree = cached_tree(model, example.image())
            lessons += simulate(tree, truths[number % len(truths)], random)
        if number == CELL_ROUNDS - 1:
            fit_cells(lessons)
        elif number in (CELL_ROUNDS + 1, CELL_ROUNDS + PIECE_ROUNDS - 1):
            fit_pieces(lessons)
        print(f"Round {number + 1}: {len(lessons)} gestures", flush=True)
    save_file(ranker.weights(), out)


if __name__ == "__main__":
    typer.run(main)
