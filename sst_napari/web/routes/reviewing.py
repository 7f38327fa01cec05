"""The lead's routes to the annotations themselves."""

import json
import shutil
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated, Any

from fastapi import APIRouter, Response, WebSocket
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.background import BackgroundTask

from sst_napari.web import limits, wire
from sst_napari.web.desks import ConsensusDesk
from sst_napari.web.messages import Strict
from sst_napari.web.pictures import check_size
from sst_napari.web.reviewing import Download
from sst_napari.web.site import Packed, TheItem, TheSite
from sst_napari.workflow.overview import read_versions

router = APIRouter(prefix="/api")
NOTES_SHOWN = 5


class Whose(Strict):
    annotator: str


class Return(Whose):
    comment: Annotated[str, Field(max_length=limits.COMMENT_LENGTH)]


@router.get("/agreement")
def agreement(site: TheSite) -> dict[str, Any]:
    return site.reviewer.agreement()


@router.get("/review")
def review(site: TheSite, item: TheItem) -> Response:
    """Give an image's annotations, its consensus, and the map of where the annotators differ."""
    check_size(item.id, item.shape())
    _, truths, consensus, disagreement = read_versions(site.lead, item)
    files = site.study.files_of(item)
    shown = {f"version {name}": colours for name, colours in truths.items()}
    others = {"consensus": consensus, "disagreement": disagreement}
    parts = {name: wire.encode_labels(x) for name, x in (shown | others).items() if x is not None}
    kept = {"seconds", "gestures", "strokes", "start"}
    records = [{"name": name} | files[name].record().model_dump(include=kept) for name in truths]
    return Packed(wire.pack({"versions": records}, **parts))


@router.post("/review/return")
def send_back(site: TheSite, item: TheItem, asked: Return) -> None:
    site.lead.send_back(item, asked.annotator, asked.comment)


@router.post("/review/dismiss")
def dismiss_flag(site: TheSite, item: TheItem, whose: Whose) -> None:
    site.lead.dismiss_flag(item, whose.annotator)


@router.post("/review/take")
def take_as_consensus(site: TheSite, item: TheItem, whose: Whose) -> None:
    site.lead.take_as_consensus(item, whose.annotator)


@router.websocket("/consensus")
async def consensus(socket: WebSocket, site: TheSite, item: TheItem) -> None:
    make = partial(ConsensusDesk, site.lead, item, site.trees)
    await site.rooms.serve(socket, item, make, partial(site.is_allowed, socket))


@router.get("/download")
def download(site: TheSite, kind: Download) -> Response:
    """Send a report, a table or an export, with the first remarks on it as JSON in `X-Notes`."""
    folder = Path(mkdtemp())
    try:
        path, notes = site.reviewer.download(kind, folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    headers = {"X-Notes": json.dumps([note[:300] for note in notes[:NOTES_SHOWN]])}
    tidy = BackgroundTask(shutil.rmtree, folder)
    return FileResponse(path, headers=headers, filename=path.name, background=tidy)
