"""napari's reader for images, outlines, trees (`.npz`), and BSDS500's files (`.mat`)."""

from __future__ import annotations

import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sst_napari_plugin.metadata import TREE, TRUTH, LayerData, is_overlay

if TYPE_CHECKING:
    from sst_napari.tree.tree import Tree


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Return a reader if the file is ours; other `.npz` and `.mat` files are left to others."""
    if not isinstance(path, str):
        return None
    if path.lower().endswith(".npz"):
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return _read_tree if "superpixels.npy" in archive.namelist() else None
        return _read_tree  # Which says what is wrong with it.
    if path.lower().endswith((".geojson", ".roi")):
        return _read_outlines
    if path.lower().endswith(".zip"):
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            has_rois = any(name.lower().endswith(".roi") for name in archive.namelist())
            return _read_outlines if has_rois else None
    if not path.lower().endswith(".mat"):
        from sst_napari.io.listing import is_image

        return _read_image if is_image(Path(path)) else None
    from sst_napari.study.bsds import mat_variables

    names = mat_variables(Path(path))
    truths = partial(truth_layers, prefix=f"{Path(path).stem} ")
    return truths if "groundTruth" in names else _read_ucm if "ucm2" in names else None


def _read_image(path: str) -> list[LayerData]:
    from napari.utils.notifications import show_info

    from sst_napari_plugin.file_layers import describe_unopened, file_layers

    layers = file_layers(Path(path))
    if remark := describe_unopened(layers):
        show_info(remark)
    return layers


def _read_outlines(path: str) -> list[LayerData]:
    """They go over the uppermost image that is shown."""
    import napari
    from napari.layers import Image
    from napari.utils.notifications import show_info

    from sst_napari_plugin.file_layers import outline_layer

    viewer = napari.current_viewer()
    layers = reversed(viewer.layers) if viewer else ()
    shown = (x for x in layers if isinstance(x, Image) and x.visible and not is_overlay(x))
    layer, remark = outline_layer(Path(path), next(shown, None))
    if remark:
        show_info(remark)
    return [layer]


def truth_layers(path: str | Path, prefix: str = "") -> list[LayerData]:
    """Describe a file's ground truths as hidden Labels layers."""
    from sst_napari.workflow.dropped_labels import read_truth_file

    return [
        (labels, {"name": prefix + name, "visible": False, "metadata": {TRUTH: True}}, "labels")
        for name, labels in read_truth_file(Path(path)).items()
    ]


def _read_ucm(path: str) -> list[LayerData]:
    from sst_napari.study.bsds import read_ucm
    from sst_napari.tree.tree import Tree
    from sst_napari.tree.ucm import ucm_hierarchy

    regions, children, levels = ucm_hierarchy(read_ucm(Path(path)))
    return _leaves(Tree(regions, children, 1 - levels), f"{Path(path).stem} UCM")


def _read_tree(path: str) -> list[LayerData]:
    from sst_napari.tree.tree import load_tree

    return _leaves(load_tree(path), Path(path).stem)


def _leaves(tree: Tree, name: str) -> list[LayerData]:
    return [(tree.superpixels + 1, {"name": name, "metadata": {TREE: tree}}, "labels")]
