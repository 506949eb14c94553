"""Comparing, trying and reading the results in a browser, as a participant and an experimenter."""

import csv
import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from deper_jax import Study
from deper_jax.data.collection.records import Narration, Recording
from deper_jax.data.text import nouns
from deper_jax.serve.study import remembered
from deper_jax.serve.study.routes import make_app
from deper_jax.serve.study.serving import open_user_study
from tests.serve.browsing import (
    MARKS,
    PHONE,
    answer,
    at_picture,
    audit,
    come_back,
    download,
    enter,
    go,
    on_loopback,
    save,
    tab,
)
from tests.serve.stand_ins import FixedDescriber

pytestmark = MARKS


def table_file(page):
    return list(csv.DictReader(download(page, "#table-file").splitlines()))


def drop(page, content):
    dragged = page.evaluate_handle("new DataTransfer()")
    dragged.evaluate(f"each => each.items.add(new File([{content}], 'photo.png'))")
    page.dispatch_event("#drop", "drop", {"dataTransfer": dragged})


def test_try_waits_and_choices_can_change_until_the_systems_are_named(
    page, address, lab, take_part, stand_ins
):
    def choose(describer, button, next_title):
        page.get_by_text(describer.text).click()
        page.click(button)
        expect(page.locator("#compare-title")).to_have_text(next_title)

    def stored():
        return [(pair.winner, pair.reasons) for pair in lab.collection.comparison("ann").pairs]

    lab.collection.plan.comparisons.append(lab.collection.plan.examples[0])
    take_part("ann", pictures=2)
    come_back(page, "ann")
    go(page, "try")
    assert page.request.post(f"{address}/api/persona?subject=ann").status == 400
    expect(page.locator("#persona")).to_contain_text("opens after Compare")
    assert not page.is_visible("#drop") and not page.is_visible("#enroll")

    go(page, "compare")
    page.click("#begin")
    page.check("[value=order]")
    choose(stand_ins.baseline, "#next", "Picture 2 of 3")
    expect(page.locator("#choose :checked")).to_have_count(0)
    choose(stand_ins.baseline, "#next", "Picture 3 of 3")
    expect(page.get_by_text("makes your choices final")).to_be_visible()
    page.reload()
    page.click("#previous")
    expect(page.get_by_label(stand_ins.baseline.text)).to_be_checked()
    choose(stand_ins.main, "#previous", "Picture 1 of 3")
    assert stored() == [(0, ["order"]), (1, []), (None, [])]
    for next_title in ("Picture 2 of 3", "Picture 3 of 3", "Results"):
        choose(stand_ins.main, "#next", next_title)
    assert stored() == [(1, ["order"]), (1, []), (1, [])]


def test_open_results_follow_whoever_finishes_next(page, take_part):
    take_part("ann", pictures=2, wins=2)
    come_back(page, "ann")
    go(page, "compare")
    expect(page.locator("#verdict-line")).to_contain_text("won 2 of 2 choices")
    take_part("bo", pictures=2, wins=1)
    ours = table_file(page)[1]
    assert [ours[key] for key in ("win", "people", "choices")] == ["0.75", "2", "4"]
    assert 0 < float(ours["win_low"]) < 0.5
    expect(page.locator("#verdict-line")).to_contain_text(
        "won 3 of 4 choices by 2 people. That could be chance (95% interval"
    )
    expect(page.locator("#own-result")).to_contain_text("won 2 of your 2 choices")
    page.route("**/api/state?*", lambda route: route.abort())
    expect(page.locator("#error")).to_contain_text("not up to date")


def test_a_study_that_is_started_again_goes_on_with_its_model(
    profile, collection, stand_ins, finder, monkeypatch
):
    def load_systems(model, baseline):
        return stand_ins._replace(main=FixedDescriber(f"DEPER ({model or 'starter'})", "Text"))

    monkeypatch.setattr(remembered, "load_systems", load_systems)
    monkeypatch.setattr(nouns, "NounFinder", lambda language: finder)
    del collection.plan.comparisons[1:]
    with open_user_study(collection, "our-run"):
        for image in collection.plan.examples:
            collection.add(Recording(Narration("ann", image, "A house."), []))
    with (
        open_user_study(collection) as study,
        on_loopback(make_app(study, "127.0.0.1")) as address,
        tab(profile, address) as page,
    ):
        come_back(page, "ann")
        go(page, "compare")
        for control in ("#begin", "#text-0", "#next"):
            page.click(control)
        expect(page.locator("#results thead")).to_contain_text("DEPER (our-run)")


