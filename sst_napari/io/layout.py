"""The names of a study's folders, which no batch command may write into, and of its exports."""

from typing import Literal

IMAGES = "images"
ANNOTATIONS, CLASS_MAPS, DRAFTS, CONSENSUS = "annotations", "class_maps", "drafts", "consensus"
PRACTICE, FLAGS, RETURNED, STARTS = "practice", "flags", "returned", "starts"

Format = Literal[
    "png",
    "tiff",
    "nifti",
    "mat",
    "coco",
    "coco-polygons",
    "geojson",
    "rois",
    "probabilities",
    "staple",
]
