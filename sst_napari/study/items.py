"""The planes or volumes of a study's image files, each of which is annotated on its own."""

import glob
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError, reading
from sst_napari.io import version1
from sst_napari.io.calibration import Calibration
from sst_napari.io.images import ChannelAxis, LazyImage, open_image, open_images
from sst_napari.io.listing import is_one_plane
from sst_napari.study.slots import LABEL_SUFFIXES, Record


@dataclass(frozen=True)
class Item:
    """One plane, or one volume, to annotate."""

    image_id: str
    """The name of its scene, and of a label file that holds all the scene's planes."""
    path: Path
    plane: tuple[int, ...] = ()
    """Its index in the stack; for a volume, on the axes other than depth."""
    channel_axis: ChannelAxis = None
    scene: int = 0
    stands_alone: bool = False
    """Whether `image_id` names this plane alone, although it is one of a stack."""
    depth: int = 0
    """For a volume, the number of its planes."""
    depth_axis: int = 0
    """For a volume, the axis of the stack that it runs along."""
    level: int = 0
    """Of its image's pyramid. An image with fewer levels is read at its coarsest."""

    @property
    def is_volume(self) -> bool:
        """Whether it is annotated in 3D."""
        return self.depth > 0

    @property
    def id(self) -> str:
        """The stem of its label files."""
        if not self.plane or self.stands_alone:
            return self.image_id
        kind = "volume" if self.is_volume else "plane"
        return f"{self.image_id}.{kind}-{'-'.join(map(str, self.plane))}"

    @property
    def label_names(self) -> list[str]:
        """The stems that its labels are looked for under: its own, its stack's, its planes'."""
        planes = [plane.id for plane in self.planes()] if self.is_volume else []
        return list(dict.fromkeys([self.id, self.image_id, *planes]))

    @property
    def spacing(self) -> tuple[float, ...]:
        """The size of a step along each axis of its labels; all 1 unless the file has them all."""
        own = self.calibration()
        return own.spacing if len(set(own.units)) == 1 else (1.0,) * len(own.spacing)

    def planes(self) -> list[Item]:
        """List a volume's planes, in order; a plane gives itself."""
        if not self.is_volume:
            return [self]
        before, after = self.plane[: self.depth_axis], self.plane[self.depth_axis :]
        return [
            replace(self, plane=(*before, z, *after), depth=0, depth_axis=0)
            for z in range(self.depth)
        ]

    def calibration(self) -> Calibration:
        """Read the calibration of its labels, whose axes are YX or ZYX."""
        return self.open().calibration.of("ZYX" if self.is_volume else "YX")

    def open(self) -> LazyImage:
        """Open its scene, which knows the calibration and the channels' names."""
        if not self.plane:
            return open_image(self.path, self.channel_axis, self.scene).at_nearest_level(self.level)
        with reading(self.path, "an image"):
            status = self.path.stat()
        version = self.path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size
        return _open_stack(self.path, self.channel_axis, self.scene, self.level, version)

    def read(self) -> Array:
        """Read the plane, as (height, width, channels); a volume has its depth first."""
        return (
            self.open().read_volume(self.plane) if self.is_volume else self.open().read(self.plane)
        )

    def shape(self) -> tuple[int, ...]:
        """Read the shape of its labels, from the file's header."""
        return (self.depth, *self.open().shape) if self.is_volume else self.open().shape


@lru_cache(maxsize=4)
def _open_stack(
    path: Path, channel_axis: ChannelAxis, scene: int, level: int, version: object
) -> LazyImage:
    """Open a stack once for all its planes, since its header grows with them."""
    return open_image(path, channel_axis, scene).at_nearest_level(level)


def items_of(
    image_id: str, path: Path, channel_axis: ChannelAxis, volumes: bool = False, level: int = 0
) -> list[Item]:
    """List a file's planes or, with `volumes`, its z-stacks if it has any.

    A file that cannot be read gives one item, which fails when it is opened.
    """
    whole = Item(image_id, path, (), channel_axis)
    if is_one_plane(path):
        return [whole]
    try:
        images = [image.at_nearest_level(level) for image in open_images(path, channel_axis)]
    except InputError:
        return [whole]
    parts = _volumes if volumes else _planes
    return [item for image in images for item in parts(image, image.name(image_id))]


def _item_of(image: LazyImage, name: str, plane: tuple[int, ...] = ()) -> Item:
    return Item(name, image.path, plane, image.channel_axis, image.scene, level=image.level)


def _volumes(image: LazyImage, name: str) -> list[Item]:
    if (axis := image.depth_axis) is None or image.files[0] != image.path:
        return _planes(image, name)
    first, depth = _item_of(image, name), image.stack_shape[axis]
    return [replace(first, plane=at, depth=depth, depth_axis=axis) for at in image.volumes()]


def _planes(image: LazyImage, name: str) -> list[Item]:
    """List a scene's planes. Where 0.2.0 named them otherwise, names that are in use stay."""
    items = [_item_of(image, name, at) for at in image.planes()]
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


def check_same_level(size: tuple[int, int], path: Path, item: Item) -> None:
    """Refuse labels that have the size of another level of the item's pyramid, and name it."""
    image = item.open()
    if size != image.shape and size in image.levels:
        level = image.levels.index(size)
        raise InputError(
            f"{path} is the size of level {level} of {item.path}, which is read at level "
            f"{image.level}; set level = {level} in study.toml, or pass --level {level}."
        )


def check_same_image(labels: Array, record: Record, path: Path, item: Item) -> Array:
    """Refuse labels that were made for other pixels. Returns them as they lie on the item."""
    if not record.image or record.image == fingerprint(item.read()):
        return labels
    image = item.open()
    if not item.is_volume and version1.is_among(image, item.plane, [record.image]):
        return version1.upright(image, labels)
    raise InputError(
        f"{item.path} was replaced after {path} was made for it; "
        "restore the image, or remove that file and annotate it again."
    )
