"""The sample that someone looks at while exploring an image, and the model behind it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.colouring import piece_colours
from sst_napari.model.cache import cached_mixture
from sst_napari.model.choosing import choose_model
from sst_napari.model.imaging import for_image
from sst_napari.model.loading import load_model
from sst_napari.model.model import Model
from sst_napari.model.segmenting import SegmentOptions, choose_for_files, segment_files
from sst_napari.pictures import middle
from sst_napari.progress import Progress
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.regions import paint
from sst_napari.tree.tree import Tree
from sst_napari.workflow.bias_slider import BIAS_RANGE, warm_tree


@dataclass(frozen=True, eq=False)
class Sample:
    """One segmentation, held as a table over superpixels so that it costs the same at any size."""

    tree: Tree
    mixture: Mixture | None
    """What it is drawn from; with None, it is drawn from `tree` by the paper's sampler."""
    seed: int | None
    """None stands for the one best segmentation."""

    @property
    def trees(self) -> Tree | Mixture:
        """What it is drawn from."""
        return self.mixture or self.tree

    @property
    def pieces(self) -> Array:
        """The superpixels that `segments` and `colours` are tables over."""
        return self.trees.superpixels

    @cached_property
    def segments(self) -> Array:
        """A label for each of `pieces`, which a region keeps as the bias changes."""
        if self.mixture is not None:
            return self.mixture.colours(self.seed)
        return self.tree.stable_labels(self._nodes)

    @cached_property
    def colours(self) -> Array:
        """`segments`, renumbered so that a region keeps its colour from one sample to the next."""
        return piece_colours(self.tree, self.trees.regions, self.segments)

    @property
    def leaf_colours(self) -> Array:
        """The one of `colours` in the middle of each of the tree's leaves."""
        return np.asarray(self.colours[self.pieces.ravel()[self.tree.regions.inner_pixels]])

    @cached_property
    def _nodes(self) -> Array:
        tree, seed = self.tree, self.seed
        return tree.cut_nodes() if seed is None else np.asarray(tree.sample_nodes(1, seed=seed)[0])

    def node_at(self, pixel: tuple[int, ...]) -> int:
        """Return the node that is a pixel's segment in the tree's own sample."""
        return int(self._nodes[self.tree.superpixels[pixel]])

    def shown(self, step: int = 1) -> Array:
        """Paint `colours` on every `step`-th row and column."""
        return paint(np.ascontiguousarray(self.pieces[..., ::step, ::step]), self.colours)

    def labels(self) -> Array:
        """Return it at full size, numbered from 1."""
        if self.seed is None:
            return self.trees.segmentation()
        return np.asarray(self.trees.sample(1, seed=self.seed)[0])


def suited_model(name: str, image: Array, progress: Progress) -> tuple[str, str]:
    """Name the shipped model for a plane or a volume, with a sentence that says so."""
    choice = choose_model({name: middle(image, 3)}, progress, volumes=image.ndim > 3)
    return choice.model, choice.summary()


def mixture_to_explore(
    model: Model,
    image: Array,
    channel_names: Sequence[str],
    spacing: Sequence[float],
    superpixels: int | Array | None,
    progress: Progress,
    on_first_tree: Callable[[Tree], object],
) -> Mixture:
    """Predict the mixture of a plane or a volume, and do all that showing it would wait for."""

    def show_first(tree: Tree) -> None:
        on_first_tree(warm_tree(tree))

    model, steps = for_image(model, image, channel_names), tuple(spacing)
    mixture = cached_mixture(
        model, image, superpixels, progress, show_first, spacing=steps if len(steps) > 2 else None
    )
    warm_tree(mixture.trees[0])
    _ = mixture.colours(None), Sample(mixture.trees[0], mixture.with_bias(BIAS_RANGE), 0).colours
    return mixture


def segment_folder(
    model: Model | None,
    imaging: dict[str, Any],
    folder: Path,
    out: Path,
    options: SegmentOptions,
    progress: Progress,
) -> str:
    """Segment with a model, or else the one that suits under `imaging`, and say how it went."""
    told = ""
    if model is None:
        choice = choose_for_files([folder], out, options.view, imaging.get("channels"), progress)
        model, told = load_model(choice.model).with_options(**imaging), choice.summary()
    options = replace(options, table=model.config.background)
    return f"{told} {segment_files(model, [folder], out, options, progress)}".strip()
