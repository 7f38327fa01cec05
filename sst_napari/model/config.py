"""A model's settings and history: the JSON beside its weights."""

from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
)

from sst_napari.errors import MAX_SUPERPIXELS
from sst_napari.model.imaging import Imaging

VERSION = 3
FIELD_WIDTHS = (32, 64, 96, 128)
Share = Annotated[float, Field(ge=0, le=1)]
Kind = Literal["scenes", "objects", "dense", "thin", "lesions"]
"""What a model takes its data for."""


def _is_none(value: object) -> bool:
    """Tell what is left out of the JSON, so that older models keep their fingerprints."""
    return value is None


class FieldSettings(BaseModel):
    """The U-Net of a model for fields, and how its maps become a tree."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    folds: Annotated[tuple[Literal[1, 2], ...], Field(min_length=2, max_length=3)] = (2, 2)
    widths: Annotated[
        tuple[Annotated[int, Field(ge=1, le=512)], ...], Field(min_length=1, max_length=6)
    ] = FIELD_WIDTHS
    level: Share = 0.5
    """A pixel is in an object if its chance of that is higher than this."""
    merging: float = 0.0
    presence: float = 0.0
    """Added to the log-odds that two pieces are one object, and that an object is there."""
    least_size: Annotated[float | None, Field(gt=0, exclude_if=_is_none)] = None
    """As a share of the model's object size: the diameter below which an object is doubted."""
    least_zoom: Annotated[float | None, Field(ge=1 / 16, le=1, exclude_if=_is_none)] = None
    """Pictures are not shrunk further than this, however large their objects."""
    mirrored: bool = False
    """Whether the maps are a mean over the picture's mirror images, which takes longer."""
    frame: Annotated[tuple[int, ...] | None, Field(exclude_if=_is_none)] = None
    """The one shape of the pictures, if the network is also told each pixel's place in them."""

    aspect: Annotated[float | None, Field(gt=0, exclude_if=_is_none)] = None
    """Of the volumes that it was trained on: the step between planes, in pixels."""

    @property
    def inputs(self) -> int:
        """The channels that the network takes."""
        return 4 if self.frame else 3


class ModelConfig(BaseModel):
    """See docs/formats.md."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: int = VERSION
    kind: Annotated[Kind | None, Field(exclude_if=_is_none)] = None
    field: Annotated[FieldSettings | None, Field(exclude_if=_is_none)] = None
    """With these, the model is a U-Net, and the settings of pair networks do not apply."""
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
        return self.field is not None or self.imaging.object_size is not None
