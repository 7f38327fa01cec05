"""The study that `serve` shows when it is given none."""

from collections.abc import Callable
from pathlib import Path

from PIL import Image
from skimage import data

from sst_napari.arrays import Array
from sst_napari.files import building, data_folder, make_folder
from sst_napari.io.layout import ANNOTATIONS, IMAGES
from sst_napari.study.slots import Record
from sst_napari.study.study import Study
from sst_napari.synthetic import scene

PHOTOS: dict[str, Callable[[], Array]] = {
    "coffee": data.coffee,
    "astronaut": data.astronaut,
    "cat": data.chelsea,
    "rocket": data.rocket,
}
"""These come with scikit-image. They are CC0, or NASA's and SpaceX's in the public domain."""
SCENES = 8
READINGS = ("every part", "objects", "house in detail", "coarse")
INSTRUCTIONS = (
    "Divide each picture into the things that you see in it. Give each thing one segment, and "
    "leave out details that you would not mention to someone else.\n\n"
    "Between 2 and 20 segments suit most pictures."
)


def demo_study() -> Path:
    """Give the demo's folder, which is made once and keeps what is done in it.

    Its photos wait for annotators. Its generated scenes have generated annotations, so that there
    is some agreement to look at.
    """
    folder = data_folder() / "demo"
    if (folder / IMAGES).is_dir():
        return folder
    with building(folder) as unfinished:
        make_folder(unfinished / IMAGES)
        study = Study(unfinished)
        study.configure(
            name="Demo study",
            instructions=INSTRUCTIONS,
            model="offline",
            unassisted_share=0,
            classes=["sky", "ground", "plant", "animal or person", "object"],
        )
        for name, photo in PHOTOS.items():
            _add(study, name, photo())
        for seed in range(SCENES):
            picture, truths = scene(seed)
            _add(study, name := f"scene {seed + 1}", picture)
            for place, reading in enumerate(READINGS):
                if place != seed % len(READINGS):
                    slot = study.slot(
                        ANNOTATIONS, f"Generated, {reading}", Study(unfinished).item(name)
                    )
                    slot.write(truths[reading], Record())
    return folder


def _add(study: Study, name: str, picture: Array) -> None:
    Image.fromarray(picture).save(study.folder / IMAGES / f"{name}.png", compress_level=1)
