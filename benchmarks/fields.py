"""The models for fields: their scores, and their speed and learning beside StarDist's.

python benchmarks/fields.py scores NUCLEI/test otsu nuclei --zoom 0.5 --zoom 1 --zoom 2.5
python benchmarks/fields.py speed NUCLEI/more PEER/bin/python
python benchmarks/fields.py learning CELLS/train CELLS/test --peer PEER/bin/python
python benchmarks/fields.py learning CELLS/train CELLS/test --marked 0.25
python benchmarks/fields.py large 20000 20000

PEER is an environment with StarDist; see stardist_peer.py.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import tifffile
import typer
from scipy import ndimage
from showing import megabytes, show
from skimage import feature, filters, morphology, segmentation

import sst_napari as sst
from sst_napari.arrays import Array
from sst_napari.metrics.overlap import Overlap
from sst_napari.model.field.zooming import zoom_for
from sst_napari.model.imaging import Imaging
from sst_napari.model.training.plan import Options
from sst_napari.pictures import resize_labels, resize_picture

SCORES = ["Object F1", "F1 at IoU 0.75", "Dice"]
app = typer.Typer()


def otsu_watershed(plane: Array) -> Array:
    grey = ndimage.gaussian_filter(plane.mean(axis=2), 1)
    inside = grey > filters.threshold_otsu(grey)
    inside = ~inside if inside.mean() > 0.5 else inside
    inside = morphology.remove_small_objects(ndimage.binary_fill_holes(inside), max_size=10)
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside), 1)
    peaks = feature.peak_local_max(
        distance, 6, labels=ndimage.label(inside)[0], exclude_border=False
    )
    seeds = np.zeros(grey.shape, np.int32)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distance, seeds, mask=inside)


def mean_scores(found: Sequence[Array], truths: Sequence[Array]) -> list[float]:
    rows = []
    for overlap in map(Overlap.of, found, truths, strict=True):
        close = (overlap.ious > 0.75) & (overlap.found > 0) & (overlap.true > 0)
        objects = sum(np.count_nonzero(a[1:]) for a in (overlap.found_areas, overlap.true_areas))
        rows.append([overlap.object_f1(), 2 * close.sum() / max(objects, 1), overlap.dice()])
    return np.mean(rows, axis=0).tolist()


def read(study: Path, zoom: float = 1) -> tuple[list[Array], list[Array]]:
    """Read the images of a study, and its first annotator's labels."""
    examples = sst.Study(study).examples()
    images, truths = [e.image() for e in examples], [e.labels()[0] for e in examples]
    if zoom == 1:
        return images, truths
    shapes = [tuple(round(side * zoom) for side in truth.shape) for truth in truths]
    colours = [np.broadcast_to(image, (*image.shape[:2], 3)).copy() for image in images]
    return list(map(resize_picture, colours, shapes, strict=True)), list(
        map(resize_labels, truths, shapes, strict=True)
    )


def partly_marked(study: Path, share: float, folder: Path) -> Path:
    """Copy a study, with a random share of each image's objects and 0 in place of the others."""
    random = np.random.default_rng(0)
    for number, (image, truth) in enumerate(zip(*read(study), strict=True)):
        labels = np.unique(truth[truth > 0])
        kept = random.choice(labels, max(round(share * len(labels)), 1), replace=False)
        mask = np.where(np.isin(truth, kept), truth, 0).astype(np.uint16)
        for part, array in (("images", image.squeeze()), ("annotations/partly", mask)):
            (folder / part).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / part / f"{number}.tif", array)
    return folder


