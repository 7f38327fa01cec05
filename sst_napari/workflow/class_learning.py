"""Learning classes from marks, image after image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sst_napari.arrays import Array, fingerprint
from sst_napari.classes.classifier import Classifier, class_uncertainty
from sst_napari.classes.features import Scene, describe, simple_scene
from sst_napari.classes.marks import Marked
from sst_napari.classes.stack import StackOptions, fit_stack
from sst_napari.errors import InputError
from sst_napari.io.planes import to_colour
from sst_napari.model.imaging import for_image
from sst_napari.model.model import Model
from sst_napari.progress import Progress, tracked
from sst_napari.tree.regions import paint
from sst_napari.tree.tree import Tree
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.bias_slider import warm_tree
from sst_napari.workflow.classes import Legend
from sst_napari.workflow.maps import as_bytes


@dataclass(frozen=True, eq=False)
class Described:
    """A plane that is ready to be marked. Without a model, its features are the simple ones."""

    key: str
    plane: Array
    scene: Scene
    model: Model | None


@dataclass(frozen=True, eq=False)
class Prediction:
    """What the marks so far say about one plane."""

    classes: tuple[str, ...]
    classifier: Classifier | None
    """None where the features are not a model's, and so cannot be saved."""
    tree: Tree
    probabilities: Array
    """(levels, superpixels, classes)."""

    def marks(self, legend: Legend, level: int = -1) -> Array:
        """Return each pixel's likeliest class, as it is marked."""
        likeliest = legend.labels_from(self._at(level).argmax(axis=1) + 1, self.classes)
        return paint(self.tree.superpixels, likeliest.astype(np.uint16))

    def draw_map(self, view: str, level: int, current: int) -> Array:
        """Draw "probability", "class uncertainty" or "changed", from 0 to 255."""
        chances = self._at(level)
        if view == "probability":
            values = chances[:, current : current + 1].sum(axis=1)
        elif view == "class uncertainty":
            values = class_uncertainty(self.tree, chances)
        else:
            values = chances.argmax(axis=1) != self._at(0).argmax(axis=1)
        return paint(self.tree.superpixels, as_bytes(values))

    def _at(self, level: int) -> Array:
        return np.asarray(self.probabilities[min(level, len(self.probabilities) - 1)])


class ClassLearner:
    """Learns from the marks on every image so far, and from an annotator's own class maps."""

    def __init__(self) -> None:
        self.loaded: Classifier | None = None
        """A saved classifier that predicts in place of the marks."""
        self._marked: dict[str, Marked] = {}

    def describe(
        self,
        plane: Array,
        channel_names: Sequence[str],
        model: Model | Tree,
        annotator: Annotator | None,
        progress: Progress,
    ) -> Described:
        """Describe a plane by a model or over a given tree; any thread may call this.

        The first time for each model, it also describes the annotator's finished class maps.
        """
        if plane.ndim > 3:
            raise InputError("Classes are marked on planes; open this stack plane by plane.")
        if isinstance(model, Tree):
            return Described(fingerprint(plane), plane, simple_scene(model, to_colour(plane)), None)
        if annotator and not self._marked_with(model.fingerprint):
            earlier = {}
            for file in tracked(annotator.own_class_maps(), "Reading class maps", progress):
                own, names = file.item.read(), annotator.study.classes_in(file)
                settled = for_image(model, own, file.item.open().channel_names)
                scene = describe(settled, own, progress=progress)
                earlier[fingerprint(own)] = Marked(scene, file.read(), names, model.fingerprint)
            self._marked = self._marked | earlier
        scene = describe(for_image(model, plane, channel_names), plane, progress=progress)
        warm_tree(scene.tree)
        return Described(fingerprint(plane), plane, scene, model)

    def marks_on(self, image: Described, legend: Legend) -> Array:
        """Return the marks that were made on a plane before, or none."""
        earlier = self._marked.get(image.key)
        return earlier.marks_in(legend.names) if earlier else 0 * image.scene.tree.superpixels

    def predictor(
        self,
        image: Described,
        marks: Array,
        legend: Legend,
        classes: tuple[str, ...],
        options: StackOptions,
    ) -> Callable[[Progress], Prediction | None]:
        """Remember a plane's marks, and return a job for any thread that predicts its classes."""
        identity = image.model.fingerprint if image.model else ""
        self._marked[image.key] = Marked(image.scene, marks, legend.names, identity)
        if self.loaded is not None:
            return partial(_apply, self.loaded, image, classes)
        return partial(_fit, self._marked_with(identity), image, classes, options)

    def _marked_with(self, identity: str) -> list[Marked]:
        return [image for image in list(self._marked.values()) if image.model == identity]


def _apply(
    classifier: Classifier, image: Described, classes: tuple[str, ...], progress: Progress
) -> Prediction:
    scene, spread = classifier.describe(image.plane), np.equal.outer(classifier.classes, classes)
    return Prediction(classes, classifier, scene.tree, classifier.stack.predict(scene) @ spread)


def _fit(
    marked: list[Marked],
    image: Described,
    classes: tuple[str, ...],
    options: StackOptions,
    progress: Progress,
) -> Prediction | None:
    counts = [other.counts(classes) for other in marked] if classes else []
    if not any(table.any() for table in counts):
        return None
    stack = fit_stack([other.scene for other in marked], counts, options)
    classifier = Classifier(classes, image.model, stack) if image.model else None
    return Prediction(classes, classifier, image.scene.tree, stack.predict(image.scene))
