"""Choosing the shipped model that suits some pictures, when the user names none."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.files import write_whole
from sst_napari.io.images import LazyImage
from sst_napari.model.cache import cached
from sst_napari.model.field.zooming import busiest_part
from sst_napari.model.loading import load_model
from sst_napari.progress import Progress, silent, tracked

DEFAULT = "photo"
LOOKED_AT = 40
"""Of more pictures than this, so many are looked at, evenly spread."""
SIDE = 512
STRAY_SHARE = 0.2
"""So many fields of the other kind do not make a folder of nuclei, or of tissue, a mixed one."""
MISTAKEN_SHARE = 0.05
"""So many may be fields that were taken for photos. They are named all the same."""
NAMED = 8
_shipped = cache(load_model)


@dataclass(frozen=True)
class Choice:
    """A shipped model's name, and the pictures that would suit another."""

    model: str
    others: dict[str, list[str]]
    """By the model that they suit."""
    looked_at: int
    pictures: int
    is_for_depth: bool = False
    """Whether it stands in for the model that suits, which takes no volumes."""

    def summary(self) -> str:
        """Say which model is used and why, in a sentence or two."""
        if self.is_for_depth:
            return f"Using the model '{self.model}', which runs in 3D."
        subject = "this picture" if self.pictures == 1 else "these pictures"
        if self.looked_at < self.pictures:
            subject = f"the {self.looked_at} of {self.pictures} pictures that were looked at"
        if not self.others:
            return f"Using the model '{self.model}', which suits {subject} best."
        parts = [
            f"'{model}' suits {', '.join(names[:NAMED])}"
            + (f" and {len(names) - NAMED} more" if len(names) > NAMED else "")
            for model, names in self.others.items()
        ]
        return f"Using the model '{self.model}', but {subject} differ: {'; '.join(parts)}."


def choose_model(
    pictures: Mapping[str, Array | LazyImage | Callable[[], Array | LazyImage]],
    progress: Progress = silent,
    channels: Sequence[int | str] | None = None,
    *,
    volumes: bool = False,
) -> Choice:
    """Find the shipped model that suits all these pictures, or else keep `photo`.

    Parameters
    ----------
    pictures : mapping of str to array, LazyImage or callable
        By name, each a plane (height, width, channels), an image, or a function that gives one.
        Of a stack, the middle plane is looked at. A picture that cannot be read has no say.
    progress : callable, optional
        Called before each picture.
    channels : sequence of int or str, optional
        Those that the model will see, by number or name; by default all.
    volumes : bool, optional
        Whether the model must run in 3D. Then `nuclei` stands in for `photo`.

    Returns
    -------
    Choice
        Pass its `model` to `load_model`, and show its `summary()`.

    Examples
    --------
    >>> from skimage import data
    >>> choose_model({"coffee": data.coffee()}).model
    'photo'
    """
    names = list(pictures)
    places = np.unique(np.linspace(0, len(names) - 1, min(LOOKED_AT, len(names)), dtype=int))
    suited: dict[str, str] = {}
    for name in tracked([names[place] for place in places], "Choosing a model", progress):
        try:
            given = pictures[name]
            if model := model_for(given() if callable(given) else given, channels):
                suited[name] = model
        except InputError:
            continue  # It is reported when its turn comes.
    votes = Counter(suited.values())
    chosen, count = votes.most_common(1)[0] if votes else (DEFAULT, 0)
    if votes[DEFAULT] > MISTAKEN_SHARE * len(suited) or count < (1 - STRAY_SHARE) * len(suited):
        chosen = DEFAULT
    if volumes and chosen == DEFAULT:
        return Choice("nuclei", {}, len(places), len(names), is_for_depth=True)
    others = {m: [name for name in suited if suited[name] == m] for m in votes if m != chosen}
    return Choice(chosen, others, len(places), len(names))


def model_for(image: Array | LazyImage, channels: Sequence[int | str] | None = None) -> str | None:
    """Name the shipped model that suits one picture, or None if it is blank or could be either.

    The answer is cached, so that a second run over the same files loads no network.
    """
    names: Sequence[str] = ()
    if isinstance(image, LazyImage):
        names, middle = image.channel_names, [length // 2 for length in image.stack_shape]
        plane = busiest_part(lambda box: image.read(middle, (box[0], box[1])), image.shape)
    else:
        plane = busiest_part(image.__getitem__, image.shape[:-1])
    nuclei = _shipped("nuclei")

    def look() -> str:
        picture = nuclei.with_options(channels=channels).config.imaging.picture_of(plane, names)
        picture = busiest_part(picture.__getitem__, picture.shape[:2], SIDE)
        if min(picture.shape[:2]) < 8:
            return ""
        from sst_napari.model.looks import measure_look

        return measure_look(picture, nuclei.predict(picture)).suited_model() or ""

    key: list[Array | str] = [f"choice {nuclei.fingerprint} {channels} {names}", plane]
    return cached(key, look, lambda name, path: write_whole(path, name), Path.read_text) or None
