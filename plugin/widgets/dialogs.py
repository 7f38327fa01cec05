"""Actions that ask for a file, a folder or some text. Nothing follows if the user cancels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QApplication, QDialog, QFileDialog, QPushButton, QVBoxLayout, QWidget

from sst_napari.errors import InputError
from sst_napari_plugin.widgets.parts import entry, row, show_text, text, with_tip

type Ask = Callable[[], object]


def folder(title: str, then: Callable[[Path], object]) -> Ask:
    return lambda: (x := QFileDialog.getExistingDirectory(_window(), title)) and then(Path(x))


def files(title: str, kinds: str, then: Callable[[list[Path]], object]) -> Ask:
    def ask() -> None:
        if chosen := QFileDialog.getOpenFileNames(_window(), title, "", kinds)[0]:
            then([Path(name) for name in chosen])

    return ask


def new_file(title: str, name: str, then: Callable[[Path], object], kinds: str = "") -> Ask:
    """Ask with a dialog that adds the suffix itself, so that it asks before it replaces a file."""

    def ask() -> None:
        dialog = QFileDialog(_window(), title, name, kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(name).suffix.lstrip(".") or kinds[:3].lower())
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind[:3].lower()))
        if dialog.exec():
            then(Path(dialog.selectedFiles()[0]))

    return ask


def new_figure(stem: str, then: Callable[[Path], object]) -> Ask:
    return new_file("Save the figure", stem, then, "PNG (*.png);;SVG (*.svg)")


def batch(verb: str, then: Callable[[Path, Path], object]) -> Ask:
    """Ask for a folder of images, and then one for the results."""
    return folder(f"The images to {verb}", lambda x: folder("The results", partial(then, x))())


def words(parent: QWidget, title: str, question: str, then: Callable[[str], object]) -> Ask:
    """Ask for a line of text."""

    def ask() -> None:
        if fill_in(parent, title, title.split()[0], line := entry(question)):
            then(line.text())

    return ask


def fill_in(
    parent: QWidget, title: str, verb: str, *parts: QWidget, check: Callable[[], object] = bool
) -> bool:
    """Show some fields in the style of their panel, and tell whether the user went ahead.

    If `check` refuses the answers, the dialog says why and stays open, so that none is lost.
    """

    def accept() -> None:
        try:
            check()
        except (InputError, OSError) as error:
            show_text(problem, str(error))
        else:
            dialog.accept()

    dialog, leave, problem = QDialog(parent), QPushButton("Cancel"), text(look="problem")
    problem.hide()
    go = with_tip(QPushButton(verb), "", "primary")
    dialog.setWindowTitle(title)
    dialog.setMinimumWidth(580)
    go.clicked.connect(accept)
    leave.clicked.connect(dialog.reject)
    layout = QVBoxLayout(dialog)
    layout.setSpacing(10)
    layout.setContentsMargins(18, 14, 18, 14)
    buttons = row(text(), leave, go, stretch=(3, 1, 1))
    for part in (text(title, look="title"), *parts, problem, buttons):
        layout.addWidget(part)
    go.setDefault(True)
    return bool(dialog.exec())


_window = QApplication.activeWindow
