"""The API's part of speed.py. It prints milliseconds as JSON."""

import json
import os
import sys
import time
from collections.abc import Callable
from itertools import count

import numpy as np
from scipy import ndimage

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.metrics.distribution import score_tree
from sst_napari.metrics.segmentations import object_f1
from sst_napari.model.cache import cached_tree


def timed(
    action: Callable[[], object], repeats: int = 3, average: Callable[..., float] = np.median
) -> float:
    """Milliseconds, after one run that is not counted."""
    action()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - start))
    return float(average(times))


def using(tree: sst.Tree, truths: list[Array]) -> dict[str, float]:
    random, turns, editor = np.random.default_rng(0), count(), sst.Editor(tree)
    tree.with_bias(4), tree.with_bias(-4)

    def gesture() -> None:
        a, b = random.integers(tree.superpixels.shape, size=(2, 2))
        (editor.split if editor.labels[*a] == editor.labels[*b] else editor.move)(a, b)

    return {
        "Bias step and sample": timed(
            lambda: tree.with_bias(4 * np.sin(next(turns))).sample_leaves(1, seed=0), 30
        ),
        "A sample as pixels": timed(lambda: tree.sample(1, seed=0)),
        "Gesture": timed(gesture, 40, np.mean),
        "Hellinger": timed(lambda: sst.hellinger(tree, truths)),
        "All scores": timed(lambda: score_tree(tree, truths), 1),
    }


def photo(folder: str) -> dict[str, float]:
    from sst_napari.classes.features import describe
    from sst_napari.classes.stack import StackOptions, fit_stack

    model, example = sst.load_model("photo"), sst.Study(folder).examples()[0]
    plane, truths = example.image(), example.labels()
    results = {"Image to tree": timed(lambda: model.predict(plane), 5)}
    os.environ["SST_NAPARI_FLOAT32"] = "1"
    results["Image to tree, float32"] = timed(lambda: model.predict(plane), 5)
    del os.environ["SST_NAPARI_FLOAT32"]
    results["Image to tree, cached"] = timed(lambda: cached_tree(model, plane))
    scene = describe(model, plane)
    marks = np.eye(scene.tree.leaf_count)[:, :30].reshape(-1, 3, 10).sum(axis=2)
    return (
        results
        | using(scene.tree, truths)
        | {
            "Twenty swaps, by truths": timed(lambda: scene.tree.refine(truths, max_swaps=20)),
            "Classes from scribbles": timed(
                lambda: fit_stack([scene], [marks], StackOptions()).predict(scene)
            ),
        }
    )


def sam(folder: str) -> dict[str, float]:
    from sam_peer import Sam

    from sst_napari.model.hardware import fast_precision

    peer, picture = Sam(), sst.Study(folder).items[0].read()
    with fast_precision():
        reduced = timed(lambda: peer.encode(picture))
    encode = timed(lambda: peer.encode(picture))
    return {
        "Encode": encode,
        "Encode, bfloat16": reduced,
        "Click": timed(lambda: peer.decode([((100, 100), 1)]), 10),
    }


def drawn_field(side: int) -> tuple[Array, Array]:
    """Discs of about 18 pixels, some of which touch: 5,000 of them at 4096²."""
    random, seeds = np.random.default_rng(0), np.zeros((side, side), np.int32)
    grid = np.indices((side // 20,) * 2).reshape(2, -1).T
    cells = random.permutation(grid)[: round(5000 * (side / 4096) ** 2)] * 20 + 10
    seeds[*(cells + random.integers(-3, 4, cells.shape)).T] = np.arange(1, len(cells) + 1)
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    labels = seeds[*nearest] * (distance <= 9)
    glow = np.r_[0, random.uniform(1000, 3000, len(cells))][labels] * (1 - distance**2 / 200)
    return (ndimage.gaussian_filter(glow, 1) + random.normal(400, 40, glow.shape)).astype(
        np.uint16
    ), labels


def field(side: str) -> dict[str, float]:
    model, (image, labels) = sst.load_model("nuclei"), drawn_field(int(side))
    model.predict(image[:700, :700])
    start = time.perf_counter()
    tree = model.predict(image)
    return {
        "Image to tree": 1000 * (time.perf_counter() - start),
        **using(tree, [labels]),
        "Superpixels (a count)": tree.leaf_count,
        "Object F1 (a score)": object_f1(tree.segmentation(), labels),
    }


if __name__ == "__main__":
    print(json.dumps({"photo": photo, "sam": sam, "field": field}[sys.argv[1]](sys.argv[2])))
