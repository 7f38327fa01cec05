"""A trained stack with its class names and its segmentation model, as one folder."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from safetensors.numpy import load, save

from sst_napari.arrays import Array, fingerprint
from sst_napari.classes.features import Scene, describe
from sst_napari.classes.linear import ABSENT, Level, Reduction
from sst_napari.classes.stack import Stack, StackOptions
from sst_napari.errors import InputError, check_version, reading, validating
from sst_napari.files import check_destination, write_whole
from sst_napari.model.loading import load_model
from sst_napari.model.model import Model, weights_fingerprint
from sst_napari.progress import Progress, silent
from sst_napari.tree.regions import paint
from sst_napari.tree.structure import subtree_sums
from sst_napari.tree.tree import Tree

VERSION = 1
CONFIG_FILE = "classifier.json"
UNCERTAINTY_SAMPLES = 32


class _Config(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = VERSION
    classes: tuple[str, ...]
    options: StackOptions
    weights: str = Field(pattern="^[0-9a-f]+$")
    model: str = Field(pattern="^[0-9a-f]+$")


@dataclass(frozen=True)
class Classifier:
    """Gives every pixel a class, by stacked prediction on superpixels (Brezhnev et al., 2011).

    Get one from `train_classifier` or `load_classifier`.

    Attributes
    ----------
    classes : tuple of str
        Label k is `classes[k - 1]`.
    model : Model
        It supplies the superpixels and their features.
    """

    classes: tuple[str, ...]
    model: Model
    stack: Stack

    def describe(self, plane: Array, progress: Progress = silent) -> Scene:
        """Measure a plane's superpixels, as the stack takes them."""
        return describe(self.model, plane, self.stack.options.features, progress)

    def predict(self, plane: Array) -> Array:
        """Predict a plane's class map.

        Parameters
        ----------
        plane : (height, width, channels) array
            As `read_image` gives it.

        Returns
        -------
        (height, width) array of int
            Label k is `classes[k - 1]`.
        """
        scene = self.describe(plane)
        return class_map(scene.tree, self.stack.predict(scene)[-1])

    def caveat(self) -> str:
        """Say which classes were missing from training, if any were."""
        seen = self.stack.levels[0].weights[-1] > ABSENT
        if seen.sum() == 1:
            only = self.classes[seen.argmax()]
            return f"Only '{only}' is marked, so everything gets it; mark another class."
        missing = [name for name, known in zip(self.classes, seen, strict=True) if not known]
        return f"Never predicted, for lack of examples: {', '.join(missing)}." if missing else ""

    def _weights(self) -> bytes:
        arrays = {"mean": self.stack.reduction.mean, "basis": self.stack.reduction.basis}
        for depth, level in enumerate(self.stack.levels):
            arrays |= {f"weights.{depth}": level.weights, f"logistic.{depth}": level.logistic}
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    def _config(self) -> _Config:
        weights = weights_fingerprint(self._weights())
        return _Config(
            classes=self.classes,
            options=self.stack.options,
            weights=weights,
            model=self.model.fingerprint,
        )

    @property
    def fingerprint(self) -> str:
        """A digest that changes with the classes, the weights and the model."""
        return fingerprint(self._config().model_dump_json())

    def save(self, folder: str | Path) -> None:
        """Write it to a folder, with a copy of its model. A crash leaves a whole classifier."""
        folder, config = Path(folder), self._config()
        check_destination(folder, CONFIG_FILE, "a classifier")
        self.model.save(folder / f"model-{config.model}")
        write_whole(folder / f"stack-{config.weights}.safetensors", self._weights())
        write_whole(folder / CONFIG_FILE, config.model_dump_json(indent=1) + "\n")
        for path in folder.glob("stack-*.safetensors"):
            if path.stem != f"stack-{config.weights}":
                path.unlink()
        for path in folder.glob("model-*/model.json"):
            if path.parent.name != f"model-{config.model}":
                shutil.rmtree(path.parent)


def load_classifier(folder: str | Path) -> Classifier:
    """Read the folder that `Classifier.save` wrote. It is JSON and safetensors, so no code runs.

    Parameters
    ----------
    folder : str or Path

    Returns
    -------
    Classifier
        With its own copy of the model, so that newer shipped weights do not change it.

    Raises
    ------
    InputError
        If the folder holds no classifier, a damaged one, or one from a later release.
    """
    folder = Path(folder)
    path = folder / CONFIG_FILE
    if not path.is_file():
        raise InputError(f"{folder} is no classifier; pass a folder that `classify train` wrote.")
    with reading(path, "a classifier"), validating(path):
        settings = json.loads(path.read_bytes())
        check_version(path, settings.get("version"), VERSION)
        config = _Config.model_validate(settings)
        content = (folder / f"stack-{config.weights}.safetensors").read_bytes()
        if weights_fingerprint(content) != config.weights:
            raise ValueError("its weights are not those that were saved")
        arrays, depths = load(content), range(config.options.stacks + 1)
        levels = [
            Level(arrays[f"weights.{depth}"], arrays[f"logistic.{depth}"]) for depth in depths
        ]
        if levels[0].weights.shape[1] != len(config.classes):
            raise ValueError("its weights are for another number of classes")
    stack = Stack(config.options, Reduction(arrays["mean"], arrays["basis"]), levels)
    return Classifier(config.classes, load_model(folder / f"model-{config.model}"), stack)


def class_map(tree: Tree, probabilities: Array) -> Array:
    """Paint each pixel with its most likely class, counted from 1."""
    kind = np.min_scalar_type(probabilities.shape[1])
    return paint(tree.superpixels, (probabilities.argmax(axis=1) + 1).astype(kind))


def class_uncertainty(tree: Tree, probabilities: Array) -> Array:
    """Find, for each superpixel, the share of samples in which its segment takes another class."""
    votes = subtree_sums(tree.children, probabilities * tree.regions.areas[:, None]).argmax(axis=1)
    sampled = votes[tree.sample_nodes(UNCERTAINTY_SAMPLES, seed=0)]
    return np.asarray((sampled != probabilities.argmax(axis=1)).mean(axis=0))
