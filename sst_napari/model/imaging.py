"""How an image is prepared for a model."""

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeInt,
    PositiveFloat,
    field_validator,
    model_validator,
)

from sst_napari.arrays import Array
from sst_napari.io.planes import PERCENTILES, to_colour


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
