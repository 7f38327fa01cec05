"""Trees as `.npz` files. The format is described in docs/formats.md."""

from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError, check_version, reading
from sst_napari.files import replacing
from sst_napari.tree.evidence import Evidence
from sst_napari.tree.pairs import Affinities
from sst_napari.tree.tree import Tree

VERSION = 1
SETTINGS = ("threshold", "small_area", "small_strength", "object_area")


def save_tree(tree: Tree, path: Path, *, compress: bool = True) -> None:
    """Write atomically."""
    with replacing(path) as file:
        (np.savez_compressed if compress else np.savez)(file, **tree_arrays(tree))


def load_tree(path: str | Path) -> Tree:
    """Read a saved tree. Only `superpixels`, `children` and `marginals` need be there."""
    path = Path(path)
    with reading(path, "a tree"), path.open("rb") as stream, np.load(stream) as file:
        check_version(path, file["version"].item() if "version" in file else VERSION, VERSION)
        if "superpixels" not in file or ("children" not in file and "linkage" not in file):
            raise InputError(
                f"{path} holds {file.files}; save 'superpixels', 'children' and 'marginals'."
            )
        return tree_from_arrays(dict(file))


def tree_arrays(tree: Tree) -> dict[str, Any]:
    """The entries of a tree's file."""
    evidence = tree.evidence
    arrays: dict[str, Any] = {
        "version": VERSION,
        "superpixels": tree.superpixels.astype(np.min_scalar_type(tree.leaf_count)),
        "children": tree.children,
        "marginals": tree.predicted_marginals,
        "bias": tree.bias,
        "saw_truths": tree.saw_truths,
        **{name: getattr(evidence, name) for name in ("boundary", "background", *SETTINGS)},
    }
    if evidence.affinities is not None:
        arrays["pairs"] = evidence.affinities.pairs.astype(np.int32)
        arrays["affinities"] = evidence.affinities.values
        arrays["pair_weights"] = evidence.affinities.weights
    return {name: value for name, value in arrays.items() if value is not None}


def tree_from_arrays(arrays: dict[str, Array]) -> Tree:
    """The reverse of `tree_arrays`."""
    children = arrays["children" if "children" in arrays else "linkage"]
    tree = Tree(
        arrays["superpixels"],
        children,
        arrays.get("marginals"),
        evidence=_evidence(arrays, len(children) + 1),
        saw_truths=bool(arrays.get("saw_truths", False)),
    )
    return tree.with_bias(float(arrays.get("bias", 0)))


def _evidence(arrays: dict[str, Array], leaves: int) -> Evidence:
    affinities = None
    if "pairs" in arrays:
        pairs, values = arrays["pairs"].astype(np.int64, casting="safe"), arrays["affinities"]
        affinities = Affinities(pairs, values, arrays["pair_weights"])
        if (
            not values.shape == affinities.weights.shape == (len(pairs),)
            or pairs.shape[1:] != (2,)
            or not np.all((pairs[:, 0] >= 0) & (pairs[:, 0] < pairs[:, 1]) & (pairs[:, 1] < leaves))
            or not np.all((values >= 0) & (values <= 1) & (affinities.weights >= 0))
        ):
            raise ValueError("its pairs do not fit its superpixels")
    background, boundary = arrays.get("background"), arrays.get("boundary")
    if background is not None and background.shape != (leaves,):
        raise ValueError("its background does not fit its superpixels")
    if boundary is not None and (boundary.ndim != 2 or boundary.dtype != np.uint8):
        raise ValueError("its boundary is not an 8-bit plane")
    settings = {name: float(arrays[name]) for name in SETTINGS if name in arrays}
    return Evidence(affinities, boundary, background, **settings)
