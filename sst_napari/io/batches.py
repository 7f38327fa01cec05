"""Running a command over every image among files and folders, and accounting for every file."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sst_napari.arrays import fingerprint
from sst_napari.batch import run_all
from sst_napari.errors import InputError
from sst_napari.io.images import ChannelAxis, LazyImage, Region, open_images
from sst_napari.io.labels import Note
from sst_napari.io.layout import check_outside_study
from sst_napari.io.listing import describe_passed_over, distinct_names, find_images, is_one_plane
from sst_napari.io.outputs import MARK, SUFFIXES, Output, content_key, result_mark
from sst_napari.io.pairing import without_masks
from sst_napari.io.summary import Summary, counted, some_of
from sst_napari.progress import Progress, silent, tracked

LISTED = 20
"""Up to this many images get a line each in the summary."""

type Work = Callable[[LazyImage, Output, Note], Sequence[str]]
"""Writes one image's results, with the note inside them, and says which channels it used."""


@dataclass(frozen=True)
class View:
    """Which part of each file is read."""

    channel_axis: ChannelAxis = None
    level: int = 0
    region: Region | None = None
    """Rows and columns of that level."""

    def of(self, image: LazyImage) -> LazyImage:
        """Return that part of an image."""
        image = image.at_level(self.level)
        return image if self.region is None else image.cropped(self.region)


@dataclass(frozen=True)
class _Task:
    source: Path
    output: Output
    image: LazyImage | None = None
    """Opened while planning only if its file has several scenes, so as to parse that once."""
    content: str = ""


@dataclass(frozen=True)
class _Done:
    description: str
    channels: Sequence[str] | None
    """None if the result was there already."""
    has_replaced: bool = False


def run_batch(
    work: Work,
    settings: str,
    inputs: Sequence[str | Path],
    out: str | Path,
    view: View,
    step: str,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Summary:
    """Run some work on every scene of every image, but for those that are done already.

    Parameters
    ----------
    work : it goes to Dask's workers, so it must pickle
    settings : text that changes whenever the results would
    inputs : files, and folders of them
    out : the folder for the results
    view : the part of each file to read
    step : what the progress is called
    """
    folder, summary = Path(out).resolve(), Summary()
    _check_folder(folder)
    sources, passed_over = find_sources(inputs, folder)
    tasks = []
    for source, name in tracked(list(_name_outputs(sources, folder).items()), "Listing", progress):
        try:
            tasks += _plan(source, Output(folder, name), view, sources, passed_over)
        except InputError as error:
            summary.fail(error)
    done = {}
    results = run_all(_run, (work, settings, view), tasks, step, progress, scheduler)
    for task, result in zip(tasks, results, strict=True):
        if isinstance(result, InputError):
            summary.fail(result)
        else:
            done[task.output.name] = result
    summary.count = sum(result.channels is not None for result in done.values())
    summary.remarks, summary.passed_over = _describe(done), passed_over
    counts = {"already done": len(done) - summary.count, "failed": len(summary.failed)}
    rest = "".join(f"; {count} {what}" for what, count in counts.items() if count)
    summary.headline = f"Wrote {summary.count} to {out}{rest}."
    return summary


def _check_folder(folder: Path) -> None:
    check_outside_study(folder)
    if folder.is_file() or (folder.name.lower().endswith(SUFFIXES) and not folder.exists()):
        raise InputError(
            f"{folder} names a file; give --out a folder, in which each result is named after "
            "its image."
        )


def find_sources(
    inputs: Sequence[str | Path], folder: Path
) -> tuple[dict[Path, None], dict[Path, str]]:
    """Find the images to read, and the reason for passing over each other file.

    Masks and earlier results are passed over in a folder, and read if they are named.
    """
    given = [p.resolve() if p.is_dir() else p.parent.resolve() / p.name for p in map(Path, inputs)]
    found, named = find_images(given), set(given)
    results = {path for path in found.images if path.parent == folder and result_mark(path)}
    others = without_masks([path for path in found.images if path not in results])[1]
    others |= dict.fromkeys(results, "the result of an earlier run")
    passed_over = found.passed_over | {p: why for p, why in others.items() if p not in named}
    passed_over.pop(folder, None)
    sources = {path: None for path in found.images if path not in passed_over}
    if not sources:
        reasons = " ".join(describe_passed_over(passed_over))
        remedy = "pass image files, or the folder that holds them"
        raise InputError(f"{inputs[0]} has no images; {remedy}. {reasons}".strip())
    return sources, passed_over


def _name_outputs(sources: dict[Path, None], folder: Path) -> dict[Path, str]:
    """Name each result. One that would replace an input keeps the input's suffix in its name."""
    taken = {str(source).casefold() for source in sources}
    names = {}
    for source, name in zip(sources, distinct_names(list(sources)), strict=True):
        clashes = any(f"{folder / name}{suffix}".casefold() in taken for suffix in SUFFIXES)
        names[source] = source.name if clashes else name
    return names


def _plan(
    source: Path, output: Output, view: View, sources: dict[Path, None], others: dict[Path, str]
) -> list[_Task]:
    """Make a task of each scene, and add to `others` what else the file holds."""
    if is_one_plane(source):
        return [_Task(source, output)]
    images = open_images(source, view.channel_axis)
    own = [one for one in images if one.files[0] == source or one.files[0] not in sources]
    if not own:
        others[source] = f"part of the image that was read from {images[0].files[0].name}"
    if parts := [part for image in own for part in image.stored.left_out]:
        others[Path(f"the {', '.join(parts).replace('/', ' ')} of {source.name}")] = "not the image"
    if len(images) == 1:
        return [_Task(source, output) for _ in own]
    content = content_key(source) if own else ""
    return [_Task(source, Output(output.folder, x.name(output.name)), x, content) for x in own]


def _run(shared: tuple[Work, str, View], task: _Task) -> _Done:
    work, settings, view = shared
    image = view.of(task.image or _only_image(task.source, view))
    key = fingerprint(task.content or content_key(task.source), settings, repr(view))
    title = f"{image.path.name}, scene {image.scene}" if task.image else image.path.name
    title += f" '{image.scene_name}'" if task.image and image.scene_name else ""
    if key in (earlier := task.output.earlier()).values():
        return _Done(title, None)
    with task.output.staged() as hidden:
        try:
            channels = work(image, hidden, {MARK: key})
        except InputError as error:
            is_named = str(task.source) in str(error)
            raise error if is_named else type(error)(f"{task.source}: {error}") from None
    return _Done(f"{title}: {image.describe()}", channels, bool(earlier))


def _only_image(source: Path, view: View) -> LazyImage:
    first, *others = open_images(source, view.channel_axis)
    if others:
        raise InputError(f"{source} holds several images; give it the suffix of its true format.")
    return first


def _describe(done: dict[str, _Done]) -> list[str]:
    """Write a line for each image that was read, each choice of channels, and what was replaced."""
    new = {name: result for name, result in done.items() if result.channels is not None}
    lines = [f"Read {result.description}." for result in new.values()]
    if len(lines) > LISTED:
        lines = [f"Read {counted(len(new), 'image')}: {some_of(list(new))}."]
    if replaced := [name for name, result in new.items() if result.has_replaced]:
        lines.append(
            f"Replaced the earlier results of {some_of(replaced, 5)}, "
            "which came from other weights, options or pixels."
        )
    choices = defaultdict(list)
    for name, result in new.items():
        for choice in filter(None, dict.fromkeys(result.channels or ())):
            choices[choice].append(name)
    return lines + [f"For {some_of(names)}, used {choice}." for choice, names in choices.items()]
