"""A review as one self-contained HTML page."""

import base64
import io
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from sst_napari.arrays import Array
from sst_napari.colouring import coloured_alike
from sst_napari.errors import InputError
from sst_napari.files import write_whole
from sst_napari.io.planes import to_colour
from sst_napari.io.tables import encode_csv
from sst_napari.metrics.agreement import consensus, disagreement_map
from sst_napari.metrics.glossary import SCORES
from sst_napari.metrics.masks import are_masks
from sst_napari.pictures import HEAT, fitted, heat, resize_picture, tinted
from sst_napari.progress import Progress, silent, tracked
from sst_napari.study.agreement import Review
from sst_napari.study.charts import charts_of
from sst_napari.study.examples import Example
from sst_napari.study.label_files import LabelFile
from sst_napari.study.readers import READER_SCORES
from sst_napari.study.summary import overview, summary_tables

PICTURED_IMAGES = 10
PICTURE_SIDE = 360
DIFFER = "Where they differ"


def write_report(review: Review, path: str | Path, progress: Progress = silent) -> None:
    """Write the page, which holds its charts, pictures and CSV, and loads nothing."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} is not named as a web page; end the name in .html.")
    shown = [name for name, _, _ in review.ranked_images()] or list(review.examples)
    gallery = {}
    for name in tracked(shown[:PICTURED_IMAGES], "Drawing pictures", progress):
        try:
            gallery[name] = _pictures(review.examples[name], review.consensus.get(name))
        except InputError:
            continue  # It is listed among the review's problems.
    leading = READER_SCORES if review.has_masks else ()
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        review=review,
        overview=overview(review),
        charts=charts_of(review),
        tables=summary_tables(review),
        glossary=[SCORES[name] for name in dict.fromkeys([*leading, *review.columns])],
        gallery=gallery,
        differ=DIFFER,
        ramp=", ".join(f"rgb{tuple(colour)}" for colour in HEAT.tolist()),
        csv=base64.b64encode(encode_csv(review.to_csv())).decode(),
    )
    write_whole(path, page)


def _pictures(example: Example, stored: LabelFile | None) -> list[tuple[str, str]]:
    """Draw the image, its truths and their differences; of a volume, the most disputed plane."""
    truths, agreed = example.truths(), stored.read() if stored else None
    labels = list(truths.values())
    differences = disagreement_map(labels) if len(labels) > 1 else None
    shown, title = {} if differences is None else {"Majority": consensus(labels)}, "Image"
    if are_masks(labels):
        shown["STAPLE"] = consensus(labels, "staple")
    if agreed is not None:
        shown = {"Stored consensus": agreed} | shown
    at: Any = ...
    if example.volume:
        marked = (labels[0] > 0).mean(axis=(1, 2))
        scores = marked if differences is None else differences.mean(axis=(1, 2)) + marked / 1e6
        at = int(scores.argmax())
        title = f"Image, plane {at}"
    plane = example.volume.planes()[at].read() if example.volume else example.image()
    picture = to_colour(plane)
    picture = resize_picture(picture, fitted(picture.shape, PICTURE_SIDE))
    pictures = [(title, picture)]
    if differences is not None:
        pictures.append((DIFFER, heat(resize_picture(differences[at], picture.shape))))
    colours = coloured_alike([*labels, *shown.values()])
    pictures += [
        (name, tinted(picture, own[at]))
        for name, own in zip([*truths, *shown], colours, strict=True)
    ]
    return [(name, _jpeg(pixels)) for name, pixels in pictures]


def _jpeg(pixels: Array) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85, subsampling=0)
    return base64.b64encode(buffer.getvalue()).decode()
