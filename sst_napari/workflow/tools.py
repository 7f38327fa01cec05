"""The one table of annotating tools, from which the window and the browser build their strips."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["drag", "click", "paint", "edit", "queue"]
"""A drag or a click is a gesture, and paint is a stroke: one of these is always in hand. An edit
acts on the labels at once, through `Gestures.run`. Queue actions are the `Annotator`'s."""


@dataclass(frozen=True)
class Tool:
    """One button. `key` is spelled as napari spells it; paint and undo have napari's own keys."""

    name: str
    kind: Kind
    key: str
    help: str

    @property
    def title(self) -> str:
        """The button's label."""
        return self.name.capitalize()


_TABLE: list[tuple[str, Kind, str, str]] = [
    ("merge", "drag", "Q", "Drag from a segment onto another, which joins it whole."),
    ("move", "drag", "W", "Drag from a segment onto a piece that belongs to it."),
    ("split", "drag", "G", "Drag from the part that stays onto the piece that becomes a segment."),
    ("add", "click", "Shift-W", "Click an object that was missed."),
    ("remove", "click", "Shift-Q", "Click a false object, to send it to the background."),
    ("brush", "paint", "P", "Grow a segment from inside it, or paint a new one on background."),
    ("eraser", "paint", "E", "Paint background."),
    ("fill", "paint", "F", "Click a region, to give it the chosen label."),
    ("polygon", "paint", "3", "Click the corners of a region, and double-click to close it."),
    ("smaller", "edit", "H", "A smaller piece, during or after a drag; or use the wheel."),
    ("larger", "edit", "J", "A larger piece, during or after a drag; or use the wheel."),
    ("finer", "edit", "Shift-H", "Part the segment under the pointer along the tree."),
    ("coarser", "edit", "Shift-J", "Grow the segment under the pointer along the tree."),
    ("doubt", "edit", "U", "Go to the most doubtful border not yet looked at."),
    ("undo", "edit", "Control-Z", "Undo a gesture or a stroke."),
    ("redo", "edit", "Control-Shift-Z", "Redo it."),
    ("back", "queue", "Shift-Left", "Return to the image before."),
    ("skip", "queue", "Shift-Right", "Leave this image for last."),
    ("finish", "queue", "Shift-Enter", "Store this as finished, and go on."),
]
TOOLS = {row[0]: Tool(*row) for row in _TABLE}
"""By name, in the order of the strip."""
