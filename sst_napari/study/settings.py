"""Reading and changing the settings in `study.toml`."""

import re
import tomllib
from collections.abc import Callable, Mapping, Set
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from sst_napari.errors import MAX_ANNOTATORS, InputError, check_version, reading, validating
from sst_napari.files import locked, write_whole
from sst_napari.io.channels import typed_channels
from sst_napari.io.layout import SETTINGS_FILE

VERSION = 3
FIRST_SETTINGS = {
    *("version", "name", "instructions", "annotators_per_image", "zero", "blind", "model"),
    *("start", "unassisted_share", "channel_axis", "classes", "class_colours", "groupings"),
}
"""Those of version 1."""
ClassName = Annotated[str, StringConstraints(min_length=1, strip_whitespace=True)]


class Settings(BaseModel):
    """Every setting is optional; see docs/formats.md."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    version: int = VERSION
    name: str = ""
    instructions: str = ""
    annotators_per_image: Annotated[int, Field(ge=1, le=MAX_ANNOTATORS)] = 3
    zero: Literal["background", "unlabelled", "segment"] = "background"
    binary: Literal["objects", "foreground"] | None = None
    """What a supplied binary mask marks. Unset is "objects", but keeps version 1's scores."""
    mask_background: int | None = None
    mask_unlabelled: int | Literal["none"] | None = None
    mask_threshold: float | None = None
    volumes: bool = False
    """Whether a z-stack is annotated and learnt from as a whole."""
    blind: bool = True
    model: str = "photo"
    start: Literal["sample", "best", "superpixels"] = "sample"
    unassisted_share: Annotated[float, Field(ge=0, le=1)] = 0.1
    channel_axis: int | Literal["none"] | None = None
    level: NonNegativeInt = 0
    """Of images that are pyramids; 0 is the finest. One with fewer levels gives its coarsest."""
    channels: tuple[NonNegativeInt | str, ...] | None = None
    """Those that models see, by number or name; by default the model's own choice."""
    classes: tuple[ClassName, ...] = ()
    class_colours: dict[str, str] = {}
    groupings: dict[str, dict[str, tuple[ClassName, ...]]] = {}
    class_numbers: tuple[ClassName, ...] = ()
    """The list of classes as it was before it changed, for class maps that do not name theirs."""

    @property
    def numbered_classes(self) -> tuple[str, ...]:
        """What the labels from 1 on mean in a class map that does not name its classes."""
        return tuple(dict.fromkeys(self.class_numbers + self.classes))

    @field_validator("channels", mode="before")
    @classmethod
    def _typed_channels(cls, value: object) -> object:
        return typed_channels(str(value)) if isinstance(value, str | int) else value or None

    @field_validator("class_colours")
    @classmethod
    def _hex_colours(cls, colours: dict[str, str]) -> dict[str, str]:
        for name, colour in colours.items():
            if re.fullmatch("#[0-9a-fA-F]{6}", colour):
                continue
            if name in cls.model_fields:
                raise ValueError(f"{name} belongs above the first line in square brackets")
            raise ValueError(f'{name} = "{colour}" is no colour such as "#ff8000"')
        return colours

    @model_validator(mode="after")
    def _classes_agree(self) -> Settings:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a name appears twice in classes")
        for name, groups in self.groupings.items():
            members = [member for group in groups.values() for member in group if member != "*"]
            if unknown := set(members) - set(self.classes):
                raise ValueError(f"grouping '{name}' names '{min(unknown)}', which is no class")
            if len(set(members)) < len(members):
                raise ValueError(f"grouping '{name}' puts one class in two groups")
        return self


def read_settings(folder: Path) -> Settings:
    """Read the study's settings as they are now; the defaults if it has no file."""
    path = folder / SETTINGS_FILE
    if not path.exists():
        return Settings()
    with reading(path, "TOML in UTF-8"):
        return _parse(path, path.read_text(encoding="utf-8-sig"))


@lru_cache(maxsize=16)
def _parse(path: Path, text: str) -> Settings:
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML ({error}); write one setting a line, as in "
            r"""name = "Cells", blind = true, unassisted_share = 0.1 or model = 'C:\models\mine'."""
        ) from None
    check_version(path, values.get("version", VERSION), VERSION)
    with validating(path, Settings.model_fields):
        return Settings.model_validate(values)


def change_settings(folder: Path, change: Callable[[Settings], Mapping[str, Any]]) -> Settings:
    """Apply one operation, under a lock, to the settings that are in the file now.

    `change` gives the new values; None takes a setting out. The rest stays as it was typed.
    """
    path = folder / SETTINGS_FILE
    with locked(folder):
        current = read_settings(folder)
        changes = dict(change(current))
        values = current.model_dump(exclude_unset=True) | changes
        values = {name: value for name, value in values.items() if value is not None}
        values["version"] = _least_version(values.keys())
        with validating(path, Settings.model_fields):
            settings = Settings.model_validate(values)
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
        for name, value in settings.model_dump(mode="json", include={"version", *changes}).items():
            if name in values and value is not None:
                document[name] = value
            else:
                document.pop(name, None)
        write_whole(path, tomlkit.dumps(document))
    return settings


def _least_version(names: Set[str]) -> int:
    """Find the earliest version with all these settings, so that colleagues need not upgrade."""
    return 3 if "level" in names else 1 if names <= FIRST_SETTINGS else 2


def update_settings(folder: Path, **changes: Any) -> Settings:
    """Set some settings, and keep the others."""
    return change_settings(folder, lambda _: changes)
