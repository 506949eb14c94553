"""The overlays of a study that was prepared with the wrong screen size, in headless Chromium."""

import pytest

from deper_jax import prepare_eye_tracker
from tests.pictures import picture
from tests.serve.browsing import MARKS, serious_violations

pytestmark = MARKS

HEADER = "RECORDING_SESSION_LABEL,image,CURRENT_FIX_X,CURRENT_FIX_Y,CURRENT_FIX_DURATION\n"


@pytest.fixture(scope="module")
def overlays(tmp_path_factory):
    """Two people looked at a screen of 1920 by 1080, and one fixation of each lies beyond 1280."""
    lab = tmp_path_factory.mktemp("lab")
    (lab / "images").mkdir()
    picture(640, 360).save(lab / "images/a.png")
    looks = ("500,300", "960,540", "1100,600", "700,650", "1400,540")
    rows = [f"{subject},a.png,{look},200\n" for subject in ("ann", "bo") for look in looks]
    (lab / "export.csv").write_text(HEADER + "".join(rows))
    (lab / "said.csv").write_text("subject,image,description\nann,a.png,A cat.\nbo,a.png,Fur.\n")
    prepare_eye_tracker(
        lab / "export.csv",
        lab / "study",
        descriptions=lab / "said.csv",
        images=lab / "images",
        screen="1280x720",
        placement="fit",
    )
    return lab / "study/overlays.html"


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_a_wrong_screen_size_is_plain_to_see(open_page, overlays, width, scheme):
    page = open_page(overlays, width, scheme)
    assert "1280x720" in page.inner_text("#assumed")
    assert "2 of 10 fixations fell off the picture" in page.inner_text("#overlays")

    drawing = page.get_by_role("img", name="ann on a.png")
    photo, cross = (drawing.locator(each).bounding_box() for each in ("use", ".missed"))
    assert cross["x"] > photo["x"] + photo["width"]
    page.get_by_label("Enlarge ann on a.png").press("Space")
    assert drawing.locator("use").bounding_box()["width"] > 2 * photo["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert serious_violations(page) == []