def test_the_experimenter_sees_everyone_without_giving_a_name(profile, address, lab, take_part):
    with tab(profile, address, f"/experimenter?pass={lab.participants.experimenter_key}") as page:
        expect(page.locator("#summary")).to_have_text("Nobody has joined yet.")
        expect(page.locator("#systems")).to_contain_text("Prompt tuning and DEPER (starter-1)")
        take_part("ann", pictures=4, wins=2)
        take_part("b" * 64, pictures=1)
        cells = page.locator("#people tbody td:not(:last-child)")
        expect(cells).to_have_text(["2 of 2and 2 more", "2 of 2", "1 of 2", "0 of 2"])
        assert [row["win"] for row in table_file(page)] == ["0.0", "1.0"]
        audit(page, "experimenter")
        page.get_by_role("button", name="Remove ann").click()
        answer(page, "Delete everything")
        expect(page.locator("#verdict-line")).to_have_text("Nobody has finished yet.")
    assert lab.participants.subjects() == ["b" * 64]


def test_try_takes_heic_warns_of_invention_and_explains_refusals(page, take_part, stand_ins):
    take_part("ann", pictures=2, wins=2)
    come_back(page, "ann")
    go(page, "try")
    expect(page.get_by_text("Details may be invented")).to_be_visible()
    drop(page, "new Uint8Array(40e6)")
    expect(page.locator("#error")).to_have_text("The photo is over the limit of 25 MB.")
    drop(page, "'no picture'")
    expect(page.locator("#error")).to_contain_text("not an image")

    Image.new("RGB", (96, 64), "teal").save(heic := io.BytesIO(), "HEIF")
    stand_ins.main.may_work.clear()
    page.set_input_files("#file", {"name": "a.heic", "mimeType": "", "buffer": heic.getvalue()})
    expect(page.locator("#personal.working[data-seconds]")).to_be_visible()
    stand_ins.main.may_work.set()
    expect(page.locator("#personal")).to_have_text(stand_ins.main.text)
    assert page.evaluate("photo.naturalWidth") == 96
    assert stand_ins.main.seen[-1].size == (96, 64)


def test_the_whole_study_can_be_done_by_keyboard(page, lab, folder, stand_ins):
    def press(selector, *keys):
        expect(target := page.locator(selector)).to_be_visible()
        for _ in range(30):
            if target.evaluate("each => each === document.activeElement"):
                return [page.keyboard.press(key) for key in keys]
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    subject = "<i>ann</i>"
    audit(page, "welcome")
    enter(page, subject)
    assert page.text_content("#subject") == subject
    press("#stage", "ArrowLeft", "ArrowLeft", "ArrowUp", "Enter", "x", "Backspace")
    page.keyboard.type("A house")
    page.reload()
    at_picture(page, 1)
    press("#stage", "ArrowRight", "Enter", "End")
    page.keyboard.type(" and a tree.")
    save(page)
    at_picture(page, 2)
    page.keyboard.type("A cup.")
    save(page)
    first, second = Study.load(folder).trials_of(subject)
    middles = (first.boxes[:, :2] + first.boxes[:, 2:4]).ravel() / 2
    assert middles == pytest.approx([0.42, 0.46, 0.54, 0.5]) and not second.has_attention
    press("#more", "Enter")
    at_picture(page, 3)
    press("#description")
    page.keyboard.type("A red tower above the trees.")
    save(page)
    press("#enough", "Enter")

    press("#onward", "Enter")
    stand_ins.main.may_work.clear()
    press("#begin", "Enter")
    expect(page.locator("#compare-message.working")).to_contain_text("Step 3 of 4")
    audit(page, "preparing")
    stand_ins.main.may_work.set()
    for number in (1, 2):
        expect(page.locator("#compare-title")).to_have_text(f"Picture {number} of 2")
        assert "tuning" not in page.content() and "starter" not in page.content()
        is_upper = page.text_content("#text-0") == stand_ins.main.text
        press("[name=text] >> nth=0", "Space" if is_upper else "ArrowDown")
        press("[value=order]", "Space")
        if number == 1:
            audit(page, "choosing")
            page.set_viewport_size(PHONE)
            page.locator("#next").scroll_into_view_if_needed()
            expect(page.locator("#pair-picture")).to_be_in_viewport(ratio=1)
        press("#next", "Enter")
    expect(page.locator("#own-result")).to_contain_text("DEPER (starter-1) won 2 of your 2")
    audit(page, "results")

    press("#results [href='#try']", "Enter")
    press("#enroll", "Enter")
    with page.expect_download() as persona:
        press("#download", "Enter")
    assert persona.value.path().read_text().startswith("A house and a tree.|A cup.|")
    with page.expect_file_chooser() as chooser:
        press("#file", "Space")
    chooser.value.set_files(second.image)
    expect(page.locator("#plain")).to_have_text(stand_ins.plain.text)
    audit(page, "try")
    page.set_viewport_size(PHONE)
    page.evaluate("scrollTo(0, 0)")
    for selector in ("#photo", "#personal"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
