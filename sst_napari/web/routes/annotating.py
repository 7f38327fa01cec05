"""All that an annotator can ask for."""

from dataclasses import asdict
from functools import partial
from typing import Any

from fastapi import APIRouter, HTTPException, Response, WebSocket

from sst_napari.web.desks import AHEAD, AnnotatorDesk, TourDesk
from sst_napari.web.pictures import encode_picture, picture_of
from sst_napari.web.rooms import RELOAD
from sst_napari.web.site import Asker, Packed, TheItem, TheSite
from sst_napari.web.tour import lessons, tour_scene
from sst_napari.workflow.queue import Queue

router = APIRouter(prefix="/api/annotate")


@router.get("/welcome")
def welcome(site: TheSite, person: Asker) -> dict[str, Any]:
    """Give the instructions and the tour. The first trees are prepared while they are read."""
    queue = Queue(site.study, person.name)
    pending = queue.pending()
    site.trees.prepare(pending[:AHEAD], soon=True)
    return site.basics() | {
        "name": person.name,
        "instructions": site.study.settings.instructions,
        "counts": asdict(queue.counts(len(pending))),
        "upcoming": [item.id for item in pending[:1]],
        "lessons": lessons(),
    }


@router.get("/images")
def images(site: TheSite, person: Asker) -> list[tuple[str, bool]]:
    """List the images that the annotator can jump to, with whether each is finished."""
    return [(item.id, done) for item, done in Queue(site.study, person.name).listing().items()]


@router.get("/picture")
def picture(site: TheSite, person: Asker, item: TheItem) -> Response:
    if not Queue(site.study, person.name).may_open(item):
        raise HTTPException(403, "That image is assigned to others.")
    return Packed(picture_of(item))


@router.get("/tour-picture")
def tour_picture() -> Response:
    return Packed(encode_picture(tour_scene()[0]))


@router.websocket("/desk")
async def desk(socket: WebSocket, site: TheSite, person: Asker, name: str) -> None:
    """`name` is whose page it is. Another link may since have been opened in that browser."""
    if name != person.name:
        await socket.accept()
        return await socket.close(RELOAD)
    make = partial(AnnotatorDesk, site.study, person.name, site.trees, site.models)
    await site.rooms.serve(socket, person, make, partial(site.is_allowed, socket))


@router.websocket("/tour")
async def tour(socket: WebSocket, site: TheSite, person: Asker) -> None:
    await site.rooms.serve(socket, (person, "tour"), TourDesk, partial(site.is_allowed, socket))
