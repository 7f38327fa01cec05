"""What the routes of one server share."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Response
from starlette.requests import HTTPConnection
from starlette.websockets import WebSocket

from sst_napari.model.loading import SHIPPED
from sst_napari.pictures import DISTINCT, PALETTE, map_colours
from sst_napari.study.items import Item
from sst_napari.study.study import Study
from sst_napari.web import limits
from sst_napari.web.access import Access, Person
from sst_napari.web.exploring import Explorations
from sst_napari.web.guard import Cookies
from sst_napari.web.reviewing import Reviewer
from sst_napari.web.rooms import Rooms
from sst_napari.web.training import Trainer
from sst_napari.web.trees import Trees
from sst_napari.web.uploads import Uploads
from sst_napari.web.workers import Worker
from sst_napari.workflow.lead import Lead
from sst_napari.workflow.tools import TOOLS, Tool

PREPARED_AT_START = 200
"""So many images have their trees made before anyone asks."""


class Site:
    """One study, as it is served at one address."""

    def __init__(
        self, folder: Path, address: str, *, scheduler: str | None = None, is_demo: bool = False
    ) -> None:
        self.study, self.address, self.is_demo = Study(folder), address, is_demo
        self.lead, self.access = Lead(self.study), Access(folder)
        self.cookies = Cookies(self.access, address)
        self.uploads = Uploads(self.access.id)
        self.rooms = Rooms(self.study.folder)
        self.models = Worker()
        self.trees = Trees(self.study, self.models, scheduler)
        self.explorations = Explorations(self.models)
        self.reviewer = Reviewer(self.lead)
        self.trainer = Trainer(self.study, scheduler, self.prepare_again)

    def prepare_again(self) -> None:
        """Work ahead on the images, with the model that the study has now."""
        self.trees.forget()
        self.prepare()

    def prepare(self) -> None:
        """Work ahead on the images that nobody has finished often enough."""
        needed, files = self.study.settings.annotators_per_image, self.study.label_files()
        wanted = [item for item, own in files.items() if len(own) < needed]
        self.trees.prepare(wanted[:PREPARED_AT_START])

    def close(self) -> None:
        """Stop all other processes, and delete what was half uploaded."""
        for part in (self.trees, self.models, self.reviewer, self.trainer, self.uploads):
            part.close()

    def model_names(self) -> list[str]:
        """List the models that a page may choose: no path is taken from a request."""
        own = sorted((self.study.folder / "models").glob("*/model.json"))
        names = [f"models/{path.parent.name}" for path in own]
        return list(dict.fromkeys([*SHIPPED, *names, self.study.settings.model]))

    def is_allowed(self, socket: WebSocket) -> bool:
        """Tell whether the token that opened a socket is still valid."""
        return self.cookies.holder(socket, socket.state.person.role) is not None

    def basics(self) -> dict[str, Any]:
        """Give what every page needs: the study's name, the tools, the colours and the limits."""
        return {
            "id": self.access.id,
            "study": self.study.name,
            "tools": [_described(tool) for tool in TOOLS.values()],
            "palettes": {
                "labels": (255 * PALETTE).round().astype(int).tolist(),
                "distinct": DISTINCT,
                "heat": map_colours(256).tolist(),
            },
            "limits": {
                "points": limits.STROKE_POINTS,
                "radius": limits.BRUSH_RADIUS,
                "comment": limits.COMMENT_LENGTH,
                "message": limits.MESSAGE_BYTES,
                "upload": limits.UPLOAD_BYTES,
            },
        }


def _described(tool: Tool) -> dict[str, Any]:
    derived = {"title": tool.title, "icon": tool.icon, "may_overshoot": tool.may_overshoot}
    return asdict(tool) | derived


class Packed(Response):
    """A message of `wire`, as a route's answer."""

    media_type = "application/octet-stream"


async def _site(connection: HTTPConnection) -> Site:
    site: Site = connection.app.state.site
    return site


async def _person(connection: HTTPConnection) -> Person:
    person: Person = connection.state.person
    return person


TheSite = Annotated[Site, Depends(_site)]
Asker = Annotated[Person, Depends(_person)]


def _item(site: TheSite, item: str) -> Item:
    return site.study.item(item)


TheItem = Annotated[Item, Depends(_item)]
"""The study's image that the query names as `item`. No path is ever taken from a request."""
