"""The window's part of speed.py: each job's time, and the GUI thread's longest stall in it.

Painting the canvas is left out: without a graphics card, software OpenGL takes longer than the
plugin does.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import napari
import numpy as np
from qtpy.QtWidgets import QApplication, QOpenGLWidget
from showing import STALL, megabytes

from sst_napari import Study
from sst_napari_plugin.bridge import bridge_for

QUIET_SECONDS = 0.05


class Window:
    """A viewer with the panels, and the milliseconds measured in it."""

    def __init__(self) -> None:
        viewer, start = napari.Viewer(), time.perf_counter()
        _, self.bench = viewer.window.add_plugin_dock_widget("sst-napari", "Explore")
        QApplication.processEvents()
        self.results = {"Open the panel": 1000 * (time.perf_counter() - start)}
        self.bridge = bridge_for(viewer)
        self.workspace = self.bridge.workspace
        self._canvas = self.bench.window().findChild(QOpenGLWidget)
        self.job("", lambda: None)

    def job(self, name: str, action: Callable[..., object], *arguments: object) -> None:
        """Run an action until all that follows from it is drawn. A name keeps its worst figures."""
        self._canvas.setUpdatesEnabled(False)
        start = time.perf_counter()
        action(*arguments)
        busy = last = time.perf_counter()
        longest = last - start
        while last - busy < QUIET_SECONDS:
            was_idle = self.bridge.idle
            time.sleep(0.001)
            QApplication.processEvents()
            longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
            busy = busy if was_idle and self.bridge.idle else last
        if self.workspace.error:
            raise self.workspace.error
        for key, seconds in {name: busy - start, name + STALL: longest}.items() if name else ():
            self.results[key] = max(1000 * seconds, self.results.get(key, 0))
        self._canvas.setUpdatesEnabled(True)
        QApplication.processEvents()

    def steps(self, name: str, actions: list[Callable[[], object]]) -> None:
        """Quick actions in a row, each until the layers and panels show it."""
        self._canvas.setUpdatesEnabled(False)
        times = []
        for action in actions:
            start = time.perf_counter()
            action()
            for _ in range(2):  # The layers and panels are drawn in the next turn.
                QApplication.processEvents()
            times.append(1000 * (time.perf_counter() - start))
        self.results |= {name: float(np.median(times)), f"{name}, the first": times[0]}
        self.job("", lambda: None)

    def tab(self, name: str) -> None:
        self.job("Another tab", self.workspace.show_panel, name)


def explore(window: Window, study: Study, out: Path) -> None:
    job, bridge, workspace = window.job, window.bridge, window.workspace
    session, truths = workspace.session, sorted(study.folder.glob("annotations/*/*.png"))
    job("Open an image", bridge.opener.open_files, [study.items[0].path])
    session.configure(model_name=study.settings.model)
    job("First Segment, with imports", bridge.inputs.segment)
    window.results["Peak memory so far, MB"] = megabytes(resource.getrusage(resource.RUSAGE_SELF))
    if study.settings.model == "photo":
        session.configure(superpixels=201)
        job("Segment", bridge.inputs.segment)
    slider = window.bench.panel("Explore").bias
    window.steps("Slider step", [partial(slider.setValue, tick) for tick in range(-100, 100, 7)])
    window.steps(
        "Point at a node",
        [partial(session.point_at, 2 * session.tree.leaf_count - k) for k in range(2, 12)],
    )
    job("Select a superpixel", session.select, 0)
    for overlay in ("borders", "uncertainty"):
        job("Show an overlay", session.show_overlay, overlay, True)
        job("", session.show_overlay, overlay, False)
    job("Keep a sample", bridge.tree_layers.keep_sample)
    job("Open ground truths", bridge.opener.open_truths, truths)
    job("Compare", workspace.show_panel, "Compare")
    window.tab("Refine")
    job("", workspace.refinement.guide_by_truths, True)
    job("Five swaps", workspace.refinement.run, 5)
    job("Save the tree", workspace.refinement.save, out / "tree.npz")


def annotate(window: Window, study: Study) -> None:
    job, workspace, random = window.job, window.workspace, np.random.default_rng(0)
    annotating, editing = workspace.annotating, workspace.editing

    def gesture() -> None:
        a, b = map(tuple, random.integers(editing.editor.labels.shape, size=(2, 2)).tolist())
        editing.choose_tool("split")
        editing.press(a)
        editing.drag(b)
        editing.release()

    window.tab("Annotate")
    job("", annotating.open_study, study.folder)
    job("Open a study's image", annotating.start, "timing")
    window.steps("Gesture", [gesture] * 15)
    job("Go to a doubt", editing.next_doubt)
    job("Gesture, and skip at once", lambda: (gesture(), annotating.skip()))
    if study.settings.classes:
        window.tab("Classes")
        for label, point in enumerate(((20, 20), (300, 300)), 1):
            marks = window.bridge.canvas.layers["class marks"]
            job("Classes from a scribble", marks.paint, point, label)
        job("Accept the prediction", workspace.classing.accept)
        job("Save the class map", workspace.classing.finish)
        window.tab("Annotate")
    job("Finish", annotating.finish)
    job("", annotating.stop)


def review_and_train(window: Window, study: Study, out: Path) -> None:
    job, workspace = window.job, window.workspace
    job("Review", workspace.show_panel, "Review")
    job("Show where annotators differ", workspace.reviewing.show, study.items[0].id)
    job("Report", workspace.reviewing.write_report, out / "report.html")
    job("Export as COCO", workspace.reviewing.export, out / "export", "coco")
    job("Segment a folder", workspace.segment_folder, study.folder / "images", out / "labels")
    window.tab("Train")
    train = partial(workspace.training.start, effort=0.1)
    job("Train briefly", train, study.folder, out / "model", "photo")


def volume(shape: tuple[int, int, int] = (64, 512, 512)) -> dict[str, float]:
    """Time the slider and gestures on a drawn z-stack, which `nuclei` sees as one volume."""
    window, random = Window(), np.random.default_rng(0)
    ball = np.linalg.norm(np.indices((16, 40, 40)).T * (2.5, 1, 1) - 20, axis=-1).T < 11
    stack = np.tile(ball, np.floor_divide(shape, ball.shape) + 1)[tuple(map(slice, shape))]
    stack = stack * np.uint8(120) + random.integers(20, 50, shape, np.uint8)
    bridge, workspace = window.bridge, window.workspace
    bridge.viewer.add_image(stack, scale=(2.5, 1, 1), axis_labels=("Z", "Y", "X"))
    workspace.session.configure(model_name="nuclei")
    window.job("Segment", bridge.inputs.segment)
    assert workspace.session.shape == shape
    slider = window.bench.panel("Explore").bias
    window.steps("Slider step", [partial(slider.setValue, tick) for tick in range(-100, 100, 7)])
    window.tab("Annotate")
    window.job("Edit", workspace.annotating.restart, "best")

    def gesture(tool: str, column: int) -> None:
        workspace.editing.choose_tool(tool)
        workspace.editing.press((24, 60, column - 6))
        workspace.editing.drag((24, 60, column + 6))
        workspace.editing.release()

    for tool in ("split", "merge"):
        window.steps(tool.title(), [partial(gesture, tool, at) for at in range(20, 500, 40)])
    return window.results


def main(folder: Path) -> dict[str, float]:
    window, study, out = Window(), Study(folder), folder.parent / "window results"
    explore(window, study, out)
    annotate(window, study)
    if study.settings.model == "photo":
        review_and_train(window, study, out)
    return window.results


if __name__ == "__main__":
    print(json.dumps(volume() if sys.argv[1] == "volume" else main(Path(sys.argv[1]))))
