"""A study's finished labels in other tools' formats."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy.io
import shapely
from scipy import ndimage

from sst_napari.arrays import Array
from sst_napari.errors import InputError
from sst_napari.files import write_whole
from sst_napari.io.labels import encode_labels
from sst_napari.io.layout import ANNOTATIONS, CLASS_MAPS, CONSENSUS
from sst_napari.numbering import renumber
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.items import Item
from sst_napari.study.label_files import LabelFile
from sst_napari.study.study import Study

Format = Literal["png", "tiff", "mat", "coco", "geojson"]


@dataclass(frozen=True)
class _Layer:
    """One person's segmentation or class map of an item, or the consensus."""

    folder: Path
    labels: Array
    classes: tuple[str, ...] = ()


def export(study: Study, out: str | Path, form: Format, progress: Progress = silent) -> int:
    """Write into a new or empty folder. Returns the number of label images exported."""
    out = Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not empty; export into a new folder.")
    files = {kind: study.label_files(kind) for kind in (ANNOTATIONS, CLASS_MAPS)}
    coco: dict[Path, dict[str, list[Any]]] = {}
    count = 0
    for number, item in enumerate(tracked(study.items, "Exporting", progress), 1):
        layers = list(_layers(study, item, files[ANNOTATIONS][item], files[CLASS_MAPS][item]))
        if form == "mat":
            layers = [layer for layer in layers if layer.folder.parts[0] == ANNOTATIONS]
            if layers:
                write_whole(out / f"{item.id}.mat", _mat([layer.labels for layer in layers]))
        for layer in layers:
            stem = out / layer.folder / item.id
            if form == "coco":
                _add_to_coco(coco.setdefault(layer.folder, _empty_coco(layer)), number, item, layer)
            elif form == "geojson":
                write_whole(Path(f"{stem}.geojson"), json.dumps(_geojson(layer)))
            elif form != "mat":
                note = {"classes": layer.classes} if layer.classes else None
                content, suffix = encode_labels(layer.labels, note, tiff=form == "tiff")
                write_whole(Path(f"{stem}{suffix}"), content)
        count += len(layers)
    for folder, content_ in coco.items():
        write_whole(Path(f"{out / folder}.json"), json.dumps(content_))
    if not count:
        raise InputError(
            f"{study.folder} has nothing finished to export as {form}; finish some first."
        )
    return count


def _layers(
    study: Study, item: Item, annotations: dict[str, LabelFile], class_maps: dict[str, LabelFile]
) -> Iterator[_Layer]:
    for file in annotations.values():
        yield _Layer(file.path.parent.relative_to(study.folder), file.read())
    for file in class_maps.values():
        folder = file.path.parent.relative_to(study.folder)
        yield _Layer(folder, study.read_class_map(file), study.settings.classes)
    if path := study.consensus_slot(item).path:
        yield _Layer(Path(CONSENSUS), LabelFile(item, path).read())


def _segments(labels: Array) -> Iterator[tuple[int, tuple[slice, slice], Array]]:
    """Each label above 0, with its box and its mask in that box."""
    values, ranks = renumber(labels)
    for rank, box in enumerate(ndimage.find_objects(ranks + 1)):
        if values[rank] > 0:
            yield int(values[rank]), box, ranks[box] == rank


def _runs(mask: Array) -> tuple[Array, Array, Array]:
    """The row, start and stop of every horizontal run."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    return rows[::2], columns[::2], columns[1::2]


def _mat(truths: list[Array]) -> bytes:
    """BSDS500's layout, in which labels start at 1 and there is no background."""
    cells = np.empty((1, len(truths)), object)
    for index, labels in enumerate(truths):
        ranks = renumber(labels)[1] + 1
        padded = np.pad(ranks, (0, 1), "edge")
        borders = (ranks != padded[1:, :-1]) | (ranks != padded[:-1, 1:])
        cells[0, index] = {
            "Segmentation": ranks.astype(np.uint16 if ranks.max() < 2**16 else np.uint32),
            "Boundaries": borders.astype(np.uint8),
        }
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, {"groundTruth": cells}, do_compression=True)
    return buffer.getvalue()


def _empty_coco(layer: _Layer) -> dict[str, list[Any]]:
    names = enumerate(layer.classes or ("segment",), 1)
    return {"images": [], "annotations": [], "categories": [{"id": k, "name": n} for k, n in names]}


def _add_to_coco(coco: dict[str, list[Any]], number: int, item: Item, layer: _Layer) -> None:
    """Masks are run lengths down the columns, which keep every pixel."""
    height, width = layer.labels.shape
    image = {"id": number, "file_name": item.path.name, "height": height, "width": width}
    coco["images"].append(image | ({"plane": item.plane} if item.plane else {}))
    for label, (down, across), mask in _segments(layer.labels):
        columns, starts, stops = _runs(mask.T)
        ends = (
            np.c_[starts, stops] + down.start + (columns[:, None] + across.start) * height
        ).ravel()
        coco["annotations"].append(
            {
                "id": len(coco["annotations"]) + 1,
                "image_id": number,
                "category_id": label if layer.classes else 1,
                "label": label,
                "segmentation": {
                    "size": [height, width],
                    "counts": np.diff(np.r_[0, ends, height * width]).tolist(),
                },
                "area": int(mask.sum()),
                "bbox": [across.start, down.start, mask.shape[1], mask.shape[0]],
                "iscrowd": 0,
            }
        )


def _geojson(layer: _Layer) -> dict[str, Any]:
    """Polygons along pixel edges, with x to the right and y down from the corner, as in QuPath."""
    features = []
    for label, (down, across), mask in _segments(layer.labels):
        rows, starts, stops = _runs(mask)
        boxes = shapely.box(
            starts + across.start, rows + down.start, stops + across.start, rows + down.start + 1
        )
        properties: dict[str, Any] = {"objectType": "annotation", "name": str(label)}
        if layer.classes:
            properties["classification"] = {"name": layer.classes[label - 1]}
        outline = shapely.geometry.mapping(shapely.union_all(boxes).simplify(0))
        features.append({"type": "Feature", "geometry": outline, "properties": properties})
    return {"type": "FeatureCollection", "features": features}
