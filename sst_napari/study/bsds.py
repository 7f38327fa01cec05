"""The Berkeley Segmentation Dataset's layout and MATLAB files."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy import io

from sst_napari.arrays import Array
from sst_napari.errors import InputError, reading
from sst_napari.io.images import list_images
from sst_napari.study.examples import Example

SPLITS = ("train", "val", "test")


def find_bsds(folder: Path) -> Path | None:
    """The folder with `images` and `groundTruth`, given it or one of the two above it."""
    folder = folder.absolute()
    candidates = (folder, folder / "data", folder / "BSDS500" / "data")
    return next((data for data in candidates if (data / "groundTruth").is_dir()), None)


def bsds_examples(folder: Path, split: str) -> list[Example]:
    """One split, in order of file name."""
    data = find_bsds(folder)
    images = list_images(data / "images" / split) if data else []
    if data is None or not images:
        raise InputError(f"{folder} has no BSDS500 split '{split}'; choose among {SPLITS}.")
    truths = [data / "groundTruth" / split / f"{path.stem}.mat" for path in images]
    return [
        Example(path.stem, path, partial(read_truths, truth), (truth,))
        for path, truth in zip(images, truths, strict=True)
    ]


def mat_variables(path: Path) -> list[str]:
    """The names in a MATLAB file."""
    with reading(path, "a MATLAB file"):
        return [name for name, _, _ in io.whosmat(path)]


def read_truths(path: Path) -> dict[str, Array]:
    """The segmentations in a `groundTruth` file. They are numbered: the set names nobody."""
    with reading(path, "BSDS500 ground truth"):
        entries = io.loadmat(path)["groundTruth"].ravel()
        return {
            f"bsds-{number}": np.ascontiguousarray(entry["Segmentation"][0, 0], np.int32)
            for number, entry in enumerate(entries, 1)
        }


def read_ucm(path: Path) -> Array:
    """An ultrametric contour map, of shape (2H + 1, 2W + 1)."""
    with reading(path, "a ucm2 file"):
        return np.ascontiguousarray(io.loadmat(path)["ucm2"], np.float32)
