"""Segmenting files and folders."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sst_napari.arrays import Array
from sst_napari.errors import MAX_PIXELS, InputError
from sst_napari.io.batches import View, find_sources, run_batch
from sst_napari.io.images import LazyImage, open_image
from sst_napari.io.labels import Note
from sst_napari.io.outputs import (
    COUNTS,
    PROBABILITIES,
    SAMPLES,
    TABLE_COLUMNS,
    TABLES,
    TREES,
    Form,
    Output,
    write_result,
)
from sst_napari.io.summary import Summary
from sst_napari.io.writing import write_probabilities
from sst_napari.metrics.intervals import Intervals, is_of_field
from sst_napari.metrics.object_table import ObjectTable
from sst_napari.model.choosing import Choice, choose_model
from sst_napari.model.field.tiles import cut_tiles
from sst_napari.model.field.tiling import Source, TiledLabels, needs_tiles, segment_in_tiles
from sst_napari.model.imaging import for_image
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent
from sst_napari.tree.mixture import Mixture, as_mixture

FILE_TILE = 512
"""The side of the tiles in the file of a plane that is past the limit on pixels."""
WHOLE_VOXELS = 50_000_000
"""The largest volume that may be taken whole, for what needs its one tree."""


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
    planes: bool = False
    """Whether a z-stack's planes are kept apart, even by a model that runs in 3D."""
    probabilities: bool = False

    @property
    def needs_tree(self) -> bool:
        """Whether something is asked for that takes one tree of the whole image."""
        return bool(self.samples or self.trees or self.probabilities or self.superpixels)


def choose_for_files(
    inputs: Sequence[str | Path],
    out: str | Path,
    view: View,
    channels: Sequence[int | str] | None = None,
    progress: Progress = silent,
) -> Choice:
    """Find the shipped model that suits the files that `segment_files` would read."""

    def first_scene(path: Path) -> LazyImage:
        return view.of(open_image(path, view.channel_axis, 0))

    paths = find_sources(inputs, Path(out).resolve())[0]
    names = [path.name for path in paths]
    names = names if len(set(names)) == len(names) else list(map(str, paths))
    pictures = {name: partial(first_scene, path) for name, path in zip(names, paths, strict=True)}
    return choose_model(pictures, progress, channels)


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
    if options.probabilities and not model.config.background:
        raise InputError(
            f"'{model.name}' knows no background, so every pixel is in a segment; leave out "
            "--probabilities, or choose a model of objects."
        )
    if scheduler is None:
        model.download(progress)
    work = partial(_segment, model, options, silent if scheduler else progress, scheduler)
    settings = f"{model.fingerprint} {options}"
    return run_batch(work, settings, inputs, out, options.view, "Segmenting", progress, scheduler)


def _segment(
    model: Model,
    options: SegmentOptions,
    progress: Progress,
    scheduler: str | None,
    image: LazyImage,
    output: Output,
    note: Note,
) -> list[str]:
    depth = image.depth_axis if model.runs_in_3d and not options.planes else None
    note = note | {"model": model.name, "volumes": depth is not None}
    job = _Job(model, options, progress, scheduler, output, note)
    shape, tile, highest = image.stack_shape + image.shape, None, 2**31 - 1
    if depth is not None:
        parts = job.planes_of_volumes(image, depth)
    else:
        tile = (FILE_TILE, FILE_TILE) if math.prod(image.shape) > MAX_PIXELS else None
        results = (job.labels(Source(image, index)) for index in image.planes())
        parts = (part for labels in results for part in _parts_of(labels, tile is not None))
    stem = output.folder / output.name
    write_result(stem, parts, shape, image.calibration, note, highest, options.form, tile)
    if options.table:
        place = ("plane",) if len(image.stack_shape) > (depth is not None) else ()
        means = (f"mean_channel_{number}" for number in range(len(image.channel_names)))
        path = output.folder / TABLES / f"{output.name}.csv"
        job.table.write(path, (*TABLE_COLUMNS, *place, *means))
    if job.table.counts:
        job.table.write_counts(output.folder / COUNTS / f"{output.name}.csv")
    return job.remarks


