"""What a run has to tell the user about their annotations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from sst_napari.io.summary import counted
from sst_napari.model.config import FieldSettings
from sst_napari.model.field.crops import Lesson
from sst_napari.model.field.decoding import decode
from sst_napari.model.field.fitting import Fitting, Recipe
from sst_napari.model.field.lessons import drawing_from
from sst_napari.model.field.predicting import predict_maps
from sst_napari.model.loading import load_model
from sst_napari.model.networks import build_unet
from sst_napari.model.training.fields import lesson_of
from sst_napari.model.training.partial import RIM, count_found
from sst_napari.model.training.plan import Plan
from sst_napari.progress import Progress, tracked

CHECKED_IMAGES = 6
UNMARKED_SHARE = 0.3
"""So many unmarked objects for each marked one are more than a model's usual mistakes."""
STEPS, BACKGROUND_TRUST = 40, 0.1
"""A network that is tuned so briefly, and with so little weight on the background, finds whatever
looks like the marked objects. After a hundred steps it has learned by heart which are marked."""


def annotation_notes(plan: Plan, progress: Progress) -> list[str]:
    """Write sentences on partial annotations, and on objects that were taught as background."""
    if plan.is_partial:
        return [
            "The annotations are partial, so scores count only what is marked, and miss false "
            "objects elsewhere."
        ]
    if plan.config.kind != "objects" or not plan.config.background:
        return []
    examples = plan.training[:: -(-len(plan.training) // CHECKED_IMAGES)]
    lessons = [_fullest_plane(lesson_of(example, plan.config)) for example in examples]
    marked, found, unmarked = _count_alike(lessons, progress)
    if found <= marked / 2 or unmarked <= max(UNMARKED_SHARE * marked, 2):
        return []
    return [
        f"In {counted(len(lessons), 'image')}, {unmarked} unmarked objects look like the {marked} "
        "marked ones, and were taught as background. If that is not meant, mark them too, or "
        "train again with --partial."
    ]


def _fullest_plane(lesson: Lesson) -> Lesson:
    if lesson.masks.ndim < 4:
        return lesson
    plane = np.count_nonzero(lesson.masks[0] > 0, axis=(1, 2)).argmax()
    return Lesson(lesson.picture[plane], lesson.masks[:, plane])


def _count_alike(lessons: Sequence[Lesson], progress: Progress) -> list[int]:
    """Tune `nuclei` briefly on the lessons, and sum what `count_found` says of each."""
    nuclei = load_model("nuclei")
    settings = nuclei.config.field or FieldSettings()
    network = build_unet(settings, nuclei.weights)
    fitting = Fitting(network, drawing_from(list(map(_doubting, lessons))), Recipe(STEPS, (96, 96)))
    for step in tracked(range(STEPS), "Looking for unmarked objects", progress):
        fitting.step(step)
    ready = network.for_prediction()
    found = (decode(predict_maps(ready, settings, one.picture), settings) for one in lessons)
    pairs = zip(found, lessons, strict=True)
    counts = [count_found(tree.segmentation(), lesson.masks[0]) for tree, lesson in pairs]
    return [sum(column) for column in zip(*counts, strict=True)]


def _doubting(lesson: Lesson) -> Lesson:
    """Lower the weight of the background, except round the marked objects."""
    near = ndimage.maximum_filter((lesson.masks > 0).any(axis=0), 2 * RIM + 1)
    trust = np.where(near, 1, BACKGROUND_TRUST) * (lesson.masks >= 0).any(axis=0)
    return replace(lesson, trust=trust.astype(np.float32))
