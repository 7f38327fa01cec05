"""What a file declares is honoured: its scenes, axes, orientation, calibration and channels."""

import pickle
import struct
import sys
import uuid
from itertools import product
from pathlib import Path
from types import SimpleNamespace as Space

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image, ImageOps

import sst_napari as sst
from sst_napari.arrays import fingerprint
from sst_napari.io import images as image_module
from sst_napari.io.calibration import Calibration
from sst_napari.io.formats import zeiss
from sst_napari.io.labels import encode_labels, read_note
from sst_napari.io.listing import distinct_names, find_images
from sst_napari.io.outputs import write_result
from sst_napari.io.writing import write_labels
from sst_napari.model.segmenting import SegmentOptions, segment_files
from sst_napari.workflow.suggestions import ModelTrees, study_model

DATA = np.random.default_rng(0).integers(0, 4000, (2, 3, 2, 40, 56), dtype=np.uint16)
"""Along T, Z, C, Y and X."""
PLANE = DATA[0, 0, 0]
GREY = (PLANE // 16).astype(np.uint8)
CZI = Path(__file__).parent / "fixtures" / "czi"
LAST = np.moveaxis(DATA, 2, -1)


def whole(image):
    """Read every plane, and check that regions, volumes and a pickled copy agree with them."""
    planes = np.array([image.read(index) for index in image.planes()])
    data = planes.reshape(image.stack_shape + planes.shape[1:])
    last, region = image.planes()[-1], np.s_[3:17, 5:-2]
    assert planes.shape[1:] == (*image.shape, len(image.channel_names))
    part = pickle.loads(pickle.dumps(image.cropped(np.s_[1:, 2:]))).read(last, np.s_[2:16, 3:-2])
    assert np.array_equal(part, data[last][region], equal_nan=True)
    if image.axes.endswith("ZYX"):
        assert np.array_equal(image.read_volume(last[:-1], region), data[last[:-1]][:, 3:17, 5:-2])
    return data


def write_imagej(path, **options):
    said = {"unit": "µm", "spacing": 2, "finterval": 0.5, "tunit": "min"}
    said |= {"axes": "TZCYX", "Labels": ["DAPI", "GFP"] * 6}
    tifffile.imwrite(path, DATA, imagej=True, resolution=(2, 4), metadata=said, **options)


def write_ome(path, **options):
    said = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}
    said |= {"PhysicalSizeZ": 2, "TimeIncrement": 30, "Channel": {"Name": ["DAPI", "GFP"]}}
    data, said["axes"] = DATA.transpose(2, 0, 1, 3, 4), "CTZYX"
    tifffile.imwrite(path, data, ome=True, photometric="minisblack", metadata=said, **options)


