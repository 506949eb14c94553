"""The browser's microphone plays a synthetic voice to the real Whisper."""

import shutil
import subprocess
import wave

import pytest
from playwright.sync_api import expect

from deper_jax.serve.study.dictation import Dictation
from deper_jax.serve.study.remembered import WHISPER
from tests.serve.browsing import MARKS, chromium, enter, point, save

pytestmark = [*MARKS, pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")]

SENTENCES, SECONDS_EACH = ("There is a red house.", "And I can see a green tree."), 4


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
    with chromium(f"--use-file-for-fake-audio-capture={path}%noloop") as browser:
        yield browser


def test_speech_is_timed_with_the_pointer(page, lab):
    lab.dictation = Dictation(WHISPER, "en")
    enter(page, "ann")
    page.click("#record")
    expect(page.locator("#record")).to_have_text("Stop")
    page.wait_for_timeout(1000 * SECONDS_EACH)
    page.click("#record")
    expect(page.locator("#voice")).to_contain_text("The microphone works", timeout=300_000)
    assert "house" in page.text_content("#voice").lower()

    expect(page.locator("#record")).to_be_enabled()
    page.keyboard.press("Enter")
    page.locator("#record.recording").wait_for()
    for x, y in ((0.2, 0.7), (0.8, 0.4)):
        point(page, x, y)
        page.wait_for_timeout(1000 * SECONDS_EACH)
    page.keyboard.press("Enter")
    expect(page.locator("#description")).to_be_focused()
    save(page)

    (boxes,) = lab.collection.boxes("ann").values()
    middles = {box.label: ((box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2) for box in boxes}
    assert middles["house"] == pytest.approx((0.2, 0.7), abs=0.006)
    assert middles["tree"] == pytest.approx((0.8, 0.4), abs=0.006)
    assert all(box.duration > 0.1 for box in boxes)
