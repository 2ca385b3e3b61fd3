"""Drives `roadcast studio` in Chromium. As a script, it times the way from a click to each picture."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile

import numpy as np
import psutil

import roadcast
from roadcast import jit

PATIENCE = 300_000  # ms; a fresh machine compiles the kernels first
_COMMAND = "from roadcast.cli import main; main()"
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def find_browser():
    names = os.environ.get("ROADCAST_TEST_BROWSER", "chromium chromium-browser google-chrome").split()
    return next(filter(None, map(shutil.which, names)), None)


@contextlib.contextmanager
def studio(temporary, model):
    """Yields its address and its process. It ends as Ctrl+C ends it."""
    command = [sys.executable, "-c", _COMMAND, "studio", "--port", "0", "--model", model]
    settings = {"TMPDIR": str(temporary), "NUMBA_CACHE_DIR": str(jit.CACHE)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | settings) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0], psutil.Process(process.pid)
        finally:
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE / 1000) == 0


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=find_browser(), args=_QUIET) as it:
        yield it.new_context(viewport={"width": 1440, "height": 900})


class Tab:
    def __init__(self, browser, address):
        self.page, self.troubles = browser.new_page(), []
        own = (address, "data:", "blob:")
        self.page.on("request", lambda request: request.url.startswith(own) or self.troubles.append(request.url))
        self.page.on("console", lambda line: "Content Security Policy" in line.text and self.troubles.append(line.text))
        self.page.on("response", self._note_refusal)
        self.page.on("pageerror", self.troubles.append)
        self.page.set_default_timeout(PATIENCE)
        self.page.goto(address)
        self.page.wait_for_selector("#plan .screen")

    def _note_refusal(self, response):
        if response.status == 403 and "/file=" not in response.url:  # a replaced take's files may be gone already
            self.troubles.append(response.url)

    def source(self, selector):
        return self.page.evaluate("selector => document.querySelector(selector)?.src ?? ''", selector)

    @contextlib.contextmanager
    def changing(self, *selectors, then=lambda: None):
        """Waits until each of these elements in turn shows something new."""
        before = [self.source(selector) for selector in selectors]
        yield
        for pair in zip(selectors, before, strict=True):
            self.page.wait_for_function(
                """([selector, old]) => { const it = document.querySelector(selector);
                                          return it && it.src !== old && (it.naturalWidth || it.videoWidth); }""",
                arg=pair,
                polling=30,
            )
            then()

    def say(self, sentence):
        self.page.get_by_label("Describe a drive").fill(sentence)
        self.page.keyboard.press("Enter")

    def drop(self, file):
        self.page.locator("#photo input[type=file]").set_input_files(file)

    def choose(self, name):
        self.page.get_by_label(name, exact=True).click()

    def click_plan(self, across, down):
        side = self.page.locator("#plan img").bounding_box()["width"]
        self.page.locator("#plan img").click(position={"x": across * side, "y": down * side})

    def download(self, folder):
        with self.page.expect_download() as download:
            self.page.get_by_text("Download run").click()
        assert download.value.suggested_filename == "roadcast-run.zip"
        with zipfile.ZipFile(download.value.path()) as archive:
            archive.extractall(folder)
        return roadcast.Run(folder)


def main(photo):
    plan, still, draft, video = "#plan img", "#draft .screen[src]", "#draft video", "#video video"
    sentence, start = "a truck cuts in from the left on a rainy night and we brake", time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, studio(folder, "small") as (address, server), chromium() as browser:

        def clock():
            return np.array([time.perf_counter(), sum(server.cpu_times()[:2])])

        def timed(name, stages, act, *arguments):
            moments = [clock()]
            with tab.changing(*stages, then=lambda: moments.append(clock())):
                act(*arguments)
            cells = ["{:.1f} ({:.1f})".format(*(moment - moments[0])) for moment in moments[1:]]
            print(f"{name:<18}" + "".join(f"{cell:>14}" for cell in cells).rjust(56), flush=True)

        tab, every = Tab(browser, address), (plan, still, draft, video)
        print("The page is up after {:.1f} s ({:.1f} s of the server's CPU).".format(*(clock() - (start, 0))))
        print(" " * 18 + "".join(f"{stage:>14}" for stage in ("plan", "first frame", "draft", "video")))
        timed("sentence, cold", every, tab.say, sentence)
        timed("path", every, tab.click_plan, 0.49, 0.4)
        timed("sentence, warm", every, tab.say, sentence)
        timed("photo", every, tab.drop, photo)
        timed("labels", (draft, video), tab.choose, "Depth")


if __name__ == "__main__":
    main(sys.argv[1])
