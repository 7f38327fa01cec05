"""Segmenting files and folders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.batch import run_all
from sst_napari.errors import MAX_SUPERPIXELS, InputError
from sst_napari.files import write_whole
from sst_napari.io.images import ChannelAxis, open_image
from sst_napari.io.outputs import MARK, Output, plan_outputs, result_mark, write_result
from sst_napari.io.tables import to_csv
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent
from sst_napari.tree.regions import Regions
from sst_napari.tree.tree import Tree

TABLE_COLUMNS = ("label", "area", "row", "column")


@dataclass(frozen=True)
class SegmentOptions:
    """What to write for each image, beside its best segmentation."""

    samples: int = 0
    bias: float = 0.0
    seed: int = 0
    superpixels: int | None = None
    channel_axis: ChannelAxis = None
    table: bool = False
    trees: bool = False


def segment_files(
    model: Model,
    inputs: Sequence[str | Path],
    out: str | Path,
    options: SegmentOptions | None = None,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> list[bool | InputError]:
    """For each image: True if it was segmented, False if that was done already, or its error."""
    outputs = plan_outputs(inputs, out)
    if scheduler is None:
        model.download(progress)
    return run_all(
        _segment, (model, options or SegmentOptions()), outputs, "Segmenting", progress, scheduler
    )


def measure_objects(labels: Array, plane: Array) -> list[dict[str, object]]:
    """Each segment's area, centre and mean raw intensity in every channel."""
    regions = Regions(labels)
    with np.errstate(invalid="ignore"):
        columns = dict(zip(TABLE_COLUMNS[1:], (regions.areas, *regions.centres.T), strict=True))
        for number, channel in enumerate(np.moveaxis(plane, -1, 0)):
            finite = np.isfinite(channel)
            means = regions.means(np.where(finite, channel, 0).astype(float)) / regions.means(
                finite
            )
            columns[f"mean_channel_{number}"] = means
    return [
        {"label": label, **{name: float(values[label]) for name, values in columns.items()}}
        for label in range(1, regions.count)
    ]


def _segment(shared: tuple[Model, SegmentOptions], output: Output) -> bool:
    model, options = shared
    key = output.key(model.fingerprint, repr(options))
    if output.is_done(key):
        return False
    image = open_image(output.source, options.channel_axis)
    note = {MARK: key, "model": model.name}

    def planes() -> Iterator[Array]:
        rows = []
        for index in image.planes():
            plane = image.read(index)
            try:
                tree = model.predict(plane, superpixels=options.superpixels, channel_axis=-1)
            except InputError as error:
                raise type(error)(f"{output.source}: {error}") from None
            tree = tree.with_bias(options.bias)
            place = "-".join(map(str, index))
            _write_extras(
                tree, output, output.name + (f".plane-{place}" if index else ""), options, key
            )
            labels = tree.segmentation()
            if options.table:
                rows += [
                    {"plane": place} | row if index else row
                    for row in measure_objects(labels, plane)
                ]
                if index == image.planes()[-1]:
                    write_whole(
                        output.folder / "tables" / f"{output.name}.csv", to_csv(rows, TABLE_COLUMNS)
                    )
            yield labels

    # The main file comes last, so its presence means that the extras are whole too.
    write_result(
        output.folder / output.name,
        planes(),
        image.stack_shape + image.shape,
        note,
        MAX_SUPERPIXELS,
    )
    return True


def _write_extras(tree: Tree, output: Output, name: str, options: SegmentOptions, key: str) -> None:
    if options.trees:
        tree.save(output.folder / "trees" / f"{name}.npz")
    folder = output.folder / "samples" / name
    for number, leaves in enumerate(tree.sample_leaves(options.samples, seed=options.seed)):
        labels = leaves[tree.superpixels]
        write_result(folder / f"{number:03}", [labels], labels.shape, {MARK: key}, tree.leaf_count)
    for path in folder.glob("*.*"):
        if result_mark(path) not in (None, key):
            path.unlink()
