"""Giving a name, describing pictures and mending a slip, in a browser."""

import pytest
from playwright.sync_api import expect

from deper_jax import Study
from deper_jax.serve.study.routes import make_app
from tests.serve.browsing import (
    MARKS,
    PHONE,
    answer,
    at_picture,
    audit,
    come_back,
    enter,
    give_name,
    go,
    new_profile,
    on_loopback,
    on_screen,
    point,
    save,
    tab,
)

pytestmark = MARKS


def stored_boxes(folder, subject="ann"):
    """The corners of each box of the person's first trial, as a study reads them."""
    boxes = Study.load(folder).trials_of(subject)[0].boxes
    return [pytest.approx(box[:4].tolist(), abs=0.006) for box in boxes]


def record(page, *points):
    page.evaluate("sessionStorage.microphone = 'checked'")
    page.click("#record")
    page.locator("#stage.recording").wait_for()
    for x, y in points:
        point(page, x, y)
        page.wait_for_timeout(200)
    page.keyboard.press("Enter")


def test_a_parked_mouse_makes_no_box(page, folder):
    enter(page, "ann")
    page.set_viewport_size({"width": 1280, "height": 500})
    page.focus("#description")
    point(page, 0.3, 0.3)
    page.keyboard.type("A house and a tr")
    page.evaluate("scrollBy(0, 60)")  # Nor does a picture that slides under it.
    page.wait_for_timeout(150)
    page.keyboard.type("ee.")
    save(page)
    assert stored_boxes(folder) == []


def test_a_retyped_transcript_makes_no_box(page, folder):
    enter(page, "ann")
    record(page, (0.2, 0.2), (0.6, 0.5))
    expect(page.locator("#description")).to_have_value("There is a house.")
    page.keyboard.press("Control+a")
    page.keyboard.type("A dog chases a ball.")
    save(page)
    assert stored_boxes(folder) == []


