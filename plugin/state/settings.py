"""Typed and checked settings."""

from typing import Any

from psygnal import EventedModel
from pydantic import ConfigDict

from sst_napari.errors import validating


class Settings(EventedModel):
    """Fields that each have a signal in `events`."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True, protected_namespaces=())

    def configure(self, **values: Any) -> None:
        """Set some fields. A wrong name or value raises `InputError`, and sets none."""
        with validating("The settings"):
            checked = self.model_validate(values)
        for name in values:
            setattr(self, name, getattr(checked, name))
