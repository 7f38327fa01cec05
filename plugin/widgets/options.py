"""Choosing a model, and how images are prepared for it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sst_napari.model.loading import SHIPPED, load_model
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.parts import Choice, entry, spin

FROM_FOLDER = "From a folder…"


def model_choices(current: str | None, suited: str | None = None) -> dict[str, str | None]:
    """List the models' names by their titles. With `suited`, the first is the automatic choice."""
    own = [current] if current and current not in SHIPPED else []
    first: dict[str, str | None] = {f"automatic: {suited}" if suited else "automatic": None}
    named = {name: name for name in SHIPPED} | {f"{Path(x).name} (yours)": x for x in own}
    return ({} if suited is None else first) | named


class ModelChoice(Choice):
    """Picks a shipped model, or one from a folder."""

    def __init__(self, chosen: Callable[[Any], object], guard: Callable[..., Any]) -> None:
        def take(name: str | Path | None) -> None:
            if name == FROM_FOLDER:
                dialogs.folder("A folder that training wrote", take)()
            else:
                chosen(name and load_model(name) and str(name))

        super().__init__(guard(take), tip="Only photo downloads anything: its backbones, once.")

    def show_model(self, name: str | None, suited: str | None = None) -> None:
        self.offer(model_choices(name, suited) | {FROM_FOLDER: FROM_FOLDER}, name)


class Imaging:
    """The `fields` of a form for the options of `Model.with_options`."""

    def __init__(self, changed: Callable[[], object] = lambda: None) -> None:
        tip = "The intensities that become black and white, such as 0.1, 99.9."
        self.percentiles = entry("the model's own", tip)
        self.percentiles.textChanged.connect(lambda: changed())
        self.size = spin(5000, "Their typical diameter in pixels.", lambda: changed(), "automatic")
        self.fields: dict[str, Any] = {
            "Percentiles": self.percentiles,
            "Object size": self.size,
        }

    def options(self) -> dict[str, Any]:
        return {"percentiles": self.percentiles.text(), "object_size": self.size.value() or None}
