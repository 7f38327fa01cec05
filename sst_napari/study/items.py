"""The planes of a study's image files, each of which is annotated on its own."""

from dataclasses import dataclass
from pathlib import Path

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError
from sst_napari.io.images import TIFF_SUFFIXES, ChannelAxis, open_image
from sst_napari.study.slots import Record


@dataclass(frozen=True)
class Item:
    """One plane to annotate."""

    image_id: str
    path: Path
    plane: tuple[int, ...] = ()
    channel_axis: ChannelAxis = None

    @property
    def id(self) -> str:
        """The stem of its label files."""
        return self.image_id + (".plane-" + "-".join(map(str, self.plane)) if self.plane else "")

    def read(self) -> Array:
        return open_image(self.path, self.channel_axis).read(self.plane)

    def shape(self) -> tuple[int, ...]:
        """The shape of its labels, from the file's header."""
        return open_image(self.path, self.channel_axis).shape


def items_of(image_id: str, path: Path, channel_axis: ChannelAxis) -> list[Item]:
    """List a file's planes. One that cannot be read gives one item, which fails when opened."""
    try:
        is_tiff = path.suffix.lower() in TIFF_SUFFIXES
        planes = open_image(path, channel_axis).planes() if is_tiff else [()]
    except InputError:
        planes = [()]
    return [Item(image_id, path, plane, channel_axis) for plane in planes]


def check_same_image(record: Record, path: Path, item: Item) -> None:
    """Refuse labels that were made for other pixels."""
    if record.image and record.image != fingerprint(item.read()):
        raise InputError(
            f"{item.path} was replaced after {path} was made for it; "
            "restore the image, or remove that file and annotate it again."
        )
