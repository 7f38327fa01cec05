"""PNG, JPEG and the other everyday formats, which can only be decoded whole."""

import io
import struct
from functools import lru_cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from sst_napari.arrays import Array
from sst_napari.errors import MAX_PIXELS, InputError, check_pixels
from sst_napari.io.calibration import from_dots_per_inch
from sst_napari.io.formats.stored import Key, Stored, from_frames
from sst_napari.io.samples import is_display_table, to_rgb

KINDS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF", "TIFF")
ANIMATED = ("PNG", "GIF", "WEBP", "AVIF")
"""Further frames of the others are previews and depth maps."""
JPEG_START = b"\xff\xd8\xff"
JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
"""The markers of the segment that gives a JPEG's size."""
TRUE_SIZE = "true size"


def open_picture(path: Path) -> Image.Image:
    """Open a file with Pillow, under this package's limit on pixels in place of Pillow's.

    `Image.open` applies Pillow's limit, which is one setting for the whole process, so this
    calls the format's own class. Of a JPEG past that limit, only the metadata can be used.
    """
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(JPEG_START) and (stand_in := _large_jpeg(path)):
        return stand_in
    for register in (Image.preinit, Image.init):
        register()
        for kind in ("TGA",) if path.suffix.lower() == ".tga" else KINDS:
            make, accepts = Image.OPEN.get(kind, (None, None))
            if make and (accepts is None or accepts(start) is True):
                picture = make(str(path), None)  # type: ignore[arg-type]  # It takes a path too.
                try:
                    check_pixels(path, picture.height, picture.width)
                except InputError:
                    picture.close()
                    raise
                return picture
    raise ValueError("it does not begin as an image does")


def _large_jpeg(path: Path) -> Image.Image | None:
    """Stand in for a JPEG past Pillow's limit with one pixel that has the same metadata."""
    with path.open("rb") as file:
        file.seek(2)
        while len(head := file.read(9)) == 9 and head[0] == 0xFF and head[1] not in JPEG_FRAMES:
            file.seek(int.from_bytes(head[2:4]) - 7, io.SEEK_CUR)
        end = file.tell()
    if len(head) < 9 or head[0] != 0xFF:
        return None
    height, width = struct.unpack(">HH", head[5:])
    check_pixels(path, height, width)
    if height * width <= (Image.MAX_IMAGE_PIXELS or MAX_PIXELS):
        return None
    content = bytearray(path.read_bytes())
    content[end - 4 : end] = struct.pack(">HH", 1, 1)
    picture = Image.open(io.BytesIO(content))
    picture.info[TRUE_SIZE] = height, width
    return picture


def read_headers(path: Path) -> list[Stored]:
    """Describe a picture. The frames of an animation are a time series."""
    with open_picture(path) as picture:
        count = getattr(picture, "n_frames", 1) if picture.format in ANIMATED else 1
        has_table = picture.mode == "P" and is_display_table(_palette(picture))
        is_grey = has_table or picture.mode in ("1", "L", "LA", "F") or picture.mode[0] == "I"
        if picture.format == "PNG":
            with path.open("rb") as file:
                is_grey = is_grey or file.read(26)[25] == 4  # Pillow calls 16-bit LA "RGBA".
        frame = (*picture.info.get(TRUE_SIZE, picture.size[::-1]), 1 if is_grey else 3)
        steps = from_dots_per_inch(*map(float, picture.info.get("dpi", (0, 0))))
        # Pillow would decode a whole PNG to look for EXIF behind its pixels, where none belongs.
        exif = Image.Image.getexif(picture)
        orientation = exif.get(ExifTags.Base.Orientation, 1)
    decode = partial(_decode, path, is_grey, count > 1)
    remembered = lru_cache(maxsize=1)(decode)

    def read(level: int, key: Key) -> Array:
        if count > 1:
            return from_frames(lambda index: remembered(index)[key[1:]], [count], key)
        is_whole = np.broadcast_to(0, frame)[key].shape == frame
        return decode(0) if is_whole else remembered(0)[key].copy()

    axes, shape = ("TYXS", (count, *frame)) if count > 1 else ("YXS", frame)
    return [
        Stored(
            axes,
            (shape,),
            read,
            steps=steps,
            colour_space="" if is_grey else "RGB",
            orientation=orientation if orientation in range(1, 9) else 1,
            is_joined=count > 1,
        )
    ]


def _palette(picture: Image.Image) -> Array:
    """Read the colours from the header; `getpalette` would decode the pixels."""
    if picture.palette is None:
        return np.zeros((0, 3), np.uint8)
    mode, data = picture.palette.getdata()
    return np.frombuffer(bytes(data), np.uint8).reshape(-1, 4 if mode[-1] in "AX" else 3)[:, :3]


def _decode(path: Path, is_grey: bool, is_animated: bool, index: int) -> Array:
    with open_picture(path) as picture:
        if TRUE_SIZE in picture.info:
            samples = np.atleast_3d(imagecodecs.jpeg8_decode(path.read_bytes()))
            return to_rgb(~samples, "CMYK") if picture.mode == "CMYK" else samples
        if not is_animated and picture.mode != "P" and picture.format in ("PNG", "JPEG2000"):
            # Pillow would cut 16-bit colour down to 8 bits.
            codec = imagecodecs.png_decode if picture.format == "PNG" else imagecodecs.jpeg2k_decode
            return np.atleast_3d(codec(path.read_bytes()))[..., : 1 if is_grey else 3]
        if not is_grey:
            picture.seek(index)
            return np.asarray(picture.convert("RGBA" if picture.mode == "P" else "RGB"))[..., :3]
        table = _palette(picture)
        picture.seek(index)
        if picture.mode in ("RGB", "RGBA"):  # Pillow gives a GIF's later frames in colour.
            return _indices(np.asarray(picture)[..., :3], table)[..., None]
        return np.atleast_3d(np.asarray(picture))[..., :1]


def _indices(colours: Array, table: Array) -> Array:
    """Look colours up in the display table that gave them."""
    if not len(table):
        return colours[..., 0]
    weights = np.array([1 << 16, 1 << 8, 1])
    codes, firsts = np.unique(table @ weights, return_index=True)
    places = np.searchsorted(codes, colours @ weights).clip(max=len(codes) - 1)
    return np.asarray(firsts[places], np.uint8)
