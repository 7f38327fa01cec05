"""The dialog that asks who made some masks, and what their values mean."""

from typing import Any

from magicgui import widgets

from sst_napari.errors import InputError
from sst_napari.io.masks import MaskOptions, unlabelled_value

OPTIONS = {
    "background": "The background's value: 255 for dark objects on white.",
    "unlabelled": "The value of void pixels, such as 255; or 'none'.",
    "threshold": "Makes a smoothed mask binary: white from this value up.",
    "ending": "The ending of the masks' names, such as _1stHO.",
}


def ask_for_import(parent: Any) -> dict[str, Any] | None:
    """Return the `annotator` and the options of `import_masks`, unless the user cancels."""
    name = widgets.LineEdit(name="annotator", label="Made by")
    starts = widgets.CheckBox(name="as_starts", text="A machine: annotators start from them")
    starts.changed.connect(lambda ticked: setattr(name, "enabled", not ticked))
    hint = widgets.Label(value="Fill in the rest only if a message asks for it.")
    options = [
        widgets.LineEdit(name=option, label=option.capitalize(), tooltip=tip)
        for option, tip in OPTIONS.items()
    ]
    fields: list[widgets.Widget] = [name, starts, hint, *options]
    form = widgets.Container(widgets=fields)
    dialog = widgets.Dialog(widgets=[form], labels=False, parent=parent)
    dialog.native.setWindowTitle("Import masks")
    if not dialog.exec():
        return None
    background, unlabelled, threshold, ending = (field.value.strip() for field in options)
    try:
        numbers = int(background) if background else None, float(threshold) if threshold else None
    except ValueError:
        raise InputError("The background and the threshold are numbers, such as 255.") from None
    chosen = MaskOptions(numbers[0], unlabelled_value(unlabelled or None), numbers[1])
    return {"annotator": name.value, "as_starts": starts.value, "options": chosen, "ending": ending}
