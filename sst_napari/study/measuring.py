"""Measuring the objects in files of labels, or in a study."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.images import ChannelAxis
from sst_napari.io.labels import read_note
from sst_napari.io.layout import CLASS_MAPS
from sst_napari.io.linking import are_linked
from sst_napari.io.listing import distinct_names, find_images
from sst_napari.io.masks import MaskOptions
from sst_napari.io.outputs import SAMPLES
from sst_napari.io.pairing import NO_IMAGE, NO_MASK, OUTLINE_SUFFIXES, without_masks
from sst_napari.io.summary import Summary, counted, some_of
from sst_napari.metrics.intervals import Intervals
from sst_napari.metrics.measurements import classes_of
from sst_napari.metrics.object_table import ObjectTable
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.finished import Finished, list_finished
from sst_napari.study.items import Item, items_of
from sst_napari.study.label_files import plane_files
from sst_napari.study.study import Study
from sst_napari.study.supplied import Mask, find_masks, match_masks, read_supplied
from sst_napari.tree.mixture import Mixture

CONSENSUS_NAME = "(consensus)"
MIN_SAMPLES = 20
"""Fewer samples than this have no 90% interval."""
Sampler = Callable[[Item], Mixture]


def measure_study(
    study: Study,
    out: str | Path,
    progress: Progress = silent,
    *,
    pixel_size: float | None = None,
    sampler: Sampler | None = None,
) -> Summary:
    """Write a CSV file with a row for each object of each finished annotation and consensus.

    An object's class is the commonest in its annotator's class map. Where someone made only a
    class map, its objects are the connected pieces of each class.

    Parameters
    ----------
    study : Study
    out : str or Path
        The CSV file to write.
    progress : callable, optional
        It is called with each step and the share done, and may raise `Cancelled`.
    pixel_size : float, optional
        In micrometres, for images that declare none.
    sampler : callable, optional
        It gives an item's mixture, from which sizes and counts get intervals.

    Returns
    -------
    Summary
        Print it. Its `failed` has a sentence for each file that could not be used.

    Raises
    ------
    InputError
        If nothing is finished, or `out` does not end in .csv.
    """
    with _table(out, pixel_size) as (table, summary):
        finished = list_finished(study, summary)
        used = {own.class_map for own in finished}
        finished = [own for own in finished if own.file not in used]
        if not finished:
            raise InputError(f"{study.folder} has nothing finished to measure; finish some first.")
        for own in tracked(finished, "Measuring", progress):
            with _noting_failure(summary):
                _add_finished(table, own, summary, sampler)
    return summary


def measure_files(
    images: str | Path,
    labels: str | Path,
    out: str | Path,
    progress: Progress = silent,
    *,
    options: MaskOptions | None = None,
    ending: str = "",
    channel_axis: ChannelAxis = None,
    level: int = 0,
    pixel_size: float | None = None,
    volumes: bool | None = None,
    sampler: Sampler | None = None,
) -> Summary:
    """Write a CSV file with a row for each object in some images' labels.

    Parameters
    ----------
    images, labels : str or Path
        A file or a folder each, which may be the same. Folders are paired by name.
    out : str or Path
        The CSV file to write.
    progress : callable, optional
        It is called with each step and the share done, and may raise `Cancelled`.
    options : MaskOptions, optional
        What the labels' values mean. By default a binary mask's objects are its pieces.
    ending : str, optional
        That of the labels' names, if it is an unusual one or there are several.
    channel_axis : int or "none", optional
        As for `open_images`.
    level : int, optional
        The level of pyramids that their labels were made at.
    pixel_size : float, optional
        In micrometres, for images that declare none.
    volumes : bool, optional
        Whether a stack's objects are measured in 3D or plane by plane. By default in 3D if it is a
        z-stack in which objects keep their labels from plane to plane.
    sampler : callable, optional
        It gives an item's mixture, from which sizes and counts get intervals. Without it they come
        from the samples that `segment` wrote beside the labels, if there are 20 or more.

    Returns
    -------
    Summary
        Print it. Its `failed` has a sentence for each file that could not be used.

    Raises
    ------
    InputError
        If no labels are named after an image, or `out` does not end in .csv.

    Examples
    --------
    >>> print(measure_files("images", "results", "objects.csv"))  # doctest: +SKIP
    """
    images, labels = Path(images).expanduser(), Path(labels).expanduser()
    options = options or MaskOptions(pieces=True)
    with _table(out, pixel_size) as (table, summary):
        items = partial(
            items_of, channel_axis=channel_axis, volumes=volumes is not False, level=level
        )
        masks = _pairs(images, labels, ending, items, summary)
        for item, path in tracked(list(masks.items()), "Measuring", progress):
            with _noting_failure(summary):
                for part, mask in _parts(item, path, options, volumes, summary):
                    summary.remark(*mask.remarks)
                    intervals: Intervals | None
                    if sampler:
                        intervals = Intervals.from_mixture(mask.labels, sampler(part))
                    else:
                        intervals = _from_samples_beside(path, mask.labels, part, summary)
                    table.add(
                        part.open(),
                        part.plane,
                        mask.labels,
                        classes=mask.classes,
                        intervals=intervals,
                    )
    return summary


@contextmanager
def _table(out: str | Path, pixel_size: float | None) -> Iterator[tuple[ObjectTable, Summary]]:
    """Give a table to fill, which is then written and summed up."""
    out, table, summary = Path(out).expanduser(), ObjectTable(pixel_size=pixel_size), Summary()
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise InputError(f"{out} is no name for a CSV file; choose one such as objects.csv.")
    yield table, summary
    summary.count = table.planes + table.volumes
    if not summary.count:
        summary.headline = "Nothing could be measured."
        return
    table.write(out)
    if table.counts:
        table.write_counts(counts := out.with_stem(f"{out.stem}-counts"))
        summary.remarks.append(f"Each image's count and its 90% interval are in {counts}.")
    if table.in_pixels:
        names = some_of([path.name for path in table.in_pixels], 3)
        summary.remarks.append(f"Lengths are in pixels where a pixel's size is unknown: {names}.")
    parts = {"plane": table.planes, "volume": table.volumes}
    places = " and ".join(counted(count, kind) for kind, count in parts.items() if count)
    measured = f"{counted(len(table), 'object')} in {places}"
    summary.headline = f"Wrote {measured} to {out}."


@contextmanager
def _noting_failure(summary: Summary) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        summary.fail(error)


def _from_samples_beside(
    path: Path, labels: Array, item: Item, summary: Summary
) -> Intervals | None:
    """Compute intervals from the samples that `segment` wrote beside the labels at `path`."""
    paths = sorted((path.parent / SAMPLES / item.id).glob("[0-9]*"))
    if len(paths) < MIN_SAMPLES:
        if paths:
            summary.remark(f"Intervals take {MIN_SAMPLES} samples of an image or more, or --model.")
        return None
    samples = (read_supplied(each, item, MaskOptions()).labels for each in paths)
    return Intervals.from_samples(labels, samples, bool(read_note(paths[0]).get("field")))


def _add_finished(
    table: ObjectTable, own: Finished, summary: Summary, sampler: Sampler | None
) -> None:
    labels = own.read()
    classes = own.classes(labels, summary)
    if own.kind == CLASS_MAPS:
        from skimage.measure import label

        pieces = label(labels)
        labels, classes = pieces, classes_of(pieces, labels, own.study.settings.classes)
    item, name = own.item, own.annotator or CONSENSUS_NAME
    table.add(
        item.open(),
        item.plane,
        labels,
        annotator=name,
        classes=classes,
        lowest=own.lowest,
        intervals=Intervals.from_mixture(labels + (1 - own.lowest), sampler(item))
        if sampler
        else None,
    )


def _pairs(
    images: Path,
    labels: Path,
    ending: str,
    list_items: Callable[[str, Path], list[Item]],
    summary: Summary,
) -> dict[Item, Path]:
    found = find_images([images])
    paths, beside = without_masks(found.images, ending)
    if images.is_dir() and labels.exists() and labels.samefile(images):
        paths = [path for path in paths if not _was_written_as_labels(path)]
    if not paths:
        raise InputError(f"{images} has no images; pass the images first, and then their labels.")
    items = [
        item
        for name, path in zip(distinct_names(paths), paths, strict=True)
        for item in list_items(name, path)
    ]
    if images.is_file() and labels.is_file():
        if masks := match_masks([labels], items, named := Summary()):
            summary.remarks += named.remarks
            return masks
        if items[-1].scene:
            raise InputError(
                f"{images} has several scenes; name each one's labels after it, as in "
                f"{items[-1].image_id}.tif."
            )
        return dict.fromkeys(items, labels)
    masks = find_masks(labels, items, summary, ending, besides=paths)
    used = {*paths, *masks.values(), labels}
    vague = {path for path, why in summary.passed_over.items() if why in (NO_IMAGE, NO_MASK)}
    is_shared = labels.samefile(images)
    left = summary.passed_over | {
        path: why
        for path, why in (found.passed_over | beside).items()
        if path in vague or not is_shared
    }
    summary.passed_over = {path: why for path, why in left.items() if path not in used}
    return masks


def _was_written_as_labels(path: Path) -> bool:
    try:
        return bool(read_note(path))
    except InputError:
        return False  # It is reported when it is opened.


def _parts(
    item: Item, path: Path, options: MaskOptions, volumes: bool | None, summary: Summary
) -> Iterable[tuple[Item, Mask]]:
    """Read an item's labels whole or, for a stack whose objects are not in 3D, plane by plane."""
    if item.is_volume and volumes is None and path.suffix.lower() not in OUTLINE_SUFFIXES:
        volumes = read_note(path).get("volumes")
    if volumes or not item.is_volume:
        return [(item, read_supplied(path, item, options))]
    files = plane_files(path, item)
    if volumes is None:
        if item.open().axes[item.depth_axis] == "Z" and not files:
            mask = read_supplied(path, item, options)
            if not mask.was_linked and are_linked(mask.labels):
                return [(item, mask)]
        summary.remark(
            f"Measured {item.image_id} plane by plane, since its labels are not known to run "
            "through a z-stack; --volumes measures in 3D."
        )
    files = files or dict.fromkeys(item.planes(), path)
    return ((plane, read_supplied(file, plane, options)) for plane, file in files.items())
