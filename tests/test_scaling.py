"""Dirt, noise and empty channels change nothing that a model sees of the objects."""

import numpy as np
import pytest
from scipy import ndimage

import sst_napari as sst
from sst_napari.io.channels import find_channels, typed_channels
from sst_napari.io.planes import fit_scale, patches
from sst_napari.model.imaging import Imaging, for_image

ROWS, COLUMNS = np.indices((192, 256))
CELLS = np.hypot(ROWS % 32 - 16, COLUMNS % 32 - 16) < 9
NET = (ROWS % 32 < 8) | (COLUMNS % 32 < 8)
both_scalings = pytest.mark.parametrize("scaling", [1, 2])


def noise(mean=400, spread=40, seed=0):
    return np.random.default_rng(seed).normal(mean, spread, CELLS.shape)


def cells(mask=CELLS, signal=2000):
    return noise() + signal * mask


def picture(*channels, scaling=1, **options):
    plane = np.dstack(channels).clip(0, 65535).astype(np.uint16)
    return fit_scale(plane, scaling=scaling, **options).picture(plane).astype(int)


def dirt():
    def mark(region):
        marked = np.zeros(CELLS.shape)
        marked[region] = 1e6
        return marked

    yield from (mark(np.s_[1 : 1 + side, 1 : 1 + side]) for side in (1, 2, 3, 5, 7))
    yield mark(np.s_[:, 31:33])
    yield mark(np.s_[185:191, 10:90])
    yield ndimage.gaussian_filter(mark(np.s_[31:33, 31:33]), 1.2)
    yield mark(np.s_[:3, :3]) / 50
    yield mark(np.s_[:3, :3]) + mark(np.s_[63:65, 63:65]) / 80


