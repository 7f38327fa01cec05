"""SAM 2.1 tiny at 1024², through transformers: the peer for gestures and for speed.

    python benchmarks/sam_peer.py BSDS500

It counts the clicks that SAM needs on the images of `annotation.py`, from nothing and from its
automatic masks. For each, the best of several ways to prompt it is first chosen on val images.
That takes about 20 minutes on one core with bfloat16.
"""

from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
import typer
from scipy.optimize import linear_sum_assignment
from showing import show
from simulated_annotator import LEVELS, MAX_GESTURES, gestures_needed, inner_point
from torch import Tensor
from torch.nn import functional
from transformers import Sam2Model
from transformers.utils import logging

from sst_napari.arrays import Array
from sst_napari.editing.patch import Point
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.backbones import as_input
from sst_napari.model.download import SAM, folder_of
from sst_napari.model.hardware import best_device, fast_precision
from sst_napari.pictures import resize_picture
from sst_napari.study.bsds import bsds_examples
from sst_napari.tree.regions import Regions, connected_pieces

SIDE, BATCH = 1024, 12
Click = tuple[Point, int]
"""A pixel, with 1 if it is in the segment and 0 if it is not."""


@dataclass(frozen=True)
class Prompting:
    """One way to use SAM. In all, a segment's last mask is a part of its next prompt."""

    shuns_others: bool = False
    """Whether the clicks in other segments count as negative ones."""
    sees_filled: bool = False
    """Whether the annotator sees uncovered pixels as given to the highest logit."""
    stability: float | None = None
    """The least stability score of an automatic mask to start from; None starts from nothing."""

    def __str__(self) -> str:
        words = {
            "others' clicks negative": self.shuns_others,
            "gaps filled": self.sees_filled,
            f"stability {self.stability}": self.stability,
        }
        return ", ".join(word for word, is_used in words.items() if is_used) or "plain"


FROM_NOTHING = [Prompting(), Prompting(shuns_others=True)]
FROM_AUTOMATIC = [Prompting(False, *rest) for rest in product((False, True), (0.95, 0.85))]


@dataclass
class Mask:
    """One prompt set, and what SAM made of it."""

    label: int
    clicks: list[Click] = field(default_factory=list)
    logits: Tensor | None = None
    """At SAM's own 256²."""


