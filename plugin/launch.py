"""`sst-napari view`."""

import os
import sys
from pathlib import Path
from typing import Any

from sst_napari.errors import InputError
from sst_napari.io.formats import is_zarr, read_headers
from sst_napari.io.images import ChannelAxis
from sst_napari.model.loading import load_model
from sst_napari.study.study import Study

RESIZE_MILLISECONDS = 10_000
ROOMY_WIDTH = 1200
"""In a narrower window, the docks leave little of the canvas."""


def launch(path: Path | None, model: str | None = None, channel_axis: ChannelAxis = None) -> None:
    """Open a window and run until it is closed. Bad input is refused before a window opens."""
    if model is not None:
        load_model(model)
    if path is not None and _is_study(path):
        Study(path)
    elif path is not None and path.suffix.lower() not in (".npz", ".mat"):
        read_headers(path)
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        raise InputError(
            "There is no display to open a window on; run this on a desktop, or under xvfb-run."
        )
    try:
        import qtpy  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"Qt cannot be loaded ({error}); install this package with its [all] extra."
        ) from None
    import napari

    open_in(napari.Viewer(), path, model, channel_axis)
    napari.run()


def _is_study(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def open_in(
    viewer: Any, path: Path | None, model: str | None = None, channel_axis: ChannelAxis = None
) -> None:
    """Show the panels in a viewer, with a study, a file, or else the sample photo."""
    from qtpy.QtCore import QTimer

    from sst_napari_plugin.bridge import bridge_for

    is_study = path is not None and _is_study(path)
    panel = "Annotate" if is_study else "Explore"
    bench = viewer.window.add_plugin_dock_widget("sst-napari", panel)[1]
    window = bench.window()
    if window.isVisible() and window.width() < ROOMY_WIDTH:
        # The window manager and the docks resize the canvas several times, and at their own pace.
        resized = viewer.canvas.events.size
        refit = resized.connect(lambda: viewer.reset_view())
        QTimer.singleShot(RESIZE_MILLISECONDS, lambda: resized.disconnect(refit))
        window.showMaximized()
    bridge = bridge_for(viewer)

    def segment() -> None:
        if model is not None:
            bridge.session.configure(model_name=model)
        if bridge.session.source is not None:
            bridge.inputs.segment()

    if path is None:
        viewer.open_sample("sst-napari", "photo")
        segment()
    elif is_study:
        QTimer.singleShot(0, lambda: bench.show_layers(False))
        bridge.workspace.annotating.open_study(path, model)
    else:
        bridge.opener.open_files([path], channel_axis, segment)
