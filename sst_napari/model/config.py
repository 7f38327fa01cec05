"""A model's settings and history: the JSON beside its weights."""

from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
)

from sst_napari.errors import MAX_SUPERPIXELS
from sst_napari.model.imaging import Imaging

VERSION = 1
Share = Annotated[float, Field(ge=0, le=1)]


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
