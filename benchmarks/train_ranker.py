"""Train the editor's network on simulated gestures.

    python benchmarks/train_ranker.py BSDS500 --field NUCLEI --out ranker.safetensors

It uses BSDS500's train and val images with `photo`, and each study given as --field with `nuclei`.
Each round edits with what the rounds before have learned, so that the network learns from its own
mistakes.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import typer
from safetensors.numpy import save_file
from safetensors.torch import load_file
from scipy import sparse
from scipy.special import expit
from simulated_annotator import Gesture, next_gesture
from torch import Tensor
from torch.nn import functional

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.editing.candidates import Reading
from sst_napari.editing.ranker import LAYERS, score_cells, shipped_weights
from sst_napari.editing.ties import GUESS_CUES
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.cache import cached_tree
from sst_napari.model.hardware import feature_type
from sst_napari.study.bsds import bsds_examples

CUES, WIDTH = 107, 64
BATCH, RATE, FLOAT = 16, 4e-3, feature_type()
STEPS, REMEMBERED = 550, 32_000
"""The steps of a round for each round so far, and how many gestures are learned from at a time."""
JITTER = 0.08
"""The spread of an offset to each cue, without which the network knows a gesture by heart."""
LARGEST_FIELD = 520**2
GESTURES, GOOD_ENOUGH = (4, 22), 0.92
"""The least and the most gestures on one image, and the covering at which it is left."""
Work = tuple[sst.Tree, list[Array]]
"""A tree, and the truths of its image."""


@dataclass
class Lesson:
    """One move or split. The arrays have a row for each cell of the segment."""

    cues: Array
    links: dict[str, sparse.csr_array]
    meant: Array
    """The cell's area in the segment that was meant, as a share of all such area."""
    spoiled: Array
    """Its other area, likewise. Pixels that were wrong already count half."""
    importance: float


class Pupil(sst.Editor):
    """An editor that keeps its last reading."""

    def _read(self, *arguments) -> Reading:
        self.reading = super()._read(*arguments)
        return self.reading


def lesson_of(reading: Reading, gesture: Gesture, target: Array) -> Lesson:
    patch = reading.ties.patch
    is_meant = target[patch.grid] == target[gesture.b]
    costs = np.where(gesture.right[patch.grid], 1.0, 0.5 * (target[patch.grid] >= 0)) * ~is_meant
    meant, spoiled = (
        np.bincount(patch.cells.labels.ravel(), x.ravel())[patch.in_source].astype(np.float32)
        for x in (is_meant, costs)
    )
    importance = min(meant.sum() / reading.ties.whole, 0.05) ** 0.3
    cues = reading.cues.astype(np.float16)
    return Lesson(cues, reading.links, meant / meant.sum(), spoiled / meant.sum(), importance)


def simulate(work: Work, is_taught: bool, random: np.random.Generator) -> list[Lesson]:
    """Mend one segmentation. Until the network is taught, take the piece that mends the most."""
    tree, target = work[0], work[1][random.integers(len(work[1]))]
    start = tree.segmentation(expit(random.normal(0, 0.9)))
    if random.random() < 0.06:  # A researcher's own tree has no evidence, or only some.
        boundary = tree.evidence.boundary if random.random() < 0.5 else None
        evidence = replace(tree.evidence, affinities=None, boundary=boundary)
        tree = sst.Tree(tree.regions, tree.children, tree.marginals, evidence=evidence)
    editor, lessons = Pupil(tree, start), []
    aim = random if random.random() < 0.35 else None
    for count in range(GESTURES[1]):
        gesture = next_gesture(editor.labels, target, aim)
        is_good = Overlap.of(editor.labels, target).covering() > GOOD_ENOUGH
        if gesture is None or (is_good and count >= GESTURES[0]):
            break
        if gesture.kind == "merge":
            editor.merge(gesture.a, gesture.b)
            continue
        proposal = getattr(editor, f"propose_{gesture.kind}")(gesture.a, gesture.b)
        lessons.append(lesson := lesson_of(editor.reading, gesture, target))
        if not is_taught:
            patch, gains = editor.reading.ties.patch, lesson.meant - lesson.spoiled
            best = np.argmax([piece.cells[patch.in_source] @ gains for piece in proposal.pieces])
            proposal = replace(proposal, best=int(best))
        editor.apply(proposal)
    return lessons


