"""The tree that helps with an image, and what an annotator starts from."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io import version1
from sst_napari.model.cache import cached_mixture
from sst_napari.model.imaging import for_image
from sst_napari.model.loading import SHIPPED, load_model
from sst_napari.model.model import Model
from sst_napari.progress import Progress, silent
from sst_napari.study.items import Item
from sst_napari.study.study import Study
from sst_napari.tree.mixture import Mixture, as_mixture
from sst_napari.tree.tree import Tree

Start = Literal["sample", "best", "superpixels", "masks"]


@dataclass(frozen=True)
class Suggestion:
    """An image's trees, and the model that they came from."""

    trees: Mixture | Tree
    model: str = ""
    model_fingerprint: str = ""
    knows_answer: bool = False
    """Whether the model trained on this image, so that its samples would leak others' labels."""

    @property
    def tree(self) -> Tree:
        """The tree that gestures take their pieces from."""
        return self.trees if isinstance(self.trees, Tree) else self.trees.trees[0]


type TreeProvider = Callable[[Item, Array, Progress], Suggestion]
"""Gives the suggestion for an item and its plane. It may block, and may ask another process."""


@dataclass(frozen=True)
class ModelTrees:
    """The provider that predicts in this process, through the cache. It can be pickled."""

    model: Model
    superpixels: int | None = None

    def __call__(self, item: Item, plane: Array, progress: Progress = silent) -> Suggestion:
        fair = model_not_trained_on(self.model, plane, item)
        used = fair or self.model
        mixture = self._predict(used, item, plane, progress)
        return Suggestion(mixture, used.name, used.fingerprint, knows_answer=fair is None)

    def mixture_of(self, item: Item) -> Mixture:
        """Predict with the model even if it trained on the item: for measuring, not for help."""
        return self._predict(self.model, item, item.read(), silent)

    def _predict(self, model: Model, item: Item, plane: Array, progress: Progress) -> Mixture:
        settled = for_image(model, plane, item.open().channel_names)
        spacing = item.spacing if item.is_volume else None
        return cached_mixture(settled, plane, self.superpixels, progress, spacing=spacing)


def study_model_name(study: Study) -> str:
    """Name `study.toml`'s model as `load_model` takes it. A path is relative to the study."""
    name = study.settings.model
    return name if name in SHIPPED else str(study.folder / Path(name).expanduser())


def study_model(study: Study) -> Model:
    """Load the model that the study names now, with the study's choice of channels."""
    return load_model(study_model_name(study)).with_options(channels=study.settings.channels)


def model_not_trained_on(model: Model, plane: Array, item: Item) -> Model | None:
    """Return the model or, if it trained on the image, a shipped ancestor that did not."""
    seen = model.config.trained_on
    was_misread = not item.is_volume and version1.is_among(item.open(), item.plane, seen)
    if not (model.has_trained_on(plane) or was_misread):
        return model
    for name in model.config.ancestors:
        with suppress(InputError):
            if name in SHIPPED and not (ancestor := load_model(name)).has_trained_on(plane):
                return ancestor.with_options(**model.config.imaging.model_dump(exclude={"scaling"}))
    return None


def starting_labels(trees: Mixture | Tree, start: Start, seed: int, bias: float = 0.0) -> Array:
    """Return the bare superpixels, the best segmentation, or the sample with this seed.

    A mixture's follow the borders of its first tree, so that gestures can undo each of them.
    """
    if start == "superpixels":
        return as_mixture(trees).trees[0].superpixels + 1
    biased = trees.with_bias(bias)
    if start == "best":
        return biased.segmentation()
    return (
        biased.sample(1, seed=seed)[0] if isinstance(biased, Tree) else biased.sample_to_edit(seed)
    )
