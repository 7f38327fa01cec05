"""A study's folders, which no other command may write into, and the formats of its exports."""

from pathlib import Path
from typing import Literal

from sst_napari.errors import InputError

IMAGES = "images"
ANNOTATIONS, CLASS_MAPS, DRAFTS, CONSENSUS = "annotations", "class_maps", "drafts", "consensus"
PRACTICE, FLAGS, RETURNED, STARTS = "practice", "flags", "returned", "starts"
SETTINGS_FILE = "study.toml"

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


def check_outside_study(folder: Path) -> None:
    """Refuse to write results among a study's images, or among its people's work.

    A result beside its image would give the two one stem, and part the image from its labels.
    """
    folder = folder.resolve()
    for inner in (folder, folder.parent):
        is_in_study = (inner.parent / IMAGES).is_dir()
        if is_in_study and inner.name in (ANNOTATIONS, CLASS_MAPS, CONSENSUS, DRAFTS, PRACTICE):
            raise InputError(f"{folder} holds people's work in a study; choose another --out.")
    beside = (SETTINGS_FILE, ANNOTATIONS, DRAFTS)
    if folder.name == IMAGES and any(folder.with_name(name).exists() for name in beside):
        raise InputError(f"{folder} holds the images of a study; choose another --out.")
