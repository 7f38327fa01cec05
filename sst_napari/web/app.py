"""The application: routes behind the guard, and what runs beside them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Thread

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from sst_napari.errors import InputError
from sst_napari.web.desks import warm_up
from sst_napari.web.guard import STATIC, Guard
from sst_napari.web.routes import annotating, exploring, leading, pages, reviewing
from sst_napari.web.site import Site
from sst_napari.web.workers import describe_error

TIDY_SECONDS = 60
ROUTERS = [module.router for module in (pages, annotating, leading, reviewing, exploring)]


def create_app(site: Site) -> FastAPI:
    """Make the ASGI application that serves a site."""
    app = FastAPI(lifespan=_lifespan, openapi_url=None, redirect_slashes=False)
    app.state.site = site
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", _Static(directory=STATIC))
    app.add_middleware(Guard, cookies=site.cookies, address=site.address)
    for kind in (InputError, OSError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    return app


class _Static(StaticFiles):
    """Files that a browser keeps, and checks again before each use."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        if path.endswith(".js"):  # Windows may have another type on record, which a module refuses.
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        finding = error.errors()[0]
        text = f"'{finding['loc'][-1]}' is not valid ({finding['msg']}); correct it."
        return JSONResponse({"detail": text}, 422)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    status = 400 if isinstance(error, InputError) else 500
    return JSONResponse({"detail": describe_error(error)}, status)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    site: Site = app.state.site

    async def keep_tidy() -> None:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            await site.rooms.tidy()

    for job in (site.prepare, warm_up):
        Thread(target=job, daemon=True).start()
    tidying = asyncio.create_task(keep_tidy())
    try:
        yield
    finally:
        tidying.cancel()
        site.close()
        await site.rooms.tidy(everything=True)
