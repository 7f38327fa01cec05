"""The pages, and the way in."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from sst_napari.web.guard import JOIN, NO_TOKEN
from sst_napari.web.messages import Strict
from sst_napari.web.pages import page
from sst_napari.web.site import Asker, TheSite

router = APIRouter()


class Joining(Strict):
    token: str


@router.get("/join")
async def join_page() -> Response:
    return page("join")


@router.post(JOIN)
async def join(site: TheSite, joining: Joining, response: Response) -> dict[str, str]:
    """Trade a link's token for a cookie, and name the page to go to."""
    if (person := site.access.holder(joining.token)) is None:
        raise HTTPException(401, NO_TOKEN)
    site.cookies.give(response, person.role, joining.token)
    return {"page": "./" if person.role == "lead" else "annotate"}


@router.get("/")
async def home(person: Asker) -> Response:
    is_lead = person.role == "lead"
    return page("lead") if is_lead else RedirectResponse("annotate")


@router.get("/annotate")
async def annotate_page() -> Response:
    return page("annotate")


@router.get("/consensus")
async def consensus_page() -> Response:
    return page("consensus")
