"""What a page may send over its socket. Anything else is refused before it reaches a desk."""

from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, TypeAdapter

from sst_napari.web import limits

Coordinate = Annotated[int, Field(ge=-(10**6), le=10**6)]
Point = tuple[Coordinate, Coordinate]
"""(row, column) in the message's plane."""
Layer = Literal["segments", "classes"]


class Strict(BaseModel):
    """Input from a page, which may hold nothing unknown."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class About(Strict):
    """A message names the image and the plane that its page was showing."""

    item: str
    plane: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(max_length=1)] = ()
    """Its index in a volume, and nothing for a flat image."""


class Resume(Strict):
    """Asks for whatever is open, whole."""

    type: Literal["resume"]


class Drag(About):
    """Asks for the piece that a gesture would take, `by` sizes larger than the last."""

    type: Literal["drag"]
    tool: str
    points: tuple[Point, Point]
    by: Annotated[int, Field(ge=-50, le=50)] = 0


class Edit(About):
    """A change to the labels. A page numbers its edits, and each number is applied once."""

    type: Literal["edit"]
    page: Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
    number: Annotated[int, Field(ge=1, lt=2**53)]
    layer: Layer = "segments"
    tool: str
    points: Annotated[list[Point], Field(max_length=limits.STROKE_POINTS)] = []
    radius: Annotated[float, Field(ge=0.5, le=limits.BRUSH_RADIUS)] = 0.5
    label: Annotated[int, Field(ge=0, lt=2**31)] | Literal["new"] | None = None
    """What to paint with; by default what `Gestures.label_to_paint` gives."""
    name: str = ""
    """The class to paint, the annotator whose version to take, or the start to return to."""
    result: Base64Bytes | None = None
    """The runs that this edit gave before a restart, which lost what it depended on."""
    legend: tuple[str, ...] = ()
    """The classes that `result` counts in."""


class Command(About):
    type: Literal["cancel", "doubt", "finish", "skip", "discard"]


class Back(Strict):
    type: Literal["back"]


class Jump(Strict):
    """Asks for another of the annotator's images."""

    type: Literal["jump"]
    to: str


class Flag(About):
    """With no comment, it takes the flag back."""

    type: Literal["flag"]
    comment: Annotated[str, Field(max_length=limits.COMMENT_LENGTH)] | None


Message = Resume | Drag | Edit | Command | Back | Jump | Flag
MESSAGES: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])
