"""Both reports as a reader meets them, in headless Chromium."""

import pytest

from tests.pictures import picture
from tests.report.samples import caption_report, description, description_report, group, subject
from tests.serve.browsing import MARKS, serious_violations

pytestmark = MARKS
LONG = "a_name_that_has_nowhere_to_break_" * 3


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """A DEPER run whose new people were tested on three scenes, and a gazing-pattern run."""
    folder = tmp_path_factory.mktemp("reports")
    image = folder / f"{LONG}.png"
    picture(300, 200).save(image)
    new = group(
        cls=(0.5, [0.5, 0.5]),
        cls_chance=0.5,
        own_wins=(1.0, [1.0, 1.0]),
        swap_drop=(-0.1, [-0.2, -0.05]),
        meteor=None,
        counts={"rows": 6, "scenes": 3, "subjects": 2},
        reasons={"meteor": f"Java was not found in /{LONG}.", "intervals": "Few scenes."},
    )
    trials = [
        description(image, average="An animal."),
        description(image, LONG, group="unseen", prediction=LONG, scores={"cider": 0.0}),
    ]
    descriptions = description_report(
        folder / "descriptions",
        image,
        title=LONG,
        config={"name": LONG, "method": "deper", "start_from": None},
        metrics={"seen": group(), "unseen": new, "settings": {"split": "val"}},
        subjects=[subject("p1"), subject(LONG, "unseen", seed=1)],
        trials=trials,
    )
    return {"descriptions": descriptions, "captions": caption_report(folder / "captions", image)}


@pytest.fixture
def read(open_page, reports):
    return lambda report="descriptions", *args, **look: open_page(reports[report], *args, **look)


def test_a_card_on_three_scenes_claims_nothing(read):
    card = read().locator("#verdict article", has_text="New people")
    assert card.locator(".headline").inner_text() == "There are too few scenes to tell."
    assert card.locator(".badge").all_inner_texts() == ["Too few scenes"] * 4


@pytest.mark.parametrize(
    ("report", "row", "reason"),
    [("descriptions", "METEOR", "Java was not found"), ("captions", "This run", "No two regions")],
)
def test_a_missing_score_gives_its_reason_in_its_place(read, report, row, reason):
    page = read(report)
    assert "null" not in page.inner_text("main")
    assert reason in page.locator("tbody tr", has_text=row).last.inner_text()


def test_the_people_follow_the_verdict(read):
    page = read()
    assert page.locator("h2").nth(1).inner_text() == "For whom did it work?"
    table, plane = (page.locator(each).bounding_box() for each in ("table.people", ".map"))
    assert table["y"] < plane["y"]


def test_failures_are_shown_as_chosen_by_score(read):
    page = read()
    page.get_by_role("link", name="Failures").click()
    assert "chosen by score" in page.inner_text(":target")
    assert "CIDEr 0.00" in page.inner_text(":target")


def test_the_average_personas_text_stands_by_the_persons_own(read):
    texts = read().locator("#examples .person", has_text="p1").locator("dd")
    assert texts.all_inner_texts() == ["A red cat.", "A cat.", "An animal."]


@pytest.mark.parametrize("report", ["descriptions", "captions"])
def test_a_phone_never_scrolls_sideways(read, report):
    page = read(report, width=320)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    clipped = "all => all.filter(each => each.scrollWidth > each.parentNode.clientWidth).length"
    assert not page.eval_on_selector_all("table:not(.people)", clipped)


@pytest.mark.parametrize("report", ["descriptions", "captions"])
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_axe_finds_nothing_serious(read, report, width, scheme):
    assert serious_violations(read(report, width, scheme)) == []
