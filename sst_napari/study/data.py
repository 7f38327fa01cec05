"""A data folder of either kind: a study, or BSDS500."""

from pathlib import Path

from sst_napari.errors import InputError
from sst_napari.io.channels import Channels
from sst_napari.io.images import ChannelAxis
from sst_napari.study.bsds import bsds_examples, find_bsds
from sst_napari.study.examples import Example
from sst_napari.study.settings import read_settings
from sst_napari.study.study import Study


def read_examples(
    folder: str | Path,
    split: str = "test",
    annotators: list[str] | None = None,
    channel_axis: ChannelAxis = None,
) -> list[Example]:
    """List a study's annotated images, or one split of BSDS500."""
    folder = Path(folder)
    if find_bsds(folder):
        if annotators:
            raise InputError("BSDS500 does not name its annotators; leave that choice out.")
        return bsds_examples(folder, split)
    examples = Study(folder, channel_axis).examples(annotators)
    if not examples:
        raise InputError(
            f"{folder} has no finished annotations; finish some, or put masks in "
            "annotations/<annotator>/ under their images' names."
        )
    return examples


def chosen_channels(folder: str | Path) -> Channels | None:
    """Read which channels a study's models see, if the folder is a study that says."""
    return read_settings(Path(folder).expanduser()).channels
