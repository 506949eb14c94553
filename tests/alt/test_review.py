"""The review's routes, and its page in a browser, with a stand-in for the model."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from deper_jax.data.site.examples import author_examples
from deper_jax.data.site.folder import Site
from tests.serve.browsing import BROWSER, audit, chromium, on_loopback, tab
from tests.sites import make_site, reviewing, shade, snapshot


@pytest.fixture
def site():
    page = "# Trip &lt;img src=x>\n\nWe set out.\n\n![](1.png)\n\n[![](2.png)](map.html) ![](3.png)"
    files = {"a.md": page, "b.html": "<img src=1.png><img src=https://example.org/4.png>"}
    return make_site(Path("site"), files | {f"{n}.png": n for n in (1, 2, 3)})


def proposed(client):
    key = client.get("/api/state").json["current"]["key"]
    while not (proposal := client.get(f"/api/proposals/{key}").json["proposal"]):
        pass
    return {"key": key, "text": proposal["text"]}


def test_edits_reach_the_next_picture_and_outlast_a_restart(site):
    with reviewing(site) as (app, _):
        client = app.test_client()
        assert client.post("/api/accept", json=proposed(client)).json["written"] == 2
        client.post("/api/accept", json=proposed(client) | {"text": " our\nroute "})
        assert proposed(client)["text"] == "Shade 3 after 1"
    with reviewing(site) as (app, _):
        assert proposed(app.test_client())["text"] == "Shade 3 after 1"
    assert "![Shade 1 after 0](1.png)\n\n[![our route](2.png)]" in (site / "a.md").read_text()
    examples = author_examples(Site(site))
    assert [(shade(each.image), each.description) for each in examples] == [(2, "our route")]


def test_undoing_takes_back_the_text_and_the_example(site):
    before = snapshot(site)
    with reviewing(site) as (app, _):
        client = app.test_client()
        client.post("/api/accept", json=proposed(client) | {"text": "a slip"})
        assert client.post("/api/undo").json["draft"] == "a slip"
        assert snapshot(site) == before and proposed(client)["text"] == "Shade 1 after 0"

        client.post("/api/accept", json=proposed(client))
        written = (site / "a.md").read_bytes()
        (site / "b.html").write_text("Rewritten")
        assert "changed by someone else" in client.post("/api/undo").json["error"]
        assert (site / "a.md").read_bytes() == written


def test_nothing_is_written_but_a_waiting_pictures_text(site):
    with reviewing(site) as (app, _):
        client = app.test_client()
        first = proposed(client)
        client.post("/api/skip", json=first)
        second = proposed(client)
        before = snapshot(make_site(site, {"a.md": "![By hand](2.png) ![](1.png)"}))
        for body, message in [
            (first, "another tab"),
            (second, "no longer lacks"),
            (second | {"text": " "}, "empty"),
            (second | {"text": "a" * 2001}, "at most 2,000"),
        ]:
            assert message in client.post("/api/accept", json=body).json["error"]
        client.post("/api/revisit")
        foreign = {"Origin": "https://example.org"}
        assert client.post("/api/accept", json=first, headers=foreign).status_code == 403
        assert client.get("/pictures/a.md").status_code == 404
    assert snapshot(site) == before


@pytest.mark.browser
@pytest.mark.skipif(not BROWSER, reason="needs chromium on the PATH")
def test_a_whole_review_by_keyboard(site):
    with (
        reviewing(site) as (app, learner),
        on_loopback(app) as address,
        chromium() as browser,
        tab(browser, address) as page,
    ):
        box, keys = page.get_by_label("Alt text"), page.keyboard
        expect(box).to_have_value("Shade 1 after 0")
        expect(box).to_be_focused()
        expect(page.locator("#heading")).to_have_text("Trip <img src=x>")
        expect(page.locator("#before")).to_have_text("We set out.")
        expect(page.locator("#picture")).to_have_js_property("naturalWidth", 32)
        page.locator("#others summary").evaluate("summary => summary.click()")
        expect(page.locator("#others li")).to_contain_text("remote")
        audit(page, "alt-review")

        learner.may_work.clear()
        keys.press("Control+A")
        keys.type("the start\n")
        expect(page.locator("#outcome")).to_have_text(
            "Written to 2 places, and kept as an example."
        )
        keys.press("Enter")  # Nothing is proposed yet, so nothing is accepted.
        keys.type("our route")
        learner.may_work.set()
        expect(page.locator("#model")).to_have_text("The model proposed: Shade 2 after 1")
        expect(box).to_have_value("our route")
        expect(page.locator("#link")).to_contain_text("map.html")

        keys.press("Alt+S")
        expect(box).to_have_value("Shade 3 after 1")
        keys.press("Alt+Z")
        expect(box).to_have_value("Shade 2 after 1")
        keys.press("Alt+S")
        expect(box).to_have_value("Shade 3 after 1")
        keys.press("Enter")
        expect(page.locator("#totals")).to_have_text("1 accepted as proposed, 1 edited, 1 skipped.")
        audit(page, "alt-review-done")
        keys.press("Tab")
        keys.press("Enter")
        expect(box).to_have_value("Shade 2 after 1")
    ending = "![the start](1.png)\n\n[![](2.png)](map.html) ![Shade 3 after 1](3.png)"
    assert (site / "a.md").read_text().endswith(ending)