def write_zarr(path, version, inner=""):
    axes = [{"name": "t", "type": "time", "unit": "minute"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    steps = [{"type": "scale", "scale": [0.5, 1, 2, 0.25, 0.5]}]
    levels = [{"path": "s0", "coordinateTransformations": steps}, {"path": "s1"}]
    said = {"multiscales": [{"axes": axes, "datasets": levels}]}
    said["omero"] = {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}
    group = zarr.open_group(path, path=inner, mode="a", zarr_format=version)
    group.attrs.update(said if version == 2 else {"ome": said})
    group.create_array("s0", data=DATA.swapaxes(1, 2))
    group.create_array("s1", data=DATA.swapaxes(1, 2)[..., ::2, ::2])


def write_lif(path):
    sizes = {1: (56, 0.5e-6, 2), 2: (40, 0.25e-6, 112), 3: (3, 2e-6, 8960), 4: (2, 30, 26880)}
    axes = "".join(
        f'<DimensionDescription DimID="{axis}" NumberOfElements="{count}" Origin="0" BitInc="0" '
        f'Length="{step * (count - 1)}" Unit="m" BytesInc="{stride}"/>'
        for axis, (count, step, stride) in sizes.items()
    )
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" Max="65535" '
        f'NameOfMeasuredQuantity="" Unit="" LUTName="Green" IsLUTInverted="0" BitInc="0" '
        f'BytesInc="{4480 * k}"><ChannelProperty><Key>DyeName</Key><Value>Leica/{dye}</Value>'
        "</ChannelProperty></ChannelDescription>"
        for k, dye in enumerate(["DAPI", "GFP"])
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Children>'
        f'<Element Name="Series001"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
        f"<Dimensions>{axes}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{DATA.nbytes}" MemoryBlockID="B1"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 18, 0x2A, DATA.nbytes, 0x2A, 2) + "B1".encode("utf-16-le")
    path.write_bytes(header + block + DATA.tobytes())


WRITERS = {
    "a.tif": write_imagej,
    "packed.TIFF": lambda path: write_imagej(path, compression="zlib", byteorder=">"),
    "a.ome.tif": write_ome,
    "tiled.btf": lambda path: write_ome(path, tile=(16, 16), compression="lzw", bigtiff=True),
    "misnamed.dat": write_ome,
    "a.zarr": lambda path: write_zarr(path, 2),
    "new.ome.zarr": lambda path: write_zarr(path, 3),
    "a.lif": write_lif,
}


@pytest.mark.parametrize("name", WRITERS)
def test_axes_calibration_and_channels_are_read(name, tmp_path):
    if name.endswith("lif"):
        pytest.importorskip("liffile")
    WRITERS[name](tmp_path / name)
    (image,) = sst.open_images(*find_images([tmp_path]).images)
    assert np.array_equal(whole(image), LAST)
    assert (image.axes, image.channel_names) == ("TZYX", ("DAPI", "GFP"))
    assert image.calibration == Calibration("TZYX", (30, 2, 0.25, 0.5), ("s", "µm", "µm", "µm"))


@pytest.mark.parametrize("planes", [PLANE, DATA[0, :, 0]])
@pytest.mark.parametrize("layout", [{"tile": (16, 16)}, {"compression": "lzw", "rowsperstrip": 8}])
def test_a_tiff_whose_last_pixels_are_cut_off_is_refused(planes, layout, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", planes, photometric="minisblack", **layout)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(sst.InputError, match="cut short"):
        sst.open_image(path)


def test_a_unit_is_escaped_once_for_imagej(tmp_path):
    calibration = Calibration("YX", (2, 2), ("Å", "Å"))
    write_labels(tmp_path / "a.tif", [GREY], GREY.shape, calibration)
    assert r"unit=\u00C5" in tifffile.tiffcomment(tmp_path / "a.tif").splitlines()


def ramp(*shape):
    """The pixels of the files in fixtures/czi, which Zeiss's own library wrote."""
    return (np.arange(np.prod(shape)) * 7 % 251).reshape(shape)


def test_each_scene_of_a_czi_and_its_colours():
    found = sst.open_images(CZI / "scenes.czi")
    assert np.array_equal([*map(whole, found)], np.moveaxis(16 * ramp(2, 3, 2, 10, 14), 2, -1))
    assert found[1].describe() == "3×10×14 (ZYX), DAPI, GFP, 0.5 × 0.5 µm"
    assert np.array_equal(sst.read_image(CZI / "colour.czi"), ramp(10, 14, 3))


def test_the_gaps_and_levels_of_a_czi_mosaic(monkeypatch):
    """Its two tiles lie apart. Its pyramid has one level, with other values than theirs."""
    monkeypatch.setattr(zeiss, "COARSEST_SIDE", 20)
    monkeypatch.setattr(zeiss, "BAND_PIXELS", 100)
    image, tile, half = sst.open_image(CZI / "mosaic.czi"), ramp(20, 32, 1), ramp(10, 40, 1)
    finest = np.hstack([tile, np.zeros((20, 16, 1)), tile])
    for level, expected in enumerate([finest, half, half[::2, ::2]]):
        assert np.array_equal(image.at_level(level).read(), expected)
        assert np.array_equal(image.at_level(level).read((), np.s_[1:4, 3:]), expected[1:4, 3:])
    assert np.array_equal(image.read((), np.s_[2:9, 34:44]), np.zeros((7, 10, 1)))


def test_each_position_of_an_nd2(tmp_path, monkeypatch):
    """Nothing writes ND2, so a stand-in gives frames as the library does."""

    class Acquisition:
        sizes, is_rgb = {"Z": 3, "P": 2, "C": 2, "Y": 40, "X": 56}, False
        volume = Space(axesCalibration=(0.5, 0.5, 1), axesCalibrated=(True, True, False))
        channel = Space(channel=Space(name="DAPI", color=(0, 0, 255, 1.0)), volume=volume)
        metadata = Space(channels=[channel] * 2)
        wells = Space(points=[Space(name="A1"), Space(name="A2")])
        experiment = (Space(type="XYPosLoop", parameters=wells),)
        __enter__ = __exit__ = __init__ = lambda *_: None

        def read_frame(self, number):
            return DATA[number % 2, number // 2]

    monkeypatch.setattr(pytest.importorskip("nd2"), "ND2File", Acquisition)
    (tmp_path / "a.nd2").write_bytes(b"\xda\xce\xbe\x0a")
    found = sst.open_images(tmp_path / "a.nd2")
    assert np.array_equal([whole(image) for image in found], LAST)
    assert found[1].scene_name == "A2" and found[1].channel_names == ("DAPI (0)", "DAPI (1)")
    assert found[1].calibration.units == ("", "µm", "µm")


def test_labels_of_a_nifti_volume_lie_on_it(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    affine = np.array([[0, -0.4, 0, 9], [0.5, 0, 0, -3], [0, 0, 2, 7], [0, 0, 0, 1]])
    volume = nibabel.Nifti1Image(DATA[:, :, 0].T.astype(np.int16), affine)
    volume.header.set_xyzt_units("mm", "sec")
    volume.to_filename(tmp_path / "a.nii.gz")
    image = sst.open_image(tmp_path / "a.nii.gz")
    assert np.array_equal(whole(image), LAST[..., :1])
    assert str(image.calibration) == "2 × 0.4 × 0.5 mm"
    planes, shape = DATA[:, :, 0].reshape(6, 40, 56), (2, 3, 40, 56)
    labels = nibabel.load(
        write_result(tmp_path / "b", planes, shape, image.calibration, {}, 4000, "nifti")
    )
    assert np.array_equal(labels.dataobj, volume.dataobj) and np.allclose(labels.affine, affine)


def test_a_missing_reader_gives_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "liffile", None)
    monkeypatch.delitem(sys.modules, "sst_napari.io.formats.leica", raising=False)
    write_lif(tmp_path / "a.lif")
    with pytest.raises(sst.InputError, match="run: pip install liffile"):
        sst.open_image(tmp_path / "a.lif")


@pytest.mark.parametrize("tile", [None, (32, 32)])
@pytest.mark.parametrize(
    ("axes", "form"),
    [
        *product(["TZYX", "TYX"], ["auto", "zarr", "nifti"]),
        *product(["ZTYX", "QZYX", "QYX"], ["auto", "zarr"]),
    ],
)
def test_results_keep_axes_calibration_and_note(axes, tile, form, tmp_path):
    if form == "nifti":
        pytest.importorskip("nibabel")
    steps = {"T": (30, "s"), "Z": (2, "µm"), "Y": (0.25, "µm"), "X": (0.5, "µm")}
    calibration = Calibration.declared(axes, steps)
    labels = DATA[(0,) * (4 - len(axes))][..., 0, :, :].astype(np.uint32) * 20
    parts = labels.reshape(-1, 40, 56)
    if tile:
        parts = [x[y : y + 32, z : z + 32] for x in parts for y in (0, 32) for z in (0, 32)]
    path = write_result(
        tmp_path / "a", parts, labels.shape, calibration, {"é": 1}, 80000, form, tile
    )
    image = sst.open_image(path, "none")
    assert np.array_equal(whole(image)[..., 0], labels)
    assert (image.calibration, read_note(path)) == (calibration, {"é": 1})
    if form == "auto" and not tile and axes in ("TZYX", "TYX"):
        with tifffile.TiffFile(path) as file:
            assert file.imagej_metadata["frames"] == len(labels)


def test_series_are_scenes_and_previews_are_none(tmp_path):
    with tifffile.TiffWriter(tmp_path / "plate.ome.tif") as file:
        for name, data in {"label image": GREY[:9], "A1": DATA[0, 0], "A2": DATA[1, 0]}.items():
            said = {"Name": name, "axes": "CYX"[-data.ndim :], "PhysicalSizeX": len(name)}
            file.write(data, metadata=said | {"PhysicalSizeY": 1})
    first, second = sst.open_images(tmp_path / "plate.ome.tif")
    assert np.array_equal(second.read(), LAST[1, 0]) and second.calibration.spacing == (1, 2)
    assert (second.name("plate"), first.stored.left_out) == ("plate.scene-1", ["label image"])
    with pytest.raises(sst.InputError, match="holds 2 images"):
        sst.read_image(tmp_path / "plate.ome.tif")

    with tifffile.TiffWriter(tmp_path / "pages.tif") as file:
        file.write(GREY[:9, :7], subfiletype=1, metadata=None)
        file.write(PLANE, metadata=None)
        file.write(PLANE[:20, :28], metadata=None)
    assert [one.shape for one in sst.open_images(tmp_path / "pages.tif")] == [(40, 56), (20, 28)]

    for field in ("A/1/0", "A/1/1", "B/2/0"):
        write_zarr(tmp_path / "plate.zarr", 2, field)
    assert [one.scene_name for one in sst.open_images(tmp_path / "plate.zarr")][2] == "B/2/0"


def test_appended_planes_and_frames_are_a_stack(tmp_path):
    for plane in DATA[0, :, 0]:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    assert np.array_equal(whole(sst.open_image(tmp_path / "a.tif")), LAST[0, ..., :1])
    first, *rest = (Image.fromarray(np.roll(GREY, k)) for k in range(3))
    for name in ("a.gif", "a.png", "a.webp"):
        first.save(tmp_path / name, save_all=True, append_images=rest, lossless=True)
        image = sst.open_image(tmp_path / name)
        assert image.axes == "TYX" and np.array_equal(whole(image)[2, ..., 0], rest[1]), name


def write_set(folder):
    """One image whose two channels are in two files."""
    ids = [f"urn:uuid:{uuid.uuid4()}" for _ in range(2)]
    links = "".join(
        f'<TiffData FirstC="{k}" IFD="0" PlaneCount="1"><UUID FileName="c{k}.ome.tif">{ids[k]}'
        "</UUID></TiffData>"
        for k in range(2)
    )
    folder.mkdir(parents=True)
    for k in range(2):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="{ids[k]}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" '
            f'Type="uint16" SizeX="56" SizeY="40" SizeC="2" SizeZ="1" SizeT="1">{links}</Pixels>'
            "</Image></OME>"
        )
        tifffile.imwrite(folder / f"c{k}.ome.tif", DATA[0, 0, k], description=xml, metadata=None)


def test_a_set_of_files_is_one_image(tmp_path, offline):
    write_set(folder := tmp_path / "in")
    assert np.array_equal(whole(sst.open_image(folder / "c1.ome.tif")), LAST[0, 0])
    summary = segment_files(offline, [folder], tmp_path / "out")
    assert summary.count == 1 and "c1.ome.tif: part of the image" in str(summary)
    assert [item.id for item in sst.Study.create(tmp_path / "study", folder).items] == ["c0.ome"]
    (folder / "c0.ome.tif").unlink()
    with pytest.raises(sst.InputError, match=r"c0\.ome\.tif is missing"):
        sst.open_image(folder / "c1.ome.tif")


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"metadata": None}, {}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_stack_that_was_cut_short_is_refused(options, compression, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, DATA.reshape(12, 40, 56), compression=compression, **options)
    path.write_bytes(path.read_bytes()[:30_000])
    with pytest.raises(sst.InputError):
        whole(sst.open_image(path))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_in_every_format(orientation, tmp_path):
    picture = Image.fromarray(GREY)
    picture.getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(picture))
    for suffix in ("tif", "png", "webp"):
        path = tmp_path / f"a.{suffix}"
        picture.save(path, exif=picture.getexif(), lossless=True, dpi=(25400, 50800))
        assert np.array_equal(whole(image := sst.open_image(path))[..., 0], upright)
        if suffix != "webp":
            assert image.calibration.spacing == ((1, 0.5) if orientation > 4 else (0.5, 1))


