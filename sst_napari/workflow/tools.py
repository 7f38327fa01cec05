"""The one table of annotating tools, from which the window and the browser build their strips."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["drag", "click", "paint", "edit", "queue"]
"""A drag or a click is a gesture, and paint is a stroke: one of these is always in hand. An edit
acts on the labels at once, through `Gestures.run`. Queue actions are the `Annotator`'s."""
Trail = Literal["path", "line", "box"]


@dataclass(frozen=True)
class Tool:
    """One button. `key` is spelled as napari spells it; paint and undo have napari's own keys."""

    name: str
    kind: Kind
    key: str
    help: str
    trail: Trail | None = None
    """For a gesture that previews no piece: how to draw `Gestures.path` while it is made."""
    needs_volume: bool = False

    @property
    def title(self) -> str:
        """The button's label."""
        return self.name.capitalize()

    @property
    def may_overshoot(self) -> bool:
        """Whether its drag may begin beside the image, as for an object at its edge."""
        return self.trail in ("path", "box")

    @property
    def icon(self) -> str:
        """The button's symbol in `web/static/vendor/lucide.svg`."""
        return _ICONS[self.name]


_ICONS = {
    **{"merge": "merge", "move": "puzzle", "split": "split", "sweep": "lasso", "cut": "scissors"},
    **{"box": "square-dashed", "trace": "spline", "add": "circle-plus", "remove": "circle-minus"},
    **{"brush": "brush", "eraser": "eraser", "fill": "paint-bucket", "polygon": "pentagon"},
    **{"smaller": "shrink", "larger": "expand", "finer": "git-fork", "coarser": "combine"},
    **{"doubt": "scan-search", "tidy": "sparkles", "carry": "layers", "undo": "undo-2"},
    **{"redo": "redo-2", "back": "arrow-left", "skip": "skip-forward", "finish": "check"},
}
_TABLE = [
    Tool("merge", "drag", "Q", "Drag from a segment onto another, which joins it whole."),
    Tool("move", "drag", "W", "Drag from a segment onto a piece that belongs to it."),
    Tool(
        "split", "drag", "G", "Drag from the part that stays onto the piece that becomes a segment."
    ),
    Tool("sweep", "drag", "Shift-G", "Draw over many segments, to join them to the first.", "path"),
    Tool("cut", "drag", "Shift-X", "Draw a line across a segment, to part it there.", "path"),
    Tool("box", "drag", "Shift-B", "Drag a box round an object, to make it one segment.", "box"),
    Tool(
        "trace",
        "drag",
        "Shift-T",
        "Click two points on a thin structure, such as a vessel.",
        "line",
    ),
    Tool("add", "click", "Shift-W", "Click an object that was missed."),
    Tool("remove", "click", "Shift-Q", "Click a false object, to send it to the background."),
    Tool("brush", "paint", "P", "Grow a segment from inside it, or paint a new one on background."),
    Tool("eraser", "paint", "E", "Paint background."),
    Tool("fill", "paint", "F", "Click a region, to give it the chosen label."),
    Tool("polygon", "paint", "3", "Click the corners of a region, and double-click to close it."),
    Tool("smaller", "edit", "H", "A smaller piece, during or after a drag; or use the wheel."),
    Tool("larger", "edit", "J", "A larger piece, during or after a drag; or use the wheel."),
    Tool("finer", "edit", "Shift-H", "Part the segment under the pointer along the tree."),
    Tool("coarser", "edit", "Shift-J", "Grow the segment under the pointer along the tree."),
    Tool("doubt", "edit", "U", "Go to the most doubtful border not yet looked at."),
    Tool("tidy", "edit", "Shift-U", "Give every stray fragment to what surrounds it."),
    Tool(
        "carry",
        "edit",
        "Shift-C",
        "Carry paint in a few planes through those between.",
        needs_volume=True,
    ),
    Tool("undo", "edit", "Control-Z", "Undo a gesture or a stroke."),
    Tool("redo", "edit", "Control-Shift-Z", "Redo it."),
    Tool("back", "queue", "Shift-Left", "Return to the image before."),
    Tool("skip", "queue", "Shift-Right", "Leave this image for last."),
    Tool("finish", "queue", "Shift-Enter", "Store this as finished, and go on."),
]
TOOLS = {tool.name: tool for tool in _TABLE}
"""By name, in the order of the strip."""
