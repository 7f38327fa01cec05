"""Journeys in real Chromium, against a real server with the offline model."""

import zipfile

import numpy as np
import pytest
import tifffile
from making import field, save, scene_study
from playwright.sync_api import expect
from serving import Server, Tab, chromium

import sst_napari as sst
from sst_napari.editing import painting
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, DRAFTS
from sst_napari.synthetic import scene
from sst_napari.web import tour

SHAPE = (96, 144)
NAME = "<b>Ana & Bo"


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


@pytest.fixture
def visit(browser):
    """Opens tabs, by default each in a browser of its own, and fails on any script's error."""
    tabs = []

    def open_tab(address, beside=None, **options):
        options = {"reduced_motion": "reduce", "viewport": {"width": 1024, "height": 700}} | options
        context = beside.page.context if beside else browser.new_context(**options)
        tabs.append(Tab(context, address, SHAPE))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.context.close()
    assert not [error for tab in tabs for error in tab.errors]


def labels_of(folder, item, kind=ANNOTATIONS, name="ana"):
    study = sst.Study(folder)
    return study.files_of(study.item(item), kind)[name].read()


def test_a_study_from_its_upload_to_its_export(visit, tmp_path):
    folder, log = tmp_path / "study", tmp_path / "log"
    with Server(folder, log) as server:
        lead = visit(server.lead_link)
        page = lead.page
        page.get_by_role("link", name="Open the settings").click()
        page.get_by_role("combobox", name="Model Only").select_option("offline")
        page.get_by_label("Instructions").fill("Mark <i>every</i> thing.")
        page.get_by_label("A new class").fill("sky")
        lead.press("Add class")
        expect(lead.button("Remove sky")).to_be_visible()
        page.get_by_role("link", name="Images").click()
        (tmp_path / "notes.png").write_text("no picture")
        with page.expect_file_chooser() as chooser:
            lead.press("Choose files")
        chooser.value.set_files(
            [save(tmp_path / "<a> #1.png", scene(0, SHAPE)[0]), tmp_path / "notes.png"]
        )
        lead.sees("Added 1 image.")
        lead.sees("notes.png")
        lead.press("Close")
        page.get_by_role("link", name="People").click()
        lead.press("Invite")
        page.get_by_role("textbox").fill(NAME)
        lead.press("Make a link")
        link = page.get_by_label("Link", exact=True).input_value()
        lead.press("Close")

        ana = visit(link)
        ana.sees("Mark <i>every</i> thing.")
        ana.shape = tour.SHAPE
        ana.shows((200, 300), lambda colour: colour[3])
        for lesson in tour.lessons():
            ana.sees(lesson["text"])
            ana.drag(*lesson["points"], margin=0)
        ana.sees("That is all")
        ana.start().shape = SHAPE
        assert ana.item == "<a> #1" and "#" not in ana.page.url
        ana.page.keyboard.press("Q")
        ana.drag((5, 5), (90, 5))
        ana.press("Classes")
        ana.click((5, 5))
        ana.press("Flag this image")
        ana.page.get_by_role("textbox").fill("<script>blurred")
        ana.press("Flag")
        ana.press("Finish")
        ana.sees("You are all done")
        labels = labels_of(folder, "<a> #1", name=NAME)
        assert labels[5, 5] == labels[90, 5]
        assert np.array_equal(labels_of(folder, "<a> #1", CLASS_MAPS, NAME), labels == labels[5, 5])

        page.get_by_role("link", name="Overview").click()
        page.get_by_role("link", name=f"{NAME}: <script>blurred").click()
        lead.press(f"Send back to {NAME}")
        page.get_by_role("textbox").fill("Keep the sky apart.")
        lead.press("Send back")
        lead.sees("Sent back to")
        ana.page.reload()
        ana.sees("Keep the sky apart.")

        page.get_by_role("link", name="Edit consensus").click()
        expect(lead.button("Store consensus")).to_be_enabled()
        page.keyboard.press("E")
        lead.drag((5, 5), (5, 30))
        lead.press("Take")
        lead.click((5, 5))
        lead.press("Store consensus")
        page.get_by_label("Role").select_option("practice")
        lead.sees("The role is changed.")
        consensus = sst.read_labels(folder / "consensus" / "<a> #1.png")
        assert consensus[5, 5] == consensus[0, 0] > 0  # What was erased is back.
        cy = visit(server.invite("Cy")).start()
        cy.press("Finish")
        cy.sees("How your practice compares")
        cy.press("Next image")
        cy.sees("You are all done")

        page.get_by_role("link", name="Train and export").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="GeoJSON").click()
        assert "consensus/<a> #1.geojson" in zipfile.ZipFile(download.value.path()).namelist()
        page.get_by_role("link", name="People").click()
        lead.press(f"Revoke {NAME}")
        lead.press("Revoke")
        ana.sees("Open your personal link")
    assert log.read_text() == ""


