"""Choosing a model, and how images are prepared for it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QDoubleSpinBox, QLineEdit, QWidget

from sst_napari.model.loading import SHIPPED, load_model
from sst_napari_plugin.widgets.dialogs import ask_folder
from sst_napari_plugin.widgets.parts import Choice

FROM_FOLDER = "From a folder…"


class ModelChoice(Choice):
    def __init__(
        self, chosen: Callable[[str], object], guard: Callable[..., Callable[..., None]]
    ) -> None:
        def take(name: str | Path) -> None:
            load_model(name)
            chosen(str(name))

        def pick(name: str) -> None:
            if name == FROM_FOLDER:
                ask_folder(self, "A folder that training wrote", take)
            else:
                take(name)

        super().__init__(guard(pick))
        self.setToolTip(
            "photo and nuclei download their backbones once; offline needs no download."
        )

    def show_model(self, name: str) -> None:
        own = {} if name in SHIPPED else {f"{Path(name).name} (yours)": name}
        self.offer(
            {**dict(zip(SHIPPED, SHIPPED, strict=True)), **own, FROM_FOLDER: FROM_FOLDER}, name
        )


class ImagingFields:
    """Empty fields leave the model's own settings in place."""

    def __init__(self, changed: Callable[[dict[str, Any]], object] = lambda values: None) -> None:
        self.channels, self.percentiles, self.size = QLineEdit(), QLineEdit(), QDoubleSpinBox()
        self.channels.setPlaceholderText("the model's; or e.g. 0, 2")
        self.channels.setToolTip("The channels to use, counted from 0.")
        self.percentiles.setPlaceholderText("the model's; or e.g. 0.1, 99.9")
        self.percentiles.setToolTip("The percentiles of intensity that become black and white.")
        self.size.setRange(0, 5000)
        self.size.setDecimals(0)
        self.size.setSpecialValueText("automatic")
        self.size.setToolTip("The objects' typical diameter in pixels.")
        for field in (self.channels, self.percentiles, self.size):
            field.editingFinished.connect(lambda: changed(self.values()))

    def rows(self) -> dict[str, QWidget]:
        return {
            "Channels": self.channels,
            "Percentiles": self.percentiles,
            "Object size": self.size,
        }

    def values(self) -> dict[str, Any]:
        return {
            "channels": self.channels.text(),
            "percentiles": self.percentiles.text(),
            "object_size": self.size.value() or None,
        }
