"""The generated scene and volume, with their ground truths, as layers."""

from sst_napari.synthetic import SPACING, nuclei_volume, scene
from sst_napari_plugin.metadata import TRUTH, LayerData


def layers() -> list[LayerData]:
    """Draw a scene that four ground truths divide differently."""
    picture, truths = scene()
    hidden = {"visible": False}
    return [
        (picture, {"name": "synthetic scene"}, "image"),
        *(
            (labels, {"name": f"synthetic: {name}", "metadata": {TRUTH: True}, **hidden}, "labels")
            for name, labels in truths.items()
        ),
    ]


def volume() -> list[LayerData]:
    """Draw a z-stack of nuclei, some of which touch."""
    stack, labels = nuclei_volume()
    placed = {"scale": SPACING, "units": ["µm"] * 3, "axis_labels": list("ZYX")}
    truth = {"name": "synthetic: true nuclei", "metadata": {TRUTH: True}, "visible": False}
    return [
        (stack, {"name": "synthetic nuclei", **placed}, "image"),
        (labels, truth | placed, "labels"),
    ]