def test_work_survives_a_second_tab_a_kill_and_a_reload(visit, tmp_path):
    folder = scene_study(tmp_path / "study", 1).folder
    with Server(folder, tmp_path / "log") as server:
        link = server.invite("ana")
        tab = visit(link).start()
        other = visit(link, beside=tab).start()
        before = other.colour((90, 5))
        tab.page.keyboard.press("Q")
        tab.drag((5, 5), (90, 5), release=False)
        tab.shows((90, 20), lambda colour: min(colour) > 128)  # The preview is white.
        tab.page.mouse.up()
        other.shows((90, 5), before.__ne__)
        tab.is_saved()
        expected = labels_of(folder, "scene0", DRAFTS)
        assert expected[5, 5] == expected[90, 5]

        tab.page.keyboard.press("E")
        tab.click((20, 20))
        tab.is_saved()
        tab.page.keyboard.press("Control+z")
        expect(tab.button("Redo")).to_be_enabled()
        server.kill()
        tab.sees("Offline")
        before = tab.colour((50, 40))
        tab.drag((50, 10), (50, 70))
        assert tab.colour((50, 40)) != before
        painting.brush(expected, [(50, 10), (50, 70)], 1.5, 0)
        expect(tab.button("Finish")).to_be_disabled()
        tab.page.close()
        other.page.close()

        server.start()
        tab = visit(link, beside=tab).start()
        tab.is_saved()
        tab.page.reload()
        tab.press("Finish")
        tab.sees("You are all done")
    assert np.array_equal(labels_of(folder, "scene0"), expected)


def test_a_tablet_edits_a_volume_of_two_channels(visit, tmp_path):
    folder = tmp_path / "study"
    (folder / "images").mkdir(parents=True)
    (folder / "study.toml").write_text(
        'version = 2\nvolumes = true\nmodel = "nuclei"\nunassisted_share = 0\n'
    )
    cells = field(0, SHAPE)[0]
    stack = np.stack([[cells, np.full(SHAPE, 500 * z, np.uint16)] for z in range(5)])
    tifffile.imwrite(folder / "images" / "cells.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    with Server(folder, tmp_path / "log") as server:
        size = {"width": 820, "height": 1100}
        tab = visit(server.invite("ana"), has_touch=True, viewport=size).start()
        page, fingers = tab.page, tab.page.context.new_cdp_session(tab.page)

        def touch(*moves):
            for kind, points in zip(["Start", *["Move"] * 9], moves, strict=False):
                places = [dict(zip("xy", tab.at(point), strict=True)) for point in points]
                fingers.send(
                    "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": places}
                )
            fingers.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        before = tab.colour((1, 1))
        page.get_by_label("Plane").fill("4")
        brighter = tab.shows((1, 1), before.__ne__)
        tab.button("Display").tap()
        page.get_by_role("checkbox").last.uncheck()
        tab.shows((1, 1), brighter.__ne__)
        tab.button("Brush").tap()
        tab.button("New").tap()
        touch([(40, 10)], [(40, 50)], [(40, 90)])
        touch([(80, 60), (80, 80)], [(80, 40), (80, 100)], [(80, 20), (80, 120)])
        tab.button("Finish").tap()
        tab.sees("You are all done")
    labels = labels_of(folder, "cells")
    planes, rows, _ = np.nonzero(labels == labels.max())
    assert (set(planes), set(rows)) == ({4}, {39, 40, 41})


def test_the_demo_explores_an_image_with_its_truths(visit, tmp_path):
    picture, truths = scene(1, SHAPE)
    files = [save(tmp_path / "picture.png", picture)]
    files += [
        save(tmp_path / f"{name}.png", labels.astype(np.uint8)) for name, labels in truths.items()
    ]
    with Server(None, tmp_path / "log") as server:
        tab = visit(server.lead_link, color_scheme="dark")
        page = tab.page
        tab.sees("24 of 36")
        page.get_by_role("link", name="Explore").click()
        with page.expect_file_chooser() as chooser:
            tab.press("Choose files")
        chooser.value.set_files(files)
        tab.press("Open")
        tab.sees("Hellinger")
        count = page.get_by_text(" segment", exact=False).filter(visible=True).first
        tab.press("One tree")
        finer = int(count.inner_text().split()[0])
        page.get_by_label("Bias").fill("8")
        tab.press("Best")
        expect(count).to_have_text("1 segment")
        assert finer > 1
        before = tab.colour((5, 5))
        tab.click((5, 5))
        assert tab.colour((5, 5)) != before
        page.get_by_label("Guided by the ground truths").check()
        tab.press("Step")
        tab.sees("1 of 1 swap")
        tab.sees("saw the truths")
        with page.expect_download() as download:
            tab.press("Download this tree")
        assert sst.load_tree(download.value.path()).saw_truths
        tab.press("Figure")
        with page.expect_download() as download:
            tab.press("SVG")
        assert ">After: the tree<" in download.value.path().read_text()
        tab.press("Annotate")
        photos = {"astronaut", "cat", "coffee", "rocket"}
        first = tab.start().item
        assert first in photos
        tab.press("Your images")
        tab.press(other := min(photos - {first}))
        expect(page.locator(".top .title b")).to_have_text(other)