def test_display_settings_change_no_value(tmp_path):
    ramp, path = np.arange(256), tmp_path / "a.tif"
    fire = np.clip([3 * ramp, 3 * ramp - 255, 3 * ramp - 500], 0, 255)
    for table in (fire, np.array([0 * ramp, ramp, 0 * ramp]), np.array([255 - ramp] * 3)):
        picture = Image.fromarray(GREY)
        picture.putpalette(table.T.astype(np.uint8).tobytes())
        for suffix in ("tif", "png", "bmp"):
            picture.save(path.with_suffix(f".{suffix}"))
            assert np.array_equal(sst.read_image(path.with_suffix(f".{suffix}")), GREY[..., None])
    tifffile.imwrite(
        path, GREY, photometric="miniswhite", description="ImageJ=1.54f\n", metadata=None
    )
    assert np.array_equal(sst.read_image(path)[..., 0], GREY)
    tifffile.imwrite(path, GREY, photometric="miniswhite")
    assert np.array_equal(sst.open_image(path).as_stored().read()[..., 0], GREY)


def test_alpha_no_data_and_colour_spaces(tmp_path, picture):
    path, clear = tmp_path / "a.tif", np.zeros(picture.shape[:2], np.uint8)
    clear[:20, :20] = 255
    tifffile.imwrite(path, np.dstack([picture, clear]))
    assert np.array_equal(sst.read_image(path), picture)
    Image.fromarray(np.dstack([picture[..., 0], picture[..., 1]])).save(path)
    assert np.array_equal(sst.read_image(path), picture[..., :1])
    tifffile.imwrite(
        path, np.stack([GREY] * 3 + [GREY * 0 + 255]), metadata={"axes": "CYX"}, imagej=True
    )
    assert sst.read_image(path).shape == (40, 56, 4)
    tifffile.imwrite(
        path,
        np.maximum(PLANE, 65535 * (GREY < 9)).astype("u2"),
        extratags=[(42113, "s", 0, "65535")],
    )
    assert np.array_equal(np.isnan(whole(sst.open_image(path))[..., 0]), GREY < 9)
    for mode in ("YCbCr", "LAB"):
        Image.fromarray(picture).convert(mode).save(path)
        assert np.abs(sst.read_image(path).astype(int) - picture).mean() < 4, mode
    Image.fromarray(picture).save(path, dpi=(300, 300))
    assert not sst.open_image(path).calibration.unit


