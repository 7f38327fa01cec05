"""Each score's name and meaning, as every table and tooltip gives them."""

from typing import NamedTuple


class Score(NamedTuple):
    """How a score is named, explained and rounded."""

    title: str
    meaning: str
    decimals: int = 3

    def show(self, value: float | None) -> str:
        """Write a value, or a dash for none."""
        return "–" if value is None else f"{value:.{self.decimals}f}"


SCORES = {
    "iou_ged": Score(
        "Energy distance",
        "Generalised energy distance, squared, with 1 − IoU of the foregrounds as the distance: "
        "whether samples vary as the readers do. 0 is best. For annotators, the others stand in "
        "for the samples, and so few of them score worse than they are.",
    ),
    "matched_iou": Score(
        "Matched IoU",
        "The mean IoU of the foregrounds when each reader is given an equal share of the samples, "
        "in the best way. Two empty masks match. 1 is best.",
    ),
    "dice": Score("Dice", "How well the foregrounds overlap, whatever the objects. 1 is best."),
    "calibration": Score(
        "Calibration",
        "Expected calibration error: how far a pixel's chance of being marked is from the share of "
        "readers who mark it, in ten bins, over the pixels that a sample or a reader marks. A "
        "total pools the bins of all images. 0 is best.",
    ),
    "iou_spread": Score(
        "IoU spread",
        "The mean 1 − IoU between two samples, or between two readers. They should be alike.",
    ),
    "sensitivity": Score(
        "Sensitivity",
        "The share of STAPLE's consensus that a reader marks, as STAPLE estimates it.",
    ),
    "marked": Score("Marked", "The share of images in which a reader marked anything.", 2),
    "object_f1": Score(
        "Object F1", "The share of objects found: a match needs an IoU above 0.5. 1 is best."
    ),
    "boundary_f": Score(
        "Boundary F", "The share of border that lies within 2 pixels of the other's. 1 is best."
    ),
    "hellinger": Score(
        "Hellinger",
        "How far the chance that two pixels share a segment is from the share of annotators who "
        "join them, over all pixel pairs. 0 is best.",
        4,
    ),
    "mri": Score(
        "MRI",
        "Matching Rand index: how close the best of 100 samples comes to each ground truth, as "
        "the share of pixel pairs they agree on. For annotators, their closest colleague. "
        "1 is best.",
    ),
    "ari": Score("ARI", "Adjusted Rand index: agreement beyond chance. 0 is chance and 1 is best."),
    "pri": Score(
        "PRI",
        "Probabilistic Rand index: the share of pixel pairs on which a segmentation agrees with a "
        "ground truth. 1 is best.",
    ),
    "covering": Score(
        "Covering", "How well each true segment overlaps its best match, by area. 1 is best."
    ),
    "voi": Score(
        "VOI",
        "Variation of information: the bits needed to get from one segmentation to the other and "
        "back. 0 is best.",
        2,
    ),
    "ged": Score(
        "GED",
        "Generalised energy distance, squared, with 1 − Rand index as the distance: whether "
        "samples vary as the annotators do. 0 is best.",
    ),
    "spread": Score(
        "Spread", "The mean VOI between two samples, or two annotators. They should be alike.", 2
    ),
    "segments": Score("Segments", "The mean number of segments in a sample or a ground truth.", 1),
}
SAW_TRUTHS = "saw the truths"
"""The mark on every score of a tree that ground truths helped to shape."""
