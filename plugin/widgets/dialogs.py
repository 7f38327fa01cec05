"""Actions that ask for a file, a folder or some text. Nothing follows if the user cancels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog

Ask: TypeAlias = Callable[[], object]


def folder(title: str, then: Callable[[Path], object]) -> Ask:
    return lambda: (x := QFileDialog.getExistingDirectory(_window(), title)) and then(Path(x))


def files(title: str, kinds: str, then: Callable[[list[Path]], object]) -> Ask:
    def ask() -> None:
        if chosen := QFileDialog.getOpenFileNames(_window(), title, "", kinds)[0]:
            then([Path(name) for name in chosen])

    return ask


def new_file(title: str, name: str, then: Callable[[Path], object]) -> Ask:
    """Ask with a dialog that adds the suffix itself, so that it asks before it replaces a file."""

    def ask() -> None:
        dialog = QFileDialog(_window(), title, name)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(name).suffix.lstrip("."))
        if dialog.exec():
            then(Path(dialog.selectedFiles()[0]))

    return ask


def batch(verb: str, then: Callable[[Path, Path], object]) -> Ask:
    """Ask for a folder of images, and then one for the results."""
    return folder(f"The images to {verb}", lambda x: folder("The results", partial(then, x))())


def words(title: str, question: str, then: Callable[[str], object]) -> Ask:
    return lambda: (x := QInputDialog.getText(_window(), title, question))[1] and then(x[0])


_window = QApplication.activeWindow
