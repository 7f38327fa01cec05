"""Masks as people save them give the right partition, or a message that names what settles it."""

import pickle

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from making import field, same_partition, save
from PIL import Image, ImageFilter
from scipy import ndimage

import sst_napari as sst
from sst_napari.io.labels import encode_labels

CELLS = field(0)[1].astype(np.uint8)
MASK = (CELLS > 0) * np.uint8(255)
COLOURS = (
    np.random.default_rng(0).integers(1, 255, (15, 3), np.uint8) * (np.arange(15) > 0)[:, None]
)
OPAQUE = np.full_like(MASK, 255)


def png(array):
    return "png", lambda path: path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(array)))


def tiff(array, **options):
    return "tif", lambda path: tifffile.imwrite(path, array, **options)


def pillow(suffix, array, palette=None, **options):
    picture = Image.fromarray(array)
    if palette is not None:
        picture.putpalette(palette)
    return suffix, lambda path: picture.save(path, **options)


def written(form, folder, name="mask"):
    form[1](path := folder / f"{name}.{form[0]}")
    return path


def clear(colours, opacity=255):
    """Painted on a transparent layer, whose hidden colours are not black."""
    hidden = np.where(np.atleast_3d(CELLS) > 0, np.atleast_3d(colours), 200)
    return np.dstack([hidden, (CELLS > 0) * opacity]).astype(np.uint8)


BLACK_FIRST = np.where(CELLS[..., None] == 1, 0, COLOURS[CELLS])
LOW_BYTES = np.dstack([CELLS, CELLS * 2, CELLS * 0]).astype(np.uint16)
SAME_PARTITION = {
    "palette": pillow("png", CELLS, [7] * 768),
    "palette tiff": pillow("tif", CELLS, [7] * 768),
    "palette bmp": pillow("bmp", CELLS, COLOURS.astype(np.uint8).tobytes()),
    "gif": pillow("gif", CELLS, COLOURS.astype(np.uint8).tobytes()),
    "clear index": pillow("png", (CELLS + 14) % 15, [9] * 768, transparency=14),
    "clear grey": pillow("png", (CELLS + 14) % 15, transparency=14),
    "clear colour": pillow("png", clear(BLACK_FIRST)[..., :3].copy(), transparency=(200,) * 3),
    "colours": png(COLOURS[CELLS].astype(np.uint8)),
    "opaque colours": png(np.dstack([COLOURS[CELLS], OPAQUE]).astype(np.uint8)),
    "colour tiff": tiff(COLOURS[CELLS].astype(np.uint8)),
    "float colours": tiff(COLOURS[CELLS].astype(np.float32) / 255, photometric="rgb"),
    "planar": tiff(np.moveaxis(LOW_BYTES, -1, 0), photometric="rgb", planarconfig="separate"),
    "16-bit colours": png(LOW_BYTES),
    "16-bit colour tiff": tiff(LOW_BYTES, photometric="rgb"),
    "16-bit clear": png(clear(BLACK_FIRST).astype(np.uint16) * 257),
    "clear": png(clear(BLACK_FIRST)),
    "half clear": png(clear(BLACK_FIRST, 128)),
    "clear tiff": pillow("tif", clear(BLACK_FIRST)),
    "clear tifffile": tiff(clear(BLACK_FIRST), photometric="rgb"),
    "grey and alpha": png(clear(CELLS - 1)),
    "16-bit grey and alpha": png(clear(CELLS - 1).astype(np.uint16)),
    "grey and alpha tiff": pillow("tif", clear(CELLS - 1)),
    "float": tiff(CELLS.astype(np.float32)),
    "billions": tiff(CELLS * np.uint32(300_000_000)),
    "past 63 bits": tiff(CELLS * np.uint64(2**60)),
    "big-endian": tiff(CELLS.astype(">u2")),
    "inverting table": tiff(CELLS, photometric="miniswhite"),
    "spread greys": png(np.round(CELLS * (255 / 14)).astype(np.uint8)),
    "turned": tiff(np.rot90(CELLS), extratags=[(274, "H", 1, 6, True)]),
    "one plane": tiff(CELLS[None, None]),
    "png named tif": ("tif", png(CELLS)[1]),
    "npy": ("npy", lambda path: np.save(path, CELLS)),
}


@pytest.mark.parametrize("form", SAME_PARTITION)
def test_forms_give_the_same_partition(form, tmp_path):
    found = sst.read_labels(written(SAME_PARTITION[form], tmp_path))
    assert same_partition(found, CELLS) and np.array_equal(found == 0, CELLS == 0)


def test_nifti_labels_lie_as_their_image_does(tmp_path):
    nibabel.save(nibabel.Nifti1Image(CELLS.astype("f4"), np.eye(4)), path := tmp_path / "a.nii.gz")
    assert np.array_equal(sst.read_labels(path), sst.read_image(path)[..., 0])