def run_peer(python: Path, *arguments: object) -> float:
    """Run the peer, and return the number that it prints last."""
    command = [python, Path(__file__).with_name("stardist_peer.py"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return float(result.stdout.split()[-1])


@app.command()
def scores(
    study: Path, models: list[str], zoom: Annotated[list[float] | None, typer.Option()] = None
) -> None:
    """Score models, or `otsu`, on a study of 8-bit images, resized by each zoom."""
    rows = []
    for factor in zoom or [1]:
        images, truths = read(study, factor)
        for name in models:
            if name == "otsu":
                found = list(map(otsu_watershed, images))
            else:
                found = [tree.segmentation() for tree in map(sst.load_model(name).predict, images)]
            rows.append([name, f"{factor:g}", *mean_scores(found, truths)])
    show(f"Means over {len(images)} images", ["Method", "Zoom", *SCORES], rows, 3)


@app.command()
def speed(study: Path, peer: Path) -> None:
    """Time `nuclei` from image to labels, and StarDist's network alone, on the 1024² images."""
    images = [image[..., 0] for image in read(study)[0] if image.shape[:2] == (1024, 1024)]
    fields = {f"Image {number}": image for number, image in enumerate(images, 1)}
    for zoom in (0.4, 2, 4):
        resized = np.tile(ndimage.zoom(images[0], zoom, order=1), (3, 3))
        fields[f"Image 1, its nuclei at {zoom}×"] = resized[:1024, :1024].copy()
    fields["Image 1, repeated to 4096²; per 1024²"] = np.tile(images[0], (4, 4))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "field.npz", image=images[0])
        theirs = run_peer(peer, "speed", path)
    model, rows = sst.load_model("nuclei"), []
    for name, image in fields.items():
        times = timeit.repeat(lambda i=image: model.predict(i).segmentation(), number=1, repeat=4)
        ours = min(times) * 1024**2 / image.size
        rows.append([name, ours, theirs, theirs / ours])
    show("Seconds in float32", ["Field", "`nuclei`", "StarDist's network", "Ratio"], rows, 3)


@app.command()
def learning(
    train: Path, test: Path, peer: Path | None = None, effort: float = 1, marked: float = 1
) -> None:
    """Tune `nuclei`. With a peer, also train ours and StarDist from scratch, for as long.

    With `marked`, only that share of each image's objects is annotated, and no background.
    """
    (tests, truths), rows = read(test), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if marked < 1:
            train = partly_marked(train, marked, folder / "study")
        runs = {"`nuclei`, tuned": ("nuclei", Options(effort=effort, partial=marked < 1))}
        if peer:
            runs["Ours, from scratch"] = None, Options(effort=effort / 4, held_out=0)
        for title, (parent, options) in runs.items():
            start = time.process_time()
            model = sst.train(train, folder / str(parent), parent=parent, options=options).model
            seconds = round(time.process_time() - start)
            found = [model.predict(image).segmentation() for image in tests]
            rows.append([title, seconds, *mean_scores(found, truths)])
        if peer:
            # StarDist sees little of a large object, so it gets the images at our working zoom.
            zoom = min(zoom_for(model.config.imaging.object_size or 20), 1)
            images, masks = read(train, zoom)
            parts = {"image": images, "mask": masks, "test": read(test, zoom)[0]}
            arrays = {
                f"{part}{number}": array if part == "mask" else Imaging().picture_of(array)
                for part, arrays in parts.items()
                for number, array in enumerate(arrays)
            }
            np.savez(folder / "data.npz", **arrays)
            steps = run_peer(peer, "train", folder / "data.npz", seconds, folder / "found.npz")
            found = list(
                map(
                    resize_labels,
                    np.load(folder / "found.npz").values(),
                    (t.shape for t in truths),
                    strict=True,
                )
            )
            rows.append(
                [
                    f"StarDist, from scratch ({steps:.0f} steps)",
                    seconds,
                    *mean_scores(found, truths),
                ]
            )
    show(f"Means over {len(tests)} images", ["Method", "Processor seconds", *SCORES], rows, 3)


@app.command()
def large(shape: list[int], folder: Path | None = None) -> None:
    """Time `segment` on a drawn plane or volume of this shape, and check for seams by its count."""
    cell = (
        np.linalg.norm(
            np.indices([16, 40, 40][-len(shape) :]).T * [2.5, 1, 1][-len(shape) :] - 20, axis=-1
        ).T
        < 11
    )
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        image = tifffile.memmap(
            path := Path(name) / "large.tif",
            shape=shape,
            dtype=np.uint8,
            imagej=True,
            metadata={"axes": "ZYX"[-len(shape) :], "spacing": 2.5, "unit": "um"},
        )
        slab = np.tile(cell, [1, *(-(-n // 40) for n in shape[1:])])[:, *map(slice, shape[1:])]
        for start in range(0, shape[0], len(slab)):
            rows = image[start : start + len(slab)]
            rows[:] = slab[: len(rows)] * 120 + random.integers(20, 50, rows.shape, np.uint8)
        del image, rows
        table = []
        for options in [[], ["--planes"]][: len(shape) - 1]:
            out = Path(name) / f"out{len(options)}"
            command = [
                "segment",
                path,
                "--model",
                "nuclei",
                "--format",
                "tiff",
                "--out",
                out,
                *options,
            ]
            process = subprocess.Popen(
                [sys.executable, "-m", "sst_napari", *command],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            usage = os.wait4(process.pid, 0)[2]
            found = tifffile.imread(out / "large.tif").max()
            table.append(
                [" ".join(options), usage.ru_utime + usage.ru_stime, megabytes(usage), found]
            )
    drawn = np.prod(np.ceil(np.divide(shape, cell.shape)), dtype=int)
    show(
        f"{drawn} objects in {shape}",
        ["Options", "Processor seconds", "Peak MB", "Highest label"],
        table,
        0,
    )


if __name__ == "__main__":
    app()
