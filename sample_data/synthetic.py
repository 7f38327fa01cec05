"""The generated scene and its ground truths, as layers."""

from sst_napari.synthetic import scene
from sst_napari_plugin.metadata import MODEL, TRUTH, LayerData


def layers() -> list[LayerData]:
    picture, truths = scene()
    hidden = {"visible": False}
    return [
        (picture, {"name": "synthetic scene", "metadata": {MODEL: "photo"}}, "image"),
        *(
            (labels, {"name": f"synthetic: {name}", "metadata": {TRUTH: True}, **hidden}, "labels")
            for name, labels in truths.items()
        ),
    ]
