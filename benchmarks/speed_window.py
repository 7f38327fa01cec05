"""The window's part of speed.py: each job's time, and the GUI thread's longest stall in it.

Painting the canvas is left out of the stalls: without a graphics card, software OpenGL takes
longer than the plugin does.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import napari
import numpy as np
from qtpy.QtWidgets import QApplication, QOpenGLWidget

from sst_napari_plugin.bridge import bridge_for

QUIET_SECONDS = 0.3


def main(study: Path) -> dict[str, float]:
    viewer, results = napari.Viewer(), {}
    start = time.perf_counter()
    _, bench = viewer.window.add_plugin_dock_widget("sst-napari", "Explore")
    QApplication.processEvents()
    results["Open the panel"] = 1000 * (time.perf_counter() - start)
    bridge = bridge_for(viewer)
    workspace, session, canvas = (
        bridge.workspace,
        bridge.session,
        bench.window().findChild(QOpenGLWidget),
    )

    def job(name: str, action: Callable[[], object], stall: bool = True) -> None:
        canvas.setUpdatesEnabled(False)
        start = busy = time.perf_counter()
        action()
        longest, last = time.perf_counter() - start, time.perf_counter()
        while last - busy < QUIET_SECONDS:
            was_idle = workspace.jobs.idle
            time.sleep(0.001)
            QApplication.processEvents()
            longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
            busy = busy if was_idle and workspace.jobs.idle else last
        if workspace.error:
            raise workspace.error
        if name:
            results[name] = 1000 * max(busy - start, longest)
        if name and stall:
            results[f"{name}: longest stall"] = 1000 * longest
        canvas.setUpdatesEnabled(True)
        QApplication.processEvents()

    def steps(name: str, actions: list[Callable[[], object]]) -> None:
        canvas.setUpdatesEnabled(False)
        times = []
        for action in actions:
            start = time.perf_counter()
            action()
            QApplication.processEvents()
            times.append(1000 * (time.perf_counter() - start))
        results[name], results[f"{name}, the first"] = float(np.median(times)), times[0]
        job("", lambda: None)

    job("", partial(bridge.inputs.open_file, study / "images" / "photo.jpg"))
    job("First Segment, with imports", bridge.inputs.segment)
    session.configure(superpixels=201)
    job("Segment", bridge.inputs.segment)
    slider = bench.panel("Explore").bias
    steps("Slider step", [partial(slider.setValue, ticks) for ticks in range(-100, 100, 7)])
    job("", partial(bridge.inputs.open_truths, sorted(study.glob("annotations/*/*.png"))))
    job("Compare", partial(workspace.show_panel, "Compare"))
    job("", partial(workspace.show_panel, "Refine"))
    job("", partial(workspace.refinement.guide_by_truths, True))
    job("Twenty swaps", partial(workspace.refinement.run, 20))

    job("", partial(workspace.show_panel, "Annotate"))
    job("", partial(workspace.annotating.open_study, study))
    job("Open a study's image", partial(workspace.annotating.start, "timing"))
    editing, random = workspace.editing, np.random.default_rng(0)

    def gesture() -> None:
        a, b = map(tuple, random.integers(editing.editor.labels.shape, size=(2, 2)).tolist())
        editing.choose_tool("split")
        editing.press(a)
        editing.drag(b)
        editing.release()

    steps("Gesture", [gesture] * 15)
    job("", partial(workspace.show_panel, "Classes"))
    for label, point in enumerate(((20, 20), (300, 300)), 1):
        job(
            "Classes from a scribble",
            partial(bridge.canvas.layers["class marks"].paint, point, label),
        )
    job("Finish", workspace.annotating.finish)
    job("", workspace.annotating.stop)
    job("Review", partial(workspace.show_panel, "Review"))
    job(
        "Train briefly",
        partial(workspace.training.start, study, study.parent / "model", "photo", effort=0.1),
    )
    return results


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]))))
