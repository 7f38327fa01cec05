"""Asking for files and folders. Nothing follows if the user cancels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget


def ask_folder(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    if chosen := QFileDialog.getExistingDirectory(parent, title):
        then(Path(chosen))


def ask_files(
    parent: QWidget, title: str, kinds: str, then: Callable[[list[Path]], object]
) -> None:
    if chosen := QFileDialog.getOpenFileNames(parent, title, "", kinds)[0]:
        then([Path(name) for name in chosen])


def ask_new_file(parent: QWidget, title: str, name: str, then: Callable[[Path], object]) -> None:
    """The dialog adds the suffix itself, so that it can ask before it replaces a file."""
    dialog = QFileDialog(parent, title, name)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix.lstrip("."))
    if dialog.exec():
        then(Path(dialog.selectedFiles()[0]))


def ask_batch(parent: QWidget, verb: str, then: Callable[[Path, Path], object]) -> None:
    """A folder of images, and then one for the results."""
    ask_folder(
        parent,
        f"The images to {verb}",
        lambda images: ask_folder(parent, "Where to write the results", partial(then, images)),
    )
