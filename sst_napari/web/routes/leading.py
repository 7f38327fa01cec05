"""The lead's routes for the study as a whole: its state, people, settings and images."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from sst_napari.errors import InputError
from sst_napari.io.layout import ANNOTATIONS, DRAFTS
from sst_napari.study.documents import Role
from sst_napari.web import limits
from sst_napari.web.access import Person, link
from sst_napari.web.messages import Strict
from sst_napari.web.pictures import picture_of, thumbnail_of
from sst_napari.web.site import Packed, TheItem, TheSite
from sst_napari.web.uploads import receive
from sst_napari.workflow.classes import ClassList
from sst_napari.workflow.creating import choose_for_study

router = APIRouter(prefix="/api")
Name = Annotated[str, Field(max_length=200)]
Batch = Annotated[int, Query(ge=0, lt=2**53)]


class Named(Strict):
    name: Name


class SettingsChange(Strict):
    """Only what is given changes, so that a colleague's change to another setting stays."""

    name: Name = ""
    instructions: Annotated[str, Field(max_length=limits.INSTRUCTIONS_LENGTH)] = ""
    annotators_per_image: int = 3
    model: str = ""
    start: str = ""
    unassisted_share: float = 0
    volumes: bool = False


class ClassChange(Named):
    action: Literal["add", "remove", "recolour"]
    colour: str = ""


class Assignment(Strict):
    items: list[str]
    annotators: list[Name]


class RoleChange(Strict):
    role: Role | None


@router.get("/study")
def study(site: TheSite) -> dict[str, Any]:
    settings, classes = site.study.settings, ClassList(site.study)
    return site.basics() | {
        "is_demo": site.is_demo,
        "folder": site.study.folder,
        "settings": settings.model_dump(include=set(SettingsChange.model_fields)),
        "classes": list(zip(classes.names, classes.colours(), strict=True)),
        "models": site.model_names(),
    }


@router.get("/status")
def status(site: TheSite) -> dict[str, Any]:
    now, invited = site.lead.status(), site.access.invited()
    people = [
        asdict(person)
        | {
            "median_seconds": person.median_seconds,
            "check_score": person.check_score,
            "has_link": invited.get(name),
            "is_online": site.rooms.is_occupied(Person("annotator", name)),
        }
        for name, person in now.annotators.items()
    ]
    return {
        "annotations": now.annotations,
        "needed": now.needed,
        "per_day": now.per_day,
        "problems": now.problems,
        "people": people,
        "images": [vars(image) for image in now.images.values()],
    }


@router.post("/people/invite")
def invite(site: TheSite, person: Named) -> dict[str, str]:
    """Make a link, which replaces any that the person had."""
    name = site.lead.add_annotator(person.name)
    return {"name": name, "link": link(site.address, site.access.invite(name))}


@router.post("/people/revoke")
def revoke(site: TheSite, person: Named) -> None:
    site.access.revoke(person.name)


@router.post("/people/me")
def own_annotator(site: TheSite, request: Request) -> dict[str, str | None]:
    """Name the annotator whose link this browser has opened, if any."""
    person = site.cookies.holder(request, "annotator")
    return {"name": person.name if person else None}


@router.post("/people/lead")
def replace_own_link(site: TheSite, response: Response) -> dict[str, str]:
    """End all the lead's links, and keep this browser in with a new one."""
    token = site.access.invite_lead(replace=True)
    site.cookies.give(response, "lead", token)
    return {"link": link(site.address, token)}


@router.post("/settings")
def change_settings(site: TheSite, change: SettingsChange) -> None:
    changes = change.model_dump(exclude_unset=True)
    if "model" in changes and change.model not in site.model_names():
        raise InputError(f"There is no model '{change.model}'; choose one of the list.")
    if "volumes" in changes and any(
        any(site.study.labelled(k).values()) for k in (ANNOTATIONS, DRAFTS)
    ):
        raise InputError("Work has begun on this study's stacks as they are; make a new study.")
    site.study.configure(**changes)
    if changes.keys() & {"model", "volumes"}:
        site.prepare_again()


@router.post("/classes")
def change_classes(site: TheSite, change: ClassChange) -> None:
    classes = ClassList(site.study)
    if change.action == "recolour":
        classes.recolour(change.name, change.colour)
    else:
        (classes.add if change.action == "add" else classes.remove)(change.name)


@router.put("/uploads/image")
async def upload_image(site: TheSite, request: Request, batch: Batch, name: str) -> None:
    await receive(request, site.uploads.batch(batch), name)


@router.post("/images/add")
def add_images(site: TheSite, batch: Batch) -> dict[str, Any]:
    """Add a batch of uploads, and begin on their trees. A new study first gets its model."""
    study, (added, notes) = site.study, site.uploads.add_batch(batch, site.lead)
    is_new = "model" not in study.settings.model_fields_set and not any(study.labelled().values())
    if added and is_new:
        choice = site.models.call(choose_for_study, study)
        study.configure(model=choice.model)
        notes.append(choice.summary())
    site.prepare_again()
    return {"added": added, "notes": notes}


@router.post("/images/assign")
def assign(site: TheSite, assignment: Assignment) -> None:
    site.lead.assign([site.study.item(name) for name in assignment.items], assignment.annotators)


@router.post("/images/role")
def set_role(site: TheSite, item: TheItem, change: RoleChange) -> None:
    site.lead.set_role(item, change.role)


@router.get("/picture")
def picture(item: TheItem) -> Response:
    return Packed(picture_of(item))


@router.get("/thumbnail")
def thumbnail(item: TheItem) -> Response:
    headers = {"Cache-Control": "private, max-age=600"}
    return Response(thumbnail_of(item), headers=headers, media_type="image/jpeg")


@router.get("/training")
async def training(site: TheSite) -> dict[str, Any]:
    return site.trainer.state


@router.post("/training/start")
async def start_training(site: TheSite) -> None:
    site.trainer.start()


@router.post("/training/stop")
def stop_training(site: TheSite) -> None:
    site.trainer.close()
