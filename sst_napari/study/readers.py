"""Several readers' masks: how well the others foresee each one, and how reliable each is."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from sst_napari.arrays import Array
from sst_napari.metrics.masks import as_cells, as_marks, calibration_error, score_readers
from sst_napari.metrics.overlap import Overlap
from sst_napari.metrics.segmentations import mean_scores
from sst_napari.metrics.staple import estimate_staple

READER_SCORES = ("iou_ged", "matched_iou", "dice", "calibration", "sensitivity", "marked")
EVERYONE = "all readers"


@dataclass
class Readings:
    """The scores of each reader against the others, over the images that are added."""

    rows: dict[tuple[bool, str], list[dict[str, float]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    bins: dict[tuple[bool, str], list[Array]] = field(default_factory=lambda: defaultdict(list))
    """Both by whether they are one reader's, and the name; each image has one entry."""

    @property
    def images(self) -> int:
        """How many were added."""
        return len(self.rows.get((False, EVERYONE), ()))

    def add(self, truths: dict[str, Array]) -> None:
        """Score one image's masks, by reader."""
        masks = [as_marks(truth) for truth in truths.values()]
        rows, bins = score_readers(masks)
        cells, areas = as_cells(*masks)
        staple = estimate_staple(np.array(cells), areas)
        for index, (name, own) in enumerate(zip(truths, masks, strict=True)):
            overlaps = (Overlap.of(own, other) for other in masks if other is not own)
            if dices := [overlap.dice() for overlap in overlaps if overlap.has_objects]:
                rows[index]["dice"] = float(np.mean(dices))
            if staple.chances.max() >= 0.5:
                rows[index]["sensitivity"] = float(staple.sensitivities[index])
            rows[index]["marked"] = float(own.max() > 0)
            self.rows[True, name].append(rows[index])
            self.bins[True, name].append(bins[index])
        self.rows[False, EVERYONE].append(mean_scores(rows))
        self.bins[False, EVERYONE].append(np.sum(bins, axis=0))

    def means(self) -> list[tuple[str, int, dict[str, float]]]:
        """List each name with its number of images and its mean scores, all readers' first."""
        return [
            (key[1], len(rows), mean_scores(rows) | calibration_error(np.sum(self.bins[key], 0)))
            for key, rows in sorted(self.rows.items())
        ]
