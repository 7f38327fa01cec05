"""The options of the commands that read masks."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from sst_napari.io.masks import MaskOptions


def _option(text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Masks")


Background = Annotated[
    int | None, _option("The background's value: 255 for dark objects on white.", "VALUE")
]
Unlabelled = Annotated[
    str | None, _option("The value of void pixels, such as 255; or 'none'.", "VALUE")
]
Threshold = Annotated[
    float | None, _option("Make a smoothed mask binary: white from this value up.", "VALUE")
]
Ending = Annotated[str, _option("The ending of the masks' names, such as _1stHO.", "TEXT")]
Foreground = Annotated[
    bool,
    _option("A binary mask is one foreground, as vessels are: not its pieces.", "", "--foreground"),
]


def mask_options(
    background: int | None, unlabelled: str | None, threshold: float | None, pieces: bool = True
) -> MaskOptions:
    """Turn the typed options into `MaskOptions`."""
    from sst_napari.io.masks import MaskOptions, unlabelled_value

    return MaskOptions(background, unlabelled_value(unlabelled), threshold, pieces)
