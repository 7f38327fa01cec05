"""Choosing the shipped model that suits some pictures, when the user names none."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from skimage.color import rgb2hsv

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.io.images import LazyImage
from sst_napari.model.field.zooming import busiest_part, object_chances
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

    def summary(self) -> str:
        """Which model is used and why, in a sentence or two."""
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
) -> Choice:
    """Find the shipped model that suits all these pictures, or else keep `photo`.

    Parameters
    ----------
    pictures : by name, each a plane (height, width, channels), an image, or a function that gives
        one. Of a stack, the middle plane is looked at. A picture that cannot be read has no say.
    progress : called before each picture
    channels : those that the model will see, by number or name; by default all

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
    others = {m: [name for name in suited if suited[name] == m] for m in votes if m != chosen}
    return Choice(chosen, others, len(places), len(names))


def model_for(image: Array | LazyImage, channels: Sequence[int | str] | None = None) -> str | None:
    """The shipped model that suits one picture, or None if it is blank or could be either.

    A picture is a field of nuclei if those that are found in it explain most of its edges.
    """
    names: Sequence[str] = ()
    if isinstance(image, LazyImage):
        names = image.channel_names
        middle = [length // 2 for length in image.stack_shape]
        plane = busiest_part(lambda box: image.read(middle, (box[0], box[1])), image.shape)
    else:
        plane = busiest_part(image.__getitem__, image.shape[:-1])
    nuclei = _shipped("nuclei")
    picture = nuclei.with_options(channels=channels).config.imaging.picture_of(plane, names)
    picture = busiest_part(picture.__getitem__, picture.shape[:2], SIDE)
    if min(picture.shape[:2]) < 8:
        return None
    tree = nuclei.predict(picture)
    found, chances = tree.segmentation() > 0, object_chances(tree)[1]
    smooth = ndimage.gaussian_filter(picture.astype(np.float32), (1.5, 1.5, 0))
    energy = np.square(np.gradient(smooth, axis=(0, 1))).sum(axis=(0, -1))
    edges = energy[ndimage.maximum_filter(found, 7)].sum() / (energy.sum() + 1e-9)
    sureness = chances.mean() if len(chances) else 0
    if sureness > 0.87 and edges > 0.8:
        return "nuclei"
    hue, saturation, brightness = rgb2hsv(picture[::2, ::2]).reshape(-1, 3).T
    coloured = saturation > 0.1
    is_dark = np.median(brightness) < 0.2
    purple = np.sum(coloured & ((hue > 0.66) | (hue < 0.02)))
    is_stained = not is_dark and purple > 0.9 * coloured.sum() and coloured.mean() > 0.1
    if (is_dark or is_stained) and sureness > 0.78 and edges > 0.6:
        shade = smooth.sum(axis=-1).ravel()
        if not found.all() and np.corrcoef(shade, found.ravel())[0, 1] ** 2 > 0.45:
            return "nuclei"
    if is_stained and len(chances) >= 5:
        return "tissue"
    is_grey = not coloured.any()
    if is_grey and len(chances) >= 100 and sureness > 0.7 and edges > 0.6:
        return "nuclei"
    is_blank = smooth.std(axis=(0, 1)).max() <= 0.3 * picture.std(axis=(0, 1)).max()
    return None if is_blank or is_stained or (is_grey and (is_dark or edges > 0.6)) else DEFAULT
