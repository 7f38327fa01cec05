"""`study.toml`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from sst_napari.errors import MAX_ANNOTATORS, check_version, reading, validating
from sst_napari.files import write_whole

VERSION = 1
SETTINGS_FILE = "study.toml"
ClassName = Annotated[str, StringConstraints(min_length=1, strip_whitespace=True)]


class Settings(BaseModel):
    """Every setting is optional; see docs/formats.md."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    version: int = VERSION
    name: str = ""
    instructions: str = ""
    annotators_per_image: Annotated[int, Field(ge=1, le=MAX_ANNOTATORS)] = 3
    zero: Literal["background", "unlabelled", "segment"] = "background"
    blind: bool = True
    model: str = "photo"
    start: Literal["sample", "best", "superpixels"] = "sample"
    unassisted_share: Annotated[float, Field(ge=0, le=1)] = 0.1
    channel_axis: int | Literal["none"] | None = None
    classes: tuple[ClassName, ...] = ()
    class_colours: dict[str, Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]] = {}
    groupings: dict[str, dict[str, tuple[ClassName, ...]]] = {}

    @model_validator(mode="after")
    def _classes_agree(self) -> "Settings":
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
    """The study's settings, or the defaults if it has no file."""
    path = folder / SETTINGS_FILE
    if not path.exists():
        return Settings()
    with reading(path, "TOML in UTF-8"), validating(path):
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        check_version(path, values.get("version", VERSION), VERSION)
        return Settings.model_validate(values)


def update_settings(folder: Path, **changes: Any) -> Settings:
    """Change some settings, and keep the rest of the file as it was typed."""
    path = folder / SETTINGS_FILE
    with validating(path):
        settings = Settings.model_validate(read_settings(folder).model_dump() | changes)
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    document.update(
        settings.model_dump(mode="json", include={"version", *changes}, exclude_none=True)
    )
    write_whole(path, tomlkit.dumps(document))
    return settings