def test_loosely_written_tiffs(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, LAST[0])
    assert np.array_equal(whole(sst.open_image(path)), LAST[0])
    tifffile.imwrite(path, DATA[0, 0], metadata={"axes": "zyx"})
    assert sst.open_image(path).axes == "ZYX"
    for dots, size in {10: "1000 × 1000 µm", 118.11: "no pixel size"}.items():
        tifffile.imwrite(path, GREY, resolution=(dots, dots), resolutionunit="centimeter")
        assert str(sst.open_image(path).calibration) == size


def test_a_pyramid_past_the_limit_offers_a_level(tmp_path, monkeypatch):
    write_zarr(tmp_path / "a.zarr", 2)
    monkeypatch.setattr(image_module, "MAX_PIXELS", 1000)
    image = sst.open_image(tmp_path / "a.zarr")
    with pytest.raises(sst.InputError, match=r"level 1 \(20×28\).*region"):
        image.read((0, 0))
    assert np.array_equal(image.at_level(1).read((0, 0)), LAST[0, 0, ::2, ::2])
    assert image.at_level(1).calibration.spacing[1:] == (2, 0.5, 1)
    assert image.read((0, 0), np.s_[:20, :20]).shape == (20, 20, 2)


def test_pillows_limit_is_neither_changed_nor_applied(tmp_path, monkeypatch):
    picture = Image.fromarray(np.dstack([GREY, GREY // 2, GREY // 4]))
    picture.getexif()[274] = 8
    paths = [tmp_path / name for name in ("L.jpg", "RGB.jpg", "CMYK.jpg", "RGB.png", "P.bmp")]
    for path in paths:
        picture.convert(path.stem).save(path, exif=picture.getexif())
    expected = [sst.read_image(path).astype(int) for path in paths]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for path, pixels in zip(paths, expected, strict=True):
        assert np.abs(sst.read_image(path) - pixels).max() <= 1, path
    assert Image.MAX_IMAGE_PIXELS == 100


def test_each_file_is_found_or_has_its_reason(tmp_path):
    for name in ("a.jpg", "a.jfif", "scan", "a.jpg.bak"):
        Image.fromarray(GREY).save(tmp_path / name, "JPEG")
    for name in ("b.HEIC", "notes.docx"):
        (tmp_path / name).write_text("?")
    (tmp_path / "more").mkdir()
    found = find_images([tmp_path])
    assert distinct_names(found.images) == ["a.jfif", "a", "scan"]
    reasons = {path.name: reason for path, reason in found.passed_over.items()}
    assert reasons.keys() == {"a.jpg.bak", "b.HEIC", "notes.docx", "more"}
    assert "save it as PNG or TIFF" in reasons["b.HEIC"]


def test_labels_stored_for_a_misread_image_still_open(tmp_path):
    """The fingerprints are of the pixels as release 0.2.0 gave them."""
    folder, labels = tmp_path / "images", 1 + (np.arange(56) > 20) * (np.arange(40)[:, None] > 9)
    folder.mkdir()
    tifffile.imwrite(folder / "turned.tif", GREY, extratags=[(274, "H", 1, 6)])
    tifffile.imwrite(folder / "holed.tif", PLANE, extratags=[(42113, "s", 0, "7")])
    for plane in DATA[0, :, 0]:
        tifffile.imwrite(folder / "grown.tif", plane, append=True)
    (own := tmp_path / "annotations" / "ana").mkdir(parents=True)
    for name, pixels in {"turned": GREY, "holed": PLANE, "grown": PLANE}.items():
        record = {"version": 1, "annotator": "ana", "image": fingerprint(pixels[..., None])}
        (own / f"{name}.png").write_bytes(encode_labels(labels, record)[0])
    study = sst.Study(tmp_path)
    assert [item.id for item in study.items][:3] == ["grown", "grown.plane-1", "grown.plane-2"]
    found = {example.name: example.labels()[0].tolist() for example in study.examples()}
    turned = np.rot90(labels, -1).tolist()
    assert found == {"grown": labels.tolist(), "holed": labels.tolist(), "turned": turned}


def test_a_batch_accounts_for_every_file_and_leaves_nothing_stale(tmp_path, offline):
    (folder := tmp_path / "in").mkdir()
    with tifffile.TiffWriter(folder / "plate.ome.tif") as file:
        for well in range(2):
            file.write(
                DATA[well, 0], metadata={"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
            )
    Image.fromarray(GREY).save(folder / "a.png", dpi=(50800, 50800))
    Image.fromarray(np.tri(40, 56, dtype=np.uint8)).save(folder / "a_masks.png")
    (folder / "b.dcm").write_bytes(b"?")
    (folder / "c.tif").touch()
    out, model = tmp_path / "out", offline.with_options(channels="0")
    extras = SegmentOptions(samples=2, table=True, trees=True)
    summary = segment_files(model, [folder], out, extras)
    assert summary.count == 3 and "c.tif is empty" in summary.failed[0]
    assert {path.name for path in summary.passed_over} == {"a_masks.png", "b.dcm"}
    assert "For plate.ome, plate.ome.scene-1, used channel DAPI." in summary.lines()
    assert sst.open_image(out / "a.png").calibration.spacing == (0.5, 0.5)

    def written():
        return {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}

    before = written()
    assert {"tables/a.csv", "trees/a.npz", "samples/a/001.png"} <= before
    assert segment_files(offline.with_options(channels="RFP"), [folder], out).count == 0
    assert written() == before
    segment_files(model, [folder], out, SegmentOptions(form="tiff"))
    assert written() == {"a.tif", "plate.ome.tif", "plate.ome.scene-1.tif"}


def test_a_study_keeps_its_choice_of_channels(tmp_path, offline):
    (folder := tmp_path / "in").mkdir()
    for name, order in {"a": [0, 1], "b": [1, 0]}.items():
        said = {"axes": "CYX", "Channel": {"Name": [("DAPI", "GFP")[k] for k in order]}}
        tifffile.imwrite(folder / f"{name}.ome.tif", DATA[0, 0, order], metadata=said)
    sst.Study.create(tmp_path / "study", folder, model="offline", channels=["GFP"])
    study, expected = sst.Study(tmp_path / "study"), offline.predict(DATA[0, 0, 1])
    for item in study.items:
        found = ModelTrees(study_model(study))(item, item.read()).tree
        assert np.array_equal(found.segmentation(), expected.segmentation())
