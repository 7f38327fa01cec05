"""The one image type, and the way to get it from any file. See docs/files.md."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sst_napari.arrays import Array
from sst_napari.errors import MAX_PIXELS, InputError, check_pixels, check_voxels, reading
from sst_napari.io import samples
from sst_napari.io.axes import ChannelAxis, roles_of
from sst_napari.io.calibration import Calibration
from sst_napari.io.formats import read_headers
from sst_napari.io.formats.stored import Stored
from sst_napari.io.orientation import Region, is_transposed, stored_region, upright
from sst_napari.io.planes import patches, thinned

__all__ = ["ChannelAxis", "LazyImage", "Region", "open_image", "open_images", "read_image"]

RGB = ("red", "green", "blue")


@dataclass(frozen=True, eq=False, repr=False)
class LazyImage:
    """One scene of a file: its axes, calibration and channels, and pixels that are read on demand.

    Pixels come upright, with the channels last and without alpha. A display table changes no
    value, and a declared no-data value becomes NaN. Get one from `open_image` or `open_images`.
    """

    path: Path
    scene: int
    """Its place among the file's images, from 0."""
    stored: Stored
    channel_axis: ChannelAxis = None
    level: int = 0
    """Of its pyramid; 0 is the finest."""
    window: Region | None = None
    """The part of that level that it covers; by default all."""
    is_raw: bool = False

    def __post_init__(self) -> None:
        self._roles  # noqa: B018  # Axes that are unclear are refused on opening.

    def __reduce__(self) -> tuple[Any, ...]:
        place = {"level": self.level, "window": self.window, "is_raw": self.is_raw}
        return _reopen, (self.path, self.channel_axis, self.scene, place)

    def __repr__(self) -> str:
        return f"<LazyImage {self.name(self.path.name)}: {self.describe()}>"

    def name(self, stem: str) -> str:
        """Name what is made from this scene, given the name of its file."""
        return f"{stem}.scene-{self.scene}" if self.scene else stem

    @property
    def scene_name(self) -> str:
        """What the file calls it, if anything."""
        return self.stored.name

    @property
    def files(self) -> list[Path]:
        """The files that its pixels lie in, the first one first."""
        return list(self.stored.files or [self.path])

    @property
    def axes(self) -> str:
        """A letter for each axis of `stack_shape`, then "YX". Q is any axis but T and Z."""
        return "".join(role for role in self._roles if role in "TZQ") + "YX"

    @property
    def stack_shape(self) -> tuple[int, ...]:
        """Empty for a single plane."""
        return self._lengths("TZQ", self.level)

    @property
    def shape(self) -> tuple[int, int]:
        """A plane's height and width."""
        rows, columns = self._bounds(None)
        return rows.stop - rows.start, columns.stop - columns.start

    @property
    def levels(self) -> list[tuple[int, int]]:
        """The height and width of each level of its pyramid, finest first."""
        sizes = [self._stored_size(level) for level in range(len(self.stored.shapes))]
        return [(w, h) for h, w in sizes] if is_transposed(self.stored.orientation) else sizes

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The type of what `read` returns."""
        return self.read((0,) * len(self.stack_shape), np.s_[:1, :1]).dtype

    @property
    def calibration(self) -> Calibration:
        """The spacing and unit of each of `axes`, at this level."""
        steps, shapes = dict(self.stored.steps), self.stored.shapes
        for role, finest, length in zip(self._roles, shapes[0], shapes[self.level], strict=True):
            if role in "ZYX":
                size, unit = steps.get(role, (1.0, ""))
                steps[role] = (size * finest / length if finest != length else size, unit)
        if is_transposed(self.stored.orientation):
            steps["Y"], steps["X"] = steps["X"], steps["Y"]
        affine = self.stored.affine if self.window is None else ()
        return replace(Calibration.declared(self.axes, steps), affine=affine)

    @property
    def is_rgb(self) -> bool:
        """Whether its three channels are the colours of a picture."""
        is_colour = self.stored.palette is not None or self._colour_space not in ("", "inverted")
        return is_colour and self._channel_count == 3

    @cached_property
    def channel_names(self) -> tuple[str, ...]:
        """A distinct name for each channel. One that the file does not name has its number."""
        count, given = self._channel_count, self.stored.channel_names
        if len(given) != count:
            given = RGB if self.is_rgb else [""] * count
        names = [" ".join(str(name).split()) or str(k) for k, name in enumerate(given)]
        uses = Counter(name.casefold() for name in names)
        return tuple(f"{n} ({k})" if uses[n.casefold()] > 1 else n for k, n in enumerate(names))

    @property
    def channel_colours(self) -> tuple[str, ...]:
        """The colour that the file shows each channel in, as "#rrggbb", or ""."""
        given, count = self.stored.channel_colours, self._channel_count
        return tuple(given) if len(given) == count else ("",) * count

    def describe(self) -> str:
        """Sum up its size, channels and calibration in a few words."""
        size = "×".join(map(str, self.stack_shape + self.shape))
        names = self.channel_names
        channels = "RGB" if self.is_rgb else "grey" if names == ("0",) else ", ".join(names)
        if (len(names) > 1 and names == tuple(map(str, range(len(names))))) or len(names) > 8:
            channels = f"{len(names)} channels"
        return f"{size} ({self.axes}), {channels}, {self.calibration}"

    def at_level(self, level: int) -> LazyImage:
        """Return the same scene, or the same part of it, at another level of its pyramid."""
        if not 0 <= level < len(self.levels):
            choice = f"one from 0 to {len(self.levels) - 1}" if self.levels[1:] else "0"
            raise InputError(f"{self.path} has no level {level}; choose {choice}.")
        window = None
        if self.window is not None:
            zooms = np.divide(self.levels[level], self.levels[self.level])
            rows, columns = (
                slice(math.floor(span.start * zoom), math.ceil(span.stop * zoom))
                for span, zoom in zip(self.window, zooms, strict=True)
            )
            window = rows, columns
        return replace(self, level=level, window=window)

    def at_nearest_level(self, level: int) -> LazyImage:
        """Return it at this level or, if its pyramid has fewer, at its coarsest."""
        return self.at_level(min(level, len(self.levels) - 1))

    @property
    def downsampling(self) -> Array:
        """How many pixels of the finest level one of its own spans, down and across."""
        return np.divide(self.levels[0], self.levels[self.level])

    def cropped(self, region: Region) -> LazyImage:
        """Return the part of it in some rows and columns."""
        return replace(self, window=self._bounds(region))

    def as_stored(self) -> LazyImage:
        """Return it with the values to measure. They differ only where a TIFF says 0 is white."""
        return replace(self, is_raw=True)

    def planes(self) -> list[tuple[int, ...]]:
        """List the index of every plane."""
        return list(np.ndindex(self.stack_shape))

    def read(self, plane: Sequence[int] = (), region: Region | None = None) -> Array:
        """Read one plane.

        Parameters
        ----------
        plane : sequence of int, optional
            An index for each axis of `stack_shape`.
        region : (slice, slice), optional
            The rows and the columns; by default all.

        Returns
        -------
        (height, width, channels) array
            In native byte order.

        Raises
        ------
        InputError
            If the file is damaged, or more pixels are asked for than the limit allows.
        """
        return self._meant(self.read_samples(plane, region))

    @property
    def depth_axis(self) -> int | None:
        """The axis of `stack_shape` that volumes run along. It is Z, or else the last Q."""
        at = self.axes.find("Z") if "Z" in self.axes else self.axes.rfind("Q")
        return None if at < 0 else at

    def volumes(self) -> list[tuple[int, ...]]:
        """List every volume, by its index on the other axes of the stack. There may be none."""
        if self.depth_axis is None:
            return []
        return list(np.ndindex(*np.delete(self.stack_shape, self.depth_axis)))

    def read_volume(
        self, index: Sequence[int] = (), region: Region | None = None, depths: slice = slice(None)
    ) -> Array:
        """Read one volume, or a box of it.

        Parameters
        ----------
        index : sequence of int, optional
            One of `volumes`. A plain z-stack needs none.
        region : (slice, slice), optional
            The rows and the columns; by default all.
        depths : slice, optional
            The planes; by default all.

        Returns
        -------
        (depth, height, width, channels) array

        Raises
        ------
        InputError
            If it is no z-stack, or more voxels are asked for than the limit allows.
        """
        at = self.depth_axis
        if at is None or len(index) != len(self.stack_shape) - 1:
            raise InputError(
                f"{self.path} has axes {self.axes} and {len(self.volumes())} volumes; "
                "pass a z-stack, and one volume of it."
            )
        depth = len(range(self.stack_shape[at])[depths])
        check_voxels(self.path, (depth, *(self.cropped(region) if region else self).shape))
        return self._meant(self.read_samples([*index[:at], depths, *index[at:]], region))

    def sample(self, plane: Sequence[int] = ()) -> Array:
        """Read enough of a plane for statistics: all of it, or patches from all over a huge one."""
        rows = patches(self.shape)
        return np.vstack([np.hstack([self.read(plane, region) for region in row]) for row in rows])

    def check_size(self) -> None:
        """Refuse a plane past the limit on pixels, and name the level that fits if there is one."""
        if math.prod(self.shape) <= MAX_PIXELS:
            return check_pixels(self.path, *self.shape)
        coarser = map(self.at_level, range(self.level + 1, len(self.levels)))
        fit = next((one for one in coarser if math.prod(one.shape) <= MAX_PIXELS), None)
        offer = "a region with --region"
        if fit:
            offer = (
                f"level {fit.level} ({fit.shape[0]}×{fit.shape[1]}) with --level or in "
                f"study.toml, or {offer}"
            )
        raise InputError(
            f"{self.path} has {self.shape[0]}×{self.shape[1]} pixels, past the limit of "
            f"{MAX_PIXELS // 10**6} megapixels a plane; choose {offer}."
        )

    @cached_property
    def _roles(self) -> str:
        return roles_of(self.path, self.stored, self.channel_axis)

    def _lengths(self, roles: str, level: int = 0) -> tuple[int, ...]:
        pairs = zip(self.stored.shapes[level], self._roles, strict=True)
        return tuple(int(length) for length, role in pairs if role in roles)

    def _stored_size(self, level: int) -> tuple[int, int]:
        return self._lengths("Y", level)[0], self._lengths("X", level)[0]

    def _bounds(self, region: Region | None) -> Region:
        """Place a region of this image in its whole level, with no bound left open."""
        spans = [range(length) for length in self.levels[self.level]]
        for part in (self.window, region):
            if part is not None:
                spans = [span[cut] for span, cut in zip(spans, part, strict=True)]
        if region is not None and not all(span and span.step == 1 for span in spans):
            raise InputError(
                f"{self.path} has {self.shape[0]}×{self.shape[1]} pixels, and the region holds "
                "none of them or skips some; choose rows and columns inside it."
            )
        return slice(spans[0].start, spans[0].stop), slice(spans[1].start, spans[1].stop)

    def read_samples(self, stack: Sequence[int | slice], region: Region | None = None) -> Array:
        """Read as `read` does, but with alpha and a palette's indices, which label files need."""
        if len(stack) != len(self.stack_shape):
            raise InputError(
                f"{self.path} has {math.prod(self.stack_shape)} planes; "
                "pass one plane, or labels with the same planes as their image."
            )
        bounds, orientation = self._bounds(region), self.stored.orientation
        replace(self, window=bounds).check_size()
        rows, columns = stored_region(bounds, orientation, *self._stored_size(self.level))
        fixed: dict[str, int | slice] = {"Y": rows, "X": columns, "C": slice(None), "1": 0}
        indices = iter(stack)
        key = tuple(fixed[role] if role in fixed else next(indices) for role in self._roles)
        with reading(self.path, "an image"):
            data = self.stored.read(self.level, key)
        if data.dtype.kind not in "buif":
            raise InputError(f"{self.path} holds {data.dtype} values; save it as real numbers.")
        kept = [r for r, index in zip(self._roles, key, strict=True) if isinstance(index, slice)]
        data = data.transpose(sorted(range(len(kept)), key=lambda at: "YXC".find(kept[at])))
        data = data.reshape(*data.shape[: len(kept) - kept.count("C")], -1)
        data = upright(data, orientation, data.ndim - 3)
        return data.astype(data.dtype.newbyteorder("="), copy=False)

    def _meant(self, data: Array) -> Array:
        stored = self.stored
        if self._has_alpha:
            data = data[..., :-1]
        if stored.palette is not None:
            data = stored.palette[data[..., 0].astype(np.intp)]
        elif self._colour_space == "inverted":
            data = data if self.is_raw else samples.inverted(data)
        elif self._colour_space not in ("", "RGB"):
            data = samples.to_rgb(data, self._colour_space)
        if stored.no_data is not None:
            data = samples.without_no_data(data, stored.no_data, is_rgb=self.is_rgb)
        return np.require(data, requirements=["C", "W"])

    @property
    def _has_samples(self) -> bool:
        """Whether the channels are a pixel's samples and nothing else."""
        pairs = zip(self.stored.axes, self._roles, strict=True)
        return [axis for axis, role in pairs if role == "C"] == ["S"]

    @property
    def _colour_space(self) -> str:
        declared = self.stored.colour_space
        return declared if declared == "inverted" or self._has_samples else ""

    @cached_property
    def _has_alpha(self) -> bool:
        if not self._has_samples or self.stored.alpha is not None:
            return self._has_samples and bool(self.stored.alpha)
        whole = replace(self, level=len(self.levels) - 1, window=None)
        first = (0,) * len(self.stack_shape)
        parts = [whole.read_samples(first, one) for row in patches(whole.shape) for one in row]
        return samples.looks_like_alpha(
            np.concatenate([thinned(p)[..., -1].ravel() for p in parts])
        )

    @property
    def _channel_count(self) -> int:
        if self.stored.palette is not None or self._colour_space in ("CMYK", "YCbCr", "Lab"):
            return 3
        return math.prod(self._lengths("C")) - self._has_alpha


