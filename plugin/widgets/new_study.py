"""The dialog that creates a study."""

from typing import Any

from magicgui import widgets
from magicgui.types import FileDialogMode

from sst_napari.errors import MAX_ANNOTATORS
from sst_napari.io.summary import counted
from sst_napari.study.settings import Settings
from sst_napari.workflow.creating import Preview
from sst_napari_plugin.widgets.options import model_choices


def ask_for_study(seen: Preview, model: str | None, parent: Any) -> dict[str, Any] | None:
    """Return the `folder` and the other arguments of `Study.create`, unless the user cancels."""
    fields = [
        widgets.Label(value=f"{counted(seen.images, 'image')} will be copied into the study."),
        widgets.FileEdit(
            value=seen.folder.with_name(f"{seen.folder.name} study"),
            mode=FileDialogMode.EXISTING_DIRECTORY,
            name="folder",
            label="Folder",
            tooltip="Put it where all annotators can reach it.",
        ),
        widgets.SpinBox(
            value=Settings().annotators_per_image,
            min=1,
            max=MAX_ANNOTATORS,
            name="annotators_per_image",
            label="Annotators per image",
        ),
        widgets.ComboBox(
            value=model, choices=[*model_choices(model, True).items()], name="model", label="Model"
        ),
    ]
    if len(seen.channels) > 1:
        tip = "The channels that the model sees. With none chosen, all that show something."
        fields += [
            widgets.Select(choices=seen.channels, name="channels", label="Channels", tooltip=tip)
        ]
    if seen.has_depth:
        fields += [widgets.CheckBox(name="volumes", text="Annotate whole volumes, in 3D")]
    if seen.may_have_masks:
        tip = "Masks that come with the images are imported under this name; empty leaves them out."
        fields += [
            widgets.LineEdit(value="imported", name="annotator", label="Masks by", tooltip=tip)
        ]
        fields += [widgets.CheckBox(name="as_starts", text="The masks are only starting points")]
    fields += [widgets.TextEdit(name="instructions", label="Instructions")]
    dialog = widgets.Dialog(widgets=fields, parent=parent)
    dialog.native.setWindowTitle("New study")
    dialog.native.resize(520, 380)
    if not dialog.exec():
        return None
    return {"annotator": None} | {name: x for name, x in dialog.asdict().items() if name and x}
