"""ImageJ's regions of interest, as the ROI Manager saves and opens them."""

import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import numpy as np
import shapely
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from sst_napari.arrays import Array
from sst_napari.errors import InputError, reading
from sst_napari.io.outlines import Drawing, Outline, Segment, ellipse, rectangle, rings_of

POLYGONS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
OVERLAYS = (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE)
SLICE_IN_NAME = re.compile(r"(\d{4,})-\d{4,}-\d{4,}")
MOVE, LINE, CLOSE = 0, 1, 4
"""The steps of a composite ROI's path."""


def read_rois(path: Path) -> Drawing:
    """Read the areas in a `.zip` of ROIs, or in one `.roi` file."""
    drawing = Drawing()
    with reading(path, "ImageJ ROIs"):
        rois = _unpack(path)
        chains = _are_pixel_chains(rois)
        for roi in rois:
            if not (rings := _around_chain(roi) if chains else _rings(roi)):
                kind = "point" if roi.roitype == ROI_TYPE.POINT else "line"
                drawing.left_out.append("overlay" if roi.subtype in OVERLAYS else kind)
                continue
            named = SLICE_IN_NAME.match(roi.name)
            position = roi.position or (int(named[1]) if named else 0)
            z, t, flat = (n - 1 if n else None for n in (roi.z_position, roi.t_position, position))
            category = str(roi.properties.get("class", ""))
            drawing.outlines.append(Outline(rings, roi.name, category, z, t, flat))
    return drawing


def to_roi(segment: Segment, position: int = 0, z: int = 0, t: int = 0) -> ImagejRoi:
    """Make a traced ROI, or a composite one for holes and pieces.

    Places count from 1, as in ImageJ.
    """
    down, across = segment.box
    roi = ImagejRoi(name=str(segment.label), position=position, z_position=z, t_position=t)
    roi.top, roi.bottom, roi.left, roi.right = down.start, down.stop, across.start, across.stop
    if segment.category:
        roi.properties = {"class": " ".join(segment.category.splitlines())}
    rings = [ring for piece in segment.polygons() for ring in piece]
    if len(rings) == 1:
        roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(rings[0])
        roi.integer_coordinates = (rings[0] - (roi.left, roi.top)).astype(np.int32)
        return roi
    steps = [np.r_[np.c_[[MOVE] + [LINE] * (len(r) - 1), r].ravel(), CLOSE] for r in rings]
    roi.multi_coordinates = np.concatenate(steps).astype(np.float32)
    roi.roitype, roi.shape_roi_size = ROI_TYPE.RECT, len(roi.multi_coordinates)
    return roi


def encode_rois(rois: Iterable[ImagejRoi]) -> bytes:
    """Encode ROIs as a zip for the ROI Manager."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for roi in rois:
            if roi.position:  # The ROI Manager needs distinct names.
                roi.name = f"{roi.name} in plane {roi.position}"
            archive.writestr(f"{roi.name}.roi", roi.tobytes())
    return buffer.getvalue()


def _unpack(path: Path) -> list[ImagejRoi]:
    if path.suffix.lower() != ".zip":
        return [ImagejRoi.frombytes(path.read_bytes())]
    with zipfile.ZipFile(path) as archive:
        # A zip that was made again in a file manager has folders and hidden files too.
        names = [PurePosixPath(name) for name in archive.namelist()]
        kept = [n for n in names if n.suffix.lower() == ".roi" and not n.name.startswith(".")]
        if names and not kept:
            raise InputError(f"{path} holds no ImageJ ROIs; save them from the ROI Manager.")
        rois = [ImagejRoi.frombytes(archive.read(str(name))) for name in kept]
    for roi, name in zip(rois, kept, strict=True):
        roi.name = roi.name or name.stem
    return rois


def _rings(roi: ImagejRoi) -> list[Array]:
    """Trace a ROI's rings. A shape without an area has none."""
    if roi.composite:
        return list(roi.coordinates(multi=True))
    if roi.roitype in POLYGONS:
        points = np.asarray(roi.coordinates(), float)
        fitted = roi.options & ROI_OPTIONS.SPLINE_FIT
        return [] if len(points) < 3 else [_spline(points) if fitted else points]
    box: tuple[float, ...] = roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top
    if roi.subpixelrect:
        box = roi.xd, roi.yd, roi.widthd, roi.heightd
    if roi.roitype == ROI_TYPE.OVAL:
        return [ellipse(*box)]
    if roi.roitype != ROI_TYPE.RECT or roi.subtype in OVERLAYS:
        return []
    if radius := min(roi.rounded_rect_arc_size, *box[2:]) / 2.001:
        inner = shapely.Polygon(rectangle(*box)).buffer(-radius)
        return [shapely.get_coordinates(inner.buffer(radius))]
    return [rectangle(*box)]


def _spline(points: Array) -> Array:
    """Trace the closed curve through a polygon's points, with ImageJ's centripetal spacing."""
    from scipy.interpolate import CubicSpline

    closed = np.r_[points, points[:1]]
    steps = np.maximum(np.hypot(*np.diff(closed, axis=0).T), 1e-6) ** 0.5
    knots = np.r_[0, np.cumsum(steps)]
    places = np.linspace(0, knots[-1], 20 * len(points))
    return np.asarray(CubicSpline(knots, closed, bc_type="periodic")(places))


def _are_pixel_chains(rois: list[ImagejRoi]) -> bool:
    """Tell whether the ROIs list their objects' outermost pixels one by one, as Cellpose's do."""
    if not rois or any(r.roitype != ROI_TYPE.FREEHAND or r.subpixelresolution for r in rois):
        return False
    rings = [np.asarray(roi.coordinates()) for roi in rois]
    steps = np.abs(np.concatenate([ring - np.roll(ring, 1, axis=0) for ring in rings]))
    return bool(steps.max(initial=0) == 1 and steps.all(axis=1).any())


def _around_chain(roi: ImagejRoi) -> list[Array]:
    """Trace around a chain of pixels, which as a polygon would lose half of its own."""
    points = np.asarray(roi.coordinates())
    corner = points.min(axis=0)
    x, y = (points - corner).T
    mask = np.zeros((y.max() + 1, x.max() + 1), bool)
    box, inside = Outline([np.c_[x, y] + 0.5]).pixels(mask.shape)
    mask[box], mask[y, x] = inside, True
    return rings_of(mask, *corner)