def open_images(path: str | Path, channel_axis: ChannelAxis = None) -> list[LazyImage]:
    """Open every scene of a file. Only headers are read.

    Parameters
    ----------
    path : str or Path
        A picture, a TIFF, a slide, an ND2, CZI, LIF or NIfTI file, or an OME-Zarr folder.
    channel_axis : int or "none", optional
        The axis of a TIFF that holds channels, or "none" if all of them count planes. It is
        needed only where the file does not say.

    Returns
    -------
    list of LazyImage
        One for each scene, without thumbnails, labels and overviews.

    Raises
    ------
    InputError
        If the file is damaged, its format or its reader is unknown, or its axes are unclear.
    """
    path = Path(path)
    return [LazyImage(path, k, stored, channel_axis) for k, stored in enumerate(read_headers(path))]


def open_image(
    path: str | Path, channel_axis: ChannelAxis = None, scene: int | None = None
) -> LazyImage:
    """Open one scene of a file. Only headers are read.

    Parameters
    ----------
    path : str or Path
    channel_axis : int or "none", optional
        As for `open_images`.
    scene : int, optional
        Which image, from 0. It is needed if the file holds several.

    Returns
    -------
    LazyImage

    Raises
    ------
    InputError
        If the file cannot be opened, or has no such scene.

    Examples
    --------
    >>> image = open_image("stack.nd2")  # doctest: +SKIP
    >>> planes = [image.read(index) for index in image.planes()]  # doctest: +SKIP
    """
    path = Path(path)
    found = read_headers(path)
    if (scene is None and len(found) > 1) or not 0 <= (scene or 0) < len(found):
        raise InputError(
            f"{path} holds {len(found)} images; choose a scene from 0 to {len(found) - 1}."
        )
    return LazyImage(path, scene or 0, found[scene or 0], channel_axis)


def read_image(
    path: str | Path,
    channel_axis: ChannelAxis = None,
    *,
    scene: int | None = None,
    level: int = 0,
    region: Region | None = None,
) -> Array:
    """Read a file that holds a single plane.

    Parameters
    ----------
    path : str or Path
    channel_axis : int or "none", optional
        As for `open_images`.
    scene : int, optional
        Which image, if the file holds several.
    level : int, optional
        Of a pyramid; 0 is the finest.
    region : (slice, slice), optional
        Rows and columns of that level, such as `np.s_[:1000, 500:1500]`.

    Returns
    -------
    (height, width, channels) array
        Upright, without alpha, and of the file's own type. Grey has one channel.

    Raises
    ------
    InputError
        If the file cannot be read, or holds a stack, for which `open_image` serves.
    """
    return open_image(path, channel_axis, scene).at_level(level).read((), region)


def _reopen(path: Path, channel_axis: ChannelAxis, scene: int, place: dict[str, Any]) -> LazyImage:
    return replace(open_image(path, channel_axis, scene), **place)
