"""SAM 2.1 tiny at 1024², through transformers: the peer for gestures and for speed."""

import numpy as np
import torch
from simulated_annotator import LEVELS, MAX_GESTURES, inner_point
from torch.nn import functional
from transformers import Sam2Model
from transformers.utils import logging

from sst_napari.arrays import Array
from sst_napari.editing.patch import Point
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.backbones import as_input
from sst_napari.model.download import SAM, folder_of
from sst_napari.model.hardware import best_device
from sst_napari.pictures import resize_picture
from sst_napari.tree.regions import Regions, connected_pieces

SIDE = 1024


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

    @torch.no_grad()
    def decode(self, clicks: list[tuple[Point, int]]) -> Array:
        """One segment's logits, from its positive and negative clicks."""
        points = [
            [(x + 0.5) * SIDE / self.shape[1], (y + 0.5) * SIDE / self.shape[0]]
            for (y, x), _ in clicks
        ]
        found = self.model(
            image_embeddings=self.embeddings,
            input_points=torch.tensor([[points]], device=best_device()),
            input_labels=torch.tensor([[[sign for _, sign in clicks]]], device=best_device()),
            multimask_output=len(clicks) == 1,
        )
        best = found.pred_masks[0, 0, found.iou_scores.argmax()]
        return (
            functional.interpolate(best[None, None].float(), self.shape, mode="bilinear")[0, 0]
            .cpu()
            .numpy()
        )

    def annotate(self, picture: Array, target: Array) -> list[float]:
        """The covering after each click: the better of two readings of the uncovered pixels."""
        self.encode(picture)
        clicks: dict[int, list[tuple[Point, int]]] = {}
        logits: dict[int, Array] = {}
        labels, coverings = np.zeros_like(target), [0.0]
        while len(coverings) <= MAX_GESTURES and coverings[-1] < LEVELS[-1]:
            patches = Regions(connected_pieces(labels * (target.max() + 1) + target))
            point = inner_point(
                patches.labels == np.argmax(patches.areas * patches.means(labels != target))
            )
            for segment, sign in ((int(target[point]), 1), (int(labels[point]), 0)):
                if segment:
                    clicks.setdefault(segment, []).append((point, sign))
                    logits[segment] = self.decode(clicks[segment])
            stack = np.array(list(logits.values()))
            highest = np.array(list(logits), target.dtype)[stack.argmax(axis=0)]
            labels = highest * (stack.max(axis=0) > 0)
            apart = np.where(labels > 0, labels, connected_pieces(labels) + target.max() + 1)
            coverings.append(
                max(Overlap.of(reading, target).covering() for reading in (highest, apart))
            )
        return coverings
