"""Figures for a paper or a talk, as PNG or SVG."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sst_napari.arrays import Array
from sst_napari.colouring import colours_like_tree
from sst_napari.drawing import Drawing, draw_tree
from sst_napari.errors import InputError
from sst_napari.files import write_whole
from sst_napari.io.planes import thinned, to_colour
from sst_napari.pictures import fitted, map_colours, middle, resize_labels, resize_picture, tinted
from sst_napari.tree.overlays import axis_marks, dendrogram_layout
from sst_napari.tree.tree import Tree
from sst_napari.workflow.dendrogram import branches, segment_shades
from sst_napari.workflow.maps import MapLegend
from sst_napari.workflow.sampling import Sample

Name = Literal["samples", "dendrogram", "swaps"]
TITLES: dict[Name, str] = {
    "samples": "Samples beside truths",
    "dendrogram": "The dendrogram",
    "swaps": "Before and after the swaps",
}
SIDE, COLUMNS, GAP, FONT = 640, 4, 16, 22
GREY = (130, 130, 140)
TYPEFACE = "vispy/util/fonts/data/OpenSans-Regular.ttf"
"""That of napari's canvas. Pillow's own has no accents."""


class Pane(NamedTuple):
    """A titled picture, with lines and words over it at (x, y) in its pixels."""

    title: str
    picture: Array
    lines: Sequence[tuple[Array, Sequence[int]]] = ()
    """Each is its points, and an RGB colour."""
    words: Sequence[tuple[float, float, str]] = ()


type Figure = list[list[Pane]]


def draw_figure(
    name: Name, plane: Array, sample: Sample, truths: dict[str, Array], origin: Tree
) -> Figure:
    """Lay out one of `TITLES`. `origin` is the tree before any swap; a volume shows its middle."""
    tree, shape = sample.tree, fitted(sample.pieces.shape[-2:], SIDE)
    if name == "dendrogram":
        return [[_dendrogram("Merges by their marginal", replace(sample, mixture=None), 2 * SIDE)]]
    picture = resize_picture(to_colour(thinned(middle(plane, 3), 4 * SIDE**2)), shape)

    def pane(title: str, own: Sample) -> Pane:
        return Pane(title, tinted(picture, own.colours[resize_labels(middle(own.pieces), shape)]))

    if name == "swaps":
        bests = {"Before": Sample(origin.with_bias(tree.bias), None, None)}
        bests["After"] = Sample(tree, None, None)
        return [
            [
                Pane(f"{when}: the tree", _nested(own.tree, picture)),
                pane("Its best segmentation", own),
                _dendrogram("Its merges by their marginal", own, SIDE, shape[0]),
            ]
            for when, own in bests.items()
        ]
    seeds = range(first := sample.seed or 0, first + COLUMNS)
    panes = [pane(f"Sample {seed}", replace(sample, seed=seed)) for seed in seeds]
    for who, truth in truths.items():
        colours = colours_like_tree(tree, truth).shown(resize_labels(middle(truth), shape))
        panes.append(Pane(who, tinted(picture, colours)))
    return [panes[start : start + COLUMNS] for start in range(0, len(panes), COLUMNS)]


def view_figure(picture: Array, legend: MapLegend | None) -> Figure:
    """Make a figure of what a viewer shows, with the legend of its map."""
    if legend is None:
        return [[Pane("", picture)]]
    ramp = np.tile(map_colours(width := picture.shape[1] // 2), (FONT, 1, 1))
    if legend.is_of_lines:
        off_middle = np.abs(np.arange(FONT) - FONT // 2)[:, None, None]
        ramp[:] = np.where(off_middle <= np.linspace(0, 4, width)[:, None], GREY, 255)
    return [[Pane("", picture)], [Pane(f"{legend.title}: {legend.low} to {legend.high}", ramp)]]


def write_figure(figure: Figure, path: Path) -> None:
    """Write a figure as its file's suffix says. In an SVG, lines and words stay vectors."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"{path} is not named as a figure; end the name in .png or .svg.")
    placed, top, width = [], GAP, 0
    for row in figure:
        left, top = GAP, top + (FONT + GAP // 2) * any(pane.title for pane in row)
        for pane in row:
            placed.append(
                (left, top, pane._replace(words=[(0, -GAP // 2, pane.title), *pane.words]))
            )
            left += pane.picture.shape[1] + GAP
        top, width = top + max(len(pane.picture) for pane in row) + GAP, max(width, left)
    write_whole(path, (_svg if path.suffix.lower() == ".svg" else _png)(placed, width, top))


def _nested(tree: Tree, picture: Array) -> Array:
    *depth, height, width = tree.superpixels.shape
    zoom, cut = np.divide(picture.shape[:2], (height, width)), [size // 2 for size in depth]
    drawing = Drawing((0, 0, height, width), zoom, [*cut, None, None])
    draw_tree(drawing, tree, dendrogram_layout(tree)[:, 1], {"superpixels", "tree"})
    return drawing.over(picture)


def _dendrogram(title: str, sample: Sample, width: int, height: int = 2 * SIDE // 3) -> Pane:
    tree, axis, low = sample.tree, 3 * FONT, height - 2
    scale = (width - axis - GAP) / tree.leaf_count, FONT / 2 - low
    places = dendrogram_layout(tree) * scale + (axis + GAP / 2, low)
    shades, colours = segment_shades(sample)
    colours[0], nodes = GREY, np.arange(tree.leaf_count, len(shades))
    lines = [*zip(branches(tree, places, nodes), colours[shades[nodes]].tolist(), strict=True)]
    lines.append((np.array([[axis, 0], [axis, low]]), GREY))
    marks = [(low + scale[1] * y, mark) for y, mark in axis_marks()]
    lines += [(np.array([[axis - GAP / 2, y], [axis, y]]), GREY) for y, _ in marks]
    words = [(0.0, y + FONT / 3, mark) for y, mark in marks]
    blank = np.full((height, width, 3), 255, np.uint8)
    return Pane(title, blank, lines, words)


def _png(placed: list[tuple[int, int, Pane]], width: int, height: int) -> bytes:
    page = Image.new("RGB", (width, height), "white")
    font = ImageFont.truetype(str(distribution("vispy").locate_file(TYPEFACE)), FONT)
    pen = ImageDraw.Draw(page)
    for left, top, pane in placed:
        page.paste(Image.fromarray(pane.picture), (left, top))
        for points, colour in pane.lines:
            pen.line(np.add(points, (left, top)).ravel().tolist(), tuple(colour), 2)
        for x, y, text in pane.words:
            pen.text((left + x, top + y), text, "black", font, "ls")
    return _encoded(page)


def _svg(placed: list[tuple[int, int, Pane]], width: int, height: int) -> bytes:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="{FONT}">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for left, top, pane in placed:
        parts.append(f'<g transform="translate({left} {top})">')
        if not pane.lines:
            data = base64.b64encode(_encoded(Image.fromarray(pane.picture))).decode()
            size = f'width="{pane.picture.shape[1]}" height="{len(pane.picture)}"'
            parts.append(f'<image {size} xlink:href="data:image/png;base64,{data}"/>')
        for points, colour in pane.lines:
            corners = " ".join(f"{value:.2f}" for value in points.ravel())
            parts.append(f'<polyline points="{corners}" fill="none" stroke="rgb{tuple(colour)}"/>')
        parts += [f'<text x="{x}" y="{y}">{escape(text)}</text>' for x, y, text in pane.words]
        parts.append("</g>")
    return "\n".join([*parts, "</svg>"]).encode()


def _encoded(picture: Image.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
