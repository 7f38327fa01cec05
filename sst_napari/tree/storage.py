"""Trees as `.npz` files. The format is described in docs/formats.md."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError, check_version, reading
from sst_napari.files import replacing
from sst_napari.tree.distribution import TreeDistribution
from sst_napari.tree.evidence import Evidence
from sst_napari.tree.pairs import Affinities
from sst_napari.tree.regions import Regions

VERSION = 2
SETTINGS = ("threshold", "small_area", "small_strength", "object_area")
PER_LEAF = ("background", "presence", "seeds")
APPEARANCE = ("fine_appearance", "coarse_appearance")


def write_arrays(arrays: dict[str, Any], path: Path, compress: bool) -> None:
    """Write the entries of a file atomically."""
    with replacing(path) as file:
        (np.savez_compressed if compress else np.savez)(file, **arrays)


@contextmanager
def opened(path: Path) -> Iterator[Mapping[str, Array]]:
    """Open a tree's file. Whatever fails in the block is reported as damage to that file."""
    with reading(path, "a tree"), path.open("rb") as stream, np.load(stream) as file:
        check_version(path, file["version"].item() if "version" in file else 1, VERSION)
        if "superpixels" not in file or ("children" not in file and "linkage" not in file):
            raise InputError(
                f"{path} holds {file.files}; save 'superpixels', 'children' and 'marginals'."
            )
        yield dict(file)


def tree_arrays(tree: TreeDistribution) -> dict[str, Any]:
    """List the entries of a tree's file, under the lowest version that can hold them."""
    evidence = tree.evidence
    is_plain = tree.superpixels.ndim == 2 and evidence.seeds is None
    arrays: dict[str, Any] = {
        "version": 1 if is_plain else VERSION,
        "spacing": tree.spacing,
        "superpixels": tree.superpixels.astype(np.min_scalar_type(tree.leaf_count)),
        "children": tree.children,
        "marginals": tree.predicted_marginals,
        "bias": tree.bias,
        "saw_truths": tree.saw_truths,
        **{name: getattr(evidence, name) for name in ("boundary", *PER_LEAF, *SETTINGS)},
    }
    arrays |= dict(zip(APPEARANCE, evidence.appearance, strict=False))
    if evidence.affinities is not None:
        arrays["pairs"] = evidence.affinities.pairs.astype(np.int32)
        arrays["affinities"] = evidence.affinities.values
        arrays["pair_weights"] = evidence.affinities.weights
    return {name: value for name, value in arrays.items() if value is not None}


def mixture_arrays(trees: Sequence[TreeDistribution], weights: Array) -> dict[str, Any]:
    """List the entries of a mixture's file: its first tree's, and what differs in the others."""
    first = tree_arrays(trees[0])
    arrays = first | {"version": VERSION, "weights": weights}
    for index, tree in enumerate(trees[1:], 1):
        own = tree_arrays(tree)
        shared = [name for name in own if name in first and np.array_equal(own[name], first[name])]
        arrays[f"{index}.shared"] = shared
        arrays |= {f"{index}.{name}": own[name] for name in own if name not in shared}
    return arrays


def later_trees(arrays: Mapping[str, Array], regions: Regions) -> Iterator[dict[str, Any]]:
    """Take the entries of each tree but the first, which has `regions`, from a mixture's."""
    first = {**arrays, "superpixels": regions}
    for index in range(1, len(arrays.get("weights", ()))):
        prefix = f"{index}."
        own = {
            name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)
        }
        yield {name: first[name] for name in own.pop("shared")} | own


def read_evidence(arrays: Mapping[str, Array], leaves: int, dimensions: int) -> Evidence:
    """Take the evidence from the entries of a file, and check that it fits the tree."""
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
    per_leaf: dict[str, Any] = {name: arrays[name] for name in PER_LEAF if name in arrays}
    for name, values in per_leaf.items():
        if values.shape != (leaves,):
            raise ValueError(f"its {name} does not fit its superpixels")
    boundary = arrays.get("boundary")
    if boundary is not None and (boundary.ndim != dimensions or boundary.dtype != np.uint8):
        raise ValueError("its boundary is not an 8-bit map with the axes of its superpixels")
    settings: dict[str, Any] = {name: float(arrays[name]) for name in SETTINGS if name in arrays}
    appearance = tuple(arrays[name] for name in APPEARANCE if name in arrays)
    fit = [x.ndim == dimensions + 1 and x.dtype == np.int8 and x.size > 0 for x in appearance]
    if fit not in ([], [True, True]):
        raise ValueError("its appearance is not two 8-bit maps with an axis of channels")
    return Evidence(affinities, boundary, appearance=appearance, **per_leaf, **settings)
