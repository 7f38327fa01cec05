"""The browser app under load, on loopback: `python benchmarks/browser.py BSDS500`.

It drives a real server with the helpers of the tests, and needs Chromium on the PATH.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import expect
from showing import show

import sst_napari as sst
from sst_napari.io.layout import ANNOTATIONS
from sst_napari.study.settings import update_settings

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from serving import Server, Tab, chromium, desk_at

ANNOTATORS, PAUSE, GESTURES, LATENCY = 20, 2.0, 15, 150
REMOTE_IMAGES = 6
PREVIEWS = 3
"""Pieces that a simulated drag looks at on its way. It ends on another, so that none is reused."""
Rows = list[tuple[str, str]]

UNTIL_NEXT_IMAGE = """async (finish) => {
    const title = () => document.querySelector(".top .title b").textContent;
    const [before, began] = [title(), performance.now()];
    finish.click();
    while (title() === before || finish.disabled) await new Promise(requestAnimationFrame);
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - began;
}"""
TIME_FRAMES = """() => {
    window.frames_ = [];
    for (const type of ["pointermove", "wheel"]) {
        addEventListener(type, ({ timeStamp }) => requestAnimationFrame(() =>
            setTimeout(() => frames_.push(performance.now() - timeStamp))));
    }
}"""


def make_study(folder: Path, photos: list[Path], model: str, size: Any = None, **more: Any) -> Path:
    (folder / "images").mkdir(parents=True)
    for photo in photos:
        if size is None:
            shutil.copy(photo, folder / "images")
        else:
            large = Image.open(photo).resize(size, Image.Resampling.BICUBIC)
            large.save(folder / "images" / photo.name, quality=92)
    update_settings(folder, model=model, **more)
    return folder


def gesture(desk: Any, random: np.random.Generator, found: dict[str, list[float]]) -> None:
    """Make a merge, a move or a split that changes something, and note its times and bytes."""
    tool = str(random.choice(["merge", "move", "split"]))
    for _ in range(200):
        start, end = random.integers(0, desk.labels.shape, (2, 2))
        if (desk.labels[*start] == desk.labels[*end]) == (tool == "split"):
            break
    before = desk.traffic
    for share in np.linspace(0.4, 0.9, PREVIEWS):
        began, pointer = time.perf_counter(), (start + share * (end - start)).astype(int)
        desk.send("drag", tool=tool, points=[start.tolist(), pointer.tolist()])
        desk.wait("piece")
        found["preview"].append(1000 * (time.perf_counter() - began))
    began, previewed = time.perf_counter(), desk.traffic
    if desk.edit(tool, start.tolist(), end.tolist())["parts"]["runs"]:
        found["gesture"].append(1000 * (time.perf_counter() - began))
        found["bytes"].append(desk.traffic - previewed)
        found["all bytes"].append(desk.traffic - before)


def traffic_rows(found: dict[str, list[float]], suffix: str) -> Rows:
    times = {name: np.percentile(found[name], [50, 95]) for name in ("gesture", "preview")}
    sizes = [np.median(found[name]) / 1000 for name in ("bytes", "all bytes")]
    return [
        *(
            (
                f"A {name}'s round trip{suffix}: median; 95th percentile",
                "{:.0f}; {:.0f} ms".format(*ms),
            )
            for name, ms in times.items()
        ),
        (f"Bytes a gesture{suffix}, median; with its previews", "{:.1f}; {:.1f} kB".format(*sizes)),
    ]


def megabytes(server: Server) -> float:
    process = psutil.Process(server.process.pid)
    return sum(own.memory_info().rss for own in [process, *process.children(True)]) / 1e6


def trees_made() -> int:
    return len(list(Path(os.environ["SST_NAPARI_CACHE"], "results").glob("[!.]*")))


def crowd(server: Server) -> Rows:
    """Twenty annotators on a cold cache. Each finishes an image, at a time of its own."""
    found: dict[str, list[float]] = defaultdict(list)

    def annotate(number: int) -> None:
        random, name = np.random.default_rng(number), f"annotator {number}"
        with desk_at(server, name) as desk:
            desk.go()
            time.sleep(random.uniform(0, PAUSE))
            for turn in range(GESTURES):
                began = time.monotonic()
                gesture(desk, random, found)
                if turn == number % GESTURES:
                    desk.go("finish")
                time.sleep(max(0, began + PAUSE - time.monotonic()))

    peak = 0.0
    with ThreadPoolExecutor(ANNOTATORS) as pool:
        runs = [pool.submit(annotate, number) for number in range(ANNOTATORS)]
        while not all(run.done() for run in runs):
            peak = max(peak, megabytes(server))
            time.sleep(0.5)
        for run in runs:
            run.result()
    return [
        *traffic_rows(found, ""),
        (
            "Gestures timed; trees made meanwhile, of 100",
            f"{len(found['gesture'])}; {trees_made()}",
        ),
        ("The server's memory, with its other processes", f"{peak:,.0f} MB"),
    ]


def large(server: Server) -> Rows:
    found: dict[str, list[float]] = defaultdict(list)
    with desk_at(server, "ana") as desk:
        desk.go()
        for seed in range(GESTURES):
            gesture(desk, np.random.default_rng(seed), found)
    return traffic_rows(found, " at 15 MP")


def remote(server: Server, browser: Any) -> Rows:
    """One annotator in Chromium, with latency, once their trees are prepared."""
    while trees_made() < REMOTE_IMAGES:
        time.sleep(0.5)
    tab = Tab(browser.new_context(viewport={"width": 1366, "height": 768}), "about:blank")
    network = tab.page.context.new_cdp_session(tab.page)
    network.send("Network.enable")
    conditions = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", conditions | {"latency": LATENCY})
    tab.page.goto(server.invite("remote"))
    tab.start()
    waits = []
    for _ in range(REMOTE_IMAGES - 1):
        time.sleep(PAUSE)
        waits.append(tab.button("Finish").evaluate(UNTIL_NEXT_IMAGE))

    tab.shape = sst.Study(server.study).item(tab.item).shape()
    tab.page.evaluate(TIME_FRAMES)
    frozen = psutil.Process(server.process.pid)
    frozen.suspend()
    looks = [tab.colour((100, 150))]
    for key in "EZ":  # The eraser, since a brush may paint the label that is there.
        tab.page.keyboard.press("M")
        tab.page.keyboard.press(key)
        tab.drag(*((100, column) for column in range(100, 200, 10)))
        looks.append(tab.colour((100, 150)))
    for _ in range(10):
        tab.page.mouse.wheel(0, -120)
    looks.append(tab.colour((100, 150)))
    frozen.resume()
    is_local = all(one != other for one, other in pairwise(looks))
    frames = np.percentile(tab.page.evaluate("frames_"), [50, 95])
    return [
        (
            "Finish to the next image ready: median; worst",
            f"{np.median(waits):.0f}; {max(waits):.0f} ms",
        ),
        ("Brush, pan and zoom show while the server is frozen", "yes" if is_local else "no"),
        ("... from input to frame: median; 95th percentile", "{:.0f}; {:.0f} ms".format(*frames)),
    ]


def kills(server: Server, browser: Any, count: int) -> Rows:
    """In each round, paint two dots, undo one, kill the server, and paint a third offline."""
    tab = Tab(browser.new_context(), server.invite("ana")).start()
    study, random = sst.Study(server.study), np.random.default_rng(0)
    item = study.item(tab.item)
    tab.shape = item.shape()
    spots = [(row, column) for row in range(15, 310, 20) for column in range(15, 310, 20)]
    rounds = np.reshape(spots[: 3 * count], (count, 3, 2))

    def dot(spot: Any) -> None:
        tab.page.keyboard.press("M")
        tab.click(spot)

    for kept, undone, offline in rounds:
        dot(kept)
        dot(undone)
        tab.page.keyboard.press("Control+z")
        expect(tab.button("Redo")).to_be_enabled()
        time.sleep(random.uniform(0, 0.4))
        server.kill()
        tab.sees("Offline")
        dot(offline)
        server.start()
        if random.random() < 0.3:
            tab.page.reload()
        tab.is_saved()
    tab.press("Finish")
    tab.sees("You are all done")
    file = study.files_of(item, ANNOTATIONS)["ana"]
    labels = file.read()
    areas = np.bincount(labels.ravel())[labels[rounds[..., 0], rounds[..., 1]]]
    is_dot = areas == np.median(areas[:, [0, 2]])
    wrong = np.sum(is_dot != [True, False, True]) + abs(file.record().strokes - 3 * count)
    return [(f"Edits lost or doubled, of {4 * count} over {count} kills", str(wrong))]


def main() -> None:
    parts = ["crowd", "large", "remote", "kills"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bsds", type=Path)
    parser.add_argument("--model", default="photo")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--kills", type=int, default=50, choices=range(1, 76), metavar="N")
    options = parser.parse_args()
    photos = sorted(options.bsds.glob("**/images/val/*.jpg"))
    rows: Rows = []
    with tempfile.TemporaryDirectory() as place:
        folder, log = Path(place), Path(place, "log")
        os.environ["SST_NAPARI_DATA"] = f"{place}/data"

        def serving(name: str, count: int, size: Any = None, **settings: Any) -> Server:
            os.environ["SST_NAPARI_CACHE"] = f"{place}/cache of {name}"
            study = make_study(folder / name, photos[:count], options.model, size, **settings)
            return Server(study, log)

        if "crowd" in options.only:
            with serving("crowd", 100, annotators_per_image=5) as server:
                rows += crowd(server)
        if "large" in options.only:
            with serving("large", 1, (4800, 3200), unassisted_share=0) as server:
                rows += large(server)
        if "remote" in options.only:
            with serving("remote", REMOTE_IMAGES) as server, chromium() as browser:
                rows += remote(server, browser)
        if "kills" in options.only:
            with serving("kills", 1, unassisted_share=0) as server, chromium() as browser:
                rows += kills(server, browser, options.kills)
        print(log.read_text(), file=sys.stderr)
    show("Browser", ["", "Measured"], rows)


if __name__ == "__main__":
    main()
