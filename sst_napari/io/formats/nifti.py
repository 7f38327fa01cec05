"""NIfTI, through NiBabel. Voxels keep their stored order, as in Fiji and ITK."""

import json
import math
from functools import cache
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from sst_napari.arrays import Array
from sst_napari.io.formats.stored import Key, Stored
from sst_napari.io.writing import NOTE_KEY

AXES = "XYZTCQQ"
UNPACKED_BYTES = 2**30
"""A packed file can only be read from its start, so one up to this size is unpacked once."""


def read_headers(path: Path) -> list[Stored]:
    """Describe the volume. Its values are the stored ones times its slope, plus its intercept."""
    library: Any = nibabel  # Its `load` goes by the suffix, which may be wrong.
    with library.openers.ImageOpener(path) as file:
        kind = library.Nifti2Image if file.read(7)[4:] == b"n+2" else library.Nifti1Image
    image = kind.from_file_map({"image": library.FileHolder(str(path))}, mmap=False)
    voxels, (length, time) = image.dataobj, image.header.get_xyzt_units()
    axes, colours = AXES[: voxels.ndim], len(voxels.dtype.names or "S")
    sizes = zip(axes, image.header.get_zooms(), strict=True)
    # The header has single precision, in which 0.4 is not 0.4.
    steps = {axis: (float(str(size)), time if axis == "T" else length) for axis, size in sizes}
    comments = [one.content.rstrip(b"\0") for one in image.header.extensions if one.get_code() == 6]
    own = [text for text in comments if text.startswith(f'{{"{NOTE_KEY}"'.encode())]
    is_kept = path.suffix.lower() == ".gz" and 8 * math.prod(voxels.shape) <= UNPACKED_BYTES
    source = cache(lambda: np.asarray(voxels) if is_kept else voxels)

    def read(level: int, key: Key) -> Array:
        part = np.array(source()[key[-2::-1]]).T
        samples = structured_to_unstructured(part) if part.dtype.names else part[..., None]
        return np.asarray(samples[..., key[-1]])

    return [
        Stored(
            axes[::-1] + "S",
            ((*voxels.shape[::-1], colours),),
            read,
            steps=steps,
            affine=image.affine.tolist(),
            note=json.loads(own[0])[NOTE_KEY] if own else {},
            colour_space="RGB" if colours > 1 else "",
            alpha=colours == 4,
        )
    ]
