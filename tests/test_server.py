"""The server through a client: who may ask what, its limits, and what edits do to the files."""

import errno
import io
import json
import re
import zipfile
from base64 import b64encode
from contextlib import ExitStack

import numpy as np
import pytest
import tifffile
from fastapi.routing import APIWebSocketRoute
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from making import grid_trees, save, scene_study
from PIL import Image
from serving import Desk
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from typer.testing import CliRunner

import sst_napari as sst
from sst_napari.cli.app import app as commands
from sst_napari.io.layout import CLASS_MAPS, DRAFTS
from sst_napari.study.slots import Slot
from sst_napari.web import limits, rooms, wire
from sst_napari.web.address import Listening
from sst_napari.web.app import ROUTERS, create_app
from sst_napari.web.guard import STATIC
from sst_napari.web.site import Site
from sst_napari.web.trees import Trees
from sst_napari.web.workers import Worker
from sst_napari.workflow.annotator import Annotator
from sst_napari.workflow.tools import TOOLS

ADDRESS = "http://localhost:8765"
ROUTES = [route for router in ROUTERS for route in router.routes]


class Served:
    """A study behind the application, with trees that need no model."""

    def __init__(self, folder, stack, address=ADDRESS):
        self.site = Site(folder, address)
        self.study, self.stack = self.site.study, stack
        self.client = stack.enter_context(
            TestClient(create_app(self.site), address, follow_redirects=False)
        )
        self.lead = self.join(self.site.access.invite_lead(replace=False))

    def join(self, token):
        cookie = self.client.post("/api/join", json={"token": token}).headers["set-cookie"]
        self.client.cookies.clear()
        return {"Cookie": cookie.partition(";")[0]}

    def ask(self, route, body=None, **query):
        method = "GET" if body is None else "POST"
        return self.client.request(
            method, f"/api/{route}", json=body, params=query, headers=self.lead
        )

    def invite(self, name):
        return self.join(self.ask("people/invite", {"name": name}).json()["link"].partition("#")[2])

    def socket(self, route, headers):
        return self.client.websocket_connect(f"ws://localhost:8765{route}", headers=dict(headers))

    def desk(self, name, cookie=None, page="page"):
        socket = self.stack.enter_context(
            self.socket(Desk.route(name), cookie or self.invite(name))
        )
        desk = Desk(socket.send_text, socket.receive_bytes, page)
        desk.go()
        return desk

    def upload(self, kind, name, content):
        return self.client.put(
            f"/api/uploads/{kind}",
            params={"name": name, "batch": 1},
            content=content,
            headers=self.lead,
        )


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr(Trees, "__call__", lambda self, *arguments: grid_trees(*arguments))
    monkeypatch.setattr(Trees, "prepare", lambda *_, **__: None)
    monkeypatch.setattr(Worker, "call", lambda self, f, *values, **_: f(*values, lambda *_: None))
    monkeypatch.setattr("sst_napari.web.app.warm_up", lambda: None)
    monkeypatch.setattr(rooms, "SAVE_SECONDS", 0)
    monkeypatch.setattr(rooms, "RETRY_SECONDS", 0.01)
    with ExitStack() as stack:

        def start(images=2, annotators=(), address=ADDRESS, **settings):
            scene_study(tmp_path / "study", images, annotators, start="superpixels", **settings)
            return Served(tmp_path / "study", stack, address)

        yield start


def png(array):
    Image.fromarray(array).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def stored(desk):
    """Wait until the desk's last edit is on disk."""
    while all(own.get(desk.page) != desk.number for own in desk.wait("saved")["applied"].values()):
        pass


