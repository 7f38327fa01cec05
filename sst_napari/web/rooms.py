"""Joins sockets to desks: one message at a time for each desk, off the event loop."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Hashable
from contextlib import nullcontext, suppress
from pathlib import Path
from threading import Lock

from anyio import CapacityLimiter, to_thread
from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from sst_napari.errors import ConflictError, InputError
from sst_napari.web import limits, wire
from sst_napari.web.desk import Desk, Send
from sst_napari.web.messages import MESSAGES, Drag, Edit, Message
from sst_napari.web.workers import describe_error

SAVE_SECONDS, RETRY_SECONDS, BEAT_SECONDS = 0.3, 3.0, 3.0
KEEP_SECONDS = 600
"""How long a desk outlives its last tab, so that undo survives a reload."""
RELOAD, REFUSED, TOO_FAST = 4401, 4400, 4429
log = logging.getLogger(__name__)
_previewing = Lock()
"""Previews take turns, so that an edit shares the interpreter with one of them at most."""


class Room:
    """A desk, and the tabs that look at it."""

    def __init__(self, make: Callable[[Send], Desk], folder: Path) -> None:
        self.tabs: set[asyncio.Queue[bytes]] = set()
        self.left = time.monotonic()
        self._make, self._folder = make, folder
        self._desk: Desk | None = None
        self._loop = asyncio.get_running_loop()
        self._turn, self._saving = CapacityLimiter(1), CapacityLimiter(1)
        """Its own threads, so that no desk waits for another, or for the lead's requests."""
        self._saver: asyncio.Task[None] | None = None
        self._is_behind = False

    def sender(self, tab: asyncio.Queue[bytes] | None = None) -> Send:
        """Make a function that any thread can send with, to one tab or to all."""

        def deliver(message: bytes) -> None:
            for queue in self.tabs if tab is None else [tab]:
                queue.put_nowait(message)

        def send(message: bytes) -> None:
            self._loop.call_soon_threadsafe(deliver, self._without_folder(message))

        return send

    def _without_folder(self, message: bytes) -> bytes:
        """Keep the study's place on the server out of the sentences that a page is told."""
        header, parts = wire.unpack(message)
        if "text" not in header and not header.get("notices"):
            return message
        place = f"{self._folder}{os.sep}"
        header["text"] = header.get("text", "").replace(place, "")
        header["notices"] = [text.replace(place, "") for text in header.get("notices", [])]
        return wire.pack(header, **parts)

    async def handle(self, message: Message, reply: Send) -> None:
        """Have the desk act on a message, and save soon if that was an edit."""
        await to_thread.run_sync(self._handle, message, reply, limiter=self._turn)
        if isinstance(message, Edit):
            self._is_behind = True
            if self._saver is None or self._saver.done():
                self._saver = asyncio.create_task(self._keep_saving())

    def _handle(self, message: Message, reply: Send) -> None:
        try:
            self._desk = self._desk or self._make(self.sender())
            try:
                with _previewing if isinstance(message, Drag) else nullcontext():
                    self._desk.handle(message, reply)
            except ConflictError as conflict:
                self._desk.resolve(conflict)
        except Exception as error:
            is_open = self._desk is not None and self._desk.item is not None
            problem = {"type": "problem", "about": message.type, "open": is_open}
            reply(wire.pack(problem | {"text": describe_error(error)}))

    async def _keep_saving(self) -> None:
        while self._is_behind and (desk := self._desk):
            await asyncio.sleep(SAVE_SECONDS)
            self._is_behind = False
            try:
                try:
                    await to_thread.run_sync(desk.save, limiter=self._saving)
                except ConflictError as conflict:
                    await to_thread.run_sync(desk.resolve, conflict, limiter=self._turn)
            except Exception as error:
                self._is_behind = True
                self.sender()(wire.pack({"type": "unsaved", "text": describe_error(error)}))
                await asyncio.sleep(RETRY_SECONDS)

    async def close(self) -> None:
        """Save and close the desk. If saving fails, this raises and the desk stays."""

        def close() -> None:
            if self._desk is not None:
                self._desk.close()
                self._desk = None

        await to_thread.run_sync(close, limiter=self._turn)


class Rooms:
    """Every open desk of one study."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rooms: dict[Hashable, Room] = {}
        self._rate = limits.message_rate()

    def is_occupied(self, key: Hashable) -> bool:
        """Tell whether any tab looks at a desk."""
        return key in self._rooms and bool(self._rooms[key].tabs)

    async def serve(
        self,
        socket: WebSocket,
        key: Hashable,
        make: Callable[[Send], Desk],
        is_allowed: Callable[[], bool],
    ) -> None:
        """Serve a socket until it closes, or `is_allowed` turns false."""
        room = self._rooms.get(key) or self._rooms.setdefault(key, Room(make, self._folder))
        await socket.accept()
        if len(room.tabs) >= limits.TABS:
            return await socket.close(REFUSED, f"You have {limits.TABS} tabs open; close some.")
        tab: asyncio.Queue[bytes] = asyncio.Queue()
        room.tabs.add(tab)
        writer = asyncio.create_task(_write(socket, tab, is_allowed))
        try:
            with suppress(WebSocketDisconnect, RuntimeError):  # The writer may have closed it.
                await socket.close(*await self._read(socket, room, room.sender(tab), is_allowed))
        finally:
            writer.cancel()
            room.tabs.remove(tab)
            room.left = time.monotonic()

    async def _read(
        self, socket: WebSocket, room: Room, reply: Send, is_allowed: Callable[[], bool]
    ) -> tuple[int, str]:
        """Pass a socket's messages to its room, and return why it should be closed."""
        while (event := await socket.receive())["type"] == "websocket.receive":
            if not is_allowed():
                return RELOAD, ""
            if not self._rate.allows(socket.state.person):
                return TOO_FAST, "There were too many messages."
            try:
                message = MESSAGES.validate_json(event.get("text") or "")
            except ValidationError:
                return REFUSED, "The server does not know that message; reload the page."
            await room.handle(message, reply)
        raise WebSocketDisconnect

    async def tidy(self, *, everything: bool = False) -> None:
        """Close the desks that nobody has looked at for a while, or all of them."""
        for room in list(self._rooms.values()):
            if everything or (not room.tabs and time.monotonic() - room.left > KEEP_SECONDS):
                try:
                    await room.close()
                except (InputError, OSError) as error:
                    log.error("A draft is not saved: %s", error)


async def _write(
    socket: WebSocket, tab: asyncio.Queue[bytes], is_allowed: Callable[[], bool]
) -> None:
    """Send what is queued or, in a pause, a beat, by which a page knows that the line works."""
    with suppress(WebSocketDisconnect, RuntimeError):
        while True:
            message = wire.pack({"type": "beat"})
            with suppress(TimeoutError):
                async with asyncio.timeout(BEAT_SECONDS):
                    message = await tab.get()
            if not is_allowed():
                return await socket.close(RELOAD)
            await socket.send_bytes(message)
