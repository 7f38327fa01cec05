"""The eight orientations that EXIF and TIFF declare."""

from sst_napari.arrays import Array

Region = tuple[slice, slice]
"""Rows and columns."""

_FLIPS_ROWS, _FLIPS_COLUMNS, _TRANSPOSES = {3, 4, 6, 7}, {2, 3, 7, 8}, {5, 6, 7, 8}


def is_transposed(orientation: int) -> bool:
    """Tell whether the stored rows are the upright picture's columns."""
    return orientation in _TRANSPOSES


def upright(stored: Array, orientation: int, row_axis: int = 0) -> Array:
    """Turn stored pixels upright. Their columns are on the axis after their rows."""
    rows, columns = (
        slice(None, None, -1 if orientation in flips else 1)
        for flips in (_FLIPS_ROWS, _FLIPS_COLUMNS)
    )
    flipped = stored[(*(slice(None),) * row_axis, rows, columns)]
    return flipped.swapaxes(row_axis, row_axis + 1) if is_transposed(orientation) else flipped


def stored_region(region: Region, orientation: int, height: int, width: int) -> Region:
    """Find where a region of the upright picture lies in a stored plane of this size."""
    rows, columns = region[::-1] if is_transposed(orientation) else region
    if orientation in _FLIPS_ROWS:
        rows = slice(height - rows.stop, height - rows.start)
    if orientation in _FLIPS_COLUMNS:
        columns = slice(width - columns.stop, width - columns.start)
    return rows, columns
