"""COCO's JSON for instance segmentation."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.io.outlines import Segment

NO_CLASS = "segment"


class CocoFile:
    """One data set, which is filled image by image. Both forms of mask keep every pixel."""

    def __init__(self, classes: Sequence[str], *, polygons: bool) -> None:
        self._polygons = polygons
        self._categories = {name: number for number, name in enumerate(classes or [NO_CLASS], 1)}
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def add(self, image: dict[str, Any], segments: Iterable[Segment]) -> None:
        """Add an image, given as its `id`, `file_name`, `height` and `width`, with its objects."""
        self._images.append(image)
        size = image["height"], image["width"]
        for segment in segments:
            down, across = segment.box
            category = segment.category or NO_CLASS
            self._annotations.append(
                {
                    "id": len(self._annotations) + 1,
                    "image_id": image["id"],
                    "category_id": self._categories.setdefault(category, len(self._categories) + 1),
                    "label": segment.label,
                    "segmentation": _polygons(segment) if self._polygons else _runs(segment, *size),
                    "area": int(segment.mask.sum()),
                    "bbox": [across.start, down.start, *segment.mask.shape[::-1]],
                    "iscrowd": 0,
                }
            )

    def to_json(self) -> str:
        """Write the data set as JSON."""
        categories = [{"id": number, "name": name} for name, number in self._categories.items()]
        content = {"images": self._images, "annotations": self._annotations}
        return json.dumps({"info": {}, "licenses": [], **content, "categories": categories})


def _runs(segment: Segment, height: int, width: int) -> dict[str, Any]:
    """Encode the lengths of the runs outside and inside the object, down the columns."""
    columns, starts, stops = segment.runs(down=True)
    ends = (np.c_[starts, stops] + columns[:, None] * height).ravel()
    return {"size": [height, width], "counts": np.diff(np.r_[0, ends, height * width]).tolist()}


def _polygons(segment: Segment) -> list[list[int]]:
    return [_with_holes(*piece).ravel().tolist() for piece in segment.polygons()]


def _with_holes(ring: Array, *holes: Array) -> Array:
    """Join a ring to each of its holes by a slit of no width, since COCO has no other holes."""
    begun = [np.roll(hole, -np.lexsort(hole.T)[0], axis=0) for hole in holes]
    # From the top down, so that whatever lies above a hole is part of the ring already.
    for hole in sorted(begun, key=lambda hole: hole[0, 1]):
        (x, y), following = hole[0], np.roll(ring[:, 0], -1)
        above = ((ring[:, 0] <= x) != (following <= x)) & (ring[:, 1] < y)
        edge = np.where(above, ring[:, 1], -1).argmax()
        mouth = [[x, ring[edge, 1]]]
        ring = np.r_[ring[: edge + 1], mouth, hole, hole[:1], mouth, ring[edge + 1 :]]
    return np.compress((ring != np.roll(ring, 1, axis=0)).any(axis=1), ring, axis=0)
