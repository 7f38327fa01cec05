"""The Berkeley Segmentation Dataset's layout and MATLAB files."""

from collections.abc import Sequence
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from scipy import io

from sst_napari.arrays import Array
from sst_napari.errors import InputError, reading
from sst_napari.io.layout import ANNOTATIONS
from sst_napari.io.listing import list_images
from sst_napari.io.summary import Summary, counted
from sst_napari.numbering import renumber_from_background
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.creating import building_study
from sst_napari.study.examples import Example
from sst_napari.study.items import Item
from sst_napari.study.slots import Record
from sst_napari.study.study import Study


def find_bsds(folder: Path) -> Path | None:
    """Find the folder with `images` and `groundTruth`, given it or one of the two above it."""
    folder = folder.absolute()
    candidates = (folder, folder / "data", folder / "BSDS500" / "data")
    return next((data for data in candidates if (data / "groundTruth").is_dir()), None)


def bsds_examples(folder: Path, split: str) -> list[Example]:
    """List one split, in order of file name."""
    data = find_bsds(folder)
    images = list_images(data / "images" / split) if data else []
    if data is None or not images:
        raise InputError(f"{folder} has no BSDS500 split '{split}'; choose train, val or test.")
    truths = [data / "groundTruth" / split / f"{path.stem}.mat" for path in images]
    return [
        Example(Item(path.stem, path), partial(read_truths, truth), (truth,))
        for path, truth in zip(images, truths, strict=True)
    ]


def import_bsds(source: Path, split: str, folder: Path, progress: Progress = silent) -> Summary:
    """Make a study of one split. An image whose ground truth cannot be read is named."""
    examples, summary = bsds_examples(source, split), Summary()
    with building_study(folder) as unfinished:
        study = Study.create(unfinished, examples[0].path.parent, progress, name=f"BSDS500 {split}")
        for example in tracked(examples, "Importing segmentations", progress):
            try:
                for name, labels in example.truths().items():
                    slot = study.slot(ANNOTATIONS, name, study.item(example.name))
                    slot.write(labels, Record(annotator=name))
                    summary.count += 1
            except InputError as error:
                summary.fail(error)
    read = f"{counted(len(examples), 'image')} with {counted(summary.count, 'segmentation')}"
    summary.headline = f"Imported {read} to {folder}."
    return summary


def mat_variables(path: Path) -> list[str]:
    """List the names in a MATLAB file."""
    with reading(path, "a MATLAB file"):
        return [name for name, _, _ in io.whosmat(path)]


def read_truths(path: Path) -> dict[str, Array]:
    """Read the segmentations in a `groundTruth` file. They are numbered: the set names nobody."""
    with reading(path, "BSDS500 ground truth"):
        content = io.loadmat(path)
        truths = {
            f"bsds-{number}": np.ascontiguousarray(entry["Segmentation"][0, 0], np.int32)
            for number, entry in enumerate(content["groundTruth"].ravel(), 1)
        }
    if "unlabelled" in content:
        return {name: np.where(labels == 0, -1, labels) for name, labels in truths.items()}
    return truths


def encode_truths(truths: Sequence[Array]) -> bytes:
    """Encode a `groundTruth` file. Segments count from 1, the background too; 0 is unlabelled."""
    cells = np.empty((1, len(truths)), object)
    for index, labels in enumerate(truths):
        ranks = renumber_from_background(np.maximum(labels, -1) + 1)[1]
        cells[0, index] = {
            "Segmentation": ranks.astype(np.uint16 if ranks.max() < 2**16 else np.uint32),
            "Boundaries": _boundaries(ranks).astype(np.uint8),
        }
    marker = {"unlabelled": 0} if any(labels.min() < 0 for labels in truths) else {}
    buffer = BytesIO()
    io.savemat(buffer, {"groundTruth": cells, **marker}, do_compression=True)
    return buffer.getvalue()


def _boundaries(ranks: Array) -> Array:
    """Mark borders as BSDS500 does: pixels unlike the next right, below or both, thinned."""
    from skimage.morphology import thin

    padded = np.pad(ranks, (0, 1), "edge")
    borders = np.zeros(ranks.shape, bool)
    for other in (padded[1:, :-1], padded[:-1, 1:], padded[1:, 1:]):
        borders |= (ranks != other) & (ranks > 0) & (other > 0)
    return np.asarray(thin(borders))


def read_ucm(path: Path) -> Array:
    """Read an ultrametric contour map, of shape (2H + 1, 2W + 1)."""
    with reading(path, "a ucm2 file"):
        return np.ascontiguousarray(io.loadmat(path)["ucm2"], np.float32)
