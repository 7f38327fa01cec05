"""Which images everyone starts with no suggestion, so that agreement can be measured fairly."""

import numpy as np

from sst_napari.arrays import Array, fingerprint
from sst_napari.study.documents import Document
from sst_napari.study.items import Item
from sst_napari.study.study import Study
from sst_napari.tree.tree import Tree

FILE = "unassisted.json"


class Draw(Document):
    """An image is unassisted if its lot is below the share, unless it is among the exceptions.

    The exceptions make the share exact for the images that the study had when it was drawn.
    """

    share: float | None = None
    exceptions: tuple[str, ...] = ()


def is_unassisted(study: Study, item: Item) -> bool:
    """Tell whether an item is unassisted. No image changes sides when others come or go."""
    settings = study.settings
    is_alone = settings.annotators_per_image == 1
    share = settings.unassisted_share
    if not share or (is_alone and "unassisted_share" not in settings.model_fields_set):
        return False
    draw = Draw.read(study.folder / FILE)
    if draw.share != share:
        draw = Draw.change(
            study.folder / FILE, lambda now: {} if now.share == share else _draw(study, share)
        )
    return (_lot(item.id) < share) != (item.id in draw.exceptions)


def unassisted_labels(tree: Tree) -> Array:
    """Give a scene's bare superpixels. Objects start from none, or the background would be some."""
    return tree.superpixels + 1 if tree.evidence.is_scene else np.zeros_like(tree.superpixels)


def advice_for(labels: Array) -> str:
    """Say how to get on with an unassisted image."""
    if labels.min() > 0:
        return "Sweep over the pieces that belong together."
    return "Add, box or paint each object."


def _draw(study: Study, share: float) -> dict[str, object]:
    lots = sorted((_lot(name), name) for name in study.images.by_id)
    wanted = int(share * len(lots) + 0.5)
    wrong = [name for rank, (lot, name) in enumerate(lots) if (lot < share) != (rank < wanted)]
    return {"share": share, "exceptions": wrong}


def _lot(item_id: str) -> float:
    return int(fingerprint(item_id)[:13], 16) / 16**13
