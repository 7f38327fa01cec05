"""Which mask belongs to which image, by the names that other programs give them."""

import filecmp
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sst_napari.errors import InputError
from sst_napari.io.axes import NO_CHANNELS
from sst_napari.io.formats import SUFFIXES, is_zarr, suffix_of
from sst_napari.io.images import open_images
from sst_napari.io.listing import stem_of
from sst_napari.io.planes import thinned

OUTLINE_SUFFIXES = (".zip", ".roi", ".geojson", ".json")
LOSSY_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".webp")
MASK_WORDS = (
    r"cp_masks|masks?|labels?|labell?ing|lbl|seg|segmented|gt|ground[ _-]?truth|annotations?|rois?"
    r"|roiset|instances?|(simple|multicut)[ _]segmentation|segmentation|json|binary([ _]image)?"
    r"|object[ _](identities|predictions)|(count )?masks? of"
)
IMAGE_WORDS = "img|image|raw"
BY_PRODUCT = re.compile(
    r"[_\-. ](flows|dp|cellprob|cp_output|(cp_)?outlines|probabilities|uncertainty|label_viz)$"
)
"""What Cellpose, ilastik and Labelme write beside a mask."""
MARK = re.compile(f"{MASK_WORDS}|{BY_PRODUCT.pattern[:-1]}", re.IGNORECASE)
SYSTEM_FILES = ("thumbs.db", "desktop.ini")
AN_EXTRA, NO_IMAGE = "a by-product of segmenting", "no image has its name"
ITSELF = "the image itself"
NO_MASK = "neither an image nor a mask that can be read"
SEG_NPY = (
    "is a Python pickle, which is never opened because it can run code; in Cellpose, use "
    "File > Save masks as PNG/tif, or --save_tif"
)