def test_on_a_phone_a_swipe_scrolls_and_only_a_tap_makes_a_box(page, folder):
    page.set_viewport_size({"width": 375, "height": 420})
    enter(page, "ann")
    x, y = on_screen(page, 0.5, 0.9)
    touch = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5, "touchEnd"]):
        points = [] if kind == "touchEnd" else [{"x": x, "y": y - 20 * step}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        page.wait_for_timeout(60)
    page.wait_for_function("() => scrollY > 0")
    page.focus("#description")
    page.keyboard.type("A house and ")
    page.touchscreen.tap(*on_screen(page, 0.4, 0.6))
    page.keyboard.type("a tree by a car.")
    save(page)
    assert stored_boxes(folder) == [[0.36, 0.56, 0.44, 0.64]]


def test_boxes_are_drawn_before_saving_and_each_can_be_removed(page, folder):
    enter(page, "ann")
    page.mouse.click(*on_screen(page, 0.9, 0.9))  # A slip, which the next mark replaces.
    point(page, 0.7, 0.9)
    page.mouse.down()
    point(page, 0.1, 0.55)
    page.mouse.up()
    page.keyboard.type("A drum, ")
    page.mouse.click(*on_screen(page, 0.2, 0.25))
    page.keyboard.type("a bottle and ")
    page.mouse.click(*on_screen(page, 0.5, 0.35))
    page.keyboard.type("a table.")
    expect(page.locator("#stage .boxes b")).to_have_text(["drum", "bottle", "table"])
    drawn = page.locator("#stage .boxes .box").first.bounding_box()
    assert (drawn["x"], drawn["y"]) == pytest.approx(on_screen(page, 0.1, 0.55), abs=2)
    audit(page, "typing")
    page.get_by_role("button", name="Remove the box: bottle").click()
    page.click("#clear")
    expect(page.locator("#description")).to_be_empty()
    page.get_by_role("button", name="Undo").click()
    page.reload()
    expect(page.locator("#stage .boxes b")).to_have_text(["drum", "table"])
    page.focus("#description")
    save(page)
    assert stored_boxes(folder) == [[0.1, 0.55, 0.7, 0.9], [0.46, 0.31, 0.54, 0.39]]


def test_recording_keeps_what_was_typed(page, folder):
    enter(page, "ann")
    page.mouse.click(*on_screen(page, 0.5, 0.5))
    page.keyboard.type("I see a tree.")
    record(page)
    expect(page.locator("#description")).to_have_value("I see a tree. There is a house.")
    page.focus("#description")
    save(page)
    assert stored_boxes(folder) == [[0.46, 0.46, 0.54, 0.54]]


def test_a_recording_outlasts_a_failed_transcription(page, lab, folder):
    enter(page, "ann")
    lab.dictation.fails = True
    record(page, (0.2, 0.2), (0.6, 0.5))
    expect(page.locator("#error")).to_contain_text("could not be downloaded")
    expect(page.locator("#record")).to_have_text("Try again")
    lab.dictation.fails = False
    page.click("#record")
    expect(page.locator("#description")).to_have_value("There is a house.")
    save(page)
    first, second = lab.dictation.sounds
    assert first == second and len(stored_boxes(folder)) == 1


def test_a_name_in_use_is_asked_about(page, lab, take_part):
    take_part("Ann", pictures=1)
    give_name(page, "ann")
    expect(page.locator("dialog")).to_contain_text("Are you the “Ann”")
    audit(page, "same-person")
    answer(page, "No")
    expect(page.locator("#error")).to_contain_text("Give another name")
    enter(page, "Ann B")
    page.click("#leave")
    give_name(page, "Ann")
    answer(page, "Yes")
    at_picture(page, 2)
    assert lab.participants.subjects() == ["Ann", "Ann B"]


def test_beyond_loopback_a_name_opens_only_with_its_own_link(browser, profile, lab):
    invitation = f"/?key={lab.participants.server_key}"
    with (
        on_loopback(make_app(lab, "0.0.0.0")) as address,
        tab(profile, address, invitation) as page,
    ):
        enter(page, "ann")
        page.click("#leave")
        own = page.input_value("dialog input")
        answer(page, "Sign out")
        give_name(page, "ann")
        expect(page.locator("#error")).to_contain_text("open your own link")
        with tab(new_profile(browser), address, own.removeprefix(address)) as elsewhere:
            at_picture(elsewhere, 1)
            assert (elsewhere.text_content("#subject"), elsewhere.url) == ("ann", f"{address}/")


def test_a_saved_trial_can_be_seen_corrected_and_withdrawn(page, folder, take_part):
    take_part("ann", pictures=2)
    come_back(page, "ann")
    go(page, "review")
    first, second = (page.get_by_role("form", name=f"Picture {number}") for number in (1, 2))
    expect(first.locator("textarea")).to_have_value("A house and a tree.")
    audit(page, "review")
    second.locator("textarea").fill("An edit that is not saved.")
    first.locator("textarea").fill("A horse and a tree.")
    first.get_by_role("button", name="Remove the box: tree").click()
    first.get_by_role("button", name="Save changes").click()
    expect(first.locator("[role=status]")).to_have_text("Corrected.")
    expect(first.locator(".boxes b")).to_have_text(["horse"])
    expect(second.locator("textarea")).to_have_value("An edit that is not saved.")
    second.get_by_role("button", name="Withdraw").click()
    answer(page, "Withdraw")
    expect(second).to_have_count(0)
    (trial,) = Study.load(folder).trials
    assert (trial.description, len(trial.boxes)) == ("A horse and a tree.", 1)
    go(page, "collect")
    at_picture(page, 2)

    go(page, "review")
    page.click("#withdraw-all")
    answer(page, "Delete everything")
    enter(page, "ann")  # The name is free again, and nothing is described.


def test_without_speech_the_page_offers_typing_beside_a_credited_photo(page, lab):
    lab.dictation.obstacle = "Run pip install."
    lab.collection.plan.comparisons.clear()
    page.set_viewport_size(PHONE)
    page.reload()
    expect(page.locator(".steps b:visible")).to_have_text(["Collect", "Try"])
    enter(page, "ann")
    assert "pip" not in page.inner_text("main") and "Speak" not in page.inner_text("main")
    assert "Jakub Mede, CC BY 4.0" in page.inner_text("#trial figcaption")
    for selector in ("#picture", "#description", "#save"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