def with_strays(**values):
    mask, inside = MASK.copy(), np.argwhere(ndimage.binary_erosion(MASK, iterations=3))
    mask[tuple(inside[0])], mask[0, 0] = values.get("inside", 255), values.get("outside", 0)
    return mask


BINARY = {
    "1-bit": pillow("png", MASK > 0),
    "1-bit tiff": tiff(MASK > 0),
    "0 and 1": png(MASK // 255),
    "0 and 255": png(MASK),
    "white": png(np.dstack([MASK] * 3)),
    "black paint": pillow("tif", clear(0 * COLOURS[CELLS])),
    "stray 254": png(with_strays(inside=254)),
    "stray 1": png(with_strays(inside=252, outside=1)),
    "one cell in 254": png(MASK - (CELLS == 3)),
}


@pytest.mark.parametrize("form", BINARY)
def test_a_binary_mask_is_one_foreground_or_its_pieces(form, tmp_path):
    path = written(BINARY[form], tmp_path)
    assert same_partition(found := sst.read_labels(path), MASK) and not found[MASK == 0].any()
    assert same_partition(sst.read_labels(path, pieces=True), CELLS)


def test_pieces_touch_at_corners_and_own_files_are_not_split(tmp_path):
    labels = np.zeros((9, 9), np.uint8)
    labels[1, 1] = labels[2, 2] = labels[6, 6] = 5
    assert sst.read_labels(save(tmp_path / "a.png", labels), pieces=True).max() == 2
    for note in (None, {"annotator": "ana", "start": "best"}, {"result": "0"}):
        (tmp_path / "a.png").write_bytes(encode_labels(labels, note)[0])
        assert np.array_equal(sst.read_labels(tmp_path / "a.png", pieces=True), labels)


def test_a_stack_is_judged_as_a_whole(tmp_path):
    """One plane of many objects may hold one in two pieces, or the 3rd beside the 255th."""
    stack = np.zeros((3, 40, 40), np.uint16)
    stack[0, 2:8, 2:8] = stack[0, 20:28, 20:28] = stack[1, 2:8, 2:8] = 3
    stack[1, 20:28, 20:28], stack[2, 5:9, 5:9] = 255, 300
    path = written(tiff(stack, photometric="minisblack"), tmp_path)
    assert np.array_equal([sst.read_labels(path, (z,), pieces=True) for z in range(3)], stack)
    path = written(tiff(stack > 0, photometric="minisblack"), tmp_path)
    assert sst.read_labels(path, (0,), pieces=True).max() == 2


@pytest.mark.parametrize("planes", [3, 4])
def test_planes_that_were_saved_as_colours(planes, tmp_path):
    stack = np.stack([field(seed)[1] for seed in range(planes)]).astype(np.uint16)
    path = written(tiff(stack, photometric="rgb", planarconfig="separate"), tmp_path)
    assert np.array_equal([sst.read_labels(path, (z,)) for z in range(planes)], stack)


ON_WHITE = {
    "grey": png(255 - MASK),
    "1-bit": pillow("png", MASK == 0),
    "16-bit": png((MASK == 0) * np.uint16(65535)),
    "palette": pillow("png", 1 - MASK // 255, [0, 0, 0, 255, 255, 255]),
    "rgb": png(np.dstack([255 - MASK] * 3)),
    "colours": png(np.where(CELLS[..., None] > 0, BLACK_FIRST, 255).astype(np.uint8)),
    "ids from 0": png(CELLS - 1),
}


@pytest.mark.parametrize("form", ON_WHITE)
def test_dark_objects_on_white(form, tmp_path):
    path = written(ON_WHITE[form], tmp_path)
    with pytest.raises(sst.InputError, match=r"dark objects on white.*--background 255"):
        sst.read_labels(path)
    found = sst.read_labels(path, background=255, pieces=True)
    assert same_partition(found, CELLS) and np.array_equal(found == 0, CELLS == 0)


def test_a_large_white_object_is_no_background(tmp_path):
    half, holed = np.zeros((2, 60, 60), np.uint8)
    half[20:], holed[3:-3, 3:-3], holed[10:50:8, 10:50:8] = 255, 255, 0
    for mask in (half, holed, OPAQUE):
        assert np.array_equal(sst.read_labels(save(tmp_path / "a.png", mask)), mask)


def test_255_as_void(tmp_path):
    rim = ndimage.binary_dilation(MASK) & (MASK == 0)
    path = save(tmp_path / "a.png", voided := np.where(rim, 255, CELLS))
    with pytest.raises(sst.InputError, match=r"void.*--unlabelled 255"):
        sst.read_labels(path)
    assert np.array_equal(
        sst.read_labels(path, unlabelled=255), np.where(rim, -1, CELLS.astype(int))
    )
    assert np.array_equal(sst.read_labels(path, unlabelled="none"), voided)


def test_unlabelled_pixels_have_one_value(tmp_path):
    right = np.arange(128) > 90
    for form in (
        tiff(np.where(right, -7, CELLS.astype(np.int16))),
        tiff(np.where(right, np.nan, CELLS)),
        tiff(np.where(right, 99, CELLS), extratags=[(42113, "s", 0, "99", True)]),
    ):
        found = sst.read_labels(written(form, tmp_path))
        assert np.array_equal(found, np.where(right, -1, CELLS.astype(int)))


def test_ilastiks_classes_need_their_background_named(tmp_path):
    path = written(tiff(2 - MASK // 255), tmp_path, "a_Simple Segmentation")
    with pytest.raises(sst.InputError, match="--background 2"):
        sst.read_labels(path)
    assert same_partition(sst.read_labels(path, background=2, pieces=True), CELLS)


@pytest.mark.parametrize("how", ["BILINEAR", "BICUBIC", "LANCZOS"])
@pytest.mark.parametrize("zoom", [0.5, 0.78, 1.3, 2, 4])
@pytest.mark.parametrize("kind", ["binary", "one cell", "ids", "colours"])
def test_resizing_with_interpolation_is_refused(kind, zoom, how, tmp_path):
    forms = {"binary": MASK, "one cell": MASK * (CELLS == 1), "ids": CELLS}
    picture = Image.fromarray(forms.get(kind, COLOURS[CELLS].astype(np.uint8)))
    picture.resize((int(128 * zoom),) * 2, Image.Resampling[how]).save(path := tmp_path / "a.png")
    with pytest.raises(sst.InputError, match="smoothed edges"):
        sst.read_labels(path)
    picture.resize((int(128 * zoom),) * 2, Image.Resampling.NEAREST).save(path)
    assert len(np.unique(sst.read_labels(path))) == (15 if kind in ("ids", "colours") else 2)


def test_a_small_or_square_object_that_was_resized_is_refused(tmp_path):
    small, square = np.zeros((2, 40, 40), np.uint8)
    small[10:14, 10:15], square[11:31, 10:30] = 255, 255
    for mask, how in ((small, Image.Resampling.BILINEAR), (square, Image.Resampling.BOX)):
        Image.fromarray(mask).resize((20, 20), how).save(tmp_path / "a.png")
        with pytest.raises(sst.InputError, match="smoothed edges"):
            sst.read_labels(tmp_path / "a.png")


def test_a_threshold_settles_a_smeared_binary_mask(tmp_path):
    blurred = np.asarray(Image.fromarray(MASK).filter(ImageFilter.GaussianBlur(0.7)))
    for form, cause, threshold in (
        (pillow("png", MASK, format="JPEG", quality=90), "JPEG", 128),
        (tiff(MASK, compression="jpeg"), "JPEG", 128),
        (png(blurred), "smoothed", 128),
        (png(np.dstack([0 * MASK, blurred])), "smoothed", 128),
        (tiff(blurred / 255), "fractions", 0.5),
    ):
        path = written(form, tmp_path)
        with pytest.raises(sst.InputError, match=rf"{cause}.*--threshold {threshold} "):
            sst.read_labels(path)
        assert np.mean((sst.read_labels(path, threshold=threshold) > 0) != (MASK > 0)) < 0.002


def test_an_image_is_no_mask(tmp_path):
    with pytest.raises(sst.InputError, match="looks like an image"):
        sst.read_labels(save(tmp_path / "a.png", field(0)[0]))


def test_thin_and_tiny_objects_are_not_smoothed_edges(tmp_path):
    dots, lines = np.zeros((2, 64, 64), np.uint16)
    dots[1::4, 1::4], lines[::3] = np.arange(1, 257).reshape(16, 16), np.arange(1, 23)[:, None]
    rims = np.where(ndimage.binary_erosion(MASK), CELLS + 1, MASK // 255)
    for labels in (dots, lines, rims, np.arange(1, 401, dtype=np.uint16).reshape(20, 20)):
        assert np.array_equal(sst.read_labels(save(tmp_path / "a.png", labels)), labels)


def test_no_pickle_is_opened(tmp_path, monkeypatch):
    np.save(path := tmp_path / "a_seg.npy", {"masks": CELLS})
    monkeypatch.setattr(pickle, "load", pytest.fail)
    with pytest.raises(sst.InputError, match=r"pickle.*Save masks as PNG"):
        sst.read_labels(path)


@pytest.mark.parametrize(
    ("first", "count", "suffix"), [(1, 256, ".png"), (1, 65_536, ".tif"), (-1, 32_784, ".tif")]
)
def test_labels_never_wrap_around(first, count, suffix, tmp_path):
    labels = np.arange(first, first + count).reshape(16, -1)
    content, chosen = encode_labels(labels)
    (path := tmp_path / f"many{chosen}").write_bytes(content)
    assert chosen == suffix
    assert np.array_equal(sst.read_labels(path), labels)