def test_every_route_refuses_strangers_and_keeps_annotators_to_their_own(serve):
    served = serve(annotators=["bo"])
    revoked, annotator = served.invite("eve"), served.invite("ana")
    served.ask("people/revoke", {"name": "eve"})
    lead_name = served.lead["Cookie"].partition("=")[0]
    promoted = {"Cookie": f"{lead_name}={annotator['Cookie'].partition('=')[2]}"}
    reached = {"none": set(), "revoked": set(), "promoted": set(), "annotator": set()}
    for who, headers in zip(reached, ({}, revoked, promoted, annotator), strict=True):
        for route in ROUTES:
            url = f"{route.path}?item=scene0&name=ana&kind=png"
            if isinstance(route, APIWebSocketRoute):
                try:
                    with served.socket(url, headers):
                        reached[who].add(route.path)
                except WebSocketDisconnect:
                    pass
            else:
                (method,) = route.methods
                answer = served.client.request(
                    method, url, headers=headers, json={"token": "guess"}
                )
                if answer.status_code not in (401, 403, 429):
                    reached[who].add(route.path)
    assert len(ROUTES) > 40
    assert reached["none"] == reached["revoked"] == reached["promoted"] == {"/join"}
    names = ("welcome", "images", "picture", "tour-picture", "desk", "tour")
    own = {f"/api/annotate/{name}" for name in names}
    assert reached["annotator"] == {"/", "/join", "/annotate", *own}


def test_no_request_reaches_a_file_that_is_not_the_annotators(serve, tmp_path):
    served = serve(annotators=["bo"])
    ana = served.invite("ana")
    save(tmp_path / "secret.png", np.zeros((4, 4), np.uint8))
    served.ask("images/assign", {"items": ["scene1"], "annotators": ["bo"]})
    for item in ("../annotations/bo/scene0", str(tmp_path / "secret.png"), "scene1"):
        assert served.client.get(
            "/api/annotate/picture", params={"item": item}, headers=ana
        ).is_client_error
    for path in ("/static/%2e%2e/access.py", "/static/..%2f..%2fweb/access.py", "/docs"):
        assert served.client.get(path, headers=ana).is_client_error
    desk = served.desk("ana", ana)
    assert desk.edit("brush", (5, 5), item="scene1")["type"] == "unapplied"
    assert desk.edit("take", (5, 5), name="bo")["parts"]["runs"] == b""
    assert len(np.unique(desk.labels)) == 4