class Sam:
    def __init__(self) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.model = Sam2Model.from_pretrained(folder_of(SAM)).eval().to(best_device())

    @torch.no_grad()
    def encode(self, picture: Array) -> None:
        self.shape = picture.shape[:2]
        self.embeddings = self.model.get_image_embeddings(
            as_input(resize_picture(picture, (SIDE, SIDE)))
        )

    def decode(self, clicks: list[Click]) -> Array:
        """One segment's logits at the image's size."""
        return self.enlarged([self.refine(clicks)])[0].cpu().numpy()

    def refine(self, clicks: list[Click], last: Tensor | None = None) -> Tensor:
        """One segment's logits at 256², from its clicks and its last logits."""
        logits, scores = self._ask([clicks], last, len(clicks) == 1)
        return logits[scores.argmax()]

    def enlarged(self, logits: list[Tensor]) -> Tensor:
        return functional.interpolate(torch.stack(logits)[None], self.shape, mode="bilinear")[0]

    def automatic_masks(self, grid: int) -> list[tuple[Mask, float]]:
        """Find the confident masks of a grid of clicks, largest first, with their stability."""
        rows, columns = (((np.arange(grid) + 0.5) * n / grid).astype(int) for n in self.shape)
        prompts, found = [[(point, 1)] for point in product(rows.tolist(), columns.tolist())], []
        for start in range(0, len(prompts), BATCH):
            logits, scores = self._ask(prompts[start : start + BATCH], None, True)
            inner, area, outer = ((logits > x).sum((1, 2)).cpu().numpy() for x in (1, 0, -1))
            for k in np.flatnonzero((scores.cpu().numpy() > 0.7) & (inner > 0)):
                mask = Mask(0, prompts[start + k // 3], logits[k])
                found.append((area[k], mask, inner[k] / outer[k]))
        return [entry[1:] for entry in sorted(found, key=lambda entry: -entry[0])]

    @torch.no_grad()
    def _ask(
        self, prompts: list[list[Click]], last: Tensor | None, several: bool
    ) -> tuple[Tensor, Tensor]:
        places = np.array([[point for point, _ in clicks] for clicks in prompts])
        places = ((places + 0.5) * SIDE / self.shape - 0.5)[..., ::-1].tolist()
        signs = [[sign for _, sign in clicks] for clicks in prompts]
        found = self.model(
            image_embeddings=self.embeddings,
            input_points=torch.tensor([places], device=best_device()),
            input_labels=torch.tensor([signs], device=best_device()),
            input_masks=None if last is None else last.clamp(-32, 32)[None, None],
            multimask_output=several,
        )
        return found.pred_masks[0].flatten(0, 1).float(), found.iou_scores.flatten().float()


def starting_masks(
    sam: Sam, automatic: list[tuple[Mask, float]], stability: float, target: Array
) -> list[Mask]:
    """Match to true segments, one to one, the stable masks that larger ones leave mostly free.

    One with no match has a label above the target's.
    """
    stable = [mask for mask, score in automatic if score >= stability]
    if not stable:
        return []
    left, masks = torch.stack([mask.logits > 0 for mask in stable]).flatten(1), []
    half, first = left.sum(1) / 2, 0
    while (fit := (left[first:].sum(1) > half[first:]).nonzero()).numel():
        first += int(fit[0])
        masks.append(replace(stable[first], clicks=list(stable[first].clicks)))
        left &= ~left[first].clone()
    inside = (sam.enlarged([mask.logits for mask in masks]) > 0).cpu().numpy()
    table = np.array([np.bincount(target[x], minlength=target.max() + 1) for x in inside])
    matches = dict(zip(*linear_sum_assignment(table, maximize=True), strict=True))
    for row, mask in enumerate(masks):
        is_matched = row in matches and table[row, matches[row]] > 0
        mask.label = int(matches[row]) if is_matched else int(target.max()) + 1 + row
    return masks


def annotate(sam: Sam, masks: list[Mask], target: Array, prompting: Prompting) -> list[float]:
    """List the covering before and after each click, by the better reading of uncovered pixels.

    A click goes to the innermost pixel of the largest error. It is positive for the right segment
    and negative for the one that held it. An unmatched automatic mask that lies mostly in the
    right segment joins it whole, as in the editor's merge.
    """
    coverings: list[float] = []
    while True:
        nearest, filled, covered = (np.zeros(target.shape, int) for _ in range(3))
        if masks:
            logits = sam.enlarged([mask.logits for mask in masks])
            highest, nearest = (x.cpu().numpy() for x in logits.max(0))
            filled, covered = np.array([mask.label for mask in masks])[nearest], highest > 0
        labels = filled * covered
        apart = np.where(covered, labels, connected_pieces(labels) + labels.max() + 1)
        coverings.append(max(Overlap.of(x, target).covering() for x in (filled, apart)))
        if len(coverings) > MAX_GESTURES or coverings[-1] >= LEVELS[-1]:
            return coverings

        seen = filled if prompting.sees_filled else labels
        patches = Regions(connected_pieces(seen * (int(target.max()) + 1) + target))
        errors = patches.areas * patches.means(seen != target)
        point = inner_point(patches.labels == errors.argmax())
        right, holder = int(target[point]), masks[nearest[point]] if seen[point] else None
        is_spare = holder is not None and holder.label > target.max()
        if is_spare and np.mean(target[seen == holder.label] == right) > 0.5:
            holder.label = right
            continue
        own = [k for k, mask in enumerate(masks) if mask.label == right]
        if not own:
            masks.append(Mask(right))
        grown = masks[max(own, key=lambda k: float(logits[k][point])) if own else -1]
        for mask, sign in ((grown, 1), (holder, 0)):
            if mask is not None:
                mask.clicks.append((point, sign))
                clicks = mask.clicks + (_shunned(mask, masks) if prompting.shuns_others else [])
                mask.logits = sam.refine(clicks, mask.logits)


def _shunned(mask: Mask, masks: list[Mask]) -> list[Click]:
    """Take the latest positive click of every other segment as a negative one."""
    others = ([p for p, sign in x.clicks if sign] for x in masks if x.label != mask.label)
    return [(points[-1], 0) for points in others if points and (points[-1], 0) not in mask.clicks]


def mean_clicks(sam: Sam, examples: list, promptings: list[Prompting], grid: int) -> Array:
    """For each prompting, the mean clicks to each of `LEVELS`."""
    needed = np.zeros((len(promptings), len(LEVELS)))
    for number, example in enumerate(examples):
        truths = example.labels()
        target = truths[number % len(truths)]
        with fast_precision():
            sam.encode(example.image())
            automatic = sam.automatic_masks(grid)
            for row, x in zip(needed, promptings, strict=True):
                masks = starting_masks(sam, automatic, x.stability, target) if x.stability else []
                row += gestures_needed(annotate(sam, masks, target, x))
    return needed / len(examples)


def main(
    bsds: Path, split: str = "test", every: int = 4, choose_on: int = 6, grid: int = 12
) -> None:
    """`choose_on` is the number of val images, and `grid` the automatic clicks along a side."""
    sam, header = Sam(), ["Covering", *(f"{level:.2f}" for level in LEVELS)]
    tried = FROM_NOTHING + FROM_AUTOMATIC
    clicks = mean_clicks(sam, bsds_examples(bsds, "val")[::-1][:choose_on], tried, grid)
    rows = [[str(x), *row] for x, row in zip(tried, clicks, strict=True)]
    show(f"Mean clicks on {choose_on} val images", header, rows, 2)

    totals = dict(zip(tried, clicks.sum(axis=1), strict=True))
    chosen = [min(group, key=totals.get) for group in (FROM_NOTHING, FROM_AUTOMATIC)]
    examples = bsds_examples(bsds, split)[::every]
    names = [f"SAM 2.1 tiny, from nothing: {chosen[0]}", f"... from automatic masks: {chosen[1]}"]
    clicks = mean_clicks(sam, examples, chosen, grid)
    rows = [[name, *row] for name, row in zip(names, clicks, strict=True)]
    show(f"Mean clicks on {len(examples)} images", header, rows, 2)


if __name__ == "__main__":
    typer.run(main)
