"""How an image is prepared for a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeInt,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from sst_napari.arrays import Array
from sst_napari.io.channels import describe_channels, find_channels, typed_channels
from sst_napari.io.images import RGB
from sst_napari.io.planes import Scale, fit_scale

if TYPE_CHECKING:
    from sst_napari.model.model import Model


class Imaging(BaseModel):
    """How an image is prepared. A value of None leaves the model's own in place."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channels: tuple[NonNegativeInt | str, ...] | None = None
    """The channels to use, in order, by number or name; by default all that show something."""
    percentiles: tuple[float, float] | None = None
    """The intensities that become black and white; by default about 0.1 and 99.9."""
    object_size: PositiveFloat | None = None
    """The typical object's diameter in pixels. With one, an image is a field of small objects."""
    scaling: Literal[1, 2] | None = None
    """The rules that scale intensities; see `fit_scale`. A model that names none has the first."""

    @field_validator("channels", mode="before")
    @classmethod
    def _typed_channels(cls, value: object) -> object:
        return typed_channels(value) if isinstance(value, str) else value

    @field_validator("percentiles", mode="before")
    @classmethod
    def _typed_percentiles(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if len(numbers := value.replace(",", " ").split()) not in (0, 2):
            raise ValueError("it should be two numbers, such as 0.1,99.9")
        return numbers or None

    @model_validator(mode="after")
    def _ordered(self) -> Imaging:
        if self.percentiles and not 0 <= self.percentiles[0] < self.percentiles[1] <= 100:
            raise ValueError("percentiles must be two rising numbers from 0 to 100")
        return self

    @model_serializer(mode="wrap")
    def _without_unset_scaling(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave `scaling` out if unset, so that a version 1 model keeps its fingerprint."""
        return {k: v for k, v in write(self).items() if k != "scaling" or v is not None}

    def resolved(self, names: Sequence[str]) -> Imaging:
        """Return these settings with their channels as numbers, for an image with these names."""
        if self.channels is None:
            return self
        return self.model_copy(update={"channels": find_channels(self.channels, names)})

    def scale_for(self, sample: Array, names: Sequence[str] = ()) -> Scale:
        """Fit the scale of an image, from (..., height, width, channels) pixels of it."""
        names = names or [str(number) for number in range(sample.shape[-1])]
        channels = None if self.channels is None else find_channels(self.channels, names)
        return fit_scale(sample, channels, self.percentiles, self.scaling or 1)

    def picture_of(self, plane: Array, names: Sequence[str] = ()) -> Array:
        """Make the 8-bit RGB picture that a model with these settings sees, at full size."""
        return self.scale_for(plane, names).picture(plane)

    def describe_choice(self, sample: Array, names: Sequence[str]) -> str:
        """Say which channels are used. Grey, and a colour picture taken whole, need no word."""
        if len(names) < 2:
            return ""
        scale = self.scale_for(sample, names)
        is_picture = tuple(names[channel] for channel in scale.channels) == tuple(names) == RGB
        return "" if is_picture else describe_channels(scale, names)

    def over(self, other: Imaging) -> Imaging:
        """Return these settings, with `other`'s where these have none.

        New percentiles are taken to the letter, which the first rules of scaling do not do.
        """
        exact = {"scaling": 2} if self.percentiles not in (None, other.percentiles) else {}
        return other.model_copy(update=exact | self.model_dump(exclude_none=True))


def for_image(model: Model, sample: Array, names: Sequence[str]) -> Model:
    """Settle a model's channels by number, for an image whose channels have these names.

    The result needs no names to predict, and takes none of the image's channels for alpha.
    """
    imaging = model.config.imaging
    if not names or (imaging.channels is None and len(names) not in (2, 4)):
        return model
    if imaging.channels is None:
        return model.with_options(channels=imaging.scale_for(sample, names).channels)
    return model.with_config(imaging=imaging.resolved(names))
