"""The colours of the plugin's layers."""

from typing import Any

import numpy as np
from napari.utils.colormaps import Colormap, CyclicLabelColormap

from sst_napari.pictures import HEAT, PALETTE

LIT_COLOURS = ((1.0, 0.85, 0.0), (0.0, 0.9, 1.0))


def label_colours(colours: Any = PALETTE) -> CyclicLabelColormap:
    """Label k gets colour k - 1, cyclically, and 0 none."""
    opaque = np.c_[colours, np.ones(len(colours))]
    return CyclicLabelColormap(colors=np.r_[np.zeros((1, 4)), opaque].astype(np.float32))


def fading(name: str, *colours: tuple[float, float, float]) -> Colormap:
    """From transparent through the colours, which grow more opaque."""
    stops = np.array([colours[0], *colours])
    return Colormap(np.c_[stops, np.linspace(0, 1, len(stops)) ** 0.5], name=f"sst {name}")


HOT = tuple(map(tuple, HEAT[1:] / 255))
GLOW = {"contrast_limits": (0, 255), "blending": "translucent_no_depth"}

STYLES: dict[str, dict[str, Any]] = {
    "superpixels": {**GLOW, "colormap": fading("white", (1, 1, 1)), "opacity": 0.3},
    "borders": {**GLOW, "colormap": fading("borders", (0.2, 0.4, 1), (1, 0.3, 0.3), (1, 1, 0.6))},
    "uncertainty": {**GLOW, "colormap": fading("heat", *HOT), "opacity": 0.85},
    "error": {**GLOW, "colormap": fading("heat", *HOT), "opacity": 0.85},
    "differences": {**GLOW, "colormap": fading("red", (1, 0.1, 0.1)), "opacity": 0.6},
    "pinned": {
        **GLOW,
        "colormap": fading("heat", *HOT),
        "opacity": 0.85,
        "name": "difference to pinned",
    },
    "tree": {**GLOW, "colormap": fading("white", (1, 1, 1)), "interpolation2d": "linear"},
    "path": {**GLOW, "colormap": fading("pink", (1, 0.18, 0.58)), "interpolation2d": "linear"},
    "oracle": {"colormap": label_colours()},
}
