"""What an annotator starts from, chosen so that help inflates agreement as little as it can."""

from contextlib import suppress
from typing import Literal

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError
from sst_napari.model.loading import SHIPPED, load_model
from sst_napari.model.model import Model
from sst_napari.study.items import Item
from sst_napari.study.study import Study
from sst_napari.tree.tree import Tree
from sst_napari.workflow.queue import Queue

Start = Literal["sample", "best", "superpixels", "masks"]


def study_model_name(study: Study) -> str:
    """The model in `study.toml` as `load_model` takes it. A path is relative to the study."""
    name = study.settings.model
    return name if name in SHIPPED else str(study.folder / name)


def unspoiled(model: Model, plane: Array) -> Model | None:
    """The model or, if it trained on the image and so knows an answer, a shipped ancestor."""
    if not model.has_trained_on(plane):
        return model
    for name in model.config.ancestors:
        with suppress(InputError):
            if name in SHIPPED and not (ancestor := load_model(name)).has_trained_on(plane):
                return ancestor.with_options(**model.config.imaging.model_dump())
    return None


def own_seed(queue: Queue, item: Item) -> int:
    """Every annotator gets another sample."""
    return int(fingerprint(queue.annotator, item.id), 16) % 2**31


def starting_labels(tree: Tree, start: Start, seed: int, bias: float = 0.0) -> Array:
    if start == "superpixels":
        return tree.superpixels + 1
    biased = tree.with_bias(bias)
    return biased.segmentation() if start == "best" else biased.sample(1, seed=seed)[0]