class Diagonal:
    """Sparse matrices along a diagonal, to multiply tensors by."""

    def __init__(self, blocks: list[sparse.csr_array]) -> None:
        widths, sizes = np.cumsum([(0, 0), *((x.shape[1], x.nnz) for x in blocks)], axis=0).T
        columns = np.concatenate([x.indices + at for x, at in zip(blocks, widths, strict=False)])
        starts = np.concatenate([x.indptr[:-1] + at for x, at in zip(blocks, sizes, strict=False)])
        entries = np.concatenate([x.data for x in blocks]), columns, np.r_[starts, sizes[-1]]
        matrix = sparse.csr_array(entries, (len(starts), widths[-1]))
        self.sides = [
            (torch.tensor(x.indices), torch.tensor(x.indptr[:-1]), torch.tensor(x.data).to(FLOAT))
            for x in (matrix, matrix.T.tocsr())
        ]

    def __matmul__(self, values: Tensor) -> Tensor:
        return Product.apply(self, values)

    def times(self, values: Tensor, transposed: bool) -> Tensor:
        columns, starts, entries = self.sides[transposed]
        return functional.embedding_bag(
            columns, values.contiguous(), starts, mode="sum", per_sample_weights=entries
        )


class Product(torch.autograd.Function):
    """`Diagonal @ Tensor`, which is three times as fast as with torch's sparse tensors."""

    @staticmethod
    def forward(context, matrix: Diagonal, values: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix.times(values.detach(), False)

    @staticmethod
    def backward(context, slopes: Tensor) -> tuple[None, Tensor]:
        return None, context.matrix.times(slopes, True)


def filler(lessons: list[Lesson]) -> Lesson:
    """Round up a batch's sizes with an empty lesson: torch compiles a product for each size."""
    leaves, cells = -np.sum([x.links["leaves"].shape for x in lessons], axis=0) % (256, 512)
    shapes = {"near": (2 * cells, cells), "leaves": (leaves, cells), "kin": (3 * leaves, leaves)}
    shapes |= {"focus": (4, cells), "to_leaves": (leaves, 1), "to_cells": (cells, leaves)}
    links = {name: sparse.csr_array(shape, dtype=np.float32) for name, shape in shapes.items()}
    return Lesson(np.zeros((cells, CUES), np.float16), links, *np.zeros((2, cells), np.float32), 0)


def loss_of(weights: dict[str, Tensor], lessons: list[Lesson], guessed: Array) -> Tensor:
    """Cross-entropy and 1 - IoU, each relative to the size of the piece."""
    lessons, guessed = [*lessons, filler(lessons)], np.r_[guessed, False]
    sizes = [len(x.cues) for x in lessons]
    cues = torch.from_numpy(np.concatenate([x.cues for x in lessons])).to(FLOAT)
    owners = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    cues += (JITTER * torch.randn(len(sizes), CUES, dtype=FLOAT))[owners]
    cues[:, -GUESS_CUES:] *= torch.from_numpy(guessed)[owners, None]
    links = {name: Diagonal([x.links[name] for x in lessons]) for name in lessons[0].links}
    rounded = {name: x.to(FLOAT) for name, x in weights.items()}
    logits = score_cells(rounded, links, cues, torch.mm, torch.relu).float()
    meant = torch.from_numpy(np.concatenate([x.meant for x in lessons]))
    spoiled = torch.from_numpy(np.concatenate([x.spoiled for x in lessons]))
    surprise = meant * functional.softplus(-logits) + spoiled * functional.softplus(logits)
    per_cell = torch.stack([surprise, logits.sigmoid() * meant, logits.sigmoid() * spoiled], 1)
    surprise, mended, harmed = torch.zeros(len(sizes), 3).index_add(0, owners, per_cell).T
    return (0.5 * surprise / (1 + harmed.detach()) + 1 - mended / (1 + harmed))[:-1].mean()


def fresh_weights() -> dict[str, Tensor]:
    def matrix(rows: int, columns: int = WIDTH, gain: float = 1.0) -> Tensor:
        return torch.randn(rows, columns) * gain / rows**0.5

    weights = {"cues": matrix(CUES, 2 * WIDTH), "cues.bias": torch.zeros(2 * WIDTH)}
    weights |= {"start": matrix(2 * WIDTH), "score": matrix(WIDTH, 1, 0.3)}
    for layer in range(LAYERS):
        for name, kinds in {"own": 1, "near": 2, "kin": 3, "focus": 4, "out": 1}.items():
            weights[f"{layer}.{name}"] = matrix(kinds * WIDTH, gain=0.4)
        weights[f"{layer}.bias"] = torch.zeros(WIDTH)
    return weights


class Learner:
    """The weights and their optimisers. The editor works with whatever it has learned so far."""

    def __init__(self, weights: dict[str, Tensor], steps: int) -> None:
        self.weights = {name: x.requires_grad_() for name, x in weights.items()}
        self.steps, self.taken = steps, 0
        matrices = [x for x in weights.values() if x.ndim == 2 and x.shape[1] > 1]
        others = [x for x in weights.values() if x.ndim == 1 or x.shape[1] == 1]
        self.optimisers = [
            torch.optim.Muon(matrices, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0),
        ]
        self.share()

    def learn(self, lessons: list[Lesson], steps: int, random: np.random.Generator) -> float:
        """Take some steps, and return their mean loss."""
        importance, total = np.array([x.importance for x in lessons]), 0.0
        for rows in random.choice(len(lessons), (steps, BATCH), p=importance / importance.sum()):
            self.taken += 1
            rate = RATE * min(self.taken / 50, 1, 0.02 + 1.6 * (1 - self.taken / self.steps))
            batch = [lessons[row] for row in rows]
            loss = loss_of(self.weights, batch, random.random(BATCH) < 0.55)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
                optimiser.zero_grad()
            total += loss.item()
        self.share()
        return total / steps

    def share(self) -> None:
        shipped_weights().clear()
        shipped_weights().update({k: x.detach().numpy().copy() for k, x in self.weights.items()})


def scenes(bsds: Path, splits: list[str]) -> list[Work]:
    """Each photo upright and on its side, where the model errs more, as it does on new photos."""
    photo, work = sst.load_model("photo"), []
    for example in (x for split in splits for x in bsds_examples(bsds, split)):
        upright = [example.image(), *example.labels()]
        for turns in (0, 1):
            image, *truths = (np.rot90(x, turns).copy() for x in upright)
            work.append((cached_tree(photo, image), truths))
    return work


def fields(studies: list[Path]) -> list[Work]:
    """Predict the planes and volumes of some studies, but for large ones, which are slow."""
    nuclei = sst.load_model("nuclei")
    examples = [(x, x.labels()) for folder in studies for x in sst.Study(folder).examples()]
    return [
        (nuclei.predict_example(example), truths)
        for example, truths in examples
        if example.is_volume or truths[0].size <= LARGEST_FIELD
    ]


def train(work: list[Work], rounds: int, start: Path | None, out: Path) -> None:
    """Simulate and learn in turns. The weights are written after each round."""
    torch.manual_seed(0)
    random, lessons = np.random.default_rng(0), []
    steps = STEPS * np.arange(1, rounds + 1)
    learner = Learner(load_file(start) if start else fresh_weights(), steps.sum())
    for number in range(rounds):
        for index in random.permutation(len(work)):
            lessons += simulate(work[index], bool(number or start), random)
        lessons = lessons[-REMEMBERED:]
        loss = learner.learn(lessons, steps[number], random)
        print(f"Round {number + 1}: {len(lessons)} gestures, loss {loss:.3f}", flush=True)
        save_file(shipped_weights(), out)


def main(
    bsds: Path,
    out: Path = typer.Option(),
    field: list[Path] | None = None,
    val: bool = typer.Option(True, help="Train on val too. Leave it out to compare networks on."),
    start: Path | None = typer.Option(None, help="Weights to go on from."),
    rounds: int = 6,
) -> None:
    work = scenes(bsds, ["train", "val"] if val else ["train"]) + fields(field or [])
    train(work, rounds, start, out)


if __name__ == "__main__":
    typer.run(main)
