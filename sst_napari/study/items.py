"""The planes of a study's image files, each of which is annotated on its own."""

import glob
from dataclasses import dataclass, replace
from pathlib import Path

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError
from sst_napari.io import version1
from sst_napari.io.images import ChannelAxis, LazyImage, open_image, open_images
from sst_napari.io.listing import is_one_plane
from sst_napari.study.slots import LABEL_SUFFIXES, Record


@dataclass(frozen=True)
class Item:
    """One plane to annotate."""

    image_id: str
    """The name of its scene, and of a label file that holds all the scene's planes."""
    path: Path
    plane: tuple[int, ...] = ()
    channel_axis: ChannelAxis = None
    scene: int = 0
    stands_alone: bool = False
    """Whether `image_id` names this plane alone, although it is one of a stack."""

    @property
    def id(self) -> str:
        """The stem of its label files."""
        if not self.plane or self.stands_alone:
            return self.image_id
        return f"{self.image_id}.plane-{'-'.join(map(str, self.plane))}"

    def open(self) -> LazyImage:
        """Open its scene, which knows the calibration and the channels' names."""
        return open_image(self.path, self.channel_axis, self.scene)

    def read(self) -> Array:
        """Read the plane, as (height, width, channels)."""
        return self.open().read(self.plane)

    def shape(self) -> tuple[int, ...]:
        """The shape of its labels, from the file's header."""
        return self.open().shape


def items_of(image_id: str, path: Path, channel_axis: ChannelAxis) -> list[Item]:
    """List a file's planes. One that cannot be read gives one item, which fails when opened."""
    whole = Item(image_id, path, (), channel_axis)
    if is_one_plane(path):
        return [whole]
    try:
        images = open_images(path, channel_axis)
    except InputError:
        return [whole]
    return [item for image in images for item in _planes(image, image.name(image_id))]


def _planes(image: LazyImage, name: str) -> list[Item]:
    """Version 1 saw less of some files and more of others. Its labels keep their items."""
    items = [Item(name, image.path, at, image.channel_axis, image.scene) for at in image.planes()]
    if image.files[0] != image.path:
        return items if any(label_files_named(image.path, item.id) for item in items) else []
    if image.stored.is_joined and any(map(_is_flat, label_files_named(image.path, name))):
        names = [name, *(item.id for item in items[1:])]
        return [
            replace(x, image_id=n, stands_alone=True) for x, n in zip(items, names, strict=True)
        ]
    return items


def label_files_named(image: Path, stem: str) -> list[Path]:
    """List anyone's label files with this stem, in the study that holds an image."""
    study = image.parent.parent
    return [p for suffix in LABEL_SUFFIXES for p in study.glob(f"*/*/{glob.escape(stem)}{suffix}")]


def _is_flat(labels: Path) -> bool:
    try:
        return is_one_plane(labels) or not open_image(labels).stack_shape
    except InputError:
        return False


def check_same_image(labels: Array, record: Record, path: Path, item: Item) -> Array:
    """Refuse labels that were made for other pixels. Returns them as they lie on the item."""
    if not record.image:
        return labels
    image = item.open()
    if record.image == fingerprint(image.read(item.plane)):
        return labels
    if version1.is_among(image, item.plane, [record.image]):
        return version1.upright(image, labels)
    raise InputError(
        f"{item.path} was replaced after {path} was made for it; "
        "restore the image, or remove that file and annotate it again."
    )
