"""The dialog that creates a study."""

from pathlib import Path
from typing import Any

from qtpy.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QLineEdit,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from sst_napari.errors import MAX_ANNOTATORS
from sst_napari.model.loading import SHIPPED
from sst_napari.study.settings import Settings
from sst_napari_plugin.widgets.parts import Choice, form, spin, text


class NewStudy(QDialog):
    def __init__(self, parent: QWidget, images: Path) -> None:
        super().__init__(parent)
        self.setWindowTitle("New study")
        self.setMinimumWidth(460)
        defaults = Settings()
        self.folder = QLineEdit(str(images.with_name(f"{images.name} study")))
        self.needed = spin(
            MAX_ANNOTATORS, "How many people each image needs.", lambda _: None, lowest=1
        )
        self.needed.setValue(defaults.annotators_per_image)
        self.model = Choice(lambda _: None, dict(zip(SHIPPED, SHIPPED, strict=True)))
        self.instructions = QPlainTextEdit()
        self.instructions.setPlaceholderText("Shown to every annotator.")
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(
            text("The images are copied into the study. Put it where all annotators can reach it.")
        )
        rows = {"Folder": self.folder, "Annotators per image": self.needed, "Model": self.model}
        layout.addWidget(form({**rows, "Instructions": self.instructions}))
        layout.addWidget(buttons)

    def settings(self) -> dict[str, Any]:
        return {
            "annotators_per_image": self.needed.value(),
            "model": self.model.value,
            "instructions": self.instructions.toPlainText(),
        }
