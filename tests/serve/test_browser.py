"""The page in headless Chromium, whose microphone plays a synthetic voice to the real Whisper."""

import csv
import json
import os
import shutil
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from deper_jax import Persona, Study
from tests.serve.serving import serving

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
pytestmark = pytest.mark.skipif(
    not (BROWSER and shutil.which("espeak-ng")), reason="needs chromium and espeak-ng on the PATH"
)
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 700}
SENTENCES, SECONDS_EACH = ("There is a red house.", "And I can see a green tree."), 4


@pytest.fixture(scope="module")
def lab(tmp_path_factory, tiny_starters):
    """A study whose pictures are wide, and its address."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / "images").mkdir()
    for path in sorted(tiny_starters.glob("study/images/*"))[:5]:
        Image.open(path).resize((900, 600)).save(folder / "images" / path.name)
    with serving(tiny_starters, folder, "--examples=3") as address:
        yield folder, address


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    path, parts = tmp_path_factory.mktemp("voice") / "voice.wav", []
    for sentence in SENTENCES:
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", path, sentence], check=True)
        with wave.open(str(path)) as file:
            layout, sound = file.getparams(), file.readframes(file.getnframes())
        parts.append((bytes(10_000) + sound).ljust(2 * layout.framerate * SECONDS_EACH, b"\0"))
    with wave.open(str(path), "wb") as file:
        file.setparams(layout)
        file.writeframes(b"".join(parts))
    flags = [
        *("--disable-gpu", "--disable-quic", "--disable-background-networking"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"),
        f"--use-file-for-fake-audio-capture={path}%noloop",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=flags)


@pytest.fixture
def page(browser, lab):
    """It must not fail, break its own policy, or ask for anything from elsewhere."""
    faults, own = [], (lab[1], f"blob:{lab[1]}")
    with browser.new_context(viewport=DESKTOP, has_touch=True) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.goto(lab[1])
        yield page
    assert not faults


def enter(page, name):
    expect(page.locator("#name")).to_be_focused()
    page.keyboard.type(f"{name}\n")
    at_picture(page, 1)


def at_picture(page, number):
    expect(page.locator("#collect-title")).to_contain_text(f"picture {number} of")
    expect(page.locator("#picture")).to_be_visible()


def on_screen(page, x, y):
    box = page.locator("#picture").bounding_box()
    assert box["width"] / box["height"] == pytest.approx(1.5, abs=0.01)
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def point(page, x, y):
    page.mouse.move(*on_screen(page, x, y), steps=3)


def save(page):
    with page.expect_response("**/api/state?*"):
        page.keyboard.press("Control+Enter")


def assert_boxes(trial, *points):
    np.testing.assert_allclose(trial.boxes[:, :4], [2 * list(xy) for xy in points], atol=0.006)


def look(page, name):
    """The page fits both widths. Set DEPER_SCREENSHOTS to a folder to see it."""
    for device, size in (("phone", PHONE), ("desktop", DESKTOP)):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        if folder := os.environ.get("DEPER_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{device}.png"), full_page=True)


def test_speech_is_timed_with_the_pointer(page, lab):
    enter(page, "speaker")
    page.click("#record")
    expect(page.locator("#record")).to_have_text("Stop")
    page.wait_for_timeout(1000 * SECONDS_EACH)
    page.click("#record")
    expect(page.locator("#voice")).to_contain_text("The microphone works")
    assert "house" in page.text_content("#voice").lower()

    point(page, 0.2, 0.7)
    expect(page.locator("#record")).to_be_enabled()
    page.keyboard.press("Enter")
    page.locator("#record.recording").wait_for()
    page.wait_for_timeout(1000 * SECONDS_EACH)
    point(page, 0.8, 0.4)
    page.wait_for_timeout(1000 * SECONDS_EACH)
    page.keyboard.press("Enter")
    expect(page.locator("#description")).to_be_focused()
    look(page, "spoken")
    save(page)

    (trial,) = Study.load(lab[0]).trials_of("speaker")
    assert "house" in trial.description.lower() and "tree" in trial.description.lower()
    with (lab[0] / "boxes.csv").open(encoding="utf-8") as file:
        labels = [row["label"] for row in csv.DictReader(file) if row["subject"] == "speaker"]
    second = labels.index("house") + 1  # Whisper may mishear a colour as one more noun.
    assert_boxes(trial, *[(0.2, 0.7)] * second, *[(0.8, 0.4)] * (len(labels) - second))
    assert labels[-1] == "tree"
    assert (trial.boxes[:, 4] > 0.1).all()


def test_positions_are_right_when_the_picture_is_scaled_or_scrolled(page, lab):
    enter(page, "pointer")
    page.focus("#description")
    point(page, 0.1, 0.9)
    page.keyboard.type("A house, ")

    page.set_viewport_size({"width": 420, "height": 620})
    page.evaluate("scrollTo(0, 200)")  # The top of the picture is out of sight.
    point(page, 0.75, 0.5)
    page.keyboard.type("a tree, ")
    page.evaluate("scrollBy(0, 40)")  # The mouse rests, and the picture moves under it.
    assert page.evaluate("scrollY") == 240
    below = 0.5 + 40 / page.locator("#picture").bounding_box()["height"]
    page.keyboard.type("a car, ")

    page.mouse.move(1, 1)
    page.keyboard.type("a cloud ")
    page.touchscreen.tap(*on_screen(page, 0.4, 0.6))
    page.keyboard.type("and a balloon.")
    save(page)
    (trial,) = Study.load(lab[0]).trials_of("pointer")
    assert_boxes(trial, (0.1, 0.9), (0.75, 0.5), (0.75, below), (0.4, 0.6))


def test_a_false_start_keeps_the_pointer_and_each_key_is_kept(page, lab):
    enter(page, "typist")
    page.focus("#stage")
    for key in ("ArrowLeft", "Enter", "x", "Backspace"):
        page.keyboard.press(key)
    page.keyboard.type("A house")
    kept = page.evaluate("sessionStorage.draft")  # A tab that crashes gives no warning.
    save(page)
    assert_boxes(Study.load(lab[0]).trials_of("typist")[0], (0.46, 0.5))
    assert json.loads(kept)["text"] == "A house"


def test_a_huge_photo_and_a_server_that_stops_are_explained(page, lab):
    state = page.request.get(f"{lab[1]}api/state?subject=patient").json()
    state["pictures"][-1]["described"] = True
    state["comparison"] = {"stage": "preparing", "progress": 0}
    page.route("**/api/state?*", lambda route: route.fulfill(json=state))
    enter(page, "patient")
    page.click("nav [href='#try']")
    dragged = page.evaluate_handle("new DataTransfer()")
    dragged.evaluate("each => each.items.add(new File([new Uint8Array(40e6)], 'huge.tiff'))")
    page.locator("#drop").wait_for()
    page.dispatch_event("#drop", "drop", {"dataTransfer": dragged})
    expect(page.locator("#error")).not_to_be_empty()
    too_large = page.text_content("#error")

    page.route("**/api/state?*", lambda route: route.abort())
    page.click("nav [href='#compare']")
    page.locator("#waiting").wait_for()
    expect(page.locator("#error")).to_contain_text("try once more")
    assert (too_large, page.is_visible("#begin")) == ("The photo is over the limit of 25 MB.", True)


def test_the_whole_study_can_be_done_by_keyboard_across_reloads(page, lab):
    def tab_to(selector):
        for _ in range(20):
            if page.locator(selector).evaluate("each => each === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    def press(selector, *keys):
        expect(page.locator(selector)).to_be_visible()
        tab_to(selector)
        for key in keys:
            page.keyboard.press(key)

    folder, subject = lab[0], "<i>ann</i>"
    look(page, "welcome")
    enter(page, subject)
    assert page.text_content("#subject") == subject
    press("#stage", "ArrowLeft", "ArrowLeft", "ArrowUp", "Enter")
    page.keyboard.type("A house")
    look(page, "typing")
    page.reload()
    at_picture(page, 1)
    assert page.input_value("#description") == "A house"
    press("#stage", "ArrowRight", "Enter", "End")
    page.keyboard.type(" and a tree.")
    for number in (2, 3):
        save(page)
        at_picture(page, number)
        page.keyboard.type(f"The sun, number {number}.")
    save(page)
    trials = Study.load(folder).trials_of(subject)
    assert [trial.has_attention for trial in trials] == [True, False, False]
    assert_boxes(trials[0], (0.42, 0.46), (0.54, 0.5))
    look(page, "collected")
    press("#more", "Enter")
    for number, text in ((4, "A red car."), (5, "Two things under a blue sky.")):
        at_picture(page, number)
        press("#description")
        page.keyboard.type(text)
        save(page)

    press("nav [href='#try']", "Enter")
    press("#enroll", "Enter")
    with page.expect_download() as download:
        press("#download", "Enter")
    assert Persona.load(download.value.path()).model_name == "starter-1"
    dragged = page.evaluate_handle("new DataTransfer()")
    dragged.evaluate("each => each.items.add(new File(['no picture'], 'notes.png'))")
    page.dispatch_event("#drop", "drop", {"dataTransfer": dragged})
    expect(page.locator("#error")).to_contain_text("not an image")
    look(page, "refused")
    with page.expect_file_chooser() as chooser:
        press("#file", "Space")
    chooser.value.set_files(photo := trials[0].image)
    answer = page.request.post(
        f"{lab[1]}api/descriptions", params={"subject": subject}, data=photo.read_bytes()
    )
    for key, text in answer.json().items():
        expect(page.locator(f"#{key}")).to_have_class("")
        assert page.text_content(f"#{key}").startswith(text["description"])
    look(page, "try")

    press("nav [href='#compare']", "Enter")
    look(page, "ready")
    press("#begin", "Enter")
    for number in (1, 2):
        expect(page.locator("#compare-title")).to_have_text(f"Picture {number} of 2")
        assert "tuning" not in page.content() and "starter" not in page.content()
        (stored,) = (json.loads(path.read_text()) for path in folder.glob("comparisons/*"))
        pair = stored["pairs"][number - 1]
        assert page.text_content("#text-0") == (pair["texts"][pair["first"]] or "(nothing)")
        press("[name=text] >> nth=0", "Space" if pair["first"] == 1 else "ArrowDown")
        press("[value=order]", "Space")
        look(page, "choosing")
        with page.expect_response("**/api/choices?*"):
            press("#next", "Enter")
        page.reload()
    expect(page.locator("#verdict-line")).to_contain_text("DEPER (starter-1) won 2 of 2 choices")
    look(page, "results")
    with page.expect_download() as download:
        press("#table-file", "Enter")
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [(row["win"], row["order"]) for row in rows] == [("0", ""), ("1", "1")]
    assert all(row["rouge_l"] for row in rows)
