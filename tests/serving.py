"""A real server on loopback, and people who use it: in Chromium, or as a bare socket."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx2
import numpy as np
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

from sst_napari.study.study import Study
from sst_napari.web import wire
from sst_napari.web.access import Access, link
from sst_napari.workflow.lead import Lead

PATIENCE = 300
"""Seconds. It is only ever used up by a failure."""
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


class Server:
    """`sst-napari serve` in a process of its own, which can be killed and started again."""

    def __init__(self, study, log, *options):
        self.study, self.log, self.options, self.port = study, log, options, 0
        self.start()

    def start(self):
        command = [sys.executable, "-m", "sst_napari", "serve", "--port", str(self.port)]
        command += [*([str(self.study)] if self.study else []), *self.options]
        with self.log.open("a") as errors:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=errors, text=True
            )
        found = next(
            filter(None, (re.search(r"\S+:(\d+)/join#\S+", x) for x in self.process.stdout)), None
        )
        assert found, self.log.read_text()
        self.lead_link, self.port = found[0], int(found[1])
        self.address = self.lead_link.partition("/join")[0]

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def invite(self, name):
        return link(
            self.address, Access(self.study).invite(Lead(Study(self.study)).add_annotator(name))
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Desk:
    """An annotator's page without the browser. It keeps the labels as the messages give them."""

    def __init__(self, send, receive, page="page"):
        self._send, self._receive, self.page, self.number = send, receive, page, 0
        self.opened, self.labels, self.traffic = None, None, 0

    @staticmethod
    def route(name):
        return f"/api/annotate/desk?name={quote(name)}"

    def send(self, kind, **fields):
        about = {} if kind in ("resume", "back") else {"item": self.opened["item"]}
        message = json.dumps({"type": kind} | about | fields)
        self.traffic += len(message)
        self._send(message)

    def wait(self, *kinds):
        """Take messages until one of these kinds comes, and return it."""
        while True:
            message = self._receive()
            self.traffic += len(message)
            header, parts = wire.unpack(message)
            if header["type"] == "opened":
                self.opened = header
                self.labels = np.zeros(header["shape"], np.int32) if header["item"] else None
            runs = parts.get("segments") or (header.get("layer") == "segments" and parts["runs"])
            if runs:
                rows = wire.as_rows(self.labels)
                wire.put_runs(rows, wire.decode_runs(runs, rows.shape))
            if header["type"] in kinds:
                return header | {"parts": parts}
            assert header["type"] not in ("problem", "unapplied") or "changed" in kinds, header

    def go(self, kind="resume"):
        self.send(kind)
        return self.wait("opened", "feedback")

    def edit(self, tool, *points, **fields):
        self.number += 1
        numbered = {"page": self.page, "number": self.number, "tool": tool, "points": points}
        self.send("edit", **numbered | fields)
        return self.wait("changed", "unapplied")


@contextmanager
def desk_at(server, name):
    """Invite someone, and connect as their page would."""
    token = server.invite(name).partition("#")[2]
    joined = httpx2.post(
        f"{server.address}/api/join", json={"token": token}, timeout=PATIENCE, trust_env=False
    )
    cookie = {"Cookie": joined.headers["set-cookie"].partition(";")[0]}
    address = server.address.replace("http", "ws") + Desk.route(name)
    with connect(
        address, additional_headers=cookie, proxy=None, max_size=None, open_timeout=PATIENCE
    ) as socket:
        yield Desk(socket.send, lambda: socket.recv(PATIENCE))


@contextmanager
def chromium():
    """The Chromium on the PATH, or in CHROMIUM."""
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    assert program, "These tests need Chromium; install it, or set CHROMIUM to its path."
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET.split())
        yield browser
        browser.close()


class Tab:
    """One tab of a browser. Points are pixels of a picture that is fitted to the screen."""

    def __init__(self, context, address, shape=None):
        self.page, self.shape, self.errors = context.new_page(), shape, []
        self.page.set_default_timeout(1000 * PATIENCE)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(address)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).last.click()

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def is_saved(self):
        expect(self.page.get_by_text("Saved", exact=True)).to_be_visible()

    def start(self):
        self.press("Start")
        expect(self.button("Finish")).to_be_enabled()
        return self

    @property
    def item(self):
        return self.page.locator(".top .title b").inner_text()

    def at(self, point, margin=12):
        box = self.page.locator(".viewer > canvas").filter(visible=True).first.bounding_box()
        size = np.array([box["height"], box["width"]])
        scale = min((size - 2 * margin) / self.shape)
        y, x = size / 2 + scale * (np.add(point, 0.5) - np.divide(self.shape, 2))
        return box["x"] + x, box["y"] + y

    def click(self, point):
        self.page.mouse.click(*self.at(point))

    def drag(self, *points, release=True, margin=12):
        places, mouse = [self.at(point, margin) for point in points], self.page.mouse
        mouse.move(*places[0])
        mouse.down()
        for place in places[1:]:
            mouse.move(*place, steps=3)
        if release:
            mouse.up()

    def shows(self, point, is_right):
        """Wait until the canvas has the right colour at a pixel, and return it."""
        deadline = time.monotonic() + PATIENCE
        while not is_right(colour := self.colour(point)):
            assert time.monotonic() < deadline, colour
        return colour

    def colour(self, point):
        """What the canvas shows at a pixel of the picture, once it has been drawn."""
        return (
            self.page.locator(".viewer > canvas")
            .filter(visible=True)
            .first.evaluate(
                """async (canvas, [x, y]) => {
                await new Promise(requestAnimationFrame);
                const box = canvas.getBoundingClientRect();
                const at = [x - box.left, y - box.top].map((place) => place * devicePixelRatio);
                return [...canvas.getContext("2d").getImageData(...at, 1, 1).data];
            }""",
                self.at(point),
            )
        )
