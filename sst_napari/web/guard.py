"""Settles who is asking, before any route runs. A path that is not named here is the lead's."""

from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sst_napari.web import limits
from sst_napari.web.access import Access, Person, Role
from sst_napari.web.address import LOOPBACK_NAMES
from sst_napari.web.pages import page

STATIC = Path(__file__).parent / "static"
JOIN = "/api/join"
"""Takes its token from the body, and trades it for a cookie."""
COOKIE_DAYS = 90
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; object-src 'none'; base-uri 'none'; "
        "frame-ancestors 'none'; form-action 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
NO_TOKEN = "This link is not valid, or no longer; ask the study's lead for a new one."
TOO_FAST = "There were too many requests; wait a few seconds."


def roles_for(path: str) -> tuple[Role, ...]:
    """List who may ask for a path. Nobody is listed for the static files, which are anyone's."""
    if path == "/join" or path.startswith("/static/"):
        return ()
    if path == "/annotate" or path.startswith("/api/annotate/"):
        return ("annotator",)
    return ("lead", "annotator") if path == "/" else ("lead",)


class Cookies:
    """One cookie a role, so that a lead can try an annotator's link in the same browser."""

    def __init__(self, access: Access, address: str) -> None:
        self.access, self._url = access, urlsplit(address)

    def _name(self, role: Role) -> str:
        return f"sst-{self.access.id}-{role}"  # Browsers share cookies between ports.

    def holder(self, connection: HTTPConnection, role: Role) -> Person | None:
        """Find who a request's cookie for a role belongs to, as of now."""
        person = self.access.holder(connection.cookies.get(self._name(role), ""))
        return person if person and person.role == role else None

    def give(self, response: Response, role: Role, token: str) -> None:
        """Have the browser keep a token where scripts cannot read it."""
        response.set_cookie(
            self._name(role),
            token,
            max_age=COOKIE_DAYS * 86400,
            path=self._url.path or "/",
            secure=self._url.scheme == "https",
            httponly=True,
            samesite="strict",
        )


class Guard:
    """Checks Host, Origin, token, rate and size, and puts the person in the request's state."""

    def __init__(self, app: ASGIApp, cookies: Cookies, address: str) -> None:
        self.app, self.cookies, self._url = app, cookies, urlsplit(address)
        self._requests, self._strangers = limits.request_rate(), limits.stranger_rate()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        connection = HTTPConnection(scope)
        if refusal := self._refusal(connection):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": 1008})
            status, reason = refusal
            response: Response = JSONResponse({"detail": reason}, status)
            if status == 401 and not scope["path"].startswith("/api/"):
                response = page("join", status)
            return await response(scope, receive, send_with_headers)
        is_upload = scope.get("method") == "PUT" and scope["path"].startswith("/api/uploads/")
        size = limits.UPLOAD_BYTES if is_upload else limits.REQUEST_BYTES
        await RequestBodyLimitMiddleware(self.app, size)(scope, receive, send_with_headers)

    def _refusal(self, connection: HTTPConnection) -> tuple[int, str] | None:
        host, path = connection.headers.get("host", ""), connection.scope["path"]
        name = host.rpartition("]")[0][1:] if host.startswith("[") else host.partition(":")[0]
        if name.lower() not in (*LOOPBACK_NAMES, self._url.hostname):
            return 400, "The server does not answer to this name; start it with --url or --proxy."
        own = (f"{self._url.scheme}://{place}" for place in (host, self._url.netloc))
        if connection.headers.get("origin") not in (None, *own):
            return 403, "Another site made this request, so it is refused."
        roles = roles_for(path)
        if not roles:
            return None
        people = filter(None, (self.cookies.holder(connection, role) for role in roles))
        if person := next(people, None):
            connection.state.person = person
            return None if self._requests.allows(person) else (429, TOO_FAST)
        if path == JOIN:
            return None  # A limit here would let a stranger lock people out.
        if not self._strangers.allows(None):
            return 429, TOO_FAST
        if self.cookies.holder(connection, "annotator"):
            return 403, "Only the study's lead may do this."
        return 401, NO_TOKEN
