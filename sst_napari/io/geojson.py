"""Outlines in JSON: QuPath's GeoJSON in and out, and Labelme's files in."""

import base64
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import shapely

from sst_napari.arrays import Array
from sst_napari.errors import InputError, reading
from sst_napari.io.outlines import Drawing, Outline, Segment, ellipse, rectangle, rings_of

Json = dict[str, Any]
FOUND_BY_QUPATH = ("cell", "detection", "PathCellObject", "PathDetectionObject")


def read_json_outlines(path: Path) -> Drawing:
    """Read the areas in a file of GeoJSON, or of Labelme's."""
    with reading(path, "QuPath's GeoJSON or Labelme's JSON"):
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and "shapes" in content:
            return _from_labelme(content)
        if isinstance(content, dict) and "type" not in content:
            raise InputError(
                f"{path} is neither GeoJSON nor Labelme's JSON; in QuPath, use File > Export "
                "objects as GeoJSON."
            )
        return _from_geojson(list(_features(content)))


def to_feature(segment: Segment, place: tuple[int, int] | None, downsampling: Array) -> Json:
    """Make an annotation for QuPath, which counts in the pixels of a pyramid's finest level.

    `place` is its z and t in a stack, and `downsampling` that of its image.
    """
    outline = shapely.transform(segment.geometry(), lambda points: points * downsampling[::-1])
    geometry = shapely.geometry.mapping(outline)
    if place is not None:
        geometry["plane"] = {"c": -1, "z": place[0], "t": place[1]}
    properties: Json = {"objectType": "annotation", "name": str(segment.label)}
    if segment.category:
        properties["classification"] = {"name": segment.category}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _features(content: Any) -> Iterator[Json]:
    """List the features of a collection, a list or one feature, which QuPath may nest."""
    if isinstance(content, list):
        for member in content:
            yield from _features(member)
    elif content["type"] == "FeatureCollection":
        yield from _features(content["features"])
    elif content["type"] == "Feature":
        properties = content.get("properties") or {}
        if content.get("geometry"):
            yield content | {"properties": properties}
        yield from _features(properties.get("childObjects", []))
    else:
        yield {"geometry": content, "properties": {}}


def _rings(geometry: Json) -> list[Array]:
    if geometry["type"] == "GeometryCollection":
        return [ring for member in geometry["geometries"] for ring in _rings(member)]
    points = geometry["coordinates"]
    pieces = {"Polygon": [points], "MultiPolygon": points}.get(geometry["type"], [])
    return [np.array(ring, float)[:, :2] for piece in pieces for ring in piece if ring]


def _from_geojson(features: list[Json]) -> Drawing:
    drawing, detected = Drawing(), []
    for feature in features:
        geometry, properties = feature["geometry"], feature["properties"]
        if not (rings := _rings(geometry)):
            drawing.left_out.append("point" if "Point" in geometry["type"] else "line")
            continue
        place = geometry.get("plane", {})
        name, category = str(properties.get("name") or ""), _class_name(properties)
        drawing.outlines.append(
            Outline(rings, name, category, place.get("z", 0), place.get("t", 0))
        )
        kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
        detected.append(kind in FOUND_BY_QUPATH)
    return replace(_without_search_regions(drawing, detected), is_at_finest_level=True)


def _class_name(properties: Json) -> str:
    found = properties.get("classification") or ""
    if isinstance(found, dict):
        return str(found.get("name") or ": ".join(found.get("names", [])))
    return ": ".join(found) if isinstance(found, list) else str(found)


def _without_search_regions(drawing: Drawing, detected: list[bool]) -> Drawing:
    """Leave out the annotations that QuPath detected cells in, which are no objects."""
    pairs = list(zip(drawing.outlines, detected, strict=True))
    cells = np.array([(o.z, o.t, *o.rings[0].mean(axis=0)) for o, is_cell in pairs if is_cell])
    if not len(cells):
        return drawing

    def holds_cells(outline: Outline) -> bool:
        x, y = cells[(cells[:, 0] == outline.z) & (cells[:, 1] == outline.t), 2:].T
        return any(shapely.contains_xy(shapely.Polygon(r), x, y).any() for r in outline.rings)

    kept = [outline for outline, is_cell in pairs if is_cell or not holds_cells(outline)]
    return Drawing(kept, drawing.left_out + ["enclosing annotation"] * (len(pairs) - len(kept)))


def _from_labelme(content: Json) -> Drawing:
    size = content.get("imageHeight"), content.get("imageWidth")
    drawing = Drawing(shape=(size[0], size[1]) if size[0] and size[1] else None)
    groups: dict[tuple[str, object], int] = {}
    for shape in content["shapes"]:
        if not (rings := _labelme_rings(shape)):
            drawing.left_out.append("point" if "point" in str(shape.get("shape_type")) else "line")
            continue
        # Shapes of one class and group are one object, so they get one name.
        group = shape.get("group_id")
        key = shape["label"], object() if group is None else group
        name = str(groups.setdefault(key, len(groups) + 1))
        drawing.outlines.append(Outline(rings, name, shape["label"], joins=True))
    return drawing


def _labelme_rings(shape: Json) -> list[Array]:
    kind, points = shape.get("shape_type") or "polygon", np.array(shape["points"], float)
    if kind == "rectangle":
        return [rectangle(*points.min(axis=0), *np.ptp(points, axis=0))]
    if kind == "circle":
        radius = float(np.hypot(*(points[1] - points[0])))
        return [ellipse(points[0, 0] - radius, points[0, 1] - radius, 2 * radius, 2 * radius)]
    if kind == "mask":
        mask = np.atleast_3d(imagecodecs.png_decode(base64.b64decode(shape["mask"])))[..., 0]
        return rings_of(mask > 0, *points[0].astype(int))
    return [points] if kind in ("polygon", "oriented_rectangle") and len(points) > 2 else []
