"""What a run has to tell the user about their annotations."""

import numpy as np

from sst_napari.model.model import Model
from sst_napari.model.training.partial import count_found
from sst_napari.model.training.plan import Plan
from sst_napari.progress import Progress, tracked

CHECKED_IMAGES = 6
UNMARKED_SHARE = 0.3
"""So many unmarked objects for each marked one are more than a model's usual mistakes."""
EAGER = {"level": 0.25, "presence": 9.0, "mirrored": False}
"""Finds the objects that a network was taught to doubt."""


def annotation_notes(
    model: Model, parent: Model | None, plan: Plan, progress: Progress
) -> list[str]:
    """Sentences on partial annotations, and on objects that were taught as background."""
    if plan.is_partial:
        return [
            "The annotations are partial, so scores count only what is marked, and miss false "
            "objects elsewhere."
        ]
    if plan.config.kind != "objects" or not plan.config.background:
        return []
    finders = [parent] if parent and parent.config.field else []
    if model.config.field:
        eager = model.config.field.model_copy(update=EAGER)
        finders.append(model.with_config(field=eager))
    examples = (plan.held_out + plan.training)[:CHECKED_IMAGES]
    for finder in finders:
        chosen = finder.with_options(channels=plan.config.imaging.channels)
        counts = [
            count_found(chosen.predict_example(e).segmentation(), e.labels()[0])
            for e in tracked(examples, "Looking for unmarked objects", progress)
        ]
        marked, found, unmarked = np.sum(counts, axis=0)
        if found > marked / 2 and unmarked > max(UNMARKED_SHARE * marked, 2):
            return [
                f"In {len(examples)} images, {unmarked} unmarked objects look like the {marked} "
                "marked ones, and were taught as background. If that is not meant, mark them too, "
                "or train again with --partial."
            ]
    return []
