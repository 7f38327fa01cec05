"""A folder of images with their masks, as Cellpose, StarDist and Labelme lay one out."""

from dataclasses import dataclass
from pathlib import Path

from sst_napari.errors import InputError
from sst_napari.io.listing import find_images, list_images
from sst_napari.io.pairing import mask_files, without_masks

IMAGE_FOLDERS = ("images", "image", "imgs", "img", "raw")
MASK_FOLDERS = ("masks", "mask", "labels", "label", "gt", "ground_truth", "groundtruth", "rois")


@dataclass(frozen=True)
class Dataset:
    """The files of a folder, apart."""

    images: list[Path]
    others: list[Path]
    """Every other file beside the images or in a folder of masks."""
    reasons: dict[Path, str]
    """Why each of those beside the images is none."""


def find_dataset(folder: Path, ending: str = "") -> Dataset:
    """Find the images in a folder or in its `images/`, and the masks beside them or in `masks/`.

    Raises
    ------
    InputError
        If there are no images.
    """
    inner = {p.name.lower(): p for p in sorted(folder.iterdir())} if folder.is_dir() else {}
    source = next((inner[n] for n in IMAGE_FOLDERS if n in inner and list_images(inner[n])), folder)
    found = find_images([source])
    images, beside = without_masks(found.images, ending)
    if not images:
        parts = [path for path in inner.values() if path.is_dir() and _has_images(path)]
        if parts:
            names = " or ".join(str(path) for path in parts[:3])
            raise InputError(f"{folder} has its images in parts; choose one, such as {names}.")
        unread = next(iter(found.passed_over.items()), None)
        cause = f" ({unread[0].name}: {unread[1]})" if unread else ""
        raise InputError(f"{folder} has no images{cause}; choose a folder that has some.")
    masks = [inner[name] for name in MASK_FOLDERS if name in inner and inner[name].is_dir()]
    folders = dict.fromkeys([folder, source, *masks])
    taken = {*images, *folders}
    others = [path for part in folders for path in mask_files(part) if path not in taken]
    return Dataset(images, others, found.passed_over | beside)


def _has_images(folder: Path) -> bool:
    return any(list_images(folder / name) for name in ("", *IMAGE_FOLDERS))
