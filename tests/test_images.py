"""Files as people save them give the plain picture, or a message that names the cause."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from making import save
from PIL import Image

import sst_napari as sst
from sst_napari.io.images import open_image
from sst_napari.io.listing import list_images
from sst_napari.io.planes import as_plane, to_colour


def opaque(array):
    return np.dstack([array, np.full(array.shape[:2], np.iinfo(array.dtype).max, array.dtype)])


def tiff(array, **options):
    return "tif", lambda path: tifffile.imwrite(path, array, **options)


def png(array):
    return "png", lambda path: path.write_bytes(imagecodecs.png_encode(array))


def colour_forms(rgb):
    wide = rgb.astype(np.uint16)
    return {
        "rgba": png(opaque(rgb)),
        "rgba tiff": tiff(opaque(rgb), photometric="rgb"),
        "16 bits": png(wide * 257),
        "12 bits": png(wide * 16),
        "signed": tiff(wide.astype(np.int16) * 100 - 9000, photometric="rgb"),
        "float": tiff(rgb.astype(np.float32) / 255, photometric="rgb"),
        "big-endian": tiff(wide * 257, photometric="rgb", byteorder=">"),
        "lzw": tiff(rgb, compression="lzw"),
        "planar": tiff(np.moveaxis(rgb, -1, 0), photometric="rgb", planarconfig="separate"),
        "imagej channels": tiff(np.moveaxis(rgb, -1, 0), imagej=True, metadata={"axes": "CYX"}),
        "channels last, unmarked": tiff(rgb, photometric="minisblack"),
        "cmyk": ("tif", Image.fromarray(rgb).convert("CMYK").save),
    }


@pytest.mark.parametrize("form", colour_forms(np.zeros((2, 2, 3), np.uint8)))
def test_colour_forms_give_the_plain_picture(form, picture, tmp_path):
    suffix, write = colour_forms(picture)[form]
    write(path := tmp_path / f"IMG 0.1 é.{suffix.upper()}")
    assert np.array_equal(to_colour(sst.read_image(path)), to_colour(picture))


def test_grey_and_palette_forms(picture, tmp_path):
    grey, indexed = picture[..., 1].copy(), Image.fromarray(picture).quantize(64)
    for suffix, write in (
        png(opaque(grey)),
        tiff(255 - grey, photometric="miniswhite"),
        png(grey.astype(np.uint16) * 9),
    ):
        write(path := tmp_path / f"grey.{suffix}")
        assert np.array_equal(to_colour(sst.read_image(path)), to_colour(grey[..., None]))
    for suffix in ("png", "tif", "gif"):
        indexed.save(path := tmp_path / f"palette.{suffix}")
        assert np.array_equal(
            to_colour(sst.read_image(path)), to_colour(np.asarray(indexed.convert("RGB")))
        )


def test_odd_pixels_leave_the_rest_alone(picture):
    plane = picture.astype(np.float32)
    plane[5, 5], plane[50, 50], plane[90, 90] = np.nan, np.inf, 1e9
    gaps = np.abs(to_colour(plane).astype(int) - to_colour(picture)).max(axis=-1)
    assert np.sum(gaps > 1) <= 3


def test_one_small_cell_is_not_burnt_out(random):
    plane = random.normal(100, 2, (600, 600, 1))
    plane[300:310, 300:310] += 500
    assert np.percentile(to_colour(plane), 99) < 10


def test_an_exif_rotation_is_applied(picture, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    path = save(tmp_path / "turned.jpg", np.rot90(picture).copy(), exif=exif, quality=98)
    assert open_image(path).shape == picture.shape[:2]
    assert np.abs(sst.read_image(path).astype(int) - picture).mean() < 4


def test_a_fourth_measured_channel_is_kept(random, tmp_path):
    data = random.integers(0, 4000, (20, 30, 4), dtype=np.uint16)
    tifffile.imwrite(tmp_path / "four.tif", data, photometric="rgb")
    assert np.array_equal(sst.read_image(tmp_path / "four.tif"), data)
    assert as_plane(data).shape == data.shape


@pytest.mark.parametrize("count", [2, 5])
def test_every_channel_counts(count, random):
    plane = random.random((20, 30, count))
    for channel in range(count):
        other = plane.copy()
        other[..., channel] = other[::-1, :, channel]
        assert not np.array_equal(to_colour(other), to_colour(plane))


def test_planes_and_channels_are_told_apart(random, tmp_path):
    data = random.integers(0, 4000, (3, 2, 20, 30), dtype=np.uint16)
    tifffile.imwrite(tmp_path / "stack.tif", data, imagej=True, metadata={"axes": "ZCYX"})
    assert np.array_equal(
        open_image(tmp_path / "stack.tif").read((2,)), np.moveaxis(data[2], 0, -1)
    )
    with pytest.raises(sst.InputError, match="3 planes"):
        sst.read_image(tmp_path / "stack.tif")
    tifffile.imwrite(unsaid := tmp_path / "unsaid.tif", data[0])
    with pytest.raises(sst.InputError, match="channels or planes"):
        open_image(unsaid)
    assert sst.read_image(unsaid, 0).shape == (20, 30, 2)
    assert open_image(unsaid, "none").planes() == [(0,), (1,)]


def test_other_files_are_passed_over(tmp_path):
    for name in ("IMG_01.JPG", "Thumbs.db", ".DS_Store", "._x.png", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["IMG_01.JPG"]


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side, tmp_path):
    content = bytearray(imagecodecs.png_encode(np.zeros((2, 2), np.uint8)))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(sst.InputError, match="limit of 150 megapixels"):
        sst.read_image(tmp_path / "huge.png")
