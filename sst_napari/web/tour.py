"""The picture that the tour teaches on: a generated scene with a few faults to mend."""

from functools import cache

import numpy as np
from scipy.cluster.hierarchy import linkage

from sst_napari.arrays import Array
from sst_napari.editing.editor import Editor
from sst_napari.synthetic import PARTS, scene
from sst_napari.tree.regions import connected_pieces
from sst_napari.tree.tree import Tree

SHAPE = (400, 600)
NUMBERS = {name: number for number, name in enumerate(PARTS, 1)}
FAULTS = {"door": "wall", "trunk": "field", "sun": "sky"}
"""Each of these parts starts within the other's segment."""
LESSONS = [
    ("merge", "wall", "roof", "The roof belongs to the house. Drag from the wall onto it."),
    ("move", "crown", "trunk", "The trunk has ended up in the field. Drag from the tree onto it."),
    ("split", "sky", "sun", "The sun needs a segment of its own. Drag from the sky onto it."),
]


@cache
def tour_scene() -> tuple[Array, Array]:
    """Give the picture, and the number of the part at each of its pixels."""
    picture, truths = scene(0, SHAPE)
    return picture, truths["every part"]


def tour_editor() -> Editor:
    """Make an editor of the scene. Its tree comes from the parts' colours, and needs no model."""
    parts = tour_scene()[1]
    pieces = connected_pieces(parts)
    colours = np.zeros((pieces.max() + 1, 3))
    colours[pieces] = np.array(list(PARTS.values()))[parts - 1]
    start = np.array([0, *(NUMBERS[FAULTS.get(name, name)] for name in PARTS)])[parts]
    return Editor(Tree(pieces, linkage(colours, "average")), start)


def lessons() -> list[dict[str, object]]:
    """List the lessons, each with its tool, its text and the two points of its drag."""
    parts = tour_scene()[1]

    def middle(name: str) -> list[int]:
        pixels = np.argwhere(parts == NUMBERS[name])
        if name in ("sky", "wall"):  # Their own middles lie beside the sun and the door.
            return list(pixels[len(pixels) // 4 + SHAPE[1] // 20].tolist())
        return list(np.median(pixels, axis=0).astype(int).tolist())

    return [
        {"tool": tool, "text": text, "points": [middle(start), middle(end)]}
        for tool, start, end, text in LESSONS
    ]
