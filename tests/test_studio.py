"""The studio in a real browser."""

import http.client
import importlib.util
import os
import socket
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from studio_browser import PATIENCE, Tab, chromium, find_browser, studio

import roadcast
from roadcast.pipeline.viewing import plan_of
from roadcast.studio import serve

PLAN, VIDEO = "#plan img", "#video video"


@pytest.fixture(scope="module")
def temporary(tmp_path_factory):
    return tmp_path_factory.mktemp("studio")


@pytest.fixture(scope="module")
def address(temporary):
    pytest.importorskip("gradio")
    with studio(temporary, "draft") as (address, _):
        yield address
    assert not list(temporary.glob("roadcast-studio-*"))


@pytest.fixture(scope="module")
def browser():
    if not find_browser() or not importlib.util.find_spec("playwright"):
        stop = pytest.fail if "ROADCAST_TEST_BROWSER" in os.environ else pytest.skip
        stop("needs playwright, and Chromium on the PATH or named by ROADCAST_TEST_BROWSER")
    with chromium() as browser:
        yield browser


def says(tab, words):
    from playwright.sync_api import expect

    expect(tab.page.locator("#message")).to_contain_text(words)


def eventually(holds):
    deadline = time.monotonic() + PATIENCE / 1000
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def spot(scene, forward, left):
    """Where a place is on the scene's plan."""
    view = plan_of(scene, 64)
    ahead, aside = view.place(0, 0, 0, 0)
    return (aside - left) / view.metres, (ahead - forward) / view.metres


def test_sentences_photos_edits_and_downloads_in_two_tabs(browser, address, temporary, photo, tmp_path):
    """One test, since starting the server and the browser is most of its cost."""
    tab, sentence = Tab(browser, address), "we drive on an empty road"
    tab.say(" ")
    says(tab, "Type a sentence first")
    markup = "<img src=x onerror=document.title=1> {{7*7}} ${7*7}"
    tab.say(f"{sentence} {markup}")
    says(tab, "had no effect")
    with tab.changing(PLAN):
        tab.say("a car ahead brakes")
    assert "brake" in tab.page.locator("#reading").inner_text()

    first = roadcast.make_scene("a car ahead brakes")
    gone = next(row for row in roadcast.list_objects(first) if row["x"] > 0 and abs(row["y"]) < 1)
    tab.choose("Remove")
    tab.click_plan(0.98, 0.98)
    says(tab, "nothing to remove")
    with tab.changing(PLAN):
        tab.click_plan(*spot(first, gone["x"], gone["y"]))
    tab.choose("Add")
    tab.page.get_by_label("What to add").click()
    tab.page.get_by_role("option", name="Truck").click()
    for forward in (30, 15):
        with tab.changing(PLAN):
            tab.click_plan(*spot(first, forward, 0.6))
    with tab.changing(PLAN):
        tab.page.get_by_role("button", name="Undo").click()
    tab.choose("Set path")
    tab.click_plan(*spot(first, -4, 1))
    says(tab, "cannot turn that sharply")
    with tab.changing(PLAN):
        tab.click_plan(*spot(first, 22, 3.5))
    with tab.changing("#draft video", VIDEO):
        tab.choose("fog")

    other = Tab(browser, address)
    assert not other.source(PLAN)
    (tmp_path / f"{markup}.jpg").write_text("no picture")
    other.drop(tmp_path / f"{markup}.jpg")
    says(other, "not a readable image")
    assert str(temporary) not in other.page.locator("#message").inner_text()
    assert not other.page.locator("#message img").count()
    with other.changing(PLAN):
        other.drop(photo)
    assert other.page.get_by_label("fog").is_disabled()

    run = tab.download(tmp_path / "sentence")
    tab.page.evaluate("document.querySelectorAll('video').forEach(video => video.pause())")
    assert (run.scene.weather, run.report["model"]["name"]) == ("fog", "draft")
    assert run.report["settings"]["frames"] == 51
    assert {track.id for track in run.scene.tracks} ^ {track.id for track in first.tracks} == {
        gone["id"],
        "new-truck-1",
    }
    truck = next(row for row in roadcast.list_objects(run.scene) if row["id"] == "new-truck-1")
    assert (truck["x"], truck["y"]) == pytest.approx((30, 0), abs=0.4)
    assert run.scene.ego.states[-1][2] - first.ego.states[-1][2] == pytest.approx(3.5, abs=0.4)
    files = temporary.glob("*/*/*/roadcast-run.zip")
    own = next(file for file in files if f"/{file.parent.parent.name}/" in tab.source(VIDEO)).parent.parent
    assert len(list(own.glob("*/still"))) == 1  # earlier takes are gone
    tab.page.close()
    eventually(lambda: not own.exists())

    with other.changing(PLAN, "#draft video", VIDEO):
        other.click_plan(0.65, 0.45)
    with other.changing(VIDEO):
        other.choose("Depth")
    with other.changing(PLAN):
        other.page.get_by_label("range slider").fill("1.5")
    assert other.page.locator(VIDEO).evaluate("video => video.currentTime") == 1.5
    run = other.download(tmp_path / "photo")
    assert not run.scene.agents
    assert run.scene.ego.states[-1][2] < -5
    given = np.array(Image.open(photo).resize(run.report["settings"]["size"], Image.Resampling.BOX))
    assert np.abs(next(run.frames("CAM_FRONT")) - given.astype(int)).mean() < 6
    assert other.page.title() == "roadcast studio"
    assert not tab.troubles + other.troubles

    def status(path, **headers):
        connection = http.client.HTTPConnection(urlsplit(address).netloc)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            return response.status

    video = other.source(VIDEO).removeprefix(address)
    (outside := temporary / "outside.txt").write_text("private")
    assert status(video) == 200
    assert status(f"/gradio_api/file={outside}") == 403
    assert status(video.rpartition("/")[0] + "/../../../outside.txt") == 403
    assert status(f"/gradio_api/file={address}/config") == 403  # gradio would fetch an address
    assert status(video, Host="elsewhere.test") == status(video, Origin="http://elsewhere.test") == 403


def test_messages_stay_text():
    from roadcast.studio import panels

    assert "<b" not in panels.message("<b>x", "mistake") + panels.heading("", "<b>x").partition("</b>")[2]
    assert "<i>" not in panels.reading("<i>x")


def test_a_missing_extra_a_taken_port_and_an_unknown_model_are_named(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(importlib.util, "find_spec", lambda name: None)
        with pytest.raises(roadcast.InputError, match=r"pip install '\.\[studio\]'"):
            serve()
    pytest.importorskip("gradio")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        with pytest.raises(roadcast.InputError, match="is taken"):
            serve(port=taken.getsockname()[1])
        with pytest.raises(roadcast.InputError, match="tiny"):
            serve(port=taken.getsockname()[1], model="tiny")
