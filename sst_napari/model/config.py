"""A model's settings and history: the JSON beside its weights."""

from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    field_validator,
    model_validator,
)

from sst_napari.arrays import Array
from sst_napari.errors import MAX_SUPERPIXELS
from sst_napari.planes import PERCENTILES, to_colour

VERSION = 1
Share = Annotated[float, Field(ge=0, le=1)]


class Imaging(BaseModel):
    """How an image is prepared. A value of None leaves the model's own in place."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channels: tuple[NonNegativeInt, ...] | None = None
    """The channels to use, in order; by default all."""
    percentiles: tuple[float, float] | None = None
    """The intensities that become black and white; by default 0.1 and 99.9."""
    object_size: PositiveFloat | None = None
    """The typical object's diameter in pixels. With one, an image is a field of small objects."""

    @field_validator("channels", "percentiles", mode="before")
    @classmethod
    def _typed(cls, value: object) -> object:
        """A list may come as it is typed: "0, 2"."""
        return value.replace(",", " ").split() or None if isinstance(value, str) else value

    @model_validator(mode="after")
    def _ordered(self) -> "Imaging":
        if self.percentiles and not 0 <= self.percentiles[0] < self.percentiles[1] <= 100:
            raise ValueError("percentiles must be two rising numbers from 0 to 100")
        return self

    def picture_of(self, plane: Array) -> Array:
        """The 8-bit RGB picture that a model with these settings sees, at full size."""
        return to_colour(plane, self.channels, self.percentiles or PERCENTILES)

    def over(self, other: "Imaging") -> "Imaging":
        """These settings, with `other`'s where these have none."""
        return other.model_copy(update=self.model_dump(exclude_none=True))


class ModelConfig(BaseModel):
    """See docs/formats.md."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: int = VERSION
    backbone: Literal["pretrained", "compact"] = "pretrained"
    network: Literal["pairs", "paper"] = "pairs"
    members: Annotated[int, Field(ge=1, le=16)] = 1
    """Pair networks in the ensemble."""
    imaging: Imaging = Imaging()
    background: bool = False
    """Whether the model knows a background."""
    superpixels: Annotated[int, Field(ge=1, le=MAX_SUPERPIXELS)] = 200
    threshold: Share = 0.5
    small_share: Share = 0.005
    small_strength: Annotated[float, Field(ge=0)] = 0.5
    """A region under this share of a scene is pushed this strongly to merge."""
    weights: Annotated[str, Field(pattern="^[0-9a-f]*$")] = ""
    """The fingerprint of the weights, which is also in their file's name."""
    data: str = ""
    ancestors: tuple[str, ...] = ()
    """The models that this one was tuned from, the parent first."""
    trained_on: tuple[str, ...] = ()
    held_out: tuple[str, ...] = ()
    """Fingerprints of images, those of the ancestors included."""
    validation: dict[str, float] = {}

    @property
    def is_for_fields(self) -> bool:
        """Whether an image is a field of small objects, as opposed to one scene."""
        return self.imaging.object_size is not None
