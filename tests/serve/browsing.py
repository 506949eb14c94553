"""Drives the study's pages in headless Chromium, against a server in this process."""

import contextlib
import functools
import importlib.resources
import os
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import WSGIRequestHandler, make_server

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
MARKS = [pytest.mark.browser, pytest.mark.skipif(not BROWSER, reason="needs chromium on the PATH")]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 667}
PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


@contextlib.contextmanager
def chromium(*more_flags):
    flags = [
        *("--disable-gpu", "--disable-quic", "--disable-background-networking"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", *more_flags),
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=flags)


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@contextlib.contextmanager
def on_loopback(app):
    """Serves on 127.0.0.1, whatever host the app was made for, and gives the address."""
    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=_Quiet)
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


def new_profile(browser):
    """A browser context, which has cookies of its own."""
    return browser.new_context(viewport=DESKTOP, has_touch=True, reduced_motion="reduce")


@contextlib.contextmanager
def tab(profile, address, path="/"):
    """A new page, which must not fail, break its policy, or ask elsewhere."""
    faults, own = [], (address, f"blob:{address}")
    with profile.new_page() as page:
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.goto(address + path)
        yield page
    assert not faults


def give_name(page, name):
    expect(page.locator("#name")).to_be_focused()
    page.keyboard.type(f"{name}\n")


def enter(page, name):
    give_name(page, name)
    at_picture(page, 1)


def come_back(page, name):
    give_name(page, name)
    answer(page, "Yes")
    expect(page.locator("#subject")).to_have_text(name)


def answer(page, label):
    page.locator("dialog").get_by_role("button", name=label).click()


def go(page, view):
    page.click(f"nav [href='#{view}']")
    page.locator(f"#{view}-view").wait_for()


def at_picture(page, number):
    expect(page.locator("#collect-title")).to_contain_text(f"picture {number} of")
    expect(page.locator("#picture")).to_be_visible()


def on_screen(page, x, y):
    box = page.locator("#picture").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def point(page, x, y):
    page.mouse.move(*on_screen(page, x, y), steps=3)


def save(page):
    with page.expect_response("**/api/state?*"):
        page.keyboard.press("Control+Enter")


def download(page, selector):
    with page.expect_download() as started:
        page.click(selector)
    return started.value.path().read_text()


@functools.cache
def _axe():
    return (importlib.resources.files("axe_playwright_python") / "axe.min.js").read_text("utf-8")


def serious_violations(page):
    """The rule and the first element of each serious or critical finding of axe-core."""
    if page.evaluate("typeof axe") == "undefined":
        page.evaluate(_axe())
    found = page.evaluate("""axe.run({resultTypes: ["violations"], preload: false})
        .then((all) => all.violations.map((each) => [each.impact, each.id, each.nodes[0].html]))""")
    return [finding for impact, *finding in found if impact in ("serious", "critical")]


def audit(page, name):
    """The screen fits both widths, and axe-core finds nothing serious on a desktop.

    Set DEPER_SCREENSHOTS to a folder to see the screen, and to run axe-core on the phone's too.
    """
    for device, size, scheme in (("phone", PHONE, "dark"), ("desktop", DESKTOP, "light")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        if folder := os.environ.get("DEPER_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{device}.png"), full_page=True)
        overflowing = """[...document.querySelectorAll("html, .panel")]
            .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.outerHTML)"""
        assert page.evaluate(overflowing) == []
        if folder or size is DESKTOP:
            assert serious_violations(page) == [], name