def test_host_and_origin_are_checked_and_the_cookie_is_closed_to_scripts(serve):
    served = serve(address="https://labels.example.org")
    token = served.site.access.invite_lead(replace=False)
    cookie = served.client.post("/api/join", json={"token": token}).headers["set-cookie"].lower()
    assert all(part in cookie for part in ("httponly", "samesite=strict", "secure"))
    for headers, status in (
        ({"Origin": "https://labels.example.org"}, 200),
        ({"Origin": "https://labels.example.org:444"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example.org"}, 400),
    ):
        assert served.client.get("/api/status", headers=headers).status_code == status
    with (
        pytest.raises(WebSocketDisconnect),
        served.socket("/api/consensus?item=scene0", served.lead | {"Origin": "http://localhost:1"}),
    ):
        pass
    files = [path for path in served.study.folder.parent.rglob("*") if path.is_file()]
    assert not any(
        token.encode() in path.read_bytes() for path in [*files, served.site.access.path]
    )


def test_links_from_the_command_line_work_at_once_and_replace_earlier_ones(serve):
    served = serve()

    def run(*words):
        arguments = ["invite", str(served.study.folder), *words]
        return CliRunner().invoke(commands, arguments, catch_exceptions=False).output.strip()

    link = run("Zoë", "--url", "https://example.org/study/")
    assert re.fullmatch(r"https://example.org/study/join#[\w-]{43}", link)
    desk = served.desk("Zoë", served.join(link.partition("#")[2]))
    second = served.join(run("Zoë").partition("#")[2])
    with pytest.raises(WebSocketDisconnect):
        desk.edit("brush", (5, 5))
    assert not served.desk("Zoë", second).opened["layers"]["segments"]["undo"]
    run("Zoë", "--revoke")
    assert served.client.get("/annotate", headers=second).status_code == 401
    lead = served.join(run("--lead").partition("#")[2])
    assert served.ask("status").status_code == 401
    assert served.client.get("/api/status", headers=lead).is_success


def test_serving_to_a_network_needs_a_certificate_or_a_proxy(tmp_path):
    for options in (
        {},
        {"url": "https://a.example"},
        {"url": "http://a.example", "behind_proxy": True},
    ):
        with pytest.raises(sst.InputError, match="certificate"):
            Listening("0.0.0.0", **options)
    assert (
        Listening("0.0.0.0", url="https://a.example/", behind_proxy=True).address(1)
        == "https://a.example"
    )
    assert Listening("a.example", certificate=tmp_path).address(443) == "https://a.example:443"
    assert Listening("::1").address(80) == "http://[::1]:80"


def test_limits_give_refusals(serve, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1000)
    monkeypatch.setattr(limits, "request_rate", lambda: limits.Rate(0, 12))
    served = serve()
    ana = served.invite("ana")
    assert served.upload("image", "a.png", bytes(1001)).status_code == 413
    assert served.upload("image", "a.png", iter([bytes(600)] * 2)).status_code == 413
    assert served.ask("settings", {"instructions": "x" * 200_000}).status_code == 413
    assert served.ask("settings", {"model": "../elsewhere"}).status_code == 400
    for name in ("../a.png", "a\\b.png", ".lock", "x" * 300):
        assert "cannot name a file" in served.upload("image", name, b"").json()["detail"]
    assert [served.ask("training").status_code for _ in range(4)] == [200, 200, 200, 429]
    for fields in ({"points": [(0, 0)] * 5001}, {"radius": 1e9}, {"plane": [1, 2]}):
        with pytest.raises(WebSocketDisconnect) as closed:
            served.desk("ana", ana).edit("brush", **fields)
        assert closed.value.code == rooms.REFUSED
    monkeypatch.setattr(limits, "PIXELS", 100)
    answer = served.client.get("/api/annotate/picture?item=scene0", headers=ana)
    assert "96×144 pixels" in answer.json()["detail"]


def test_uploads_join_the_queue_and_bad_ones_are_named(serve):
    served = serve(images=1)
    desk = served.desk("ana")
    assert desk.go("finish")["item"] is None
    picture = png(np.arange(600, dtype=np.uint8).reshape(20, 30))
    mask = png(np.zeros((20, 30), np.uint8))
    for name, content in {"<b>é.png": picture, "<b>é_masks.png": mask, "bad.png": b"no"}.items():
        served.upload("image", name, content)
    result = served.ask("images/add", {}, batch=1).json()
    assert result["added"] == 1 and result["notes"][0].startswith("bad.png")
    assert result["notes"][1] == "Passed over <b>é_masks.png: a mask beside its image."
    served.upload("image", "<b>é.png", picture)
    assert served.ask("images/add", {}, batch=1).json()["added"] == 0
    assert desk.go()["item"] == "<b>é"


def test_every_tool_of_the_table_works_and_the_page_keeps_the_same_labels(serve):
    served = serve(images=1)
    desk = served.desk("ana")
    desk.send("drag", tool="merge", points=[(10, 10), (10, 100)])
    assert desk.wait("piece")["count"] == 1
    edits = [
        ("merge", (10, 10), (10, 100)),
        ("finer", (10, 10)),
        ("coarser", (10, 10)),
        ("split", (10, 10), (10, 100)),
        ("move", (10, 10), (80, 10)),
        ("remove", (80, 100), (80, 100)),
        ("add", (80, 100), (80, 100)),
        ("sweep", (10, 10), (10, 60), (10, 100)),
        ("cut", (0, 30), (50, 30), (95, 30)),
        ("box", (20, 40), (40, 70)),
        ("trace", (70, 5), (70, 130)),
        ("brush", (5, 5), (-20, 90), (60, 100)),
        ("eraser", (30, 20)),
        ("tidy",),
        ("fill", (90, 140)),
        ("polygon", (2, 2), (2, 60), (30, 60)),
        ("undo",),
        ("redo",),
    ]
    for tool, *points in edits:
        assert desk.edit(tool, *points)["parts"]["runs"] or tool == "tidy", tool
    others = {"smaller", "larger", "doubt", "carry", "back", "skip", "finish"}
    assert {edit[0] for edit in edits} | others == set(TOOLS)
    labels = desk.labels.copy()
    desk.go("finish")
    assert np.array_equal(served.site.lead.annotations(served.study.items[0])["ana"], labels)
    icons = set(re.findall(r'id="(.*?)"', (STATIC / "vendor" / "lucide.svg").read_text()))
    assert {tool.icon for tool in TOOLS.values()} <= icons


def test_an_edit_is_applied_once_across_tabs_restarts_and_images(serve):
    served = serve()
    cookie = served.invite("ana")
    desk, other = served.desk("ana", cookie), served.desk("ana", cookie, "other")
    first = desk.opened["item"]
    desk.edit("brush", (9, 9), label="new", radius=3)
    assert other.wait("changed") and np.array_equal(other.labels, desk.labels)
    stored(desk)

    again = Served(served.study.folder, served.stack).desk("ana", cookie)
    assert again.edit("brush", (9, 9), label="new", radius=3)["repeated"]
    assert np.array_equal(again.labels, desk.labels)
    undone = wire.encode_runs(np.array([[row, 0, 20, 1] for row in range(20)]))
    again.edit("undo", result=b64encode(undone).decode())
    assert len(np.unique(again.labels)) == 4
    second = again.go("finish")["item"]
    again.send("edit", item=first, page="page", number=2, tool="undo")
    assert [again.wait("opened")["item"] for _ in range(2)] == [first, second]
    again.edit("eraser", (0, 0), item=first)
    assert (again.opened["item"], again.labels[0, 0]) == (first, 0)


def test_a_failed_save_is_told_and_tried_again(serve, monkeypatch):
    served = serve()
    desk = served.desk("ana")

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Slot, "write", full)
        desk.edit("eraser", (0, 0))
        assert "No space" in desk.wait("unsaved")["text"]
        for move in ("finish", "skip"):
            desk.send(move)
            assert desk.wait("problem")["open"]
    stored(desk)
    assert (
        served.study.files_of(served.study.item(desk.opened["item"]), DRAFTS)["ana"].read()[0, 0]
        == 0
    )


def test_a_window_that_saves_the_same_image_loses_nothing(serve):
    served = serve(images=1)
    desk = served.desk("ana")
    draft = Annotator(sst.Study(served.study.folder), "ana", grid_trees).open()
    draft.editor.merge((0, 0), (90, 140))
    draft.save()
    desk.edit("eraser", (0, 0))
    notice = desk.wait("notice")["text"]
    assert "conflicts" in notice and str(served.study.folder) not in notice
    desk.wait("opened")
    assert np.array_equal(desk.labels, draft.editor.labels)
    (aside,) = (served.study.folder / "conflicts").rglob("*.png")
    assert sst.read_labels(aside)[0, 0] == 0


def test_a_reference_is_shown_after_practice_and_never_for_a_check(serve):
    served = serve(annotators=["bo"])
    for item, role in (("scene0", "check"), ("scene1", "practice")):
        assert served.ask("images/role", {"role": role}, item=item).status_code == 400
        served.ask("review/take", {"annotator": "bo"}, item=item)
        served.ask("images/role", {"role": role}, item=item)
    desk = served.desk("ana")
    assert desk.opened["about"]["is_practice"]
    assert set(desk.go("finish")["parts"]) == {"own", "reference"}
    check = desk.go()
    assert (
        set(check["parts"]) == {"segments"}
        and "check" not in json.dumps(check, default=str).lower()
    )
    assert desk.go("finish")["item"] is None
    people = {person["name"]: person for person in served.ask("status").json()["people"]}
    assert 0 < people["ana"]["check_score"] < people["bo"]["check_score"] == 1


def test_finish_stores_the_class_marks_by_name(serve):
    served = serve(images=1, classes=["sky", "land"])
    desk = served.desk("ana")
    desk.edit("label", (90, 10), layer="classes", name="land")
    served.ask("classes", {"action": "remove", "name": "sky"})
    desk.go("finish")
    marks = served.study.read_class_map(
        served.study.files_of(served.study.items[0], CLASS_MAPS)["ana"]
    )
    assert np.all(marks[48:, :72] == 1) and marks.sum() == 48 * 72


def test_classes_are_predicted_from_the_annotators_own_marks_alone(serve):
    served = serve(images=1, classes=["sky", "land"])
    desk = served.desk("ana")
    desk.edit("brush", (5, 5), (5, 140), layer="classes", name="sky", radius=4)
    desk.edit("brush", (92, 5), (92, 140), layer="classes", name="land", radius=3)
    desk.edit("predict", layer="classes")
    desk.go("finish")
    file = served.study.files_of(served.study.items[0], CLASS_MAPS)["ana"]
    assert file.read().min() == file.read()[15, 130] == 1 and file.read()[80, 130] == 2
    assert file.record().start == "prediction"
    other = served.desk("bo")
    assert other.edit("predict", layer="classes")["parts"]["runs"] == b""
    assert "nothing to learn from" in other.wait("problem")["text"]


def test_labels_in_the_billions_can_be_painted_with(serve):
    served = serve(images=1)
    labels = np.full((96, 144), 5_000_000_000)
    labels[:, 72:] = 7
    (served.study.folder / "annotations" / "ana").mkdir(parents=True)
    tifffile.imwrite(served.study.folder / "annotations" / "ana" / "scene0.tif", labels)
    desk = served.desk("ana")
    desk.go("back")
    desk.edit("brush", (0, 100), label=int(desk.labels[0, 0]))
    desk.go("finish")
    labels[0, 100] = labels[0, 0]
    assert np.array_equal(served.site.lead.annotations(served.study.items[0])["ana"], labels)


def test_channels_reach_the_page_with_their_stored_values(serve, random):
    served = serve(images=1)
    pixels = random.integers(300, 40_000, (2, 20, 30), np.uint16)
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(served.study.folder / "images" / "cells.ome.tif", pixels, metadata=metadata)
    (item,) = (item for item in served.study.items if item.id != "scene0")
    header, parts = wire.unpack(served.ask("picture", item=item.id).content)
    assert [channel["name"] for channel in header["channels"]] == ["DAPI", "GFP"]
    for channel, part, values in zip(header["channels"], parts.values(), pixels, strict=True):
        low, high = (
            np.frombuffer(wire.zlib.decompress(part), np.uint8).reshape(2, 20, 30).astype(int)
        )
        assert np.array_equal(channel["offset"] + channel["gain"] * (low + 256 * high), values)


def test_downloads_hold_the_study(serve):
    served = serve(annotators=["ana", "=bo"])
    assert served.ask("agreement").json()["overall"]["images"] == 2
    assert b"<html" in served.ask("download", kind="report").content
    for kind in ("agreement", "measurements"):
        assert ",'=bo," in served.ask("download", kind=kind).text
    archive = zipfile.ZipFile(io.BytesIO(served.ask("download", kind="png").content))
    assert sum(name.endswith(".png") for name in archive.namelist()) == 4


@given(arrays(np.int32, (2, 5, 7), elements=st.sampled_from([-1, 0, 1, 2, 70_000, 2**30 - 1])))
def test_changes_go_over_the_wire_exactly(pair):
    old, new = pair
    copy = old.copy()
    if changes := wire.encode_changes(copy, new):
        wire.put_runs(old, wire.decode_runs(changes, old.shape))
    assert np.array_equal(old, new) and np.array_equal(copy, new)


@pytest.mark.parametrize(
    "runs", [[[5, 0, 1, 1]], [[0, 0, 8, 1]], [[0, 0, 7, 1]] * 6, [[0, 0, 1, -2]]]
)
def test_runs_that_do_not_fit_are_refused(runs):
    with pytest.raises(sst.InputError):
        wire.decode_runs(wire.encode_runs(np.array(runs)), (5, 7))