@dataclass
class Pairing:
    """The masks in a folder, with an account of every other file there."""

    masks: dict[str, Path] = field(default_factory=dict)
    """By the name of their image or plane."""
    passed_over: dict[Path, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """A sentence for each image whose mask is there and cannot be used."""


def name_key(stem: str) -> str:
    """Normalise a name for comparing: file systems differ in case and in how they spell accents."""
    return unicodedata.normalize("NFC", stem).casefold()


def mask_files(folder: Path) -> list[Path]:
    """List what a folder holds that could be a mask, Labelme's `<image>/label.png` included."""
    paths = sorted(folder.iterdir()) if folder.is_dir() and not is_zarr(folder) else [folder]
    shown = [p for p in paths if not p.name.startswith(".") and p.name.lower() not in SYSTEM_FILES]
    return [path / "label.png" if (path / "label.png").is_file() else path for path in shown]


def mask_name(path: Path) -> str:
    """Find the part of a mask's path that names its image."""
    is_labelme = path.name == "label.png" and (
        path.parent.name.endswith("_json") or path.with_name("img.png").exists()
    )
    return name_key(path.parent.name if is_labelme else _stem(path))


def pair_masks(images: Mapping[str, Path], files: Sequence[Path], ending: str = "") -> Pairing:
    """Find each image's mask among some files.

    `images` has the file of every name that a mask may be for: an image's, or one plane's. With an
    `ending`, such as `_1stHO` or `_masks.tif`, only the files that have it are masks.
    """
    pairing, lookup = Pairing(), _Names(images)
    candidates: dict[str, list[tuple[int, Path]]] = defaultdict(list)
    for path in files:
        if (name := _without_ending(path, ending)) is None:
            pairing.passed_over[path] = f"its name does not end in {ending}"
            continue
        owners, is_marked = lookup.find(name)
        if reason := _not_a_mask(path, name, owners, images):
            pairing.passed_over[path] = reason
        elif len(owners) > 1:
            choices = " and ".join(sorted(images[owner].name for owner in owners))
            pairing.problems.append(f"{path} could be the mask of {choices}; rename them.")
        else:
            candidates[owners[0]].append((_rank(path, is_marked), path))
    for owner, found in candidates.items():
        best = [path for rank, path in found if rank == min(found)[0]]
        if best[0].name.lower().endswith("_seg.npy"):
            pairing.problems.append(f"{best[0]} {SEG_NPY}.")
        elif len(best) > 1:
            pairing.problems.append(
                f"{' and '.join(map(str, best))} could each be the mask of {images[owner].name}; "
                "remove all but one, or name the ending of those you want with --ending."
            )
        else:
            pairing.masks[owner] = best[0]
        others = [path for _, path in found if path not in best]
        pairing.passed_over |= dict.fromkeys(others, "another file is its image's mask")
    return pairing


def without_masks(paths: Sequence[Path], ending: str = "") -> tuple[list[Path], dict[Path, str]]:
    """Sort a folder's image files into the images and the rest, saying what each of those is.

    A file is a mask if it is named after another with a mask's ending, unless it is plainly a
    picture. Once some are, so is any with the same ending; otherwise `face_mask.jpg` is an image.
    """
    doubtful = [path for path in paths if ending or MARK.search(path.name)]
    lookup = _Names({str(path): path for path in paths} if doubtful else {})
    rest: dict[Path, str] = {}
    endings = set()
    for path in doubtful:
        name = mask_name(path)
        bare = _without_ending(path, ending) if ending else None
        for shorter in [bare] if bare else [BY_PRODUCT.sub("", name), *_unmarked(name)]:
            owners = lookup.find(shorter, besides=str(path))[0] if shorter != name else []
            if owners and (BY_PRODUCT.search(name) or not _is_picture(path)):
                rest[path] = AN_EXTRA if BY_PRODUCT.search(name) else "a mask beside its image"
                endings.add((path.parent, name.removeprefix(shorter)))
                break
    for path in doubtful:
        name = mask_name(path)
        is_named = any(path.parent == at and name.endswith(e) for at, e in endings)
        if is_named and path not in rest and (BY_PRODUCT.search(name) or not _is_picture(path)):
            rest[path] = "named as a mask, and its image is missing"
    return [path for path in paths if path not in rest], rest


def _is_picture(path: Path) -> bool:
    """Tell whether a file plainly holds intensities, whatever its name: labels come in patches."""
    try:
        image = open_images(path, NO_CHANNELS)[0]
        values = image.sample((0,) * len(image.stack_shape))[..., 0]
    except InputError:
        return False
    levels, counts = np.unique(thinned(values, 20_000), return_counts=True)
    inside = values[:, 1:] != levels[counts.argmax()]
    return bool(len(levels) > 16 and np.mean((values[:, 1:] == values[:, :-1])[inside]) < 0.25)


class _Names:
    """Finds images by their names, from the most exact spelling to the loosest."""

    def __init__(self, images: Mapping[str, Path]) -> None:
        self._tiers: list[dict[str, list[str]]] = [defaultdict(list) for _ in range(3)]
        files: dict[Path, str] = {}
        for name, path in images.items():
            self._tiers[0][name_key(name)].append(name)
            files.setdefault(path, name)  # A file's first name is that of its first image.
        for path, name in files.items():
            spellings = {name_key(text) for text in (path.name, stem_of(path), _stem(path))}
            for spelling in spellings:
                self._tiers[1][spelling].append(name)
            for core in _stripped(name_key(_stem(path)), IMAGE_WORDS):
                self._tiers[2][core].append(name)

    def find(self, name: str, besides: str = "") -> tuple[list[str], bool]:
        """Find the images that a mask's name may stand for, and whether it is marked as a mask."""
        for spelling in (name, *_unmarked(name)):
            for tier in self._tiers:
                if owners := [owner for owner in tier.get(spelling, ()) if owner != besides]:
                    return owners, spelling != name
        return [], False


def _stem(path: Path) -> str:
    return re.sub(r"\.ome$", "", stem_of(path), flags=re.IGNORECASE)


def _stripped(name: str, words: str) -> Iterator[str]:
    """Take one of the words off the name, at its end or at its start."""
    for gap in re.finditer(rf"(?<=.)[_\-. ](?=[_\-. ]*({words})$)", name):
        yield name[: gap.start()]
    if found := re.match(rf"({words})([_\-. ]+|(?=\d))(?!of )", name):
        yield name[found.end() :]


def _unmarked(name: str) -> list[str]:
    """List what is left of a name as the words that mark a mask are taken off, longest first."""
    once = list(_stripped(name, MASK_WORDS))
    twice = [rest for shorter in once for rest in _stripped(shorter, MASK_WORDS)]
    return sorted({*once, *twice}, key=lambda rest: (-len(rest), rest))


def _without_ending(path: Path, ending: str) -> str | None:
    spellings = (mask_name(path), name_key(path.name))
    ending = name_key(ending)
    return next((name.removesuffix(ending) for name in spellings if name.endswith(ending)), None)


def _not_a_mask(path: Path, name: str, owners: list[str], images: Mapping[str, Path]) -> str:
    """Say why the file is nobody's mask; empty if it may be."""
    if suffix_of(path) not in (*SUFFIXES, *OUTLINE_SUFFIXES, ".npy", ".h5", ".hdf5"):
        return "a folder" if path.is_dir() else NO_MASK
    if not owners:
        return AN_EXTRA if BY_PRODUCT.search(name) else NO_IMAGE
    for image in (images[owner] for owner in owners):
        is_twin = name_key(path.name) == name_key(image.name)
        if is_twin and (path.samefile(image) or filecmp.cmp(path, image, shallow=False)):
            return ITSELF
    return ""


def _rank(path: Path, is_marked: bool) -> int:
    """Rank a candidate mask, the best lowest: marked as a mask, and pixels before outlines."""
    suffix = path.suffix.lower()
    if path.name.lower().endswith("_seg.npy") or suffix in (".h5", ".hdf5"):
        return 5
    if suffix in LOSSY_SUFFIXES:
        return 4
    return (0 if is_marked else 2) + (suffix in OUTLINE_SUFFIXES)
