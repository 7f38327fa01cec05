"""Files in a real window: by the Open button, by this plugin's reader, and by napari's own."""

from importlib.resources import files

import numpy as np
import pytest
import tifffile
from making import field, save
from napari.layers import Image, Labels
from napari.layers._layer_actions import _convert_to_labels, _duplicate_layer
from PIL import Image as Pillow

from sst_napari.io import pyramid
from sst_napari.io.formats import SUFFIXES
from sst_napari_plugin import file_layers, sources

CELLS, MASK = field(0, (64, 96), 4)


def ways(user):
    return {
        "button": lambda path: user.bridge.opener.open_files([path]),
        "our reader": lambda path: user.viewer.open(path, plugin="sst-napari"),
        "napari's reader": lambda path: user.viewer.open(path, plugin="napari"),
    }


def calibrated(path, data, axes, **metadata):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2}
    tifffile.imwrite(
        path, data, ome=True, photometric="minisblack", metadata={"axes": axes} | sizes | metadata
    )
    return path


def test_the_manifest_offers_every_suffix():
    manifest = files("sst_napari_plugin").joinpath("napari.yaml").read_text()
    assert [suffix for suffix in SUFFIXES if f'"*{suffix}"' not in manifest] == []


def test_what_a_file_declares_reaches_the_window_by_every_way(user, tmp_path):
    data = np.stack([np.stack([CELLS, CELLS[::-1], CELLS // 2]) + time for time in range(2)])
    names = ["DAPI", "GFP", "actin"]
    movie = calibrated(tmp_path / "movie.tif", data, "TCYX", Channel={"Name": names})
    exif = Pillow.Exif()
    exif[274] = 6
    turned = tmp_path / "turned.tif"
    Pillow.fromarray(np.rot90(CELLS).copy()).save(turned, exif=exif)
    for way, open_file in ways(user).items():
        open_file(movie)
        user.settle()
        layers, source = user.bridge.inputs.layers(Image), user.session.source
        assert [layer.name for layer in layers] == [f"movie {name}" for name in names], way
        assert layers[0].scale.tolist() == [1, 0.25, 0.5] and layers[0].axis_labels[0] == "T"
        assert source.channel_names == tuple(names)
        assert source.pixel_size == ([0.25, 0.5], "µm")
        assert np.array_equal(source.plane, np.moveaxis(data[0], 0, -1))
        assert user.viewer.canvas.overlays.scale_bar.visible
        assert list(user.bridge.opener.images()) == ["movie"]
        user.viewer.layers.clear()
        open_file(turned)
        user.settle()
        assert np.array_equal(user.session.source.plane[..., 0], CELLS), way
        user.viewer.layers.clear()


def test_every_scene_can_be_chosen(user, tmp_path, monkeypatch):
    monkeypatch.setattr(file_layers, "MAX_LAYERS", 2)
    with tifffile.TiffWriter(tmp_path / "plate.ome.tif", ome=True) as file:
        for well in range(3):
            file.write(CELLS + well, metadata={"axes": "YX", "Name": f"A{well}"})
    opener = user.bridge.opener
    opener.open_files([tmp_path / "missing.tif", tmp_path / "plate.ome.tif"])
    user.settle()
    assert "Opened 2 of the 3 images" in user.workspace.message
    for well in (0, 2, 1):
        opener.choose(opener.images()[f"plate [A{well}]"])
        user.settle()
        assert np.array_equal(user.session.source.plane[..., 0], CELLS + well)
        assert [x.name for x in user.viewer.layers if x.visible] == [f"plate [A{well}]"]


def test_a_pyramid_past_the_limit_gives_a_level_or_a_region(user, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "LEVEL_PIXELS", 2000)
    with tifffile.TiffWriter(tmp_path / "slide.tif") as file:
        file.write(CELLS, tile=(16, 16), subifds=1)
        file.write(CELLS[::2, ::2], tile=(16, 16), subfiletype=1)
    user.bridge.opener.open_files([tmp_path / "slide.tif"])
    user.settle()
    user.segment()
    inputs = user.bridge.inputs
    assert "level 1" in user.workspace.message and inputs.level_shapes == [(64, 96), (32, 48)]
    assert np.array_equal(user.session.source.plane[..., 0], CELLS[::2, ::2])
    inputs.configure(level=0)
    assert np.array_equal(user.session.source.plane[..., 0], CELLS)


@pytest.mark.parametrize("key", [np.s_[1, 3:40:3, 5], np.s_[:, ::-2, 7:9, 0], np.s_[2:2]])
def test_lazy_planes_slice_as_arrays_do(key, tmp_path):
    data = np.stack([CELLS + k for k in range(3)])
    (image,) = file_layers.open_images(calibrated(tmp_path / "a.tif", data, "ZYX"))
    lazy = pyramid._Planes(image)
    assert np.array_equal(lazy[key if isinstance(key, tuple) else (key,)], data[..., None][key])


def test_a_dropped_mask_and_a_duplicate_leave_the_tree(user, tmp_path):
    user.bridge.opener.open_files([calibrated(tmp_path / "a.tif", CELLS, "YX")])
    user.settle()
    user.segment()
    tree, layers, inputs = user.session.tree, user.viewer.layers, user.bridge.inputs
    for plugin in ("napari", "sst-napari"):
        (dropped,) = user.viewer.open(
            save(tmp_path / "m.png", MASK.astype(np.uint8)), plugin=plugin
        )
        layers.selection.active = dropped
        _convert_to_labels(layers)
        user.settle()
        labels = inputs.layers(Labels)[-1]
        assert labels.scale.tolist() == [0.25, 0.5]
        assert np.array_equal(inputs.labels_of(labels), MASK)
    layers.selection.active = inputs.image
    _duplicate_layer(layers)
    user.settle()
    assert user.session.tree.children is tree.children
    user.bridge.opener.choose(user.bridge.opener.images()["a copy"])
    assert user.session.source.name == "a copy"


def test_a_rolled_view_and_a_volume_come_from_the_same_layer(user, tmp_path):
    data = np.stack([np.roll(CELLS, k, 1) for k in range(20)])
    user.bridge.opener.open_files([calibrated(tmp_path / "a.tif", data, "ZYX")])
    user.settle()
    dims, inputs = user.viewer.dims, user.bridge.inputs
    user.segment()
    dims.order = (1, 0, 2)
    dims.set_point(1, 7.5)
    user.settle()
    assert np.array_equal(user.session.source.plane[..., 0], data[:, 30])
    assert user.layer("sample").data_to_world((3, 0, 10)) == pytest.approx((6, 7.5, 5), abs=0.1)
    inputs.configure(volume=True)
    assert np.array_equal(user.session.source.plane[..., 0], data)
    assert user.session.source.pixel_size == ([2, 0.25, 0.5], "µm")
