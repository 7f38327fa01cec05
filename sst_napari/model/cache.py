"""Results on disk, by image content, weights and options, within a size limit."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError
from sst_napari.files import cache_folder
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent
from sst_napari.tree.mixture import Mixture, load_mixture
from sst_napari.tree.regions import Spacing
from sst_napari.tree.tree import Tree, load_tree

DEFAULT_LIMIT_MB = 2000
_delegate: ContextVar[Callable[[], Any] | None] = ContextVar("delegate", default=None)


@contextmanager
def computed_by(delegate: Callable[[], Any]) -> Iterator[None]:
    """Have a result that is not stored come from `delegate`, which may ask another process."""
    token = _delegate.set(delegate)
    try:
        yield
    finally:
        _delegate.reset(token)


def cached_tree(
    model: Model,
    plane: Array,
    superpixels: int | Array | None = None,
    progress: Progress = silent,
    spacing: Spacing = None,
) -> Tree:
    """Predict the tree of a plane or a volume, channels last, or take it from the cache."""
    tree: Tree = cached(
        _key(model, plane, superpixels, spacing),
        lambda: model.predict(
            plane, superpixels=superpixels, channel_axis=-1, spacing=spacing, progress=progress
        ),
        partial(Tree.save, compress=False),
        load_tree,
    )
    return tree


def cached_mixture(
    model: Model,
    plane: Array,
    superpixels: int | Array | None = None,
    progress: Progress = silent,
    on_first_tree: Callable[[Tree], None] = lambda tree: None,
    spacing: Spacing = None,
) -> Mixture:
    """Predict a mixture, or take it from the cache, which does not call `on_first_tree`."""
    mixture: Mixture = cached(
        ["mixture", *_key(model, plane, superpixels, spacing)],
        lambda: model.predict_mixture(
            plane,
            superpixels=superpixels,
            channel_axis=-1,
            spacing=spacing,
            progress=progress,
            on_first_tree=on_first_tree,
        ),
        partial(Mixture.save, compress=False),
        load_mixture,
    )
    return mixture


def _key(
    model: Model, plane: Array, superpixels: int | Array | None, spacing: Spacing
) -> list[Array | str]:
    given = (np.asarray(-1 if value is None else value) for value in (superpixels, spacing))
    return [model.fingerprint, plane, *given]


def cached[Result](
    key: list[Array | str],
    compute: Callable[[], Result],
    save: Callable[[Result, Path], None],
    load: Callable[[Path], Result],
) -> Result:
    """Load the stored result for this key and release, or compute one and store it."""
    path = cache_folder() / "results" / fingerprint(version("sst-napari"), *key)
    with suppress(InputError, OSError):
        result = load(path)
        path.touch()
        return result
    result = (_delegate.get() or compute)()
    with suppress(OSError):  # A full disk costs the next run its time, not this run its result.
        save(result, path)
        _trim(path.parent, float(os.environ.get("SST_NAPARI_CACHE_MB", DEFAULT_LIMIT_MB)) * 1e6)
    return result


def _trim(folder: Path, limit: float) -> None:
    """Drop the results that were used longest ago."""
    files = {path: path.stat() for path in folder.glob("[!.]*")}
    for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
        limit -= files[path].st_size
        if limit < 0:
            path.unlink(missing_ok=True)
