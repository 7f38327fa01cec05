"""The dialogs that create a study, and that import masks into one."""

from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QCheckBox, QPlainTextEdit, QPushButton, QWidget

from sst_napari.errors import MAX_ANNOTATORS, InputError
from sst_napari.io.summary import counted
from sst_napari.study.creating import check_no_study
from sst_napari.study.names import clean_name
from sst_napari.study.settings import Settings
from sst_napari.workflow.creating import MASK_OPTIONS, Preview, mask_options
from sst_napari_plugin.widgets import dialogs
from sst_napari_plugin.widgets.options import model_choices
from sst_napari_plugin.widgets.parts import Choice, Fold, Ticks, entry, form, row, spin, text


def ask_for_study(seen: Preview, model: str | None, parent: QWidget) -> dict[str, Any] | None:
    """Return the `folder` and the other arguments of `Study.create`, unless the user cancels."""
    folder, browse = entry("", "Where all annotators can reach it."), QPushButton("Choose…")
    folder.setText(str(seen.folder.with_name(f"{seen.folder.name} study")))
    browse.clicked.connect(dialogs.folder("The study's folder", lambda x: folder.setText(str(x))))
    folder.setCursorPosition(0)
    people = spin(MAX_ANNOTATORS, "How many people annotate each image.", lowest=1)
    people.setValue(Settings().annotators_per_image)
    models, channels, instructions = Choice(), Ticks(), QPlainTextEdit()
    models.offer(model_choices(model, seen.model), model)
    channels.offer({name: name for name in seen.channels}, [])
    instructions.setPlaceholderText("What annotators should mark, and how finely.")
    maker = entry("Leave them out", "They are imported under this name.")
    maker.setText("imported" if seen.may_have_masks else "")
    starts = QCheckBox("They are only starting points")
    volumes = QCheckBox("Annotate whole volumes, in 3D")
    fields = {"Folder": row(folder, browse, stretch=(1, 0)), "Annotators per image": people}
    fields |= {"Model": models} | ({"Channels to use": channels} if seen.channels[1:] else {})
    fields |= {"Stacks": volumes} if seen.has_depth else {}
    fields |= {"Masks are by": maker, "": starts} if seen.may_have_masks else {}
    about = text(f"{counted(seen.images, 'image')} will be copied into it.", look="muted")
    fields |= {"Instructions": instructions}

    def check() -> None:
        if not folder.text().strip():
            raise InputError("The study needs a folder; choose one.")
        check_no_study(Path(folder.text()).expanduser())
        if maker.text():
            clean_name(maker.text())

    if not dialogs.fill_in(parent, "New study", "Create", about, form(fields), check=check):
        return None
    return {
        "folder": Path(folder.text()).expanduser(),
        "annotators_per_image": people.value(),
        "model": models.value,
        "channels": channels.ticked() or None,
        "volumes": volumes.isChecked(),
        "annotator": maker.text() or None,
        "as_starts": starts.isChecked(),
        "instructions": instructions.toPlainText(),
    }


def ask_for_import(parent: QWidget) -> dict[str, Any] | None:
    """Return the `annotator` and the options of `import_masks`, unless the user cancels."""
    name, starts = entry("An annotator's name"), QCheckBox("A machine: annotators start from them")
    starts.toggled.connect(name.setDisabled)
    options = {option: entry(hint) for option, hint in MASK_OPTIONS.items()}
    rare = Fold("If the masks are unclear", form({k.capitalize(): x for k, x in options.items()}))
    maker = form({"Made by": name, "": starts})

    def answers() -> dict[str, Any]:
        chosen = mask_options(**{option: field.text().strip() for option, field in options.items()})
        annotator = "" if starts.isChecked() else clean_name(name.text())
        return {"annotator": annotator, "as_starts": starts.isChecked()} | chosen

    is_wanted = dialogs.fill_in(parent, "Import masks", "Import", maker, rare, check=answers)
    return answers() if is_wanted else None
