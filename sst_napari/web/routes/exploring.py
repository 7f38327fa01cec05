"""The routes of the page for exploring, which is the lead's: it would help an annotator unseen."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field
from skimage import data

from sst_napari.errors import InputError
from sst_napari.io.images import LazyImage, open_images
from sst_napari.io.labels import check_same_size
from sst_napari.model.loading import SHIPPED
from sst_napari.synthetic import scene
from sst_napari.web.exploring import Exploration
from sst_napari.web.messages import Strict
from sst_napari.web.pictures import check_size, encode_picture
from sst_napari.web.site import Packed, Site, TheItem, TheSite
from sst_napari.web.uploads import receive
from sst_napari.workflow.bias_slider import BIAS_RANGE
from sst_napari.workflow.dropped_labels import read_truth_file
from sst_napari.workflow.figures import Name, write_figure

router = APIRouter(prefix="/api")
Position = Annotated[int, Query(ge=0)]
Count = Annotated[int | None, Query(ge=0)]
Bias = Annotated[float, Query(ge=-BIAS_RANGE, le=BIAS_RANGE)]


class Sample(Strict):
    name: Literal["photo", "scene"]


class Prediction(Strict):
    model: str | None


class Swapping(Strict):
    position: Annotated[int, Field(ge=0)]
    guided: bool
    count: Annotated[int, Field(ge=1, le=100)] = 1
    nodes: tuple[int, int] | None = None


async def _exploration(site: TheSite, key: str) -> Exploration:
    return site.explorations[key]


TheExploration = Annotated[Exploration, Depends(_exploration)]


def _of_plane(name: str, image: LazyImage, index: tuple[int, ...]) -> Exploration:
    check_size(name, image.shape)
    plane = image.read(index)
    return Exploration(name, plane, image.channel_names, encode_picture(plane, image))


@router.post("/explore/sample")
def open_sample(site: TheSite, sample: Sample) -> dict[str, Any]:
    picture, truths = (data.coffee(), {}) if sample.name == "photo" else scene()
    name = "Coffee" if sample.name == "photo" else "Generated scene"
    return site.explorations.add(Exploration(name, picture, (), encode_picture(picture), truths))


@router.post("/explore/item")
def open_item(site: TheSite, item: TheItem) -> dict[str, Any]:
    """Open a study's image, with its annotations as truths. Of a volume, the middle plane."""
    plane, middle = item.planes()[item.depth // 2], item.depth // 2 if item.is_volume else ...
    own = _of_plane(plane.id, plane.open(), plane.plane)
    own.add_truths({name: labels[middle] for name, labels in site.lead.annotations(item).items()})
    return site.explorations.add(own)


@router.put("/uploads/explore")
async def open_upload(site: TheSite, request: Request, name: str) -> dict[str, Any]:
    """Of a file with several planes, the middle one of its first scene, whose name says so."""

    def read(path: Path) -> Exploration:
        images = open_images(path)
        planes, scenes = images[0].planes(), len(images)
        title = name if scenes == 1 else f"{name}, scene 1 of {scenes}"
        if len(planes) > 1:
            title += f", plane {len(planes) // 2 + 1} of {len(planes)}"
        return _of_plane(title, images[0], planes[len(planes) // 2])

    with site.uploads.scratch() as folder:
        path = await receive(request, folder, name)
        return site.explorations.add(await to_thread.run_sync(read, path))


@router.put("/uploads/truth")
async def add_truth(site: TheSite, own: TheExploration, request: Request, name: str) -> None:
    def read(path: Path) -> None:
        is_bsds = path.suffix.lower() == ".mat"
        found = read_truth_file(path)
        for labels in found.values():
            check_same_size(labels, path, own.plane.shape, own.name)
        own.add_truths({f"{path.stem}: {k}" if is_bsds else k: v for k, v in found.items()})

    with site.uploads.scratch() as folder:
        path = await receive(request, folder, name)
        await to_thread.run_sync(read, path)


@router.get("/explore/picture")
async def picture(own: TheExploration) -> Response:
    return Packed(own.picture)


@router.get("/explore/truths")
def truths(own: TheExploration) -> Response:
    return Packed(own.coloured_truths())


@router.post("/explore/predict")
def predict(site: TheSite, own: TheExploration, asked: Prediction) -> Response:
    model = asked.model
    if model is not None and model not in site.model_names():
        raise InputError(f"There is no model '{model}'; choose one of the list.")
    if model is not None and model not in SHIPPED:
        model = str(site.study.folder / model)
    return Packed(site.explorations.predict(own, model))


@router.get("/explore/progress")
async def progress(own: TheExploration) -> tuple[str, float]:
    return own.progress


@router.get("/explore/structure")
def structure(own: TheExploration, position: Position) -> Response:
    return Packed(own.structure(position))


@router.get("/explore/draw")
def draw(
    own: TheExploration,
    bias: Bias,
    position: Count = None,
    seed: Count = None,
) -> Response:
    return Packed(own.sample(position, bias, seed))


@router.get("/explore/scores")
def scores(own: TheExploration, position: Position, bias: Bias) -> Response:
    return Packed(own.scores(position, bias))


@router.post("/explore/swap")
def swap(own: TheExploration, asked: Swapping) -> dict[str, Any]:
    return own.swap(asked.position, asked.guided, asked.count, asked.nodes)


@router.get("/explore/tree")
def tree_file(site: TheSite, own: TheExploration, position: Position, bias: Bias) -> Response:
    return _file(site, "tree.npz", own.tree(position).with_bias(bias).save)


@router.get("/explore/figure")
def figure(
    site: TheSite,
    own: TheExploration,
    name: Name,
    kind: Literal["png", "svg"],
    bias: Bias,
    position: Count = None,
    seed: Count = None,
) -> Response:
    drawn = own.figure(name, position, bias, seed)
    return _file(site, f"{name}.{kind}", partial(write_figure, drawn))


def _file(site: Site, name: str, write: Callable[[Path], object]) -> Response:
    with site.uploads.scratch() as folder:
        write(folder / name)
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Packed((folder / name).read_bytes(), headers=headers)
