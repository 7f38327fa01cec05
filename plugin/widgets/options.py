"""Choosing a model, and how images are prepared for it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui import magic_factory

from sst_napari.model.loading import SHIPPED, load_model
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.parts import Choice

FROM_FOLDER = "From a folder…"


def model_choices(current: str | None, automatic: bool) -> dict[str, str | None]:
    """List the models' names by their titles, with one of the user's if that is in use."""
    own = [current] if current and current not in SHIPPED else []
    first: dict[str, str | None] = {"the one that suits": None} if automatic else {}
    return first | {name: name for name in SHIPPED} | {f"{Path(x).name} (yours)": x for x in own}


class ModelChoice(Choice):
    def __init__(
        self,
        chosen: Callable[[Any], object],
        guard: Callable[..., Callable[..., None]],
        automatic: bool = False,
    ) -> None:
        def take(name: str | Path | None) -> None:
            if name == FROM_FOLDER:
                dialogs.folder("A folder that training wrote", take)()
            else:
                chosen(name and load_model(name) and str(name))

        super().__init__(guard(take))
        self._automatic = automatic
        self.setToolTip("photo downloads its backbones once; the others need no download.")

    def show_model(self, name: str | None) -> None:
        self.offer(model_choices(name, self._automatic) | {FROM_FOLDER: FROM_FOLDER}, name)


@magic_factory(
    call_button=False,
    percentiles={"label": "Percentiles"},
    size={"label": "Object size", "max": 5000},
)
def imaging_form(percentiles: str = "", size: int = 0) -> dict[str, Any]:
    """Give the options of `Model.with_options`.

    Parameters
    ----------
    percentiles : str
        The intensities that become black and white, such as 0.1, 99.9. Empty is the model's own.
    size : int
        The objects' typical diameter in pixels; 0 is automatic.
    """
    return {"percentiles": percentiles, "object_size": size or None}


@magic_factory(
    call_button=False,
    effort={"label": "Effort", "min": 0.01, "max": 10, "step": 0.05},
    seed={"label": "Seed", "max": 2**31 - 1},
    channels={"label": "Channels"},
    partial={"text": "Only some objects are marked"},
)
def training_form(
    effort: float = 1.0, seed: int = 0, channels: str = "", partial: bool = False
) -> None:
    """Hold the options of a training run.

    Parameters
    ----------
    effort : float
        Scales the training time.
    seed : int
        The same seed gives the same model.
    channels : str
        Names or numbers, such as DAPI, 2. Empty is the study's or the model's own.
    partial : bool
        What is not marked is unknown, and is not taught as background.
    """


def embedded(form: Any) -> Any:
    """Return the Qt widget of a magicgui form, without its margins."""
    form.margins = (0, 0, 0, 0)
    return form.native
