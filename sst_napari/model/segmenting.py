"""Segmenting files and folders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sst_napari.arrays import Array
from sst_napari.errors import MAX_SUPERPIXELS
from sst_napari.io.batches import View, run_batch
from sst_napari.io.images import LazyImage
from sst_napari.io.labels import Note
from sst_napari.io.outputs import SAMPLES, TABLE_COLUMNS, TABLES, TREES, Form, Output, write_result
from sst_napari.io.summary import Summary
from sst_napari.metrics.object_table import ObjectTable
from sst_napari.model.imaging import for_image
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent
from sst_napari.tree.tree import Tree


@dataclass(frozen=True)
class SegmentOptions:
    """What to read of each image, and what to write beside its best segmentation."""

    samples: int = 0
    bias: float = 0.0
    seed: int = 0
    superpixels: int | None = None
    view: View = View()  # noqa: RUF009
    table: bool = False
    trees: bool = False
    form: Form = "auto"
    """The labels' file format."""


def segment_files(
    model: Model,
    inputs: Sequence[str | Path],
    out: str | Path,
    options: SegmentOptions | None = None,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Summary:
    """Segment every scene of some files and folders into `out`, skipping what is done already.

    A file that cannot be read stops nothing: it is named in the summary, with all that was read
    and passed over.
    """
    options = options or SegmentOptions()
    if scheduler is None:
        model.download(progress)
    work, settings = partial(_segment, model, options), f"{model.fingerprint} {options}"
    return run_batch(work, settings, inputs, out, options.view, "Segmenting", progress, scheduler)


def _segment(
    model: Model, options: SegmentOptions, image: LazyImage, output: Output, note: Note
) -> list[str]:
    note, names = note | {"model": model.name, "volumes": False}, image.channel_names
    table, choices = ObjectTable(numbered_channels=True), []

    def planes() -> Iterator[Array]:
        for index in image.planes():
            plane = image.read(index)
            choices.append(model.config.imaging.describe_choice(plane, names))
            settled = for_image(model, plane, names)
            tree = settled.predict(plane, superpixels=options.superpixels, channel_axis=-1)
            tree = tree.with_bias(options.bias)
            _write_extras(tree, image, output.folder, output.plane_name(index), options, note)
            labels = tree.segmentation()
            if options.table:
                table.add(image, index, labels)
            yield labels

    shape = image.stack_shape + image.shape
    stem, calibration = output.folder / output.name, image.calibration
    write_result(stem, planes(), shape, calibration, note, MAX_SUPERPIXELS, options.form)
    if options.table:
        place = ("plane",) if image.stack_shape else ()
        means = (f"mean_channel_{number}" for number in range(len(names)))
        table.write(output.folder / TABLES / f"{output.name}.csv", (*TABLE_COLUMNS, *place, *means))
    return choices


def _write_extras(
    tree: Tree, image: LazyImage, folder: Path, name: str, options: SegmentOptions, note: Note
) -> None:
    if options.trees:
        tree.save(folder / TREES / f"{name}.npz")
    flat = image.calibration.of("YX")
    for number, leaves in enumerate(tree.sample_leaves(options.samples, seed=options.seed)):
        stem, labels = folder / SAMPLES / name / f"{number:03}", leaves[tree.superpixels]
        write_result(stem, [labels], labels.shape, flat, note, tree.leaf_count, options.form)
