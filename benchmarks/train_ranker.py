"""Train the editor's network on simulated gestures.

    python benchmarks/train_ranker.py BSDS500 --field NUCLEI --out ranker.safetensors

It uses BSDS500's train images and every other val image with `photo`, and each study given as
--field with `nuclei`. The rest of val is left to compare networks on. Each round edits with what
the rounds before have learned, so that the network learns from its own mistakes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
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
from sst_napari.editing.ranker import LAYERS, run_stage, shipped_weights
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.cache import cached_tree
from sst_napari.model.hardware import feature_type
from sst_napari.model.training.views import scene_view, working_view
from sst_napari.study.bsds import bsds_examples
from sst_napari.study.examples import Example

CUES, WIDTH, SHOWN = {"first": 104, "second": 24}, 64, 24
"""The inputs of each stage, the numbers in a cell, and those that it shows to distant cells."""
BATCH, RATE, FLOAT = 16, 1.5e-3, feature_type()
SURPRISE = 0.08
"""The weight of cross-entropy beside 1 - IoU. More of it chooses worse pieces."""
IMAGES, STEPS, REMEMBERED = 600, 1800, 50_000
"""The images and the most steps of a round, and how many gestures are learned from at a time."""
VIEWS = (0, 1), (1, 3), (2, 2), (3, 0), (4, 1), (5, 3), (0, 0)
"""Each is the number of a `scene_view`, and its quarter turns."""
JITTER = 0.08
"""The spread of an offset to each cue, without which the network knows a gesture by heart."""
LARGEST_FIELD, PLANE_TURNS, VOLUME_TURNS = 520**2, 2, 16
"""The most pixels in a field, and how often a plane and a volume count among the views."""
GESTURES, GOOD_ENOUGH = (4, 22), 0.92
"""The least and the most gestures on one image, and the covering at which it is left."""
Work = Callable[[], tuple[sst.Tree, list[Array]]]
"""Gives a tree, and the truths of its image."""


@dataclass
class Lesson:
    """One move or split. The arrays have a row for each cell of the segment."""

    cues: Array
    """Those of both stages, side by side."""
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
    cues = np.hstack([reading.cues, reading.guess_cues]).astype(np.float16)
    return Lesson(cues, reading.links, meant / meant.sum(), spoiled / meant.sum(), importance)


def simulate(
    tree: sst.Tree, truths: list[Array], is_taught: bool, random: np.random.Generator
) -> list[Lesson]:
    """Mend one segmentation. Until the network is taught, take the piece that mends the most."""
    target = truths[random.integers(len(truths))]
    start = tree.segmentation(expit(random.normal(0, 0.9)))
    if (lot := random.random()) < 0.1:  # An earlier release's tree, or a researcher's, has less.
        evidence = replace(tree.evidence, appearance=())
        evidence = replace(evidence, affinities=None) if lot < 0.05 else evidence
        evidence = replace(evidence, boundary=None) if lot < 0.025 else evidence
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
    shapes["sight"] = 4 * cells, cells
    links = {name: sparse.csr_array(shape, dtype=np.float32) for name, shape in shapes.items()}
    cues = np.zeros((cells, sum(CUES.values())), np.float16)
    return Lesson(cues, links, *np.zeros((2, cells), np.float32), 0)


def loss_of(weights: dict[str, Tensor], lessons: list[Lesson]) -> Tensor:
    """Sum cross-entropy and 1 - IoU, each relative to the size of the piece, over both stages."""
    lessons = [*lessons, filler(lessons)]
    sizes = [len(x.cues) for x in lessons]
    cues = torch.from_numpy(np.concatenate([x.cues for x in lessons])).to(FLOAT)
    owners = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    cues += (JITTER * torch.randn(len(sizes), cues.shape[1], dtype=FLOAT))[owners]
    links = {name: Diagonal([x.links[name] for x in lessons]) for name in lessons[0].links}
    rounded = {name: x.to(FLOAT) for name, x in weights.items()}
    meant = torch.from_numpy(np.concatenate([x.meant for x in lessons]))
    spoiled = torch.from_numpy(np.concatenate([x.spoiled for x in lessons]))
    cells, losses = 0, []
    for stage, own in zip(CUES, cues.split([*CUES.values()], dim=1), strict=True):
        cells, logits = run_stage(stage, rounded, links, own, cells, torch.mm, torch.relu)
        logits = logits.float()
        surprise = meant * functional.softplus(-logits) + spoiled * functional.softplus(logits)
        per_cell = torch.stack([surprise, logits.sigmoid() * meant, logits.sigmoid() * spoiled], 1)
        surprise, mended, harmed = torch.zeros(len(sizes), 3).index_add(0, owners, per_cell)[:-1].T
        missed = 1 - mended / (1 + harmed)
        losses.append((missed + SURPRISE * surprise / (1 + harmed.detach())).mean())
    return 0.3 * losses[0] + losses[1]


def fresh_weights() -> dict[str, Tensor]:
    def matrix(rows: int, columns: int = WIDTH, gain: float = 1.0) -> Tensor:
        return torch.randn(rows, columns) * gain / rows**0.5

    weights = {}
    for stage, count in CUES.items():
        hidden = 2 * WIDTH if count > WIDTH else WIDTH
        own = {"cues": matrix(count, hidden), "bias": torch.zeros(hidden)}
        own |= {"start": matrix(hidden), "score": matrix(WIDTH, 1, 0.3)}
        for k in range(LAYERS):
            for name, kinds in {"own": 1, "near": 2, "kin": 3, "focus": 4, "out": 1}.items():
                own[f"{k}.{name}"] = matrix(kinds * WIDTH, gain=0.4)
            own |= {f"{k}.shown": matrix(WIDTH, SHOWN), f"{k}.sight": matrix(4 * SHOWN, gain=0.4)}
            own[f"{k}.bias"] = torch.zeros(WIDTH)
        weights |= {f"{stage}.{name}": x for name, x in own.items()}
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
            loss = loss_of(self.weights, [lessons[row] for row in rows])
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


def scenes(bsds: Path) -> list[Work]:
    """List views of the photos. On turned ones the model errs as it does on new photos."""
    photo = sst.load_model("photo")

    def load(seed: int, example: Example, number: int, turns: int) -> tuple[sst.Tree, list[Array]]:
        whole = working_view(example.image(), example.labels(), None)
        view = scene_view(whole, number, np.random.default_rng([seed, number]))
        image, *truths = (np.rot90(x, turns).copy() for x in (view.picture, *view.truths))
        return cached_tree(photo, image), truths

    train, val = (bsds_examples(bsds, split) for split in ("train", "val"))
    used = [*enumerate(train), *list(enumerate(val, len(train)))[1::2]]
    return [partial(load, *numbered, *view) for numbered in used for view in VIEWS]


def fields(studies: list[Path]) -> list[Work]:
    """List the planes and volumes of some studies, but for large ones, which are slow."""
    nuclei = sst.load_model("nuclei")

    @cache
    def load(example: Example) -> tuple[sst.Tree, list[Array]]:
        return nuclei.predict_example(example), example.labels()

    return [
        partial(load, example)
        for folder in studies
        for example in sst.Study(folder).examples()
        if example.is_volume or example.labels()[0].size <= LARGEST_FIELD
        for _ in range(VOLUME_TURNS if example.is_volume else PLANE_TURNS)
    ]


def train(work: list[Work], rounds: int, start: Path | None, out: Path) -> None:
    """Simulate and learn in turns. The weights are written after each round."""
    torch.manual_seed(0)
    random, lessons = np.random.default_rng(0), []
    steps = np.minimum(STEPS // 4 * np.arange(1, rounds + 1), STEPS)
    learner = Learner(load_file(start) if start else fresh_weights(), steps.sum())
    order = (index for _ in range(rounds) for index in random.permutation(len(work)))
    for number in range(rounds):
        for index in islice(order, IMAGES):
            lessons += simulate(*work[index](), bool(number or start), random)
        lessons = lessons[-REMEMBERED:]
        loss = learner.learn(lessons, steps[number], random)
        print(f"Round {number + 1}: {len(lessons)} gestures, loss {loss:.3f}", flush=True)
        save_file(shipped_weights(), out)


def main(
    bsds: Path,
    out: Path = typer.Option(),
    field: list[Path] | None = None,
    start: Path | None = typer.Option(None, help="Weights to go on from."),
    rounds: int = 18,
) -> None:
    train(scenes(bsds) + fields(field or []), rounds, start, out)


if __name__ == "__main__":
    typer.run(main)