@both_scalings
@pytest.mark.parametrize("mask", [CELLS, CELLS & (ROWS < 32) & (COLUMNS // 32 == 3), NET])
def test_specks_do_not_set_the_scale(mask, scaling):
    clean = picture(cells(mask), scaling=scaling)
    for number, speck in enumerate(dirt()):
        found = picture(cells(mask) + speck, scaling=scaling)
        assert np.abs(found - clean)[mask].mean() < 6, number


@both_scalings
@pytest.mark.parametrize("count", [1, 3, 8])
@pytest.mark.parametrize("gain", [3e4, 3e5], ids=["bright", "saturated"])
def test_a_few_small_nuclei_in_their_own_glow_are_no_specks(count, gain, scaling):
    centres = np.zeros(CELLS.shape)
    centres[[40, 90, 150, 30, 100, 160, 60, 130][:count], np.arange(count) * 28 + 25] = 1
    nuclei, glow = (ndimage.gaussian_filter(centres, width) for width in (1.5, 6))
    field = noise(400, 10) + gain * nuclei / nuclei.max() + 600 * glow / glow.max()
    assert picture(field, scaling=scaling)[nuclei < 1e-6].max() < 30


def test_a_dead_patch_does_not_set_the_scale():
    bright = cells() + 30000
    holed = np.where((ROWS < 6) & (COLUMNS < 20), 0, bright)
    assert np.abs(picture(holed) - picture(bright))[CELLS].mean() < 6


@both_scalings
def test_one_saturated_cell_is_no_speck(scaling):
    lone = np.hypot(ROWS - 50, COLUMNS - 50) < 4
    uneven = noise() + COLUMNS / 4
    assert np.percentile(picture(uneven + 1e6 * lone, scaling=scaling), 99) < 5


def blanks():
    yield noise(20000, 1500, 1)
    yield noise(100, 3, 2)
    yield noise(5000, 300, 3) + 4 * COLUMNS
    yield noise(900, 50, 4) + noise(0, 60, 5)[:, :1]
    yield ndimage.gaussian_filter(noise(3000, 900, 6), 0.8)
    yield np.random.default_rng(7).poisson(0.3, CELLS.shape)
    yield noise(2000, 400, 8) + 6e4 * (noise(0, 1, 9) > 3.5)
    yield noise(2000, 400, 10) + 200 * CELLS
    yield np.full(CELLS.shape, 100)


@both_scalings
def test_blank_channels_do_no_harm(scaling):
    dim = cells() / 10
    alone = picture(dim, scaling=scaling)
    for number, blank in enumerate(blanks()):
        assert np.array_equal(picture(dim, blank, scaling=scaling), alone), number
        crowded = picture(noise(20000, 1500), blank, dim, scaling=scaling)
        assert np.array_equal(crowded, alone), number


@pytest.mark.parametrize("radius", [3, 4, 9])
def test_faint_small_and_sparse_objects_are_not_noise(radius):
    dense = np.hypot(ROWS % (3 * radius) - radius, COLUMNS % (3 * radius) - radius) <= radius
    lone = np.hypot(ROWS - 50, COLUMNS - 50) <= radius
    for other in (cells(dense, 300), cells(lone, 300), cells(CELLS, 80)):
        assert fit_scale(np.dstack([cells(), other]), scaling=2).channels == (0, 1)


@both_scalings
def test_a_dim_channel_shows_beside_bright_ones(scaling):
    others = [np.roll(cells(), shift, (0, 1)) * 20 for shift in (11, 21)]
    red = picture(cells() / 10, *others, scaling=scaling)[..., 0]
    assert red[CELLS].mean() - red[~CELLS].mean() > 150


def test_a_photo_keeps_its_colours_and_version_one_its_picture():
    grey = cells()[..., None] / 12
    tinted = (grey * [1, 0.7, 0.2]).astype(np.uint8)
    assert len(set(fit_scale(tinted, scaling=2).ranges)) == 1
    blue = (grey * [0, 0, 1]).astype(np.uint8)
    assert fit_scale(blue).channels == (0, 1, 2)
    assert fit_scale(blue, scaling=2).passed_over == {0: "empty", 1: "empty"}


def test_given_percentiles_are_obeyed(offline):
    plane = cells(np.hypot(ROWS - 50, COLUMNS - 50) < 6)[..., None]
    imaging = offline.with_options(percentiles="1, 99").config.imaging
    low, _, high = imaging.scale_for(plane).ranges[0]
    assert [low, high] == np.percentile(plane, [1, 99], method="nearest").tolist()
    stored_by_version_one = Imaging(percentiles=(1, 99))
    assert stored_by_version_one.scale_for(plane).ranges[0][2] > 2000
    assert "scaling" not in stored_by_version_one.model_dump()


def test_a_scale_serves_tiles_and_volumes():
    volume = np.stack([cells(), cells() / 2])[..., None]
    scale = fit_scale(volume)
    assert np.array_equal(scale.picture(volume)[1, 5:40], scale.picture(volume[1, 5:40]))
    assert patches((100, 4096)) == [[np.s_[0:100, 0:4096]]]
    assert patches((20_000, 20_000))[-1][-1] == np.s_[19_488:20_000, 19_488:20_000]


def test_channels_are_found_by_name_or_number(offline):
    names = ("Mono", "DAPI", "FITC BP", "488")
    for typed, found in {"dapi": (1,), " FITC  BP, 0": (2, 0), "2 1": (2, 1), "488": (3,)}.items():
        assert find_channels(typed_channels(typed), names) == found
    with pytest.raises(sst.InputError, match=r"'GFP'.*Mono \(0\), DAPI \(1\)"):
        find_channels(["GFP"], names)
    plane = np.dstack([noise(), cells(), noise(seed=1), 0 * noise()])
    assert for_image(
        offline.with_options(channels="488"), plane, names
    ).config.imaging.channels == (3,)
    assert offline.config.imaging.describe_choice(plane, names) == (
        "channel DAPI; not Mono (only noise), FITC BP (only noise), 488 (empty)"
    )


def test_a_large_channel_is_blank_only_if_all_of_it_is():
    random = np.random.default_rng(0)
    empty, lone = random.normal(400, 40, (2, 900, 900))
    lone[30:46, 30:46] += 400
    shown = np.tile(cells(), (10, 10))[:900, :900]
    assert fit_scale(np.dstack([shown, empty, lone]), scaling=2).channels == (0, 2)