def _parts_of(labels: Array | TiledLabels, as_tiles: bool) -> Iterator[Array]:
    if not as_tiles:
        yield labels[:, :]
        return
    band = 4 * FILE_TILE
    for top in range(0, labels.shape[0], band):
        rows = labels[top : top + band, :]
        yield from (rows[tile.core] for tile in cut_tiles(rows.shape, [FILE_TILE] * 2, (0, 0)))


@dataclass
class _Job:
    """Segments the planes or volumes of one image, and writes what goes beside their labels."""

    model: Model
    options: SegmentOptions
    progress: Progress
    scheduler: str | None
    output: Output
    note: Note
    table: ObjectTable = field(default_factory=partial(ObjectTable, numbered_channels=True))
    remarks: list[str] = field(default_factory=list)

    def planes_of_volumes(self, image: LazyImage, axis: int) -> Iterator[Array]:
        """Segment the volumes, and give their planes in the stack's order."""
        volumes = {}
        for plane in image.planes():
            index, depth = plane[:axis] + plane[axis + 1 :], plane[axis]
            if depth == 0:
                volumes[index] = self.labels(Source(image, index, is_volume=True))
            yield volumes[index][depth : depth + 1, :, :][0]
            if depth == image.stack_shape[axis] - 1:
                del volumes[index]

    def labels(self, source: Source) -> Array | TiledLabels:
        if not needs_tiles(self.model, source.shape):
            return self._whole(source)
        if not self.options.needs_tree:
            return self._tiled(source)
        limit = WHOLE_VOXELS if source.is_volume else MAX_PIXELS
        if math.prod(source.shape) > limit:
            raise InputError(
                f"Past {limit // 10**6} million pixels an image has no one tree; leave out "
                "--samples, --trees, --probabilities and --superpixels, or choose a --region."
            )
        return self._whole(source)

    def _tiled(self, source: Source) -> TiledLabels:
        names = source.image.channel_names
        self.remarks.append(self.model.config.imaging.describe_choice(source.sample(), names))
        if self.scheduler:
            from distributed import secede

            secede()  # This task only waits for its tiles, so it leaves its thread to them.
        bias, table = self.options.bias, self.options.table
        labels = segment_in_tiles(self.model, source, bias, self.progress, self.scheduler, table)
        for box, part, intervals in labels.parts() if table else ():
            self.table.add(source.image, source.index, part, box=box, intervals=intervals)
        return labels

    def _whole(self, source: Source) -> Array:
        options, names = self.options, source.image.channel_names
        pixels = source.read((slice(None),) * len(source.shape))
        self.remarks.append(self.model.config.imaging.describe_choice(pixels, names))
        model = for_image(self.model, pixels, names)
        is_sampled = options.samples or options.table or options.probabilities
        predict = model.predict_mixture if is_sampled else model.predict
        found = predict(
            pixels, superpixels=options.superpixels, channel_axis=-1, spacing=source.spacing
        )
        mixture = as_mixture(found.with_bias(options.bias))
        self._write_extras(source, mixture)
        labels = mixture.trees[0].segmentation()
        if options.table:
            intervals = Intervals.from_mixture(labels, mixture)
            self.table.add(source.image, source.index, labels, intervals=intervals)
        return labels

    def _write_extras(self, source: Source, mixture: Mixture) -> None:
        options, folder, calibration = self.options, self.output.folder, source.calibration
        name = self.output.plane_name(source.index)
        if source.is_volume and source.index:
            name = f"{self.output.name}.volume-{'-'.join(map(str, source.index))}"
        if options.trees:
            mixture.trees[0].save(folder / TREES / f"{name}.npz")
        if options.probabilities:
            path = folder / PROBABILITIES / f"{name}.tif"
            write_probabilities(path, mixture.probabilities(), calibration, self.note)
        note = self.note | ({"field": True} if is_of_field(mixture) else {})
        for number, leaves in enumerate(mixture.sample_leaves(options.samples, seed=options.seed)):
            stem, sample = folder / SAMPLES / name / f"{number:03}", leaves[mixture.superpixels]
            planes, highest = sample.reshape(-1, *sample.shape[-2:]), int(leaves.max())
            write_result(stem, planes, sample.shape, calibration, note, highest, options.form)
